"""The simulator's speed and memory, each beside a peer measured in the same run."""

import resource
import sys
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import labelnoise

DRAWS = 5_000_000
INPUTS, CLASSES = 100, 10


def seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=5))


def cumsum_and_compare(cumulative_rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return (rng.random((len(cumulative_rows), 1)) >= cumulative_rows).sum(axis=1)


def plain_sample(world: labelnoise.World, rng: np.random.Generator) -> None:
    x = np.searchsorted(world.weights.cumsum(), rng.random(DRAWS))
    clean = cumsum_and_compare(world.eta.cumsum(axis=-1)[x], rng)
    cumsum_and_compare(world.T.cumsum(axis=-1)[x, clean], rng)


def peak_megabytes_of_continuous_run(draws: int) -> float:
    labelnoise.simulate_world(labelnoise.load_world("two-gaussians"), draws, seed=0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def main() -> None:
    # First, while this process is small: a child's peak starts from its parent's.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        peak = pool.submit(peak_megabytes_of_continuous_run, 10**8).result()
    print(f"continuous world, 10^8 draws: peak memory {peak:.0f} MB (target: at most 500)")

    rng = np.random.default_rng(0)
    flat = np.ones(CLASSES)
    world = labelnoise.World(
        rng.dirichlet(np.ones(INPUTS)),
        rng.dirichlet(flat, INPUTS),
        rng.dirichlet(flat, (INPUTS, CLASSES)),
    )
    labels, T = rng.integers(CLASSES, size=DRAWS), world.T[0]
    for name, ours, peer, target in (
        (
            "sample",
            lambda: labelnoise.sample(world, DRAWS, rng),
            lambda: plain_sample(world, rng),
            10,
        ),
        (
            "corrupt",
            lambda: labelnoise.corrupt(labels, T, rng),
            lambda: cumsum_and_compare(T.cumsum(axis=1)[labels], rng),
            5,
        ),
    ):
        our_time, peer_time = seconds(ours), seconds(peer)
        print(
            f"{name}: {our_time:.3f} s against plain numpy's {peer_time:.3f} s, "
            f"{peer_time / our_time:.1f} times as fast (target: {target})"
        )

    small = labelnoise.load_world("instance-dependent")
    few, many = (
        seconds(lambda n=n: labelnoise.simulate_world(small, n, 0)) for n in (10**3, 10**9)
    )
    print(f"finite world: 10^9 draws take {many / few:.2f} times as long as 10^3 (target: about 1)")


if __name__ == "__main__":
    main()
