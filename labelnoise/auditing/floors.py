"""Whether a risk is least with one class on top, from a floor that the prover finds under the rest."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from labelnoise.auditing.answers import Answer, proved, refuted, shown
from labelnoise.auditing.forms import probabilities
from labelnoise.auditing.problem import Point, SurrogateLoss, identity
from labelnoise.auditing.proving import WRITTEN_OUT, at_least, on_simplex, values_of
from labelnoise.auditing.search import hard_posteriors, outputs
from labelnoise.core.arrays import Array
from labelnoise.theory.prover.answers import Step
from labelnoise.theory.prover.kernel.intervals import digits, is_finite

_ROUNDS = 3
_CLEAR_GAP = 1e-3


def memorizes_label(loss: SurrogateLoss) -> Answer | None:
    if loss.form is None or loss.classes > WRITTEN_OUT:
        return None
    for label in loss.form.distinct_labels:
        if not (found := _winner(loss, identity(loss.classes)[label], label)):
            return None
        if not _is_on_top(found[0], label):
            return refuted(
                f"Label {label}'s loss is {found[1]} at p = {shown(found[0])}, and higher wherever "
                "that class is on top.",
                {"label": label, "output": found[0], "loss": found[1]},
                loss.classes,
            )
    step = Step("With another class on top or tied, the loss stays above one of its values.", "z3")
    return proved("Its least value picks the given label.", loss.form.scope, [step])


def wrong_class(loss: SurrogateLoss, T: Array) -> Answer | None:
    if loss.form is None or loss.classes > WRITTEN_OUT:
        return None
    for eta in hard_posteriors(len(T))[:3]:
        best = eta.index(max(eta))
        if found := _winner(loss, eta @ T, best, only_wrong=True):
            return refuted(
                f"At η = {shown(eta)} the output {shown(found[0])} has the risk {found[1]}, and "
                f"every output with class {best} on top has more.",
                {"posterior": eta, "output": found[0], "risk": found[1]},
                len(T),
            )
    return None


def _winner(
    loss: SurrogateLoss, weights: Sequence[Fraction], best: int, only_wrong: bool = False
) -> tuple[Point, str] | None:
    """An output and its risk, which is below that of all outputs on the other side.

    On one side `best` is alone on top. A counterexample to the floor is the next candidate.
    """
    assert loss.form is not None
    symbols, points = probabilities(loss.classes), list(outputs(loss.classes))
    leads = [symbols[best] - each for each in symbols if each != symbols[best]]
    sides = {True: sp.And(*(x > 0 for x in leads)), False: sp.Or(*(x <= 0 for x in leads))}
    for _ in range(_ROUNDS):
        risks = np.nan_to_num(loss.table(points) @ np.array(weights, dtype=float), nan=np.inf)
        is_right = np.array([_is_on_top(each, best) for each in points])
        point, wins = points[risks.argmin()], bool(is_right[risks.argmin()])
        value, other = loss.risk(weights, point), risks[is_right != wins].min()
        if not (is_finite(value) and other - risks.min() > _CLEAR_GAP * (1 + abs(risks.min()))):
            return None
        level = sp.Rational(f"{risks.min() + min(other - risks.min(), 1) / 8:.6g}")
        found = on_simplex(at_least(loss.form.risk(weights), level), loss.classes, sides[not wins])
        if found.holds and (value - level).b < 0 and not (only_wrong and wins):
            return point, digits(value)
        if (better := values_of(found, symbols)) is None:
            return None
        points.append(better)
    return None


def _is_on_top(point: Any, k: int) -> bool:
    return point[k] == max(point) and point.count(point[k]) == 1
