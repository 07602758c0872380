"""The three ways to test a statement: prove it, evaluate it exactly, or compare it with numbers."""

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from labelnoise.core.intervals import Interval
from labelnoise.paper_checks.context import Context
from labelnoise.paper_checks.results import Assessment, CrossCheck, Evidence
from labelnoise.theory.proofs.proof import Proof

Test = Callable[[Any, Context], Assessment]

_INFINITY = re.compile(r"\boo\b")
_RELATIONS = {
    "=": operator.eq,
    "≠": operator.ne,
    "≤": operator.le,
    "≥": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
}


@dataclass(frozen=True)
class Relation:
    """What a statement says about one case: how one named value relates to another.

    `sign` is one of = ≠ < ≤ > ≥, or as Python writes it. Arrays must relate entry by entry.

    >>> Relation("NC's accuracy", 0.5, "<=", "FC's", 0.75).holds
    True
    """

    left_name: str
    left: Any
    sign: str
    right_name: str
    right: Any

    def __post_init__(self) -> None:
        if self.sign not in _RELATIONS:
            raise ValueError(
                f"sign is {self.sign!r:.20}, but it must be one of {' '.join(_RELATIONS)}."
            )

    @property
    def holds(self) -> bool:
        return bool(np.all(_RELATIONS[self.sign](self.left, self.right)))


def by_proof(derivation: Callable[[Any], Proof]) -> Test:
    def test(statement: Any, _: Context) -> Assessment:
        proof = derivation(statement)
        failed = next((step for step in proof.steps if step.passed is False), None)
        witness = {"step": failed.text, "values": failed.counterexample} if failed else None
        evidence: Evidence = "partly in words" if proof.partly_in_words else "proved"
        return Assessment(proof.passed, evidence, proof.scope, witness, tuple(proof.steps))

    return test


def exactly(cases: Callable[[Context], Sequence[Any]], evidence: Evidence = "exact") -> Test:
    """Evaluate a statement on each case in exact arithmetic. The first failure is the witness.

    A statement maps a case to a `Relation`, or to None if the case is outside its assumptions.
    """

    def test(statement: Callable[[Any], Relation | None], context: Context) -> Assessment:
        tried = 0
        for case in cases(context):
            relation = statement(case)
            if relation is not None and not relation.holds:
                return Assessment(False, evidence, "a counterexample", _witness(case, relation))
            tried += relation is not None
        return Assessment(True if tried else None, evidence, f"{tried} case{'s' * (tried != 1)}")

    return test


def against_estimate(label: str, predicted: Any, estimate: Interval, n: int) -> CrossCheck:
    agrees = estimate.covers(float(predicted))
    return CrossCheck(
        label, float(predicted), estimate.estimate, agrees, estimate.low, estimate.high, n
    )


def against_bound(label: str, bound: Any, estimate: Interval, n: int) -> CrossCheck:
    within = bool(estimate.low <= bound)
    return replace(against_estimate(label, bound, estimate, n), agrees=within, is_bound=True)


def against_float(label: str, predicted: Any, found: Any, tolerance: float) -> CrossCheck:
    """For a number that involves no sampling. `tolerance` allows for rounding or an optimizer."""
    predicted, found = float(predicted), float(found)
    return CrossCheck(label, predicted, found, abs(found - predicted) <= tolerance)


def numerically(
    comparisons: Iterable[CrossCheck], scope: str, evidence: Evidence = "simulated"
) -> Assessment:
    comparisons = tuple(comparisons)
    miss = next((each for each in comparisons if not each.agrees), None)
    witness = None
    if miss:
        values = {"predicted": miss.predicted, "found": miss.estimate}
        witness = {"step": miss.label, "values": values}
    return Assessment(
        miss is None if comparisons else None, evidence, scope, witness, comparisons=comparisons
    )


def _witness(case: Any, relation: Relation) -> dict[str, Any]:
    return {
        "case": case.to_dict()
        if hasattr(case, "to_dict")
        else {k: _text(v) for k, v in case.items()},
        "claimed": f"{relation.left_name} {relation.sign} {relation.right_name}",
        "values": {
            relation.left_name: _text(relation.left),
            relation.right_name: _text(relation.right),
        },
    }


def _text(value: Any) -> Any:
    return (
        [_text(each) for each in value]
        if isinstance(value, list | tuple | np.ndarray)
        else _INFINITY.sub("∞", str(value))
    )
