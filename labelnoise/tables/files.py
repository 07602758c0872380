"""Any supported file as a data frame. The kind of file is told from its content."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from labelnoise.storage.text import MAX_TEXT_BYTES, WESTERN, check_is_file, decode
from labelnoise.tables import label_studio, structured
from labelnoise.tables.delimited import parse_delimited
from labelnoise.tables.hints import Hints, columns_called, convert_text
from labelnoise.tables.limits import MAX_FILE_BYTES, check_bytes

_JSON_START = re.compile(r'\s*(\[\s*[\[{]|\{\s*")')
# What Cyrillic or Chinese names become in Windows-1252, and Western ones hardly ever are.
_GARBLED = re.compile("[À-ÿ]{3,}|ƒ.|[¢-ª¬-ºÀ-ÿŒœ‚][¢-©¬¯±¶¸¹¼-¾]")
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel file. Save it as .xlsx or CSV",
    b"\x1f\x8b": "compressed. Unpack it first",
    b"\x80\x04": "a pickle, which could run code. Save it as Parquet, CSV or .npy",
    b"\x80\x05": "a pickle, which could run code. Save it as Parquet, CSV or .npy",
}


def read_table(path: Path, hints: Hints, notes: list[str]) -> pd.DataFrame:
    """The file's table, with rows numbered from 1. What is skipped is recorded in `notes`."""
    check_is_file(path)
    if hints.decimal not in (None, ".", ","):
        raise ValueError(f'The decimal mark is {hints.decimal!r}, but it must be "." or ",".')
    check_bytes(path.stat().st_size, MAX_FILE_BYTES, path)
    try:
        frame = _read(path, hints, notes)
    except ValueError as error:
        if str(error).startswith(str(path)):
            raise
        raise ValueError(f"{path}: {error}") from None
    except PermissionError:
        raise
    except Exception as error:  # A damaged archive can raise almost any type.
        raise ValueError(
            f"{path} is damaged or cut short ({type(error).__name__}: {error}). Save it again."
        ) from error
    if frame.empty:
        raise ValueError(f"{path} holds no rows. Add the data.")
    return frame


def _read(path: Path, hints: Hints, notes: list[str]) -> pd.DataFrame:
    with path.open("rb") as file:
        start = file.peek(256)
        for magic, what in _UNSUPPORTED.items():
            if start.startswith(magic):
                raise ValueError(f"it is {what}.")
        if start.startswith(b"\x93NUMPY"):
            return _tidied(structured.read_npy(path), hints)
        if start.startswith(b"PAR1"):
            return _tidied(structured.read_parquet(path), hints)
        if start.startswith(b"PK\x03\x04"):
            return _read_archive(path, hints, notes)
        text = _as_text(file.read(MAX_FILE_BYTES + 1), path, hints.encoding, notes)
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or _JSON_START.match(text):
        return _read_json(text, path, hints, notes)
    return parse_delimited(text, hints, notes)


def _as_text(raw: bytes, path: Path, encoding: str | None, notes: list[str]) -> str:
    check_bytes(len(raw), MAX_FILE_BYTES, "it")  # A pipe's size is known only now.
    try:
        text, used = decode(raw, encoding)
        guessed = encoding is None and used == WESTERN and not text.isascii()
        if guessed and (garbled := _GARBLED.search(text)):
            raise UnicodeError(f"it is not UTF-8, and Windows-1252 gives {garbled[0]!r:.20}")
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f"it is not text that can be read: {error}. Name its encoding, as in --encoding "
            "cp1252, cp1251 or shift_jis, or save it as UTF-8."
        ) from None
    if guessed:
        notes.append(f"{path.name} was read as Windows-1252. If names look wrong, use --encoding.")
    return text


def _read_archive(path: Path, hints: Hints, notes: list[str]) -> pd.DataFrame:
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
    if all(member.endswith(".npy") for member in members):
        return _tidied(structured.read_npz(path, hints.square), hints)
    if "xl/workbook.xml" not in members:
        raise ValueError("it is an archive, but no .xlsx or .npz. Save the table as .xlsx or CSV.")
    from labelnoise.tables.workbooks import sheet_rows

    return _from_rows(sheet_rows(path, hints.sheet, hints.label), hints, notes)


def _read_json(text: str, path: Path, hints: Hints, notes: list[str]) -> pd.DataFrame:
    check_bytes(len(text), MAX_TEXT_BYTES, "as JSON, it", "Save it as CSV or Parquet.")
    document = structured.load_json(text, path)
    if label_studio.is_export(document):
        return _tidied(label_studio.annotations_frame(document, notes), hints)
    if isinstance(document, list) and document and all(isinstance(row, list) for row in document):
        return _from_rows(document, hints, notes)
    return _tidied(structured.json_frame(document, hints.square), hints)


def _from_rows(rows: Iterable[Any], hints: Hints, notes: list[str]) -> pd.DataFrame:
    """Rows of cells may have titles and a header, and so are read as CSV is."""
    csv.writer(buffer := io.StringIO(), lineterminator="\n").writerows(rows)
    return parse_delimited(buffer.getvalue(), hints, notes, sheet=True)


def _tidied(frame: pd.DataFrame, hints: Hints) -> pd.DataFrame:
    """Rows numbered from 1, lists spread out, and numbers that were saved as text as numbers."""
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))
    if (frame.dtypes == "object").any():
        frame = structured.spread_lists(frame, columns_called(hints.label, list(frame)))
    convert_text(frame, hints.name_columns(list(frame)), hints.decimal or ".")
    return frame
