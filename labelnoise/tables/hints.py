"""What the caller knows of a file, and so which of its columns hold names and which numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from labelnoise.core.labels import name_key
from labelnoise.methods.tabular.identifiers import may_head_names
from labelnoise.tables.cells import numbers_if_possible, plain_integers


@dataclass(frozen=True)
class Hints:
    """`label` is a column's name or number, and `square` expects a matrix.

    `names` says that all cells are names, in which 1.1 and 1.10 differ, and not measurements.
    `keep` lists columns in which no cell is taken for a total or a remark.
    """

    label: str | None = None
    square: bool = False
    decimal: str | None = None
    sheet: str | None = None
    names: bool = False
    encoding: str | None = None
    keep: Sequence[str] = ()

    def name_columns(self, headings: Sequence[Any]) -> set[int]:
        named = {i for i, name in enumerate(headings) if self.names or may_head_names(name)}
        return named | columns_called(self.label, headings)


def columns_called(wanted: str | None, headings: Sequence[Any]) -> set[int]:
    """The positions of the columns with that heading, or else with that number."""
    if wanted is None:
        return set()
    count = len(headings)
    named = {i for i, name in enumerate(headings) if name_key(name) == name_key(wanted)}
    return named or {i for i in range(count) if wanted in (str(i), str(i - count))}


def convert_text(frame: pd.DataFrame, names: set[int], decimal: str) -> None:
    """Make numbers of the text that holds them, in place. The columns `names` lose nothing."""
    for i, dtype in enumerate(frame.dtypes):
        if pd.api.types.is_string_dtype(dtype):
            cells = frame.iloc[:, i]
            typed = plain_integers(cells) if i in names else numbers_if_possible(cells, decimal)
            frame.isetitem(i, typed)
