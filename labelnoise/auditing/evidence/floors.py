"""Whether a risk is least with one class on top, from a floor under all other outputs."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from labelnoise.auditing.answers import Answer, proved, refuted, shown
from labelnoise.auditing.evidence import rays
from labelnoise.auditing.evidence.proving import (
    WRITTEN_OUT,
    at_least,
    is_algebraic,
    on_grid,
    on_simplex,
    values_of,
)
from labelnoise.auditing.evidence.search import hard_posteriors, outputs
from labelnoise.auditing.reading.arithmetic import from_form
from labelnoise.auditing.reading.forms import Form, probabilities
from labelnoise.auditing.reading.problem import Point, SurrogateLoss, identity
from labelnoise.core.arrays import Array
from labelnoise.theory.prover.answers import Step
from labelnoise.theory.prover.kernel.intervals import digits, is_finite

_ROUNDS = 3
_CLEAR_GAP = 1e-3


def memorizes_label(loss: SurrogateLoss) -> Answer | None:
    if loss.form is None or not _is_searched(loss.form):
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
    if loss.form is None or not _is_searched(loss.form):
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
    symbols, points = probabilities(loss.classes), _grid(loss.classes)
    risk, in_floats = loss.form.risk(weights), from_form(loss.form)
    leads = [symbols[best] - each for each in symbols if each != symbols[best]]
    sides = {True: sp.And(*(x > 0 for x in leads)), False: sp.Or(*(x <= 0 for x in leads))}
    for _ in range(_ROUNDS):
        risks = np.nan_to_num(in_floats.table(points) @ np.array(weights, dtype=float), nan=np.inf)
        is_right = np.array([_is_on_top(each, best) for each in points])
        point, wins = points[risks.argmin()], bool(is_right[risks.argmin()])
        value, gap = loss.risk(weights, point), risks[is_right != wins].min() - risks.min()
        is_clear = is_finite(value) and gap > _CLEAR_GAP * (1 + abs(risks.min()))
        if not is_clear or (only_wrong and wins and not is_algebraic(risk)):
            return None
        level = sp.Rational(f"{risks.min() + min(gap, 1) / 16:.6g}")
        ask = on_simplex if is_algebraic(risk) else on_grid
        found = ask(at_least(risk, level), loss.classes, sides[not wins])
        if found.holds and (value - level).b < 0 and not (only_wrong and wins):
            return point, digits(value)
        if (better := values_of(found, symbols)) is None:
            return None
        points = [*points, better]
    return None


def _is_searched(form: Form) -> bool:
    """A loss with a pole has no floor to find."""
    ray = rays.towards(1, form.classes)
    return form.classes <= WRITTEN_OUT and not rays.pole(ray.trace(form.by_label[0]))


@cache
def _grid(classes: int) -> list[Point]:
    counts = (each for each in product(range(1, 24), repeat=classes - 1) if sum(each) < 24)
    even = [tuple(Fraction(n, 24) for n in (*each, 24 - sum(each))) for each in counts]
    return [*outputs(classes), *even]


def _is_on_top(point: Any, k: int) -> bool:
    return point[k] == max(point) and point.count(point[k]) == 1
