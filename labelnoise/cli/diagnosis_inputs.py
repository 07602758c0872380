"""The files that a diagnosis is given, read with the options of its command."""

import codecs
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from labelnoise.core.labels import spelling
from labelnoise.diagnosis.checks.reading import PLACE
from labelnoise.diagnosis.checks.sample import ANSWER
from labelnoise.tables.cells import name_row
from labelnoise.tables.columns import find_column, is_identifier, without_columns
from labelnoise.tables.files import read_table
from labelnoise.tables.hints import Hints
from labelnoise.tables.structured import read_sparse


def without_ignored(table: pd.DataFrame, ignore: Sequence[str] | None) -> pd.DataFrame:
    return without_columns(table, [find_column(table, name) for name in ignore or ()])


def heading(table: pd.DataFrame, column: str | None) -> Any:
    """A column's heading in place of its number, which would shift once others are ignored."""
    if column is None:
        return None
    name = table.columns[find_column(table, column)]
    return name if list(table.columns).count(name) == 1 else column


def read_labelled(
    file: Path, labels: Path | None, ignore: Sequence[str] | None, hints: Hints, notes: list[str]
) -> tuple[Any, Any]:
    """The table, and its label column's heading or the labels from the second file."""
    if (matrix := read_sparse(file)) is not None:
        if labels is None or ignore:
            raise ValueError(
                f"{file} is a sparse matrix, which has no named columns. Give its labels in "
                "a second file with --labels, and leave out --ignore."
            )
        return matrix, _read_labels(labels, pd.DataFrame(), hints, notes)
    if labels is not None:
        table = without_ignored(read_table(file, replace(hints, label=None), notes), ignore)
        return table, _read_labels(labels, table, hints, notes)
    if hints.label is None:
        raise ValueError("Name the labels' column with --label, or their file with --labels.")
    table = read_table(file, hints, notes)
    return without_ignored(table, ignore), heading(table, hints.label)


def read_checked(files: list[Path] | None, encoding: str | None, notes: list[str]) -> Any:
    frames = []
    for file in files or ():
        # We write UTF-8 whatever the data's encoding, and a spreadsheet may save it as either.
        ours = encoding and file.is_file() and file.read_bytes().startswith(codecs.BOM_UTF8)
        hints = Hints(ANSWER, names=True, encoding=None if ours else encoding)
        frame = read_table(file, hints, notes)
        places = [f"{name_row(frame.index, i)} of {file}" for i in range(len(frame))]
        frames.append(frame.set_axis(pd.Index(places, name=PLACE)))
    return frames or None


def _read_labels(file: Path, data: pd.DataFrame, hints: Hints, notes: list[str]) -> pd.Series:
    """In the order of `data`: by an ID column that both files have, or else row by row."""
    table = read_table(file, Hints(hints.label, names=True, encoding=hints.encoding), notes)
    if hints.label is not None:
        labels = table.iloc[:, find_column(table, hints.label)]
    elif len(columns := [each for _, each in table.items() if not is_identifier(each)]) == 1:
        labels = columns[0]
    else:
        raise ValueError(f"{file} has {table.shape[1]} columns. Name the labels' with --label.")
    for name, column in table.items():
        if not name or list(data.columns).count(name) != 1 or not is_identifier(column):
            continue
        theirs, ours = (pd.Index(map(spelling, each)) for each in (column, data[name]))
        if theirs.equals(ours):
            break
        if not (theirs.is_unique and ours.isin(theirs).all()):
            raise ValueError(
                f"Both files have a column {name!r}, but {file} does not list each of its values "
                f"once. Correct that, or match the rows by their order with --ignore {name}."
            )
        notes.append(
            f"The labels were matched with the rows by {name!r}. To match them by their order, "
            f"pass --ignore {name}."
        )
        labels = labels.iloc[theirs.get_indexer(ours)]
        break
    return labels.set_axis(data.index) if len(labels) == len(data) else labels
