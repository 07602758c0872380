"""Files that know their own shape: JSON, numpy arrays and Parquet."""

import json
import math
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from labelnoise.core.labels import name_key
from labelnoise.storage.text import parse_json
from labelnoise.tables.argilla import holds_responses
from labelnoise.tables.cells import some
from labelnoise.tables.limits import MAX_FILE_BYTES, check_shape, check_unpacked
from labelnoise.tables.nested_cells import NESTED, unpacked

_CLASS_KEYS = ("classes", "class_names", "columns", "names", "labels")
_MATRIX_KEYS = ("transition", "t", "matrix", "transition_matrix", "counts", "data", "values")


def read_npy(path: Path) -> pd.DataFrame:
    # Mapped, so that the size is known before anything is read.
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except ValueError as error:
        raise ValueError(
            f"it is cut short or holds Python objects, which are not loaded ({error}). Save an "
            "array of numbers or of strings."
        ) from None
    return _array_frame(array)


def read_npz(path: Path, square: bool) -> pd.DataFrame:
    check_unpacked(path, MAX_FILE_BYTES)
    with np.load(path, allow_pickle=False) as arrays:
        return _named_arrays_frame(dict(arrays), square)


def read_sparse(path: Path) -> Any:
    """The matrix in a file from `scipy.sparse.save_npz`, or None for any other file."""
    if not (path.is_file() and zipfile.is_zipfile(path)):
        return None
    try:
        with zipfile.ZipFile(path) as archive:
            if not {"format.npy", "shape.npy", "data.npy"} <= set(archive.namelist()):
                return None
        check_unpacked(path, MAX_FILE_BYTES)
        matrix = sparse.load_npz(path)
        check_shape(matrix.shape[0], 1, "it")
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
    except (ValueError, KeyError, NotImplementedError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} cannot be read as a sparse matrix: {error}") from None
    return matrix


def read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        about = file.metadata
        check_shape(about.num_rows, about.num_columns, "it")
        groups = map(about.row_group, range(about.num_row_groups))
        values = sum(
            group.column(i).num_values for group in groups for i in range(group.num_columns)
        )
        check_shape(about.num_rows, values // max(about.num_rows, 1), "it")
        # As objects, since floats would round long IDs.
        frame = file.read().to_pandas(integer_object_nulls=True)
    return frame if isinstance(frame.index, pd.RangeIndex) else _index_as_column(frame)


def load_json(text: str, path: Path) -> Any:
    """One JSON document, or a list of those that stand one to a line. 1.10 stays as typed."""
    try:
        return parse_json(text, path, parse_float=str)
    except ValueError as error:
        if "Extra data" not in str(error):
            raise
    return parse_json(
        "[" + re.sub(r"(?<=[]}])(?=\s*\n\s*[\[{])", ",", text) + "]", path, parse_float=str
    )


def json_frame(document: Any, square: bool) -> pd.DataFrame:
    """A list of records or values, or an object of columns, rows or named arrays."""
    if isinstance(document, list) and document:
        if all(isinstance(record, dict) for record in document):
            check_shape(len(document), len(set().union(*document)), "it")
            return pd.DataFrame(document, dtype=object)
        return _array_frame(_as_array(document, "the list"))
    if not isinstance(document, dict) or not document:
        raise ValueError("it holds no table. Give a list of rows, or an object of columns.")
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        frame = pd.DataFrame(document["data"], document.get("index"), document["columns"], object)
        return _index_as_column(frame) if "index" in document else frame
    if all(isinstance(entry, dict) for entry in document.values()):
        fewer, more = sorted([len(document), len(set().union(*document.values()))])
        check_shape(more, fewer, "it")
        # A matrix is written row by row. A table has more rows than columns.
        frame = pd.DataFrame(document, dtype=object)
        return _index_as_column(frame.T if square or len(frame) < frame.shape[1] else frame)
    lists = {key: entry for key, entry in document.items() if isinstance(entry, list) and entry}
    records = [entry for entry in lists.values() if isinstance(entry[0], dict)]
    if len(records) == 1:
        return json_frame(records[0], square)
    return _named_arrays_frame(
        {key: _as_array(entry, repr(key)) for key, entry in lists.items()}, square
    )


def _as_array(entries: list[Any], name: str) -> np.ndarray:
    widths = [len(entry) if isinstance(entry, list) else 0 for entry in entries]
    if len(set(widths)) > 1:
        row = next(i for i, width in enumerate(widths) if width != widths[0])
        raise ValueError(
            f"row {row + 1} of {name} has {widths[row]} entries, but row 1 has {widths[0]}. Give "
            "them the same length, with null for a gap."
        )
    return np.array(entries, dtype=object)


def _array_frame(array: np.ndarray) -> pd.DataFrame:
    if array.ndim not in (1, 2) or not array.size or array.dtype.kind == "c":
        raise ValueError(
            f"it holds {array.dtype} values of shape {array.shape}, but a table has rows and "
            "columns of real numbers or text."
        )
    check_shape(len(array), math.prod(array.shape[1:]), "it")
    kind = {"S": str, "f": float}.get(array.dtype.kind, array.dtype.newbyteorder("="))
    return pd.DataFrame(np.array(array, dtype=kind), copy=False)


def _named_arrays_frame(arrays: dict[str, np.ndarray], square: bool) -> pd.DataFrame:
    """Arrays side by side. A list of class names gives its names to the columns of a wide one."""
    arrays = {key: array for key, array in arrays.items() if array.ndim}
    wide = [key for key, array in arrays.items() if array.ndim == 2]
    if square and len(wide) > 1:
        wide = [key for key in wide if name_key(key) in _MATRIX_KEYS]
    names = None
    for key in list(arrays) if len(wide) == 1 else ():
        if name_key(key) in _CLASS_KEYS and arrays[key].shape == arrays[wide[0]].shape[1:]:
            names = arrays.pop(key).tolist()
    if len(wide) == 1 and (square or len(arrays) == 1):
        frame = _array_frame(arrays[wide[0]])
        return frame if names is None else frame.set_axis(list(map(str, names)), axis=1)
    if len({len(array) for array in arrays.values()}) != 1:
        lengths = some(f"{key!r} has {len(array)}" for key, array in arrays.items())
        raise ValueError(f"it needs lists with one entry a row, but {lengths or 'it has none'}.")
    if square and not wide:
        rows = _array_frame(np.array(list(arrays.values())))
        return _index_as_column(rows.set_axis(list(arrays)))
    blocks = []
    for key, array in arrays.items():
        parts = names if names and key in wide else range(math.prod(array.shape[1:]))
        columns = [key] if array.ndim == 1 else [f"{key}_{part}" for part in parts]
        blocks.append(_array_frame(array).set_axis(columns, axis=1))
    return pd.concat(blocks, axis=1)


def spread_lists(frame: pd.DataFrame, labels: set[int]) -> pd.DataFrame:
    """A column whose cells are lists becomes a column for each position, unless it holds labels.

    Lists of responses stay whole too, and so do lists that mostly hold one entry.
    """
    blocks = []
    for i, (name, column) in enumerate(frame.items()):
        nested = isinstance(next(iter(column.dropna()), None), NESTED)
        if nested and i not in labels and not holds_responses(column):
            cells = [cell if isinstance(cell, NESTED) else [] for cell in column]
            lengths = np.array([len(cell) + isinstance(cell, dict) for cell in cells])
            if (lengths > 1).sum() <= (lengths == 1).sum():
                column = column.map(_as_one_cell)
            else:
                column = pd.DataFrame(cells, frame.index).add_prefix(f"{name}_")
        blocks.append(column)
    return pd.concat(blocks, axis=1)


def _as_one_cell(cell: Any) -> Any:
    if not isinstance(cell := unpacked(cell), list):
        return cell
    if len(cell) == 1 and not isinstance(cell[0], NESTED):
        return cell[0]
    return json.dumps(cell, default=str, ensure_ascii=False) if cell else None


def _index_as_column(frame: pd.DataFrame) -> pd.DataFrame:
    """As a CSV file would have it."""
    return frame.reset_index(
        names=[name or "" for name in frame.index.names], allow_duplicates=True
    )
