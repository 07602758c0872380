"""What a diagnosis's report reads from its stored form.

A field with a default was added after the first release, whose files lack it.
"""

from typing import Self

from pydantic import Field, JsonValue, model_validator

from labelnoise.core.records import Machine, Record

Matrix = list[list[float] | None]


class StoredInterval(Record):
    estimate: float
    low: float
    high: float


class StoredScores(Record):
    accuracy: float | None
    ece: float | None


class StoredRegime(Record):
    nc: StoredScores
    fc: StoredScores


class StoredConditioning(Record):
    condition_number: float | None
    amplification: float | None


class StoredWrongT(Record):
    factor: float
    accuracy: float
    ece: float


class StoredCorrection(Record):
    separable: bool
    ideal: StoredRegime
    overfitted: StoredRegime
    gain: list[float]
    loss: list[float]
    conditioning: StoredConditioning
    wrong_t: list[StoredWrongT]


class StoredNextLabel(Record):
    labels_now: int
    accuracy: list[float]
    information: list[float]


class StoredBin(Record):
    rows: int
    confidence: float
    given_accuracy: float
    clean_accuracy: float | None


class StoredModelScores(Record):
    given_accuracy: float
    given_ece: float
    clean_accuracy: StoredInterval | None
    clean_ece: StoredInterval | None
    reliability: list[StoredBin]


class StoredRankCurve(Record):
    class_index: int
    ranks: list[int]
    other_labels: list[float]
    anchors: int


class StoredBound(Record):
    low: float
    high: float
    reason: str


class StoredSuspect(Record):
    """`picture` is a JPEG in base 64."""

    row: str
    given: JsonValue
    suggested: JsonValue
    chance_wrong: float
    name: str | None = None
    text: str | None = None
    picture: str | None = None


class StoredSuspects(Record):
    count: int
    first: list[StoredSuspect]


class StoredLabels(Record):
    count: int
    relabelled: int


class StoredMoreChecks(Record):
    margin: float
    checks: int


class StoredChecks(Record):
    settles: bool
    more_checks: list[StoredMoreChecks]


class StoredAnnotator(Record):
    name: str
    votes: int
    error_rate: StoredInterval
    confusion: Matrix | None


class DiagnosisResult(Machine):
    source: str
    file: str
    classes: list[str] = Field(min_length=2)
    rows: int | None
    verdict: str
    noise_rate: StoredInterval
    transition: Matrix
    transition_low: Matrix | None
    transition_high: Matrix | None
    class_shares: list[float]
    overfitted_map: list[int | None]
    correction: StoredCorrection
    next_label: StoredNextLabel
    method: str | None
    assumption: str | None
    bound: StoredBound | None
    other_estimates: dict[str, float]
    rank_curves: list[StoredRankCurve]
    model: StoredModelScores | None
    suspects: StoredSuspects | None
    annotator_error_rates: dict[str, float]
    answers: dict[str, str]
    notes: list[str]
    seed: int
    if_random: StoredInterval | None = None
    labels: StoredLabels | None = None
    checked: StoredChecks | None = None
    annotators: list[StoredAnnotator] = Field(default_factory=list)

    @model_validator(mode="after")
    def _has_an_entry_for_each_class(self) -> Self:
        by_class: list[list] = [self.transition, self.class_shares, self.overfitted_map]
        by_class += [row for row in self.transition if row is not None]
        if any(len(each) != len(self.classes) for each in by_class):
            raise ValueError("T or a list by class does not match the classes")
        return self
