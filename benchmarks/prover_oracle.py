"""Brute force for the fuzzer, in fractions and mpmath. It shares no code with the prover."""

import operator
import random
from fractions import Fraction
from functools import cache
from itertools import product
from math import comb, floor, prod

import mpmath
import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.matexpr import MatrixElement

_COMPARE = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_SMOOTH = {sp.exp: mpmath.exp, sp.tanh: mpmath.tanh, sp.cosh: mpmath.cosh, sp.sinh: mpmath.sinh}
_VALUES = "0 0 0 1 1 1 1/2 1/2 -1 2 1/3 2/3 1/4 3/4 -1/2 -2 3 1/10 9/10 1/1000 7 -5 40 501 1/7"
DIGITS = 120


class Undefined(Exception):
    pass


class TooClose(Exception):
    """Rounding may decide the answer, or the oracle has no rule for it."""


class World:
    """Values by their names in a witness. `draw` gives any that is missing."""

    def __init__(self, values, draw):
        self.values, self.draw = values, draw

    def read(self, name):
        if name not in self.values:
            self.values[name] = self.draw(name)
        return self.values[name]

    def truth(self, node, at):
        if node in (sp.true, sp.false):
            return bool(node)
        if node.is_Relational:
            try:
                if node.lhs.is_Matrix:
                    same = self.matrix(node.lhs, at) == self.matrix(node.rhs, at)
                    return same == isinstance(node, sp.Eq)
                sign = _sign(_sum([self.value(node.lhs, at), -self.value(node.rhs, at)]))
            except Undefined:
                return None
            return getattr(operator, _COMPARE[node.rel_op])(sign, 0)
        parts = [self.truth(each, at) for each in node.args]
        options = product(*((True, False) if each is None else (each,) for each in parts))
        found = {bool(node.func(*each)) for each in options}
        return found.pop() if len(found) == 1 else None

    def matrix(self, node, at):
        def explicit(symbol):
            shape = [int(self.value(each, at)) for each in symbol.shape]
            return sp.Matrix(*shape, lambda i, j: _rational(self.read(f"{symbol}[{i}, {j}]")))

        if not node.is_Matrix:
            return _rational(self.value(node, at))
        if isinstance(node, sp.MatrixSymbol):
            return explicit(node)
        if isinstance(node, sp.Identity | sp.ZeroMatrix):
            shape = [int(self.value(each, at)) for each in node.shape]
            return sp.eye(*shape) * int(isinstance(node, sp.Identity))
        first, *rest = (self.matrix(each, at) for each in node.args)
        if isinstance(node, sp.MatPow):
            if node.exp < 0 and first.det() == 0:
                raise Undefined
            return first**node.exp
        if isinstance(node, sp.Transpose):
            return first.T
        return sum(rest, first) if isinstance(node, sp.MatAdd) else prod(rest, start=first)

    def value(self, node, at):
        if node.is_Rational:
            return Fraction(node.p, node.q)
        if node.is_Symbol:
            return at[node] if node in at else self.read(str(node))
        if node is sp.E or node is sp.pi:
            return +mpmath.e if node is sp.E else +mpmath.pi
        if isinstance(node, sp.Sum):
            *inner, (index, low, high) = node.limits
            body = sp.Sum(node.function, *inner) if inner else node.function
            return _sum([self.value(body, {**at, index: x}) for x in self.span(low, high, at)])
        if isinstance(node, sp.Piecewise):
            for branch, condition in node.args:
                if (taken := self.truth(condition, at)) is not False:
                    if taken:
                        return self.value(branch, at)
                    break
            raise Undefined
        if isinstance(node, sp.Trace | sp.Determinant | MatrixElement):
            matrix = self.matrix(node.args[0], at)
            if isinstance(node, MatrixElement):
                place = [self.value(each, at) for each in node.args[1:]]
                if not all(0 <= i < size for i, size in zip(place, matrix.shape, strict=True)):
                    raise Undefined
                return Fraction(matrix[tuple(map(int, place))])
            return Fraction(matrix.trace() if isinstance(node, sp.Trace) else matrix.det())
        args = [self.value(each, at) for each in node.args[int(node.is_Indexed) :]]
        if node.is_Indexed or isinstance(node, AppliedUndef):
            if not all(isinstance(each, Fraction) for each in args):
                raise TooClose
            inside = ", ".join(map(str, args))
            return self.read(
                f"{node.base}[{inside}]" if node.is_Indexed else f"{node.func}({inside})"
            )
        return _applied(node.func, *args)

    def span(self, low, high, at):
        first, last = int(self.value(low, at)), int(self.value(high, at))
        if last < first - 1:
            raise Undefined
        return [Fraction(each) for each in range(first, last + 1)]


def _rational(value):
    if not isinstance(value, Fraction):
        raise TooClose
    return sp.Rational(value)


def _real(value):
    return mpmath.mpf(value.numerator) / value.denominator if isinstance(value, Fraction) else value


def _sum(terms):
    if all(isinstance(each, Fraction) for each in terms):
        return sum(terms, Fraction(0))
    reals = list(map(_real, terms))
    found = mpmath.fsum(reals)
    if abs(found) < max(map(abs, reals)) * mpmath.mpf(10) ** (20 - DIGITS):
        raise TooClose
    return found


def _sign(value):
    return (value > 0) - (value < 0)


def _power(base, exponent):
    is_whole = isinstance(exponent, Fraction) and exponent.denominator == 1
    if (base < 0 and not isinstance(exponent, Fraction)) or abs(exponent) > 3000:
        raise TooClose
    if (base == 0 and exponent < 0) or (base < 0 and not is_whole):
        raise Undefined
    if base == 0 or exponent == 0:
        return Fraction(exponent == 0)
    return (
        base ** int(exponent) if is_whole else base if base == 1 else _real(base) ** _real(exponent)
    )


def _floor(value):
    if not isinstance(value, Fraction):
        _sum([value, -mpmath.nint(value)])
        if abs(value) > 10**50:
            raise TooClose
    return Fraction(floor(value) if isinstance(value, Fraction) else int(mpmath.floor(value)))


def _applied(function, *args):
    x = args[0]
    if function is sp.Add:
        return _sum(args)
    if function is sp.Mul:
        exact = 0 in args or all(isinstance(each, Fraction) for each in args)
        return Fraction(0) if 0 in args else prod(args if exact else map(_real, args))
    if function is sp.log:
        if x <= 0:
            raise Undefined
        return Fraction(0) if _sum([x, Fraction(-1)]) == 0 else mpmath.log(_real(x))
    if function in _SMOOTH:
        if abs(x) > 100 or 0 < abs(x) < 1e-40:
            raise TooClose
        return Fraction(function(0)) if x == 0 else _SMOOTH[function](_real(x))
    if function in (sp.Max, sp.Min):
        for each in args[1:]:
            x = each if (_sum([each, -x]) > 0) == (function is sp.Max) else x
        return x
    if function is sp.Mod:
        return _sum(
            [
                x,
                -_applied(
                    sp.Mul, args[1], _floor(_applied(sp.Mul, x, _power(args[1], Fraction(-1))))
                ),
            ]
        )
    if function is sp.binomial and all(isinstance(n, Fraction) and n == int(n) >= 0 for n in args):
        return Fraction(comb(*map(int, args)))
    rules = {
        sp.Pow: _power,
        sp.Abs: abs,
        sp.sign: lambda x: Fraction(_sign(x)),
        sp.Heaviside: lambda x, at_zero: Fraction(x > 0) if x else at_zero,
        sp.KroneckerDelta: lambda x, y: Fraction(_sum([x, -y]) == 0),
        sp.floor: _floor,
        sp.ceiling: lambda x: -_floor(-x),
        sp.re: lambda x: x,
        sp.im: lambda _: Fraction(0),
    }
    if function not in rules:
        raise TooClose
    return rules[function](*args)


def verdict(statement, world):
    """True or False where the world meets the assumptions and the claim is defined, else None."""
    for size, least in statement.least_sizes.items():
        if world.read(str(size)) < least:
            return None
    for index, ranges in statement.classes.items():
        if not any(world.read(str(index)) in world.span(*each, {}) for each in ranges):
            return None
    for given in statement.given:
        free = statement.free_indices(given)
        spans = [{x for each in statement.running[k] for x in world.span(*each, {})} for k in free]
        if not all(world.truth(given, dict(zip(free, x, strict=True))) for x in product(*spans)):
            return None
    found = world.truth(statement.claim, {})
    for symbol in statement.find(sp.Symbol):
        value = None if symbol in statement.running else world.read(str(symbol))
        if isinstance(value, Fraction) and not _fits(symbol, value):
            return None
    return found


@cache
def _fits(symbol, value):
    return not sp.failing_assumptions(sp.Rational(value), **symbol.assumptions0)


def confirms(statement, witness):
    """Whether the witness breaks the statement. None if that is too close to call."""
    try:
        values = {name: Fraction(text) for name, text in witness.items() if name != "unknowns"}
    except ValueError:
        return None
    with mpmath.workdps(DIGITS):
        try:
            return verdict(statement, World(values, lambda _: Fraction(1))) is False
        except TooClose:
            return None


def counterexample(statement, seed, trials=24):
    """Values at which the statement is false, from a grid and from its own numbers."""
    rng = random.Random(seed)
    own = [Fraction(each.p, each.q) for each in statement.find(sp.Rational)]
    grid = [*map(Fraction, _VALUES.split()), *own, *(rng.choice(own) / 2 + x / 2 for x in own)]
    whole = {str(x) for x in statement.find(sp.Symbol) if x.is_integer or statement.is_whole(x)}
    for trial in range(trials):
        pool = grid if trial % 2 else [each for each in grid if 0 <= each <= 1]
        pool = pool if trial % 3 else [rng.choice(pool), rng.choice(pool)]
        size = rng.choice([0, 1, 2, 2, 3, 3, 5])

        def draw(name, pool=pool, size=size):
            if name in map(str, statement.classes):
                return Fraction(rng.randrange(size or 1))
            return Fraction(floor(rng.choice(grid))) if name in whole else rng.choice(pool)

        world = World({str(each): Fraction(size) for each in statement.sizes}, draw)
        with mpmath.workdps(DIGITS):
            try:
                _normalize(statement, world)
                if verdict(statement, world) is False:
                    return world.values
            except (TooClose, Undefined):
                continue
    return None


def _normalize(statement, world):
    """Scale each array that is assumed to sum to 1, and solve for what stands alone on the left."""
    for given in (each for each in statement.given if isinstance(each, sp.Eq)):
        free, left = statement.free_indices(given), given.lhs
        for values in product(*(world.span(*statement.running[k][0], {}) for k in free)):
            at = dict(zip(free, values, strict=True))
            if left.is_Symbol and not left.is_Matrix and not statement.is_whole(left):
                world.values[str(left)] = world.value(given.rhs, at)
            elif isinstance(left, sp.Sum) and left.function.is_Indexed and given.rhs == 1:
                entries = World({}, world.read)
                entries.values |= {str(x): world.read(str(x)) for x in statement.sizes}
                if isinstance(whole := entries.value(left, at), Fraction) and whole:
                    world.values |= {x: y / whole for x, y in entries.values.items() if "[" in x}
