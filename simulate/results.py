"""What a simulation reports: the quantities of a prediction, each with its interval."""

from dataclasses import dataclass

from labelnoise.simulate.intervals import Interval


@dataclass(frozen=True)
class IdealEstimates:
    accuracy: Interval | None
    ece: Interval | None


@dataclass(frozen=True)
class MemorizedEstimates:
    accuracy: Interval
    ece: Interval
    fresh_accuracy: Interval


@dataclass(frozen=True)
class SimulatedIdeal:
    nc: IdealEstimates
    fc: IdealEstimates


@dataclass(frozen=True)
class SimulatedOverfitted:
    nc: MemorizedEstimates
    fc: MemorizedEstimates


@dataclass(frozen=True)
class SimulatedInformation:
    clean: Interval | None
    noisy: Interval | None


@dataclass(frozen=True)
class Simulation:
    """Each interval holds with probability `confidence`. What is undefined is None, with a note."""

    ideal: SimulatedIdeal
    overfitted: SimulatedOverfitted
    information: SimulatedInformation
    n: int
    confidence: float
    notes: tuple[str, ...]


UNDEFINED = IdealEstimates(None, None)
