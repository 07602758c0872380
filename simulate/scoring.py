"""Scores of fitted outputs against drawn clean labels, from counts."""

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval, best_score_interval
from labelnoise.theory.metrics import confidence_bins, confidence_levels, pooled_error
from labelnoise.theory.probability import argmax, pick
from labelnoise.theory.repeated_labels import FIT_TOLERANCE


def predicted_class(fits: Array) -> Array:
    return argmax(fits, tolerance=FIT_TOLERANCE)


def hits_and_misses(fits: Array, clean_counts: Array) -> Array:
    """For each fit, how many of its clean labels it gets right and wrong, on a last axis of 2."""
    hits = pick(clean_counts, predicted_class(fits))
    return np.stack([hits, clean_counts.sum(axis=-1) - hits], axis=-1)


def calibration_error(
    fits: Array, clean_counts: Array, pilot_counts: Array, alpha: float
) -> Interval:
    """The ECE with equal confidences pooled, for fits that are fixed.

    It is the largest mean of sign(confidence) x (correct - confidence) over all choices of sign.
    `pilot_counts` are independent counts for the same fits, and choose the signs of the lower
    bound.
    """
    classes = fits.shape[-1]
    fits = fits.reshape(-1, classes)
    confidence = fits.max(axis=1)
    levels = confidence_levels(confidence, FIT_TOLERANCE)
    gaps = np.column_stack([1 - confidence, -confidence])
    outcomes, pilot = (
        hits_and_misses(fits, counts.reshape(-1, classes))
        for counts in (clean_counts, pilot_counts)
    )

    def best_scores(counts: Array) -> Array:
        level_gaps = np.bincount(levels, (gaps * counts).sum(axis=1))
        return np.where(level_gaps > 0, 1, -1)[levels, None] * gaps

    bounds = best_score_interval(best_scores(outcomes), best_scores(pilot), outcomes, alpha)
    # With many levels the plug-in estimate is far too high. These two err low, and by much less.
    held_out = (best_scores(pilot) * outcomes).sum()
    binned = pooled_error(confidence_bins(confidence), (gaps * outcomes).sum(axis=1))
    return Interval.around(max(held_out, binned) / outcomes.sum(), bounds.low, bounds.high)
