"""Rigorous bounds on sympy expressions. Each end is rounded outwards in Arb's ball arithmetic."""

import math
import operator
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from functools import reduce
from typing import Any

import sympy as sp
from flint import arb, ctx, fmpq

BITS = 128
# Past this, an exponential is bounded by 0 or infinity, since its digits would take too long.
_LARGEST_EXPONENT = arb(10**9)
_INFINITY, _MINUS_INFINITY, _ZERO, _ONE = arb.pos_inf(), arb.neg_inf(), arb(0), arb(1)

_AS_IT_IS = nullcontext()

Box = Mapping[Any, Any]
"""For each symbol an exact number, or a pair (low, high) whose ends may be infinite."""


@dataclass(eq=False, slots=True)
class Enclosure:
    """The real numbers from `a` to `b`. A ball would be too wide for that, so both are exact."""

    a: arb
    b: arb
    bits: int = BITS

    def __contains__(self, value: Any) -> bool:
        return bool(self.a <= value <= self.b)

    def __neg__(self) -> "Enclosure":
        return Enclosure(self.b.neg(exact=True), self.a.neg(exact=True), self.bits)

    def __abs__(self) -> "Enclosure":
        mirrored = -self
        return Enclosure(max(self.a, mirrored.a, _ZERO), max(self.b, mirrored.b), self.bits)

    def __add__(self, other: Any) -> "Enclosure":
        other = _as_enclosure(other, self.bits)
        with _precision(bits := max(self.bits, other.bits)):
            return Enclosure(_below(self.a + other.a), _above(self.b + other.b), bits)

    def __sub__(self, other: Any) -> "Enclosure":
        return self + -_as_enclosure(other, self.bits)

    def __rsub__(self, other: Any) -> "Enclosure":
        return -self + other

    def __mul__(self, other: Any) -> "Enclosure":
        other = _as_enclosure(other, self.bits)
        with _precision(bits := max(self.bits, other.bits)):
            if self.a > _ZERO and other.a > _ZERO:
                return Enclosure(_below(self.a * other.a), _above(self.b * other.b), bits)
            # An infinite end is not reached, so 0 times it is 0.
            corners = [
                _ZERO if x.is_zero() or y.is_zero() else x * y
                for x in (self.a, self.b)
                for y in (other.a, other.b)
            ]
            return Enclosure(min(map(_below, corners)), max(map(_above, corners)), bits)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Any) -> "Enclosure":
        return self * _as_enclosure(other, self.bits) ** -1

    def __pow__(self, count: int) -> "Enclosure":
        if count >= 0:
            return (self if count % 2 else abs(self)).rising(
                lambda x: x**count, keeps_infinity=True
            )
        base = self**-count
        if base.a < 0 < base.b or base.a == base.b == 0:
            return Enclosure(_MINUS_INFINITY, _INFINITY, self.bits)
        if base.a < 0:
            return -((-base) ** -1)
        with _precision(self.bits):
            low = _below(1 / base.b) if base.b.is_finite() else _ZERO
            return Enclosure(low, _above(1 / base.a), self.bits)

    def rising(self, function: Callable[[arb], arb], keeps_infinity: bool = False) -> "Enclosure":
        with _precision(self.bits):
            a, b = (
                x if keeps_infinity and not x.is_finite() else function(x) for x in (self.a, self.b)
            )
            return Enclosure(_below(a), _above(b), self.bits)

    def exp(self) -> "Enclosure":
        limit = _LARGEST_EXPONENT
        inner = Enclosure(min(self.a, limit), max(self.b, -limit), self.bits).rising(arb.exp)
        low = _ZERO if self.a < -limit else inner.a
        return Enclosure(low, _INFINITY if self.b > limit else inner.b, self.bits)

    def log(self) -> "Enclosure":
        """Of its positive part."""
        return self.rising(arb.log, keeps_infinity=True)


def _precision(bits: int) -> Any:
    return _AS_IT_IS if ctx.prec == bits else ctx.workprec(bits)


def _below(ball: arb) -> arb:
    return ball.lower() if ball.is_finite() else _MINUS_INFINITY if not ball > 0 else ball


def _above(ball: arb) -> arb:
    return ball.upper() if ball.is_finite() else _INFINITY if not ball < 0 else ball


def _as_enclosure(value: Any, bits: int) -> Enclosure:
    if isinstance(value, Enclosure):
        return value
    if isinstance(value, sp.Basic) and not value.is_Rational:
        return enclose(value, bits=bits)
    with _precision(bits):
        is_fraction = hasattr(value, "denominator")
        ball = arb(fmpq(int(value.numerator), int(value.denominator)) if is_fraction else value)
        return Enclosure(_below(ball), _above(ball), bits)


def enclose(expression: Any, box: Box | None = None, bits: int = BITS) -> Enclosure:
    """An interval that holds every real value taken on the box."""
    with _precision(bits):
        return _Evaluation(box or {}, bits).of(sp.sympify(expression, strict=True))


def is_finite(interval: Enclosure) -> bool:
    return interval.a.is_finite() and interval.b.is_finite()


def float_below(end: arb) -> float:
    near = float(end)
    return near if near <= end else math.nextafter(near, -math.inf)


def digits(interval: Enclosure, count: int = 6) -> str:
    """The midpoint as text, even where a float would overflow."""
    with _precision(interval.bits):
        middle = ((interval.a + interval.b) / 2).mid()
    if not middle.is_finite() or middle.is_zero():
        return str(float(middle)).removesuffix(".0")
    value = Decimal(middle.str(count, radius=False)).normalize(
        Context(Emax=MAX_EMAX, Emin=MIN_EMIN)
    )
    return f"{value:f}" if -6 < value.adjusted() < count else f"{value:e}"


class _Evaluation:
    def __init__(self, box: Box, bits: int) -> None:
        self.bits, self.known = bits, dict[Any, Enclosure]()
        self.anything = Enclosure(_MINUS_INFINITY, _INFINITY, bits)
        for symbol, ends in box.items():
            pair = ends if isinstance(ends, tuple) else (ends,)
            values = [_as_enclosure(each, bits) for each in pair]
            self.known[symbol] = Enclosure(values[0].a, values[-1].b, bits)

    def of(self, node: Any) -> Enclosure:
        if (found := self.known.get(node)) is None:
            found = self.known[node] = self._evaluate(node)
        return found

    def _evaluate(self, node: Any) -> Enclosure:
        if node.is_Rational:
            return _as_enclosure(node, self.bits)
        if node is sp.E:
            return _as_enclosure(1, self.bits).exp()
        if node.is_Mul:
            return self._product(list(node.args))
        if not (node.is_Add or node.is_Pow or node.func in _FUNCTIONS):
            return self.anything
        values = [self.of(argument) for argument in node.args]
        if node.is_Add:
            return reduce(operator.add, values)
        if not node.is_Pow:
            return _FUNCTIONS[node.func](*values)
        base, exponent = values
        if node.exp.is_Integer:
            return base ** int(node.exp)
        # A negative base has real powers wherever the exponent is whole.
        if base.a < 0 and not node.exp.is_Rational:
            return self.anything
        return (exponent * base.log()).exp()

    def _product(self, factors: list[Any]) -> Enclosure:
        """Next to 0, x^a log(x)^n is monotonic, where factor by factor it is 0 times infinity."""
        values = {factor: self.of(factor) for factor in factors}
        if len(values) < len(factors) or all(map(is_finite, values.values())):
            return reduce(operator.mul, map(self.of, factors))
        powers = {factor.as_base_exp()[0]: factor for factor in factors}
        for x in [base for base in powers if base.is_Symbol and sp.log(base) in powers]:
            pair = powers[x], powers[sp.log(x)]
            a, n = (factor.as_base_exp()[1] for factor in pair)
            if not (a.is_Rational and n.is_Integer and a > 0 and n > 0):
                continue
            if self.of(x).a == 0 and 0 < self.of(x).b < self.of(-n / a).exp().a:
                at_end = _Evaluation({x: self.of(x).b}, self.bits)
                values[pair[0]] = at_end.of(pair[0]) * at_end.of(pair[1])
                values[pair[1]] = Enclosure(_ZERO, _ONE, self.bits)
        return reduce(operator.mul, values.values())


def _extreme(pick: Any) -> Callable[..., Enclosure]:
    return lambda *values: Enclosure(
        pick(each.a for each in values), pick(each.b for each in values), values[0].bits
    )


def _step(x: Enclosure, below: int, at_zero: Enclosure) -> Enclosure:
    ends = [arb(below)] * (x.a < 0) + [at_zero.a, at_zero.b] * (0 in x) + [_ONE] * (x.b > 0)
    return Enclosure(min(ends), max(ends), x.bits)


_FUNCTIONS: dict[Any, Callable[..., Enclosure]] = {
    sp.exp: Enclosure.exp,
    sp.log: Enclosure.log,
    sp.tanh: lambda x: 1 - 2 * (1 + (2 * x).exp()) ** -1,
    sp.Abs: abs,
    sp.Max: _extreme(max),
    sp.Min: _extreme(min),
    sp.sign: lambda x: _step(x, -1, Enclosure(_ZERO, _ZERO)),
    sp.Heaviside: lambda x, at_zero: _step(x, 0, at_zero),
}
