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
    """Estimate what `predict` computes: draw labelled inputs, fit NC and FC, and score the fits.

    The overfitted accuracy has the exact binomial interval of Clopper and Pearson. The overfitted
    ECE and the information come out too high on a sample, so that value gives their upper end. Each
    is the best score over some choices, such as the sign of each gap, and choosing on one sample
    and scoring on another gives the lower end.

    The ideal intervals are for the limit of endless labels, so they add the fit's error to that of
    `n` further test draws. They are on the wide side, most of all when T is nearly singular. No
    sample can tell equal confidences from nearly equal ones. So if two inputs look equally
    confident, one too much and one too little, the ideal ECE's interval spans both the pooled and
    the unpooled value, however large `n` is. A continuous world's ECE has 15 bins.

    Args:
        world: A finite or a continuous world.
        n: The number of draws. In a finite world, more take no longer.
        seed: An integer or a numpy generator.
        confidence: The level of each interval on its own. To have C of them hold together 95% of
            the time, pass `1 - 0.05 / C`.
        progress: Follows a continuous world's draws. By default nothing is shown.
        loss: A name, a formula or a torch function. It is fitted to draws of its own, and adds
            `ideal.loss` and `overfitted.loss`. In a finite world its ideal intervals are
            approximate: they span 32 refits to redrawn label frequencies. In a continuous one it
            is fitted to a learned noisy posterior, at up to 30,000 / K test inputs.

    Returns:
        The quantities of a `Prediction`, each as an `Interval`.

    Examples:
        >>> from labelnoise import load_world, simulate_world
        >>> simulation = simulate_world(load_world("pair-flip"), 10**9, seed=0)
        >>> round(simulation.overfitted.fc.accuracy.estimate, 3)
        0.728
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
