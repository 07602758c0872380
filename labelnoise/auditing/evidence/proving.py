"""The audit's questions to the prover."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import sympy as sp

from labelnoise.auditing.reading.forms import probabilities
from labelnoise.theory.prover.answers import Decision
from labelnoise.theory.prover.decide import GLANCE, Effort, decide
from labelnoise.theory.prover.kernel.signs import Span
from labelnoise.theory.prover.search.models import lowest_point
from labelnoise.theory.prover.statement import Statement

WRITTEN_OUT = 4
"""Up to this many classes, a question with no short cut is put to the prover as it stands."""

_EFFORT = Effort(work=1_500_000, points=40, operations=8_000)


def ask(claim: Any, *given: Any) -> Decision:
    return decide(Statement(sp.S(claim), tuple(map(sp.S, given))), _EFFORT)


def on_simplex(claim: Any, classes: int, *given: Any) -> Decision:
    return ask(claim, sp.Eq(sp.Add(*probabilities(classes)), 1, evaluate=False), *given)


def on_grid(claim: Any, classes: int, given: Any) -> Decision:
    """The same by interval arithmetic alone, the better way for a loose bound on logarithms."""
    *free, last = probabilities(classes)
    rest = {last: 1 - sp.Add(*free)}
    inside = [*(each < 1 for each in free), at_least(rest[last], 0), given.xreplace(rest)]
    bound = claim.func(claim.lhs.xreplace(rest), claim.rhs, evaluate=False)
    return decide(Statement(bound, tuple(inside)), GLANCE)


def is_algebraic(expression: Any) -> bool:
    """Whether z3 decides it quickly: it has no logarithm, exponential or root."""
    roots = (each for each in expression.atoms(sp.Pow) if not each.exp.is_Integer)
    return not (expression.has(sp.log, sp.exp, sp.tanh) or any(roots))


def at_least(left: Any, right: Any) -> Any:
    """sympy is kept from deciding it, and from taking long over that."""
    return sp.Ge(left, right, evaluate=False)


def is_positive(expression: Any, span: Span, or_zero: bool = False) -> bool:
    claim = (sp.Ge if or_zero else sp.Gt)(expression, 0, evaluate=False)
    return bool(decide(Statement(claim, _inside(span)), GLANCE).holds)


def is_zero(expression: Any, span: Span | None = None) -> bool:
    claim = sp.Eq(expression, 0, evaluate=False)
    return expression == 0 or bool(ask(claim, *(_inside(span) if span else ())).holds)


def _inside(span: Span) -> tuple[Any, Any]:
    low, high = sp.Rational(span.low), sp.Rational(span.high)
    return sp.Gt(span.symbol, low, evaluate=False), sp.Lt(span.symbol, high, evaluate=False)


def constancy(expression: Any, classes: int) -> tuple[Any, Decision]:
    """Its value at the even output, and whether it has that value at every other."""
    value = expression.xreplace(dict.fromkeys(probabilities(classes), sp.Rational(1, classes)))
    return value, on_simplex(sp.Eq(expression, value, evaluate=False), classes)


def values_of(found: Decision, symbols: Sequence[Any]) -> tuple[Fraction, ...] | None:
    """Those of a counterexample, if there is one in fractions. A symbol that it lacks is 0."""
    if (values := found.counterexample) is None:
        return None
    try:
        return tuple(Fraction(values.get(str(each), 0)) for each in symbols)
    except ValueError:
        return None


def minimum(expression: Any, given: Any) -> tuple[Any, dict[Any, Any]] | None:
    """The least value of a piecewise linear expression under linear conditions, and where it is."""
    if (point := lowest_point(expression, given)) is None or given.xreplace(point) != sp.true:
        return None
    value = expression.xreplace(point)
    return (value, point) if ask(at_least(expression, value), given).holds else None
