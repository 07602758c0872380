"""The one way in for a user's arrays: numpy, torch, scipy, pandas, polars or Arrow.

A library is looked up only among those already imported, since a value cannot be of a type that
was never loaded. So passing a list or a numpy array loads neither torch nor pandas.
"""

import sys
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

Array = NDArray[Any]


def standardized(values: Any) -> Any:
    """`values` in one of the forms that the rest of the package knows, without losing anything.

    A tensor becomes a numpy array, or a scipy matrix if it is sparse. A frame or series of another
    library becomes one of pandas, with its names. A masked entry becomes NaN. Anything else, a
    pandas object or a list for example, is returned as it is.
    """
    if is_tensor(values):
        return _from_tensor(values)
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        return np.ma.filled(values.astype(float if values.dtype.kind in "biuf" else object), np.nan)
    if isinstance(values, np.ndarray):
        return np.asarray(values)
    if isinstance(values, list | tuple):
        return [standardized(each) for each in values] if _holds_tensors(values) else values
    if hasattr(type(values), "to_pandas") or _is_instance(values, "polars", "LazyFrame"):
        return _from_columns(values)
    return values


def as_array(values: Any) -> Array:
    """A dense numpy array, which may share memory with `values`. Names and index are dropped.

    A missing number is NaN, and any other missing value is None or NaN. A column whose cells are
    lists of one length gives a row for each cell.

    >>> import pandas as pd
    >>> as_array(pd.DataFrame({"a": [1, None], "b": [3, 4]}, dtype="Int64")).tolist()
    [[1.0, 3.0], [nan, 4.0]]
    """
    values = standardized(values)
    if _is_instance(values, "pandas", "DataFrame") and values.shape[1]:
        if len(kinds := set(values.dtypes)) == 1 and isinstance(kinds.pop(), np.dtype):
            return values.to_numpy()
        columns = [_from_column(column) for _, column in values.items()]
        numeric = all(column.dtype.kind in "biuf" for column in columns)
        return np.column_stack(columns if numeric else [each.astype(object) for each in columns])
    if hasattr(values, "isna") and values.ndim == 1:
        return _from_column(values)
    return values.toarray() if hasattr(values, "toarray") else np.asarray(values)


def as_floats(values: Any, name: str) -> NDArray[np.float64]:
    array = as_array(values)
    try:
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        return array.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must hold real numbers, but {error}.") from None


def as_frame(values: Any, name: str) -> "pd.DataFrame":
    """A pandas frame, with the names and index that `values` has. Sparse input is made dense."""
    import pandas as pd

    values = standardized(values)
    if isinstance(values, pd.DataFrame):
        return values
    try:
        dense = as_array(values) if hasattr(values, "toarray") else values
        return pd.DataFrame(dense, copy=False).infer_objects()
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be a data frame or a two-dimensional array: {error}"
        ) from None


def as_series(values: Any, name: str) -> "pd.Series":
    """A pandas series, from anything with one axis or one column. Text stays text."""
    import pandas as pd

    values = standardized(values)
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, list | tuple):
        values = np.array(values, dtype=object)
    if len(shape := np.shape(values)) == 1:
        return pd.Series(as_array(values) if hasattr(values, "toarray") else values).infer_objects()
    if shape[1:] != (1,):
        raise ValueError(f"{name} has shape {shape}, but it must have one value for each row.")
    column = as_frame(values, name).iloc[:, 0]
    return column if isinstance(values, pd.DataFrame) else column.rename(None)


def as_tensor(values: Any, name: str) -> Any:
    """A dense tensor. One that is given keeps its device, its type and its gradient."""
    import torch

    if isinstance(values, torch.Tensor):
        return values if values.layout == torch.strided else values.to_dense()
    array = as_array(values)
    array = array if array.dtype.kind in "biuf" else as_floats(array, name)
    return torch.from_numpy(np.array(array, array.dtype.newbyteorder("="), order="C"))


def is_tensor(values: Any) -> bool:
    return _is_instance(values, "torch", "Tensor")


def is_reordered(first: Any, second: Any) -> bool:
    """Whether two pandas objects have the same index, but in another order."""
    if not all(_is_instance(each, "pandas", "DataFrame", "Series") for each in (first, second)):
        return False
    one, other = first.index, second.index
    return len(one) == len(other) and not one.equals(other) and bool(one.isin(other).all())


def warn_if_reordered(**named: Any) -> None:
    """For arguments whose rows are matched by position, as in scikit-learn, against the first."""
    (first, reference), *others = named.items()
    for name, values in others:
        if is_reordered(reference, values):
            warnings.warn(
                f"{name} has the index of {first} in another order, but rows are matched by "
                f"position. To match them by index, pass {name}.loc[{first}.index]. If the "
                f"positions are right, pass {name}.to_numpy().",
                stacklevel=3,
            )


def _is_instance(values: Any, library: str, *types: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(values, tuple(getattr(module, each) for each in types))


def _holds_tensors(values: Any) -> bool:
    while isinstance(values, list | tuple) and values:
        values = values[0]
    return is_tensor(values)


def _from_tensor(tensor: Any) -> Any:
    torch = sys.modules["torch"]
    if tensor.is_meta or tensor.is_nested:
        kind = "on the meta device, so it has no values" if tensor.is_meta else "nested"
        raise ValueError(f"The tensor is {kind}. Pass an ordinary one.")
    tensor = tensor.detach().cpu()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    # numpy has no bfloat16 or float8, and scipy no float16. float32 holds each exactly.
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    if tensor.layout == torch.strided:
        return tensor.numpy(force=True)
    if tensor.ndim != 2 or tensor.dense_dim():
        return tensor.to_dense().numpy()
    from scipy import sparse

    entries = tensor.to_sparse_coo().coalesce()
    positions = tuple(entries.indices().numpy())
    return sparse.csr_array((entries.values().numpy(), positions), shape=tuple(tensor.shape))


def _from_columns(values: Any) -> Any:
    """A frame or series of polars, Arrow or the like, as pandas'."""
    import narwhals
    import pandas as pd

    wrapped = narwhals.from_native(values, allow_series=True, pass_through=True)
    if isinstance(wrapped, narwhals.LazyFrame):
        wrapped = wrapped.collect()

    def converted(column: Any) -> pd.Series:
        # pandas would make floats of whole numbers with a gap, and round long IDs.
        if column.dtype.is_integer() and column.null_count():
            return pd.Series(pd.array(column.to_list()), name=column.name or None)
        return column.to_pandas().rename(column.name or None)

    if isinstance(wrapped, narwhals.DataFrame):
        return pd.DataFrame({name: converted(wrapped[name]) for name in wrapped.columns})
    return converted(wrapped) if isinstance(wrapped, narwhals.Series) else values.to_pandas()


def _from_column(column: Any) -> Array:
    array = np.asarray(column.to_numpy())
    if array.dtype != object or not len(array):
        return array
    if isinstance(array[0], list | np.ndarray) or is_tensor(array[0]):
        return as_array(array.tolist())
    return np.where(column.isna(), np.array(None), array)
