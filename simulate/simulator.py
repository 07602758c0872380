"""One entry point for simulating either kind of world."""

from typing import Any

from labelnoise.core.intervals import miss_chance
from labelnoise.core.progress import Progress, silent
from labelnoise.simulate.continuous import simulate_continuous
from labelnoise.simulate.continuous_loss import simulate_continuous_loss
from labelnoise.simulate.continuous_worlds import ContinuousWorld
from labelnoise.simulate.finite import simulate_finite
from labelnoise.simulate.finite_loss import simulate_finite_loss
from labelnoise.simulate.results import Simulation
from labelnoise.simulate.sampling import Seed, check_draws, generator
from labelnoise.theory.losses.lookup import find_loss
from labelnoise.theory.worlds import World


def simulate_world(
    world: World | ContinuousWorld,
    n: int = 1_000_000,
    seed: Seed = None,
    *,
    confidence: float = 0.95,
    progress: Progress = silent,
    loss: Any = None,
) -> Simulation:
    """Draw `n` labelled inputs, fit NC and FC to the noisy labels, and score the fits.

    Ideal fits are scored on `n` further draws. Each interval holds on its own at `confidence`; to
    have C of them hold together 95% of the time, pass `1 - 0.05 / C`.

    `loss` is a name, a formula or a torch function. It is fitted to draws of its own, and adds
    `ideal.loss` and `overfitted.loss`.
    """
    check_draws(n)
    n, rng, alpha = int(n), generator(seed), miss_chance(confidence)
    found = None if loss is None else find_loss(loss)
    if isinstance(world, ContinuousWorld):
        plain = simulate_continuous(world, n, rng, confidence, progress)
        added = found and simulate_continuous_loss(world, found, n, rng, alpha, progress)
    else:
        plain = simulate_finite(world, n, rng, confidence)
        added = found and simulate_finite_loss(world, found, n, rng, alpha)
    return added.added_to(plain, found) if added and found else plain
