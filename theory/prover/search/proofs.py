"""The ways to set a statement before the rules."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import sympy as sp

from labelnoise.theory.prover.kernel.facts import Facts, Theorem, shown, subscripts
from labelnoise.theory.prover.kernel.formulas import FALSE, Each, Formula, conjuncts, has_sign
from labelnoise.theory.prover.kernel.matrices import Products
from labelnoise.theory.prover.kernel.solver import Work
from labelnoise.theory.prover.kernel.terms import NONPOSITIVE, TooLargeError
from labelnoise.theory.prover.kernel.translation import LARGEST_INVERSE, Translation
from labelnoise.theory.prover.search.strategy import Search
from labelnoise.theory.prover.statement import Statement, UnsupportedError

_LONGEST_WRITTEN_OUT = 100


class Attempts:
    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.translation = Translation(statement, longest=LARGEST_INVERSE)

    def prove(self, work: Work, depth: int) -> Sequence[Theorem] | None:
        """For each way in which the claim could fail, a theorem that it does not."""
        with suppress(TooLargeError, UnsupportedError):
            if found := self._of_matrices(work):
                return [found]
        for translations in self._translations(work):
            with suppress(TooLargeError):
                if (theorems := _all_proved(translations, work, depth)) is not None:
                    return theorems
        return None

    def contradicts_itself(self, work: Work, depth: int) -> bool:
        """Whether no values meet the assumptions and give the claim a truth value."""
        translation, search = self.translation, Search()
        for way in translation.ways if translation.ways else ():
            facts = Facts(translation.assumptions & way.conditions, translation.classes, work)
            if not shown(search.to_depth(depth), facts, FALSE):
                return False
        facts = Facts(translation.assumptions, translation.classes, work)
        return bool(translation.ways or shown(search.to_depth(depth), facts, FALSE))

    def left_out(self, work: Work) -> list[Formula]:
        """What the claim needs to be defined, unless it plainly follows from the assumptions."""
        translation, search = self.translation, Search()
        needs = (x for way in translation.ways for x in conjuncts(way.needs))
        found: list[Formula] = []
        for need in dict.fromkeys(needs):
            facts, body = Facts(translation.assumptions, translation.classes, work), need
            facts = facts.assuming(*found) if len(translation.ways) == 1 else facts
            while isinstance(body, Each):
                facts, (index,) = facts.within(body.ranges[:1])
                body = body.at(index.term)
            with suppress(NotImplementedError):
                found += [] if search.prove(facts, body, 0) else [need]
        return found

    def _of_matrices(self, work: Work) -> Theorem | None:
        if not self.statement.find(sp.MatrixExpr):
            return None
        translation = Translation(self.statement)
        if not (entries := Products(translation).entries()):
            return None
        scalars = [x for x in conjuncts(translation.assumptions) if not isinstance(x, Each)]
        return shown(
            Search().to_depth(0), Facts(entries[0], {}, work).assuming(*scalars), entries[1]
        )

    def _translations(self, work: Work) -> Iterator[list[Translation]]:
        """Each list covers the statement: as it is, with its sums written out, or size by size."""
        statement, first = self.statement, self.translation
        counts = [high - low + 1 for each in statement.running.values() for low, high in each]
        fixed = [count for count in counts if count.is_Integer]
        if any(LARGEST_INVERSE < count <= 12 for count in fixed):
            yield [Translation(statement, longest=12)]
        yield [first]
        if any(count <= LARGEST_INVERSE for count in fixed):
            yield [Translation(statement)]
        if any(12 < count <= _LONGEST_WRITTEN_OUT for count in fixed):
            yield [Translation(statement, longest=_LONGEST_WRITTEN_OUT)]
        if 0 < len(statement.sizes) <= 2 and set(statement.sizes) <= set(statement.least_sizes):
            facts = Facts(first.assumptions, first.classes, work)
            limits = (has_sign(first.symbol(x) - _FEW, NONPOSITIVE) for x in statement.sizes)
            if all(shown(Search().glance, facts, each) for each in limits):
                options = [range(statement.least_sizes[x], _FEW + 1) for x in statement.sizes]
                yield [
                    Translation(statement, dict(zip(statement.sizes, each, strict=True)), 2 * _FEW)
                    for each in product(*options)
                ]


_FEW = 6


def _all_proved(translations: list[Translation], work: Work, depth: int) -> list[Theorem] | None:
    theorems = []
    for translation in translations:
        assumptions, ways = translation.assumptions, translation.ways
        names: list[Any] = [getattr(each, "name", "") for each in translation.subjects]
        for way in ways:
            facts = Facts(assumptions & way.conditions, translation.classes, work)
            numbers = [value for _, value in subscripts(way.goal) if value.number is not None]
            search = Search(names, list(dict.fromkeys(numbers)))
            if not (found := shown(search.to_depth(depth), facts, way.goal)):
                return None
            theorems.append(found)
    return theorems
