"""Normal forms that depend on the facts: on signs, on ranges, and on assumed equations."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from labelnoise.theory.prover.kernel.facts import Equation, Facts, Prove, shown, subscripts
from labelnoise.theory.prover.kernel.formulas import (
    TRUE,
    All,
    Each,
    Formula,
    Joined,
    Range,
    Sign,
    Variable,
    all_of,
    any_of,
    for_each,
    has_sign,
    in_range,
)
from labelnoise.theory.prover.kernel.functions import Choice, Unknown, choice, defined
from labelnoise.theory.prover.kernel.sums import Limit, Total, length, total
from labelnoise.theory.prover.kernel.terms import (
    ANY_SIGN,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Atom,
    Signs,
    Term,
    as_term,
    cancelled,
    product_of,
    sum_of,
)

_DEEPEST = 14
_MOST_ENDS = 3


class Rewriter:
    """Each result equals its input wherever the facts hold and the input is defined."""

    def __init__(self, facts: Facts, prove: Prove, depth: int = 0) -> None:
        self.facts, self.prove, self.depth = facts, prove, depth

    def under(self, facts: Facts) -> "Rewriter":
        return Rewriter(facts, self.prove, self.depth + 1)

    def shows(self, goal: Formula) -> bool:
        return goal == TRUE or bool(shown(self.prove, self.facts, goal))

    def contains(self, value: Term, ranges: Sequence[Range]) -> bool:
        listed = self.facts.lists(value, ranges)
        return listed or (value.is_whole and self.shows(in_range(value, ranges)))

    def has_terms(self, ranges: Sequence[Range]) -> bool:
        return all(self.shows(has_sign(length(each), POSITIVE)) for each in ranges)

    def sign_of(self, term: Term) -> Signs:
        signs = self.facts.signs(term)
        for wanted in (NONNEGATIVE, NONPOSITIVE, NONZERO):
            open_question = not signs <= wanted and signs - ZERO and signs & wanted - ZERO
            if open_question and self.shows(has_sign(term, wanted)):
                signs &= wanted
        return signs or ANY_SIGN

    def formula(self, formula: Formula) -> Formula:
        if isinstance(formula, Joined):
            return (all_of if isinstance(formula, All) else any_of)(
                map(self.formula, formula.parts)
            )
        if isinstance(formula, Each):
            if len(formula.ranges) > 1:
                return formula
            inner, (index,) = self.facts.within(formula.ranges)
            body = self.under(inner).formula(formula.at(index.term))
            return for_each(index, formula.ranges, body)
        assert isinstance(formula, Sign)
        return has_sign(cancelled(self.term(formula.term)), formula.signs)

    def term(self, term: Term) -> Term:
        return term.mapped(self._atom, self.sign_of) if self.depth < _DEEPEST else term

    def _atom(self, atom: Atom) -> Term:
        return self.facts.once(("normal", atom), lambda: self._rewritten(atom))

    def _rewritten(self, atom: Atom) -> Term:
        self.facts.work.spend(60)
        if isinstance(atom, Total):
            found = self._total(atom)
        elif isinstance(atom, Choice):
            found = self._choice(atom)
        else:
            found = atom.rebuilt([self.term(each) for each in atom.args], self.sign_of)
        if found == atom.term:
            found = self._by_equation(atom) or found
        elif not (self.facts.equations or found.height):
            return found
        return found if found == atom.term else self.under(self.facts).term(found)

    def _choice(self, atom: Choice) -> Term:
        condition, branches = self.formula(atom.args[0]), []
        for side, branch in zip((condition, ~condition), atom.args[1:], strict=True):
            if self.shows(side):
                return self.term(branch)
            plain = branch.number is not None
            branches.append(branch if plain else self.under(self.facts.assuming(side)).term(branch))
        return choice(condition, *branches)

    def _by_equation(self, atom: Atom) -> Term | None:
        for equation in self.facts.equations:
            if not equation.quantifiers and atom == equation.subject:
                return equation.value
            if not equation.quantifiers or type(atom) is not type(equation.subject):
                continue
            indices = [each.index for each in equation.quantifiers]
            if not equation.subject.variables - set(indices) <= atom.variables:
                continue
            options = dict.fromkeys(value for _, value in subscripts(Sign(atom.term, ZERO)))
            for chosen in product(options, repeat=len(indices)):
                values: dict[Atom, Term] = dict(zip(indices, chosen, strict=True))
                pairs = zip(chosen, equation.quantifiers, strict=True)
                if equation.subject.term.substituted(values) == atom.term and all(
                    self.contains(value, each.ranges) for value, each in pairs
                ):
                    return equation.value.substituted(values)
        return None

    def _total(self, atom: Total) -> Term:
        facts, indices = self.facts.within(atom.ranges)
        inner, limits = self.under(facts), list(zip(indices, atom.ranges, strict=True))
        has_terms = self.has_terms(atom.ranges)
        for summand, rest in self._simpler(atom.at(indices), limits, inner, has_terms):
            if has_terms or defined(summand) == TRUE:
                return total(summand, rest)
        return atom.term

    def _simpler(
        self, summand: Term, limits: list[Limit], inner: "Rewriter", has_terms: bool
    ) -> Iterator[tuple[Term, list[Limit]]]:
        """Other sums with the same value. `inner` assumes that each range has a term."""
        if (tidy := inner.term(summand)) != summand:
            yield tidy, limits
        for limit in limits:
            (index, own), rest = limit, [each for each in limits if each != limit]
            for value in _only_values(summand, index):
                if inner.facts.lists(value, [own]) or (has_terms and inner.contains(value, [own])):
                    yield summand.substituted({index: value}), rest
            if rest and has_terms:
                part = total(summand, [limit])
                known = part.mapped(lambda atom: inner._by_equation(atom) or atom.term)
                if known != part:
                    yield known, rest
            for wide, term, ends in self._widened(summand, limit):
                yield total(term, [(index, wide)]) - ends, rest

    def _widened(self, summand: Term, limit: Limit) -> Iterator[tuple[Range, Term, Term]]:
        """The sum over a range that holds this one, and the terms that this adds."""
        index, (low, high) = limit
        for wide in self.facts.once("ranges", self._ranges) if defined(summand) == TRUE else ():
            before, after = (low - wide[0]).number, (wide[1] - high).number
            if before is not None and after is not None:
                if min(before, after) >= 0 and 0 < before + after <= _MOST_ENDS:
                    added = [wide[0] + step for step in range(int(before))]
                    added += [wide[1] - step for step in range(int(after))]
                    yield wide, summand, sum_of(summand.substituted({index: x}) for x in added)
            elif not (low.variables | high.variables).isdisjoint(self.facts.indices) and self.shows(
                has_sign(low - wide[0], NONNEGATIVE) & has_sign(wide[1] - high, NONNEGATIVE)
            ):
                inside = in_range(index.term, [limit[1]])
                yield wide, choice(inside, summand, as_term(0)), as_term(0)

    def _ranges(self) -> list[Range]:
        """Those that the facts speak of, but for any that move with an index."""
        found = [x for each in self.facts.formulas if isinstance(each, Each) for x in each.ranges]
        atoms = (x for each in self.facts.formulas for term in each.terms() for x in term.atoms)
        found += [each for atom in atoms if isinstance(atom, Total) for each in atom.ranges]
        return [
            each
            for each in dict.fromkeys(found)
            if not any("own" in getattr(x, "traits", ()) for end in each for x in end.variables)
        ]


def _only_values(summand: Term, index: Variable) -> Iterator[Term]:
    """Where an indicator that multiplies the whole term lets the index be."""
    for atom, power in summand.powers() if len(summand.monomials) == 1 else ():
        condition: Any = atom.args[0] if isinstance(atom, Choice) and power == 1 else None
        is_equation = isinstance(condition, Sign) and condition.signs == ZERO
        if is_equation and atom.args[2].number == 0 and (value := solved(condition.term, index)):
            yield value


def solved(term: Term, atom: Atom) -> Term | None:
    """The atom's value if the term is 0, provided that it stands once, times a number."""
    size = term.monomials.get(((atom, 1),))
    if size is None:
        return None
    rest = product_of([(atom, 1)]) - term / size
    mark = {Atom(label=atom.name)} if isinstance(atom, Unknown) and atom.args else {atom}
    return None if atom in str(rest) or (mark & rest.variables and _runs(atom)) else rest


def _runs(atom: Atom) -> bool:
    return any("own" in getattr(each, "traits", ()) for each in atom.variables)


def as_equation(formula: Formula, preferred: Sequence[str]) -> Equation | None:
    """Solve for an array's entry, a sum, or a real number, in that order."""
    quantifiers, body = [], formula
    while isinstance(body, Each):
        quantifiers.append(body)
        body = body.body
    if not (isinstance(body, Sign) and body.signs == ZERO):
        return None
    indices = {each.index for each in quantifiers}
    if any(indices & end.variables for each in quantifiers for x in each.ranges for end in x):
        return None
    atoms = sorted(body.term.atoms, key=lambda atom: getattr(atom, "name", "") not in preferred)
    entries = [each for each in atoms if isinstance(each, Unknown)]
    sums = [each for each in atoms if isinstance(each, Total)]
    numbers = [each for each in atoms if isinstance(each, Variable) and not each.is_whole]
    options: list[Atom] = [x for x in entries if indices and {y.atom for y in x.args} == indices]
    options += sums if len(sums) == 1 else []
    options += [] if indices or sums else [*numbers, *entries]
    for atom in options:
        if indices <= atom.variables and (value := solved(body.term, atom)):
            return Equation(tuple(quantifiers), atom, value, formula)
    return None
