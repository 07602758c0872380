"""What is assumed at one place in a proof, and what has been shown there."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from labelnoise.theory.prover.kernel.formulas import (
    FALSE,
    TRUE,
    Each,
    Formula,
    Range,
    Sign,
    Variable,
    all_of,
    conjuncts,
    in_range,
    own_variable,
)
from labelnoise.theory.prover.kernel.functions import Unknown, arguments_of
from labelnoise.theory.prover.kernel.solver import Work
from labelnoise.theory.prover.kernel.terms import ANY_SIGN, Atom, Signs, Term, signs_from

_MOST_INSTANCES = 300


@dataclass(frozen=True)
class Equation:
    """`subject` is `value`, at every value of the indices of the `quantifiers`."""

    quantifiers: tuple[Each, ...]
    subject: Atom
    value: Term
    source: Formula


class Facts:
    """Formulas that are true, and so defined. It is never changed, but for what it remembers.

    Attributes:
        indices: Variables that are known to lie in one of their ranges.
        equations: Those of the formulas that are used to rewrite.
        lemmas: What has been added to the formulas by proof.
        settled: How many of the formulas are in normal form.
        lineage: The facts that this one follows from, itself included.
    """

    def __init__(
        self, formula: Formula, indices: dict[Atom, tuple[Range, ...]], work: Work
    ) -> None:
        self.formulas, self.indices, self.work = conjuncts(formula), indices, work
        self.equations: tuple[Equation, ...] = ()
        self.lemmas: tuple[Theorem, ...] = ()
        self.settled = self.depth = 0
        self.lineage: tuple[Facts, ...] = (self,)
        self._remembered: dict[Any, Any] = {}

    def changed(self, **changes: Any) -> "Facts":
        facts = copy(self)
        vars(facts).update(changes, lineage=(*self.lineage, facts), _remembered={})
        return facts

    def once(self, key: Any, compute: Callable[[], Any]) -> Any:
        if key not in self._remembered:
            self._remembered[key] = compute()
        return self._remembered[key]

    def recalled(self, key: Any) -> Any:
        return self._remembered.get(key)

    def assuming(self, *formulas: Formula) -> "Facts":
        joined = conjuncts(all_of([*self.formulas, *formulas]))
        settled = self.settled if joined[: len(self.formulas)] == self.formulas else 0
        return self if joined == self.formulas else self.changed(formulas=joined, settled=settled)

    def with_new(self, whole: bool) -> tuple["Facts", Variable]:
        """A variable of which nothing is assumed."""
        return self.changed(depth=self.depth + 1), own_variable(f"any {self.depth}", whole)

    def within(self, ranges: Iterable[Range]) -> tuple["Facts", list[Variable]]:
        """A new index for each range, of which only that is assumed."""
        facts, indices = self, []
        for each in ranges:
            facts, index = facts.once(each, lambda facts=facts, each=each: facts._enter(each))  # type: ignore[misc]
            indices.append(index)
        return facts, indices

    def _enter(self, each: Range) -> tuple["Facts", Variable]:
        facts, index = self.with_new(whole=True)
        facts = facts.assuming(in_range(index.term, [each]))
        return facts.changed(indices={**self.indices, index: (each,)}), index

    def lists(self, value: Term, ranges: Iterable[Range]) -> bool:
        """Whether it is an index of these ranges, with no need for a proof."""
        return value.atom in self.indices and set(self.indices[value.atom]) <= set(ranges)

    def ground(self, goal: Formula) -> list[Formula]:
        """The formulas, with each quantifier taken at the indices that are in play."""
        plain = [each for each in self.formulas if not isinstance(each, Each)]
        used = dict.fromkeys(each for formula in (goal, *plain) for each in subscripts(formula))
        found: list[Formula] = []
        for formula in self.formulas:
            found += self._instances(formula, used, at_first=goal == FALSE)
        return found[: len(plain) + _MOST_INSTANCES]

    def _instances(
        self, formula: Formula, used: Iterable[tuple[Any, Term]], at_first: bool
    ) -> Iterator[Formula]:
        if not isinstance(formula, Each):
            yield formula
            return
        axes = {axis for axis, value in subscripts(formula.body) if value.atom == formula.index}
        values = [index.term for index in self.indices if self.lists(index.term, formula.ranges)]
        values += [value for axis, value in used if axis in axes and value.is_whole]
        values += [formula.ranges[0][0]] * at_first
        if formula.index not in formula.body.variables:
            values = [*values, formula.ranges[0][0]][:1]
        for value in dict.fromkeys(values):
            inside = TRUE if self.lists(value, formula.ranges) else in_range(value, formula.ranges)
            for part in conjuncts(_instance(formula, value)):
                yield from (~inside | each for each in self._instances(part, used, at_first))

    def signs(self, term: Term) -> Signs:
        """What the plain formulas say at a glance, of the term itself or of its atoms."""
        known = self.once("signs", self._stated_signs)
        found = signs_from(term, lambda atom: atom.signs & known.get(atom.term, ANY_SIGN))
        if not term.monomials:
            return found
        lead = term.sorted[-1][1]
        stated = known.get(term * (1 / lead), ANY_SIGN)
        return found & frozenset(each if lead > 0 else -each for each in stated) or found

    def _stated_signs(self) -> dict[Term, Signs]:
        known: dict[Term, Signs] = {}
        for each in self.ground(TRUE):
            if isinstance(each, Sign):
                known[each.term] = known.get(each.term, ANY_SIGN) & each.signs
        return known


@dataclass(frozen=True, eq=False)
class Theorem:
    """Under `facts`, `goal` is never false. Only the rules make one.

    If it `is_defined` too, it is true, and may be assumed.
    """

    facts: Facts
    goal: Formula
    rule: str
    premises: tuple["Theorem", ...] = ()
    is_defined: bool = False
    about: tuple[Any, ...] = ()


Prove = Callable[[Facts, Formula], Theorem | None]
"""A search, which is not trusted."""


def shown(prove: Prove, facts: Facts, goal: Formula) -> Theorem | None:
    """What the search returns, if that is a proof of this very goal."""
    found = prove(facts, goal)
    return found if found and found.facts in facts.lineage and found.goal == goal else None


@lru_cache(4096)
def _instance(formula: Each, value: Term) -> Formula:
    return formula.at(value)


@lru_cache(4096)
def subscripts(formula: Formula) -> tuple[tuple[Any, Term], ...]:
    """The arguments of the unknowns, each with its axis. One that a sum runs over is left out."""
    found, pending = dict[tuple[Any, Term], None](), list(formula.terms())
    while pending:
        for atom in pending.pop().atoms:
            pending += arguments_of(atom)
            for axis, value in enumerate(atom.args if isinstance(atom, Unknown) else ()):
                if value.variables <= formula.variables:
                    found[(atom.name, axis), value] = None  # type: ignore[attr-defined]
    return tuple(found)
