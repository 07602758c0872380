"""What the checks of one verification share: its seed, and results that are costly to repeat."""

import zlib
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

import numpy as np

from labelnoise.core.intervals import miss_chance
from labelnoise.experiments.execution.options import Execution
from labelnoise.theory.worlds import World

Result = TypeVar("Result")

IN_THIS_PROCESS = Execution(device="cpu")

MAX_COMPARISONS = 200
FAMILY_CONFIDENCE = 0.999
CONFIDENCE = 1 - miss_chance(FAMILY_CONFIDENCE, MAX_COMPARISONS)
"""The level of each interval, so that a right theory passes them all on 999 seeds in 1,000."""


class Context:
    """`worlds` are the user's own, which their claims are tried on first.

    `execution` is where a study runs its trainings.
    """

    def __init__(
        self, seed: int = 0, execution: Execution = IN_THIS_PROCESS, worlds: Iterable[World] = ()
    ) -> None:
        self.seed, self.execution, self.worlds = seed, execution, tuple(worlds)
        self._results: dict[Hashable, Any] = {}

    def rng(self, purpose: str) -> np.random.Generator:
        """A stream of its own for each purpose, so that no check depends on which others ran."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])

    def once(self, compute: Callable[..., Result], *arguments: Hashable) -> Result:
        """`compute(self, *arguments)`, remembered."""
        key = (compute, *arguments)
        if key not in self._results:
            self._results[key] = compute(self, *arguments)
        return self._results[key]
