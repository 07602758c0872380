"""Folds for cross-validation."""

import numpy as np

from labelnoise.core.arrays import Array


def stratified_folds(
    labels: Array, folds: int, rng: np.random.Generator, groups: Array | None = None
) -> Array:
    """F x N masks of the rows that each fold holds out.

    Each class is dealt round the folds. Unlike StratifiedKFold, this takes a class of one row.
    The rows of one of the `groups` share a fold.
    """
    if groups is not None:
        first_rows = np.unique(groups, return_index=True)[1]
        return stratified_folds(labels[first_rows], folds, rng)[:, groups]
    order = np.lexsort((rng.random(len(labels)), labels))
    return np.argsort(order) % folds == np.arange(folds)[:, None]
