"""Worlds whose input is a vector, with η(x) and T(x) given as functions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from labelnoise.core.arrays import Array, as_array, as_floats
from labelnoise.simulate.sampling import Draws, Seed, check_draws, draw_each, generator
from labelnoise.theory.probability import as_distributions, as_numbers
from labelnoise.theory.transition import as_transition, symmetric_matrix
from labelnoise.theory.worlds import World

OfInputs = Callable[[Array], Any]


def _one_standard_normal(rng: np.random.Generator, n: int) -> Array:
    return rng.standard_normal((n, 1))


@dataclass(frozen=True)
class ContinuousWorld:
    """A world given by functions of a batch of inputs, an array of shape N x D.

    `simulate_world` draws it in chunks, so memory does not grow with the number of draws.

    Args:
        eta: Gives P(clean label | x), shape N x K.
        T: One K x K matrix, or a function that gives N x K x K.
        inputs: Draws N inputs, given a numpy generator and N. By default x is one standard normal.
        features: The ideal regime fits softmax(linear in features(x)), and a note says so if that
            cannot equal `eta`. By default the features are x itself.
        hypotheses: Gives candidates for η(x), shape N x H x K.
        prior: The probability of each hypothesis.

    Examples:
        >>> from scipy.special import softmax
        >>> from labelnoise import ContinuousWorld
        >>> world = ContinuousWorld(lambda x: softmax(x * [-1, 1], axis=1), T=[[0, 1], [0, 1]])
        >>> world.sample(3, seed=0).noisy.tolist()
        [1, 1, 1]
    """

    eta: OfInputs
    T: Any
    inputs: Callable[[np.random.Generator, int], Array] = _one_standard_normal
    features: OfInputs | None = None
    hypotheses: OfInputs | None = None
    prior: Any = None

    def __post_init__(self) -> None:
        # Tries every function now, so that a wrong shape is reported before any long work.
        self.discretized(7, seed=0)

    def eta_at(self, x: Array) -> Array:
        return _float_distributions(self.eta(x), "eta(x)")

    def T_at(self, x: Array) -> Array:
        """Shape N x K x K, or K x K if the noise is the same everywhere."""
        T = as_transition(self.T(x), "T(x)") if callable(self.T) else as_transition(self.T)
        return T.astype(float, copy=False)

    def hypotheses_at(self, x: Array) -> Array | None:
        return self.hypotheses and _float_distributions(self.hypotheses(x), "hypotheses(x)")

    def sample(self, n: int, seed: Seed = None) -> Draws:
        """`n` inputs, with a clean and a noisy label for each."""
        check_draws(n)
        rng = generator(seed)
        x = as_array(self.inputs(rng, n))
        return Draws(x, *draw_labels(self.eta_at(x), self.T_at(x), rng))

    def discretized(self, inputs: int, seed: Seed = None) -> World:
        """A finite world of equally likely random inputs, which `predict` can take."""
        x = as_array(self.inputs(generator(seed), inputs))
        weights = np.full(inputs, 1 / inputs)
        return World(weights, self.eta_at(x), self.T_at(x), self.hypotheses_at(x), self.prior)


def draw_labels(eta: Array, T: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """A clean label from each row of `eta`, and a noisy label from that."""
    clean = draw_each(eta, rng)
    return clean, draw_each(T[clean] if T.ndim == 2 else T[np.arange(len(clean)), clean], rng)


def gaussian_mixture(
    means: Any, T: Any, class_prior: Any = None, covariance: Any = None
) -> ContinuousWorld:
    """A world in which each class is a Gaussian.

    Its two hypotheses are η(x) and the class prior: the label depends on x, or it does not.

    Args:
        means: Each class's centre, shape K x D.
        T: One K x K matrix, or a function from N inputs to N x K x K.
        class_prior: Each class's share. By default they are equal.
        covariance: The D x D matrix that all classes share. By default the identity.

    Returns:
        The world.

    Examples:
        >>> from labelnoise import gaussian_mixture, predict
        >>> mixture = gaussian_mixture(means=[[-1], [1]], T=[[0.6, 0.4], [0.1, 0.9]])
        >>> ideal = predict(mixture.discretized(20_000, seed=0), bins=15).ideal
        >>> print(f"{ideal.fc.accuracy:.2f}")
        0.84
    """
    means = as_numbers(means, "means").astype(float)
    if means.ndim != 2 or not np.isfinite(means).all():
        raise ValueError(f"means has shape {means.shape}, but it must be K x D finite numbers.")
    classes, dimension = means.shape
    even = np.full(classes, 1 / classes)
    shares = _float_distributions(even if class_prior is None else class_prior, "class_prior")
    if shares.shape != (classes,) or not shares.all():
        raise ValueError(f"class_prior must hold {classes} positive shares, one for each mean.")
    covariance = np.eye(dimension) if covariance is None else as_floats(covariance, "covariance")
    if covariance.shape != (dimension, dimension) or not _positive_definite(covariance):
        raise ValueError(
            f"covariance must be a {dimension} x {dimension} positive definite matrix."
        )
    root = np.linalg.cholesky(covariance)
    slopes = np.linalg.solve(covariance, means.T)
    offsets = np.log(shares) - (means.T * slopes).sum(axis=0) / 2

    def inputs(rng: np.random.Generator, n: int) -> Array:
        return (
            means[rng.choice(classes, n, p=shares)] + rng.standard_normal((n, dimension)) @ root.T
        )

    def eta(x: Array) -> Array:
        return softmax(x @ slopes + offsets, axis=1)

    def hypotheses(x: Array) -> Array:
        return np.stack(np.broadcast_arrays(eta(x), shares), axis=1)

    return ContinuousWorld(eta, T, inputs, hypotheses=hypotheses, prior=[0.5, 0.5])


def _positive_definite(matrix: Array) -> bool:
    return np.allclose(matrix, matrix.T) and np.linalg.eigvalsh(matrix).min() > 0


def _float_distributions(values: Any, name: str) -> Array:
    return as_distributions(values, name).astype(float, copy=False)


CONTINUOUS_WORLDS: dict[str, ContinuousWorld] = {
    "two-gaussians": gaussian_mixture([[-1.0], [1.0]], [[0.6, 0.4], [0.1, 0.9]]),
    "three-gaussians": gaussian_mixture(
        [[0, 1.5], [-1.3, -0.75], [1.3, -0.75]], symmetric_matrix(3, 0.4)
    ),
}
