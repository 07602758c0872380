"""A diagnosis, and the document that stores it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Literal

import numpy as np
import pandas as pd

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval
from labelnoise.diagnosis.answers.annotators import Annotator
from labelnoise.diagnosis.answers.correction import Correction
from labelnoise.diagnosis.answers.model_scores import ModelScores
from labelnoise.diagnosis.answers.next_label import NextLabel
from labelnoise.diagnosis.checks.sample import Sampler
from labelnoise.diagnosis.checks.settling import Checked
from labelnoise.diagnosis.estimators import Bound
from labelnoise.simulate.sampling import Seed, generator
from labelnoise.storage.documents import Document, as_stored

Verdict = Literal["noisy", "no_noise_found", "not_identifiable"]

SUSPECTS_STORED = 20

_LONGEST_TEXT = 400
_NOT_STORED = ("sampler", "text_column", "pictures")
_MATRICES = ("transition", "transition_low", "transition_high")


@dataclass(frozen=True)
class RankCurve:
    """A class's rows in falling order of its probability, cut into bins that end at `ranks`.

    `other_labels` is the share of each bin with another label. The top `anchors` were counted.
    """

    class_index: int
    ranks: list[int]
    other_labels: list[float]
    anchors: int


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis:
    """What the labels show. `print` gives the answers in words, and `to_dict` the JSON document.

    Attributes:
        transition: T[i, j] = P(label j | clean class i). A class with no rows has a row of NaN.
        transition_low, transition_high: Each entry's 95% limits, or None if T was given.
        noise_rate: The share of wrong labels, with its 95% interval. That holds under the
            conditions in `assumption`, or under none if `checked.settles`.
        if_random: The narrower interval that would hold if errors were independent random flips.
        overfitted_map: k* for each noisy label, as an index into `classes`.
        suspects: The rows to look at first, under their own index, or None for a matrix.
        labels: Every row or item with its `given` label, its `best` one, and `chance_wrong`.
        checked: How the checked rows and gold items were used, if there were any.
        annotators: Each one's number of votes, error rate and confusion matrix.
        answers: Each question, and its answer in plain words.
    """

    source: Literal["matrix", "table", "predictions", "votes"]
    classes: list[str]
    rows: int | None
    verdict: Verdict
    noise_rate: Interval
    transition: Array
    transition_low: Array | None
    transition_high: Array | None
    class_shares: Array
    overfitted_map: list[int | None]
    correction: Correction
    next_label: NextLabel
    notes: list[str]
    method: str | None = None
    assumption: str | None = None
    bound: Bound | None = None
    other_estimates: dict[str, float] = field(default_factory=dict)
    rank_curves: list[RankCurve] = field(default_factory=list)
    annotator_error_rates: dict[str, float] = field(default_factory=dict)
    model: ModelScores | None = None
    suspects: pd.DataFrame | None = None
    answers: dict[str, str] = field(default_factory=dict)
    # Plain defaults, which a pickle that lacks these fields falls back on.
    if_random: Interval | None = None
    labels: pd.DataFrame | None = None
    checked: Checked | None = None
    annotators: Sequence[Annotator] = ()
    sampler: Sampler | None = None
    text_column: str | None = None
    pictures: Sequence[str] = ()

    def __repr__(self) -> str:
        answers = (f"{question}\n{answer}" for question, answer in self.answers.items())
        return "\n\n".join([*answers, *(f"Note: {note}" for note in self.notes)])

    @property
    def relabelled(self) -> int:
        """How many rows have a best label other than the given one."""
        if self.labels is None:
            return 0
        return int((self.labels.iloc[:, -3] != self.labels.iloc[:, -2]).sum())

    def to_check(self, n: int, seed: Seed = 0) -> pd.DataFrame:
        """A random sample of `n` rows for a person to check, indexed like `suspects`.

        Fill in `correct_label` for every row, keep the other columns, and diagnose the same data
        again with `checked=` that frame. If this diagnosis had a checked sample, the rows extend
        it: pass both frames, as a list.
        """
        if self.sampler is None:
            raise ValueError(
                "This diagnosis has no rows to check. Diagnose a table, predictions or votes."
            )
        return self.sampler.draw(n, generator(seed))

    def to_dict(self) -> Document:
        """Plain lists and numbers, with None for a row of NaN and only the first suspects."""
        stored = (each.name for each in fields(self) if each.name not in _NOT_STORED)
        entries = {name: getattr(self, name) for name in stored}
        # By hand, since `asdict` would copy every entry of thousands of matrices.
        entries["annotators"] = [
            vars(each) | {"error_rate": vars(each.error_rate)} for each in self.annotators
        ]
        document = as_stored(entries | dict.fromkeys((*_MATRICES, "suspects", "labels")))
        for name in _MATRICES:
            if (matrix := entries[name]) is not None:
                matrix = matrix if name == "transition" else matrix.round(6)
                document[name] = [None if np.isnan(row).any() else row.tolist() for row in matrix]
        if self.labels is not None:
            document["labels"] = {"count": len(self.labels), "relabelled": self.relabelled}
        if self.suspects is not None:
            first = self._first_suspects(self.suspects.iloc[:SUSPECTS_STORED])
            document["suspects"] = {"count": len(self.suspects), "first": first}
        return document

    def _first_suspects(self, first: pd.DataFrame) -> list[Document]:
        columns = {"row": first.index.get_level_values(0).astype(str)} | {
            name: first.iloc[:, i]
            for i, name in enumerate(("given", "suggested", "chance_wrong"), -3)
        }
        if first.shape[1] > 3 and first.columns[0] != self.text_column:
            columns["name"] = list(map(_shortened, first.iloc[:, 0]))
        if self.text_column is not None:
            texts = first.iloc[:, list(first.columns).index(self.text_column)]
            columns["text"] = list(map(_shortened, texts))
        if self.pictures:
            columns["picture"] = self.pictures
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _shortened(cell: object) -> str:
    text = "" if pd.isna(cell) else str(cell)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
