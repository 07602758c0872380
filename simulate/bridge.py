"""The bridge between the regimes by simulation, for sums too long to take exactly."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import logsumexp, xlogy

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval, mean_interval, miss_chance, proportion
from labelnoise.simulate.finite_loss import fit_counts, score_fits
from labelnoise.simulate.fit import fit_forward, fit_uncorrected
from labelnoise.simulate.sampling import Seed, draw_each, generator
from labelnoise.simulate.scoring import calibration_error, hits_and_misses
from labelnoise.theory.losses.lookup import find_loss
from labelnoise.theory.minimizers import loss_notes
from labelnoise.theory.probability import pick
from labelnoise.theory.repeated_labels import (
    SOME_COUNTS,
    BridgePoint,
    BridgePointWithLoss,
    Scheme,
    check_request,
)
from labelnoise.theory.worlds import World

TRIALS = 20_000
"""The default number of trials, up to five classes."""

_FEWEST_DEFAULT_TRIALS = 100

_MAX_ENTRIES = 50_000_000
# The time grows about as trials times K², and this much of it takes a second or two.
_DEFAULT_ENTRIES = 500_000
_COST_OF_A_LOSS = 5
_MOST_CLASSES_BY_DEFAULT = 100


def checked_trials(world: World, trials: int | None, with_loss: bool, name: str = "trials") -> int:
    """`trials`, or by default as many as take seconds. `name` is what the user calls it."""
    classes = world.class_count
    most = _MAX_ENTRIES // classes**2
    if trials is None and classes > _MOST_CLASSES_BY_DEFAULT:
        raise ValueError(
            f"With {classes} classes a simulation takes minutes, so above "
            f"{_MOST_CLASSES_BY_DEFAULT} it runs only if you set {name}, here from 2 to {most:,}."
        )
    if trials is None:
        quick = _DEFAULT_ENTRIES // classes**2
        if quick >= TRIALS:
            return TRIALS
        return max(_FEWEST_DEFAULT_TRIALS, quick // (_COST_OF_A_LOSS if with_loss else 1))
    if not isinstance(trials, Integral) or not 2 <= trials <= most:
        raise ValueError(
            f"{name} is {trials}, but with {classes} classes it must be from 2 to {most:,}."
        )
    return trials


def simulate_bridge(
    world: World,
    labels: int,
    scheme: Scheme = "pairs",
    *,
    trials: int | None = None,
    seed: Seed = None,
    confidence: float = 0.95,
    loss: Any = None,
) -> BridgePoint[Interval]:
    """Estimate what `exact_bridge` computes, by drawing labels and fitting NC and FC to them.

    Where several outputs fit a set of labels equally well, the two may pick different ones.

    Args:
        world: A finite world.
        labels: How many noisy labels each input gets.
        scheme: "pairs" or "annotators", as for `exact_bridge`.
        trials: How many inputs are drawn. Four times as many halve an interval's width. Each needs
            its own fit, so the default falls with K: 20,000 up to five classes, and then
            500,000 / K², or a fifth of that with `loss`, and at least 100. Above 100 classes
            there is no default.
        seed: An integer or a numpy generator.
        confidence: The level of each interval.
        loss: A name, a formula or a torch function. It adds `loss_accuracy` and `loss_ece`.

    Returns:
        The scores, each as an `Interval`.

    Examples:
        >>> from labelnoise import exact_bridge, load_world, simulate_bridge
        >>> world = load_world("pair-flip")
        >>> point = simulate_bridge(world, 3, seed=0, confidence=0.999)
        >>> point.fc_accuracy.covers(exact_bridge(world, 3).fc_accuracy)
        True
    """
    found = None if loss is None else find_loss(loss)
    check_request(labels, scheme)
    trials = checked_trials(world, trials, found is not None)
    alpha, rng = miss_chance(confidence), generator(seed)
    undetermined = labels > 1 and world.singular_inputs.size > 0
    world = world.in_floats()

    # The second half of the draws is the pilot sample of the ECE's lower bound.
    x = rng.choice(world.inputs, 2 * trials, p=world.weights)
    clean, counts = _draw_labels(world.eta[x], world.T[x], labels, scheme, rng)
    cases, case_of_draw = _distinct_rows(np.column_stack([x, counts]))
    scored, pilot = np.zeros((2, len(cases), world.class_count), dtype=np.int64)
    np.add.at(scored, (case_of_draw[:trials], clean[:trials]), 1)
    np.add.at(pilot, (case_of_draw[trials:], clean[trials:]), 1)

    def score(fits: Array) -> tuple[Interval, Interval]:
        hits = hits_and_misses(fits, scored)[:, 0].sum()
        return proportion(hits, trials, alpha), calibration_error(fits, scored, pilot, alpha)

    case_x, case_counts = cases[:, 0], cases[:, 1:]
    nc = score(fit_uncorrected(case_counts))
    fc = (None, None) if undetermined else score(fit_forward(case_counts, world.T[case_x]))
    point = BridgePoint(
        labels,
        nc_accuracy=nc[0],
        nc_ece=nc[1],
        fc_accuracy=fc[0],
        fc_ece=fc[1],
        information=_information(world, x[:trials], labels, scheme, rng, alpha),
        label_information=_label_information(world, x, clean, counts, scheme, alpha),
    )
    if found is None:
        return point
    fits = fit_counts(found, case_counts, world.given_T, case_x, rng)
    accuracy, ece = score_fits(fits, scored, pilot, alpha)
    notes = (*fits.notes(SOME_COUNTS), *loss_notes(found))
    return BridgePointWithLoss(
        **vars(point), loss_accuracy=accuracy, loss_ece=ece, numerical=True, notes=notes
    )


def _distinct_rows(rows: Array) -> tuple[Array, Array]:
    """As np.unique along the first axis with its inverse, which takes ten times as long."""
    order = np.lexsort(rows.T[::-1])
    is_new = np.append(True, np.diff(rows[order], axis=0).any(axis=1))
    return rows[order[is_new]], (is_new.cumsum() - 1)[order.argsort()]


def _draw_labels(
    eta: Array, T: Array, labels: int, scheme: Scheme, rng: np.random.Generator
) -> tuple[Array, Array]:
    """For each row, the clean label that is scored and the counts of all the noisy labels."""
    clean = draw_each(eta, rng)
    first = np.eye(eta.shape[1], dtype=np.int64)[clean]
    behind = labels * first if scheme == "annotators" else first + rng.multinomial(labels - 1, eta)
    return clean, rng.multinomial(behind, T).sum(axis=1)


def _information(
    world: World, x: Array, labels: int, scheme: Scheme, rng: np.random.Generator, alpha: float
) -> Interval | None:
    if world.hypotheses is None or world.prior is None:
        return None
    true = rng.choice(len(world.prior), len(x), p=world.prior)
    hypotheses, T = world.hypotheses[x], world.T[x]
    _, counts = _draw_labels(world.hypotheses[x, true], T, labels, scheme, rng)
    if scheme == "annotators":
        given_clean = _log_likelihood(counts, T)[:, None, :]
        log_likelihood = logsumexp(given_clean, b=hypotheses, axis=-1)
    else:
        log_likelihood = _log_likelihood(counts, hypotheses @ T)
    return _mean_log_ratio(log_likelihood, world.prior, true, alpha)


def _label_information(
    world: World, x: Array, clean: Array, counts: Array, scheme: Scheme, alpha: float
) -> Interval:
    T = world.T[x]
    if scheme == "annotators":
        log_likelihood = _log_likelihood(counts, T)
    else:
        # Up to a factor that is the same for every class, the first label may be any one seen.
        seen = np.divide(counts, world.noisy_eta[x], out=np.zeros(counts.shape), where=counts > 0)
        log_likelihood = xlogy(1, np.einsum("bkj,bj->bk", T, seen))
    return _mean_log_ratio(log_likelihood, world.eta[x], clean, alpha)


def _log_likelihood(counts: Array, distributions: Array) -> Array:
    return xlogy(counts[:, None, :], distributions).sum(axis=-1)


def _mean_log_ratio(log_likelihood: Array, prior: Array, true: Array, alpha: float) -> Interval:
    """The mean of log posterior / prior at the true value, whose expectation is the information."""
    ratios = pick(log_likelihood, true) - logsumexp(log_likelihood, b=prior, axis=-1)
    # A value of 0 with no draws keeps the margin from vanishing when every ratio is the same.
    values, counts = np.append(ratios, 0), np.append(np.ones(len(ratios)), 0)
    return mean_interval(values, counts, alpha, most=np.log(log_likelihood.shape[-1]))
