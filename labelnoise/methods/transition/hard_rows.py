"""From random flips to the errors that people make.

Anchor sets measure the noise on the rows that are easiest to label. People err more on the hard
ones, and there a wrong label looks just like class overlap. No test can tell the two apart, so the
interval allows for both. The estimate takes a side only where the signs point to people.
"""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from labelnoise.core.arrays import Array
from labelnoise.methods.transition.anchor_sets import AnchorSet
from labelnoise.methods.transition.noise_estimates import (
    NoiseEstimate,
    noise_rate,
    share_limits,
    widened,
)
from labelnoise.methods.transition.published import confident_joint, pair_counts, row_shares

# Each sign counts from not at all, at its first value, to in full, at its second.
_LEANING = (2.0, 3.0)
_OVERLAP = (0.3, 0.25)
_MECHANICAL = (0.5, 0.4)
# The confident joint leaves out the least sure rows, on which people err most. A share of the
# model's plain disputes stands in for them, and a share of the anchors' T offsets its mistakes.
_CONFIDENT, _DISPUTED = 0.7, 0.2


def allow_for_hard_rows(
    flips: NoiseEstimate,
    anchor_sets: list[AnchorSet],
    probabilities: Array,
    labels: Array,
    worth: float,
) -> NoiseEstimate:
    """`flips` is the estimate from `anchor_sets`, whose lower limit stands.

    The upper limit takes every label that the model disputes to be wrong. A model also learns
    the errors that people share, and then agrees with them. The limit allows one such error for
    each dispute that random flips do not explain.
    """
    classes = len(flips.T)
    disputes = pair_counts(probabilities.argmax(axis=1), labels, classes)
    confident = confident_joint(probabilities, labels)
    overlap = float(flips.prior @ [each.class_overlap for each in anchor_sets])
    weight = (
        _strength(_leaning(probabilities, labels) * worth**0.5, *_LEANING)
        # A weak model's confident disputes are its own mistakes.
        * _strength(overlap, *_OVERLAP)
        * _strength(_mechanical_share(flips, confident), *_MECHANICAL)
        * (not flips.ordered)
    )
    flipped = flips.prior[:, None] * flips.T
    counted = (_CONFIDENT * confident + _DISPUTED * disputes) / len(labels)
    joint = weight * counted + (1 - weight * (_CONFIDENT + _DISPUTED)) * flipped
    T, prior = (row_shares(joint), joint.sum(axis=1)) if weight else (flips.T, flips.prior)

    disputed = float(share_limits(1 - disputes.trace() / len(labels), worth * len(labels))[1])
    learned = max(disputed - flips.rate.estimate, 0)
    most = min(disputed + learned, max(1 - 1 / classes, disputed))
    shares = row_shares(disputes)
    errors = np.maximum(2 * shares - flips.T, shares) * (1 - np.eye(classes))
    errors /= errors.sum(axis=1, keepdims=True).clip(min=1)
    worst = errors + np.diag(1 - errors.sum(axis=1))
    moved = replace(
        flips, T=T, prior=prior, rate=replace(flips.rate, estimate=noise_rate(T, prior))
    )
    return widened(moved, flips.rate.low, most, worst, worth * disputes.sum(axis=1))


def _strength(value: float, none: float, full: float) -> float:
    return float(np.clip((value - none) / (full - none), 0, 1))


def _leaning(probabilities: Array, labels: Array) -> float:
    """How far wrong labels lean toward the class that their row resembles, in standard errors.

    Among the surer half of a class's rows, a row that flipped to j at random has an ordinary
    probability of j, and one that misled a person has a high one. This is a rank-sum test.
    """
    predicted = np.bincount(probabilities.argmax(axis=1), minlength=probabilities.shape[1])
    total, count = 0.0, 0
    for k in np.flatnonzero(predicted >= 4):
        surer = np.argpartition(-probabilities[:, k], predicted[k] // 2)[: predicted[k] // 2]
        others = np.flatnonzero(labels[surer] != k)
        given, column = np.unique(labels[surer[others]], return_inverse=True)
        ranks = rankdata(probabilities[np.ix_(surer, given)], axis=0)[others, column]
        total += ((ranks - 0.5) / len(surer) - 0.5).sum()
        count += len(others)
    return total / max(count / 12, 1e-12) ** 0.5


def _mechanical_share(flips: NoiseEstimate, confident: Array) -> float:
    """Flips that run one way, or go evenly to all classes, as a share of the confident disputes.

    People confuse a few classes that look alike, and do so both ways. A fault in a pipeline maps
    one class onto another, or picks a label at random.
    """
    flipped, classes = flips.prior[:, None] * flips.T, len(flips.T)
    one_way = np.abs(flipped - flipped.T).sum() / 2
    even = (classes - 1) * (flipped + np.eye(classes)).min(axis=1).sum() if classes > 2 else 0
    return float(max(one_way, even) / max(1 - confident.trace() / confident.sum(), 1e-12))
