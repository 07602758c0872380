"""The labels that a scikit-learn classifier is given, checked and numbered."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import column_or_1d

from labelnoise.core.arrays import Array, as_array, standardized, warn_if_reordered
from labelnoise.core.labels import name_key, with_one_spelling


class AnyArrayClassifierMixin(ClassifierMixin):
    """scikit-learn's own `score` cannot read every tensor, or a class's other spellings."""

    classes_: Array

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Measure the accuracy of `predict(X)` against `y`.

        Args:
            X: The rows, in the form that `fit` was given.
            y: A label for each row.
            sample_weight: How much each row counts.

        Returns:
            The share of the rows whose label is the predicted one.
        """
        warn_if_reordered(X=X, y=y, sample_weight=sample_weight)
        weights = None if sample_weight is None else as_array(sample_weight)
        labels = as_array(y)
        if isinstance(self.classes_[0], str) and labels.ndim == 1 and labels.dtype.kind in "OU":
            known = set(self.classes_)
            names = {name_key(name): name for name in known}
            spelt = [each if each in known else names.get(name_key(each), each) for each in labels]
            labels = np.array(spelt, dtype=object)
        return float(super().score(X, labels, weights))


def index_labels(y: Any) -> tuple[Array, Array]:
    """The two or more classes in sorted order, and each label's position among them."""
    if y is None:
        raise ValueError("The classifier requires y to be passed, but the target y is None.")
    y = standardized(y)
    y = y if isinstance(y, list | tuple) else as_array(y)
    # Checked first, since numpy turns a NaN in a list of strings into the text "nan".
    if (missing := np.atleast_1d(pd.isna(np.asarray(y, dtype=object)))).any():
        raise ValueError(
            f"y[{np.argwhere(missing)[0, 0]}] is missing (None or NaN), but every row needs a "
            f"label. Drop the rows that have none: there are {missing.sum()}."
        )
    labels = column_or_1d(y, warn=True)
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError("y contains infinity, but a label must be finite. Drop those rows.")
    try:
        classes, index = np.unique(with_one_spelling(labels), return_inverse=True)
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
