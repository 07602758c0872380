"""The prover's answer and its steps. They stand apart so that reading a stored proof is quick."""

from dataclasses import dataclass
from typing import Literal

Checker = Literal["definition", "computed", "sympy", "z3", "intervals", "fractions", "words"]


@dataclass(frozen=True)
class Step:
    """One step of a proof, and what vouches for it.

    A "computed" step shows what sympy worked out, and one in "words" is an argument of ours. Those
    and a definition cannot fail. The others are tests, with `passed` None if nothing was decided.
    """

    text: str
    by: Checker = "words"
    latex: str | None = None
    passed: bool | None = True
    counterexample: dict[str, str] | None = None


@dataclass(frozen=True)
class Decision:
    """A proof in `steps`, a `counterexample`, or the `reason` why `holds` is None.

    A counterexample comes with a reason only if it broke a proof, which is a bug of the prover.
    """

    holds: bool | None
    steps: tuple[Step, ...] = ()
    counterexample: dict[str, str] | None = None
    reason: str | None = None
