"""A learner for few rows, which finds the classes as clusters and uses labels to name them."""

from typing import Self

import numpy as np
from scipy.special import softmax

from labelnoise.core.arrays import Array

_STEPS = 25
_RIDGE = 1e-3


class NoisyClusters:
    """Gaussian classes with one covariance, whose labels flip (Lawrence and Schölkopf, 2001).

    A column with few values splits the rows into clusters whatever their class, so it is not used.
    """

    def __init__(self, columns: Array, worth: float) -> None:
        self.columns, self.worth = columns, worth

    def fit(self, features: Array, labels: Array) -> Self:
        self.classes_, labels = np.unique(labels, return_inverse=True)
        x, identity = features[:, self.columns].astype(float), np.eye(len(self.classes_))
        given = members = identity[labels]
        # The fewer rows there are for each column, the less their correlations are trusted.
        doubt = x.shape[1] / (x.shape[1] + self.worth * len(x) / 10)
        for _ in range(_STEPS):
            sizes = members.sum(axis=0) + 1e-9
            means = members.T @ x / sizes[:, None]
            scatter = (x.T @ x - means.T * sizes @ means) / len(x)
            covariance = (1 - doubt) * scatter + np.diag(doubt * scatter.diagonal() + _RIDGE)
            self.slopes = np.linalg.solve(covariance, means.T)
            self.offsets = np.log(sizes) - (means.T * self.slopes).sum(axis=0) / 2
            counts = self.worth * members.T @ given + identity + 1 / len(identity)
            self.T = counts / counts.sum(axis=1, keepdims=True)
            members = softmax(x @ self.slopes + self.offsets + np.log(self.T.T[labels]), axis=1)
        return self

    def memberships(self, features: Array) -> Array:
        """The chance of each cluster, from the features alone."""
        return softmax(features[:, self.columns] @ self.slopes + self.offsets, axis=1)

    def predict_proba(self, features: Array) -> Array:
        return self.memberships(features) @ self.T
