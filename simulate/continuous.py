"""The simulator for continuous worlds. It draws in chunks, so its memory does not grow with n.

In the ideal regime FC is a softmax-linear model p(x), fitted through T(x). The well-specified
model of the noisy posterior is p(x) T(x), which has the same risk, so one fit serves both and NC
predicts with p(x) T(x). No two inputs share a confidence here, so the ECE uses 15 bins.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from labelnoise.core.arrays import Array, as_array
from labelnoise.core.intervals import Interval, miss_chance, normal_quantile, proportion
from labelnoise.core.progress import Progress
from labelnoise.simulate.continuous_worlds import ContinuousWorld, draw_labels
from labelnoise.simulate.fit import fit_forward
from labelnoise.simulate.parametric import Labelled, LinearFit, fit_linear
from labelnoise.simulate.results import (
    UNDEFINED,
    IdealEstimates,
    MemorizedEstimates,
    SimulatedIdeal,
    SimulatedInformation,
    SimulatedOverfitted,
    Simulation,
)
from labelnoise.simulate.sampling import draw_each
from labelnoise.simulate.tallies import Calibration, RunningMean
from labelnoise.theory.probability import pick
from labelnoise.theory.transition import noisy_distribution

MIN_DRAWS = 1000
MAX_DRAWS = 10**10

_CHUNK_ENTRIES = 1 << 20
_PROBE_INPUTS = 20_000
REDRAWN_FITS = 30


@dataclass(frozen=True)
class Chunk:
    x: Array
    features: Array
    eta: Array
    T: Array
    clean: Array
    noisy: Array

    @property
    def columns(self) -> Array:
        if self.T.ndim == 2:
            return self.T.T[self.noisy]
        return self.T[np.arange(len(self.noisy)), :, self.noisy]


_IdealOutputs = Callable[[LinearFit, Chunk], Array]
_IDEAL_OUTPUTS: dict[str, _IdealOutputs] = {
    "nc": lambda fit, chunk: noisy_distribution(fit.outputs(chunk.features), chunk.T),
    "fc": lambda fit, chunk: fit.outputs(chunk.features),
}


def simulate_continuous(
    world: ContinuousWorld, n: int, rng: np.random.Generator, confidence: float, progress: Progress
) -> Simulation:
    alpha = miss_chance(confidence)
    if not MIN_DRAWS <= n <= MAX_DRAWS:
        raise ValueError(f"n is {n}, but a continuous world needs {MIN_DRAWS} to {MAX_DRAWS:.0e}.")
    preview = world.discretized(200, rng)
    notes = [*preview.notes, *preview.undefined_quantities()]
    classes = preview.class_count
    memorized = {method: Memorized() for method in ("nc", "fc")}
    information = (RunningMean(), RunningMean())

    def training_chunks() -> Iterator[Labelled]:
        for chunk in chunks(world, n, classes, rng, progress, "Drawing and fitting"):
            _memorize(chunk, memorized["nc"], memorized["fc"], rng)
            if preview.prior is not None:
                _tally_information(world, preview.prior, chunk, information, rng)
            yield chunk.features, chunk.columns

    fit = fit_linear(training_chunks())
    tallies = {method: Calibration() for method in _IDEAL_OUTPUTS}
    for chunk in chunks(world, n, classes, rng, progress, "Scoring"):
        for method, outputs in _IDEAL_OUTPUTS.items():
            tallies[method].add(outputs(fit, chunk), chunk.clean)

    probe = draw(world, min(_chunk_size(classes), _PROBE_INPUTS), rng)
    ideal = {}
    for method, outputs in _IDEAL_OUTPUTS.items():
        fits = [fit, *(fit.redrawn(rng) for _ in range(REDRAWN_FITS))]
        on_probe = (outputs(each, probe) for each in fits)
        ideal[method] = widened(tallies[method], on_probe, probe.eta, alpha)
    if not _is_well_specified(probe):
        notes.append(
            "eta is not a softmax of a linear function of the features, so the ideal fits are not "
            "the theory's. Give the world `features` in which the log-odds are linear."
        )
    most = np.log(classes)
    return Simulation(
        SimulatedIdeal(ideal["nc"], UNDEFINED if preview.singular_inputs.size else ideal["fc"]),
        SimulatedOverfitted(memorized["nc"].estimates(alpha), memorized["fc"].estimates(alpha)),
        SimulatedInformation(
            *(mean.interval(alpha, most) if mean.n else None for mean in information)
        ),
        n,
        confidence,
        tuple(notes),
    )


def _chunk_size(classes: int) -> int:
    return max(MIN_DRAWS, _CHUNK_ENTRIES // classes**2)


def chunks(
    world: ContinuousWorld,
    n: int,
    classes: int,
    rng: np.random.Generator,
    progress: Progress,
    task: str,
) -> Iterator[Chunk]:
    size = _chunk_size(classes)
    for done in range(0, n, size):
        yield draw(world, min(size, n - done), rng)
        progress(task, min(n, done + size), n)


def draw(world: ContinuousWorld, n: int, rng: np.random.Generator) -> Chunk:
    x = as_array(world.inputs(rng, n))
    features = np.column_stack([np.ones(n), as_array(world.features(x)) if world.features else x])
    eta, T = world.eta_at(x), world.T_at(x)
    return Chunk(x, features, eta, T, *draw_labels(eta, T, rng))


class Memorized:
    def __init__(self) -> None:
        self.own = Calibration()
        self.fresh = Calibration()

    def estimates(self, alpha: float) -> MemorizedEstimates:
        return MemorizedEstimates(
            proportion(self.own.hits, self.own.n, alpha),
            self.own.ece(alpha),
            proportion(self.fresh.hits, self.fresh.n, alpha),
        )


def _memorize(chunk: Chunk, nc: Memorized, fc: Memorized, rng: np.random.Generator) -> None:
    """Fit each draw to its one noisy label."""
    classes = chunk.eta.shape[1]
    if chunk.T.ndim == 2:
        corrected = fit_forward(np.diag(chunk.T.any(axis=0)).astype(int), chunk.T)[chunk.noisy]
    else:
        corrected = fit_forward(np.ones((len(chunk.noisy), 1)), chunk.columns[:, :, None])
    fresh = draw_each(chunk.eta, rng)
    for tally, fits in ((nc, np.eye(classes)[chunk.noisy]), (fc, corrected)):
        tally.own.add(fits, chunk.clean)
        tally.fresh.add(fits, fresh)


def _tally_information(
    world: ContinuousWorld,
    prior: Array,
    chunk: Chunk,
    means: tuple[RunningMean, RunningMean],
    rng: np.random.Generator,
) -> None:
    """Draw a hypothesis and its labels, and record log P(label | hypothesis) / P(label)."""
    hypotheses = world.hypotheses_at(chunk.x)
    assert hypotheses is not None
    each = np.arange(len(hypotheses))
    true = rng.choice(len(prior), len(each), p=prior)
    labels = draw_labels(hypotheses[each, true], chunk.T, rng)
    for mean, label, candidates in zip(
        means, labels, (hypotheses, hypotheses @ chunk.T), strict=True
    ):
        likelihood = candidates[each, :, label]
        mean.add(np.log(pick(likelihood, true) / (likelihood @ prior)))


def widened(
    tally: Calibration, on_probe: Iterable[Array], eta: Array, alpha: float
) -> IdealEstimates:
    """Widen the test sample's intervals by how far the scores move when the fit is redrawn.

    `on_probe` holds the fit's outputs at inputs with this `eta`, and then each redrawn fit's.
    """

    def expected(outputs: Array) -> Calibration:
        scores = Calibration()
        scores.add_expected(outputs, eta)
        return scores

    centre, *redrawn = map(expected, on_probe)
    accuracy_moves = [(other.hits - centre.hits) / centre.n for other in redrawn]
    ece_moves = [np.abs(other.gaps - centre.gaps).sum() / centre.n for other in redrawn]

    def wider(interval: Interval, moves: list[float]) -> Interval:
        margin = normal_quantile(alpha / 2) * np.sqrt(np.mean(np.square(moves)))
        return Interval.around(interval.estimate, interval.low - margin, interval.high + margin)

    return IdealEstimates(
        wider(proportion(tally.hits, tally.n, alpha / 2), accuracy_moves),
        wider(tally.ece(alpha / 2), ece_moves),
    )


def _is_well_specified(probe: Chunk) -> bool:
    # Log-odds are unreliable where η underflows, so those inputs are left out.
    inside = probe.eta.min(axis=1) > 1e-12
    if not inside.any():
        return False
    log_odds = np.log(probe.eta[inside, 1:] / probe.eta[inside, :1])
    weights = np.linalg.lstsq(probe.features[inside], log_odds)[0]
    return bool(np.abs(probe.features[inside] @ weights - log_odds).max() < 1e-3)
