"""The bias of each corrected loss, simulated in two-class worlds with a known ρ(x)."""

import numpy as np
from scipy.special import expit

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval
from labelnoise.paper_checks.context import CONFIDENCE, Context
from labelnoise.simulate.binary_worlds import binary_world, boundary_rates, cluster_rates
from labelnoise.simulate.continuous_worlds import ContinuousWorld, OfInputs
from labelnoise.simulate.risk import simulate_bias
from labelnoise.theory.ndx import ByLabel, ndx_terms
from labelnoise.theory.worlds import World

DRAWS = 10**12
DIMENSION = 5
MEAN_RATE = 0.28

_INPUTS = 50
_LAMBDA = 1


def positive_chance(x: Array) -> Array:
    """A wavy boundary in two of the five dimensions. The other three are distractions."""
    return expit(4 * (x[:, 0] + np.sin(2 * x[:, 1])))


def standard_inputs(rng: np.random.Generator, n: int) -> Array:
    return rng.standard_normal((n, DIMENSION))


# Each has a mean rate of about 28%, the paper's moderate level.
NOISES: dict[str, OfInputs] = {
    "boundary": boundary_rates(positive_chance, peak=0.45, width=5.6),
    "clusters": cluster_rates(
        np.pad([[1, 1], [1, -1], [-1, 1], [-1, -1]], ((0, 0), (0, 3))), [0.05, 0.42, 0.2, 0.45]
    ),
    "uniform": lambda x: np.full(len(x), MEAN_RATE),
}
LOSSES = ("no correction", "equation 3", "equation 4", "equation 5", "Natarajan")


def noisy_world(noise: str) -> ContinuousWorld:
    return binary_world(positive_chance, NOISES[noise], inputs=standard_inputs)


def finite_world(noise: str) -> World:
    return noisy_world(noise).discretized(_INPUTS, seed=0)


def bias_of(context: Context, noise: str, loss: str) -> Interval:
    """The scorer is the best there is, σ(h) = η, and every loss is given the true ρ(x)."""
    world = finite_world(noise)
    base = -np.log(world.eta)
    return simulate_bias(
        world,
        _corrected(world, base)[loss],
        base,
        DRAWS,
        context.rng(f"{noise} {loss}"),
        1 - CONFIDENCE,
    )


def _corrected(world: World, base: Array) -> dict[str, Array]:
    """Each loss at every input and noisy label."""
    clean, noisy, losses = (
        ByLabel(each, each[:, ::-1]) for each in (world.eta, world.noisy_eta, base)
    )
    rate = world.T[:, 0, 1:]
    plug_in = ndx_terms(clean, clean, rate, losses)
    return {
        "no correction": base,
        "equation 3": ndx_terms(clean, noisy, rate, losses).quotient(),
        "equation 4": plug_in.quotient(),
        "equation 5": plug_in.regularized(_LAMBDA),
        "Natarajan": np.linalg.solve(world.T, base[:, :, None])[:, :, 0],
    }
