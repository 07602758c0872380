"""A rough look at whether a goal is false, so that no work is spent on proving it."""

import random
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, Self

from flint import arb, fmpq

from labelnoise.theory.prover.kernel.formulas import All, Formula, Joined, Sign, Variable
from labelnoise.theory.prover.kernel.functions import Choice, Exp, exp, is_opaque
from labelnoise.theory.prover.kernel.solver import Model, Query
from labelnoise.theory.prover.kernel.terms import Atom, Term, as_term

_STEPS = 40
_FACTORS = [fmpq(*each) for each in ((1, 2), (2, 1), (9, 10), (11, 10), (1, 10), (7, 1), (-1, 1))]
_PLACES = [fmpq(*each) for each in ((1, 3), (1, 7), (3, 5), (8, 9), (1, 50), (3, 1), (-2, 1))]


class Sample:
    """Values of the variables, the unknowns and the sums. Every other atom takes its true value."""

    def __init__(self) -> None:
        self.fails = False
        self.free: dict[Atom, fmpq] = {}
        self._known: dict[Atom, arb] = {}

    @classmethod
    def of(cls, query: Query, model: Model) -> Self:
        sample = cls()
        sample._start(query, model)
        return sample

    def _start(self, query: Query, model: Model) -> None:
        free = (x for x in query.names if isinstance(x, Variable) or is_opaque(x))
        self.free, self._known = {atom: model.rounded(atom) for atom in free}, {}

    def search(self, query: Query, model: Model) -> None:
        """Walk from z3's model through values at which no more of the formulas are false."""
        self._start(query, model)
        if not (query.logarithms and self.free):
            self.fails = not query.logarithms
            return
        rng, missed = random.Random(0), self._missed(query)
        for _ in range(_STEPS if missed else 0):
            before, atom = dict(self.free), rng.choice(list(self.free))
            value = rng.choice([rng.choice(_PLACES), self.free[atom] * rng.choice(_FACTORS)])
            self.free[atom] = fmpq(value.ceil()) if atom.is_whole else value
            is_allowed = (self.free[atom] > 0) - (self.free[atom] < 0) in atom.signs
            if not is_allowed or (now := self._missed(query)) > missed:
                self.free = before
            elif not (missed := now):
                break
        self.fails = not missed

    def pins(self, query: Query) -> Iterator[Term]:
        """Short numbers near those of which a logarithm is taken here."""
        for _, value, logarithm in query.logarithms:
            is_exp = any(isinstance(atom, Exp) for atom in value.atoms)
            near = self.value(logarithm if is_exp else value)
            if value.variables and near.is_finite() and abs(near) < (50 if is_exp else 10**9):
                number = as_term(fmpq(*Fraction(f"{float(near):.3g}").as_integer_ratio()))
                yield exp(number) if is_exp else number

    def _missed(self, query: Query) -> int:
        self._known = {}
        return sum(not self._holds(each) for each in query.formulas)

    def value(self, term: Any) -> arb:
        return term.ball(self._of_atom) if isinstance(term, Term) else arb.nan()

    def _of_atom(self, atom: Atom) -> arb:
        if atom not in self._known:
            if atom in self.free:
                self._known[atom] = arb(self.free[atom])
            elif isinstance(atom, Choice):
                self._known[atom] = self.value(atom.args[1 if self._holds(atom.args[0]) else 2])
            else:
                self._known[atom] = atom.ball(*map(self.value, atom.args))
        return self._known[atom]

    def _holds(self, formula: Formula) -> bool:
        if isinstance(formula, Joined):
            return (all if isinstance(formula, All) else any)(map(self._holds, formula.parts))
        if not isinstance(formula, Sign):
            return True
        value = self.value(formula.term)
        is_tie = abs(value) < 1e-13 and (
            len(formula.signs) == 1 or value.is_zero() or not _moves(formula)
        )
        sign = 1 if value > 0 else -1 if value < 0 else 0 if is_tie else None
        return sign in formula.signs


def _moves(literal: Sign) -> bool:
    """Whether rounding may hide its sign, which it cannot in a polynomial of short fractions."""
    return any(atom.args and not is_opaque(atom) for atom in literal.term.atoms)
