"""Statements about matrices, whose sizes may be symbols."""

from itertools import product, starmap
from typing import Any

import sympy as sp
from sympy.core.relational import Relational

from labelnoise.paper_checks.symbolic.statements import Statement
from labelnoise.theory.proofs.step import Step

_LARGEST = 4


def sizes_of(statement: Statement) -> list[Any]:
    """The symbols in the matrices' shapes."""
    shapes = sp.Tuple(*(each.shape for each in statement.parts.atoms(sp.MatrixExpr)))
    return sorted(shapes.free_symbols, key=str)


def entry_by_entry(statement: Statement, sizes: dict[Any, Any]) -> Statement:
    shapes = [
        sp.Tuple(*each.shape).xreplace(sizes) for each in statement.parts.atoms(sp.MatrixExpr)
    ]
    if not sizes and max(map(max, shapes)) > _LARGEST:
        raise NotImplementedError(f"matrices are written out only up to {_LARGEST} x {_LARGEST}")
    explicit = {
        matrix: sp.ImmutableMatrix(
            *sp.Tuple(*matrix.shape).xreplace(sizes),
            lambda i, j, name=matrix.name: sp.Symbol(f"{name}[{i}, {j}]"),
        )
        for matrix in statement.parts.atoms(sp.MatrixSymbol)
    }

    def value(side: Any) -> Any:
        side = side.xreplace(explicit | sizes).doit()
        return side.as_explicit() if isinstance(side, sp.MatrixExpr) else side

    def entries(relation: Any) -> Any:
        left, right = map(value, relation.args)
        if not left.is_Matrix:
            return relation.func(left, right)
        equal = sp.And(*map(sp.Eq, left, right))
        return equal if isinstance(relation, sp.Eq) else ~equal

    return statement.changed(
        lambda part: part.xreplace({each: entries(each) for each in part.atoms(Relational)})
    )


def prove_for_any_size(statement: Statement) -> tuple[Step, ...] | None:
    """By the algebra of matrices, with the assumed equations put in."""
    if not isinstance(statement.claim, sp.Eq):
        return None
    equations = [each.args for each in statement.given if isinstance(each, sp.Eq)]
    invertible = [
        each.lhs.arg
        for each in statement.given
        if isinstance(each, sp.Ne) and isinstance(each.lhs, sp.Determinant) and each.rhs == 0
    ]
    difference = statement.claim.lhs - statement.claim.rhs
    multiples = [difference]
    if difference.is_Matrix:
        multiples += [difference * each for each in invertible if each.rows == difference.cols]
        multiples += [each * difference for each in invertible if each.rows == difference.rows]
    for multiple in multiples:
        if any(_vanishes(multiple, [pair[::way] for pair in equations]) for way in (1, -1)):
            text = "With the assumed equations put in, the difference of the two sides vanishes"
            text += " once an invertible matrix multiplies it" * (multiple is not difference)
            return (Step(f"{text}.", f"{sp.latex(multiple)} = 0", "sympy"),)
    return None


def _vanishes(expression: Any, replacements: list[Any]) -> bool:
    for old, new in [*replacements, *replacements]:
        expression = _replaced(_expanded(expression), old, new)
    expression = _expanded(expression)
    if expression.is_Matrix:
        return isinstance(expression, sp.ZeroMatrix)
    return bool(sp.simplify(expression) == 0)


def _expanded(expression: Any) -> Any:
    def is_power_of_a_sum(node: Any) -> bool:
        return isinstance(node, sp.MatPow) and node.base.is_MatAdd and node.exp in range(2, 9)

    def multiplied_out(power: Any) -> Any:
        return sp.MatAdd(*starmap(sp.MatMul, product(power.base.args, repeat=int(power.exp))))

    return expression.doit().replace(is_power_of_a_sum, multiplied_out).expand().doit()


def _replaced(expression: Any, old: Any, new: Any) -> Any:
    """`old` may be a run of factors inside a longer product."""
    run = old.args if isinstance(old, sp.MatMul) else (old,)

    def in_product(node: Any) -> Any:
        for start in range(len(node.args)):
            if old.is_Matrix and node.args[start : start + len(run)] == run:
                return sp.MatMul(*node.args[:start], new, *node.args[start + len(run) :])
        return node

    if len(run) == 1:
        return expression.xreplace({old: new})
    return expression.replace(lambda node: isinstance(node, sp.MatMul), in_product)
