"""Sums over ranges, split by linearity and named so that equal sums are one atom."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count, permutations
from typing import Any, Self

from labelnoise.theory.prover.kernel.formulas import (
    Formula,
    Range,
    Variable,
    all_of,
    for_each,
    has_sign,
    own_variable,
)
from labelnoise.theory.prover.kernel.functions import Function, defined
from labelnoise.theory.prover.kernel.terms import (
    ANY_SIGN,
    NONNEGATIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Atom,
    SignOf,
    Term,
    plain_signs,
    product_of,
    sum_of,
    times,
)

Limit = tuple[Variable, Range]

_MOST_INDICES = 4
_serial = count()


class Total(Function):
    """The sum of `summand` over all its indices, whose ranges do not depend on each other.

    It is defined only if no range ends more than one before it starts.
    """

    summand: Term
    limits: tuple[Limit, ...]

    def __new__(cls, summand: Term, limits: Sequence[Limit]) -> Self:
        ends = [end for _, each in limits for end in each]
        atom = super().__new__(cls, summand, *ends, label=str(len(limits)))
        atom.summand, atom.limits = summand, tuple(limits)
        atom.variables -= {index for index, _ in limits}
        atom.height += 1
        atom.is_whole = summand.is_whole
        signs = plain_signs(summand) | (ZERO if any(map(may_be_empty, atom.ranges)) else set())
        atom.signs = ANY_SIGN if signs >= NONZERO else signs
        return atom

    @property
    def ranges(self) -> list[Range]:
        return [each for _, each in self.limits]

    def at(self, indices: Iterable[Variable]) -> Term:
        """Its term at these indices."""
        pairs = zip(self.limits, indices, strict=True)
        return self.summand.substituted({bound: index.term for (bound, _), index in pairs})

    def opened(self) -> tuple[Term, list[Limit]]:
        indices = [temporary_index() for _ in self.limits]
        return self.at(indices), list(zip(indices, self.ranges, strict=True))

    def rebuilt(self, args: list[Any], sign_of: SignOf) -> Term:
        raise AssertionError("A sum is opened before its term is changed.")

    def substituted(self, values: Mapping[Atom, Term]) -> Term:
        summand, limits = self.opened()
        return total(
            summand.substituted(values),
            [(k, (low.substituted(values), high.substituted(values))) for k, (low, high) in limits],
        )

    def domain(self) -> Formula:
        summand, limits = self.opened()
        inside = defined(summand)
        for index, each in limits:
            inside = for_each(index, [each], inside)
        ends = [defined(end) for each in self.ranges for end in each]
        return all_of([*ends, *(has_sign(length(x), NONNEGATIVE) for x in self.ranges), inside])


def temporary_index() -> Variable:
    """An index that is used nowhere else, to be bound before anything is compared."""
    return own_variable(f"temporary {next(_serial):012}")


def length(each: Range) -> Term:
    return each[1] - each[0] + 1


def may_be_empty(each: Range) -> bool:
    return plain_signs(length(each)) != POSITIVE


def total(term: Term, limits: Iterable[Limit]) -> Term:
    """The first limit is the innermost.

    Constants leave the sum, so over a range that may be empty the term must be defined everywhere.
    """
    for limit in limits:
        term = sum_of(_of_product(each, limit) * size for each, size in term.monomials.items())
    return term


def _of_product(monomial: Any, limit: Limit) -> Term:
    index, limits = limit[0], [limit]
    constant = product_of(each for each in monomial if index not in each[0].variables)
    factors = []
    for atom, power in (each for each in monomial if index in each[0].variables):
        if (
            isinstance(atom, Total)
            and power in range(1, _MOST_INDICES)
            and len(limits) + power * len(atom.limits) <= _MOST_INDICES
            and not any(index in end.variables for each in atom.ranges for end in each)
        ):
            for summand, inner in (atom.opened() for _ in range(power)):
                factors.append(summand)
                limits += inner
        else:
            factors.append(product_of([(atom, power)]))
    if not factors:
        return constant * length(limit[1])
    return constant * sum_of(_named(product_of(*each), limits) for each in times(factors).sorted)


def _named(summand: Term, limits: list[Limit]) -> Term:
    """Of all orders of the indices, take the one whose text comes first."""
    height = max(summand.height, *(end.height for _, each in limits for end in each))
    names = [own_variable(f"bound {height} {place}") for place in range(len(limits))]
    options = []
    for order in permutations(limits):
        closed = summand.substituted(
            {k: name.term for (k, _), name in zip(order, names, strict=True)}
        )
        if not closed.monomials:
            return closed
        size = closed.sorted[0][1]
        ranges = [each for _, each in order]
        options.append((Total(closed / size, list(zip(names, ranges, strict=True))), size))
    atom, size = min(options)
    return atom.term * size
