"""What the benchmarks share: the record of one measurement, and a fair way to time two things.

A script's `measure()` yields measurements, and `python benchmarks/run_all.py` prints them:

    ours, theirs = time_in_turns(lambda: fast(data), lambda: plain(data))
    yield Measurement.speedup("fast", ours, "a plain loop", theirs, at_least=5)
"""

import resource
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self


def peak_megabytes() -> float:
    """The most memory that this process, or any one of its ended children, has held so far."""
    whose = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    peak = max(resource.getrusage(each).ru_maxrss for each in whose)
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def cpu_seconds() -> float:
    """Processor time of this process and its ended children. Other programs barely affect it."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


@dataclass(frozen=True)
class Measurement:
    """`result`, in `unit`, is what the target applies to. A measurement may have no target."""

    what: str
    result: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None
    our_seconds: float | None = None
    peer: str | None = None
    peer_seconds: float | None = None
    peak_megabytes: float = field(default_factory=peak_megabytes)

    @classmethod
    def speedup(
        cls, what: str, ours: float, peer: str, theirs: float, at_least: float | None = None
    ) -> Self:
        """How many times as fast as the peer we are, from the seconds that each took."""
        return cls(what, theirs / ours, "× as fast", at_least, None, ours, peer, theirs)

    @classmethod
    def cost(
        cls, what: str, ours: float, peer: str, theirs: float, at_most: float | None = None
    ) -> Self:
        """How many times as long as the peer we take, from the seconds that each took."""
        return cls(what, ours / theirs, "× as long", None, at_most, ours, peer, theirs)

    @property
    def met(self) -> bool | None:
        """Whether the target is met, or None if there is none."""
        if self.at_least is not None:
            return self.result >= self.at_least
        return None if self.at_most is None else self.result <= self.at_most


def time_in_turns(
    *works: Callable[[], object],
    repeats: int = 5,
    warm_up: bool = True,
    clock: Callable[[], float] = cpu_seconds,
) -> list[float]:
    """The best seconds of each work. They take turns, so that a slow spell falls on all alike."""
    if warm_up:
        for work in works:
            work()
    best = [float("inf")] * len(works)
    for _ in range(repeats):
        for index, work in enumerate(works):
            started = clock()
            work()
            best[index] = min(best[index], clock() - started)
    return best
