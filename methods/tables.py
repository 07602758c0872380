"""A user's table and labels, turned into numbers that a learner can take."""

import re
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_array, column_or_1d

from labelnoise.theory.probability import Array

MAX_CATEGORIES = 100

_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|guid)|id[ _.-].*|idx|index|row([ _]?(no|number))?|unnamed: \d+)"
    r"|.*[a-z]I[Dd]"
)
# Among fewer rows than this, the values of a real feature can easily all differ.
_ROWS_TO_JUDGE = 20


def index_labels(y: Any) -> tuple[Array, Array]:
    """The two or more classes in sorted order, and each label's position among them."""
    if y is None:
        raise ValueError("The classifier requires y to be passed, but the target y is None.")
    # Before any conversion, since numpy turns a NaN in a list of strings into the text "nan".
    if (missing := np.atleast_1d(pd.isna(np.asarray(y, dtype=object)))).any():
        raise ValueError(
            f"y[{np.argwhere(missing)[0, 0]}] is missing (None or NaN), but every row needs a "
            f"label. Drop the rows that have none: there are {missing.sum()}."
        )
    if isinstance(y, pd.Series) and not isinstance(y.dtype, np.dtype):
        y = y.astype(object).infer_objects().to_numpy()
    labels = column_or_1d(y, warn=True)
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError("y contains infinity, but a label must be finite. Drop those rows.")
    try:
        classes, index = np.unique(labels, return_inverse=True)
    except TypeError as error:
        kinds = sorted({type(label).__name__ for label in labels})
        raise ValueError(
            f"y mixes {' and '.join(kinds)}, but its labels must be of one type. Convert them."
        ) from error
    if len(classes) < 2:
        raise ValueError(
            f"y holds one class, {classes.tolist()}, but it needs rows of at least two."
        )
    return classes, index


def is_continuous(classes: Array) -> bool:
    """Whether these look like measurements, and not the names of classes."""
    return len(classes) > 2 and classes.dtype.kind == "f" and bool((classes % 1).any())


def encode_labels(y: Any) -> tuple[Array, Array]:
    """The two classes in sorted order, and each label as -1 for the first or +1 for the second."""
    classes, index = index_labels(y)
    if len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported. y holds {len(classes)} "
            f"{'continuous values' if is_continuous(classes) else 'classes'}, starting with "
            f"{classes[:3].tolist()}. Keep two, or wrap the classifier in OneVsRestClassifier."
        )
    return classes, 2.0 * index - 1


def as_table(X: Any) -> pd.DataFrame | Array:
    """A data frame as it is, and anything else as a float array."""
    if isinstance(X, pd.DataFrame) and X.size:
        return X
    try:
        return check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X")
    except ValueError as error:
        if "could not convert string" in str(error):
            raise ValueError(f"X: {error}. For categories, pass a pandas DataFrame.") from error
        raise


def names_rows(column: pd.Series) -> bool:
    """Whether a column is an ID, which says nothing about a new row.

    A `store_id` with a few values is a feature, and so are floats under any other heading.
    """
    values = column.dropna()
    if len(values) < 2 or types.is_bool_dtype(values):
        return False
    numeric = not _is_categorical(values)
    distinct = values.nunique()
    if _ID_NAME.fullmatch(str(column.name)):
        return distinct == len(values) or distinct >= max(_ROWS_TO_JUDGE, len(values) / 4)
    if len(values) < _ROWS_TO_JUDGE:
        return False
    if not numeric:
        return distinct >= 0.9 * len(values)
    # Measurements within this span would repeat about five times or more.
    crowded = float(values.max()) - float(values.min()) < len(values) ** 2 / 10
    return types.is_integer_dtype(values) and distinct == len(values) and crowded


class TableEncoder:
    """Standardizes numbers and one-hot encodes everything else, as learned from one table.

    A missing number becomes its column's median, and a column that had gaps gains a flag for them.
    A missing category is a category. One that is unseen, or too rare to be kept, is all zeros.
    """

    def __init__(self, table: pd.DataFrame | Array) -> None:
        self.categories: dict[int, pd.Index] = {}
        if isinstance(table, pd.DataFrame):
            for position, (_, column) in enumerate(table.items()):
                if _is_categorical(column):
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
        return self.gappy.size + int(self.gappy.sum()) + sum(map(len, self.categories.values()))

    def __call__(self, table: pd.DataFrame | Array) -> Array:
        numbers = self._numbers(table)
        blocks = [self.scaler.transform(self.imputer.transform(numbers))] if numbers.size else []
        blocks.append(np.isnan(numbers[:, self.gappy]))
        for position, categories in self.categories.items():
            codes = categories.get_indexer(_as_objects(pd.DataFrame(table).iloc[:, position]))
            blocks.append(codes[:, None] == np.arange(len(categories)))
        return np.ascontiguousarray(np.hstack(blocks), dtype=np.float64)

    def _numbers(self, table: pd.DataFrame | Array) -> Array:
        positions = [i for i in range(table.shape[1]) if i not in self.categories]
        if not isinstance(table, pd.DataFrame):
            return table[:, positions]
        numbers = np.empty((len(table), len(positions)))
        for target, position in enumerate(positions):
            numbers[:, target] = _as_numbers(table.iloc[:, position])
        return numbers


def _is_categorical(column: pd.Series) -> bool:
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
