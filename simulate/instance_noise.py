"""Noise that depends on the input, for a data set with any number of classes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, ndtr, ndtri, softmax

from labelnoise.core.arrays import Array

_XIA_SPREAD = 0.1
_CLUSTERS = 8


@dataclass(frozen=True)
class NoiseInputs:
    """What a noise may read of a data set. The costly parts are computed only if it asks.

    Attributes:
        features: The inputs as an N x D matrix.
        clean_logits: The N x K logits of a small network that is fitted to the clean labels.
        seed: For whatever the noise fits or draws before it draws the labels.
        repeats: The number of labels to draw for each example.
        human_labels: The sets of real noisy labels that come with the data, by name.
    """

    classes: int
    features: Callable[[], Array]
    clean_logits: Callable[[], Array]
    seed: int = 0
    repeats: int = 1
    human_labels: Mapping[str, Array] = field(default_factory=dict)


@dataclass(frozen=True)
class Flips:
    """A T(x) in two parts: each example's chance of a flip, and where a flipped label goes.

    `pull` scores the classes for a clean class and some rows. A flip goes by its softmax.
    """

    classes: int
    chances: Array
    pull: Callable[[int, Array], Array] | None = None

    def destinations(self, labels: Array) -> Array:
        """N x K: where each example's label would go, if its clean class were as in `labels`."""
        scores = np.zeros((len(labels), self.classes))
        for label in np.unique(labels):
            rows = np.flatnonzero(labels == label)
            if self.pull and self.classes > 2:
                scores[rows] = self.pull(label, rows)
            scores[rows, label] = -np.inf
        return softmax(scores, axis=1)

    def matrices(self) -> Array:
        every_class = (np.full(len(self.chances), label) for label in range(self.classes))
        elsewhere = np.stack([self.destinations(labels) for labels in every_class], axis=1)
        chances = self.chances[:, None, None]
        return np.where(np.eye(self.classes, dtype=bool), 1 - chances, chances * elsewhere)


def xia_flips(features: Array, classes: int, rate: float, rng: np.random.Generator) -> Flips:
    """Xia et al.'s (2020) procedure. See `xia_matrices`."""
    ends = ndtr(-rate / _XIA_SPREAD), ndtr((1 - rate) / _XIA_SPREAD)
    chances = (rate + _XIA_SPREAD * ndtri(rng.uniform(*ends, len(features)))).clip(0, 1)
    weights = rng.standard_normal((classes, features.shape[1], classes)).astype(features.dtype)
    return Flips(classes, chances, lambda label, rows: features[rows] @ weights[label])


def _xia(inputs: NoiseInputs, count: int, rate: float) -> Flips:
    # With two classes the features have no effect, so they are not read.
    features = inputs.features() if inputs.classes > 2 else np.zeros((count, 1))
    return xia_flips(features, inputs.classes, rate, np.random.default_rng(inputs.seed))


def _boundary(inputs: NoiseInputs, count: int, rate: float) -> Flips:
    """NDX's own model, sigmoid(-β |h|), where |h| is the gap between the two largest logits."""
    from scipy.optimize import brentq

    if rate >= 0.5:
        raise ValueError(f"The rate is {rate}, but boundary noise needs it under 0.5.")
    logits = inputs.clean_logits().astype(float)
    if not np.isfinite(logits).all():
        raise ValueError("The network that finds the boundary diverged. Choose another noise.")
    distances = np.diff(np.sort(logits, axis=1)[:, -2:], axis=1)[:, 0]
    log_beta = brentq(lambda b: expit(-np.exp(b) * distances).mean() - rate, -30, 30)
    chances = expit(-np.exp(log_beta) * distances)
    return Flips(inputs.classes, chances, lambda _, rows: logits[rows])


def _clusters(inputs: NoiseInputs, count: int, rate: float) -> Flips:
    """A rate for each k-means cluster, spread as widely about `rate` as 0 and chance allow."""
    from sklearn.cluster import KMeans

    k_means = KMeans(min(_CLUSTERS, count), n_init=1, random_state=inputs.seed % 2**32)
    cluster = k_means.fit_predict(inputs.features())
    offsets = np.random.default_rng(inputs.seed).permutation(np.linspace(-1, 1, _CLUSTERS))[cluster]
    offsets -= offsets.mean()
    room = min(rate, 1 - 1 / inputs.classes - rate)
    return Flips(inputs.classes, rate + room * offsets / max(np.abs(offsets).max(), 1e-12))


INSTANCE_NOISES: dict[str, Callable[[NoiseInputs, int, float], Flips]] = {
    "xia": _xia,
    "boundary": _boundary,
    "clusters": _clusters,
}
"""From the inputs, their number and the mean rate to the flips."""
