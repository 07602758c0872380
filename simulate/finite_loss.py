"""Any loss in a finite world: fitted to drawn labels, and scored on drawn labels."""

from dataclasses import replace

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval, normal_quantile, proportion
from labelnoise.simulate.descent import fit_loss
from labelnoise.simulate.ideal import FIT_SHARE, score_bounded
from labelnoise.simulate.results import (
    UNDEFINED,
    IdealEstimates,
    LossEstimates,
    MemorizedLossEstimates,
)
from labelnoise.simulate.sampling import count_chain
from labelnoise.simulate.scoring import calibration_error, hits_and_misses
from labelnoise.theory.losses.loss import Loss
from labelnoise.theory.losses.risks import Risks
from labelnoise.theory.minimizers import Minimizers
from labelnoise.theory.repeated_labels import FIT_TOLERANCE
from labelnoise.theory.worlds import World

MAX_ENTRIES = 3000
"""The limit on inputs times classes, since each input is fitted many times."""

_REFITS = 32


def simulate_finite_loss(
    world: World, loss: Loss, n: int, rng: np.random.Generator, alpha: float
) -> LossEstimates:
    if world.eta.size > MAX_ENTRIES:
        raise ValueError(
            f"The world has {world.inputs:,} inputs and {world.class_count} classes, but a loss is "
            f"simulated for {MAX_ENTRIES:,} inputs times classes at most. Use fewer, or predict."
        )
    world = world.in_floats()
    # Both are indexed by input, clean label and noisy label.
    train, test = (count_chain(n, rng, world.weights, world.eta, world.T) for _ in range(2))
    ideal, ideal_notes = _ideal(world, loss, train.sum(axis=1), test.sum(axis=2), rng, alpha)

    own, pilot = train.swapaxes(1, 2), test.swapaxes(1, 2)
    fresh = rng.multinomial(own.sum(axis=2), world.eta[:, None, :])
    x, labels = np.nonzero((own + pilot).any(axis=2))
    fits = fit_counts(loss, np.eye(world.class_count)[labels], world.given_T, x, rng)
    overfitted = MemorizedLossEstimates(
        *score_fits(fits, own[x, labels], pilot[x, labels], alpha),
        fresh_accuracy=score_fits(fits, fresh[x, labels], None, alpha)[0],
    )
    return LossEstimates(ideal, overfitted, (*ideal_notes, *fits.notes("In the overfitted regime")))


def fit_counts(
    loss: Loss, counts: Array, T: Array, inputs: Array, rng: np.random.Generator
) -> Minimizers:
    """A fit for each row of label counts. `inputs` picks its matrix, if T is a stack."""
    risks = Risks.of(loss, counts / counts.sum(axis=1, keepdims=True), T, inputs)
    distinct, case_of = risks.distinct()
    return fit_loss(distinct, rng)[case_of]


def score_fits(
    fits: Minimizers, clean_counts: Array, pilot: Array | None, alpha: float
) -> tuple[Interval | None, Interval | None]:
    """Accuracy and, given a pilot sample, ECE. What the fits leave open is None."""
    if fits.open_class.any():
        return None, None
    hits = hits_and_misses(fits.outputs, clean_counts)[:, 0].sum()
    accuracy = proportion(hits, int(clean_counts.sum()), alpha)
    if pilot is None or fits.open_confidence.any():
        return accuracy, None
    return accuracy, calibration_error(fits.outputs, clean_counts, pilot, alpha)


def _ideal(
    world: World, loss: Loss, train: Array, test: Array, rng: np.random.Generator, alpha: float
) -> tuple[IdealEstimates, list[str]]:
    """The limit's outputs are taken to lie within the range of fits to redrawn frequencies.

    Those stray z times as far as chance takes them. Unlike a standard error, their range also
    spans a jump from one minimizer to another.
    """
    x = np.flatnonzero(world.weights > 0)
    train, possible = train[x], world.T[x].any(axis=1)
    z = normal_quantile(alpha * FIT_SHARE / train.size)
    shapes = (train / z**2 + 0.5) * possible
    redrawn = rng.gamma(shapes, size=(_REFITS, *train.shape))
    drawn = np.where(train.any(axis=1, keepdims=True), train, shapes)
    counts = np.concatenate([drawn, *redrawn])
    every_fit = fit_counts(loss, counts, world.given_T, np.tile(x, _REFITS + 1), rng)
    fits, outputs = every_fit[np.arange(len(x))], every_fit.outputs.reshape(-1, *train.shape)
    notes = fits.notes("In the ideal regime")
    if fits.open_class.any():
        return UNDEFINED, notes
    low, high = outputs.min(axis=0) - FIT_TOLERANCE, outputs.max(axis=0) + FIT_TOLERANCE
    estimates = score_bounded(fits.outputs, low, high, test[x], world.weights[x], alpha)
    return replace(estimates, ece=None) if fits.open_confidence.any() else estimates, notes
