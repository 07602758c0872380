"""A statement with its assumptions, what its symbols may be, and the finding about it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp
from sympy.matrices.expressions.matexpr import MatrixElement

from labelnoise.theory.proofs.step import Step

# A description takes the first of each row that a symbol has.
_KINDS = (
    ("zero", "positive", "negative", "nonnegative", "nonpositive", "nonzero"),
    ("prime", "composite"),
    ("even", "odd"),
    ("integer", "rational", "transcendental", "irrational", "noninteger", "algebraic"),
)
_NOT_REAL = ("complex", "extended_real", "imaginary", "infinite", "antihermitian", "polar")


@dataclass(frozen=True)
class Decision:
    """`holds` is None if nothing was decided, and `reason` then says why."""

    holds: bool | None
    steps: tuple[Step, ...] = ()
    counterexample: dict[Any, Any] | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Statement:
    """`claim` is made for all values that meet `given`."""

    claim: Any
    given: tuple[Any, ...] = ()

    @property
    def parts(self) -> Any:
        return sp.Tuple(self.claim, *self.given)

    def assuming(self, *more: Any) -> "Statement":
        given = dict.fromkeys(each for each in (*self.given, *more) if each is not sp.true)
        return replace(self, given=tuple(given))

    def changed(self, change: Any) -> "Statement":
        return Statement(change(self.claim)).assuming(*map(change, self.given))


def read_statement(claim: Any, given: Iterable[Any]) -> Statement:
    """Refuse what cannot be honoured. 0.1 is read as 1/10."""
    statement = Statement(claim, tuple(given)).changed(_read)
    symbols = statement.parts.atoms(sp.Symbol)
    for name, count in Counter(map(str, symbols)).items():
        if count > 1:
            raise ValueError(f"Two symbols are named {name}, with unlike assumptions. Use one.")
    for each in (*symbols, *statement.parts.atoms(sp.Indexed)):
        known = each.assumptions0
        if not known.get("real") and (
            False in (known.get("real"), known.get("commutative"), known.get("finite"))
            or any(map(known.get, _NOT_REAL))
        ):
            raise ValueError(
                f"{each} is declared so that it need not be a real number, but claims are decided "
                "over the reals. Declare it real, or leave its assumptions out."
            )
    if statement.parts.has(sp.I, sp.zoo, sp.nan):
        raise ValueError(f"{claim} or its assumptions hold a number that is not real. Remove it.")
    return statement


def _read(part: Any) -> Any:
    if not isinstance(part, sp.logic.boolalg.Boolean | bool) or isinstance(part, sp.Symbol):
        raise ValueError(f"{part!r:.60} is no sympy relation. Write one, such as x > 0.")
    if part is False:
        raise ValueError("An assumption is plain False. Write an equation as Eq(a, b), not a == b.")
    part = sp.sympify(part, strict=True)
    part = part.xreplace({each: sp.Rational(str(each)) for each in part.atoms(sp.Float)})
    return part.xreplace({each: _relation(each) for each in part.atoms(sp.AppliedPredicate)})


def _relation(predicate: Any) -> Any:
    subject = predicate.arguments[0]
    if predicate.function == sp.Q.invertible:
        return sp.Ne(sp.Determinant(subject), 0)
    if predicate.function == sp.Q.symmetric:
        return sp.Eq(subject, subject.T)
    raise ValueError(
        f"{predicate} is not understood. Write it as a relation, or declare it on the symbol, as "
        'in Symbol("x", positive=True).'
    )


def unknowns(expression: Any) -> list[Any]:
    """The symbols and entries, in a fixed order. A subscript is not one, and a sum is one."""
    found, nodes = set(), sp.preorder_traversal(expression)
    for node in nodes:
        if isinstance(node, sp.Symbol | sp.Indexed | sp.Sum | MatrixElement):
            found.add(node)
            nodes.skip()
    return sorted(found, key=str)


def definedness(expression: Any) -> list[Any]:
    """What must be true for every part of the expression to be a real number."""
    conditions, nodes = [], sp.preorder_traversal(expression)
    for node in nodes:
        if isinstance(node, sp.Piecewise):  # A branch need only be defined where it is taken.
            nodes.skip()
            passed = sp.true
            for value, condition in node.args:
                conditions += [passed >> each for each in definedness(condition)]
                conditions += [(passed & condition) >> each for each in definedness(value)]
                passed &= ~condition
            conditions.append(~passed)
        elif isinstance(node, sp.Inverse) or (isinstance(node, sp.MatPow) and node.exp.is_negative):
            conditions.append(sp.Ne(sp.Determinant(node.base), 0))
        elif isinstance(node, sp.log):
            conditions.append(node.args[0] > 0)
        elif isinstance(node, sp.Pow):
            base, power = node.args
            if not power.is_integer:
                conditions.append(base >= 0 if power.is_Rational and power > 0 else base > 0)
            elif not power.is_nonnegative:
                conditions.append(sp.Ne(base, 0))
    return [each for each in dict.fromkeys(conditions) if each is not sp.true]


def kind_of(symbol: Any) -> str:
    """As in "positive integer"."""
    known = symbol.assumptions0
    words = [next((word for word in row if known.get(word)), "") for row in _KINDS]
    return " ".join(filter(None, [*words[:-1], words[-1] or "real"]))


def in_words(relation: Any) -> str:
    if isinstance(relation, sp.Eq | sp.Ne):
        return f"{relation.lhs} {'=' if isinstance(relation, sp.Eq) else '≠'} {relation.rhs}"
    return str(relation)
