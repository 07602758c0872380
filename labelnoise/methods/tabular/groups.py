"""Rows that are not independent: those of one subject, copies, and near-copies.

Such rows share their label's error, so each would vouch for the others in cross-validation.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from labelnoise.core.arrays import Array, as_series
from labelnoise.methods.tabular.copies import exact_copies, linked, near_copies
from labelnoise.methods.tabular.identifiers import may_head_subjects

SHARED = 0.9
"""From this `likeness` on, a label is taken to belong to the group, and not to the row."""

_FEWEST_FOUND = 8


@dataclass(frozen=True)
class Groups:
    """`index` numbers each row's group from 0, and `reasons` say what ties rows together."""

    index: Array
    reasons: list[str]

    def __str__(self) -> str:
        rows, count = len(self.index), self.index.max() + 1
        return f"The {rows:,} rows form {count:,} groups, by {' and '.join(self.reasons)}"

    def worth(self, alike: float) -> float:
        """What a row counts for in a mean, if a group's rows are so `alike` (Kish's formula)."""
        return float(1 / (1 + (np.bincount(self.index)[self.index].mean() - 1) * alike))

    def weights(self, alike: float) -> Array:
        """What each row counts for, so that a group of equal rows counts as one."""
        return 1 / (1 + (np.bincount(self.index)[self.index] - 1) * alike)


def likeness(index: Array, values: Array) -> float:
    """How much more often two rows of a group have one value than any two do, from 0 to 1."""
    others = np.bincount(index)[index] - 1
    by_chance = ((np.bincount(values) / len(values)) ** 2).sum()
    if not others.any() or by_chance > 1 - 1e-12:
        return 0.0
    cells = pd.factorize(index * (values.max() + 1) + values)[0]
    same = ((np.bincount(cells)[cells] - 1)[others > 0] / others[others > 0]).mean()
    return float(max((same - by_chance) / (1 - by_chance), 0))


def as_group_index(values: Any, rows: int, name: str) -> Array:
    """The user's groups as numbers. A row without one is a group of its own."""
    column = as_series(values, name)
    if len(column) != rows:
        raise ValueError(
            f"{name} has {len(column):,} entries for {rows:,} rows. Give one for each."
        )
    index = _numbered(column)
    if index.max() < 1:
        raise ValueError(f"{name} puts all the rows in one group, but it takes at least two.")
    return index


def subject_columns(table: pd.DataFrame, labels: Array, any_heading: bool) -> dict[Any, Array]:
    """The columns whose repeating values may name a subject, with those values as numbers.

    With `any_heading`, so may a column of many words whose rows nearly always share their label.
    """
    found = {}
    for name, column in table.items():
        headed = may_head_subjects(name)
        if not headed and not (any_heading and not pd.api.types.is_numeric_dtype(column)):
            continue
        index = _numbered(column)
        if index.max() + 1 < len(index) and _can_be_held_out(index, labels):
            many = len(index) / 2 >= index.max() >= 20
            if headed or (many and likeness(index, labels) >= SHARED):
                found[name] = index
    return found


def find_groups(
    labels: Array, features: Array | None, subjects: Mapping[Any, Array], named: Array | None
) -> Groups | None:
    """The `named` groups, or else those of the `subjects` and of near-copies. Copies join either.

    A tie that would leave too few groups to cross-validate is not made.
    """
    ties = {} if named is not None else {repr(name): each for name, each in subjects.items()}
    if features is not None and (copies := exact_copies(features, labels)) is not None:
        ties["equal features"] = copies
        first = np.unique(copies, return_index=True)[1]
        clumps = near_copies(features[first], labels[first]) if named is None else None
        # Clumps that are the subjects over again would only join subjects who look alike.
        if clumps is not None and all(likeness(s, clumps[copies]) < 0.5 for s in subjects.values()):
            ties["nearly equal features"] = clumps[copies]
    rows = np.arange(len(labels))
    index, reasons = (rows, []) if named is None else (named, ["the groups that you gave"])
    for reason, tie in sorted(ties.items(), key=lambda each: -likeness(each[1], labels)):
        joined = linked(index, len(rows) + tie, 2 * len(rows))[index]
        joined = pd.factorize(joined)[0]
        if joined.max() < index.max() and _can_be_held_out(joined, labels):
            index, reasons = joined, [*reasons, reason]
    return Groups(index, reasons) if index.max() < rows[-1] else None


def _numbered(column: pd.Series) -> Array:
    hashable = column.map(str, na_action="ignore") if column.dtype == object else column
    codes = pd.factorize(hashable)[0]
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]


def _can_be_held_out(index: Array, labels: Array) -> bool:
    """Whether there are enough groups, and most rows have their class in several of them."""
    classes = labels.max() + 1
    spread = np.bincount(pd.unique(index * classes + labels) % classes, minlength=classes)
    sizes = np.bincount(index)
    enough = len(sizes) >= _FEWEST_FOUND and sizes.max() <= len(index) / 2
    return bool(enough and np.mean(spread[labels] >= 3) > 0.5)
