"""Witnesses found in float64, for a torch function that has no formula. None of them is a proof."""

from itertools import permutations
from typing import Any

import numpy as np
from scipy.optimize import minimize

from labelnoise.auditing.answers import Answer, refuted, shown
from labelnoise.auditing.evidence.search import (
    FEW_CLASSES,
    hard_posteriors,
    outputs,
    posteriors,
    steep_posteriors,
)
from labelnoise.auditing.reading.problem import NoisyProblem, SurrogateLoss, identity
from labelnoise.auditing.reading.profiles import Profile
from labelnoise.core.arrays import Array

_DISTANCES = np.array([1e2, 1e4, 1e8, 1e16])
_REACH = 30
"""The searches keep the logits' level, and their gaps, within this."""
_CLEAR_GAP = 1e-3


def unbounded(loss: SurrogateLoss, sign: int) -> Answer | None:
    """`sign` times the loss falls about as fast as the logits grow, far beyond any clamp."""
    for label, k, direction in ((y, k, d) for y in (0, 1) for k in (0, 1) for d in (1, -1)):
        logits = direction * np.outer(_DISTANCES, np.eye(loss.classes)[k])
        values = loss.run(logits, label)[0]
        falls = -np.diff(sign * values)
        if np.isfinite(values).all() and (falls > 1e-6 * _DISTANCES[1:]).all():
            return refuted(
                f"For label {label} it reaches {values[-1]:.3g} as logit {k} goes to "
                f"{logits[-1, k]:.0e} and the others stay at 0.",
                {"label": label, "logit": k, "its values": logits[:, k], "losses": values},
                loss.classes,
                exact=False,
            )
    return None


def dead_gradient(loss: SurrogateLoss) -> Answer | None:
    for label, rival in permutations(range(2)):
        norms = Profile(loss, label, rival).gradient_sizes(-_DISTANCES)
        if (np.diff(norms) <= 0).all() and norms[-1] < 1e-12:
            return refuted(
                f"For label {label} its norm is {norms[1]:.2g} when class {rival} leads by "
                f"{_DISTANCES[1]:,.0f}, and {norms[-1]:.2g} at {_DISTANCES[-1]:.0e}.",
                {"label": label, "rival": rival, "leads": _DISTANCES, "norms": norms},
                loss.classes,
                exact=False,
            )
    return None


def wrong_class(loss: SurrogateLoss, T: Array) -> Answer | None:
    """A wrong class on top does clearly better than the best found with the right one there."""
    for eta in hard_posteriors(len(T))[:6] if _is_searched(loss) else ():
        best, second = np.argsort(np.array(eta), kind="stable")[::-1][:2]
        (right, _), (wrong, logits) = (_least(loss, eta @ T, top) for top in (best, second))
        if _clearly_less(wrong, right):
            return refuted(
                f"At η = {shown(eta)} the logits {shown(logits)} have the risk {wrong:.5g}, and "
                f"the least found with class {best} on top is {right:.5g}.",
                {"posterior": eta, "logits": logits, "risk": wrong, "least when right": right},
                len(T),
                exact=False,
            )
    return None


def moved_minimizer(problem: NoisyProblem) -> Answer | None:
    """The noisy minimizer is clearly worse on clean labels, and the clean one on noisy labels."""
    loss, clean, y = problem.loss, problem.clean, int(problem.T.diagonal().argmin())
    if not _is_searched(loss):
        return None
    labels, certain = problem.T[y], identity(problem.classes)[y]
    tops = {y, int(labels.argmax())}
    least, moved = min((_least(loss, labels, top) for top in tops), key=lambda found: found[0])
    floor, kept = _least(clean, certain, y)
    if _clearly_less(floor, _risk(clean, certain, moved)[0]) and _clearly_less(
        least, _risk(loss, labels, kept)[0]
    ):
        return refuted(
            f"For clean class {y}, the least clean risk found is at the logits {shown(kept)}, and "
            f"the least noisy one at {shown(moved)}.",
            {"clean class": y, "clean minimizer": kept, "noisy minimizer": moved},
            problem.classes,
            exact=False,
        )
    return None


def sees_shift(loss: SurrogateLoss) -> bool:
    """Whether adding one number to every logit changes the loss."""
    logits = np.log(np.array(outputs(loss.classes)[-4:], dtype=float))
    values = [loss.run(logits + shift, 0)[0] for shift in (0, -3, 5)]
    return not np.allclose(values, values[0], rtol=1e-5, atol=1e-6, equal_nan=True)


def better_than_the_truth(loss: SurrogateLoss, T: Array, etas: Any = None) -> Answer | None:
    """For a loss that sees the shift, η must be given the shift that suits it best."""
    if etas is None:
        etas = posteriors(len(T))[:2] + steep_posteriors(len(T))
    for eta in etas if _is_searched(loss) else ():
        labels, logs = eta @ T, np.log(np.array(eta, dtype=float))
        at_truth = _least(loss, labels, int(logs.argmax()), logs.max() - logs)[0]
        least, logits = _least(loss, labels, int(labels.argmax()))
        if _clearly_less(least, at_truth):
            return refuted(
                f"At η = {shown(eta)} the logits {shown(logits)} have the risk {least:.5g}, and "
                f"the least found among those whose softmax is η is {at_truth:.5g}.",
                {"posterior": eta, "better logits": logits}
                | {"its risk": least, "the posterior's risk": at_truth},
                len(T),
                exact=False,
            )
    return None


def _is_searched(loss: SurrogateLoss) -> bool:
    return loss.form is None and loss.follows_gradient and loss.classes <= FEW_CLASSES


def _clearly_less(left: float, right: float) -> bool:
    return bool(np.isfinite([left, right]).all() and left < right - _CLEAR_GAP * (1 + abs(right)))


def _risk(loss: SurrogateLoss, weights: Any, logits: Array) -> tuple[float, Array]:
    terms = [(float(w), *loss.run(logits[None], k)) for k, w in enumerate(weights) if w]
    slope = np.sum([w * slopes[0] for w, _, slopes in terms], axis=0)
    return sum(w * values[0] for w, values, _ in terms), slope


def _least(
    loss: SurrogateLoss, weights: Any, top: int, fixed_gaps: Array | None = None
) -> tuple[float, Array]:
    """The least risk found with class `top` on top, over the logits' level and their gaps."""

    def risk(x: Array) -> tuple[float, Array]:
        value, slope = _risk(loss, weights, x[0] - x[1:])
        return value, np.append(slope.sum(), -slope)

    others = np.arange(loss.classes) != top
    low, high = (0 * others, _REACH * others) if fixed_gaps is None else (fixed_gaps, fixed_gaps)
    bounds = np.column_stack([np.append(-_REACH, low), np.append(_REACH, high)])
    starts = [
        np.append(float(level), np.clip(gap, low, high))
        for level in (-10, -3, 0, 1, 3, 10)
        for gap in (0.3, 2, 6, _REACH)
    ]
    starts.sort(key=lambda x: np.nan_to_num(risk(x)[0], nan=np.inf))
    found = [minimize(risk, x, jac=True, bounds=bounds, options={"maxfun": 60}) for x in starts[:2]]
    best = min(found, key=lambda each: np.nan_to_num(each.fun, nan=np.inf))
    return float(best.fun), best.x[0] - best.x[1:]
