"""Any loss in a continuous world.

No input recurs, so the ideal regime first learns the noisy posterior from the drawn labels, as NC
does, and then fits the loss to that posterior at each test input. A softmax-linear model trained
on the loss itself could not take the shape of most losses' minimizers.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.core.progress import Progress
from labelnoise.simulate.continuous import REDRAWN_FITS, Chunk, Memorized, chunks, draw, widened
from labelnoise.simulate.continuous_worlds import ContinuousWorld
from labelnoise.simulate.finite_loss import fit_counts
from labelnoise.simulate.parametric import LinearFit, fit_linear
from labelnoise.simulate.results import IdealEstimates, LossEstimates, MemorizedLossEstimates
from labelnoise.simulate.sampling import draw_each
from labelnoise.simulate.tallies import Calibration
from labelnoise.theory.losses.loss import Loss
from labelnoise.theory.minimizers import Minimizers
from labelnoise.theory.transition import noisy_distribution

# Inputs times classes, for the inputs that each need a fit of their own.
_SCORED_ENTRIES = 30_000
_PROBE_ENTRIES = 400

Estimates = TypeVar("Estimates", bound=IdealEstimates)


def simulate_continuous_loss(
    world: ContinuousWorld,
    loss: Loss,
    n: int,
    rng: np.random.Generator,
    alpha: float,
    progress: Progress,
) -> LossEstimates:
    classes = draw(world, 1, rng).eta.shape[1]
    scored = min(n, _SCORED_ENTRIES // classes)
    memorized, to_one_label = Memorized(), []

    def fit(chunk: Chunk, counts: Array) -> Minimizers:
        inputs = np.arange(len(counts)) % len(chunk.x)
        return fit_counts(loss, counts, chunk.T, inputs, rng)

    def memorize(chunk: Chunk, fits: Minimizers, cases: Array) -> None:
        memorized.own.add(fits.outputs[cases], chunk.clean)
        memorized.fresh.add(fits.outputs[cases], draw_each(chunk.eta, rng))
        to_one_label.append(fits)

    test = draw(world, scored, rng)
    fits_each_draw = loss.corrects and test.T.ndim == 3
    if fits_each_draw:
        memorize(test, fit(test, np.eye(classes)[test.noisy]), np.arange(scored))
    else:
        possible = np.flatnonzero(test.T.reshape(-1, classes).any(axis=0) | (test.T.ndim == 3))
        by_label = fit(test, np.eye(classes)[possible])

    def training() -> Iterator[tuple[Array, Array]]:
        for chunk in chunks(world, n, classes, rng, progress, "Fitting the loss"):
            if not fits_each_draw:
                memorize(chunk, by_label, np.searchsorted(possible, chunk.noisy))
            yield chunk.features, chunk.columns

    def posteriors(model: LinearFit, chunk: Chunk) -> Array:
        return noisy_distribution(model.outputs(chunk.features), chunk.T)

    model, tally = fit_linear(training()), Calibration()
    fits = fit(test, posteriors(model, test))
    tally.add(fits.outputs, test.clean)

    probe = draw(world, max(20, _PROBE_ENTRIES // classes), rng)
    models = [model, *(model.redrawn(rng) for _ in range(REDRAWN_FITS))]
    refits = fit(probe, np.concatenate([posteriors(each, probe) for each in models]))
    ideal = widened(tally, np.split(refits.outputs, len(models)), probe.eta, alpha)

    notes = [*fits.notes("In the ideal regime"), *to_one_label[0].notes("In the overfitted regime")]
    if scored < n:
        regimes = "Both regimes are" if fits_each_draw else "The ideal regime is"
        notes.append(f"{regimes} scored for the loss on {scored:,} inputs, each with its own fit.")
    overfitted = MemorizedLossEstimates(**vars(memorized.estimates(alpha)))
    return LossEstimates(_settled(ideal, fits), _settled(overfitted, to_one_label[0]), tuple(notes))


def _settled(estimates: Estimates, fits: Minimizers) -> Estimates:
    """Without what the fits leave open."""
    if fits.open_class.any():
        return replace(estimates, **dict.fromkeys(vars(estimates)))
    return replace(estimates, ece=None) if fits.open_confidence.any() else estimates
