"""Statements with sums over the classes, for any number of classes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import sympy as sp
from sympy.core.assumptions import check_assumptions

from labelnoise.paper_checks.symbolic.scalars import BRIEFLY, by_z3, follows
from labelnoise.paper_checks.symbolic.statements import Statement, unknowns
from labelnoise.theory.proofs.step import Step
from labelnoise.theory.proofs.sums import by_linearity, written_out

_MOST_CONSTRAINTS = 2


@dataclass(frozen=True)
class Classes:
    """The range of a statement's sums.

    Attributes:
        running: The indices that some sum runs over. An assumption holds at each of their values.
        fixed: The other subscripts, and the claim's free ones. Each stands for one class.
    """

    first: Any
    count: Any
    running: tuple[Any, ...]
    fixed: tuple[Any, ...]

    @classmethod
    def of(cls, statement: Statement) -> "Classes":
        parts = statement.parts
        limits = {limit for each in parts.atoms(sp.Sum) for limit in each.limits}
        (first, count), *others = {(low, high - low + 1) for _, low, high in limits}
        if others or not first.is_Integer or not (count.is_Symbol or count.is_Integer):
            raise NotImplementedError("its sums must all run over one range, such as 0 to K - 1")
        running = {index for index, _, _ in limits}
        subscripts = sp.Tuple(*_subscripts(parts)).free_symbols - {count}
        fixed = (subscripts - running) | (running & statement.claim.free_symbols)
        return cls(first, count, tuple(sorted(running, key=str)), tuple(sorted(fixed, key=str)))

    def instances(self, assumption: Any, classes: Any) -> list[Any]:
        """The assumption with each of its free running indices at each of `classes`."""
        free = [index for index in self.running if index in assumption.free_symbols]
        return [
            assumption.subs(dict(zip(free, chosen, strict=True)), simultaneous=True)
            for chosen in product(classes, repeat=len(free))
        ]

    def written_out(self, statement: Statement, size: int) -> Iterator[tuple[Any, Statement]]:
        """With `size` classes: each choice of the fixed classes, and the statement for it."""
        classes = [self.first + each for each in range(size)]
        count = {self.count: sp.Integer(size)} if self.count.is_Symbol else {}
        sized = statement.changed(lambda part: written_out(part.xreplace(count)))
        given = [each for part in sized.given for each in self.instances(part, classes)]
        for chosen in product(classes, repeat=len(self.fixed)):
            values = dict(zip(self.fixed, chosen, strict=True))
            if all(check_assumptions(v, k) for k, v in values.items()):
                yield (
                    count | values,
                    Statement(sized.claim, tuple(given)).changed(
                        lambda part, values=values: part.xreplace(values)
                    ),
                )


def _subscripts(parts: Any) -> list[Any]:
    entries = [index for each in parts.atoms(sp.Indexed) for index in each.indices]
    return entries + [index for each in parts.atoms(sp.KroneckerDelta) for index in each.args[:2]]


def prove_for_any_count(statement: Statement, classes: Classes) -> tuple[Step, ...] | None:
    """By the linearity of sums, and by comparing them term by term."""
    if not all(each in (*classes.running, *classes.fixed) for each in _subscripts(statement.parts)):
        return None
    indices = (*classes.running, *classes.fixed)
    whole = {each: sp.Symbol(each.name, integer=True) for each in indices if not each.is_integer}
    statement = statement.changed(lambda part: part.xreplace(whole))
    classes = Classes.of(statement) if whole else classes
    if classes.first != 0:
        # Counting from 0 only renames the classes, unless one is used as a number.
        if set(unknowns(_without_sums(statement.parts))) & {*classes.running, *classes.fixed}:
            return None
        statement = statement.changed(lambda part: _each_sum(part, classes, 1))
    # A free index of the claim gets a name of its own, so that no sum captures it.
    renamed = {
        each: sp.Dummy(each.name, integer=True) for each in classes.fixed if each in classes.running
    }
    statement = replace(statement, claim=statement.claim.subs(renamed))
    classes = replace(classes, fixed=tuple(renamed.get(each, each) for each in classes.fixed))
    for order in (1, -1):
        reordered = statement.changed(lambda part, order=order: _each_sum(part, classes, order))
        if steps := _Linear(reordered, classes).prove():
            return steps
        if all(len(each.limits) == 1 for each in statement.parts.atoms(sp.Sum)):
            break
    return None


def _without_sums(parts: Any) -> Any:
    parts = parts.xreplace({each: sp.Dummy() for each in parts.atoms(sp.KroneckerDelta)})
    return parts.replace(lambda node: isinstance(node, sp.Sum), lambda node: node.function)


def _each_sum(part: Any, classes: Classes, order: int) -> Any:
    def from_zero(node: Any) -> Any:
        limits = [(index, 0, classes.count - 1) for index in node.variables[::order]]
        return sp.Sum(node.function, *limits)

    return part.replace(lambda node: isinstance(node, sp.Sum), from_zero)


class _Linear:
    """A statement whose sums are split into the simplest ones, which z3 takes as variables."""

    def __init__(self, statement: Statement, classes: Classes) -> None:
        self.classes, self.statement = classes, statement
        self.index, self.term = sp.Dummy("i", integer=True), sp.Dummy("k", integer=True)
        # A sum that is known at every class, as a row of T's is, is replaced wherever it occurs.
        self.known: dict[Any, Any] = {}
        for part in statement.given:
            if isinstance(part, sp.Eq) and part.free_symbols & set(classes.running):
                for total, value in (part.args, part.args[::-1]):
                    if (
                        isinstance(total, sp.Sum)
                        and len(total.limits) == 1
                        and not value.has(sp.Sum)
                    ):
                        self._remember(total, value)
        self.claim = self._split(statement.claim)
        self.given = [sp.Ge(classes.count, 1), *self._assumptions_at(classes.fixed)]

    def prove(self) -> tuple[Step, ...] | None:
        split = Step("Sums are split by linearity.", sp.latex(self.claim), "computed")
        at_any_class = [*self.given, *self._assumptions_at([self.term])]
        bounds = list(self._bounds(at_any_class))
        given = [*self.given, *(each for bound in bounds for each in self._at_fixed(bound))]
        if follows(sp.false, [*given, *at_any_class]):
            return None
        if follows(self.claim, given, 10 * BRIEFLY):
            text = "It follows, since a sum whose terms share a sign is bounded by each of them."
            text = text if bounds else "The claim follows from its assumptions."
            return split, by_z3(text, Statement(self.claim).assuming(*given))
        for each_term in self._termwise():
            if follows(each_term, [*at_any_class, *bounds]):
                text = "This holds at each class, and its sum over the classes is the claim."
                return split, by_z3(text, Statement(each_term).assuming(*at_any_class, *bounds))
        return None

    def _remember(self, total: Any, value: Any) -> None:
        indices = (*self.classes.running, *self.classes.fixed)
        for index in self.classes.running:
            others = [each for each in indices if each != index]
            generic = sp.Tuple(total.function.xreplace({total.variables[0]: self.index}), value)
            for term, known in self.classes.instances(generic, others):
                if not term.has(index):
                    self.known[self._total(term.xreplace({self.index: index}), index)] = known

    def _total(self, term: Any, index: Any) -> Any:
        return sp.Sum(term, (index, 0, self.classes.count - 1))

    def _split(self, part: Any) -> Any:
        """Single sums share one index, so that equal ones are one variable."""
        split = by_linearity(by_linearity(part, self.known), self.known)
        single = [
            each
            for each in split.atoms(sp.Sum)
            if each in unknowns(split) and len(each.limits) == 1 and not each.function.has(sp.Sum)
        ]
        renamed = {each: each.xreplace({each.variables[0]: self.index}) for each in single}
        return split.xreplace(renamed)

    def _assumptions_at(self, classes: Any) -> list[Any]:
        parts = self.statement.given
        return [
            self._split(each) for part in parts for each in self.classes.instances(part, classes)
        ]

    def _at_fixed(self, bound: Any) -> list[Any]:
        if not bound.has(self.term):
            return [bound]
        return [bound.xreplace({self.term: each}) for each in self.classes.fixed]

    def _term_of(self, total: Any) -> Any:
        return total.function.xreplace({self.index: self.term})

    def _single_sums(self, part: Any) -> list[Any]:
        sums = (each for each in unknowns(part) if isinstance(each, sp.Sum))
        return [each for each in sums if each.variables == [self.index]]

    def _bounds(self, at_any_class: list[Any]) -> Iterator[Any]:
        for total in self._single_sums(sp.Tuple(self.claim, *self.given)):
            for sign in (1, -1):
                term, signed = sign * self._term_of(total), sign * total
                if follows(term >= 0, at_any_class):
                    strict = follows(term > 0, at_any_class)
                    yield (sp.Gt if strict else sp.Ge)(signed, 0, evaluate=False)
                    yield sp.Ge(signed, term, evaluate=False)
                    break

    def _share(self, value: Any) -> tuple[Any, Any] | None:
        """A term whose sum over the classes is `value`, and the part of `value` outside any sum."""
        variables = {total: sp.Dummy() for total in self._single_sums(value)}
        value = value.xreplace(variables)
        slopes = {total: value.diff(variable) for total, variable in variables.items()}
        if not slopes or any(slope.has(*variables.values()) for slope in slopes.values()):
            return None
        outside = value.xreplace(dict.fromkeys(variables.values(), 0))
        inside = sum(slope * self._term_of(total) for total, slope in slopes.items())
        return inside + outside / self.classes.count, outside

    def _termwise(self) -> Iterator[Any]:
        """Inequalities at one class, with a multiple of each constraint, which adds up to 0."""
        claim = self.claim
        if not isinstance(claim, sp.Ge | sp.Gt | sp.Le | sp.Lt):
            return
        if (share := self._share(claim.gts - claim.lts)) is None:
            return
        gap, outside = share
        equations = (
            self._share(each.lhs - each.rhs) for each in self.given if isinstance(each, sp.Eq)
        )
        constraints = [each[0] for each in equations if each][:_MOST_CONSTRAINTS]
        multiples = dict.fromkeys([0, 1, -1, outside, -outside, 2 * outside, -2 * outside])
        relation = sp.Ge if isinstance(claim, sp.Ge | sp.Le) else sp.Gt
        for chosen in product(multiples, repeat=len(constraints)):
            yield relation(gap + sum(a * b for a, b in zip(chosen, constraints, strict=True)), 0)
