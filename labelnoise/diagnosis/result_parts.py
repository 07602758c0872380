"""The parts of a diagnosis's record. They hold results, and compute nothing."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, JsonValue, PlainValidator, TypeAdapter

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval
from labelnoise.theory.predictions import Overfitted, Scores


def _from_lists(entries: Any) -> Array:
    """A file has null for a row of T that is not known."""
    rows = TypeAdapter(list[float | list[float | None] | None]).validate_python(entries)
    return np.array([[np.nan] * len(rows) if row is None else row for row in rows], float)


def _with_nan(interval: Any) -> Any:
    withheld = isinstance(interval, dict) and interval.get("estimate", 0) is None
    return interval | {"estimate": np.nan} if withheld else interval


Numbers = Annotated[Array, PlainValidator(_from_lists)]
Limits = Annotated[Interval, BeforeValidator(_with_nan)]
"""An interval whose estimate may be withheld. That is NaN in Python, and null in a file."""


@dataclass(frozen=True)
class Bound:
    """Limits on the noise rate from plain counting. `reason` gives them with their condition."""

    low: float
    high: float
    reason: str


@dataclass(frozen=True)
class RankCurve:
    """A class's rows in falling order of its probability, cut into bins that end at `ranks`.

    `other_labels` is the share of each bin with another label. The top `anchors` were counted.
    """

    class_index: int
    ranks: list[int]
    other_labels: list[float]
    anchors: int


@dataclass(frozen=True)
class Annotator:
    """`confusion[i][j]` is the share of their votes on items of class i that went to class j.

    A row is None for a class that they hardly met, and so is the matrix if there are too many.
    `counts_with` names the annotators with whom they count as one.
    """

    name: str
    votes: int
    error_rate: Interval
    confusion: list[list[float] | None] | None
    counts_with: tuple[str, ...] = ()


@dataclass(frozen=True)
class IdealScores:
    """With endless data. FC's scores are None if T is singular."""

    nc: Scores
    fc: Scores


@dataclass(frozen=True)
class Conditioning:
    """`amplification` bounds how far corrected probabilities move for each unit of error in T.

    Both are measured by the sum of absolute differences along a row.
    """

    smallest_singular_value: float
    condition_number: float | None
    amplification: float | None


@dataclass(frozen=True)
class Boundary:
    """Between two classes, NC picks `loser` only once its clean probability passes `threshold`."""

    loser: int
    winner: int
    threshold: float


@dataclass(frozen=True)
class WrongT:
    """The scores of predictions corrected as if the noise were `factor` times what it is."""

    factor: float
    accuracy: float
    ece: float


@dataclass(frozen=True)
class Correction:
    """`separable` says that the ideal scores take the classes to have no overlap."""

    separable: bool
    ideal: IdealScores
    overfitted: Overfitted
    gain: Numbers
    loss: Numbers
    conditioning: Conditioning
    boundary: Boundary
    wrong_t: list[WrongT]


@dataclass(frozen=True)
class ReliabilityBin:
    rows: int
    confidence: float
    given_accuracy: float
    clean_accuracy: float | None


@dataclass(frozen=True)
class ModelScores:
    """The clean scores are None if T is too close to singular."""

    given_accuracy: float
    given_ece: float
    clean_accuracy: Limits | None
    clean_ece: Limits | None
    reliability: list[ReliabilityBin]


@dataclass(frozen=True)
class NextLabel:
    """What independent labels for one row tell of its clean class.

    Attributes:
        labels_now: How many a row has.
        accuracy: How often the best guess is right, after 1, 2, ... labels.
        information: The share of the clean label's entropy that they explain.
        worth: The information in the next label, as a share of a new row's with `labels_now`.
        break_even: The price of an unlabelled row, in labels, past which relabelling is the
            cheaper source of information. None if the next label adds next to nothing.
    """

    labels_now: int
    accuracy: list[float]
    information: list[float]
    worth: float
    break_even: float | None


@dataclass(frozen=True)
class MoreChecks:
    """About how many more `checks` would narrow the noise rate's interval to ± `margin`."""

    margin: float
    checks: int


@dataclass(frozen=True)
class Checked:
    """How the checked rows were used.

    Attributes:
        sampled: Those that were drawn at random, and so measure the noise.
        chosen: The others, such as top suspects and gold items, which only fix their own labels.
        blank: Drawn rows that were not filled in.
        wrong: The checked rows whose given label was wrong.
        settles: Whether the estimates rest on the checks, and on no assumption about the noise.
    """

    sampled: int
    chosen: int
    blank: int
    wrong: int
    settles: bool
    more_checks: list[MoreChecks]


@dataclass(frozen=True)
class Suspect:
    """One row as the report shows it. `picture` is a JPEG in base 64."""

    row: str
    given: JsonValue
    suggested: JsonValue
    chance_wrong: float
    name: str | None = None
    text: str | None = None
    picture: str | None = None


@dataclass(frozen=True)
class RowSummary:
    """What a stored diagnosis keeps of `labels` and `suspects`, whose rows go to CSV files."""

    suspects: int
    first: list[Suspect]
    relabelled: int | None = None
