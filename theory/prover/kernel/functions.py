"""The functions that terms are made of. Each class holds all that the rules know of one."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any, Self

from flint import arb

from labelnoise.theory.prover.kernel.formulas import (
    FALSE,
    TRUE,
    Formula,
    Sign,
    all_of,
    any_of,
    conjuncts,
    has_sign,
)
from labelnoise.theory.prover.kernel.terms import (
    ANY_SIGN,
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Atom,
    Exponent,
    Group,
    SignOf,
    Signs,
    Term,
    Undefined,
    as_exponent,
    as_number,
    as_term,
    cancelled,
    factored,
    plain_signs,
    primes_of,
    product_of,
    raised,
    split_by_sign,
    sum_of,
    times,
)


class Function(Atom):
    def domain(self) -> Formula:
        """Enough for it to be defined."""
        return all_of(map(defined, self.args))

    def facts(self) -> Iterator[Formula]:
        """What is true of it on its domain."""
        return iter(())

    def logarithm(self) -> tuple[Term, Term] | None:
        """A term and its logarithm, one of which is this atom."""
        return None

    def slope(self, of: Callable[[Term], Term]) -> Term:
        """Its derivative from those of its arguments, away from any kink."""
        return as_term(0)

    def kink(self) -> Formula | None:
        """A condition on each side of which it is smooth. None if it is so on all its domain."""
        return None


class Unknown(Function):
    """An entry of an array, or a function of which nothing is known but that it is one."""

    name: str
    traits: frozenset[str]

    def __new__(
        cls, name: str, args: Iterable[Term], signs: Signs = ANY_SIGN, traits: Iterable[str] = ()
    ) -> Self:
        atom = super().__new__(cls, *args, label=repr((name, sorted(signs), sorted(traits))))
        atom.name, atom.signs, atom.traits = name, signs, frozenset(traits)
        atom.is_whole = "integer" in atom.traits
        # With the array itself among its variables, p[0] is not taken for a constant.
        atom.variables |= {Atom(label=name)}
        return atom

    def rebuilt(self, args: list[Any], sign_of: SignOf) -> Term:
        return Unknown(self.name, map(cancelled, args), self.signs, self.traits).term


class Pi(Function):
    signs = POSITIVE

    def rebuilt(self, args: list[Any], sign_of: SignOf) -> Term:
        return self.term

    def ball(self, *args: arb) -> arb:
        return arb.pi()


class Log(Function):
    def rebuilt(self, args: list[Any], sign_of: SignOf) -> Term:
        return log(args[0], sign_of)

    def ball(self, *args: arb) -> arb:
        return args[0].log()

    def domain(self) -> Formula:
        return super().domain() & has_sign(self.args[0], POSITIVE)

    def logarithm(self) -> tuple[Term, Term]:
        return self.args[0], self.term

    def slope(self, of: Callable[[Term], Term]) -> Term:
        return of(self.args[0]) / self.args[0]


def log(term: Term, sign_of: SignOf = plain_signs) -> Term:
    size, positive, rest = split_by_sign(term, sign_of)
    factors = [*((as_term(prime), count) for prime, count in primes_of(size)), *positive, rest]
    return sum_of(_log_of_factor(each) * as_number(power) for each, power in factors)


def _log_of_factor(term: Term) -> Term:
    if isinstance(term.atom, Exp):
        return term.atom.args[0]
    if term.number is not None and term.number <= 1:
        return as_term(0) if term.number == 1 else Undefined().term
    return Log(term).term


class Exp(Function):
    signs = POSITIVE

    def rebuilt(self, args: list[Any], sign_of: SignOf) -> Term:
        return exp(args[0], sign_of)

    def ball(self, *args: arb) -> arb:
        return args[0].exp()

    def logarithm(self) -> tuple[Term, Term]:
        return self.term, self.args[0]

    def slope(self, of: Callable[[Term], Term]) -> Term:
        return of(self.args[0]) * self.term


def exp(term: Term, sign_of: SignOf = plain_signs) -> Term:
    parts = []
    for monomial, size in cancelled(term).sorted:
        inner = product_of(monomial)
        base = inner.atom.args[0] if isinstance(inner.atom, Log) else Exp(inner).term
        parts.append(raised(base, as_exponent(size), sign_of))
    return times(parts)


class Power(Function):
    """A power of a base that may be 0 or negative. 0 to the power 0 is 1."""

    def __init__(self, base: Term, exponent: Term) -> None:
        even = (exponent / 2).is_whole
        self.signs = NONNEGATIVE if even or plain_signs(base) <= NONNEGATIVE else ANY_SIGN

    def rebuilt(self, args: list[Any], sign_of: SignOf) -> Term:
        return power(args[0], args[1], sign_of)

    def ball(self, *args: arb) -> arb:
        return args[0] ** args[1]

    def domain(self) -> Formula:
        return super().domain() & power_is_real(*self.args)

    def facts(self) -> Iterator[Formula]:
        base, exponent = self.args
        yield has_sign(base, NONPOSITIVE) | has_sign(self.term, POSITIVE)
        yield has_sign(base, ZERO) | has_sign(self.term, NONZERO)
        yield has_sign(base, NONZERO) | has_sign(exponent, ZERO) | has_sign(self.term, ZERO)
        yield has_sign(exponent, NONZERO) | has_sign(self.term - 1, ZERO)
        yield has_sign(exponent - 1, NONZERO) | has_sign(self.term - base, ZERO)
        if (exponent / 2).is_whole or ((exponent - 1) / 2).is_whole:
            mirrored = power(-base, exponent) * (1 if (exponent / 2).is_whole else -1)
            yield has_sign(base, NONNEGATIVE) | has_sign(self.term - mirrored, ZERO)

    def logarithm(self) -> tuple[Term, Term]:
        return self.term, self.args[1] * log(self.args[0])

    def slope(self, of: Callable[[Term], Term]) -> Term:
        base, exponent = self.args
        return self.term * (of(base) * exponent / base + of(exponent) * log(base))

    def kink(self) -> Formula:
        return has_sign(self.args[0], POSITIVE)


def power(base: Term, exponent: Term, sign_of: SignOf = plain_signs) -> Term:
    if exponent.number is not None:
        return raised(base, as_exponent(exponent.number), sign_of)
    if sign_of(base) == POSITIVE:
        return exp(exponent * log(base, sign_of), sign_of)
    shift = exponent.monomials.get((), 0)
    if shift and (exponent - shift).is_whole and exponent.is_whole:
        rest = exponent - shift
        if sign_of(base) <= NONZERO or (shift > 0 and sign_of(rest) <= NONNEGATIVE):
            return Power(base, rest).term * base ** int(shift)
    return Power(base, exponent).term


def power_is_real(base: Term, exponent: Term) -> Formula:
    at_zero = has_sign(base, ZERO) & has_sign(exponent, NONNEGATIVE)
    if exponent.number is not None or exponent.is_whole:
        whole: Formula = TRUE if exponent.is_whole else FALSE
    else:
        whole = has_sign(floor(exponent) - exponent, ZERO)
    if whole == TRUE:
        return has_sign(base, NONZERO) | has_sign(exponent, NONNEGATIVE)
    if exponent.number is not None:
        return has_sign(base, NONNEGATIVE if exponent.number > 0 else POSITIVE)
    return has_sign(base, POSITIVE) | at_zero | (has_sign(base, NEGATIVE) & whole)


class Abs(Function):
    signs = NONNEGATIVE
    has_powers_that_reduce = True

    def __init__(self, inner: Term) -> None:
        self.is_whole = inner.is_whole

    def rebuilt(self, args: list[Any], sign_of: SignOf) -> Term:
        return absolute(args[0], sign_of)

    def reduced(self, exponent: Exponent) -> Term | None:
        return self.args[0] ** exponent if exponent % 2 == 0 else None

    def ball(self, *args: arb) -> arb:
        return abs(args[0])

    def facts(self) -> Iterator[Formula]:
        yield has_sign(self.args[0], NEGATIVE) | has_sign(self.term - self.args[0], ZERO)
        yield has_sign(self.args[0], POSITIVE) | has_sign(self.term + self.args[0], ZERO)

    def slope(self, of: Callable[[Term], Term]) -> Term:
        return choice(self.kink(), of(self.args[0]), -of(self.args[0]))

    def kink(self) -> Formula:
        return has_sign(self.args[0], NONNEGATIVE)


def absolute(term: Term, sign_of: SignOf = plain_signs) -> Term:
    def of_factor(each: Term) -> Term:
        signs = sign_of(each)
        return each if signs <= NONNEGATIVE else -each if signs <= NONPOSITIVE else Abs(each).term

    if (whole := of_factor(term)).atom != Abs(term):
        return whole
    size, factors = factored(term)
    parts = (of_factor(each) ** n if n % 2 == 1 else each**n for each, n in factors)
    return times(parts) * abs(size)


class Max(Function):
    def __init__(self, *args: Term) -> None:
        self.is_whole = all(each.is_whole for each in args)
        least = max(min(plain_signs(each)) for each in args)
        self.signs = frozenset(range(least, 2))

    def rebuilt(self, args: list[Any], sign_of: SignOf) -> Term:
        return largest(args, sign_of)

    def ball(self, *args: arb) -> arb:
        return args[0] if len(args) == 1 else args[0].max(self.ball(*args[1:]))

    def facts(self) -> Iterator[Formula]:
        yield from (has_sign(self.term - each, NONNEGATIVE) for each in self.args)
        yield any_of(has_sign(self.term - each, ZERO) for each in self.args)

    def slope(self, of: Callable[[Term], Term]) -> Term:
        return choice(self.kink(), of(self.args[0]), of(largest(self.args[1:])))

    def kink(self) -> Formula:
        return all_of(has_sign(self.args[0] - each, NONNEGATIVE) for each in self.args[1:])


def largest(terms: Iterable[Term], sign_of: SignOf = plain_signs) -> Term:
    kept = sorted(set(terms), key=str)
    for each in list(kept):
        if any(other != each and sign_of(other - each) <= NONNEGATIVE for other in kept):
            kept.remove(each)
    return kept[0] if len(kept) == 1 else Max(*kept).term


class Floor(Function):
    is_whole = True

    def rebuilt(self, args: list[Any], sign_of: SignOf) -> Term:
        return floor(args[0])

    def ball(self, *args: arb) -> arb:
        return args[0].floor()

    def facts(self) -> Iterator[Formula]:
        yield has_sign(self.args[0] - self.term, NONNEGATIVE)
        yield has_sign(self.term + 1 - self.args[0], POSITIVE)

    def kink(self) -> Formula:
        return FALSE


def floor(term: Term) -> Term:
    if term.number is not None:
        return as_term(int(term.number.floor()))
    return term if term.is_whole else Floor(term).term


class Choice(Function):
    """One term where a condition holds, and another where it does not."""

    has_powers_that_reduce = True

    def __init__(self, condition: Formula, first: Term, second: Term) -> None:
        self.signs = plain_signs(first) | plain_signs(second)
        self.is_whole = first.is_whole and second.is_whole
        self.is_indicator = (first.number, second.number) == (1, 0)

    def rebuilt(self, args: list[Any], sign_of: SignOf) -> Term:
        condition = args[0].mapped(lambda each: has_sign(each.term, each.signs, sign_of))
        return choice(condition, args[1], args[2])

    def reduced(self, exponent: Exponent) -> Term | None:
        return self.term if self.is_indicator and 0 < exponent != 1 else None

    def domain(self) -> Formula:
        condition, first, second = self.args
        settled = all_of(map(defined, condition.terms()))
        return settled & (~condition | defined(first)) & (condition | defined(second))

    def facts(self) -> Iterator[Formula]:
        condition, first, second = self.args
        yield ~condition | has_sign(self.term - first, ZERO)
        yield condition | has_sign(self.term - second, ZERO)

    def slope(self, of: Callable[[Term], Term]) -> Term:
        return choice(self.args[0], of(self.args[1]), of(self.args[2]))

    def kink(self) -> Formula:
        return self.args[0]


def choice(condition: Formula, first: Term, second: Term) -> Term:
    """Branches that are defined everywhere are weighted by a 0-1 indicator."""
    if condition in (TRUE, FALSE) or first == second:
        return first if condition == TRUE else second
    if isinstance(condition, Sign) and len(condition.signs) == 2:
        return choice(~condition, second, first)
    if defined(first) == TRUE == defined(second):
        return second + (first - second) * Choice(condition, as_term(1), as_term(0)).term
    return Choice(condition, first, second).term


@lru_cache(8192)
def defined(term: Term) -> Formula:
    """Enough for the term to be a real number. Inner conditions come first."""
    parts = [domain_of(atom) for atom in term.atoms]
    for atom, exponent in term.powers():
        base = atom.args[0] if isinstance(atom, Group) else atom.term
        if exponent < 0 or isinstance(exponent, Fraction):
            parts.append(power_is_real(base, as_term(as_number(exponent))))
    return all_of(each for part in parts for each in conjuncts(part))


def domain_of(atom: Atom) -> Formula:
    if isinstance(atom, Function):
        return atom.domain()
    return FALSE if isinstance(atom, Undefined) else all_of(map(defined, atom.args))


def parts_of(term: Term) -> Iterator[Atom]:
    """Its atoms and theirs, but not those inside a sum or an unknown's arguments."""
    for atom in term.atoms:
        yield atom
        if not is_opaque(atom):
            yield from (part for each in arguments_of(atom) for part in parts_of(each))


def arguments_of(atom: Atom) -> list[Term]:
    return [
        term for each in atom.args for term in ([each] if isinstance(each, Term) else each.terms())
    ]


def is_opaque(atom: Atom) -> bool:
    return isinstance(atom, Unknown) or atom.height > max((x.height for x in atom.args), default=0)


def replaced(term: Term, values: Mapping[Atom, Term]) -> Term:
    """With terms in the place of atoms, wherever `parts_of` finds them."""

    def inside(arg: Any) -> Any:
        if isinstance(arg, Term):
            return replaced(arg, values)
        return arg.mapped(lambda each: has_sign(replaced(each.term, values), each.signs))

    def change(atom: Atom) -> Term:
        if atom in values or is_opaque(atom):
            return values.get(atom, atom.term)
        return atom.rebuilt([inside(each) for each in atom.args], plain_signs)

    return term.mapped(change)


def derivative(term: Term, x: Atom) -> Term:
    """Away from kinks, with every other opaque atom held constant."""

    def of_atom(atom: Atom) -> Term:
        if atom == x or is_opaque(atom) or not any(x in parts_of(a) for a in arguments_of(atom)):
            return as_term(int(atom == x))
        if isinstance(atom, Function):
            return atom.slope(lambda each: derivative(each, x))
        return derivative(atom.args[0], x)

    slopes = {atom: of_atom(atom) for atom in term.atoms}
    return sum_of(
        product_of([*monomial, (atom, -1)], size * as_number(exponent)) * slopes[atom]
        for monomial, size in term.sorted
        for atom, exponent in monomial
        if slopes[atom].monomials
    )
