"""The rows on which settings are compared, using noisy labels only."""

from numbers import Integral
from typing import Any

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.methods.arguments import check_count
from labelnoise.methods.tabular.folds import stratified_folds

FOLDS = 5
# From here up, one fold holds 1,000 rows, so an accuracy's standard error is under 1.6 points.
HOLD_OUT_FROM = 5000


def split(cv: Any, features: Array, signs: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Two masks of shape F x N: the rows that each fold trains on, and those it is scored on."""
    if isinstance(cv, str) and cv == "auto":
        held_out = stratified_folds(signs, min(FOLDS, len(signs)), rng)
        held_out = held_out[:1] if len(signs) >= HOLD_OUT_FROM else held_out
        return ~held_out, held_out
    if isinstance(cv, Integral):
        if (folds := check_count("cv", cv, 2)) > len(signs):
            raise ValueError(f"cv is {cv}, but there are only {len(signs)} rows. Use fewer folds.")
        held_out = stratified_folds(signs, folds, rng)
        return ~held_out, held_out
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, list | tuple)):
        raise ValueError(
            f"cv is {cv!r}, but it must be 'auto', a number of folds, a scikit-learn splitter or "
            "a list of (train, test) row numbers."
        )
    pairs = list(cv.split(features, signs) if hasattr(cv, "split") else cv)
    masks = np.zeros((2, len(pairs), len(signs)), dtype=bool)
    for fold, (train, test) in enumerate(pairs):
        masks[0, fold, train] = masks[1, fold, test] = True
    if not pairs or not masks.any(axis=-1).all():
        raise ValueError("cv has an empty split, but each needs rows to train on and to score on.")
    return masks[0], masks[1]
