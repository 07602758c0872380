"""The simulator for finite worlds. It works on counts, so its cost does not grow with n."""

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval, best_score_interval, miss_chance, proportion
from labelnoise.simulate.fit import fit_forward, fit_uncorrected
from labelnoise.simulate.ideal import score_ideal
from labelnoise.simulate.results import (
    UNDEFINED,
    MemorizedEstimates,
    SimulatedIdeal,
    SimulatedInformation,
    SimulatedOverfitted,
    Simulation,
)
from labelnoise.simulate.sampling import count_chain
from labelnoise.simulate.scoring import calibration_error, hits_and_misses
from labelnoise.theory.worlds import World

_FEW_LABELS = 1000


def simulate_finite(
    world: World, n: int, rng: np.random.Generator, confidence: float
) -> Simulation:
    alpha = miss_chance(confidence)
    notes = [*world.notes, *world.undefined_quantities()]
    invertible = not world.singular_inputs.size
    world = world.in_floats()
    # Both are indexed by input, clean label and noisy label.
    train, test = (count_chain(n, rng, world.weights, world.eta, world.T) for _ in range(2))
    fewest = train.sum(axis=(1, 2))[world.weights > 0].min()
    if fewest < _FEW_LABELS:
        notes.append(
            f"One input drew only {fewest} labels, so the ideal fits are far from their limit and "
            "their intervals are wide. A larger n costs no more time."
        )
    return Simulation(
        _ideal(world, train.sum(axis=1), test.sum(axis=2), invertible, alpha),
        _overfitted(world, train.swapaxes(1, 2), test.swapaxes(1, 2), rng, alpha),
        _information(world, n, rng, alpha),
        n,
        confidence,
        tuple(notes),
    )


def _ideal(
    world: World, train: Array, test: Array, invertible: bool, alpha: float
) -> SimulatedIdeal:
    identity = np.eye(world.class_count)
    nc = score_ideal(fit_uncorrected(train), identity, train, test, world.weights, alpha)
    if not invertible:
        return SimulatedIdeal(nc, UNDEFINED)
    # An input that never occurs may have a singular T, which pinv takes and inv does not.
    sensitivity = np.linalg.pinv(world.given_T)
    fits = fit_forward(train, world.given_T)
    return SimulatedIdeal(nc, score_ideal(fits, sensitivity, train, test, world.weights, alpha))


def _overfitted(
    world: World, counts: Array, pilot: Array, rng: np.random.Generator, alpha: float
) -> SimulatedOverfitted:
    """Every draw is an input of its own. Draws that share x and the noisy label share one fit.

    `counts` and `pilot` are indexed by input, noisy label and clean label.
    """
    n, classes = int(counts.sum()), world.class_count
    fresh = rng.multinomial(counts.sum(axis=2), world.eta[:, None, :])
    columns = world.given_T.swapaxes(-1, -2).reshape(-1, classes, 1)
    corrected = fit_forward(columns.any(axis=1).astype(int), columns).reshape(world.given_T.shape)

    def score(fits: Array) -> MemorizedEstimates:
        fits = np.broadcast_to(fits, counts.shape)
        return MemorizedEstimates(
            accuracy=proportion(hits_and_misses(fits, counts)[..., 0].sum(), n, alpha),
            ece=calibration_error(fits, counts, pilot, alpha),
            fresh_accuracy=proportion(hits_and_misses(fits, fresh)[..., 0].sum(), n, alpha),
        )

    return SimulatedOverfitted(score(fit_uncorrected(np.eye(classes))), score(corrected))


def _information(
    world: World, n: int, rng: np.random.Generator, alpha: float
) -> SimulatedInformation:
    if world.hypotheses is None or world.prior is None:
        return SimulatedInformation(None, None)
    prior = world.prior
    # Both are indexed by sample (scored, then pilot), input, hypothesis and label.
    clean = np.array(
        [count_chain(n, rng, world.weights, prior, world.hypotheses) for _ in range(2)]
    )
    noisy = np.zeros_like(clean)
    for k in range(world.class_count):
        noisy += rng.multinomial(clean[..., k], world.T[:, None, k])
    return SimulatedInformation(
        *(_label_information(prior, scored, pilot, alpha) for scored, pilot in (clean, noisy))
    )


def _label_information(prior: Array, counts: Array, pilot: Array, alpha: float) -> Interval:
    """I(M; label | x) is the best mean of log guess(m | label, x) / prior(m) of any guess."""
    possible = prior > 0

    def log_ratio(seen: Array) -> Array:
        # One pseudo-count, spread as the prior is, keeps an unseen case finite.
        guess = seen[:, possible] + prior[possible, None]
        return np.log(guess / guess.sum(axis=1, keepdims=True) / prior[possible, None])

    most = np.log(min(possible.sum(), counts.shape[-1]))
    return best_score_interval(
        log_ratio(counts), log_ratio(pilot), counts[:, possible], alpha, most
    )
