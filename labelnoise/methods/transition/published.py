"""Published estimators of T from a model's predicted probabilities for the noisy label."""

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.theory.probability import pick


def anchor_points(noisy_posteriors: Array, percentile: float = 97) -> Array:
    """Row i of T is the prediction at an example that is almost surely of class i.

    The anchor is the example at `percentile` of column i, since the very top is often an outlier
    (Patrini et al., 2017). That is an anchor only if the class fills more than the remaining share
    of the data, so the percentile rises with the number of classes: to the top third of 1/K.
    """
    count, classes = noisy_posteriors.shape
    top_share = min(1 - percentile / 100, 1 / (3 * classes))
    rank = min(count - 1, int(np.ceil((1 - top_share) * (count - 1))))
    anchors = np.argpartition(noisy_posteriors, rank, axis=0)[rank]
    rows = noisy_posteriors[anchors].astype(float)
    return rows / rows.sum(axis=1, keepdims=True)


def confusion_rates(clean: Array, noisy: Array, classes: int) -> Array:
    """T counted from examples that have both labels. A class with none is taken to be clean."""
    return row_shares(pair_counts(clean, noisy, classes))


def dual_t(noisy_posteriors: Array, labels: Array) -> Array:
    """T as the product of two steps: clean class to prediction, and prediction to label.

    The first is estimated by anchor points and the second is counted (Yao et al., 2020).
    """
    predicted, classes = noisy_posteriors.argmax(axis=1), noisy_posteriors.shape[1]
    return anchor_points(noisy_posteriors) @ confusion_rates(predicted, labels, classes)


def confident_joint(noisy_posteriors: Array, labels: Array) -> Array:
    """Counts of (guessed class, label), over the rows that some class claims with confidence.

    A class claims a row if its probability reaches the mean over the rows that carry its label.
    The counts of each label are scaled up to its total (Northcutt et al., 2021).
    """
    classes = noisy_posteriors.shape[1]
    totals = np.bincount(labels, minlength=classes)
    thresholds = np.bincount(labels, pick(noisy_posteriors, labels), classes) / totals.clip(min=1)
    claims = (noisy_posteriors >= thresholds - 1e-6) & (totals > 0)
    claimants = claims.sum(axis=1)
    guess = np.where(claimants > 1, noisy_posteriors.argmax(axis=1), claims.argmax(axis=1))
    counts = pair_counts(guess[claimants > 0], labels[claimants > 0], classes)
    np.fill_diagonal(counts, counts.diagonal().clip(min=1))
    return counts * totals / counts.sum(axis=0)


def pair_counts(clean: Array, noisy: Array, classes: int) -> Array:
    cells = np.asarray(clean, np.int64) * classes + np.asarray(noisy, np.int64)
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes).astype(float)


def row_shares(counts: Array) -> Array:
    """Each row of a square matrix over its sum. An empty row becomes the identity's."""
    counts = np.where(counts.any(axis=1, keepdims=True), counts, np.eye(len(counts)))
    return counts / counts.sum(axis=1, keepdims=True)
