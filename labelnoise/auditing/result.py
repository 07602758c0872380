"""What an audit found. docs/losses.md says what the verdicts and kinds of evidence mean."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from labelnoise.core.records import Machine, Record

Checker = Literal["sympy", "z3", "intervals", "fractions", "words"]


class StoredStep(Record):
    text: str
    by: Checker


class LargestRate(Record):
    """The property holds at every noise rate below `low`, and at none above `high`.

    Where the two meet, `exact` is that rate in symbols and `included` says if it holds there too.
    """

    low: float
    high: float
    exact: str | None = None
    included: bool | None = None


class StoredAnswer(Record):
    """`region` is the condition on the free parameters under which the property holds."""

    verdict: Literal["holds", "holds_if", "false", "undecided"]
    answer: str
    evidence: Literal["proved", "exact", "measured"] | None
    scope: str | None
    witness: dict[str, Any] | None
    steps: list[StoredStep]
    largest_rate: LargestRate | None = None
    region: str | None = None


class _Question(Record):
    id: str
    statement: str = Field(min_length=1)


class AuditedProperty(StoredAnswer, _Question):
    """The answer is for every posterior η, and `in_world` is the one for a world's own."""

    in_world: StoredAnswer | None = None


class AuditConfig(Record):
    loss: str
    noise: str
    classes: int
    T: list[list[str]]


class Curves(Record):
    """Label 0's loss at each margin. A value that is not finite is None."""

    margins: list[float] = Field(min_length=1)
    loss: list[float | None]
    gradient: list[float | None]
    sum: list[float | None]
    float32_error: list[float | None]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if any(len(curve) != len(self.margins) for _, curve in self):
            raise ValueError("the curves differ in length")
        return self


class AuditResult(Machine):
    """`formula` is in LaTeX. A loss with free parameters has no `profile`."""

    properties: list[AuditedProperty]
    notes: list[str]
    formula: str | None
    profile: Curves | None
    config: AuditConfig
    seed: int
