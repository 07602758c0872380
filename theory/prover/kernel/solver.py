"""z3 for formulas without quantifiers.

Each atom becomes a variable, tied to its arguments by facts that are true of it. So what z3 finds
impossible is impossible, but a model that it offers must be checked.
"""

import re
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations, permutations
from math import lcm
from typing import Any

import z3
from flint import arb, ctx, fmpq

from labelnoise.theory.prover.kernel.formulas import (
    FALSE,
    TRUE,
    All,
    Each,
    Formula,
    Joined,
    Sign,
    Variable,
    all_of,
    any_of,
    has_sign,
    own_variable,
)
from labelnoise.theory.prover.kernel.functions import (
    Exp,
    Function,
    Log,
    Power,
    Unknown,
    arguments_of,
    domain_of,
    floor,
    is_opaque,
    log,
)
from labelnoise.theory.prover.kernel.terms import (
    ANY_SIGN,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Atom,
    Exponent,
    Group,
    Monomial,
    Term,
    as_exponent,
    as_number,
    as_term,
    constant_ball,
    over_one_denominator,
    plain_signs,
    product_of,
    sum_of,
    times,
)

SIGNS_ONLY, TANGENTS_AT_ONE, ALL_TANGENTS = range(3)
"""How much z3 is told of the logarithm."""

_COST_OF_A_CALL = 3_000
_STUCK_AFTER_SECONDS = 3
_HIGHEST_ROOT, _HIGHEST_POWER = 10, 30
_MOST_LOGARITHMS = 14
_MOST_BRANCHINGS = 5
_OPERATORS = {(1,): ">", (0, 1): ">=", (0,): "=", (-1,): "<", (-1, 0): "<=", (-1, 1): "distinct"}


class OutOfWorkError(Exception):
    """The prover has done as much as it was allowed to."""


class Work:
    """What is left to spend on one statement, in z3's units, which do not depend on the load."""

    def __init__(self, in_all: int, per_call: int) -> None:
        self.left, self.per_call = in_all, per_call
        self._counted = 0

    @cached_property
    def context(self) -> Any:
        # In a context of its own, z3's answers do not depend on what it solved before.
        return z3.Context()

    def spend(self, amount: int) -> None:
        self.left -= amount
        if self.left < 0:
            raise OutOfWorkError

    def check(self, solver: Any, patience: int = 1) -> Any:
        """z3 runs beside this thread, so that Ctrl-C reaches Python and then stops it."""
        self.spend(_COST_OF_A_CALL)
        solver.set(rlimit=patience * self.per_call, ctrl_c=False)
        answers, done = [z3.unknown], threading.Event()

        def run() -> None:
            try:
                answers.append(solver.check())
            except z3.Z3Exception:
                answers.append(z3.unknown)
            finally:
                done.set()

        deadline = time.process_time() + _STUCK_AFTER_SECONDS
        threading.Thread(target=run, daemon=True).start()
        try:
            # z3 does not count its work on huge algebraic numbers, so processor time backs it up.
            while not done.wait(0.1) and time.process_time() < deadline:
                pass
        finally:
            stuck = not done.is_set()
            while not done.is_set():
                self.context.interrupt()
                done.wait(0.1)
        if stuck:
            del self.context  # One that was interrupted may stay so.
            self._counted = 0
            self.spend(5 * self.per_call)
            return z3.unknown
        counts = solver.statistics()
        if "rlimit count" in counts.keys():  # noqa: SIM118
            before, self._counted = self._counted, counts.get_key_value("rlimit count")
            self.left -= self._counted - before
        return answers[-1]


@dataclass(frozen=True)
class Model:
    """Values from z3, which may break what it was not told."""

    found: Any
    variables: dict[Atom, Any]

    def __getitem__(self, atom: Atom) -> Any:
        return self.found.eval(self.variables[atom], model_completion=True)

    def rounded(self, atom: Atom) -> fmpq:
        value = self[atom]
        if z3.is_int_value(value):
            return fmpq(value.as_long())
        near = value.approx(30) if z3.is_algebraic_value(value) else value
        return fmpq(near.numerator_as_long(), near.denominator_as_long())


class Query:
    """Formulas, and the facts about their atoms, in z3's language.

    `pins` are positive numbers at which the logarithm's value and tangent are given too.
    """

    def __init__(self, formulas: Sequence[Formula], level: int, pins: Sequence[Term] = ()) -> None:
        self.formulas, self.names = formulas, dict[Atom, str]()
        self._roots: dict[tuple[Atom, int], str] = {}
        self._lines: list[str] = []
        self._pending: list[Atom] = []
        self._stated: list[Formula] = []
        self._is_linear = True
        self._digits = 14 + max(map(len, re.findall(r"\d+", f"0 {formulas} {pins}")))
        self._add(formulas)
        self.logarithms = _logarithms(formulas, list(self.names))
        if level > SIGNS_ONLY and self.logarithms:
            pairs = [*self.logarithms, *((FALSE, each, log(each)) for each in pins if is_pin(each))]
            self._add(_facts_of_logarithms(pairs, level))
        self._add(_congruence([each for each in self.names if isinstance(each, Unknown)]))

    def solve(self, work: Work, patience: int = 1) -> Model | bool | None:
        """False if the formulas cannot all be true, and None if z3 gave up.

        z3 counts its work well on linear formulas and on real numbers, so it gets no others.
        """
        work.spend(30 * len(self._lines))
        whole = [atom for atom in self.names if atom.is_whole]
        if self._is_linear:
            return self._run(z3.SimpleSolver(work.context), work, whole)
        found: Model | bool | None = None
        for _ in range(_MOST_BRANCHINGS):
            again = self._run(z3.Tactic("qfnra-nlsat", work.context).solver(), work, [], patience)
            if not isinstance(again, Model):
                return False if again is False else self._as_linear(work) and found
            found = again
            if not (between := [each for each in whole if not _is_integer(again[each])]):
                return found
            for atom in between:
                below = int(again.rounded(atom).floor())
                self._add(
                    [Sign(atom.term - below, NONPOSITIVE) | Sign(atom.term - below, POSITIVE)]
                )
        return self._as_linear(work) and found

    def _as_linear(self, work: Work) -> bool:
        """Whether the formulas may all be true if each product is a variable of its own."""
        products: dict[Monomial, Term] = {}

        def linear(literal: Sign) -> Formula:
            parts = []
            for monomial, size in literal.term.sorted:
                part = product_of(monomial)
                if monomial and not (part.atom and not part.atom.args):
                    name = f"product {len(products)}"
                    traits = ["own", *["integer"] * part.is_whole]
                    part = products.setdefault(
                        monomial, Variable(name, plain_signs(part), traits).term
                    )
                parts.append(part * size)
            return Sign(sum_of(parts), literal.signs)

        known = [each.mapped(linear) for each in self._stated if not isinstance(each, Each)]
        return Query(known, SIGNS_ONLY).solve(work) is not False

    def lowest(self, term: Term, work: Work) -> Model | None:
        """Where z3's optimizer believes that a piecewise linear term is least."""
        objective = self._polynomial(term)
        self._add([])
        optimizer = z3.Optimize(ctx=work.context)
        optimizer.from_string(f"{self._text([])}(minimize {objective})")
        return self._model(optimizer, [], work) if work.check(optimizer) == z3.sat else None

    def _run(
        self, solver: Any, work: Work, whole: list[Atom], patience: int = 1
    ) -> Model | bool | None:
        solver.from_string(self._text(whole))
        answer = work.check(solver, patience)
        if answer == z3.sat:
            return self._model(solver, whole, work)
        return False if answer == z3.unsat else None

    def _model(self, solver: Any, whole: list[Atom], work: Work) -> Model:
        variables = {
            atom: z3.Int(f"n{name}", work.context) if atom in whole else z3.Real(name, work.context)
            for atom, name in self.names.items()
        }
        return Model(solver.model(), variables)

    def _text(self, whole: list[Atom]) -> str:
        lines = [f"(declare-const {name} Real)" for name in self._roots.values()]
        for atom, name in self.names.items():
            lines.append(
                f"(declare-const n{name} Int)(define-fun {name} () Real (to_real n{name}))"
                if atom in whole
                else f"(declare-const {name} Real)"
            )
        return "".join([*lines, *(f"(assert {each})" for each in self._lines)])

    def _add(self, formulas: Iterable[Formula]) -> None:
        """The formulas, and the facts about every atom that they bring in."""
        pending = list(formulas)
        while pending or self._pending:
            if not pending:
                atom = self._pending.pop()
                pending += [Sign(atom.term, atom.signs)] * (atom.signs != ANY_SIGN)
                pending += _facts_of(atom, self._digits)
            for each in pending:
                self._lines.append(self._formula(each))
            self._stated += pending
            pending = []

    def _formula(self, formula: Formula) -> str:
        if isinstance(formula, Sign):
            return self._sign(formula)
        if isinstance(formula, Joined):
            start = "and true" if isinstance(formula, All) else "or false"
            return f"({start} {' '.join(map(self._formula, formula.parts))})"
        return "true"

    def _sign(self, literal: Sign) -> str:
        term, signs = _tame(literal.term), tuple(sorted(literal.signs))
        if 0 not in signs and (whole := _scaled_to_whole(term)):
            text = self._polynomial(whole)
            return f"(or {' '.join(f'(>= (* {_number(fmpq(s))} {text}) 1.0)' for s in signs)})"
        above, below = over_one_denominator(term)
        self._is_linear &= not below
        factors, nonzero = [self._polynomial(_tame(above))], []
        for atom, power in (each for each in below if each[0].signs != POSITIVE):
            nonzero.append(f"(distinct {self._value(atom)} 0.0)")
            factors += [self._value(atom)] * (power % 2 == 1 and signs not in ((0,), (-1, 1)))
        return f"(and {' '.join(nonzero)} ({_OPERATORS[signs]} (* 1.0 {' '.join(factors)}) 0.0))"

    def _polynomial(self, term: Term) -> str:
        self._is_linear &= all(len(x) < 2 and all(n == 1 for _, n in x) for x in term.monomials)
        products = (
            f"(* {_number(size)} {' '.join(self._power(*each) for each in monomial)} 1.0)"
            for monomial, size in term.sorted
        )
        return f"(+ 0.0 {' '.join(products)})"

    def _power(self, atom: Atom, power: Exponent) -> str:
        if (degree := power.denominator) == 1:
            return " ".join([self._value(atom)] * int(power))
        if (atom, degree) not in self._roots:
            value, root = self._value(atom), f"r{len(self._roots)}"
            self._roots[atom, degree] = root
            fact = f"(and (>= {root} 0.0) (= (* {' '.join([root] * degree)}) {value}))"
            self._lines.append(
                fact if atom.signs <= NONNEGATIVE else f"(or (< {value} 0.0) {fact})"
            )
        return " ".join([self._roots[atom, degree]] * power.numerator)

    def _value(self, atom: Atom) -> str:
        if isinstance(atom, Group):
            (inner,) = atom.args
            if all(0 < power <= _HIGHEST_POWER and power % 1 == 0 for _, power in inner.powers()):
                return self._polynomial(inner)
            stand_in = own_variable(f"value of {atom}", whole=False)
            if stand_in not in self.names:
                self._value(stand_in)
                fact = _undefined(atom) | has_sign(stand_in.term - inner, ZERO)
                self._lines.append(self._formula(fact))
            return self.names[stand_in]
        if atom not in self.names:
            self.names[atom] = f"v{len(self.names)}"
            self._pending.append(atom)
            for each in atom.args if isinstance(atom, Unknown | Log | Exp) else ():
                for part in each.atoms:
                    self._value(part)
        return self.names[atom]


def is_pin(term: Term) -> bool:
    return not term.variables and constant_ball(term) > 0


def _is_integer(value: Any) -> bool:
    return z3.is_rational_value(value) and value.denominator_as_long() == 1


def _number(value: fmpq) -> str:
    size = f"(/ {abs(value.p)}.0 {value.q}.0)"
    return f"(- {size})" if value < 0 else size


def _scaled_to_whole(term: Term) -> Term | None:
    """A whole number that is not 0 is at least 1 in size."""
    scaled = term * lcm(*(int(size.q) for size in term.monomials.values()))
    return scaled if scaled.is_whole else None


@lru_cache(8192)
def _tame(term: Term) -> Term:
    """A high power or root becomes an atom, which z3 knows through its logarithm."""

    def is_wild(power: Exponent) -> bool:
        return power.denominator > _HIGHEST_ROOT or abs(power.numerator) > _HIGHEST_POWER

    def factor(atom: Atom, power: Exponent) -> tuple[Atom, Exponent]:
        if not is_wild(power):
            return atom, power
        return Power(atom.term, as_term(abs(as_number(power)))), 1 if power > 0 else -1

    if not any(is_wild(power) for _, power in term.powers()):
        return term
    return sum_of(product_of([factor(*x) for x in each], size) for each, size in term.sorted)


@lru_cache(4096)
def _undefined(atom: Atom) -> Formula:
    """A sum is a number to z3 even where it has none, so its terms' conditions are left out."""

    def unquantified(formula: Formula) -> Formula:
        if isinstance(formula, Joined):
            return (all_of if isinstance(formula, All) else any_of)(
                map(unquantified, formula.parts)
            )
        return TRUE if isinstance(formula, Each) else formula

    return ~unquantified(domain_of(atom))


@lru_cache(4096)
def _facts_of(atom: Atom, digits: int) -> tuple[Formula, ...]:
    facts = list(atom.facts()) if isinstance(atom, Function) else []
    traits = atom.traits if isinstance(atom, Variable | Unknown) else ()
    for remainder, word in enumerate(("even", "odd")):
        if word in traits:
            facts.append(has_sign(atom.term - floor(atom.term / 2) * 2 - remainder, ZERO))
    if "prime" in traits:
        facts.append(has_sign(atom.term - 2, NONNEGATIVE))
    found = [_undefined(atom) | each for each in facts]
    return (*found, *(() if atom.variables else _enclosure(atom, digits)))


def _enclosure(atom: Atom, digits: int) -> Iterator[Formula]:
    with ctx.workprec(128 + 8 * digits):
        value, scale = constant_ball(atom.term), 10**digits
        if not (value.is_finite() and abs(value) < 10**300):
            return
        # Arb ends the process if it is asked for the fraction of a very small number.
        scaled = value * scale if not abs(value * scale) < 1 else arb(0, 1)
        ends = fmpq(scaled.lower().fmpq().floor(), scale), fmpq(scaled.upper().fmpq().ceil(), scale)
    yield Sign(atom.term - ends[0], NONNEGATIVE)
    yield Sign(-atom.term + ends[1], NONNEGATIVE)


def _congruence(unknowns: list[Unknown]) -> Iterator[Formula]:
    for a, b in combinations(unknowns, 2):
        if a.name == b.name and len(a.args) == len(b.args):
            apart = any_of(has_sign(x - y, NONZERO) for x, y in zip(a.args, b.args, strict=True))
            if apart != TRUE:
                yield any_of([_undefined(a), _undefined(b), apart, has_sign(a.term - b.term, ZERO)])


Logarithm = tuple[Formula, Term, Term]
"""Unless the formula is true, the first term is positive and the second is its logarithm."""


def _logarithms(formulas: Sequence[Formula], atoms: list[Atom]) -> list[Logarithm]:
    """Those of the atoms, of products of exponentials, and of sums of logarithms."""
    found: dict[Term, Logarithm] = {}
    for atom in atoms:
        if isinstance(atom, Function) and (pair := atom.logarithm()):
            outside = _undefined(atom) | (~atom.kink() if isinstance(atom, Power) else FALSE)
            found.setdefault(pair[0], (outside, *pair))
    terms = [term for formula in formulas for term in formula.terms()]
    terms += [term for atom in atoms if not is_opaque(atom) for term in arguments_of(atom)]
    for term in terms:
        for parts in _combinations_of_logarithms(term):
            pairs = [(atom.logarithm(), power) for atom, power in parts]
            value = times(pair[0] ** power for pair, power in pairs if pair)
            logarithm = sum_of(pair[1] * as_number(power) for pair, power in pairs if pair)
            outside = any_of(_undefined(atom) for atom, _ in parts)
            found.setdefault(value, (outside, value, logarithm))
    return [each for value, each in found.items() if value.number != 1][:_MOST_LOGARITHMS]


def _combinations_of_logarithms(term: Term) -> Iterator[list[tuple[Function, Exponent]]]:
    by_weight: dict[Monomial, list[tuple[Function, fmpq]]] = {}
    for monomial, size in term.sorted:
        if powers := [(atom, power) for atom, power in monomial if isinstance(atom, Exp)]:
            yield list(powers)
        for exponential in (atom for atom in term.atoms if isinstance(atom, Exp)):
            inside = exponential.args[0].sorted[0][0]
            if inside and set(inside) <= set(monomial):
                rest = tuple(each for each in monomial if each not in inside)
                by_weight.setdefault(rest, []).append((exponential, size))
        for place, (atom, power) in enumerate(monomial):
            if isinstance(atom, Log) and power == 1:
                rest = monomial[:place] + monomial[place + 1 :]
                by_weight.setdefault(rest, []).append((atom, size))
    for logs in by_weight.values():
        unit = min(abs(size) for _, size in logs)
        counts = [(atom, as_exponent(size / unit)) for atom, size in logs]
        if (
            len(logs) > 1
            and any(isinstance(x, Log) for x, _ in logs)
            and all(abs(n.numerator) <= 4 and n.denominator == 1 for _, n in counts)
        ):
            yield counts


def _facts_of_logarithms(pairs: list[Logarithm], level: int) -> Iterator[Formula]:
    """The logarithm rises, and lies below each tangent but where it touches."""
    one: Logarithm = (FALSE, as_term(1), as_term(0))
    for outside, value, _ in pairs:
        yield outside | has_sign(value, POSITIVE)
    for (first, a, log_a), (second, b, log_b) in permutations([one, *pairs], 2):
        if not (a.variables or b.variables):
            continue
        outside, same = first | second, has_sign(a - b, ZERO)
        yield any_of([outside, has_sign(b - a, NONNEGATIVE), has_sign(log_a - log_b, POSITIVE)])
        yield any_of([outside, ~same, has_sign(log_a - log_b, ZERO)])
        if level == ALL_TANGENTS or not (a.variables and b.variables):
            yield any_of([outside, same, has_sign(a - b - b * (log_a - log_b), POSITIVE)])
