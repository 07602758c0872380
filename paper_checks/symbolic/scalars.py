"""Statements about a fixed number of real or whole numbers."""

import random
from collections.abc import Iterator
from typing import Any

import sympy as sp
from sympy.core.assumptions import check_assumptions

from labelnoise.paper_checks.symbolic.polynomials import Polynomials
from labelnoise.paper_checks.symbolic.statements import Decision, Statement, definedness, unknowns
from labelnoise.theory.proofs.proof import implication
from labelnoise.theory.proofs.signs import Span, is_continuous, is_positive
from labelnoise.theory.proofs.solver import find_point
from labelnoise.theory.proofs.step import Step

BRIEFLY, FULLY = 300_000, 20_000_000
"""How hard z3 tries, in its own units of work, which do not depend on the machine's speed."""

CONTRADICTORY = "The assumptions contradict each other, or leave it undefined everywhere"

_REFINEMENTS = 5
_TRIALS = 150
_NUMBERS = "0 1 2 3 4 5 7 9 10 30 1000 1/2 1/3 2/3 1/4 3/4 1/10 9/10 1/100 99/100 3/2 -1 -2 -1/2 -9"
_SIMPLE = [*map(sp.Rational, _NUMBERS.split()), sp.sqrt(2) / 2, sp.pi]


def follows(claim: Any, given: Any, effort: int = BRIEFLY) -> bool:
    """Whether z3 proves the claim at once. False only means that it did not."""
    polynomials = Polynomials()
    refutation = polynomials.of(sp.And(*given)) & ~polynomials.of(claim)
    return find_point(sp.And(refutation, *polynomials.facts), effort)[0] is False


def by_z3(text: str, statement: Statement) -> Step:
    return Step(text, implication(statement.given, statement.claim), "z3")


def decide_scalars(statement: Statement, effort: int = FULLY) -> Decision:
    statement = statement.assuming(*definedness(statement.parts))
    if follows(sp.false, statement.given):
        return Decision(None, reason=CONTRADICTORY)
    polynomials, names = Polynomials(), unknowns(statement.parts)
    refutation = polynomials.of(sp.And(*statement.given)) & ~polynomials.of(statement.claim)
    variables = [polynomials.of(each) for each in names]
    has_logarithms = len(polynomials.logarithms) > 1
    arguments = [argument for argument, _ in polynomials.logarithms if not argument.is_number]
    for attempt in range(1 + _REFINEMENTS * has_logarithms):
        work = min(effort, 3 * BRIEFLY) if has_logarithms else effort
        found, values = find_point(sp.And(refutation, *polynomials.facts), work)
        if found is False:
            text = "The claim follows from its assumptions."
            text += " Logarithms are bounded by their tangents." * has_logarithms
            return Decision(True, (by_z3(text, statement),))
        offered = [
            {name: values.get(v, sp.S.One) for name, v in zip(names, variables, strict=True)}
        ]
        for point in (*offered * bool(found), *(() if attempt else _simple_points(names))):
            if _refutes(point, statement):
                return Decision(False, counterexample=point)
        if not attempt and (step := _by_signs(statement)):
            return Decision(True, (step,))
        if not found:
            break
        # z3 gave a logarithm a wrong value, so the true one at that point is added to its facts.
        for argument in arguments:
            if (value := argument.xreplace(values)).is_Rational:
                polynomials.pin_logarithm(value)
    reason = "z3 gave up"
    if polynomials.opaque:
        reason = f"z3 knows nothing of {polynomials.opaque[0]}"
    elif has_logarithms:
        reason = "The bounds on its logarithms and exponentials are too loose to prove it"
    elif found:
        reason = "z3's counterexample is irrational, or breaks an assumption that z3 cannot take"
    return Decision(None, reason=f"{reason}, and no counterexample was confirmed")


def _simple_points(names: list[Any]) -> Iterator[dict[Any, Any]]:
    choices = [[value for value in _SIMPLE if _may_be(name, value)] for name in names]
    if len(names) == 1:
        yield from ({names[0]: value} for value in choices[0])
    elif all(choices):
        rng = random.Random(0)
        for _ in range(_TRIALS):
            yield dict(zip(names, map(rng.choice, choices), strict=True))


def _may_be(unknown: Any, value: Any) -> bool:
    return check_assumptions(value, **unknown.assumptions0) is True


def _refutes(point: dict[Any, Any], statement: Statement) -> bool:
    """By sympy's exact arithmetic, on the statement as it was written."""
    entries: dict[Any, Any] = {}
    for name, value in point.items():
        if isinstance(name, sp.Indexed):  # p[i] and p[j] are one entry if i is j.
            place = name.base, sp.Tuple(*name.indices).xreplace(point)
            if entries.setdefault(place, value) != value:
                return False
    try:
        return (
            all(each.xreplace(point) == sp.true for each in statement.given)
            and statement.claim.xreplace(point) == sp.false
            and all(map(_may_be, point, point.values()))
        )
    except (TypeError, OverflowError):  # sympy refuses to compare what is not a real number.
        return False


def _by_signs(statement: Statement) -> Step | None:
    """For one variable on an interval: interval arithmetic, and the first-derivative test."""
    claim, names = statement.claim, unknowns(statement.parts)
    if len(names) != 1 or not isinstance(claim, sp.Ge | sp.Gt | sp.Le | sp.Lt):
        return None
    (x,), t = names, sp.Dummy(positive=True)
    # Any interval that the assumptions imply will do, so their own numbers are tried as its ends.
    ends = sorted({sp.S.Zero, sp.S.One} | sp.Tuple(*statement.given).atoms(sp.Rational))
    low = next((end for end in ends[::-1] if follows(x >= end, statement.given)), None)
    high = next((end for end in ends if follows(x <= end, statement.given)), None)
    if low is not None and high is not None:
        middle = (low + high) / 2
        pieces, joints = [middle + (end - middle) * t for end in (low, high)], [low, middle, high]
    else:
        joint = next(end for end in (low, high, sp.S.Zero) if end is not None)
        sides = [side for side, end in ((1, high), (-1, low)) if end is None]
        pieces, joints = [joint + side * t / (1 - t) for side in sides], [joint]
    gap, or_zero = claim.gts - claim.lts, isinstance(claim, sp.Ge | sp.Le)
    at_joints = all(
        follows(sp.Ne(x, end), statement.given) or claim.xreplace({x: end}) == sp.true
        for end in joints
    )
    if at_joints and all(_stays_above(gap.xreplace({x: each}), t, or_zero) for each in pieces):
        text = "Interval arithmetic and the signs of derivatives settle it over the whole range."
        return Step(text, implication(statement.given, claim), "sympy")
    return None


def _stays_above(function: Any, t: Any, or_zero: bool, derivatives: int = 2) -> bool:
    """Whether it is positive for t from 0 to 1, or starts from 0 or more and then rises."""
    smooth = all(isinstance(each, sp.log | sp.exp) for each in function.atoms(sp.Function))
    if derivatives and smooth and not function.has(sp.Max, sp.Min):
        start = sp.expand_log(function.subs(t, 0))
        if start.is_nonnegative and is_continuous(function, Span(t)):
            slope = sp.factor(function.diff(t))
            if _stays_above(slope, t, or_zero, derivatives - 1):
                return True
    return is_positive(function, Span(t), or_zero)
