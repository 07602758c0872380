"""CSV, TSV and their kin, as a data frame whose index holds each row's number and line."""

import csv
import io
import re
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from labelnoise.core.labels import name_key, spelling
from labelnoise.tables.cells import TOTALS, decimal_mark, is_word, parse_numbers, some
from labelnoise.tables.hints import Hints, columns_called, convert_text
from labelnoise.tables.layout import SPACES, Layout, find_layout
from labelnoise.tables.limits import check_shape

_TOO_MANY_CELLS = (
    "line {} has more cells than the table's {} columns. If a cell holds the delimiter, as a "
    "decimal comma may, put it in double quotes."
)


def parse_delimited(text: str, hints: Hints, notes: list[str], sheet: bool = False) -> pd.DataFrame:
    """Without a header, the columns are numbered from 0. What is skipped goes into `notes`.

    A `sheet` has commas, and its lines are its rows, however many lines their cells have.
    """
    text = text.removesuffix("\x1a")
    if "\0" in text:
        raise ValueError("it is not text. Save it as CSV, xlsx, Parquet, JSON or .npy.")
    if not text or text.isspace():
        raise ValueError("it is empty. It should hold a table.")
    check_shape(text.count("\n") - 1, 1, "it")
    try:
        layout = find_layout(text, hints.label, hints.square, "," if sheet else None)
        headings = _headings(layout)
        check_shape(text.count("\n") - layout.skipped, len(headings), "it")
        head = _first_rows(layout, headings)
        called = [headings[i] if layout.header else None for i in head]
        names = set(head.columns[list(hints.name_columns(called))])
        if hints.square and layout.header:
            names = {0} if not headings[0] or set(head[0]) <= {"", *headings} else set()
        numbers = head.drop(columns=list(names), errors="ignore").to_numpy().ravel()
        decimal = hints.decimal or decimal_mark(numbers, layout.delimiter)
        # Digits that all differ may be IDs, of which a later one is 0251.
        codes = {i for i, cells in head.items() if cells.is_unique and "".join(cells).isalnum()}
        frame = _read_body(text, layout, len(headings), decimal, names | codes)
    except (csv.Error, pd.errors.ParserError) as error:
        raise ValueError(f"it is not a table ({error}). Look for a quote left open.") from None
    if layout.titles:
        notes.append(f"Skipped above the table: {some(map(repr, layout.titles))}.")
    if sheet:
        frame.index = pd.RangeIndex(len(frame)) + layout.skipped + 1
    frame = _without_filler(frame, headings)
    kept = {head.columns[i] for name in hints.keep for i in columns_called(name, called)}
    frame = _without_footer(frame, hints.square, decimal, kept, notes)
    convert_text(frame, names, decimal)
    frame.index = pd.MultiIndex.from_arrays(
        [np.arange(1, len(frame) + 1), frame.index], names=["row", "line"]
    )
    used = [i for i, name in enumerate(headings) if name or frame[i].notna().any()]
    columns = [headings[i] for i in used] if layout.header else pd.RangeIndex(len(used))
    return frame[used].set_axis(columns, axis=1)


def _headings(layout: Layout) -> list[str]:
    rows = [row for row in layout.body if any(row)]
    if not rows:
        raise ValueError("it has a header and no rows. Add the data.")
    names = [spelling(name).removeprefix("# ") for name in layout.header or ()]
    width = max(map(len, layout.body))
    longer = [i for i, row in enumerate(layout.body) if names and any(row[len(names) :])]
    if len(longer) > 0.9 * len(rows) and width == len(names) + 1:
        # R writes no heading over the rows' names.
        return ["", *names]
    if longer:
        raise ValueError(_TOO_MANY_CELLS.format(layout.lines[longer[0]], len(names)))
    return names + [""] * (width - len(names))


def _first_rows(layout: Layout, headings: list[str]) -> pd.DataFrame:
    """Their cells as text, without the columns that have neither a heading nor a value."""
    columns = enumerate(zip_longest(headings, *layout.body, fillvalue=""))
    return pd.DataFrame({i: cells[1:] for i, cells in columns if any(cells)}, dtype=object)


def _read_body(
    text: str, layout: Layout, width: int, decimal: str, as_text: set[int], rows: Any = None
) -> pd.DataFrame:
    """The first `rows` under the header, or all of them, indexed by their lines."""
    source = io.BytesIO(text.encode(errors="replace"))
    for _ in range(layout.lines[0] - 1):
        source.readline()
    try:
        frame = pd.read_csv(
            source,
            sep=r"\s+" if layout.delimiter == SPACES else layout.delimiter,
            names=range(width),
            nrows=rows,
            dtype=dict.fromkeys(as_text, "string"),
            decimal=decimal,
            skip_blank_lines=False,
            skipinitialspace=True,
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        if rows or not (row := re.search(r"fields in line (\d+)", str(error))):
            raise
        before = _read_body(text, layout, width, decimal, as_text, int(row[1]) - 1)
        line = layout.lines[0] + len(before) + _breaks(before).sum()
        raise ValueError(_TOO_MANY_CELLS.format(line, width)) from None
    breaks = _breaks(frame) if '"' in text else np.zeros(len(frame), int)
    return frame.set_axis(layout.lines[0] + np.arange(len(frame)) + np.cumsum(breaks) - breaks)


def _breaks(frame: pd.DataFrame) -> Any:
    """For each row, the line breaks inside its quoted cells."""
    texts = frame.select_dtypes(exclude=["number", "bool"]).astype("string")
    counts = (column.str.count("\n").fillna(0).to_numpy(int) for _, column in texts.items())
    return sum(counts, np.zeros(len(frame), int))


def _without_filler(frame: pd.DataFrame, headings: list[str]) -> pd.DataFrame:
    """Drop stray spaces, blank rows and repeats of the header."""
    for i in frame.select_dtypes(exclude=["number", "bool"]):
        stripped = frame[i].astype("string").str.strip()
        frame[i] = stripped.mask(stripped == "")
    filled = frame.notna().any(axis=1).to_numpy()
    if len(headings) == 1:
        # In a single column, a blank line between values is a value that is missing.
        return frame.iloc[: np.flatnonzero(filled)[-1] + 1]
    if any(headings) and all(frame[i].dtype == "string" for i in frame if headings[i]):
        same = [(frame[i] == name).fillna(False) for i, name in enumerate(headings) if name]
        filled = filled & ~np.all(same, axis=0)
    return frame[filled]


def _without_footer(
    frame: pd.DataFrame, square: bool, decimal: str, kept: set[int], notes: list[str]
) -> pd.DataFrame:
    footer: list[str] = []
    while len(frame) > 2 and frame.shape[1] > 1 and len(footer) < 20:
        last = frame.iloc[-1].dropna()
        column, first = last.index[0], str(last.iloc[0])
        if column in kept or not is_word(first) or (frame[column] == first).sum() > 1:
            break
        is_total = name_key(first).rstrip(":") in TOTALS and not square and _adds_up(frame, decimal)
        if not is_total and not (len(last) == 1 and (" " in first or square)):
            break
        footer.insert(0, f"line {frame.index[-1]} ({first!r:.40})")
        frame = frame.iloc[:-1]
    if footer:
        notes.append(
            f"Skipped under the table, as a total or a remark: {some(footer)}. If it is data, "
            "name that cell's column with --keep."
        )
    return frame.copy(deep=False)


def _adds_up(frame: pd.DataFrame, decimal: str) -> bool:
    """Whether a last row such as "Total" is no data: it holds a sum, or has an unusual gap."""
    for i in frame.iloc[-1].dropna().index[1:]:
        values = parse_numbers(frame[i], decimal)[0].to_numpy()
        if (values[:-1] != 0).sum() > 1 and abs(np.nansum(values[:-1]) - values[-1]) < 1e-3 * abs(
            values[-1]
        ):
            return True
    return bool((frame.iloc[-1].isna() & (frame.iloc[:-1].notna().mean() > 0.9)).any())
