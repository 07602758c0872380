"""An answer to one question about a loss, and the three ways to give one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from labelnoise.auditing.result import LargestRate
from labelnoise.paper_checks.results import Evidence, Verdict
from labelnoise.theory.prover.answers import Step


@dataclass(frozen=True)
class Answer:
    verdict: Verdict
    answer: str
    evidence: Evidence | None = None
    scope: str | None = None
    witness: Mapping[str, Any] | None = None
    steps: tuple[Step, ...] = ()
    largest_rate: LargestRate | None = None
    region: str | None = None

    @property
    def holds(self) -> bool:
        return self.verdict == "holds"


Known = Mapping[str, Answer]
"""The answers to the other questions, by the ids of their properties."""


def proved(answer: str, scope: str | None, steps: Iterable[Step]) -> Answer:
    return Answer("holds", answer, "proved", scope, steps=tuple(steps))


def refuted(
    answer: str,
    witness: Mapping[str, Any],
    classes: int,
    exact: bool = True,
    steps: Iterable[Step] = (),
) -> Answer:
    """A witness is `exact` if fractions or intervals confirmed it, and otherwise measured."""
    texts = {name: _text(value) for name, value in witness.items()}
    evidence: Evidence = "exact" if exact else "measured"
    return Answer("false", answer, evidence, f"K = {classes}", texts, tuple(steps))


def undecided(answer: str = "Neither a proof nor a witness was found.") -> Answer:
    return Answer("undecided", answer)


def shown(distribution: Iterable[Any]) -> str:
    return listed(f"{float(each):.4g}" for each in distribution)


def listed(texts: Iterable[str]) -> str:
    """In a long list, a run of equal entries is written once, as in (0.8, 0.002 × 99)."""
    entries = list(texts)
    if len(entries) > 10:
        runs = [(entry, len(list(run))) for entry, run in groupby(entries)]
        entries = [entry if count == 1 else f"{entry} × {count}" for entry, count in runs]
    return f"({', '.join(entries if len(entries) <= 10 else [*entries[:9], '…'])})"


def _text(value: Any) -> Any:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_text(each) for each in value]
    return str(value)
