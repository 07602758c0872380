"""A diagnosis, and the document that stores it."""

from dataclasses import dataclass, field, fields
from typing import Literal

import numpy as np
import pandas as pd

from labelnoise.diagnosis.correction import Correction
from labelnoise.diagnosis.estimators import Bound
from labelnoise.diagnosis.model_scores import ModelScores
from labelnoise.diagnosis.next_label import NextLabel
from labelnoise.simulate.intervals import Interval
from labelnoise.storage.documents import Document, as_stored
from labelnoise.theory.probability import Array

Verdict = Literal["noisy", "no_noise_found", "not_identifiable"]

_SUSPECTS_STORED = 20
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
        noise_rate: The share of wrong labels, with its 95% interval.
        overfitted_map: k* for each noisy label, as an index into `classes`.
        suspects: The rows to look at first, under their own index, or None for a matrix.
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

    def __repr__(self) -> str:
        answers = (f"{question}\n{answer}" for question, answer in self.answers.items())
        return "\n\n".join([*answers, *(f"Note: {note}" for note in self.notes)])

    def to_dict(self) -> Document:
        """Plain lists and numbers, with None for a row of NaN and only the first suspects."""
        entries = {each.name: getattr(self, each.name) for each in fields(self)}
        document = as_stored(entries | dict.fromkeys((*_MATRICES, "suspects")))
        for name in _MATRICES:
            if (matrix := entries[name]) is not None:
                matrix = matrix if name == "transition" else matrix.round(6)
                document[name] = [None if np.isnan(row).any() else row.tolist() for row in matrix]
        if self.suspects is not None:
            first = self.suspects.iloc[:_SUSPECTS_STORED]
            columns = {"row": first.index.get_level_values(0).astype(str)} | {
                name: first.iloc[:, i]
                for i, name in enumerate(("given", "suggested", "chance_wrong"), -3)
            }
            document["suspects"] = {
                "count": len(self.suspects),
                "first": [
                    dict(zip(columns, row, strict=True))
                    for row in zip(*columns.values(), strict=True)
                ],
            }
        return document
