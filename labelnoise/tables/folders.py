"""A folder or a zip archive with a file for each annotator, as one table with a row a vote."""

import zipfile
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import pandas as pd

from labelnoise.core.labels import name_key
from labelnoise.tables.cells import some
from labelnoise.tables.files import read_table
from labelnoise.tables.hints import Hints
from labelnoise.tables.limits import MAX_FILE_BYTES, check_shape, check_unpacked
from labelnoise.tables.nested_cells import NESTED, typical_cell

_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")


def read_votes(path: Path, hints: Hints, notes: list[str]) -> pd.DataFrame:
    """One file as it is, or several with a column `annotator` that holds their names."""
    if path.is_dir():
        return _stacked(path, sorted(path.iterdir()), hints, notes)
    if path.suffix.lower() != ".zip" or not zipfile.is_zipfile(path):
        return read_table(path, hints, notes)
    with TemporaryDirectory() as folder, zipfile.ZipFile(path) as archive:
        check_unpacked(path, MAX_FILE_BYTES)
        members = [name for name in archive.namelist() if _is_table(PurePosixPath(name))]
        try:
            files = sorted(Path(archive.extract(name, folder)) for name in members)
        except (zipfile.BadZipFile, RuntimeError, NotImplementedError) as error:
            raise ValueError(f"{path} cannot be unpacked ({error}). Unpack it yourself.") from None
        return _stacked(path, files, hints, notes)


def _is_table(file: Path | PurePosixPath) -> bool:
    return file.suffix.lower() in _SUFFIXES and not file.name.startswith((".", "~$"))


def _as_text(column: pd.Series) -> pd.Series:
    """One file may have saved the IDs that all share as 1, another as "1" and a third as 1.0."""
    if isinstance(typical_cell(column), NESTED):
        return column
    text = column.astype("string")
    return text.str.removesuffix(".0") if text.str.fullmatch(r"\d+\.0").all() else text


def _stacked(source: Path, files: list[Path], hints: Hints, notes: list[str]) -> pd.DataFrame:
    files = [file for file in files if _is_table(file) and file.is_file()]
    if len(files) < 2 or len({file.stem for file in files}) < len(files):
        raise ValueError(
            f"{source} holds {some(file.name for file in files) or 'no table'}, but it must hold "
            "one file for each of several annotators, named after them."
        )
    tables = [read_table(file, hints, notes) for file in files]
    check_shape(sum(map(len, tables)), tables[0].shape[1], source)
    headings = {name_key(name): name for table in tables[::-1] for name in table}
    common = set(headings).intersection(*(map(name_key, table) for table in tables))
    for file, table in zip(files, tables, strict=True):
        table.columns = [headings[name_key(name)] for name in table]
        if not table.columns.is_unique or len(common) < min(2, table.shape[1]):
            raise ValueError(
                f"{file.name} has the columns {some(map(repr, table))}, but the files in {source} "
                "must share the headings of their items and labels. Rename them, or move it away."
            )
        if table.shape[1] == 1:
            if len(table) != len(tables[0]):
                raise ValueError(
                    f"{file.name} has {len(table):,} labels and {files[0].name} "
                    f"{len(tables[0]):,}, and no column names the items. Add a column id."
                )
            table.insert(0, "item", range(1, len(table) + 1))
        if "annotator" not in map(name_key, table):
            table["annotator"] = file.stem
    notes.append(f"Each file was read as one annotator's: {some(file.name for file in files)}.")
    stacked = pd.concat([table.apply(_as_text) for table in tables], ignore_index=True)
    return stacked.set_axis(pd.RangeIndex(1, len(stacked) + 1, name="row"))
