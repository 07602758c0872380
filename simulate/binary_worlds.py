"""Two-class worlds whose flip rate ρ(x) depends on the input alone, and Xia et al.'s noise."""

from typing import Any

import numpy as np
from scipy.special import logit

from labelnoise.core.arrays import Array, as_floats
from labelnoise.simulate.continuous_worlds import ContinuousWorld, OfInputs
from labelnoise.simulate.instance_noise import xia_flips
from labelnoise.simulate.sampling import Seed, generator
from labelnoise.theory.probability import as_numbers
from labelnoise.theory.transition import symmetric_matrix


def binary_world(eta: OfInputs, rho: OfInputs, **options: Any) -> ContinuousWorld:
    """A world of two classes, in which both labels flip at one rate that depends on the input.

    Args:
        eta: From inputs of shape N x D to the N values of P(class 1 | x).
        rho: From the same inputs to the N chances that a label flips. `boundary_rates` and
            `cluster_rates` make such a function.
        **options: The other arguments of `ContinuousWorld`.

    Returns:
        The world.

    Examples:
        >>> from scipy.special import expit
        >>> from labelnoise import binary_world, cluster_rates
        >>> world = binary_world(lambda x: expit(2 * x[:, 0]), cluster_rates([[-1], [1]], [0, 1]))
        >>> draws = world.sample(1000, seed=0)
        >>> bool(((draws.noisy != draws.clean) == (draws.x[:, 0] > 0)).all())
        True
    """

    def posterior(x: Array) -> Array:
        positive = _chances(eta(x), len(x), "eta(x)")
        return np.column_stack([1 - positive, positive])

    return ContinuousWorld(
        posterior, lambda x: flip_matrices(_chances(rho(x), len(x), "rho(x)")), **options
    )


def flip_matrices(rates: Array) -> Array:
    """For each rate, the 2 x 2 matrix that flips both labels at that rate."""
    return symmetric_matrix(2, rates[:, None, None])


def boundary_rates(eta: OfInputs, peak: float = 0.45, width: float = 2.0) -> OfInputs:
    """Flip rates that are highest at the decision boundary, and fall as a Gaussian in the log-odds.

    Args:
        eta: From inputs of shape N x D to the N values of P(class 1 | x).
        peak: The rate where η is 1/2.
        width: The log-odds at which the rate has fallen to `peak` / e.

    Returns:
        A function from inputs to their rates, for `binary_world`.

    Examples:
        >>> import numpy as np
        >>> from scipy.special import expit
        >>> from labelnoise import boundary_rates
        >>> rho = boundary_rates(lambda x: expit(x[:, 0]), peak=0.4)
        >>> rho(np.array([[0.0], [2.0]])).round(3).tolist()
        [0.4, 0.147]
    """
    if not (0 <= peak <= 1 and width > 0):
        raise ValueError(
            f"peak is {peak} and width {width}. Give a peak from 0 to 1, and a positive width."
        )
    return lambda x: peak * np.exp(-((logit(as_floats(eta(x), "eta(x)")) / width) ** 2))


def cluster_rates(centres: Any, rates: Any) -> OfInputs:
    """Flip rates by cluster: each input has the rate of its nearest centre.

    Args:
        centres: Shape C x D.
        rates: One for each centre.

    Returns:
        A function from inputs to their rates, for `binary_world`.

    Examples:
        >>> from labelnoise import cluster_rates
        >>> cluster_rates([[0, 0], [5, 5]], [0.1, 0.4])([[4, 4], [1, 0]]).tolist()
        [0.4, 0.1]
    """
    centres = as_numbers(centres, "centres").astype(float)
    if centres.ndim != 2:
        raise ValueError(f"centres has shape {centres.shape}, but it must be C x D.")
    rates = _chances(rates, len(centres), "rates")
    lengths = (centres**2).sum(axis=1)
    return lambda x: rates[(lengths - 2 * as_floats(x, "x") @ centres.T).argmin(axis=1)]


def xia_matrices(features: Any, classes: int, rate: float, seed: Seed = None) -> Array:
    """A T for each example, by the procedure of Xia et al. (2020).

    Each example draws its flip rate from a normal of mean `rate` and deviation 0.1, truncated to
    [0, 1]. Its features choose only where a flipped label goes. With two classes there is one place
    to go, so the noise does not depend on the features at all.

    Args:
        features: A row, or an image, for each of the N examples.
        classes: K.
        rate: The mean of the flip rates, before they are truncated.
        seed: An integer or a numpy generator.

    Returns:
        The matrices, of shape N x K x K, which `corrupt` takes.

    Examples:
        >>> from labelnoise import xia_matrices
        >>> xia_matrices([[0.5, 1.0], [2.0, -1.0]], classes=3, rate=0.2, seed=0).shape
        (2, 3, 3)
    """
    features, rng = as_floats(features, "features"), generator(seed)
    if features.ndim < 2 or not np.isfinite(features).all() or classes < 2 or not 0 <= rate <= 1:
        raise ValueError(
            f"features has shape {features.shape}, classes is {classes} and rate is {rate}. Give "
            "finite features with a row for each example, 2 or more classes, and a rate from 0 "
            "to 1."
        )
    return xia_flips(features.reshape(len(features), -1), classes, rate, rng).matrices()


def _chances(values: Any, count: int, name: str) -> Array:
    chances = as_numbers(values, name).astype(float)
    if chances.shape != (count,) or not ((chances >= 0) & (chances <= 1)).all():
        raise ValueError(
            f"{name} has shape {chances.shape}, but it must be {count} numbers from 0 to 1."
        )
    return chances
