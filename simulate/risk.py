"""How far a corrected loss on noisy labels is from the base loss on clean ones."""

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval, mean_and_radius
from labelnoise.simulate.sampling import count_chain
from labelnoise.theory.worlds import World


def simulate_bias(
    world: World, corrected: Array, base: Array, n: int, rng: np.random.Generator, alpha: float
) -> Interval:
    """The mean of corrected[x, noisy label] - base[x, clean label] over `n` draws."""
    world = world.in_floats()
    counts = count_chain(n, rng, world.weights, world.eta, world.T)
    differences = corrected[:, None, :] - base[:, :, None]
    mean, radius = map(float, mean_and_radius(differences.ravel(), counts.ravel(), alpha))
    return Interval(mean, mean - radius, mean + radius)
