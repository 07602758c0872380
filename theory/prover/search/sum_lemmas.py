"""Inequalities at one class, whose sum over the classes may settle a goal."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice, permutations, product
from typing import NamedTuple

from labelnoise.theory.prover.kernel.facts import Facts, subscripts
from labelnoise.theory.prover.kernel.formulas import (
    Each,
    Formula,
    Range,
    Sign,
    Variable,
    has_sign,
)
from labelnoise.theory.prover.kernel.functions import (
    Abs,
    Choice,
    Exp,
    Log,
    Power,
    Unknown,
    absolute,
    choice,
    derivative,
    exp,
    log,
    parts_of,
    replaced,
)
from labelnoise.theory.prover.kernel.rewriting import Rewriter
from labelnoise.theory.prover.kernel.sums import Total, length, total
from labelnoise.theory.prover.kernel.terms import (
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    ZERO,
    Atom,
    Group,
    Term,
    TooLargeError,
    as_term,
    product_of,
    sum_of,
    times,
)

_MOST_PROPOSALS = 60
_HIGHEST_DEGREE = 6
ONE = as_term(1)


class Lemma(NamedTuple):
    """The arguments of the rule `summed`."""

    ranges: tuple[Range, ...]
    term: Term
    free: int = 0
    strict: bool = False


class Quantified(NamedTuple):
    """A sum, and the quantifiers whose indices are free in it."""

    atom: Total
    quantifiers: tuple[Each, ...] = ()

    def opened(self, facts: Facts) -> Lemma:
        """Its term, at new indices."""
        outer = tuple(each.ranges[0] for each in self.quantifiers)
        _, indices = facts.within((*outer, *self.atom.ranges))
        values: dict[Atom, Term] = {
            each.index: index.term for each, index in zip(self.quantifiers, indices, strict=False)
        }
        term = self.atom.at(indices[len(outer) :]).substituted(values)
        return Lemma((*outer, *self.atom.ranges), term, len(outer))


def totals_in(formulas: Iterable[Formula]) -> list[Quantified]:
    found = []
    for formula in formulas:
        quantifiers = []
        while isinstance(formula, Each):
            quantifiers.append(formula)
            formula = formula.body
        for atom in (x for term in formula.terms() if term.height for x in parts_of(term)):
            own = tuple(each for each in quantifiers if each.index in atom.variables)
            indices = {each.index for each in quantifiers}
            if isinstance(atom, Total) and not any(
                indices & end.variables for each in atom.ranges for end in each
            ):
                bare = tuple(Each(each.index, each.ranges, Sign(ONE, ZERO)) for each in own)
                found.append(Quantified(atom, bare))
    return list(dict.fromkeys(found))


def signs(facts: Facts, each: Quantified) -> list[Lemma]:
    lemma = each.opened(facts)
    return [lemma, lemma._replace(term=-lemma.term)]


def applies(facts: Facts, goal: Formula) -> bool:
    """At one class, only a sum that changes with that class is looked into."""
    if not facts.depth:
        return bool(totals_in([goal, *facts.formulas]))
    return any(_changes(facts, each.atom) for each in totals_in([goal]))


def _changes(facts: Facts, atom: Atom) -> bool:
    return any("own" in getattr(each, "traits", ()) for each in atom.variables)


def telescopes(facts: Facts, goal: Formula) -> Iterator[tuple[Range, Term]]:
    """For a sum that uses its index as a number, functions whose differences may be its terms."""
    for atom, _ in totals_in([goal]):
        (bound, each), *others = atom.limits
        plain = (
            x for x in parts_of(atom.summand) if isinstance(x, Unknown) and bound in x.variables
        )
        is_shifted = any(
            arg.atom != bound and bound in arg.variables for x in plain for arg in x.args
        )
        if others or not (is_shifted or bound in parts_of(atom.summand)):
            continue
        _, (index,) = facts.within([(each[0], each[1] + 1)])
        term = atom.at([index])
        degree = dict(term.sorted[0][0]).get(index, 0)
        if term == index.term**degree and degree in range(1, _HIGHEST_DEGREE):
            yield from ((each, index.term**n) for n in range(2, int(degree) + 2))
        else:
            yield from ((each, term.substituted({index: index.term - n})) for n in (0, 1))


class Proposals:
    """They are made as they are asked for, the likeliest first, and remembered."""

    def __init__(self, facts: Facts, goal: Sign, rewriter: Rewriter) -> None:
        self.facts, self.rewriter = facts, rewriter
        self.gap = goal.term if 1 in goal.signs else -goal.term
        self.in_goal = [each.atom for each in totals_in([goal])]
        known = totals_in(each.source for each in facts.equations)
        stated = [x for x in totals_in(facts.formulas) if not x.quantifiers] * (not facts.depth)
        self.totals = list(dict.fromkeys([*map(Quantified, self.in_goal), *known, *stated]))
        self._made: dict[Lemma, None] = {}
        self._source = islice(self._all(), _MOST_PROPOSALS)

    def __iter__(self) -> Iterator[Lemma]:
        yield from list(self._made)
        for lemma in self._source:
            if lemma.term.monomials and lemma not in self._made:
                self._made[lemma] = None
                yield lemma

    def _all(self) -> Iterator[Lemma]:
        for kind in (
            self._triangles,
            self._termwise,
            self._bounded_factors,
            self._bounded_entries,
            self._squares,
            self._logarithmic_means,
            self._tangents,
            self._symmetric,
            self._concentrated,
        ):
            with suppress(TooLargeError):
                yield from kind()

    def _index(self, each: Range) -> Variable:
        return self.facts.within([each])[1][0]

    def _summed(self, term: Term, each: Range) -> Term:
        return self.rewriter.term(total(term, [(self._index(each), each)]))

    @cached_property
    def _ranges(self) -> list[Range]:
        atoms = self.in_goal or [each.atom for each in self.totals]
        return list(dict.fromkeys(each for atom in atoms for each in atom.ranges))

    def _terms_of(self, atom: Atom, each: Range, index: Variable) -> list[Term]:
        """The sum as one over this range, for each of its indices that can be the outermost."""
        if not isinstance(atom, Total):
            return []
        summand, limits = atom.opened()
        return [
            total(summand, [x for x in limits if x != limit]).substituted({limit[0]: index.term})
            for limit in limits
            if limit[1] == each
        ]

    def _as_sum(self, term: Term, each: Range, index: Variable, turn: int = 0) -> tuple[Term, Term]:
        """A term at one class, and what is left outside its sum."""
        inside, outside = [], []
        for monomial, size in term.sorted:
            options = [
                product_of([*monomial, (atom, -1)], size) * part
                for atom, power in monomial
                if power == 1
                for part in self._terms_of(atom, each, index)
            ]
            if options:
                inside.append(options[turn % len(options)])
            else:
                outside.append(product_of(monomial, size))
        return sum_of(inside), sum_of(outside)

    def _weights(self, each: Range, index: Variable) -> list[Term]:
        """Terms whose sum over the range is 1."""
        found = []
        for equation in self.facts.equations:
            parts = self._terms_of(equation.subject, each, index)
            if len(parts) != 1 or not equation.value.number:
                continue
            options = [
                [x.term for x in self.facts.indices if self.facts.lists(x.term, quantifier.ranges)]
                for quantifier in equation.quantifiers
            ]
            for chosen in product(*options):
                indices = (quantifier.index for quantifier in equation.quantifiers)
                found.append(
                    parts[0].substituted(dict(zip(indices, chosen, strict=True))) / equation.value
                )
        return [*found[:3], length(each) ** -1]

    @cached_property
    def _totals_of_one(self) -> list[Formula]:
        return [each.source for each in self.facts.equations if each.value == ONE]

    def _termwise(self) -> Iterator[Lemma]:
        """The goal itself at one class, or the opposite of an assumption about a sum."""
        gaps = [self.gap] * bool(self.in_goal)
        for fact in self.facts.formulas if not self.in_goal else ():
            if isinstance(fact, Sign) and fact.height and fact not in self._totals_of_one:
                gaps += [fact.term * -side for side in (1, -1) if fact.signs <= {0, side}]
        for gap, each, turn in product(gaps, self._ranges, (0, 1)):
            index = self._index(each)
            inside, outside = self._as_sum(gap, each, index, turn)
            weights = self._weights(each, index)
            if not inside.monomials:
                continue
            for weight in weights:
                yield Lemma((each,), inside + outside * weight)
            for first, second in permutations(weights, 2) if not turn else ():
                yield Lemma((each,), inside + outside * weights[-1] + first - second)
            if len(weights) > 2:
                yield Lemma((each,), inside + outside * sum_of(weights[:-1]) / (len(weights) - 1))

    def _triangles(self) -> Iterator[Lemma]:
        """|Σa| ≤ Σ|a|, in the term of one of the goal's sums."""
        for lemma in (Quantified(atom).opened(self.facts) for atom in self.in_goal):
            inner = self.facts.within(lemma.ranges)[0]
            for atom in (x for x in lemma.term.atoms if isinstance(x, Abs) and x.height):
                for each in (
                    x
                    for sum_ in totals_in([Sign(atom.args[0], ZERO)])[:1]
                    for x in sum_.atom.ranges
                ):
                    (index,) = inner.within([each])[1]
                    inside, outside = self._as_sum(atom.args[0], each, index)
                    bound = total(absolute(inside), [(index, each)]) + absolute(outside)
                    yield lemma._replace(term=replaced(lemma.term, {atom: bound}) - lemma.term)

    def _bounded_factors(self) -> Iterator[Lemma]:
        """A factor of a term is replaced by what an assumption bounds it with."""
        for lemma in (each.opened(self.facts) for each in self.totals):
            inner, indices = self.facts.within(lemma.ranges)
            factors = dict(lemma.term.sorted[0][0])
            stated = inner.ground(Sign(lemma.term, ZERO))
            stated += [has_sign(1 - x.term, NONNEGATIVE) for x in factors if isinstance(x, Choice)]
            for literal in dict.fromkeys(x for each in stated for x in each.literals()):
                bound = -literal.term if -1 in literal.signs else literal.term
                if literal.signs in (ZERO, NONZERO) or len(bound.monomials) == 1:
                    continue
                for monomial, _ in bound.sorted:
                    part = product_of(monomial)
                    if (
                        not part.variables.isdisjoint(indices[lemma.free :])
                        and not any(atom in indices for atom, _ in monomial)
                        and all(0 < n / factors.get(atom, -n) <= 1 for atom, n in monomial)
                    ):
                        rest = lemma.term / part
                        is_negative = inner.signs(rest) <= NONPOSITIVE
                        yield lemma._replace(term=rest * bound * (-1 if is_negative else 1))

    def _bounded_entries(self) -> Iterator[Lemma]:
        """An entry inside a function is replaced by a bound that is the same for every class."""
        for lemma in (Quantified(atom).opened(self.facts) for atom in self.in_goal):
            inner, indices = self.facts.within(lemma.ranges)
            inside = [x for x in parts_of(lemma.term) if isinstance(x, Unknown)]
            stated = (x for x in inner.ground(Sign(lemma.term, ZERO)) if isinstance(x, Sign))
            for literal, entry in product(stated, inside):
                size = literal.term.monomials.get(((entry, 1),))
                bound = entry.term - literal.term / size if size else entry.term
                if (
                    bound.monomials
                    and bound.variables.isdisjoint(indices)
                    and lemma.term != entry.term
                ):
                    gap = replaced(lemma.term, {entry: bound}) - lemma.term
                    yield from (lemma._replace(term=gap * side) for side in (1, -1))

    def _logarithmic_means(self) -> Iterator[Lemma]:
        """log u ≤ u − 1, where u is a term's exponential over the weighted mean of those."""
        for each in self._ranges:
            index = self._index(each)
            combined = self._as_sum(self.gap, each, index)[0]
            logs = [x for x in combined.atoms if isinstance(x, Log) and index in x.variables]
            entries = (x for x in combined.atoms if isinstance(x, Unknown) and index in x.variables)
            for weight in (x.term for x in entries if logs):
                curve = combined / weight
                scale = derivative(curve, logs[0])
                if scale.number and all(n > 0 for _, n in curve.powers()):
                    for inner in (curve / scale.number, -curve / scale.number):
                        mean = self._summed(weight * exp(inner), each) / self._summed(weight, each)
                        yield Lemma((each,), weight * (exp(inner) / mean - 1 - inner + log(mean)))

    def _plain(self) -> Iterator[tuple[Range, Term]]:
        """The terms of the single sums, the goal's first."""
        for atom, quantifiers in self.totals:
            if not quantifiers and len(atom.limits) == 1:
                yield atom.ranges[0], atom.at([self._index(atom.ranges[0])])

    def _squares(self) -> Iterator[Lemma]:
        """Cauchy–Schwarz, for terms a, b and c with c² = ab."""
        plain = list(self._plain())
        for each in dict.fromkeys(x for x, _ in plain):
            terms = [ONE, *(term for own, term in plain if own == each)]
            (_, (k, j)) = self.facts.within([each, each])
            for a, b, c in permutations(terms, 3):
                if str(a) < str(b) and c * c == a * b:
                    a_j, b_j, c_j = (x.substituted({k: j.term}) for x in (a, b, c))
                    yield Lemma((each, each), a * b_j + a_j * b - c * c_j * 2)

    def _tangents(self) -> Iterator[Lemma]:
        """Jensen: a term lies to one side of its tangent at the mean."""
        for each in self._ranges:
            index = self._index(each)
            own = [x for atom in self.in_goal for x in self._terms_of(atom, each, index)]
            combined = self._as_sum(self.gap, each, index)[0]
            for term in dict.fromkeys([combined, *own] if len(own) > 1 else own):
                for weight, inputs in _readings(term, index):
                    with suppress(TooLargeError):
                        gap = self._above_tangent(term / weight, weight, inputs, each)
                        yield from (Lemma((each,), gap * side) for side in (1, -1))

    def _above_tangent(self, curve: Term, weight: Term, inputs: list[Atom], each: Range) -> Term:
        whole = self._summed(weight, each)
        means = {x: self._summed(weight * x.term, each) / whole for x in inputs}
        slopes = (replaced(derivative(curve, x), means) * (x.term - means[x]) for x in inputs)
        return weight * (curve - replaced(curve, means) - sum_of(slopes))

    def _symmetric(self) -> Iterator[Lemma]:
        """A goal of degree two in its sums, as a double sum plus its mirror image."""
        for each in self._ranges:
            _, (k, j) = self.facts.within([each, each])
            if not any(sum(n for x, n in m if x in self.in_goal) == 2 for m, _ in self.gap.sorted):
                continue
            for weight in self._weights(each, k):
                term, parts = self.gap, []
                for monomial, size in term.sorted:
                    sums = [x for x, n in monomial if x in self.in_goal for _ in range(int(n))]
                    terms = [x for atom in sums for x in self._terms_of(atom, each, k)[:1]]
                    first, second = [*terms, weight, weight][:2]
                    rest = product_of(monomial, size) / times(x.term for x in sums[:2])
                    parts.append(rest * first * second.substituted({k: j.term}))
                half = sum_of(parts)
                yield Lemma((each, each), half + half.substituted({k: j.term, j: k.term}))

    def _concentrated(self) -> Iterator[Lemma]:
        """All terms but that of one named class have one sign."""
        named = dict.fromkeys(value for _, value in subscripts(Sign(self.gap, ZERO)))
        for (each, term), value in product(self._plain(), named):
            if self.facts.lists(value, [each]):
                apart = choice(has_sign(self._index(each).term - value, ZERO), as_term(0), ONE)
                yield from (Lemma((each,), term * apart * side) for side in (-1, 1))


def _readings(term: Term, index: Variable) -> Iterator[tuple[Term, list[Atom]]]:
    """Ways to see a term as a weight times a curved function of some inputs."""

    def inputs(of: Term) -> list[Atom]:
        parts = dict.fromkeys(parts_of(of))
        return [x for x in parts if index in x.variables and isinstance(x, Unknown | Total)]

    def is_curved(of: Term) -> bool:
        curved = (Log, Exp, Power, Group, Choice)
        moving = [(x, n) for x, n in of.powers() if index in x.variables]
        return any(isinstance(x, curved) or n != 1 for x, n in moving)

    for x in inputs(term):
        if x not in parts_of(rest := term / x.term) and is_curved(rest):
            yield x.term, inputs(rest)
    if is_curved(term) and inputs(term):
        yield ONE, inputs(term)
