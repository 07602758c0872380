"""The bridge between the overfitted and the ideal regime: n noisy labels for each input.

Under the scheme "pairs", an input has n independent (clean, noisy) pairs, and the fit is scored
against the first clean label: n = 1 is the overfitted theorem and n → ∞ the ideal one. Under
"annotators", n noisy labels come from one clean label. A fit depends only on how often each label
was seen, so every figure here is a finite sum over those counts.
"""

from functools import lru_cache
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
from scipy.optimize import nnls
from scipy.special import entr, gammaln, xlogy

from labelnoise.core.arrays import Array
from labelnoise.theory.loss_predictions import minimize
from labelnoise.theory.losses.lookup import find_loss
from labelnoise.theory.losses.loss import Loss
from labelnoise.theory.losses.risks import Risks
from labelnoise.theory.metrics import confidence_levels, mutual_information, pooled_error
from labelnoise.theory.minimizers import loss_notes
from labelnoise.theory.probability import argmax, pick
from labelnoise.theory.repeated_labels import (
    FIT_TOLERANCE,
    SOME_COUNTS,
    BridgePoint,
    BridgePointWithLoss,
    Scheme,
    check_request,
)
from labelnoise.theory.worlds import World

MAX_TERMS = 100_000
"""The longest sum, in inputs times count vectors, for which FC is fitted term by term."""

_SHORT_SUM = 2000
_MAX_INFORMATION_TERMS = 3_000_000


def is_short_sum(world: World, labels: int) -> bool:
    """Whether the exact sum takes no longer than a simulation would."""
    return labels >= 1 and _term_count(world, labels) <= _SHORT_SUM


def _term_count(world: World, labels: int) -> int:
    return world.inputs * comb(labels + world.class_count - 1, labels)


def exact_bridge(
    world: World, labels: int, scheme: Scheme = "pairs", *, loss: Any = None
) -> BridgePoint[float]:
    """Accuracy, ECE and information with several noisy labels for each input, without sampling.

    Args:
        world: A finite world.
        labels: How many noisy labels each input gets. The sum may have 100,000 terms.
        scheme: With "pairs", each noisy label comes from a clean label of its own, and the fit is
            scored against the first. With "annotators", they all come from one clean label.
        loss: A name, a formula or a torch function. It adds `loss_accuracy` and `loss_ece`.

    Returns:
        The scores, as floats.

    Examples:
        A majority of three is right more often than one label.

        >>> from labelnoise import World, exact_bridge
        >>> world = World([1], [[0.5, 0.5]], [[0.8, 0.2], [0.2, 0.8]])
        >>> [round(exact_bridge(world, n, "annotators").nc_accuracy, 3) for n in (1, 3)]
        [0.8, 0.896]
    """
    check_request(labels, scheme)
    if _term_count(world, labels) > MAX_TERMS:
        raise ValueError(
            f"The sum for {labels} labels has more than {MAX_TERMS:,} terms. Use simulate_bridge."
        )
    world = world.in_floats()
    counts = _count_vectors(world.class_count, labels)
    joint = _with_clean_label(world, counts, scheme)
    nc = _score(world, joint, np.broadcast_to(counts / labels, joint.shape))
    # One label is memorized whatever T is. With more, a singular T leaves the fit undetermined.
    undetermined = labels > 1 and world.singular_inputs.size > 0
    fc = (None, None) if undetermined else _score(world, joint, _forward_fits(world, labels))
    point = BridgePoint(
        labels,
        nc_accuracy=nc[0],
        nc_ece=nc[1],
        fc_accuracy=fc[0],
        fc_ece=fc[1],
        information=_information(world, counts, scheme),
        label_information=float(world.expect(mutual_information(joint))),
    )
    return point if loss is None else _with_loss(point, world, counts, joint, find_loss(loss))


def _with_loss(
    point: BridgePoint[float], world: World, counts: Array, joint: Array, loss: Loss
) -> BridgePoint[float]:
    joint = world.weights[:, None, None] * joint
    if not loss.corrects or world.given_T.ndim == 2:
        joint = joint.sum(axis=0, keepdims=True)
    x, seen = np.nonzero(joint.sum(axis=2) > 0)
    minimized = minimize(Risks.of(loss, counts[seen] / point.labels, world.given_T, x))
    accuracy, ece = minimized.scores(joint[x, seen])
    return BridgePointWithLoss(
        **vars(point),
        loss_accuracy=None if accuracy is None else float(accuracy),
        loss_ece=None if ece is None else float(ece),
        numerical=minimized.numerical,
        notes=(*minimized.notes(SOME_COUNTS), *loss_notes(loss)),
    )


def annotators_needed(world: World, share: float = 0.95, about: str = "label") -> int | None:
    """The fewest annotators whose labels recover a share of the clean label's information.

    Args:
        world: A finite world.
        share: Between 0 and 1.
        about: With "label", the information is the clean label's entropy, H(Y | x). With
            "hypothesis", it is what that label says about the hypothesis, I(M; Y | x).

    Returns:
        Their number, or None if no number is enough, or if none is within reach of an exact sum.

    Examples:
        >>> from labelnoise import annotators_needed, load_world
        >>> annotators_needed(load_world("pair-flip"))
        6
    """
    if not 0 < share < 1:
        raise ValueError(f"share is {share}, but it must be between 0 and 1.")
    world = world.in_floats()
    if about == "label":
        whole = world.expect(entr(world.eta).sum(axis=1))
    elif about == "hypothesis" and world.hypotheses is not None and world.prior is not None:
        whole = world.expect(mutual_information(world.prior[:, None] * world.hypotheses))
    else:
        raise ValueError(f'about is {about!r}. Use "label", or "hypothesis" if the world has any.')

    def enough(labels: int) -> bool:
        counts = _count_vectors(world.class_count, labels)
        if about == "hypothesis":
            return (_information(world, counts, "annotators") or 0) >= share * whole
        joint = _with_clean_label(world, counts, "annotators")
        return world.expect(mutual_information(joint)) >= share * whole

    # Another label never loses information, so doubling and then bisecting finds the fewest.
    too_few, sufficient = 0, 1
    while not enough(sufficient):
        too_few, sufficient = sufficient, 2 * sufficient
        if _term_count(world, sufficient) * world.class_count > _MAX_INFORMATION_TERMS:
            return None
    while sufficient - too_few > 1:
        middle = (too_few + sufficient) // 2
        too_few, sufficient = (too_few, middle) if enough(middle) else (middle, sufficient)
    return sufficient


def _count_vectors(classes: int, labels: int) -> Array:
    """Every way to spread `labels` labels over the classes, by stars and bars."""
    slots = labels + classes - 1
    bars = np.array(list(combinations(range(slots), classes - 1)))
    return np.diff(bars, axis=1, prepend=-1, append=slots) - 1


def _multinomial(counts: Array, p: Array) -> Array:
    """P(counts) for each distribution in `p`. The count vectors make the last axis."""
    arrangements = gammaln(counts[0].sum() + 1) - gammaln(counts + 1).sum(axis=1)
    # As products of matrices, which take no memory for each count vector, class and label at once.
    seen = counts.T.astype(float)
    impossible = (p == 0) @ seen > 0
    return np.exp(
        np.where(impossible, -np.inf, arrangements + np.log(np.where(p > 0, p, 1)) @ seen)
    )


def _with_clean_label(world: World, counts: Array, scheme: Scheme) -> Array:
    """P(counts, scored clean label | x), shape M x count vectors x K."""
    if scheme == "annotators":
        return (world.eta[:, :, None] * _multinomial(counts, world.given_T)).swapaxes(1, 2)
    # The first pair's noisy label is any one of the n, and Bayes' rule gives its clean label.
    pair = (world.eta[:, :, None] * world.T).swapaxes(1, 2)
    noisy_eta = world.noisy_eta[:, :, None]
    reverse = np.divide(pair, noisy_eta, out=np.zeros_like(pair), where=noisy_eta > 0)
    return _multinomial(counts, world.noisy_eta)[:, :, None] * (counts / counts[0].sum() @ reverse)


def _information(world: World, counts: Array, scheme: Scheme) -> float | None:
    if world.hypotheses is None or world.prior is None:
        return None
    if scheme == "annotators":
        given_hypothesis = world.hypotheses @ _multinomial(counts, world.given_T)
    else:
        given_hypothesis = _multinomial(counts, world.hypotheses @ world.given_T)
    return float(world.expect(mutual_information(world.prior[:, None] * given_hypothesis)))


def _score(world: World, joint: Array, fits: Array) -> tuple[float, float]:
    joint = world.weights[:, None, None] * joint
    confidence = fits.max(axis=-1)
    correct = pick(joint, argmax(fits, tolerance=FIT_TOLERANCE))
    gaps = correct - confidence * joint.sum(axis=-1)
    levels = confidence_levels(confidence.ravel(), FIT_TOLERANCE)
    return float(correct.sum()), float(pooled_error(levels, gaps.ravel()))


def _forward_fits(world: World, labels: int) -> Array:
    matrices = world.given_T.reshape(-1, world.class_count, world.class_count)
    fits = np.array([_fits_to_every_count(tuple(map(tuple, T)), labels) for T in matrices])
    return np.broadcast_to(fits, (world.inputs, *fits.shape[1:]))


@lru_cache(maxsize=64)
def _fits_to_every_count(rows: tuple[tuple[float, ...], ...], labels: int) -> Array:
    """They take most of the time, and are the same under every scheme and every η."""
    T = np.array(rows)
    return np.array([_forward_fit(T, seen) for seen in _count_vectors(len(T), labels)])


def _forward_fit(T: Array, counts: Array) -> Array:
    """The p that minimizes -Σ_j counts[j] log (pT)[j], by a different method than the simulator's.

    Each Newton step on the simplex is solved as a non-negative least-squares problem.
    """
    seen = (counts > 0) & T.any(axis=0)
    columns, frequency = T[:, seen], counts[seen] / max(counts[seen].sum(), 1)
    if seen.sum() <= 1:
        return np.eye(1, len(T), int(argmax(columns.sum(axis=1))))[0]

    def risk(p: Array) -> float:
        return -xlogy(frequency, p @ columns).sum()

    p = np.full(len(T), 1 / len(T))
    for _ in range(200):
        # The risk's quadratic model is |model @ p|². A row of ones fixes the scale of p.
        model = np.sqrt(frequency)[:, None] * (columns.T / (p @ columns)[:, None] - 2)
        target, _ = nnls(np.vstack([model, np.ones(len(T))]), np.eye(len(model) + 1)[-1])
        step = target / target.sum() - p
        if np.abs(step).max() < 1e-10:
            return p + step
        # A label's chance that fell to nearly 0 would make the next steps too small to count.
        while risk(p + step) > risk(p) + 1e-15 or ((p + step) @ columns < p @ columns / 10).any():
            step /= 2
        p = p + step
    return p
