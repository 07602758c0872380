"""What a simulation reports: the quantities of a prediction, each with its interval."""

from dataclasses import dataclass

from labelnoise.core.intervals import Interval
from labelnoise.theory.losses.loss import Loss
from labelnoise.theory.minimizers import loss_notes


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


@dataclass(frozen=True)
class MemorizedLossEstimates(IdealEstimates):
    fresh_accuracy: Interval | None


@dataclass(frozen=True)
class SimulatedIdealWithLoss(SimulatedIdeal):
    loss: IdealEstimates


@dataclass(frozen=True)
class SimulatedOverfittedWithLoss(SimulatedOverfitted):
    loss: MemorizedLossEstimates


@dataclass(frozen=True)
class SimulationWithLoss(Simulation):
    ideal: SimulatedIdealWithLoss
    overfitted: SimulatedOverfittedWithLoss
    loss: str


@dataclass(frozen=True)
class LossEstimates:
    """What one loss adds to a simulation."""

    ideal: IdealEstimates
    overfitted: MemorizedLossEstimates
    notes: tuple[str, ...]

    def added_to(self, plain: Simulation, loss: Loss) -> SimulationWithLoss:
        return SimulationWithLoss(
            SimulatedIdealWithLoss(**vars(plain.ideal), loss=self.ideal),
            SimulatedOverfittedWithLoss(**vars(plain.overfitted), loss=self.overfitted),
            plain.information,
            plain.n,
            plain.confidence,
            (*plain.notes, *self.notes, *loss_notes(loss)),
            loss.name,
        )


UNDEFINED = IdealEstimates(None, None)
