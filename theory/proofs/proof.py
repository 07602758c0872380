"""A proof as a list of steps, each of which a tool checks as it is written down.

Beside sympy and z3, a proof trusts three rules: the linearity of sums, induction over the terms of
a sum, and the first-derivative test. Whatever a rule needs is checked at each use.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter

from labelnoise.theory.proofs.solver import decide
from labelnoise.theory.proofs.step import Step


class Proof:
    """A derivation takes the statement under test, so a wrong one makes a step fail."""

    def __init__(self, scope: str = "every K") -> None:
        self.scope = scope
        self.steps: list[Step] = []

    @property
    def passed(self) -> bool | None:
        """True if every step passed, False if one has a counterexample, and otherwise None."""
        results = {step.passed for step in self.steps}
        return False if False in results else True if results == {True} else None

    @property
    def partly_in_words(self) -> bool:
        return any(step.by == "words" for step in self.steps)

    def define(self, text: str, name: str, value: Any) -> Any:
        self.steps.append(Step(text, f"{name} = {_latex(value)}", "definition"))
        return value

    def derive(self, text: str, name: str, value: Any, start: Any = None) -> Any:
        """Record a `value` that sympy has computed, from the expression `start` if it is given."""
        sides = [name, *(_latex(side) for side in (start, value) if side is not None)]
        self.steps.append(Step(text, " = ".join(sides), "computed"))
        return value

    def identity(self, text: str, name: str, derived: Any, claimed: Any) -> None:
        """Require that `derived` equals `claimed` for all values."""
        difference = _simplified(derived - claimed)
        point = None if difference == 0 else _where_nonzero(difference)
        passed = True if difference == 0 else False if point is not None else None
        self.steps.append(
            Step(text, f"{name} = {_latex(claimed)}", "sympy", passed, _as_text(point))
        )

    def inequality(self, text: str, claim: Any, given: Sequence[Any]) -> None:
        """Require that `claim` follows from `given` for all real values."""
        passed, point = decide(claim, sp.And(*given))
        self.steps.append(Step(text, implication(given, claim), "z3", passed, _as_text(point)))

    def induction(
        self, text: str, claim: Any, terms: Mapping[Any, Any], given: Sequence[Any]
    ) -> None:
        """Require `claim` of sums of any length, whose terms each meet `given`.

        `terms` maps the symbol of each sum to its term. The claim must hold for empty sums, and
        stay true when each sum gains a term.
        """
        longer = claim.xreplace({total: total + term for total, term in terms.items()})
        passed, point = decide(claim, sp.And(*(sp.Eq(total, 0) for total in terms)))
        if passed:
            passed, point = decide(longer, sp.And(claim, *given))
        sums = r",\; ".join(
            rf"{_latex(total)} = \sum \left({_latex(term)}\right)" for total, term in terms.items()
        )
        latex = rf"{sums}: \quad {implication(given, claim)}"
        self.steps.append(Step(f"{text} By induction.", latex, "z3", passed, _as_text(point)))

    def positive_except_at(self, text: str, name: str, function: Any, x: Any, root: Any) -> None:
        """Require that a smooth function of positive symbols is 0 at x = `root`, and else above."""
        self.identity(f"{text} There it is zero.", name, function.subs(x, root), 0)
        # z3 would not see that the symbols were declared positive.
        real = {each: sp.Symbol(each.name) for each in sorted(function.free_symbols, key=str)}
        self.inequality(
            "It falls before that point and rises after it, so it is positive everywhere else.",
            ((x - root) * function.diff(x)).xreplace(real) > 0,
            [*(each > 0 for each in real.values()), sp.Ne(x, root).xreplace(real)],
        )

    def argue(self, text: str) -> None:
        self.steps.append(Step(text, None, "words"))


def gibbs_term(proof: Proof, a: Any, b: Any, g: Any) -> list[Any]:
    """Prove what is needed of g = a log(a / b) - a + b, and return it as premises for z3."""
    x, y = sp.symbols(f"{a.name} {b.name}", positive=True)
    term = proof.define(f"For two chances {a} and {b}, let:", _latex(g), x * sp.log(x / y) - x + y)
    proof.positive_except_at(f"Take {b} = {a}.", _latex(g), term, y, x)
    proof.identity(
        f"An outcome with {a} = 0 adds {b}, which is also zero only if the two are equal.",
        rf"\lim_{{{a} \to 0}} {_latex(g)}",
        sp.limit(term, x, 0),
        y,
    )
    return [g >= 0, sp.Equivalent(sp.Eq(g, 0), sp.Eq(a, b))]


def _simplified(difference: Any) -> Any:
    """A polynomial is zero only if it expands to zero, which spares the slow general search."""
    expanded = sp.expand_log(sp.expand(difference), force=True)
    polynomial = not expanded.has(sp.Sum, sp.Indexed) and expanded.is_polynomial()
    return expanded if polynomial else sp.simplify(expanded)


def implication(given: Sequence[Any], claim: Any) -> str:
    return r",\; ".join(map(_latex, given)) + r" \;\Longrightarrow\; " + _latex(claim)


class _Printer(LatexPrinter):
    def _print_KroneckerDelta(self, delta: Any, exp: Any = None) -> str:
        # δ already means the Bayes error, so the indicator is written in brackets.
        return "[{} = {}]".format(*map(self._print, delta.args))


def _latex(expression: Any) -> str:
    return _Printer().doprint(expression)


def _where_nonzero(difference: Any) -> dict[Any, Any] | None:
    """Rationals at which `difference` is not zero. A sum or an indexed entry is one unknown."""
    unknowns: list[Any] = []
    nodes = sp.preorder_traversal(difference)
    for node in nodes:
        if isinstance(node, sp.Sum | sp.Indexed | sp.Symbol):
            unknowns += [] if node in unknowns else [node]
            nodes.skip()
    for shift in range(3, 9):
        point = {unknown: sp.Rational(1, shift + i) for i, unknown in enumerate(unknowns)}
        value = difference.xreplace(point)
        if sp.sympify(value, strict=True).is_zero is False and value not in (sp.zoo, sp.nan):
            return point
    return None


def _as_text(point: dict[Any, Any] | None) -> dict[str, str] | None:
    return None if point is None else {str(name): str(value) for name, value in point.items()}
