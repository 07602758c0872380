"""Values from z3 for a statement that is written out at some sizes."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from typing import Any

import sympy as sp
import z3
from flint import fmpq

from labelnoise.theory.prover.kernel.formulas import (
    Range,
    Variable,
    any_of,
    conjuncts,
)
from labelnoise.theory.prover.kernel.functions import Unknown, replaced
from labelnoise.theory.prover.kernel.solver import (
    SIGNS_ONLY,
    TANGENTS_AT_ONE,
    Model,
    OutOfWorkError,
    Query,
    Work,
)
from labelnoise.theory.prover.kernel.terms import Atom, Term, TooLargeError, as_term
from labelnoise.theory.prover.kernel.translation import Translation
from labelnoise.theory.prover.search.sampling import Sample
from labelnoise.theory.prover.statement import Statement

Values = dict[tuple[str, tuple[Any, ...]], Any]
"""For the name of each unknown and its arguments, a sympy number."""

_ROUNDS = 4
_LONGEST = 64
_OPTIMIZING = 2_000_000


class _ThreeKinds(Translation):
    """Long sums in which the first two classes are free, and all the others are like the third."""

    def members(self, each: Range) -> list[tuple[Term, Term]] | None:
        found = super().members(each)
        if found is None or len(found) <= 3:
            return found
        return [*found[:2], (found[2][0], as_term(len(found) - 2))]


def candidates(
    statement: Statement, sizes: Mapping[Any, int], work: Work, failing: bool = True
) -> Iterator[Values]:
    """Values that may meet the assumptions and, if `failing`, break the claim."""
    is_large = any(size > 5 for size in sizes.values())
    with suppress(TooLargeError):
        translation = (_ThreeKinds if is_large else Translation)(statement, sizes, 4 * _LONGEST)
        breaks = any_of(each.conditions & ~each.goal for each in translation.ways)
        if not failing:
            breaks = any_of(each.conditions for each in translation.ways)
        formulas, pins = conjuncts(translation.assumptions & breaks), list[Term]()
        for _ in range(_ROUNDS):
            query = Query(formulas, TANGENTS_AT_ONE, pins)
            if not isinstance(model := query.solve(work), Model):
                return
            sample = Sample.of(query, model)
            yield from _roundings(sample, model)
            if not query.logarithms:
                return
            pins += [each for each in sample.pins(query) if each not in pins]
            sample.search(query, model)
            if sample.fails:
                yield _values({atom: _exact(x) for atom, x in sample.free.items()})


def lowest_point(expression: Any, given: Any) -> dict[Any, Any] | None:
    """Where z3's optimizer finds a piecewise linear expression least. A proof must confirm it."""
    translation = Translation(Statement(sp.Ge(expression, 0, evaluate=False), (given,)))
    with suppress(OutOfWorkError):
        query = Query(conjuncts(translation.assumptions), SIGNS_ONLY)
        if model := query.lowest(
            translation.term(expression, {}, []), Work(_OPTIMIZING, _OPTIMIZING)
        ):
            atoms = {
                x: translation.symbol(x).atoms[0] for x in translation.statement.find(sp.Symbol)
            }
            return {
                x: _exact(model.rounded(a)) if a in query.names else sp.S.Zero
                for x, a in atoms.items()
            }
    return None


def _roundings(sample: Sample, model: Model) -> Iterator[Values]:
    """Short fractions make the better witness, and an irrational one is the last resort."""
    seen = []
    for limit in (12, 1000, 10**60):
        near = {
            x: Fraction(int(v.p), int(v.q)).limit_denominator(limit) for x, v in sample.free.items()
        }
        if near not in seen:
            seen.append(near)
            yield _values({atom: sp.Rational(value) for atom, value in near.items()})
    if any(z3.is_algebraic_value(model[atom]) for atom in sample.free):
        yield _values({atom: _algebraic(model, atom) for atom in sample.free})


def _exact(value: fmpq) -> Any:
    return sp.Rational(int(value.p), int(value.q))


def _algebraic(model: Model, atom: Atom) -> Any:
    """A root of a quadratic, or of a number. Any other is rounded."""
    near = _exact(model.rounded(atom))
    if not z3.is_algebraic_value(model[atom]):
        return near
    sizes = [sp.Rational(str(each)) for each in model[atom].poly()]
    if len(sizes) == 3:
        root = sp.sqrt(sizes[1] ** 2 - 4 * sizes[0] * sizes[2])
        roots = [(side * root - sizes[1]) / (2 * sizes[2]) for side in (1, -1)]
        return min(roots, key=lambda each: abs(float(each - near)))
    if not any(sizes[1:-1]):
        return sp.sign(near) * abs(sizes[0] / sizes[-1]) ** sp.Rational(1, len(sizes) - 1)
    return near


def _values(numbers: dict[Atom, Any]) -> Values:
    found: Values = {}
    exact = {atom: as_term(fmpq(x.p, x.q)) for atom, x in numbers.items() if x.is_Rational}
    for atom, number in numbers.items():
        if isinstance(atom, Variable) and "own" not in atom.traits:
            found[atom.name, ()] = number
        elif isinstance(atom, Unknown):
            args = [replaced(each, exact).number for each in atom.args]
            if None not in args:
                found.setdefault((atom.name, tuple(args)), number)
    return found
