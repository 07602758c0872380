"""Folds for cross-validation."""

import numpy as np

from labelnoise.core.arrays import Array


def stratified_folds(labels: Array, folds: int, rng: np.random.Generator) -> Array:
    """F x N masks of the rows that each fold holds out.

    Each class is dealt round the folds. Unlike StratifiedKFold, this takes a class of one row.
    """
    order = np.lexsort((rng.random(len(labels)), labels))
    return np.argsort(order) % folds == np.arange(folds)[:, None]
