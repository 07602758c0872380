"""A model's accuracy and calibration against clean labels, from noisy labels and T.

For a prediction k and a noisy label j, the entry [j, k] of T's inverse is an unbiased estimate of
whether k is the clean label. Its mean is the clean accuracy, overall or in a bin of confidence.
"""

from dataclasses import astuple, replace

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval, normal_quantile
from labelnoise.diagnosis.result_parts import ModelScores, ReliabilityBin
from labelnoise.diagnosis.rows import Rows
from labelnoise.methods.transition.noise_estimates import ALPHA, NoiseEstimate, at_rate
from labelnoise.theory.metrics import BINS, confidence_bins, pooled_error
from labelnoise.theory.probability import pick

# With entries this large in T's inverse, the estimate is all noise.
_LARGEST_WEIGHT = 100


def score_model(
    probabilities: Array, labels: Array, noise: NoiseEstimate, worth: float
) -> ModelScores:
    """The intervals allow for the rows' sampling error, and for the noise rate's interval.

    Wrong labels beyond those that the model disputes are ones that it has learned. They count as
    right against the given labels, so the clean accuracy may be lower by their share.
    """
    predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    bins, rows = confidence_bins(confidence), len(labels)

    def credit(T: Array) -> Array | None:
        try:
            inverse = np.linalg.inv(T)
        except np.linalg.LinAlgError:
            return None
        credits = inverse[labels, predicted]
        return credits if np.abs(credits).max() < _LARGEST_WEIGHT else None

    def ece(credits: Array) -> float:
        return float(pooled_error(bins, credits - confidence)) / rows

    agrees, credits = (predicted == labels).astype(float), credit(noise.T)
    clean_accuracy = clean_ece = None
    if credits is not None:
        estimate, least, most = astuple(noise.rate)
        flipped = float(np.clip(1 - agrees.mean(), estimate, most))
        learned = most - flipped
        extremes = [credit(at_rate(noise.T, noise.prior, rate)) for rate in (least, flipped)]
        z = normal_quantile(ALPHA)
        margin = z * credits.std() / (worth * rows) ** 0.5 + z**2 / 2 / (worth * rows)
        others = [1.0 if each is None else each.mean() for each in extremes]
        clean_accuracy = _interval(credits.mean(), others, margin, margin, fall=learned)
        # Chance adds to every bin's absolute error, so the estimate runs high by about this floor.
        variances = np.bincount(bins, (credits - _by_bin(bins, credits)[bins]) ** 2) + 1 / BINS
        variances /= worth
        floor, margin = (
            np.sqrt(2 / np.pi * variances).sum() / rows,
            z * variances.sum() ** 0.5 / rows,
        )
        between = [
            credit(at_rate(noise.T, noise.prior, (rate + estimate) / 2))
            for rate in (least, flipped)
        ]
        others = [1.0 if each is None else ece(each) for each in extremes + between]
        clean_ece = _interval(ece(credits), others, floor + margin, margin, rise=learned)
    return ModelScores(
        float(agrees.mean()),
        ece(agrees),
        clean_accuracy,
        clean_ece,
        _reliability(confidence, agrees, credits),
    )


def with_checked_accuracy(
    scores: ModelScores, probabilities: Array, rows: Rows, accuracy: Interval, most_wrong: float
) -> ModelScores:
    """The scores once checks have measured the `accuracy`, and recalibrated the `rows`.

    The ECE's limits assume nothing either. It is at least the gap between accuracy and mean
    confidence, and it differs from the given labels' by no more than the share that is wrong.
    """
    predicted, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    credits = pick(rows.posterior, predicted)
    gap = max(accuracy.low - confidence.mean(), confidence.mean() - accuracy.high)
    ece = Interval.around(
        float(pooled_error(confidence_bins(confidence), credits - confidence)) / len(rows),
        max(gap, scores.given_ece - most_wrong),
        scores.given_ece + most_wrong,
    )
    reliability = _reliability(confidence, predicted == rows.given, credits)
    return replace(scores, clean_accuracy=accuracy, clean_ece=ece, reliability=reliability)


def _reliability(confidence: Array, agrees: Array, credits: Array | None) -> list[ReliabilityBin]:
    bins = confidence_bins(confidence)
    columns = (
        np.bincount(bins, minlength=BINS).tolist(),
        _by_bin(bins, confidence).tolist(),
        _by_bin(bins, agrees).tolist(),
        [None] * BINS if credits is None else _by_bin(bins, credits).clip(0, 1).tolist(),
    )
    return [ReliabilityBin(*each) for each in zip(*columns, strict=True) if each[0]]


def _by_bin(bins: Array, values: Array) -> Array:
    return np.bincount(bins, values, BINS) / np.bincount(bins, minlength=BINS).clip(min=1)


def _interval(
    estimate: float,
    under_other_t: list[float],
    below: float,
    above: float,
    fall: float = 0,
    rise: float = 0,
) -> Interval:
    """The sampling margins and the effect of T's error, added as independent errors are.

    `fall` and `rise` are biases, which add in full.
    """
    least, most = min(estimate, *under_other_t), max(estimate, *under_other_t)
    centre = min(estimate, 1)
    return Interval.around(
        estimate,
        centre - np.hypot(estimate - least, below) - fall,
        estimate + np.hypot(most - estimate, above) + rise,
    )
