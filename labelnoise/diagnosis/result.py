"""The record of a diagnosis, whether it was just made or is read from its stored form."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import InstanceOf

from labelnoise.core.intervals import Interval
from labelnoise.core.records import validated
from labelnoise.diagnosis.checks.sample import Sampler
from labelnoise.diagnosis.result_parts import (
    Annotator,
    Bound,
    Checked,
    Correction,
    Limits,
    ModelScores,
    NextLabel,
    Numbers,
    RankCurve,
    RowSummary,
    Suspect,
)
from labelnoise.simulate.sampling import Seed, generator
from labelnoise.storage.documents import Document, as_stored

Verdict = Literal["noisy", "no_noise_found", "not_identifiable"]

SUSPECTS_STORED = 20

_LONGEST_TEXT = 400
_NOT_STORED = ("sampler", "text_column", "pictures", "stored_rows")
_OF_A_COMMAND = ("file", "seed", "versions", "hardware")
_MATRICES = ("transition", "transition_low", "transition_high")


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis:
    """What the labels show. `print` gives the answers in words.

    A subscript reads the stored form, so `found["noise_rate"]["low"]` is `found.noise_rate.low`.

    Attributes:
        source: "table", "predictions", "votes" or "matrix".
        classes: The classes' names, in the order of T's rows and columns.
        rows: How many rows or items were diagnosed.
        verdict: "noisy", "no_noise_found" or "not_identifiable". Under the last, unless checks
            measured the noise, estimates are NaN and what follows from T is None.
        noise_rate: The share of wrong labels, with its 95% interval. That holds under the
            conditions in `assumption`, or under none if `checked.settles`.
        transition: `T[i, j]` is P(label j | clean class i). A row that is not known is NaN.
        transition_low: Each entry's lower 95% limit, or None if T was given.
        transition_high: Each entry's upper 95% limit, or None if T was given.
        class_shares: Each clean class's share of the rows.
        overfitted_map: k* for each noisy label, as an index into `classes`.
        correction: What forward correction would change, under T.
        next_label: What another label for each row is worth.
        notes: Every guess that was made, and the reason for each value that is missing.
        if_random: The narrower interval that would hold if errors were independent random flips.
        model: The model's accuracy and calibration, against the given and the clean labels.
        labels: Every row or item with its `given` label, its `best` one, and `chance_wrong`.
        suspects: The rows to look at first, under their own index, or None for a matrix.
        checked: How the checked rows and gold items were used, if there were any.
        annotators: Each one's number of votes, error rate and confusion matrix, and under
            `counts_with`, those who agree with them as copies do.
        answers: Each question, and its answer in plain words.
        method: The estimator of T.
        assumption: The conditions that the estimates rest on, in words.
        bound: The upper limit on the noise rate that needs fewer conditions.
        other_estimates: The noise rate by other estimators, by name.
        rank_curves: The numbers behind the figure of each class's surest rows.
        sampler: What `sample` draws the rows to check from.
        text_column: The column whose text the report shows for a suspect.
        pictures: The first suspects' images, for the report.
        stored_rows: What a results.json keeps of the rows, if it was read from one.
        file: The name of the file that was diagnosed.
        seed: Of the folds and the intervals.
        versions: Those of the packages that computed it.
        hardware: The machine that computed it.

    Examples:
        >>> from labelnoise import diagnose_matrix
        >>> found = diagnose_matrix([[810, 90], [30, 70]])
        >>> found.verdict, round(found["noise_rate"]["estimate"], 2)
        ('noisy', 0.12)
    """

    source: Literal["matrix", "table", "predictions", "votes"]
    classes: list[str]
    rows: int | None
    verdict: Verdict
    noise_rate: Limits
    transition: Numbers
    transition_low: Numbers | None
    transition_high: Numbers | None
    class_shares: Numbers | None
    overfitted_map: list[int | None]
    correction: Correction | None
    next_label: NextLabel | None
    notes: list[str]
    method: str | None = None
    assumption: str | None = None
    bound: Bound | None = None
    other_estimates: dict[str, float] = field(default_factory=dict)
    rank_curves: list[RankCurve] = field(default_factory=list)
    model: ModelScores | None = None
    suspects: InstanceOf[pd.DataFrame] | None = None
    answers: dict[str, str] = field(default_factory=dict)
    # Plain defaults, which a file or a pickle that lacks these fields falls back on.
    if_random: Interval | None = None
    labels: InstanceOf[pd.DataFrame] | None = None
    checked: Checked | None = None
    annotators: Sequence[Annotator] = ()
    sampler: InstanceOf[Sampler] | None = None
    text_column: str | None = None
    pictures: Sequence[str] = ()
    stored_rows: RowSummary | None = None
    file: str | None = None
    seed: int | None = None
    versions: dict[str, str] | None = None
    hardware: dict[str, str | int | None] | None = None

    def __post_init__(self) -> None:
        count = len(self.classes)
        by_class = {*self.transition.shape, len(self.overfitted_map)}
        by_class |= set() if self.class_shares is None else {len(self.class_shares)}
        if count < 2 or by_class != {count} or self.transition.ndim != 2:
            raise ValueError("T or a list by class does not match the classes")

    def __repr__(self) -> str:
        answers = (f"{question}\n{answer}" for question, answer in self.answers.items())
        return "\n\n".join([*answers, *(f"Note: {note}" for note in self.notes)])

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    @property
    def relabelled(self) -> int:
        """How many rows have a best label other than the given one."""
        if self.labels is None:
            return (self.stored_rows and self.stored_rows.relabelled) or 0
        return int((self.labels.iloc[:, -3] != self.labels.iloc[:, -2]).sum())

    @property
    def row_summary(self) -> RowSummary | None:
        """The number of suspects and the first of them, as the report shows them."""
        if self.suspects is None:
            return self.stored_rows
        first = self._first_suspects(self.suspects.iloc[:SUSPECTS_STORED])
        return RowSummary(len(self.suspects), first, self.relabelled)

    def to_check(self, n: int, seed: Seed = 0) -> pd.DataFrame:
        """Draw a random sample of rows for a person to check.

        Fill in `correct_label` for every row, keep the other columns, and diagnose the same data
        again with `checked=` that frame. If this diagnosis had a checked sample, the rows extend
        it: pass both frames, as a list.

        Args:
            n: How many rows to draw, from 16 up.
            seed: A whole number or a numpy generator.

        Returns:
            The rows, indexed like `suspects`, with an empty column `correct_label`.

        Examples:
            >>> from labelnoise import diagnose_votes
            >>> found = diagnose_votes([["cat", "cat", "dog"], ["dog", "dog", "dog"]] * 15)
            >>> list(found.to_check(20).columns)
            ['drawn_from', 'given', 'correct_label']
        """
        if self.sampler is None:
            raise ValueError(
                "This diagnosis has no rows to check. Diagnose a table, predictions or votes."
            )
        return self.sampler.draw(n, generator(seed))

    def to_dict(self) -> Document:
        """Give the stored form, which is what `--json` prints.

        Returns:
            Plain lists and numbers, with None for what is not known, and only the first suspects.

        Examples:
            >>> from labelnoise import diagnose_matrix
            >>> diagnose_matrix([[0.9, 0.1], [0.3, 0.7]]).to_dict()["classes"]
            ['0', '1']
        """
        left_out = (*_NOT_STORED, *(_OF_A_COMMAND if self.file is None else ()))
        stored = (each.name for each in fields(self) if each.name not in left_out)
        entries = {name: getattr(self, name) for name in stored}
        # By hand, since `asdict` would copy every entry of thousands of matrices.
        entries["annotators"] = [
            vars(each) | {"error_rate": vars(each.error_rate), "counts_with": each.counts_with}
            for each in self.annotators
        ]
        entries["noise_rate"] = _stored_limits(self.noise_rate)
        if model := self.model:
            clean = {
                key: _stored_limits(vars(model)[key]) for key in ("clean_accuracy", "clean_ece")
            }
            entries["model"] = vars(model) | clean
        document = as_stored(entries | dict.fromkeys((*_MATRICES, "suspects", "labels")))
        for name in _MATRICES:
            if (matrix := entries[name]) is not None:
                matrix = matrix if name == "transition" else matrix.round(6)
                document[name] = [None if np.isnan(row).any() else row.tolist() for row in matrix]
        if summary := self.row_summary:
            first = [
                {key: cell for key, cell in vars(each).items() if cell is not None}
                for each in summary.first
            ]
            document["suspects"] = {"count": summary.suspects, "first": first}
            document["labels"] = {"count": self.rows, "relabelled": summary.relabelled}
        return document

    @classmethod
    def from_document(cls, document: Document, source: Path = Path("The diagnosis")) -> Self:
        """Read the stored form back. `labels` and `suspects` are not in it, and so are None.

        Args:
            document: What `to_dict` gave, or the content of results.json.
            source: The name that an error gives the document.

        Returns:
            The diagnosis.

        Examples:
            >>> from labelnoise import Diagnosis, diagnose_matrix
            >>> stored = diagnose_matrix([[0.9, 0.1], [0.3, 0.7]]).to_dict()
            >>> Diagnosis.from_document(stored).to_dict() == stored
            True
        """
        entries = document | dict.fromkeys(("suspects", "labels", "sampler"))
        if isinstance(suspects := document.get("suspects"), dict):
            labels = document.get("labels")
            entries["stored_rows"] = {
                "suspects": suspects.get("count"),
                "first": suspects.get("first"),
                "relabelled": labels.get("relabelled") if isinstance(labels, dict) else None,
            }
        return validated(cls, entries, source)

    def _first_suspects(self, first: pd.DataFrame) -> list[Suspect]:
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
        rows = zip(*columns.values(), strict=True)
        return [Suspect(**dict(zip(columns, row, strict=True))) for row in rows]


def _stored_limits(interval: Interval | None) -> Document | None:
    if interval is None:
        return None
    return vars(interval) | ({"estimate": None} if np.isnan(interval.estimate) else {})


def _shortened(cell: object) -> str:
    text = "" if pd.isna(cell) else str(cell)
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"
