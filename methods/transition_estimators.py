"""Estimators of T from a model's predicted probabilities for the noisy label."""

import numpy as np

from labelnoise.theory.probability import Array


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
    counts = np.zeros((classes, classes))
    np.add.at(counts, (clean, noisy), 1)
    counts = np.where(counts.any(axis=1, keepdims=True), counts, np.eye(classes))
    return counts / counts.sum(axis=1, keepdims=True)
