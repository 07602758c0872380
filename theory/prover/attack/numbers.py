"""Real numbers: fractions where they can be, and otherwise balls that remember their formula."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import sympy as sp
from flint import arb, fmpq

_MOST_BITS = 20_000
_MOST_OPERATIONS = 600
_LARGE = arb(2) ** 4000
"""sympy is not given a number whose size is beyond this or its reciprocal."""


class NoValueError(Exception):
    """The expression is not a real number here."""


class UnsureError(Exception):
    """The evaluator cannot tell what the value is here."""


@dataclass(frozen=True, eq=False)
class Ball:
    """`formula` gives the same number in sympy, which can tell when two balls are one number."""

    ball: arb
    formula: Callable[[], Any]


Number: TypeAlias = "fmpq | Ball"


def ball_of(number: Number) -> arb:
    return number.ball if isinstance(number, Ball) else arb(number)


def formula_of(number: Number) -> Any:
    if isinstance(number, Ball):
        return number.formula()
    return sp.Rational(int(number.p), int(number.q))


def applied(on_balls: Callable[..., arb], in_sympy: Any, *args: Number) -> Number:
    value = on_balls(*map(ball_of, args))
    if not value.is_finite():
        raise UnsureError
    if value.is_exact() and (value.is_zero() or 2.0**-999 < abs(value) < 2.0**999):
        return value.fmpq()

    def formula() -> Any:
        if not (abs(value) < _LARGE and (value.contains(0) or abs(value) * _LARGE > 1)):
            raise UnsureError
        return in_sympy(*map(formula_of, args))

    return Ball(value, formula)


def add(terms: Sequence[Number]) -> Number:
    balls = [each for each in terms if isinstance(each, Ball)]
    rest = sum((each for each in terms if not isinstance(each, Ball)), fmpq(0))
    return applied(lambda *args: sum(args[1:], args[0]), sp.Add, rest, *balls) if balls else rest


def multiply(factors: Sequence[Number]) -> Number:
    result: Number = fmpq(1)
    for each in factors:
        if isinstance(result, Ball) or isinstance(each, Ball):
            result = each if result == 1 else applied(arb.__mul__, sp.Mul, result, each)
        else:
            result *= each
    return result


def subtract(left: Number, right: Number) -> Number:
    if isinstance(left, Ball) or isinstance(right, Ball):
        return fmpq(0) if left is right else add([left, multiply([fmpq(-1), right])])
    return left - right


def fraction_power(base: fmpq, exponent: fmpq) -> fmpq | None:
    """None if it is irrational, or too long to write out."""
    if base.height_bits() * abs(exponent.p) > _MOST_BITS or exponent.q > 1000:
        return None
    if exponent.q != 1:
        root = fmpq(base.p.root(int(exponent.q)), base.q.root(int(exponent.q)))
        return root ** int(exponent.p) if root ** int(exponent.q) == base else None
    return base ** int(exponent.p)


def is_zero(number: Ball) -> bool:
    """By algebra alone. False only means that this did not show it."""

    def of_primes(value: Any) -> Any:
        if not value.is_Rational or max(value.p, value.q).bit_length() > 400:
            return sp.expand_log(sp.log(value))
        counts = sp.factorrat(value, limit=2**12, use_rho=False, use_pm1=False)
        return sp.Add(*(count * sp.log(prime) for prime, count in counts.items()))

    formula = number.formula()
    if sp.count_ops(formula) > _MOST_OPERATIONS:
        return False
    formula = formula.replace(lambda x: isinstance(x, sp.tanh | sp.cosh | sp.sinh), _in_exp)
    formula = formula.replace(sp.log, of_primes)
    if any(x.base.is_Add and x.exp.is_Rational and abs(x.exp) > 8 for x in formula.atoms(sp.Pow)):
        return formula == 0
    return sp.expand(formula) == 0 or sp.expand(sp.fraction(sp.together(formula))[0]) == 0


def _in_exp(node: Any) -> Any:
    return node.rewrite(sp.exp)
