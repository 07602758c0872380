"""A user's table, turned into numbers that a learner can take."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_array

from labelnoise.core.arrays import Array, standardized
from labelnoise.methods.tabular.sparse_tables import LeadingComponents, as_sparse, is_wide

MAX_CATEGORIES = 100

_COMPONENTS = 200


def as_table(X: Any) -> pd.DataFrame | Array | sparse.csr_array:
    """A data frame as it is, a wide sparse matrix as CSR, and anything else as a float array."""
    X = standardized(X)
    if isinstance(X, pd.DataFrame) and X.size:
        return X
    if is_wide(X):
        return as_sparse(X)
    X = X.toarray() if sparse.issparse(X) else X
    try:
        return check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X")
    except ValueError as error:
        if "could not convert string" in str(error):
            raise ValueError(f"X: {error}. For categories, pass a pandas DataFrame.") from error
        raise


class TableEncoder:
    """Standardizes numbers and one-hot encodes everything else, as learned from one table.

    A missing number becomes its column's median, and a column that had gaps gains a flag for them.
    A missing category is a category. One that is unseen, or too rare to be kept, is all zeros.
    A wide sparse matrix is reduced to its leading components.
    """

    components: LeadingComponents | None = None

    def __init__(self, table: pd.DataFrame | Array | sparse.csr_array) -> None:
        if is_wide(table):
            self.components = LeadingComponents(table, _COMPONENTS)
            return
        self.categories: dict[int, pd.Index] = {}
        if isinstance(table, pd.DataFrame):
            for position, (_, column) in enumerate(table.items()):
                if is_categorical(column):
                    counts = _as_objects(column).value_counts(dropna=False)
                    self.categories[position] = pd.Index(counts.index[:MAX_CATEGORIES], object)
        numbers = self._numbers(table)
        self.gappy = np.isnan(numbers).any(axis=0)
        if numbers.size:
            self.imputer = SimpleImputer(strategy="median", keep_empty_features=True)
            self.scaler = StandardScaler().set_output(transform="default")
            self.scaler.fit(self.imputer.set_output(transform="default").fit_transform(numbers))

    @property
    def width(self) -> int:
        """The number of encoded columns."""
        if self.components:
            return self.components.width
        return self.gappy.size + int(self.gappy.sum()) + sum(map(len, self.categories.values()))

    def __call__(self, table: pd.DataFrame | Array | sparse.csr_array) -> Array:
        if self.components:
            return self.components(as_sparse(table))
        numbers = self._numbers(table)
        blocks = [self.scaler.transform(self.imputer.transform(numbers))] if numbers.size else []
        blocks.append(np.isnan(numbers[:, self.gappy]))
        for position, categories in self.categories.items():
            codes = categories.get_indexer(_as_objects(pd.DataFrame(table).iloc[:, position]))
            blocks.append(codes[:, None] == np.arange(len(categories)))
        return np.ascontiguousarray(np.hstack(blocks), dtype=np.float64)

    def _numbers(self, table: Any) -> Array:
        positions = [i for i in range(table.shape[1]) if i not in self.categories]
        if not isinstance(table, pd.DataFrame):
            return (table.toarray() if sparse.issparse(table) else table)[:, positions]
        numbers = np.empty((len(table), len(positions)))
        for target, position in enumerate(positions):
            numbers[:, target] = _as_numbers(table.iloc[:, position])
        return numbers


def is_categorical(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    kind = types.infer_dtype(column, skipna=True)
    if kind.startswith(("date", "time", "period", "complex")):
        raise ValueError(
            f"Column {column.name!r} holds {kind} values, but a column must hold real numbers or "
            "categories. Convert it to numbers, or drop it."
        )
    numeric = ("boolean", "decimal", "empty", "floating", "integer", "integer-na")
    return kind not in (*numeric, "mixed-integer-float")


def _as_objects(column: pd.Series) -> pd.Series:
    """The column with None, NaN and NA all as NaN, so that they count as one category."""
    return pd.Series(np.where(column.isna(), np.nan, column.astype(object)), dtype=object)


def _as_numbers(column: pd.Series) -> Array:
    try:
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Column {column.name!r} held numbers in training, so it must now too: {error}."
        ) from error
    if np.isinf(numbers).any():
        raise ValueError(
            f"Column {column.name!r} contains infinity, but numbers must be finite. Replace it "
            "with NaN to treat it as missing."
        )
    return numbers
