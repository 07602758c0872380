"""The roles of a table's columns: the label, identifiers, and features."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse

from labelnoise.core.arrays import Array, as_frame, as_series, is_reordered, standardized
from labelnoise.core.labels import name_key
from labelnoise.methods.tabular.identifiers import (
    ROWS_TO_JUDGE,
    is_id_heading,
    may_head_names,
    names_rows,
)
from labelnoise.methods.tabular.text import is_free_text
from labelnoise.tables.cell_values import as_numbers, as_seconds
from labelnoise.tables.cells import is_code, name_row, some
from labelnoise.tables.classes import NO_LABEL, check_class_count, index_labels, listed
from labelnoise.tables.limits import check_shape

MIN_ROWS = 5


@dataclass(frozen=True)
class Labelled:
    """The rows that have a label. `table` holds their other columns, apart from `identifiers`.

    Free text tells rows apart, so it is among the identifiers, at the positions `texts`.
    `kept` has the headings of the columns that the user wants taken as they are.
    `has_label` marks these rows among the input's, and `subject` is the position among the
    identifiers of the column that the user named for the groups.
    """

    table: pd.DataFrame
    identifiers: pd.DataFrame
    classes: list[str]
    labels: Array
    texts: list[int]
    kept: Collection[Any]
    has_label: Array
    subject: int | None

    @property
    def text_column(self) -> str | None:
        """The heading of the text that a report shows."""
        return next(filter(None, (str(self.identifiers.columns[i]) for i in self.texts)), None)


def checked_frame(values: Any, name: str) -> pd.DataFrame:
    """A user's array or frame, if it is neither empty nor too large."""
    if sparse.issparse(values):
        check_shape(values.shape[0], values.shape[-1], name)  # Before it is made dense.
    frame = as_frame(values, name)
    if frame.empty:
        raise ValueError(f"{name} has shape {frame.shape}, but it needs rows and columns.")
    check_shape(len(frame), frame.shape[1], name)
    return frame


def split_labels(
    table: pd.DataFrame,
    label: Any,
    notes: list[str],
    known: Collection[str] = (),
    text: Any = None,
    keep: Any = None,
    missing: Any = None,
    subject: Any = None,
) -> Labelled:
    """`label` is a column of `table`, or the labels themselves. `text` names columns of text.

    No guess is made about the columns in `keep`. `missing` is as `index_labels` takes it.
    The column `subject` is an identifier, whatever it holds.
    """
    text, keep = find_headings(table, text), listed(keep)
    subjects = find_headings(table, subject)
    if types.is_scalar(label := standardized(label)):
        position, kept = find_column(table, label), find_headings(table, keep)
        values, table = table.iloc[:, position], without_columns(table, [position])
        as_typed = values.name in kept
    else:
        values = _as_label_column(label, table)
        others = [name for name in keep if name not in ("label", values.name) or name in table]
        kept, as_typed = find_headings(table, others), len(others) < len(keep)
    classes, labels = index_labels(values, notes, known, missing, as_typed)
    check_class_count(classes)
    if subjects and subjects[0] not in table:
        raise ValueError(f"{subject!r} holds the labels, so it cannot name the groups too.")
    has_label = labels != NO_LABEL
    if (gaps := np.flatnonzero(~has_label)).size:
        where = some((name_row(table.index, i) for i in gaps[:10]), len(gaps), most=10)
        notes.append(f"Left out because the label is missing: {where}.")
        table, labels = table[has_label], labels[has_label]
    if len(labels) < MIN_ROWS:
        raise ValueError(
            f"{len(labels)} rows have a label, but an estimate needs at least {MIN_ROWS}."
        )
    if len(classes) > max(len(labels) / 2, 20):
        raise ValueError(
            f"{len(labels):,} rows have {len(classes):,} different labels ({some(classes)}), but "
            "a class needs several rows. Check that the label column is the right one."
        )
    in_blocks = int(np.count_nonzero(np.diff(labels))) < 2 * len(classes)
    texts, naming = [], []
    for i, (name, column) in enumerate(table.items()):
        if name in text or (name not in (*kept, *subjects) and is_free_text(column)):
            texts.append(i)
        if (
            i in texts
            or name in subjects
            or (name not in kept and is_identifier(column, in_blocks))
        ):
            naming.append(i)
    return Labelled(
        without_columns(table, naming),
        table.iloc[:, naming],
        classes,
        labels,
        [naming.index(i) for i in texts],
        kept,
        has_label,
        list(table.columns[naming]).index(subjects[0]) if subjects else None,
    )


def find_headings(table: pd.DataFrame, wanted: Any) -> list[Any]:
    """The headings of the columns that an option names: none, one or several."""
    return [table.columns[find_column(table, name)] for name in listed(wanted)]


def find_column(table: pd.DataFrame, wanted: Any) -> int:
    """The position of the column of that name, or else of that number, counted from 0."""
    names = list(map(str, table.columns))
    for same in (str, name_key):
        found = [i for i, name in enumerate(names) if same(name) == same(wanted)]
        if len(found) > 1:
            raise ValueError(f"{len(found)} columns are named {wanted!r}. Rename all but one.")
        if found:
            return found[0]
    if re.fullmatch(r"-?\d{1,6}", str(wanted)) and -len(names) <= int(wanted) < len(names):
        return int(wanted) % len(names)
    if isinstance(table.columns, pd.RangeIndex):
        raise ValueError(
            f"There is no column {wanted!r}, since the table has no header. Give the column's "
            f"number, from 0 to {len(names) - 1}, or -1 for the last."
        )
    close = get_close_matches(str(wanted), names, 1)
    raise ValueError(
        f"There is no column {wanted!r}. The columns are {some(map(repr, names), most=12)}."
        + (f" Did you mean {close[0]!r}?" if close else "")
    )


def has_numbered_columns(table: pd.DataFrame) -> bool:
    """Whether the headings are only positions, some of which may have been taken out."""
    return types.is_integer_dtype(table.columns) and table.columns.is_monotonic_increasing


def without_columns(table: pd.DataFrame, positions: Iterable[int]) -> pd.DataFrame:
    dropped = set(positions)
    return table.iloc[:, [i for i in range(table.shape[1]) if i not in dropped]]


def is_identifier(column: pd.Series, sorted_by_label: bool = False) -> bool:
    """Whether a column names rows, by its heading or by values that are all different.

    Unlike a classifier, a diagnosis drops even a `batch_id`, which may predict the noise itself.
    Prices and dates may all differ too, so numbers must also count the rows with few gaps. In a
    table that is `sorted_by_label` it is enough that they rise, which would give the label away.
    """
    if is_id_heading(column.name):
        return True
    values = column.dropna()
    if values.empty:
        return False
    # Most columns are measurements, and their first value says so.
    if values.dtype.kind == "f" and 0 < float(values.iloc[0]) % 1 < 1:
        return False
    numeric = types.is_numeric_dtype(values)
    if (
        numeric
        and not ((values.astype(float) % 1 == 0) & (values.astype(float).abs() < 2**63)).all()
    ):
        return False
    values = values if numeric else values.astype(str)
    if may_head_names(column.name) and values.is_unique:
        return True
    if not numeric:
        if (seconds := as_seconds(column)) is not None:
            return sorted_by_label and seconds.is_unique and seconds.is_monotonic_increasing
        # Numbers with a slip among them are text too, and all different.
        numbers, words = as_numbers(values.iloc[:100])
        coded = (numbers % 1 == 0).all() and any(map(is_code, values))
        return bool(coded or words.mean() >= 0.5) and names_rows(values)
    values = values.astype(np.int64) if values.dtype.kind == "f" else values
    if sorted_by_label and values.is_monotonic_increasing:
        return len(values) >= ROWS_TO_JUDGE and values.is_unique
    return names_rows(values)


def _as_label_column(labels: Any, table: pd.DataFrame) -> pd.Series:
    if getattr(labels, "ndim", 1) == 2 and labels.shape[1] != 1:
        raise ValueError(
            f"label has shape {labels.shape}, but it must be a column's name or one label a row. "
            "For one-hot rows, take argmax(axis=1)."
        )
    column = as_series(labels, "label")
    if len(column) != len(table):
        raise ValueError(
            f"There are {len(column):,} labels for {len(table):,} rows. Give one for each."
        )
    return column


def check_same_order(table: Any, label: Any, name: str = "label") -> None:
    """Either the index or the position may be what the user meant, so neither is assumed."""
    if is_reordered(table, label):
        raise ValueError(
            f"{name} has the table's index, but in another order. To match the rows by index, pass "
            f"{name}.loc[table.index]. To match them by position, pass {name}.to_numpy()."
        )
