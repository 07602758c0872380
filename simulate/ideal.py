"""The ideal regime in a finite world: each input is fitted to its many noisy labels.

The intervals are for the limit of endless training labels. They add what the fit leaves open to
the error of the test sample, and bound both from the safe side, so they tend to be wide.
"""

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval, binomial_bounds, mean_and_radius
from labelnoise.simulate.results import IdealEstimates
from labelnoise.simulate.scoring import predicted_class
from labelnoise.theory.metrics import pooled_error
from labelnoise.theory.probability import pick

# The share of alpha that is spent on the fit. The rest goes to the test sample.
FIT_SHARE = 0.2


def score_ideal(
    fits: Array, sensitivity: Array, train: Array, test: Array, weights: Array, alpha: float
) -> IdealEstimates:
    """Score `fits` on the clean label counts `test`.

    Args:
        sensitivity: The matrix A, or one for each input, with fit = label frequencies @ A in the
            limit. It turns the frequencies' sampling error into the fit's.
        train: The noisy label counts behind the fits. All counts have shape M x K.
        weights: P(x).
    """
    low, high = _fit_bounds(sensitivity, train, alpha * FIT_SHARE / fits.size)
    return score_bounded(fits, low, high, test, weights, alpha)


def score_bounded(
    fits: Array, low: Array, high: Array, test: Array, weights: Array, alpha: float
) -> IdealEstimates:
    """As `score_ideal`, given that each entry of the limit's outputs is from `low` to `high`."""
    plausible = high >= low.max(axis=1, keepdims=True)
    test_alpha = alpha * (1 - FIT_SHARE)
    n = int(test.sum())
    hits = pick(test, predicted_class(fits))

    fewest, _ = binomial_bounds(np.where(plausible, test, n).min(axis=1).sum(), n, test_alpha)
    _, most = binomial_bounds(np.where(plausible, test, 0).max(axis=1).sum(), n, test_alpha)
    accuracy = Interval.around(hits.sum() / n, float(fewest), float(most))

    # The limit's confidence and accuracy at each input lie in these ranges.
    lowest, highest = np.maximum(low.max(axis=1), 1 / fits.shape[1]), high.max(axis=1)
    draws = test.sum(axis=1)
    at_least, at_most = binomial_bounds(test, draws[:, None], test_alpha / plausible.sum())
    gap_low = weights * (np.where(plausible, at_least, 1).min(axis=1) - highest)
    gap_high = weights * (np.where(plausible, at_most, 0).max(axis=1) - lowest)

    # No sample can tell equal confidences from nearly equal ones. Pooling all that may be equal
    # gives the least ECE, and pooling none gives the most.
    may_be_equal = _overlap_groups(lowest, highest, chained=True)
    sure_gaps = np.maximum(np.bincount(may_be_equal, gap_low), -np.bincount(may_be_equal, gap_high))
    look_equal = _overlap_groups(lowest, highest, chained=False)
    ece = Interval.around(
        float(pooled_error(look_equal, (hits - draws * fits.max(axis=1)) / n)),
        sure_gaps.clip(min=0).sum(),
        np.maximum(gap_high, -gap_low).sum(),
    )
    return IdealEstimates(accuracy, ece)


def _fit_bounds(sensitivity: Array, train: Array, alpha: float) -> tuple[Array, Array]:
    centre, radius = mean_and_radius(sensitivity.swapaxes(-1, -2), train[:, None, :], alpha)
    radius = np.where(train.any(axis=1, keepdims=True), radius, np.inf)
    return (centre - radius).clip(0, 1), (centre + radius).clip(0, 1)


def _overlap_groups(low: Array, high: Array, chained: bool) -> Array:
    """Group ranges that are linked by a chain of overlaps, or else that all share one point."""
    groups = np.empty(len(low), dtype=np.int64)
    group, reach = -1, -np.inf
    for i in np.argsort(low):
        if low[i] > reach:
            group, reach = group + 1, high[i]
        reach = max(reach, high[i]) if chained else min(reach, high[i])
        groups[i] = group
    return groups
