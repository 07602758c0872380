"""What no correction (NC), forward correction (FC) or any loss achieves in a finite world.

In the *ideal* regime a model minimizes the population risk. In the *overfitted* regime it
memorizes one noisy label for each input.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.theory.loss_predictions import ideal_minimizers, overfitted_minimizers
from labelnoise.theory.losses.lookup import find_loss
from labelnoise.theory.losses.loss import Loss
from labelnoise.theory.memorization import overfitted_map, recovery_rates, tied_labels
from labelnoise.theory.metrics import (
    confidence_bins,
    confidence_levels,
    mutual_information,
    pooled_error,
)
from labelnoise.theory.minimizers import loss_notes
from labelnoise.theory.probability import Number, argmax, maxima, pick
from labelnoise.theory.worlds import World


@dataclass(frozen=True)
class Scores:
    accuracy: Number | None
    ece: Number | None


@dataclass(frozen=True)
class Ideal:
    """`gap` is FC's accuracy minus NC's, and `gap_bound` the paper's lower bound on it."""

    nc: Scores
    fc: Scores
    gap: Number | None
    gap_bound: Number | None


@dataclass(frozen=True)
class MemorizedScores:
    """`accuracy` is against the clean label behind the memorized one; `fresh_accuracy` is against
    a new clean label at the same input."""

    accuracy: Number
    ece: Number
    fresh_accuracy: Number


@dataclass(frozen=True)
class Overfitted:
    nc: MemorizedScores
    fc: MemorizedScores


@dataclass(frozen=True)
class Information:
    """What one label says about the hypothesis, in nats, averaged over x."""

    clean: float | None
    noisy: float | None


@dataclass(frozen=True)
class Prediction:
    """What `predict` returns. A quantity that is undefined is None.

    With `loss=`, it also has `ideal.loss`, `overfitted.loss`, the loss's name as `loss`, and
    `numerical`, which names the regimes in which its minimizer had to be searched for.

    Attributes:
        ideal: For `nc` and `fc`, the `accuracy` and the `ece`. `gap` is FC's accuracy minus NC's,
            and `gap_bound` the paper's lower bound on it.
        overfitted: For `nc` and `fc`, the `accuracy`, the `ece` and the `fresh_accuracy`.
        information: For `clean` and `noisy` labels, in nats.
        notes: Why a quantity is undefined, and where there was a tie.

    Examples:
        >>> from labelnoise import load_world, predict
        >>> prediction = predict(load_world("pair-flip"))
        >>> prediction.ideal.fc.accuracy, prediction.overfitted.fc.accuracy
        (Fraction(4, 5), Fraction(91, 125))
    """

    ideal: Ideal
    overfitted: Overfitted
    information: Information
    notes: tuple[str, ...]


@dataclass(frozen=True)
class MemorizedLossScores(Scores):
    fresh_accuracy: Number | None


@dataclass(frozen=True)
class IdealWithLoss(Ideal):
    loss: Scores


@dataclass(frozen=True)
class OverfittedWithLoss(Overfitted):
    loss: MemorizedLossScores


@dataclass(frozen=True)
class PredictionWithLoss(Prediction):
    """`numerical` names the regimes in which the loss's minimizer has no closed form."""

    ideal: IdealWithLoss
    overfitted: OverfittedWithLoss
    loss: str
    numerical: tuple[str, ...]


def predict(world: World, *, bins: int | None = None, loss: Any = None) -> Prediction:
    """Compute accuracy, ECE and information in both regimes.

    A loss's minimizer has a closed form in these cases, for label frequencies q. Any other is
    searched for, by a scan and then BFGS from many starting points.

    | Loss | Its minimizer |
    |---|---|
    | `cross-entropy`, `logistic`, `brier` | q |
    | `mae` | Full confidence in the commonest label |
    | `gce` | In proportion to q raised to 1 / (1 − its parameter). From 1 on, as `mae` |
    | `label-smoothing` | (1 − r) q + r / K, if no entry of that is negative |
    | `hinge` | A margin of 1 for the commoner label |
    | `forward` | For one label, k*. Otherwise q T⁻¹, if that is a distribution |
    | `backward` | In proportion to the positive entries of q T⁻¹, since training clips at 1e-7 |
    | `sce`, `apl`, `agce`, `nce+agce`, `anl`, `jensen-shannon`, `focal` | For one label, that one |

    Args:
        world: A finite world.
        bins: By default the ECE pools inputs of equal confidence, as the paper's equation 13 does.
            With `bins` it pools bins of equal width, which suits a world that stands in for a
            continuous one.
        loss: A name, a formula or a torch function. It adds `ideal.loss` and `overfitted.loss`.

    Returns:
        The scores. An exact world gives fractions, wherever the formula has no root or exponential.

    Examples:
        >>> from labelnoise import World, predict
        >>> world = World([1], [["3/4", "1/4"]], [["1/2", "1/2"], [0, 1]])
        >>> predict(world).ideal.gap
        Fraction(1, 2)
        >>> predict(world, loss="gce:q=0.5").ideal.loss.ece
        Fraction(33, 68)
    """
    plain = Prediction(ideal(world, bins), overfitted(world), information(world), _notes(world))
    return plain if loss is None else _with_loss(plain, world, find_loss(loss), bins)


def _with_loss(plain: Prediction, world: World, loss: Loss, bins: int | None) -> Prediction:
    population, joint = ideal_minimizers(world, loss)
    single, (own, fresh) = overfitted_minimizers(world, loss)
    memorized = MemorizedLossScores(*single.scores(own, bins), single.scores(fresh)[0])
    regimes = {"ideal": population, "overfitted": single}
    notes = [note for name, each in regimes.items() for note in each.notes(f"In the {name} regime")]
    return PredictionWithLoss(
        IdealWithLoss(**vars(plain.ideal), loss=Scores(*population.scores(joint, bins))),
        OverfittedWithLoss(**vars(plain.overfitted), loss=memorized),
        plain.information,
        (*plain.notes, *notes, *loss_notes(loss)),
        loss.name,
        tuple(name for name, each in regimes.items() if each.numerical),
    )


def ideal(world: World, bins: int | None = None) -> Ideal:
    nc = score(world, world.noisy_eta, bins)
    if world.singular_inputs.size:
        return Ideal(nc, Scores(None, None), gap=None, gap_bound=None)
    best = world.eta.max(axis=1)
    nc_class = argmax(world.noisy_eta)
    in_error_set = nc_class != argmax(world.eta)
    margin = 1 - 2 * uncertainty(world)
    return Ideal(
        nc,
        score(world, world.eta),
        gap=world.expect(best - pick(world.eta, nc_class)),
        gap_bound=world.expect(margin * (in_error_set & (margin > 0))),
    )


def score(world: World, outputs: Array, bins: int | None = None) -> Scores:
    """The accuracy and ECE of a model with these M x K outputs."""
    return Scores(*accuracy_and_ece(world.weights, world.eta, outputs, bins))


def accuracy_and_ece(
    weights: Array, eta: Array, outputs: Array, bins: int | None = None
) -> tuple[Any, Any]:
    """`score` without a `World`, which has room for only 20 inputs at 1,000 classes."""
    confidence = outputs.max(axis=1)
    levels = (
        confidence_bins(confidence.astype(float), bins) if bins else confidence_levels(confidence)
    )
    ece = pooled_error(levels, weights * signed_gaps(eta, outputs))
    return weights @ pick(eta, argmax(outputs)), ece


def signed_gaps(eta: Array, outputs: Array) -> Array:
    """Accuracy minus confidence at each input."""
    return pick(eta - outputs, argmax(outputs))


def uncertainty(world: World) -> Array:
    """δ(x) = 1 - max η(x): the error of the best classifier at each input."""
    return 1 - world.eta.max(axis=1)


def overfitted(world: World) -> Overfitted:
    T = world.given_T
    return Overfitted(
        nc=_memorized(world, np.arange(world.class_count), np.diagonal(T, axis1=-2, axis2=-1)),
        fc=_memorized(world, overfitted_map(T), recovery_rates(T)),
    )


def information(world: World) -> Information:
    if world.hypotheses is None or world.prior is None:
        return Information(None, None)
    with_clean = world.prior[:, None] * world.hypotheses
    weights = world.weights.astype(float)
    return Information(
        clean=float(weights @ mutual_information(with_clean)),
        noisy=float(weights @ mutual_information(with_clean @ world.given_T)),
    )


def _memorized(world: World, class_of_label: Array, recovered: Array) -> MemorizedScores:
    accuracy = world.expect((world.eta * recovered).sum(axis=1))
    predicted = np.broadcast_to(class_of_label, world.eta.shape)
    fresh = (world.noisy_eta * np.take_along_axis(world.eta, predicted, axis=1)).sum(axis=1)
    return MemorizedScores(accuracy, ece=1 - accuracy, fresh_accuracy=world.expect(fresh))


def _notes(world: World) -> tuple[str, ...]:
    occurs = world.weights > 0
    noisy_eta = world.noisy_eta
    ties = {
        "The largest entry of eta": maxima(world.eta).sum(axis=1) > 1,
        "The most likely noisy label": maxima(noisy_eta).sum(axis=1) > 1,
        "The maximum of a column of T": (tied_labels(world.given_T) & (noisy_eta > 0)).any(axis=1),
    }
    return (
        *world.notes,
        *world.undefined_quantities(),
        *(
            f"{what} is a tie at input {np.argmax(tied & occurs)} ({(tied & occurs).sum()} in "
            "all). A tie goes to the lowest index."
            for what, tied in ties.items()
            if (tied & occurs).any()
        ),
    )
