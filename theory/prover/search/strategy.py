"""Which rule to try, and in what order."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from flint import fmpq

from labelnoise.theory.prover.kernel import rules
from labelnoise.theory.prover.kernel.facts import Facts, Prove, Theorem
from labelnoise.theory.prover.kernel.formulas import (
    All,
    Formula,
    Range,
    Sign,
    Some,
    Variable,
    has_sign,
)
from labelnoise.theory.prover.kernel.functions import (
    Exp,
    Function,
    Log,
    Power,
    Unknown,
    defined,
    derivative,
    exp,
    log,
    parts_of,
    replaced,
)
from labelnoise.theory.prover.kernel.rewriting import Rewriter, solved
from labelnoise.theory.prover.kernel.solver import (
    ALL_TANGENTS,
    SIGNS_ONLY,
    TANGENTS_AT_ONE,
    Model,
)
from labelnoise.theory.prover.kernel.terms import (
    NEGATIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Atom,
    Term,
    TooLargeError,
    as_term,
    cancelled,
    factored,
)
from labelnoise.theory.prover.search import sum_lemmas
from labelnoise.theory.prover.search.sampling import Sample

_PATIENCE = 8
"""How many times longer z3 may work on a statement for which there is no other rule."""
_PINNINGS = 7
_MOST_STARTS = 5
_MOST_KINKS = 5
_MOST_NAMED = 4


class Search:
    """`preferred` names the unknowns that an assumed equation is best solved for.

    `numbered` are the classes that the goal names by their number.
    """

    def __init__(self, preferred: Sequence[str] = (), numbered: Sequence[Term] = ()) -> None:
        self.preferred, self.numbered = preferred, numbered

    def glance(self, facts: Facts, goal: Formula) -> Theorem | None:
        """For the side conditions of the rules."""

        def attempt() -> Theorem | None:
            if found := rules.at_a_glance(facts, goal):
                return found
            lemmas = self._signs_of_sums(facts, sum_lemmas.totals_in([goal]))
            return rules.using(facts, goal, lemmas, self._at_once)

        return facts.once(("glance", goal), attempt)

    def _at_once(self, facts: Facts, goal: Formula) -> Theorem | None:
        found = rules.at_a_glance(facts, goal) or rules.by_solver(facts, goal, SIGNS_ONLY)[0]
        if isinstance(found, Model) and _has_logarithms(goal):
            found = rules.by_solver(facts, goal, TANGENTS_AT_ONE)[0]
        return found if isinstance(found, Theorem) else None

    def to_depth(self, depth: int) -> Prove:
        return partial(self.prove, depth=depth)

    def prove(self, facts: Facts, goal: Formula, depth: int) -> Theorem | None:
        """`depth` is how many more lemmas or derivatives may be stacked on each other."""

        def attempt() -> Theorem | None:
            with suppress(TooLargeError):
                return rules.at_a_glance(facts, goal) or rules.in_normal_form(
                    facts, goal, self.glance, partial(self._with_signs, depth=depth), self.preferred
                )
            return None

        return facts.once(("prove", goal, depth), attempt)

    def _with_signs(self, facts: Facts, goal: Formula, depth: int) -> Theorem | None:
        if found := rules.at_a_glance(facts, goal):
            return found
        totals = sum_lemmas.totals_in([goal])
        if not facts.depth:
            totals += sum_lemmas.totals_in(facts.formulas)
        lemmas = self._signs_of_sums(facts, totals)
        if not lemmas:
            return self._settle(facts, goal, depth)

        def again(facts: Facts, goal: Formula) -> Theorem | None:
            then = partial(self._settle, depth=depth)
            return rules.in_normal_form(
                facts, goal, self.glance, then, self.preferred, again=not facts.depth
            )

        return rules.using(facts, goal, lemmas, again)

    def _signs_of_sums(self, facts: Facts, totals: list[sum_lemmas.Quantified]) -> list[Theorem]:
        """Each sum whose terms share a sign has it, and is as large as any of them."""

        def sign(each: sum_lemmas.Quantified) -> Theorem | None:
            for lemma in sum_lemmas.signs(facts, each):
                if found := self._lemma(facts, lemma, self.glance):
                    return self._lemma(facts, lemma._replace(strict=True), self.glance) or found
            return None

        wanted = (each for each in dict.fromkeys(totals) if not _has_sign_lemma(facts, each))
        return [x for each in wanted if (x := facts.once(("sign", each), partial(sign, each)))]

    def _lemma(self, facts: Facts, lemma: sum_lemmas.Lemma, prove: Prove) -> Theorem | None:
        ranges, term, free, strict = lemma
        classes = self._named_classes(facts, ranges) if len(ranges) == 1 else []
        with suppress(TooLargeError):
            return rules.summed(facts, ranges, term, self.glance, prove, strict, free, classes)
        return None

    def _named_classes(self, facts: Facts, ranges: Sequence[Range]) -> list[Term]:
        """Two or more that are in play, to be taken out of a sum together."""
        named = [each.term for each in facts.indices if facts.lists(each.term, ranges)]
        named += [x for x in self.numbered if Rewriter(facts, self._at_once).contains(x, ranges)]
        return named[:_MOST_NAMED] if len(named) > 1 else []

    def _settle(self, facts: Facts, goal: Formula, depth: int) -> Theorem | None:
        found, sample = facts.once(("solver", goal), partial(self._by_solver, facts, goal))
        if found or not depth:
            return found
        has_sums = sum_lemmas.applies(facts, goal)
        if not (sample.fails or has_sums or facts.depth or _has_logarithms(goal)):
            answer = rules.by_solver(facts, goal, SIGNS_ONLY, patience=_PATIENCE)[0]
            if isinstance(answer, Theorem):
                return answer
        if sample.fails and not has_sums:
            return None
        same = self.to_depth(depth)
        if isinstance(goal, Some):
            attempts = (rules.by_one_part(facts, goal, each, same) for each in goal.parts[::-1])
            return next(filter(None, attempts), None)
        if isinstance(goal, All):
            return rules.by_parts(facts, goal, same)
        assert isinstance(goal, Sign)
        if goal.signs == NONZERO:
            sides = (Sign(goal.term, each) for each in (POSITIVE, NEGATIVE))
            return next(
                filter(None, (rules.by_one_part(facts, goal, x, same) for x in sides)), None
            )
        if has_sums and (found := self._by_telescope(facts, goal)):
            return found
        if goal.signs == ZERO:
            return rules.by_parts(facts, goal, same)
        kink = self._open_kink(facts, goal)
        if kink and (kink.height or not has_sums):
            return rules.by_cases(facts, goal, kink, self.glance, same)
        if has_sums and (found := self._by_sums(facts, goal, depth)):
            return found
        if sample.fails:
            return None
        if kink:
            return rules.by_cases(facts, goal, kink, self.glance, same)
        return self._by_calculus(facts, goal, depth) or self._by_pinning(facts, goal, depth)

    def _by_solver(self, facts: Facts, goal: Formula) -> tuple[Theorem | None, Sample]:
        """Tell z3 more of the logarithm for as long as its models lean on wrong values of it."""
        sample = Sample()
        if found := rules.at_a_glance(facts, goal):
            return found, sample
        for level in (SIGNS_ONLY, TANGENTS_AT_ONE, ALL_TANGENTS):
            answer, query = rules.by_solver(facts, goal, level)
            if isinstance(answer, Theorem):
                return answer, sample
            if answer is not None:
                sample.search(query, answer)
            if sample.fails or not query.logarithms or (answer is None and level):
                break
        return None, sample

    def _by_pinning(self, facts: Facts, goal: Formula, depth: int) -> Theorem | None:
        """Give z3 the logarithm's true value wherever a model has a wrong one."""
        pins: list[Term] = []
        for _ in range(_PINNINGS if depth > 1 else 0):
            answer, query = rules.by_solver(facts, goal, TANGENTS_AT_ONE, pins)
            if not isinstance(answer, Model):
                return answer
            new = [each for each in Sample.of(query, answer).pins(query) if each not in pins]
            if not 0 < len(new) <= 3:
                break
            pins += new
        return None

    def _by_telescope(self, facts: Facts, goal: Formula) -> Theorem | None:
        proposals = sum_lemmas.telescopes(facts, goal)
        lemmas = [x for each in proposals if (x := rules.telescoped(facts, *each, self.glance))]
        return rules.using(facts, goal, lemmas, self.to_depth(0)) if lemmas else None

    def _by_sums(self, facts: Facts, goal: Sign, depth: int) -> Theorem | None:
        """Lemmas that z3 proves at once are tried before those that need a search of their own."""
        lemmas: dict[sum_lemmas.Lemma, Theorem] = {}
        proposals = sum_lemmas.Proposals(facts, goal, Rewriter(facts, self.glance))
        for effort in dict.fromkeys((0, depth - 1)):
            for lemma in proposals:
                prove = self.to_depth(effort)
                if lemma in lemmas or not (found := self._lemma(facts, lemma, prove)):
                    continue
                lemmas[lemma] = found
                if done := rules.using(facts, goal, [found], self.to_depth(0)):
                    return done
                if len(goal.signs) == 1:
                    strict = self._lemma(facts, lemma._replace(strict=True), prove)
                    if strict and (done := rules.using(facts, goal, [strict], self.to_depth(0))):
                        return done
            every = list(lemmas.values())
            if len(every) > 1 and (done := rules.using(facts, goal, every, self.to_depth(0))):
                return done
        # What is known of each term may be new, and help to prove another lemma.
        deeper = lemmas and depth > 2 and not _has_logarithms(goal)
        return rules.using(facts, goal, every, self.to_depth(depth - 2)) if deeper else None

    def _open_kink(self, facts: Facts, goal: Sign) -> Formula | None:
        """The innermost condition on which the goal changes its form."""
        atoms = dict.fromkeys(parts_of(goal.term))
        kinks = [x for atom in reversed(atoms) if isinstance(atom, Function) and (x := atom.kink())]
        for kink in kinks if len(kinks) <= _MOST_KINKS else ():
            if not (self.glance(facts, kink) or self.glance(facts, ~kink)):
                return kink
        return None

    def _by_calculus(self, facts: Facts, goal: Sign, depth: int) -> Theorem | None:
        for x, start in _starts(facts, goal.term, Rewriter(facts, self.glance)):
            with suppress(TooLargeError):
                lower = self.to_depth(depth - 1)
                if found := rules.by_mean_value(facts, goal, x, start, self.glance, lower):
                    return found
        return None


def _has_sign_lemma(facts: Facts, total: sum_lemmas.Quantified) -> bool:
    earlier = (older.recalled(("sign", total)) for older in facts.lineage)
    return any(each in facts.lemmas for each in earlier)


def _has_logarithms(goal: Formula) -> bool:
    parts = (atom for term in goal.terms() for atom in parts_of(term))
    return any(isinstance(atom, Log | Exp | Power) for atom in parts)


def _starts(facts: Facts, term: Term, rewriter: Rewriter) -> list[tuple[Atom, Term]]:
    """A variable, and a value of it from which the term may be monotonic. Zeros come first."""
    unknowns = [x for x in dict.fromkeys(parts_of(term)) if isinstance(x, Variable | Unknown)]
    bounds = [each.term for each in facts.ground(Sign(term, ZERO)) if isinstance(each, Sign)]
    ranked: list[tuple[Any, Atom, Term]] = []
    for x in unknowns:
        with suppress(TooLargeError):
            slope = derivative(term, x)
            turns = list(_zeros(slope, x))
            ends = [value for each in bounds if (value := solved(each, x))]
            inside = (
                y for atom in parts_of(term) if isinstance(atom, Log | Exp) for y in atom.args
            )
            others = [each.term for each in unknowns if each != x]
            others += [value for each in inside if (value := solved(each - 1, x))]
            others += list(_where_powers_meet(term, x))
            for start in dict.fromkeys([*turns, *ends, *others, *map(as_term, (0, 1, fmpq(1, 2)))]):
                if x in parts_of(start) or defined(term).mapped(partial(_at, x, start)) == Some(()):
                    continue
                first = cancelled(rewriter.term(replaced(term, {x: start})))
                flat = not cancelled(rewriter.term(replaced(slope, {x: start}))).monomials
                if not first.monomials or start in turns or start in ends:
                    rank = bool(first.monomials), not flat, x.is_whole, len(str(slope))
                    ranked.append((rank, x, start))
    return [(x, start) for _, x, start in sorted(ranked, key=lambda each: each[0])][:_MOST_STARTS]


def _at(x: Atom, value: Term, literal: Sign) -> Formula:
    return has_sign(replaced(literal.term, {x: value}), literal.signs)


def _zeros(slope: Term, x: Atom) -> Iterator[Term]:
    """Of its factors that are linear in x, in log x or in exp x."""
    for factor, power in factored(slope)[1]:
        for atom in (x, Log(x.term), Exp(x.term)) if power > 0 else ():
            weight = derivative(factor, atom)
            if weight.monomials and x not in parts_of(weight):
                value = atom.term - factor / weight
                if x not in parts_of(value := cancelled(value)):
                    yield (
                        value if atom == x else exp(value) if isinstance(atom, Log) else log(value)
                    )


def _where_powers_meet(term: Term, x: Atom) -> Iterator[Term]:
    """Values of x at which a function of it equals the same function of something else."""
    logs = [atom.args[0] for atom in dict.fromkeys(parts_of(term)) if isinstance(atom, Log)]
    constants = [each for each in logs if x not in parts_of(each)][:3]
    if x.term in logs:
        yield from constants
        yield from (a**-1 for a in constants)
        yield from (a / b for a in constants for b in constants if a != b)
