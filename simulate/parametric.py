"""The ideal regime's model for a continuous world: softmax of a linear function of features."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from labelnoise.core.arrays import Array

Labelled = tuple[Array, Array]
"""The features of N inputs with a column of ones, and T(x)[:, noisy label] for each, N x K."""


@dataclass(frozen=True)
class LinearFit:
    """Weights for every class but the first, whose logit is 0, and their sampling covariance."""

    weights: Array
    covariance: Array

    def outputs(self, features: Array) -> Array:
        return _outputs(self.weights, features)

    def redrawn(self, rng: np.random.Generator) -> "LinearFit":
        """A fit that other training labels might as well have given."""
        flat = rng.multivariate_normal(self.weights.ravel(), self.covariance, check_valid="ignore")
        return LinearFit(flat.reshape(self.weights.shape), self.covariance)


def fit_linear(chunks: Iterable[Labelled]) -> LinearFit:
    """Minimize the forward risk over all the chunks, holding only one at a time.

    The first chunk is minimized fully. One Newton step with the gradient of all the chunks then
    gives an estimate that is as efficient as minimizing over them all.
    """
    stream = iter(chunks)
    features, columns = next(stream)
    shape = (features.shape[1], columns.shape[1] - 1)

    def risk_and_gradient(flat: Array) -> tuple[float, Array]:
        risks, residuals = _risks_and_residuals(flat.reshape(shape), features, columns)
        return risks.mean(), (features.T @ residuals).ravel() / len(features)

    solution = minimize(risk_and_gradient, np.zeros(np.prod(shape)), jac=True, tol=1e-9)
    weights = solution.x.reshape(shape)
    _, residuals = _risks_and_residuals(weights, features, columns)
    scores = (features[:, :, None] * residuals[:, None, :]).reshape(len(features), -1)
    fisher = scores.T @ scores / len(features)

    gradient, n = features.T @ residuals, len(features)
    for more_features, more_columns in stream:
        gradient += more_features.T @ _risks_and_residuals(weights, more_features, more_columns)[1]
        n += len(more_features)
    # The ridge leaves a direction that the labels say nothing about with a vast variance.
    inverse = np.linalg.inv(fisher + 1e-12 * np.eye(len(fisher)))
    step = (inverse @ gradient.ravel() / n).reshape(shape) if n > len(features) else 0
    return LinearFit(weights - step, inverse / n)


def _outputs(weights: Array, features: Array) -> Array:
    return softmax(features @ np.pad(weights, ((0, 0), (1, 0))), axis=1)


def _risks_and_residuals(weights: Array, features: Array, columns: Array) -> tuple[Array, Array]:
    """Each example's loss and its derivative in the free logits, by the chain rule."""
    p = _outputs(weights, features)
    likelihood = np.maximum((p * columns).sum(axis=1, keepdims=True), 1e-300)
    by_output = -columns / likelihood
    by_logit = p * (by_output - (p * by_output).sum(axis=1, keepdims=True))
    return -np.log(likelihood), by_logit[:, 1:]
