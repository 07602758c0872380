"""From a statement in sympy to the formulas that must be shown impossible."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import factorial
from typing import Any

import sympy as sp
from flint import fmpq
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.matexpr import MatrixElement

from labelnoise.theory.prover.kernel.formulas import (
    FALSE,
    TRUE,
    Formula,
    Range,
    Variable,
    all_of,
    any_of,
    conjuncts,
    for_each,
    has_sign,
    in_range,
    own_variable,
)
from labelnoise.theory.prover.kernel.functions import (
    Pi,
    Unknown,
    absolute,
    choice,
    defined,
    exp,
    floor,
    largest,
    log,
    power,
    power_is_real,
)
from labelnoise.theory.prover.kernel.sums import length, may_be_empty, temporary_index, total
from labelnoise.theory.prover.kernel.terms import (
    ANY_SIGN,
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Atom,
    Signs,
    Term,
    TooLargeError,
    Undefined,
    as_term,
    sum_of,
    times,
)
from labelnoise.theory.prover.statement import Limits, Statement, UnsupportedError, declared

Bound = Mapping[Any, Term]
"""The values of the indices that are being run over."""
Needs = list[Formula]
"""Gathers what is so wherever an expression is defined."""

ZERO_TERM, ONE = as_term(0), as_term(1)
RELATIONS = {
    "==": ZERO,
    "!=": NONZERO,
    ">": POSITIVE,
    ">=": NONNEGATIVE,
    "<": NEGATIVE,
    "<=": NONPOSITIVE,
}
_DECLARED_SIGNS = {
    "zero": ZERO,
    "positive": POSITIVE,
    "negative": NEGATIVE,
    "nonnegative": NONNEGATIVE,
    "nonpositive": NONPOSITIVE,
}
_TRAITS = ("integer", "even", "odd", "prime")
_OPERATIONS: dict[Any, Any] = {
    sp.Add: lambda *terms: sum_of(terms),
    sp.Mul: lambda *terms: times(terms),
    sp.Pow: power,
    sp.exp: exp,
    sp.log: log,
    sp.Abs: absolute,
    sp.Max: lambda *terms: largest(terms),
    sp.Min: lambda *terms: -largest(-each for each in terms),
    sp.floor: floor,
    sp.ceiling: lambda x: -floor(-x),
    sp.Mod: lambda x, y: x - y * floor(x / y),
    sp.sign: lambda x: _indicator(x, POSITIVE) - _indicator(x, NEGATIVE),
    sp.Heaviside: lambda x, at_zero: _indicator(x, POSITIVE) + _indicator(x, ZERO) * at_zero,
    sp.KroneckerDelta: lambda i, j: _indicator(i - j, ZERO),
    sp.sinh: lambda x: (exp(x) - exp(-x)) / 2,
    sp.cosh: lambda x: (exp(x) + exp(-x)) / 2,
    sp.tanh: lambda x: 1 - as_term(2) / (exp(x * 2) + 1),
    sp.re: lambda x: x,
    sp.im: lambda _: ZERO_TERM,
    sp.conjugate: lambda x: x,
}
_DOMAINS: dict[Any, Callable[..., Formula]] = {
    sp.Pow: power_is_real,
    sp.log: lambda x: has_sign(x, POSITIVE),
    sp.Mod: lambda _, y: has_sign(y, NONZERO),
}
_MOST_WAYS = 16
_MOST_NODES = 30_000
LARGEST_INVERSE = 4


@dataclass(frozen=True)
class Way:
    """One way for the claim to fail: `needs` and `context` are true, and `goal` is false."""

    needs: Formula
    goal: Formula
    context: Formula = TRUE

    @property
    def conditions(self) -> Formula:
        return self.needs & self.context


class Translation:
    """`sizes` gives numbers to some sizes, and ranges up to `longest` are written out."""

    def __init__(
        self, statement: Statement, sizes: Mapping[Any, int] | None = None, longest: int = 0
    ) -> None:
        self.statement, self.sizes, self.longest = statement, sizes or {}, longest
        self.subjects: list[Atom] = []
        """What stands alone on one side of an assumed equation."""
        self._known: dict[Any, tuple[Term, Needs]] = {}
        self._witnesses = 0

    @cached_property
    def classes(self) -> dict[Atom, tuple[Range, ...]]:
        named = self.statement.classes.items()
        return {self.symbol(symbol).atoms[0]: self.ranges(limits) for symbol, limits in named}

    @cached_property
    def assumptions(self) -> Formula:
        parts = [
            has_sign(self.symbol(size) - least, NONNEGATIVE)
            for size, least in self.statement.least_sizes.items()
        ]
        for index, ranges in self.classes.items():
            members = self.members_of(ranges)
            parts.append(in_range(index.term, ranges))
            if members is not None:
                parts.append(any_of(has_sign(index.term - each, ZERO) for each in members))
        for given in self.statement.given:
            parts.append(self._at_each(given, self.statement.free_indices(given), {}))
        return all_of(parts)

    @cached_property
    def ways(self) -> list[Way]:
        return self._ways(self.statement.claim, False)

    def ranges(self, limits: tuple[Limits, ...]) -> tuple[Range, ...]:
        return tuple((self.term(low, {}, []), self.term(high, {}, [])) for low, high in limits)

    def members(self, each: Range) -> list[tuple[Term, Term]] | None:
        """The values of an index and how often each counts, if its range is to be written out."""
        count = length(each).number
        if count is None or count > self.longest:
            return None
        return [(each[0] + step, ONE) for step in range(int(count.floor()))]

    def members_of(self, ranges: tuple[Range, ...]) -> list[Term] | None:
        found = [self.members(each) for each in ranges]
        if None in found:
            return None
        return list(dict.fromkeys(value for each in found for value, _ in each or ()))

    def _at_each(self, given: Any, free: list[Any], bound: Bound) -> Formula:
        if not free:
            return self.formula(given, True, bound)
        return self._for_each(
            self.ranges(self.statement.running[free[0]]),
            lambda value: self._at_each(given, free[1:], {**bound, free[0]: value}),
        )

    def _for_each(self, ranges: tuple[Range, ...], body: Callable[[Term], Formula]) -> Formula:
        if (members := self.members_of(ranges)) is not None:
            return all_of(map(body, members))
        index = temporary_index()
        return for_each(index, ranges, body(index.term))

    def _ways(self, node: Any, truth: bool) -> list[Way]:
        if node.is_Relational and not node.lhs.is_Matrix:
            needs: Needs = []
            return [Way(goal=~self._plain(node, truth, {}, needs), needs=all_of(needs))]
        if isinstance(node, sp.Eq) and not truth:
            needs = []
            inside, differ = self._differing_entry(node, {}, needs)
            return [Way(all_of(needs), ~differ, inside)]
        if connected := _connected(node, truth):
            join, parts = connected
            ways = [self._ways(*part) for part in parts]
            if join is any_of:
                return [way for each in ways for way in each]
            if sp.prod(map(len, ways)) <= _MOST_WAYS:
                return [
                    Way(
                        all_of(x.needs for x in chosen),
                        any_of(x.goal for x in chosen),
                        all_of(x.context for x in chosen),
                    )
                    for chosen in product(*ways)
                ]
        return [Way(TRUE, FALSE, self.formula(node, truth, {}))]

    def formula(self, node: Any, truth: bool, bound: Bound, plain: bool = False) -> Formula:
        """That the node has this truth value. If `plain`, its being defined is left out."""
        if node in (sp.true, sp.false):
            return TRUE if bool(node) == truth else FALSE
        if connected := _connected(node, truth):
            return connected[0](self.formula(*part, bound, plain) for part in connected[1])
        if not node.is_Relational or (plain and node.lhs.is_Matrix):
            raise UnsupportedError(str(node))
        needs: Needs = []
        relation = self._plain(node, truth, bound, needs)
        return relation if plain else all_of([*needs, relation])

    def _plain(self, node: Any, truth: bool, bound: Bound, needs: Needs) -> Formula:
        signs = RELATIONS[node.rel_op] if truth else ANY_SIGN - RELATIONS[node.rel_op]
        if node.lhs.is_Matrix or node.rhs.is_Matrix:
            return self._of_matrices(node, signs, bound, needs)
        left, right = (self.term(side, bound, needs) for side in node.args)
        if signs == ZERO:
            self.subjects += [side.atom for side in (left, right) if side.atom]
        return has_sign(left - right, signs)

    def _of_matrices(self, node: Any, signs: Signs, bound: Bound, needs: Needs) -> Formula:
        if signs == NONZERO and not bound:
            return all_of(self._differing_entry(node, bound, needs))
        if signs != ZERO or not (node.lhs.is_Matrix and node.rhs.is_Matrix):
            raise UnsupportedError(str(node))
        if node.lhs.is_square and self.statement.find(sp.Determinant) and not (bound or self.sizes):
            with suppress(UnsupportedError):
                first, second = (self.determinant(each, bound, []) for each in node.args)
                needs.append(has_sign(first - second, ZERO))
        rows, columns = (self.side(each, bound) for each in node.lhs.shape)

        def equal(i: Term, j: Term) -> Formula:
            own: Needs = []
            left, right = (self.entry(side, i, j, bound, own) for side in node.args)
            self.subjects += [side.atom for side in (left, right) if side.atom]
            return all_of([*own, has_sign(left - right, ZERO)])

        return self._for_each((rows,), lambda i: self._for_each((columns,), lambda j: equal(i, j)))

    def _differing_entry(self, node: Any, bound: Bound, needs: Needs) -> tuple[Formula, Formula]:
        """That some row and column are in range, and that the two matrices differ there."""
        if not (node.lhs.is_Matrix and node.rhs.is_Matrix):
            raise UnsupportedError(str(node))
        inside, places = TRUE, []
        for side in (self.side(each, bound) for each in node.lhs.shape):
            if (members := self.members_of((side,))) is None:
                self._witnesses += 1
                index = own_variable(f"place {self._witnesses}")
                inside, members = inside & in_range(index.term, [side]), [index.term]
            places.append(members)
        gaps = (
            self.entry(node.lhs, i, j, bound, needs) - self.entry(node.rhs, i, j, bound, needs)
            for i, j in product(*places)
        )
        return inside, any_of([has_sign(gap, NONZERO) for gap in gaps])

    def symbol(self, node: Any) -> Term:
        if node in self.sizes:
            return as_term(self.sizes[node])
        signs, traits = _nature(node)
        if node in self.statement.least_sizes and (least := self.statement.least_sizes[node]) >= 0:
            signs &= POSITIVE if least else NONNEGATIVE
        traits |= {"integer"} if self.statement.is_whole(node) else set()
        return Variable(str(node), signs or ANY_SIGN, traits).term

    def term(self, node: Any, bound: Bound, needs: Needs) -> Term:
        key = (node, *bound.items())
        if key not in self._known:
            if len(self._known) > _MOST_NODES:
                raise TooLargeError
            own: Needs = []
            self._known[key] = self._term(node, bound, own), list(dict.fromkeys(own))
        needs += self._known[key][1]
        return self._known[key][0]

    def _term(self, node: Any, bound: Bound, needs: Needs) -> Term:
        if node.is_Rational:
            return as_term(fmpq(node.p, node.q))
        if isinstance(node, sp.Symbol):
            return bound[node] if node in bound else self.symbol(node)
        if node in (sp.E, sp.pi):
            return exp(ONE) if node is sp.E else Pi().term
        if isinstance(node, sp.Sum):
            return self._sum(node.function, node.limits, bound, needs)
        if isinstance(node, sp.Piecewise):
            return self._piecewise(node.args, bound, needs)
        if isinstance(node, MatrixElement | sp.Trace | sp.Determinant):
            return self._from_matrix(node, bound, needs)
        if node.is_Matrix or not (node.is_Function or node.is_Indexed or node.func in _OPERATIONS):
            raise UnsupportedError(str(node))
        args = [self.term(each, bound, needs) for each in node.args[int(node.is_Indexed) :]]
        if isinstance(node, sp.Indexed | AppliedUndef):
            name = f"{node.base}[]" if node.is_Indexed else f"{node.func}()"
            return Unknown(name, args, *_nature(node)).term
        if node.func in _DOMAINS:
            needs.append(_DOMAINS[node.func](*args))
        if node.func in _OPERATIONS:
            return _OPERATIONS[node.func](*args)
        return _other_function(node.func, args)

    def over(self, each: Range, body: Callable[[Term, Needs], Term], needs: Needs) -> Term:
        """The sum of `body` over a range."""
        if not (each[0].is_whole and each[1].is_whole):
            raise UnsupportedError("a sum whose limits need not be whole numbers")
        needs.append(has_sign(length(each), NONNEGATIVE))
        if (members := self.members(each)) is not None:
            return sum_of([body(value, needs) * weight for value, weight in members])
        index, inside = temporary_index(), list[Formula]()
        summand = body(index.term, inside)
        needs.append(for_each(index, [each], all_of(inside)))
        found = total(summand, [(index, each)])
        if may_be_empty(each) and not all_of(inside) == TRUE == defined(summand):
            return choice(has_sign(length(each), POSITIVE), found, ZERO_TERM)
        return found

    def _sum(self, summand: Any, limits: Any, bound: Bound, needs: Needs) -> Term:
        if not limits:
            return self.term(summand, bound, needs)
        index, low, high = limits[-1]
        return self.over(
            (self.term(low, bound, needs), self.term(high, bound, needs)),
            lambda value, inside: self._sum(summand, limits[:-1], {**bound, index: value}, inside),
            needs,
        )

    def _piecewise(self, branches: Any, bound: Bound, needs: Needs) -> Term:
        """A branch need only be defined where it is taken."""
        if not branches:
            needs.append(FALSE)
            return Undefined().term
        value, condition = branches[0]
        taken = self.formula(condition, True, bound, plain=True)
        either = [self.formula(condition, truth, bound) for truth in (True, False)]
        if either != [taken, ~taken]:
            shared = [each for each in conjuncts(either[0]) if each in conjuncts(either[1])]
            needs += [*shared, any_of(either)] if not condition.is_Relational else shared
        here, later = list[Formula](), list[Formula]()
        first = ZERO_TERM if taken == FALSE else self.term(value, bound, here)
        second = ZERO_TERM if taken == TRUE else self._piecewise(branches[1:], bound, later)
        needs += [~taken | all_of(here), taken | all_of(later)]
        return choice(taken, first, second)

    def side(self, size: Any, bound: Bound) -> Range:
        return ZERO_TERM, self.term(sp.sympify(size, strict=True), bound, []) - 1

    def _from_matrix(self, node: Any, bound: Bound, needs: Needs) -> Term:
        matrix = node.args[0]
        sides = [self.side(each, bound) for each in matrix.shape]
        if isinstance(node, sp.Determinant):
            return self.determinant(matrix, bound, needs)
        if isinstance(node, sp.Trace):
            return self.over(sides[0], lambda i, own: self.entry(matrix, i, i, bound, own), needs)
        i, j = (self.term(each, bound, needs) for each in node.args[1:])
        if not (i.is_whole and j.is_whole):
            raise UnsupportedError(str(node))
        needs += [in_range(i, sides[:1]), in_range(j, sides[1:])]
        return self.entry(matrix, i, j, bound, needs)

    def entry(self, matrix: Any, i: Term, j: Term, bound: Bound, needs: Needs) -> Term:
        def of(part: Any, row: Term = i, column: Term = j) -> Term:
            return self.entry(part, row, column, bound, needs)

        match matrix:
            case sp.MatrixSymbol():
                return Unknown(f"{matrix.name}[,]", [i, j]).term
            case sp.Identity():
                return _indicator(i - j, ZERO)
            case sp.ZeroMatrix() | sp.OneMatrix():
                return as_term(int(isinstance(matrix, sp.OneMatrix)))
            case sp.Transpose():
                return of(matrix.arg, j, i)
            case sp.MatAdd():
                return sum_of(list(map(of, matrix.args)))
            case sp.HadamardProduct():
                return times(map(of, matrix.args))
            case sp.MatMul():
                scalars = [self.term(x, bound, needs) for x in matrix.args if not x.is_Matrix]
                factors = [each for each in matrix.args if each.is_Matrix]
                return times([*scalars, self._of_product(factors, i, j, bound, needs)])
            case sp.MatPow() if matrix.exp == -1:
                return self._of_inverse(matrix.base, i, j, bound, needs)
            case sp.MatPow() if matrix.exp.is_Integer and 0 < abs(matrix.exp) < 9:
                factor = matrix.base if matrix.exp > 0 else sp.Inverse(matrix.base)
                return self._of_product([factor] * abs(int(matrix.exp)), i, j, bound, needs)
            case sp.MatrixBase():
                return _picked(i, j, matrix.shape, lambda *at: self.term(matrix[at], bound, needs))
        raise UnsupportedError(str(matrix))

    def _of_product(self, factors: list[Any], i: Term, j: Term, bound: Bound, needs: Needs) -> Term:
        if len(factors) == 1:
            return self.entry(factors[0], i, j, bound, needs)

        def term(k: Term, own: Needs) -> Term:
            first = self.entry(factors[0], i, k, bound, own)
            return first * self._of_product(factors[1:], k, j, bound, own)

        return self.over(self.side(factors[0].cols, bound), term, needs)

    def _rows(self, matrix: Any, bound: Bound, needs: Needs) -> list[list[Term]] | None:
        size = length(self.side(matrix.rows, bound)).number
        if size is None or size > LARGEST_INVERSE:
            return None
        places = [as_term(each) for each in range(int(size))]
        return [[self.entry(matrix, i, j, bound, needs) for j in places] for i in places]

    def _of_inverse(self, matrix: Any, i: Term, j: Term, bound: Bound, needs: Needs) -> Term:
        determinant = self.determinant(matrix, bound, needs)
        needs.append(has_sign(determinant, NONZERO))
        if (rows := self._rows(matrix, bound, needs)) is None:
            return Unknown(f"inverse {_name(matrix, bound)}", [i, j]).term
        cofactor = _picked(j, i, (len(rows), len(rows)), lambda *at: _cofactor(rows, *at))
        return cofactor / determinant

    def determinant(self, matrix: Any, bound: Bound, needs: Needs) -> Term:
        if (rows := self._rows(matrix, bound, needs)) is not None:
            return _determinant(rows)
        if isinstance(matrix, sp.Transpose):
            return self.determinant(matrix.arg, bound, needs)
        if isinstance(matrix, sp.MatPow) and matrix.exp.is_Integer:
            base = self.determinant(matrix.base, bound, needs)
            needs.append(power_is_real(base, as_term(int(matrix.exp))))
            return base ** int(matrix.exp)
        if isinstance(matrix, sp.MatMul) and all(x.is_Matrix and x.is_square for x in matrix.args):
            return times([self.determinant(each, bound, needs) for each in matrix.args])
        if isinstance(matrix, sp.Identity):
            return ONE
        return Unknown(f"det {_name(matrix, bound)}", []).term


def unknown_functions(statement: Statement) -> list[Any]:
    """sympy's functions that stand in the statement, of which the rules know nothing."""
    known = (AppliedUndef, sp.Piecewise, sp.logic.boolalg.BooleanFunction, *_OPERATIONS)
    return [each for each in statement.nodes if each.is_Function and not isinstance(each, known)]


def _connected(node: Any, truth: bool) -> tuple[Any, list[tuple[Any, bool]]] | None:
    """How a connective with this truth value joins its parts, and the truth value of each."""
    every, some = (all_of, any_of) if truth else (any_of, all_of)
    match node:
        case sp.Not():
            return all_of, [(node.args[0], not truth)]
        case sp.And() | sp.Or():
            return every if isinstance(node, sp.And) else some, [(x, truth) for x in node.args]
        case sp.Implies():
            return some, [(node.args[0], not truth), (node.args[1], truth)]
        case sp.Equivalent():
            pairs = zip(node.args, node.args[1:] + node.args[:1], strict=True)
            return every, [(sp.Implies(*pair, evaluate=False), truth) for pair in pairs]
        case sp.Xor() if len(node.args) == 2:
            return all_of, [(sp.Equivalent(*node.args, evaluate=False), not truth)]
        case sp.ITE():
            test, first, second = node.args
            cases = sp.Implies(test, first, evaluate=False), sp.Or(test, second, evaluate=False)
            return every, [(each, truth) for each in cases]
    return None


def _nature(node: Any) -> tuple[Signs, set[str]]:
    known, signs = declared(node), ANY_SIGN
    for word, meant in _DECLARED_SIGNS.items():
        if word in known:
            signs &= meant if known[word] else ANY_SIGN - meant
    return signs or ANY_SIGN, {word for word in _TRAITS if known.get(word)}


def _indicator(term: Term, signs: Signs) -> Term:
    return choice(has_sign(term, signs), ONE, ZERO_TERM)


def _other_function(function: Any, args: list[Term]) -> Term:
    """A binomial or a factorial of a small whole number is worked out, and the rest are unknown."""
    count = args[-1].number if args else None
    if count is not None and count.q == 1 and 0 <= count <= 200:
        if function is sp.factorial:
            return as_term(factorial(int(count)))
        if function is sp.binomial:
            return times(args[0] - step for step in range(int(count))) / factorial(int(count))
    return Unknown(f"sympy {function.__name__}", args).term


def _name(matrix: Any, bound: Bound) -> str:
    """What identifies a matrix that is not looked into."""
    if matrix.free_symbols & set(bound):
        raise UnsupportedError(f"{matrix}, which changes with an index")
    return str(matrix)


def _picked(i: Term, j: Term, shape: Any, entry: Callable[[int, int], Term]) -> Term:
    places = product(*map(range, shape))
    weights = {at: _indicator(i - at[0], ZERO) * _indicator(j - at[1], ZERO) for at in places}
    return sum_of([weight * entry(*at) for at, weight in weights.items() if weight.monomials])


def _determinant(rows: list[list[Term]]) -> Term:
    if not rows:
        return ONE
    return sum_of(entry * _cofactor(rows, 0, j) for j, entry in enumerate(rows[0]))


def _cofactor(rows: list[list[Term]], i: int, j: int) -> Term:
    minor = [row[:j] + row[j + 1 :] for row in rows[:i] + rows[i + 1 :]]
    return _determinant(minor) * (-1) ** (i + j)
