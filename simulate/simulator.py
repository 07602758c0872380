"""One entry point for simulating either kind of world."""

from labelnoise.simulate.continuous import simulate_continuous
from labelnoise.simulate.continuous_worlds import ContinuousWorld
from labelnoise.simulate.finite import simulate_finite
from labelnoise.simulate.results import Simulation
from labelnoise.simulate.sampling import Seed, check_draws, generator
from labelnoise.storage.progress import Progress, silent
from labelnoise.theory.worlds import World


def simulate_world(
    world: World | ContinuousWorld,
    n: int = 1_000_000,
    seed: Seed = None,
    *,
    confidence: float = 0.95,
    progress: Progress = silent,
) -> Simulation:
    """Draw `n` labelled inputs, fit NC and FC to the noisy labels, and score the fits.

    Ideal fits are scored on `n` further draws. Each interval holds on its own at `confidence`; to
    have C of them hold together 95% of the time, pass `1 - 0.05 / C`.
    """
    check_draws(n)
    if isinstance(world, ContinuousWorld):
        return simulate_continuous(world, int(n), generator(seed), confidence, progress)
    return simulate_finite(world, int(n), generator(seed), confidence)
