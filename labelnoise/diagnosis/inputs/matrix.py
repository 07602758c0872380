"""A transition matrix from a table of probabilities, percentages or counts."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api import types

from labelnoise.core.arrays import Array
from labelnoise.core.labels import name_key, spelling
from labelnoise.methods.transition.published import row_shares
from labelnoise.tables.cell_values import numeric_column
from labelnoise.tables.cells import TOTALS, is_number, is_word, some
from labelnoise.tables.classes import check_class_count, check_distinct, without_shared_words
from labelnoise.tables.columns import without_columns
from labelnoise.theory.probability import SUM_TOLERANCE, sum_tolerance, sums_to_one
from labelnoise.theory.transition import MAX_CLASSES

_ROWS_ARE_CLEAN = "A row is a clean class and a column a noisy label"


@dataclass(frozen=True)
class GivenMatrix:
    """An `empty` class has the identity's row in `T`. `counts` is None for probabilities."""

    classes: list[str]
    T: Array
    counts: Array | None
    empty: Array


def interpret_matrix(table: pd.DataFrame, notes: list[str]) -> GivenMatrix:
    rows, table = _split_row_names(_without_remarks(table, notes))
    columns = (
        None if isinstance(table.columns, pd.RangeIndex) else list(map(spelling, table.columns))
    )
    if min(table.shape) > MAX_CLASSES + 1:  # One more line may hold totals.
        check_class_count(rows or columns or range(len(table)))
    values = np.column_stack([numeric_column(column) for _, column in table.items()] or [[]])
    values, rows, columns = _without_totals(values, rows, columns, notes)
    classes, values = _aligned(values, rows, columns, notes)
    check_class_count(classes)
    values = np.where(np.isnan(values).all(axis=1, keepdims=True), 0, values)
    if not (values >= 0).all():
        i, j = np.argwhere(~(values >= 0))[0]
        raise ValueError(
            f"The entry in row {classes[i]!r}, column {classes[j]!r} is "
            f"{'missing' if np.isnan(values[i, j]) else f'{values[i, j]:g}'}, but it must be a "
            "number from 0 up. Write 0 where that never happens."
        )
    empty: Array = values.sum(axis=1) == 0
    if (~empty).sum() < 2:
        raise ValueError("Fewer than 2 rows hold anything but 0, and noise needs 2 classes.")
    counted = _holds_counts(values, classes, empty, notes)
    return GivenMatrix(classes, row_shares(values), values if counted else None, empty)


def _worded_columns(table: pd.DataFrame) -> list[int]:
    return [
        i
        for i, (_, column) in enumerate(table.items())
        if not types.is_numeric_dtype(column)
        and sum(map(is_word, map(str, column.dropna()))) > column.count() / 2
    ]


def _without_remarks(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """The first column of words names the rows, and any other holds remarks."""
    if remarks := _worded_columns(table)[1:]:
        notes.append(
            f"Left out, since it holds words: column {some(map(repr, table.columns[remarks]))}."
        )
        table = without_columns(table, remarks)
    return table.dropna(how="all") if _worded_columns(table) else table


def _split_row_names(table: pd.DataFrame) -> tuple[list[str] | None, pd.DataFrame]:
    unnamed = isinstance(table.columns, pd.RangeIndex)
    if worded := _worded_columns(table):
        # A column of row numbers may stand before the names.
        position = worded[0]
        first = 1 if position == 1 and table.shape[1] == len(table) + 2 else 0
    elif _starts_with_numbered_classes(table):
        position = first = 0
    else:
        default = isinstance(table.index, pd.RangeIndex) or table.index.names[0] == "row"
        return None if default else list(map(spelling, table.index)), table
    rest = table.iloc[:, [i for i in range(first, table.shape[1]) if i != position]]
    names = ["" if pd.isna(name) else spelling(name) for name in table.iloc[:, position]]
    return names, rest.set_axis(pd.RangeIndex(rest.shape[1]), axis=1) if unnamed else rest


def _starts_with_numbered_classes(table: pd.DataFrame) -> bool:
    names = list(map(name_key, table.iloc[:, 0]))
    corner, *headings = map(spelling, table.columns)
    if isinstance(table.columns, pd.RangeIndex):
        counts_up = any(names == [str(i + start) for i in range(len(names))] for start in (0, 1))
        return counts_up and table.shape[1] == len(table) + 1
    if re.fullmatch(r"(unnamed: 0|index)?", corner, re.IGNORECASE):
        return True
    named = set(map(name_key, (*without_shared_words(headings), *headings)))
    return not is_number(corner) and set(names) - TOTALS <= named


def _without_totals(
    values: Array, rows: list[str] | None, columns: list[str] | None, notes: list[str]
) -> tuple[Array, list[str] | None, list[str] | None]:
    def ends_with_totals(names: list[str], lines: Array) -> bool:
        sums = np.nansum(lines[:-1], axis=0)
        adds_up = np.isclose(lines[-1], sums, rtol=0.01) | np.isnan(lines[-1])
        return name_key(names[-1]).rstrip(":") in TOTALS and bool(adds_up.all())

    if columns and ends_with_totals(columns, values.T):
        notes.append(f"The column {columns[-1]!r} holds totals, and was left out.")
        values, columns = values[:, :-1], columns[:-1]
    if rows and ends_with_totals(rows, values):
        notes.append(f"The row {rows[-1]!r} holds totals, and was left out.")
        values, rows = values[:-1], rows[:-1]
    return values, rows, columns


def _aligned(
    values: Array, rows: list[str] | None, columns: list[str] | None, notes: list[str]
) -> tuple[list[str], Array]:
    """The classes in the rows' order, and the matrix with its columns in that order too."""
    if rows and rows == columns and len(set(rows)) == len(rows):
        return rows, values  # Even if two differ only in case, as letters may.
    check_distinct(rows or (), "rows")
    check_distinct(columns or (), "columns")
    if rows and columns:
        for row_names, column_names in (
            (rows, columns),
            (rows, without_shared_words(columns)),
            (without_shared_words(rows), columns),
            (without_shared_words(rows), without_shared_words(columns)),
        ):
            if set(map(name_key, row_names)) & set(map(name_key, column_names)):
                return _matched(values, row_names, column_names, notes)
    if values.shape[0] != values.shape[1]:
        raise ValueError(
            f"The matrix has {values.shape[0]} rows and {values.shape[1]} columns of numbers, but "
            f"it must be square. {_ROWS_ARE_CLEAN}."
        )
    if rows and columns:
        notes.append("The rows and columns share no names, so they were matched by their order.")
        rows = columns if all(map(is_number, rows)) else rows
    return rows or columns or list(map(str, range(len(values)))), values


def _matched(
    values: Array, rows: list[str], columns: list[str], notes: list[str]
) -> tuple[list[str], Array]:
    row_keys, column_keys = set(map(name_key, rows)), set(map(name_key, columns))
    only_rows = [name for name in rows if name_key(name) not in column_keys]
    only_columns = [name for name in columns if name_key(name) not in row_keys]
    if only_rows and only_columns:
        raise ValueError(
            f"The rows name {some(map(repr, only_rows))} and the columns "
            f"{some(map(repr, only_columns))}, but both must name the same classes. Check the "
            "spelling."
        )
    if only_rows:
        notes.append(
            f"No column is named {some(map(repr, only_rows))}: taken as a label never given."
        )
    classes = rows + only_columns
    position = {name_key(name): k for k, name in enumerate(classes)}
    square = np.zeros((len(classes), len(classes)))
    square[: len(rows), [position[name_key(name)] for name in columns]] = values
    return classes, square


def _holds_counts(values: Array, classes: list[str], empty: Array, notes: list[str]) -> bool:
    """Tell counts from probabilities and percentages, and refuse what is none of them."""
    sums = values.sum(axis=1)
    tolerance = sum_tolerance(values) if values.max() <= 1 else SUM_TOLERANCE
    for whole in (1, 100):
        if (sums_to_one(sums / whole, tolerance) | empty).all():
            if whole == 100:
                notes.append("Every row sums to 100, so the entries were read as percentages.")
            if (miss := np.abs(sums[~empty] / whole - 1).max()) > 1e-6:
                notes.append(f"The rows missed their sum by up to {miss:.2g}, and were rescaled.")
            return False
    for whole in (1, 100):
        if sums_to_one(values.sum(axis=0) / whole).all():
            raise ValueError(
                f"The columns sum to {whole} and the rows do not. {_ROWS_ARE_CLEAN}, so each row "
                f"must sum to {whole}: transpose the matrix."
                + (" If these are counts, divide each row by its sum." if whole == 100 else "")
            )
    if (values == np.round(values)).all():
        notes.append(f"The entries were read as counts. {_ROWS_ARE_CLEAN}.")
        return True
    whole = 100 if np.median(sums) > 10 else 1
    row = int(np.argmin(sums_to_one(sums / whole, tolerance) | empty))
    raise ValueError(
        f"Row {classes[row]!r} sums to {sums[row]:.6g}, but each row must sum to 1, or to 100 for "
        f"percentages, within {tolerance:.1%}. Counts must be whole numbers. Correct its "
        "entries, or divide them by their sum."
    )
