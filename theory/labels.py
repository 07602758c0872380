"""Class labels: whole numbers that count from 0."""

from typing import Any

import numpy as np

from labelnoise.core.arrays import Array, as_array


def as_labels(values: Any, classes: int, name: str = "labels") -> Array:
    """A one-dimensional integer array, with every entry from 0 to `classes` - 1."""
    labels = as_array(values)
    if labels.ndim != 1:
        raise ValueError(
            f"{name} has shape {labels.shape}, but it must be one list with a class index for "
            "each example. For one-hot rows, take argmax(axis=1)."
        )
    if labels.size == 0:
        return labels.astype(np.int64)
    if labels.dtype == object:
        labels = np.array(labels.tolist())
    if labels.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} holds text or missing values, but it must hold class indices from 0 to "
            f"{classes - 1}. numpy.unique({name}, return_inverse=True) numbers named classes."
        )
    fractional = labels.dtype.kind == "f" and not np.array_equal(labels, np.floor(labels))
    if fractional or labels.min() < 0 or labels.max() >= classes:
        row = int(np.argmin(np.isin(labels, np.arange(classes))))
        raise ValueError(
            f"{name}[{row}] is {labels[row]}, but with {classes} classes a label must be a whole "
            f"number from 0 to {classes - 1}."
        )
    return labels.astype(np.int64, copy=False)
