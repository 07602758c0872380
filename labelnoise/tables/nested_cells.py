"""Cells that hold lists or objects, as labelling tools write them, in JSON or as Python prints."""

import json
import re
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from labelnoise.tables.cells import name_row, some

NESTED = list | tuple | np.ndarray | dict

_QUOTED = r"'([^']*)'"
_PRINTED_LIST = re.compile(rf"\[\s*({_QUOTED}[\s,]*)+\]")
_LONGEST = 100_000


def unpacked(cell: Any) -> Any:
    """The list or the object that a cell holds or spells, or else the cell itself."""
    if isinstance(cell, tuple | np.ndarray):
        return cell.tolist() if isinstance(cell, np.ndarray) else [*cell]
    if not isinstance(cell, str) or cell[:1] not in ("[", "{") or len(cell) > _LONGEST:
        return cell
    try:
        return json.loads(cell, parse_float=str)
    except (ValueError, RecursionError):
        return re.findall(_QUOTED, cell) if _PRINTED_LIST.fullmatch(cell) else cell


def typical_cell(column: pd.Series) -> Any:
    """A cell that holds anything, unpacked. It is a list or an object if most of the first are."""
    if pd.api.types.is_numeric_dtype(column):
        return None
    filled = (
        cell for cell in map(unpacked, column.dropna()) if not isinstance(cell, NESTED) or cell
    )
    cells = list(islice(filled, 20))
    nested = [cell for cell in cells if isinstance(cell, NESTED)]
    return next(iter(nested if 2 * len(nested) > len(cells) else cells), None)


def fields_of(cell: Any, prefix: str) -> dict[str, Any]:
    """An object's values by their dotted names. A list of one object stands for that object."""
    cell = unpacked(cell)
    if isinstance(cell, list) and len(cell) == 1 and isinstance(cell[0], dict):
        cell = cell[0]
    if not isinstance(cell, dict) or "taxonomy" in cell or "choices" in cell:
        return {prefix: cell}
    parts = (fields_of(value, f"{prefix}.{key}") for key, value in cell.items())
    return {name: value for part in parts for name, value in part.items()}


def labels_in(cell: Any) -> list[Any]:
    """The labels that a cell holds. A path through a taxonomy is one, as "animal > cat"."""
    cell = unpacked(cell)
    if isinstance(cell, list):
        return [label for each in cell for label in labels_in(each)]
    if not isinstance(cell, dict):
        return [] if pd.isna(cell) else [cell]
    if "taxonomy" in cell:
        return [" > ".join(map(str, labels_in(path))) for path in unpacked(cell["taxonomy"])]
    if cell and all(isinstance(value, bool) for value in cell.values()):
        return [key for key, chosen in cell.items() if chosen]
    named = [key for key in ("choices", "label", "value", "rating") if key in cell]
    if len(named or cell) > 1:
        raise ValueError(
            f"A label is an object with the fields {some(map(repr, cell))}, but it must be one "
            "name or number. Put the field that holds the class in a column of its own."
        )
    return labels_in([cell[key] for key in named or cell])


def plain_labels(column: pd.Series) -> pd.Series:
    """The column with the one label that each cell holds. A cell with several is refused."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    try:
        if all(unpacked(cell) is cell for cell in column.unique()):
            return column
    except TypeError:  # Lists have no hash.
        pass
    found = list(map(labels_in, column))
    if several := [i for i, labels in enumerate(found) if len(labels) > 1]:
        raise ValueError(
            f"{len(several):,} rows have several labels, as {name_row(column.index, several[0])} "
            f"has {some(map(repr, found[several[0]]))}, but each must have one. Diagnose one label "
            "at a time, as a column of yes and no. If each combination is a class of its own, name "
            "the column with --keep."
        )
    labels = [each[0] if each else None for each in found]
    return pd.Series(labels, column.index, object, column.name)
