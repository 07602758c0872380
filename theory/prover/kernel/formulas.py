"""Formulas about the signs of terms. One that is true or false is so on defined terms alone."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from labelnoise.theory.prover.kernel.terms import (
    ANY_SIGN,
    NONNEGATIVE,
    Atom,
    SignOf,
    Signs,
    Term,
    plain_signs,
    remembered,
)

Range = tuple[Term, Term]
"""The whole numbers from the first term to the second."""


class Variable(Atom):
    """`traits` are sympy's words for what it is beyond its sign, such as "integer"."""

    name: str
    traits: frozenset[str]

    def __new__(cls, name: str, signs: Signs = ANY_SIGN, traits: Iterable[str] = ()) -> Self:
        variable = super().__new__(cls, label=repr((name, sorted(signs), sorted(traits))))
        variable.name, variable.signs, variable.traits = name, signs, frozenset(traits)
        variable.variables, variable.is_whole = frozenset([variable]), "integer" in variable.traits
        return variable

    def rebuilt(self, args: list[Any], sign_of: SignOf) -> Term:
        return self.term

    def substituted(self, values: Mapping[Atom, Term]) -> Term:
        return values[self]


def own_variable(name: str, whole: bool = True) -> Variable:
    """One of the prover's own. Its trait keeps it apart from a user's symbol of that name."""
    return Variable(name, traits=("own", "integer") if whole else ("own",))


class Formula:
    def terms(self) -> Iterator[Term]:
        return (each.term for each in self.literals())

    def literals(self) -> Iterator["Sign"]:
        raise NotImplementedError

    def mapped(self, change: Callable[["Sign"], "Formula"]) -> "Formula":
        raise NotImplementedError

    def __invert__(self) -> "Formula":
        raise NotImplementedError

    def __or__(self, other: "Formula") -> "Formula":
        return any_of([self, other])

    def __and__(self, other: "Formula") -> "Formula":
        return all_of([self, other])

    @remembered
    def variables(self) -> frozenset[Atom]:
        return frozenset().union(*(each.variables for each in self.terms()))

    @property
    def height(self) -> int:
        return max((each.height for each in self.terms()), default=0)

    def substituted(self, values: Mapping[Atom, Term]) -> "Formula":
        if self.variables.isdisjoint(values):
            return self
        return self.mapped(lambda each: has_sign(each.term.substituted(values), each.signs))


@dataclass(frozen=True)
class Sign(Formula):
    term: Term
    signs: Signs

    def __repr__(self) -> str:
        return f"[{self.term} in {sorted(self.signs)}]"

    def literals(self) -> Iterator["Sign"]:
        yield self

    def mapped(self, change: Callable[["Sign"], Formula]) -> Formula:
        return change(self)

    def __invert__(self) -> Formula:
        return Sign(self.term, ANY_SIGN - self.signs)


@dataclass(frozen=True)
class Joined(Formula):
    parts: tuple[Formula, ...]

    def literals(self) -> Iterator[Sign]:
        return (each for part in self.parts for each in part.literals())

    def mapped(self, change: Callable[[Sign], Formula]) -> Formula:
        return _join(type(self), (each.mapped(change) for each in self.parts))


class All(Joined):
    def __invert__(self) -> Formula:
        return any_of(~each for each in self.parts)


class Some(Joined):
    def __invert__(self) -> Formula:
        return all_of(~each for each in self.parts)


@dataclass(frozen=True)
class Each(Formula):
    """The body holds at every value of the index in any of the ranges. It has no negation."""

    index: Variable
    ranges: tuple[Range, ...]
    body: Formula

    def literals(self) -> Iterator[Sign]:
        return self.body.literals()

    def mapped(self, change: Callable[[Sign], Formula]) -> Formula:
        return for_each(self.index, self.ranges, self.body.mapped(change))

    def at(self, value: Term) -> Formula:
        return self.body.substituted({self.index: value})

    @remembered
    def variables(self) -> frozenset[Atom]:
        ends = (end.variables for each in self.ranges for end in each)
        return (self.body.variables - {self.index}).union(*ends)

    def substituted(self, values: Mapping[Atom, Term]) -> Formula:
        inner = {key: value for key, value in values.items() if key != self.index}
        ranges = [(low.substituted(values), high.substituted(values)) for low, high in self.ranges]
        return for_each(self.index, ranges, self.body.substituted(inner))


TRUE: Formula = All(())
FALSE: Formula = Some(())


def has_sign(term: Term, signs: Signs, sign_of: SignOf = plain_signs) -> Formula:
    possible = sign_of(term)
    if possible <= signs or not possible & signs:
        return TRUE if possible <= signs else FALSE
    lead = term.sorted[-1][1]
    return Sign(term * (1 / lead), signs if lead > 0 else flipped(signs))


def flipped(signs: Signs) -> Signs:
    return frozenset(-each for each in signs)


def in_range(value: Term, ranges: Iterable[Range]) -> Formula:
    return any_of(
        has_sign(value - low, NONNEGATIVE) & has_sign(high - value, NONNEGATIVE)
        for low, high in ranges
    )


def all_of(parts: Iterable[Formula]) -> Formula:
    return _join(All, parts)


def any_of(parts: Iterable[Formula]) -> Formula:
    return _join(Some, parts)


def _join(kind: type[Joined], parts: Iterable[Formula]) -> Formula:
    found: dict[Formula, None] = {}
    for part in parts:
        if isinstance(part, kind):
            found |= dict.fromkeys(part.parts)
        elif isinstance(part, Joined) and not part.parts:
            return part
        else:
            found[part] = None
    return next(iter(found)) if len(found) == 1 else kind(tuple(found))


def conjuncts(formula: Formula) -> tuple[Formula, ...]:
    return formula.parts if isinstance(formula, All) else (formula,)


def for_each(index: Variable, ranges: Iterable[Range], body: Formula) -> Formula:
    """The index is renamed after how many are bound inside, so that none captures another."""
    ranges = tuple(ranges)

    def bound(part: Formula) -> Formula:
        name = own_variable(f"each {_depth(part)}")
        return Each(name, ranges, part.substituted({index: name.term}))

    return all_of(map(bound, conjuncts(body)))


def _depth(formula: Formula) -> int:
    if isinstance(formula, Each):
        return 1 + max(_depth(formula.body), int(formula.index.name.split()[1]))
    return max(map(_depth, formula.parts), default=0) if isinstance(formula, Joined) else 0
