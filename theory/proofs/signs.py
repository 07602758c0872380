"""Proofs about a function of one variable on part of (0, 1): its sign, its bounds, its kinks.

Each function here may fail to find a proof. None of them reports one that does not exist.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from math import inf, prod
from typing import Any

import sympy as sp

from labelnoise.theory.proofs.intervals import Box, enclose, is_finite

KINKS = (sp.Abs, sp.Max, sp.Min, sp.sign, sp.Heaviside)

_MAX_PIECES = 600
_ANY_SIGN = frozenset((-1, 0, 1))


@dataclass(frozen=True)
class Span:
    """The open interval low < symbol < high."""

    symbol: Any
    low: Fraction = Fraction(0)
    high: Fraction = Fraction(1)

    @property
    def box(self) -> Box:
        return {self.symbol: (self.low, self.high)}

    def halves(self) -> tuple["Span", "Span"]:
        # Tails are slow to settle, so a piece that touches 0 shrinks faster.
        cut = (self.low + self.high) / 2 if self.low else self.high / 4
        return Span(self.symbol, self.low, cut), Span(self.symbol, cut, self.high)


def is_positive(expression: Any, span: Span, or_zero: bool = False) -> bool:
    allowed = {0, 1} if or_zero else {1}
    if enclose(expression, {span.symbol: (span.low + span.high) / 2}).b < 0:
        return False
    return any(_signs(each, span) <= allowed for each in _rewritings(expression)) or _by_pieces(
        expression, span, or_zero
    )


def lower_bound(expression: Any, span: Span, others: Box | None = None) -> float | None:
    """A number that the expression never goes below, while other symbols stay in `others`."""
    forms = {expression, sp.expand_mul(expression)}
    pending, bound = [span], inf
    for _ in range(_MAX_PIECES // 4):
        piece = pending.pop()
        low = max(enclose(each, {**(others or {}), **piece.box}).a for each in forms)
        if low > -inf:
            bound = min(bound, float(low))
        else:
            pending += piece.halves()
        if not pending:
            return bound
    return None


def is_continuous(expression: Any, span: Span) -> bool:
    """Nothing in it divides by 0, or takes a logarithm or a root of what is not positive."""
    for node in expression.atoms(sp.log, sp.Pow):
        inner = node.args[0]
        whole_power = node.is_Pow and node.exp.is_Integer
        if (whole_power and node.exp > 0) or is_positive(inner, span):
            continue
        if not (whole_power and is_positive(-inner, span)):
            return False
    return not expression.has(sp.sign, sp.Heaviside)


def without_kinks(expression: Any, span: Span) -> Any:
    """Replace each abs, max and min by its branch, where one branch holds on all of the span."""

    def branch(node: Any) -> Any:
        first = node.args[0]
        if isinstance(node, sp.Max | sp.Min):
            lead = 1 if isinstance(node, sp.Max) else -1
            for each in node.args:
                if all(_signs(lead * (each - other), span) <= {0, 1} for other in node.args):
                    return each
        elif (signs := _signs(first, span)) in ({1}, {-1}):
            (sign,) = signs
            return sign * first if isinstance(node, sp.Abs) else node.func(sign)
        return node

    return expression.replace(lambda node: isinstance(node, KINKS), branch)


def _rewritings(expression: Any) -> Iterator[Any]:
    yield expression
    numerator, denominator = sp.fraction(sp.together(expression))
    yield numerator / denominator
    yield sp.factor_terms(sp.expand(numerator)) / denominator


def _signs(node: Any, span: Span, by_slope: bool = True) -> frozenset[int]:
    """The signs that the expression may take, from its range and from its parts' signs."""
    value = enclose(node, span.box)
    seen = {-1: value.a < 0, 0: value.a <= 0 <= value.b, 1: value.b > 0}
    signs = frozenset(sign for sign, possible in seen.items() if possible)
    if len(signs) == 1:
        return signs
    signs &= _signs_of_parts(node, span, by_slope)
    # A function that never changes sign and has no flat point can be 0 only at an end.
    if by_slope and node.is_Add and signs in ({0, 1}, {0, -1}) and not node.has(*KINKS):
        return signs - {0} if 0 not in _signs(node.diff(span.symbol), span, False) else signs
    return signs


def _signs_of_parts(node: Any, span: Span, by_slope: bool) -> frozenset[int]:
    if node == span.symbol or isinstance(node, sp.exp):
        return frozenset([1])
    if isinstance(node, sp.log):
        return _signs(node.args[0] - 1, span, by_slope)
    if node.is_Pow:
        base = _signs(node.base, span, by_slope)
        if node.exp.is_Integer:
            return frozenset(sign ** abs(int(node.exp)) for sign in base)
        return base if base == {1} else _ANY_SIGN
    if not (node.is_Add or node.is_Mul):
        return _ANY_SIGN
    parts = [_signs(each, span, by_slope) for each in node.args]
    signs = parts.pop()
    for part in parts:
        pairs = list(product(signs, part))
        if node.is_Add and any(prod(pair) < 0 for pair in pairs):
            return _ANY_SIGN
        signs = frozenset(a * b if node.is_Mul else a or b for a, b in pairs)
    return signs


def _by_pieces(expression: Any, span: Span, or_zero: bool) -> bool:
    """Bisect. On a piece where the function is monotonic, its lower end decides."""
    x, forms = span.symbol, {expression, sp.expand_mul(expression)}
    slope = expression.diff(x)

    def clears(low: Any) -> bool:
        return bool(low >= 0 if or_zero else low > 0)

    def clears_at(end: Fraction) -> bool:
        if end in (span.low, span.high) and sp.expand(expression.subs(x, end)) == 0:
            return True
        return clears(enclose(expression, {x: end}).a)

    pending = [span]
    for _ in range(_MAX_PIECES):
        piece = pending.pop()
        values = [enclose(each, piece.box) for each in forms]
        if any(value.b < 0 for value in values):
            return False
        if not any(clears(value.a) for value in values):
            rate = enclose(slope, piece.box)
            if not is_finite(rate) or rate.a <= 0 <= rate.b:
                pending += piece.halves()
            elif not clears_at(piece.low if rate.a > 0 else piece.high):
                return False
        if not pending:
            return True
    return False
