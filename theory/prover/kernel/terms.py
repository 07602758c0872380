"""Terms in a normal form: rational multiples of products of powers of atoms.

Every operation keeps the value wherever its operands are defined, and may be defined in more
places, as x / x = 1 is. So whoever makes a term must see to it that the operands are defined.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import lru_cache
from math import floor, lcm
from typing import Any, ClassVar, Generic, Self, TypeVar

from flint import arb, ctx, fmpq, fmpq_mpoly_ctx, fmpz

Value = TypeVar("Value")
Exponent = int | Fraction
Monomial = tuple[tuple["Atom", Exponent], ...]
Signs = frozenset[int]
SignOf = Callable[["Term"], Signs]
"""The signs that a term may have where it is defined."""

ANY_SIGN, ZERO = frozenset((-1, 0, 1)), frozenset([0])
POSITIVE, NONNEGATIVE = frozenset([1]), frozenset((0, 1))
NEGATIVE, NONPOSITIVE = frozenset([-1]), frozenset((-1, 0))
NONZERO = frozenset((-1, 1))

_MOST_PRODUCTS = 5_000
_MOST_BITS = 50_000
_MOST_EXPANDED = 12
_MOST_FACTORED = 400


class TooLargeError(Exception):
    """A term grew past the size that the prover works with."""


class remembered(Generic[Value]):
    """`functools.cached_property` without its lock, which would take a tenth of a proof's time."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self.compute = compute

    def __get__(self, owner: Any, _: Any = None) -> Value:
        value = vars(owner)[self.compute.__name__] = self.compute(owner)
        return value


class Atom(str):
    """A variable, or a function of terms. Its text identifies it and orders it."""

    args: tuple[Any, ...]
    variables: frozenset["Atom"]
    height: int
    signs: Signs = ANY_SIGN
    is_whole = False
    has_powers_that_reduce: ClassVar[bool] = False

    def __new__(cls, *args: Any, label: str = "") -> Self:
        atom = super().__new__(cls, f"{cls.__name__}{label}({', '.join(map(str, args))})")
        if len(atom) > 10 * _MOST_BITS:
            raise TooLargeError
        atom.args = args
        atom.variables = frozenset().union(*(each.variables for each in args))
        atom.height = max((each.height for each in args), default=0)
        return atom

    @remembered
    def term(self) -> "Term":
        return product_of([(self, 1)])

    def rebuilt(self, args: list[Any], sign_of: SignOf) -> "Term":
        """The same function of other arguments."""
        raise NotImplementedError

    def reduced(self, exponent: Exponent) -> "Term | None":
        """This power in a simpler form, if it has one."""
        return None

    def ball(self, *args: arb) -> arb:
        """Its value, from those of its arguments. NaN if that cannot be told."""
        return arb.nan()

    def substituted(self, values: Mapping["Atom", "Term"]) -> "Term":
        return self.rebuilt([each.substituted(values) for each in self.args], plain_signs)


class Group(Atom):
    """A term that stands under a root, a fraction bar or a high power."""

    has_powers_that_reduce = True

    def __init__(self, inner: "Term") -> None:
        self.signs, self.is_whole = plain_signs(inner), inner.is_whole

    def rebuilt(self, args: list[Any], sign_of: SignOf) -> "Term":
        return args[0]

    def reduced(self, exponent: Exponent) -> "Term | None":
        (inner,), whole = self.args, floor(exponent)
        if (whole and inner.number) or 0 < whole <= _MOST_EXPANDED:
            return inner**whole * product_of([(self, exponent - whole)])
        return None

    def ball(self, *args: arb) -> arb:
        return args[0]


class Term:
    def __init__(self, monomials: dict[Monomial, fmpq]) -> None:
        self.monomials = monomials

    @remembered
    def sorted(self) -> list[tuple[Monomial, fmpq]]:
        return sorted(self.monomials.items())

    @remembered
    def _text(self) -> str:
        products = (
            " ".join([str(size), *(f"{atom}^{power}" for atom, power in monomial)])
            for monomial, size in self.sorted
        )
        return " + ".join(products) or "0"

    @remembered
    def atoms(self) -> tuple[Atom, ...]:
        return tuple(sorted({atom for monomial in self.monomials for atom, _ in monomial}))

    @remembered
    def variables(self) -> frozenset[Atom]:
        return frozenset().union(*(atom.variables for atom in self.atoms))

    @remembered
    def height(self) -> int:
        """How deeply sums are nested in it."""
        return max((atom.height for atom in self.atoms), default=0)

    @property
    def number(self) -> fmpq | None:
        return None if any(self.monomials) else self.monomials.get((), fmpq(0))

    @remembered
    def atom(self) -> Atom | None:
        is_one = len(self.atoms) == 1 and self.monomials == {((self.atoms[0], 1),): 1}
        return self.atoms[0] if is_one else None

    @remembered
    def signs(self) -> Signs:
        return signs_from(self, lambda atom: atom.signs)

    @remembered
    def is_whole(self) -> bool:
        return all(size.q == 1 for size in self.monomials.values()) and all(
            atom.is_whole and isinstance(power, int) and power > 0 for atom, power in self.powers()
        )

    def powers(self) -> Iterator[tuple[Atom, Exponent]]:
        return (each for monomial, _ in self.sorted for each in monomial)

    def __repr__(self) -> str:
        return self._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self.monomials == other.monomials

    def __add__(self, other: "Term | int | fmpq") -> "Term":
        return sum_of([self, as_term(other)])

    def __neg__(self) -> "Term":
        return self * -1

    def __sub__(self, other: "Term | int | fmpq") -> "Term":
        return self + -other

    def __rsub__(self, other: int) -> "Term":
        return -self + other

    def __mul__(self, other: "Term | int | fmpq") -> "Term":
        if not isinstance(other, Term):
            if other == 1:
                return self
            return Term({each: size * other for each, size in self.monomials.items() if other})
        if len(self.monomials) * len(other.monomials) > _MOST_PRODUCTS:
            raise TooLargeError
        return sum_of(
            product_of(left + right, a * b)
            for left, a in self.monomials.items()
            for right, b in other.monomials.items()
        )

    def __truediv__(self, other: "Term | int | fmpq") -> "Term":
        return self * as_term(other) ** -1

    def __pow__(self, exponent: Exponent) -> "Term":
        return raised(self, exponent, plain_signs)

    def mapped(self, change: Callable[[Atom], "Term"], sign_of: SignOf | None = None) -> "Term":
        """With each atom changed. With `sign_of`, roots are looked at again too."""
        images = {atom: change(atom) for atom in self.atoms}
        parts = []
        for monomial, size in self.monomials.items():
            kept, changed = [], []
            for atom, power in monomial:
                same = images[atom] == (atom.args[0] if isinstance(atom, Group) else atom.term)
                if same and not (sign_of and isinstance(power, Fraction)):
                    kept.append((atom, power))
                else:
                    changed.append(raised(images[atom], power, sign_of or plain_signs))
            parts.append(times([product_of(kept, size), *changed]))
        return sum_of(parts)

    def substituted(self, values: Mapping[Atom, "Term"]) -> "Term":
        """With terms in the place of some variables."""
        if self.variables.isdisjoint(values):
            return self
        return self.mapped(
            lambda atom: (
                atom.term if atom.variables.isdisjoint(values) else atom.substituted(values)
            )
        )

    def ball(self, of_atom: Callable[[Atom], arb]) -> arb:
        result = arb(0)
        for monomial, size in self.monomials.items():
            value = arb(size)
            for atom, power in monomial:
                value *= of_atom(atom) ** as_number(power)
            result += value
        return result


class Undefined(Atom):
    """What a division by 0 gives. It has no variables and no value."""

    def rebuilt(self, args: list[Any], sign_of: SignOf) -> Term:
        return self.term


def as_number(exponent: Exponent) -> fmpq:
    return fmpq(exponent.numerator, exponent.denominator)


def as_exponent(number: fmpq) -> Exponent:
    return int(number.p) if number.q == 1 else Fraction(int(number.p), int(number.q))


def as_term(value: Term | int | fmpq) -> Term:
    return value if isinstance(value, Term) else Term({(): fmpq(value)} if value else {})


def sum_of(terms: Iterable[Term]) -> Term:
    found: dict[Monomial, fmpq] = {}
    for term in terms:
        for monomial, size in term.monomials.items():
            found[monomial] = found[monomial] + size if monomial in found else size
    return Term({monomial: size for monomial, size in found.items() if size})


def times(terms: Iterable[Term]) -> Term:
    first, *rest = list(terms) or [as_term(1)]
    for each in rest:
        first *= each
    return first


def product_of(powers: Iterable[tuple[Atom, Exponent]], size: fmpq | int = 1) -> Term:
    merged: dict[Atom, Exponent] = {}
    for atom, power in powers:
        merged[atom] = merged.get(atom, 0) + power
    kept, reduced = [], []
    for atom, power in sorted(merged.items()):
        power = int(power) if power.denominator == 1 else power
        if power and atom.has_powers_that_reduce and (simpler := atom.reduced(power)) is not None:
            reduced.append(simpler)
        elif power:
            kept.append((atom, power))
    term = Term({tuple(kept): fmpq(size)})
    return times([term, *reduced]) if reduced else term


def raised(base: Term, exponent: Exponent, sign_of: SignOf) -> Term:
    """A root is split over the factors that are known to be positive."""
    if exponent in (0, 1):
        return base if exponent else as_term(1)
    if not base.monomials:
        return base if exponent > 0 else Undefined().term
    if exponent.denominator == 1:
        return _whole_power(base, int(exponent))
    size, positive, rest = split_by_sign(base, sign_of)
    parts = [_root(as_term(prime), count * exponent) for prime, count in primes_of(size)]
    parts += [_root(each, power * exponent) for each, power in positive]
    return times([*parts, _root(rest[0], rest[1] * exponent)])


def _root(base: Term, exponent: Exponent) -> Term:
    if exponent.denominator == 1 or base.number == 1:
        return _whole_power(base, exponent.numerator)
    if base.number == -1:
        return Undefined().term
    return product_of([(base.atom or Group(base), exponent)])


def _whole_power(base: Term, exponent: int) -> Term:
    if len(base.monomials) == 1:
        ((monomial, size),) = base.monomials.items()
        if abs(size) != 1 and size.height_bits() * abs(exponent) > _MOST_BITS:
            raise TooLargeError
        scale = size ** (exponent % 2 if abs(size) == 1 else exponent)
        return product_of([(atom, power * exponent) for atom, power in monomial], scale)
    if 0 <= exponent <= _MOST_EXPANDED:
        return times([base] * exponent)
    size, factors = factored(base)
    if not size:
        return as_term(size) ** exponent
    powers = [(each.atom or Group(each), power * exponent) for each, power in factors]
    return as_term(size) ** exponent * product_of(powers)


def split_by_sign(
    term: Term, sign_of: SignOf
) -> tuple[fmpq, list[tuple[Term, Exponent]], tuple[Term, Exponent]]:
    """A positive number, powers of positive terms, and an odd power of what is left."""
    size, factors = factored(term)
    sign, positive, unknown = (size > 0) - (size < 0), [], []
    for each, power in factors:
        signs = sign_of(each)
        if isinstance(power, Fraction):
            signs &= NONNEGATIVE
        if power < 0:
            signs -= ZERO
        if signs == POSITIVE:
            positive.append((each, power))
        elif signs == NEGATIVE:
            positive.append((-each, power))
            sign *= -1 if power % 2 else 1
        else:
            unknown.append((each, power))
    if len(unknown) == 1 and unknown[0][1] % 2 and (sign == 1 or unknown[0][1] % 2 == 1):
        return abs(size), positive, (unknown[0][0] * sign, unknown[0][1])
    rest = times(_root(each, power) for each, power in unknown) * sign
    return abs(size) or fmpq(1), positive, (rest, 1)


def primes_of(size: fmpq) -> list[tuple[int, int]]:
    """Its prime factors and their counts. A large factor may be left whole."""
    return [
        (int(prime), side * count)
        for side, part in ((1, size.p), (-1, size.q))
        for prime, count in (
            fmpz(part).factor_smooth(12) if part.bit_length() < 999 else [(part, 1)]
        )
    ]


@lru_cache(4096)
def over_one_denominator(term: Term) -> tuple[Term, Monomial]:
    """A numerator without negative powers, and the powers that divide it."""
    below: dict[Atom, Exponent] = {}
    while negative := [(atom, power) for atom, power in term.powers() if power < 0]:
        lowest = {atom: -power for atom, power in sorted(negative, reverse=True)}
        term = sum_of(product_of([*each, *lowest.items()], size) for each, size in term.sorted)
        below |= {atom: below.get(atom, 0) + power for atom, power in lowest.items()}
    return term, tuple(sorted(below.items()))


@lru_cache(4096)
def factored(term: Term) -> tuple[fmpq, tuple[tuple[Term, Exponent], ...]]:
    """A number, and powers of terms that cannot be factored further."""
    above, below = over_one_denominator(term)
    if above.number is not None:
        size, parts = above.number, []
    elif len(above.monomials) == 1 or len(above.monomials) > _MOST_FACTORED:
        size, parts = fmpq(1), [(above, 1)]
    else:
        size, parts = _factors_of_polynomial(above)
    powers = [(atom, -power) for atom, power in below]
    found: dict[Term, Exponent] = {}
    for part, count in parts:
        monomial, lead = part.sorted[0]
        size *= lead**count
        if len(part.monomials) == 1:
            powers += [(atom, power * count) for atom, power in monomial]
        else:
            found[part / lead] = count
    for atom, power in powers:
        base = atom.args[0] if isinstance(atom, Group) else atom.term
        found[base] = found.get(base, 0) + power
    exponents = ((each, int(x) if x.denominator == 1 else x) for each, x in found.items() if x)
    return size, tuple(sorted(exponents, key=str))


def _factors_of_polynomial(term: Term) -> tuple[fmpq, list[tuple[Term, int]]]:
    roots = dict.fromkeys(term.atoms, 1)
    for atom, power in term.powers():
        roots[atom] = lcm(roots[atom], power.denominator)
    if any(power * roots[atom] > 60 for atom, power in term.powers()):
        return fmpq(1), [(term, 1)]
    ring = fmpq_mpoly_ctx.get(("x", len(roots)))
    polynomial = ring.from_dict(
        {
            tuple(int(dict(monomial).get(atom, 0) * root) for atom, root in roots.items()): size
            for monomial, size in term.monomials.items()
        }
    )

    def back(factor: Any) -> Term:
        return sum_of(
            product_of(
                [
                    (atom, Fraction(int(n), root))
                    for (atom, root), n in zip(roots.items(), counts, strict=True)
                ],
                size,
            )
            for counts, size in factor.terms()
        )

    size, factors = polynomial.factor()
    return size, [(back(factor), int(count)) for factor, count in factors]


def cancelled(term: Term) -> Term:
    """Without the factors that its numerator and its denominator share."""
    if not any(isinstance(atom, Group) and power < 0 for atom, power in term.powers()):
        return term
    size, factors = factored(term)
    return times(_root(each, power) for each, power in factors) * size


def plain_signs(term: Term) -> Signs:
    """The signs that the term may have, as far as its atoms' own signs tell."""
    return term.signs


def signs_from(term: Term, of_atom: Callable[[Atom], Signs]) -> Signs:
    result = ZERO
    for monomial, size in term.monomials.items():
        signs = POSITIVE if size > 0 else NEGATIVE
        for atom, power in monomial:
            own = of_atom(atom) - ZERO if power < 0 else of_atom(atom)
            own = own & NONNEGATIVE if isinstance(power, Fraction) else own
            own = frozenset(each if power % 2 else abs(each) for each in own) or ANY_SIGN
            signs = frozenset(a * b for a in signs for b in own)
        if {-1, 1} <= result | signs and result != ZERO != signs:
            return ANY_SIGN if term.variables else _sign_of_constant(term)
        result = frozenset(a or b for a in result for b in signs)
    return result if len(result) == 1 or term.variables else _sign_of_constant(term) & result


def constant_ball(term: Any) -> arb:
    """At the working precision. NaN unless the term is a number."""
    if not isinstance(term, Term):
        return arb.nan()
    return term.ball(lambda atom: atom.ball(*map(constant_ball, atom.args)))


@lru_cache(1024)
def _sign_of_constant(term: Term) -> Signs:
    with ctx.workprec(128 + 8 * min(len(str(term)), 1000)):
        value = constant_ball(term)
    return POSITIVE if value > 0 else NEGATIVE if value < 0 else ANY_SIGN
