"""Rigorous bounds on sympy expressions, by interval arithmetic with outward rounding."""

from collections.abc import Mapping
from functools import cache, reduce
from typing import Any

import sympy as sp
from mpmath import inf, mpf, nstr
from mpmath.ctx_iv import MPIntervalContext

BITS = 128
# Past this, an exponential is bounded by 0 or infinity, since its digits would take too long.
_LARGEST_EXPONENT = 10**9

Box = Mapping[Any, Any]
"""For each symbol an exact number, or a pair (low, high) whose ends may be infinite."""


def enclose(expression: Any, box: Box | None = None, bits: int = BITS) -> Any:
    """An interval, with ends `a` and `b`, that holds every real value taken on the box."""
    return _Evaluation(box or {}, _context(bits)).of(sp.sympify(expression, strict=True))


def is_finite(interval: Any) -> bool:
    return bool(interval.a > -inf and interval.b < inf)


def digits(interval: Any, count: int = 6) -> str:
    """The midpoint as text, even where a float would overflow."""
    return nstr(mpf(interval.mid), count).removesuffix(".0")


@cache
def _context(bits: int) -> Any:
    # mpmath's own context is global, and its precision belongs to whoever else uses it.
    context = MPIntervalContext()
    context.prec = bits
    return context


class _Evaluation:
    def __init__(self, box: Box, context: Any) -> None:
        self.iv, self.known = context, dict[Any, Any]()
        self.anything = context.mpf([-inf, inf])
        for symbol, ends in box.items():
            low, high = map(self._number, ends if isinstance(ends, tuple) else (ends, ends))
            self.known[symbol] = context.mpf([low.a, high.b])

    def of(self, node: Any) -> Any:
        if node not in self.known:
            self.known[node] = self._evaluate(node)
        return self.known[node]

    def _number(self, value: Any) -> Any:
        if isinstance(value, sp.Basic):
            return self.of(value)
        if hasattr(value, "denominator"):
            return self.iv.mpf(value.numerator) / value.denominator
        return self.iv.mpf(value)

    def _evaluate(self, node: Any) -> Any:
        iv = self.iv
        if node.is_Rational:
            return iv.mpf(node.p) / node.q
        if node is sp.E:
            return iv.exp(1)
        if node.is_Mul:
            return self._product(list(node.args))
        values = [self.of(argument) for argument in node.args]
        if node.is_Add:
            return sum(values)
        if node.is_Pow:
            base, exponent = values
            if node.exp.is_Integer:
                return base ** int(node.exp) if node.exp > 0 else 1 / base ** int(-node.exp)
            return self._exp(exponent * self._log(base))
        match type(node):
            case sp.exp:
                return self._exp(*values)
            case sp.log:
                return self._log(*values)
            case sp.tanh:
                return 1 - 2 / (1 + self._exp(2 * values[0]))
            case sp.Abs:
                return abs(*values)
            case sp.Max | sp.Min:
                pick = max if node.func is sp.Max else min
                return iv.mpf([pick(each.a for each in values), pick(each.b for each in values)])
            case sp.sign | sp.Heaviside:
                below = -1 if node.func is sp.sign else 0
                return iv.mpf([1 if values[0].a > 0 else below, below if values[0].b < 0 else 1])
        return self.anything

    def _exp(self, value: Any) -> Any:
        limit = _LARGEST_EXPONENT
        low = 0 if value.a < -limit else self.iv.exp(min(value.a, limit)).a
        high = inf if value.b > limit else self.iv.exp(max(value.b, -limit)).b
        return self.iv.mpf([low, high])

    def _log(self, value: Any) -> Any:
        if value.b <= 0:
            return self.anything
        return self.iv.log(self.iv.mpf([max(value.a, 0), value.b]))

    def _product(self, factors: list[Any]) -> Any:
        """Next to 0, x^a log(x)^n is monotonic, where factor by factor it is 0 times infinity."""
        values = {factor: self.of(factor) for factor in factors}
        powers = {factor.as_base_exp()[0]: factor for factor in factors}
        for x in [base for base in powers if base.is_Symbol and sp.log(base) in powers]:
            pair = powers[x], powers[sp.log(x)]
            a, n = (factor.as_base_exp()[1] for factor in pair)
            if not (a.is_Rational and n.is_Integer and a > 0 and n > 0):
                continue
            if self.of(x).a == 0 and self.of(x).b < self._exp(self.of(-n / a)).a:
                at_end = _Evaluation({x: self.of(x).b}, self.iv)
                values[pair[0]] = at_end.of(pair[0]) * at_end.of(pair[1])
                values[pair[1]] = self.iv.mpf([0, 1])
        return reduce(lambda left, right: left * right, values.values())
