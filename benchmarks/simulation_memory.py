"""The memory of a long simulation, which takes minutes. Its process holds nothing else."""

from collections.abc import Iterator

import labelnoise
from harness import Measurement, cpu_seconds, peak_megabytes


def measure() -> Iterator[Measurement]:
    started = cpu_seconds()
    labelnoise.simulate_world(labelnoise.load_world("two-gaussians"), 10**8, seed=0)
    yield Measurement(
        "a continuous world, 10^8 draws",
        peak_megabytes(),
        "MB",
        at_most=500,
        our_seconds=cpu_seconds() - started,
    )
