"""A proof as a list of steps, each of which a tool checks as it is written down."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sympy as sp
from sympy.printing.latex import LatexPrinter

from labelnoise.theory.proofs.solver import decide


@dataclass(frozen=True)
class Step:
    """`by` vouches for the step. One in "words" joins checked steps, and is itself unchecked."""

    text: str
    latex: str | None
    by: Literal["definition", "sympy", "z3", "words"]
    passed: bool | None = True
    counterexample: dict[str, str] | None = None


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

    def define(self, text: str, name: str, value: Any) -> Any:
        self.steps.append(Step(text, f"{name} = {_latex(value)}", "definition"))
        return value

    def derive(self, text: str, name: str, value: Any, start: Any = None) -> Any:
        """Record a `value` that sympy has computed, from the expression `start` if it is given."""
        sides = [name, *(_latex(side) for side in (start, value) if side is not None)]
        self.steps.append(Step(text, " = ".join(sides), "sympy"))
        return value

    def identity(self, text: str, name: str, derived: Any, claimed: Any) -> None:
        """Require that `derived` equals `claimed` for all values."""
        difference = sp.simplify(sp.expand_log(sp.expand(derived - claimed), force=True))
        point = None if difference == 0 else _where_nonzero(difference)
        passed = True if difference == 0 else False if point is not None else None
        self.steps.append(
            Step(text, f"{name} = {_latex(claimed)}", "sympy", passed, _as_text(point))
        )

    def inequality(self, text: str, claim: Any, given: Sequence[Any]) -> None:
        """Require that `claim` follows from `given` for all real values."""
        passed, point = decide(claim, sp.And(*given))
        latex = r",\; ".join(map(_latex, given)) + r" \;\Longrightarrow\; " + _latex(claim)
        self.steps.append(Step(text, latex, "z3", passed, _as_text(point)))

    def argue(self, text: str) -> None:
        self.steps.append(Step(text, None, "words"))


def gibbs_lemma(proof: Proof) -> None:
    """Add the steps that show Σ a log(a / b) ≥ 0 for distributions, with equality only at b = a."""
    a, b = sp.symbols("a b", positive=True)
    term = proof.define(
        "A divergence between two distributions is a sum of terms of this form, since the added "
        "-a + b sums to zero.",
        "g(b)",
        a * sp.log(a / b) - a + b,
    )
    (stationary,) = sp.solve(term.diff(b), b)
    proof.identity(
        "Its one stationary point is b = a, and there it is zero.",
        "g(a)",
        term.subs(b, stationary),
        0,
    )
    real = {a: sp.Symbol("a"), b: sp.Symbol("b")}
    proof.inequality(
        "It is strictly convex, so it is positive everywhere else.",
        term.diff(b, 2).subs(real) > 0,
        [value > 0 for value in real.values()],
    )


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
