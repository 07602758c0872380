"""One step of a proof. It stands apart so that reading a stored proof needs no solver."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Step:
    """A step by "sympy" or "z3" is a test that can fail, and the others cannot.

    A "computed" step shows what sympy worked out. One in "words" is an argument of ours.
    """

    text: str
    latex: str | None
    by: Literal["definition", "computed", "sympy", "z3", "words"]
    passed: bool | None = True
    counterexample: dict[str, str] | None = None
