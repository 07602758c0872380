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
    """What `simulate_world` returns. Each quantity is an `Interval`, or None if it is undefined.

    With `loss=`, it also has `ideal.loss`, `overfitted.loss`, and the loss's name as `loss`.

    Attributes:
        ideal: For `nc` and `fc`, the `accuracy` and the `ece`.
        overfitted: The same, and the `fresh_accuracy`.
        information: For `clean` and `noisy` labels, in nats.
        n: The number of draws.
        confidence: The probability with which each interval holds.
        notes: Why a quantity is undefined, and whatever else a reader must know.

    Examples:
        >>> from labelnoise import load_world, simulate_world
        >>> ideal = simulate_world(load_world("pair-flip"), seed=0).ideal
        >>> ideal.fc.accuracy.low > ideal.nc.accuracy.high
        True
    """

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
