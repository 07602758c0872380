"""Uncorrelated features for the linear and the kernel learners."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cholesky, eigh, solve_triangular
from sklearn.metrics.pairwise import euclidean_distances

from labelnoise.core.arrays import Array
from labelnoise.methods.robust.task import Task

MAX_LANDMARKS = 800
MIN_LANDMARKS = 50
# Rows x landmarks, which bounds the kernel's memory and time.
MAX_ENTRIES = 12_000_000
# The typical distance between two rows, in units of the kernel's length scale.
KERNEL_REACH = 2.5


@dataclass(frozen=True)
class Projection:
    """An affine map of the features, or of their Matérn 3/2 similarities to `landmarks`."""

    weights: Array
    centre: Array
    landmarks: Array | None = None
    length: float = 1.0

    def __call__(self, features: Array) -> Array:
        if self.landmarks is not None:
            features = _similarities(features, self.landmarks, self.length)
        return (features - self.centre) @ self.weights

    def then(self, coefficients: Array) -> "Projection":
        """This map, followed by a linear one of its leading outputs."""
        return replace(self, weights=self.weights[:, : len(coefficients)] @ coefficients)


@dataclass(frozen=True)
class Basis:
    """Principal components of the training rows, with `variances` that fall and sum to 1."""

    projection: Projection
    components: Array
    variances: Array


def linear_basis(task: Task) -> Basis:
    centre = task.mean(task.features)
    centred = task.features - centre
    if centred.shape[1] <= len(task):
        weights, components, variances = _principal_components(task, centred)
    else:
        span = np.linalg.qr(centred.T)[0]
        weights, components, variances = _principal_components(task, centred @ span)
        weights = span @ weights
    return Basis(Projection(weights, centre), components, variances)


def kernel_basis(task: Task) -> Basis:
    """Kernel principal components, by Nyström's approximation."""
    count = int(np.clip(MAX_ENTRIES // len(task), MIN_LANDMARKS, MAX_LANDMARKS))
    landmarks = task.features[np.random.default_rng(task.seed).permutation(len(task))[:count]]
    length = float(np.sqrt(2 * task.features.var(axis=0).sum())) / KERNEL_REACH or 1.0
    identity = np.eye(len(landmarks))
    root = cholesky(_similarities(landmarks, landmarks, length) + 1e-6 * identity)
    whitening = solve_triangular(root, identity)
    similarities = _similarities(task.features, landmarks, length)
    centre = task.mean(similarities)
    whitened = (similarities - centre) @ whitening
    weights, components, variances = _principal_components(task, whitened)
    return Basis(Projection(whitening @ weights, centre, landmarks, length), components, variances)


def _similarities(features: Array, landmarks: Array, length: float) -> Array:
    distances = euclidean_distances(features, landmarks) / length
    return (1 + distances) * np.exp(-distances)


def _principal_components(task: Task, centred: Array) -> tuple[Array, Array, Array]:
    scaled = centred if task.sample_weight is None else centred * task.weights[:, None] ** 0.5
    variances, directions = eigh(scaled.T @ scaled / len(centred), driver="evd")
    total = max(variances.sum(), 1e-12)
    kept = np.flatnonzero(variances > 1e-9 * max(total, 1e-3))[::-1]
    weights = directions[:, kept] / np.sqrt(total)
    return weights, centred @ weights, variances[kept] / total
