"""The speed of sampling, of noise injection and of the simulator, each beside a peer."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import labelnoise
from harness import Measurement, time_in_turns

DRAWS = 5_000_000
INPUTS, CLASSES = 100, 10


def cumsum_and_compare(cumulative_rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (rng.random((len(cumulative_rows), 1)) >= cumulative_rows).sum(axis=1)


def plain_sample(world: labelnoise.World, rng: np.random.Generator) -> None:
    x = np.searchsorted(world.weights.cumsum(), rng.random(DRAWS))
    clean = cumsum_and_compare(world.eta.cumsum(axis=-1)[x], rng)
    cumsum_and_compare(world.T.cumsum(axis=-1)[x, clean], rng)


def sampling() -> Iterator[Measurement]:
    rng, flat = np.random.default_rng(0), np.ones(CLASSES)
    world = labelnoise.World(
        rng.dirichlet(np.ones(INPUTS)),
        rng.dirichlet(flat, INPUTS),
        rng.dirichlet(flat, (INPUTS, CLASSES)),
    )
    ours, theirs = time_in_turns(
        partial(labelnoise.sample, world, DRAWS, rng), partial(plain_sample, world, rng)
    )
    yield Measurement.speedup("sample, 5 million draws", ours, "plain numpy", theirs, at_least=10)


def corruption() -> Iterator[Measurement]:
    from cleanlab.benchmarking.noise_generation import generate_noisy_labels

    rng = np.random.default_rng(0)
    labels = rng.integers(CLASSES, size=DRAWS)
    # cleanlab draws only the labels that flip, so the less noise, the faster it is.
    for rate in (0.1, 0.4):
        T = labelnoise.noise_matrix(f"symmetric:{rate}", CLASSES).astype(float)
        ours, plain, cleanlab = time_in_turns(
            partial(labelnoise.corrupt, labels, T, rng),
            lambda T=T: cumsum_and_compare(T.cumsum(axis=1)[labels], rng),
            partial(generate_noisy_labels, labels, T.T),
        )
        what = f"corrupt, 5 million labels at {rate:.0%} noise"
        yield Measurement.speedup(what, ours, "plain numpy", plain, at_least=5)
        yield Measurement.speedup(what, ours, "cleanlab", cleanlab, at_least=5)


def counting() -> Iterator[Measurement]:
    simulate = partial(labelnoise.simulate_world, labelnoise.load_world("instance-dependent"))
    many, few = time_in_turns(partial(simulate, 10**9, 0), partial(simulate, 10**3, 0), repeats=20)
    yield Measurement.cost("a finite world, 10^9 draws", many, "10^3 draws", few, at_most=1.5)


def measure() -> Iterator[Measurement]:
    yield from counting()
    yield from sampling()
    yield from corruption()
