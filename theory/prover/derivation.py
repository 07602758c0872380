"""A proof as a list of steps, each of which the prover decides as it is written down."""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from labelnoise.theory.prover.answers import Step
from labelnoise.theory.prover.decide import STEP, decide, left_out
from labelnoise.theory.prover.statement import Statement
from labelnoise.theory.prover.wording import implication, latex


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
        self.steps.append(Step(text, "definition", f"{name} = {latex(value)}"))
        return value

    def derive(self, text: str, name: str, value: Any, start: Any = None) -> Any:
        """Record a `value` that sympy has computed, from the expression `start` if it is given."""
        sides = [name, *(latex(side) for side in (start, value) if side is not None)]
        self.steps.append(Step(text, "computed", " = ".join(sides)))
        return value

    def identity(
        self, text: str, name: str, derived: Any, claimed: Any, given: Sequence[Any] = ()
    ) -> Any:
        """Require that `derived` equals `claimed`, wherever no denominator is 0."""
        sides = [name, *[latex(derived)] * sp.S(derived).has(sp.Sum), latex(claimed)]
        claim = sp.Eq(derived, claimed, evaluate=False)
        self._require(text, " = ".join(sides), Statement(claim, tuple(given)), may_divide=True)
        return claimed

    def inequality(self, text: str, claim: Any, given: Sequence[Any]) -> None:
        """Require that `claim` is defined and true for all real values that meet `given`."""
        statement = Statement(sp.S(claim), tuple(given))
        self._require(text, implication(given, claim), statement, may_divide=False)

    def argue(self, text: str) -> None:
        self.steps.append(Step(text, "words"))

    def _require(self, text: str, formula: str, statement: Statement, may_divide: bool) -> None:
        if self.passed is False:  # One counterexample refutes the statement.
            self.steps.append(Step(text, "z3", formula, None))
            return
        found = decide(statement, STEP)
        missing = left_out(statement) if found.holds else ()
        is_whole = all(may_divide and isinstance(each, sp.Ne) for each in missing)
        passed = found.holds if is_whole else None
        self.steps.append(Step(text, "z3", formula, passed, found.counterexample))
