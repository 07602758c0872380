"""Sums over a symbolic number of classes, so that one proof covers every K."""

from typing import Any

import sympy as sp

K = sp.Symbol("K")
k, j = sp.symbols("k j", integer=True)
eta, p, c, T = map(sp.IndexedBase, ("eta", "p", "c", "T"))
delta, rho = sp.symbols("delta rho")


def total(term: Any, index: Any = k, count: Any = K) -> Any:
    return sp.Sum(term, (index, 0, count - 1))


def same(left: Any, right: Any) -> Any:
    """1 if two class indices are equal, and otherwise 0."""
    return sp.KroneckerDelta(left, right)


def by_linearity(expression: Any, facts: dict[Any, Any] | None = None) -> Any:
    """Split each sum over its terms, pull out constants, and put in the sums that `facts` knows.

    A term with `same(index, other)` is picked out at `other`, which must itself be a class.
    """

    def split(node: Any) -> Any:
        result = node.function
        for index, low, high in node.limits:
            result = sp.Add(
                *(_sum_term(t, index, low, high) for t in sp.Add.make_args(result.expand()))
            )
            result = result.xreplace(facts or {})
        return result

    return sp.sympify(expression, strict=True).replace(lambda node: isinstance(node, sp.Sum), split)


def _sum_term(term: Any, index: Any, low: Any, high: Any) -> Any:
    constant, varying = term.as_independent(index, as_Add=False)
    if not varying.has(index):
        return term * (high - low + 1)
    for factor in sp.Mul.make_args(varying):
        if isinstance(factor, sp.KroneckerDelta) and index in factor.args:
            (other,) = set(factor.args) - {index}
            return term.subs(index, other)
    return constant * sp.Sum(varying, (index, low, high))
