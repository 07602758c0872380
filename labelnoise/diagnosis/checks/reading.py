"""The labels that a person has checked, each matched with its row and its class."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from labelnoise.core.arrays import Array, standardized
from labelnoise.core.labels import name_key, spelling
from labelnoise.diagnosis.checks.sample import ANSWER, FEWEST_CHECKS, POSITION, TAG, Ranks, Sample
from labelnoise.diagnosis.rows import Rows, identifier_headings
from labelnoise.tables.cells import MISSING, some
from labelnoise.tables.classes import NO_LABEL, class_finder

PLACE = "place in the file"
"""The name of an index that tells where each entry was read, and so does not name a data row."""

_UNMATCHED = -1
_INDEX_HEADINGS = ("", "index", "unnamed: 0")
_OTHER_DATA = "Give the data that these rows came from, with its labels and its order as they were."


@dataclass(frozen=True)
class Checks:
    """`clean` has each row's checked class, or `NO_LABEL`. `sample` holds those drawn at random.

    `blank` counts the drawn rows that were not filled in.
    """

    clean: Array
    sample: Sample
    blank: int = 0


def interpret_checked(checked: Any, rows: Rows, notes: list[str]) -> Checks:
    """`checked` is a frame with a column `correct_label`, a list of them, or that column alone."""
    clean = np.full(len(rows), NO_LABEL)
    drawn: dict[int, Ranks] = {}
    answered: set[int] = set()
    for frame in map(_as_checked_frame, checked if isinstance(checked, list) else [checked]):
        positions, answers = _locate(frame, rows), _answers(frame, rows.classes)
        _check_same_data(frame, positions, answers, rows)
        strata = _strata(frame, positions)
        if copied := sum(map(bool, _cells(frame, TAG))) - sum(map(bool, strata)):
            notes.append(
                f"In {copied:,} checked rows, {TAG} was edited or copied from another row, so they "
                "count as rows that you chose."
            )
        for position, answer, ranks in zip(positions.tolist(), answers, strata, strict=True):
            if ranks:
                drawn[position] = ranks
            if answer == NO_LABEL:
                continue
            if clean[position] not in (NO_LABEL, answer):
                raise ValueError(
                    f"Row {_row_names(rows)[position]} was checked twice, as "
                    f"{rows.classes[clean[position]]!r} and as {rows.classes[answer]!r}. Keep one."
                )
            clean[position] = answer
            if ranks:
                answered.add(position)
    if (clean == NO_LABEL).all():
        raise ValueError(
            f"The column {ANSWER} is empty. Fill in the right class for each row that you have "
            "checked, also where the given label is right, and save the file."
        )
    sample = _as_sample({position: drawn[position] for position in sorted(answered)})
    blank = len(drawn) - len(answered)
    if flaw := _flaw(np.array(sorted(answered), dtype=int), blank, clean, rows):
        notes.append(f"{flaw} Those labels are fixed, but they do not measure the noise rate.")
        sample = {}
    elif blank:
        notes.append(
            f"{blank:,} of the {len(drawn):,} drawn rows have no {ANSWER}, so the other "
            f"{len(answered):,} are the sample. That is fair if you stopped early. If you skipped "
            "the hard rows, the noise rate is too low."
        )
    return Checks(clean, sample, blank)


def _as_checked_frame(checked: Any) -> pd.DataFrame:
    checked = standardized(checked)
    if isinstance(checked, pd.Series):
        return checked.to_frame(ANSWER)
    if not isinstance(checked, pd.DataFrame):
        raise ValueError(
            f"checked is a {type(checked).__name__}, but it must be a data frame with a column "
            f"{ANSWER}, such as the one from `to_check`."
        )
    if _column(checked, ANSWER) is None:
        raise ValueError(
            f"The checked rows have no column {ANSWER}, only {some(map(repr, checked.columns))}. "
            "Add it, with the right class for each row that you have checked."
        )
    return checked


def _column(frame: pd.DataFrame, name: str, last: bool = True) -> pd.Series | None:
    """The user's own columns stand between the row's number and ours, and may share a name."""
    wanted = name_key(name).replace(" ", "_")
    found = [i for i, each in enumerate(frame) if name_key(each).replace(" ", "_") == wanted]
    return frame.iloc[:, found[-1 if last else 0]] if found else None


def _cells(frame: pd.DataFrame, name: str) -> list[str]:
    column = _column(frame, name)
    return [""] * len(frame) if column is None else _as_text(column)


def _as_text(cells: Any) -> list[str]:
    """Without the apostrophe that keeps a spreadsheet from running a cell as a formula."""
    texts = ["" if pd.isna(cell) else spelling(cell) for cell in cells]
    return [text[1:] if text[:2] in ("'=", "'+", "'-", "'@") else text for text in texts]


def _class_indices(cells: list[str], classes: list[str]) -> Array:
    """A spreadsheet saves the class 007 as 7 and 0.50 as 0,5, so numbers also match by value."""
    find, values = class_finder(classes), [_value(name) for name in classes]

    def index(cell: str) -> int:
        if (k := find(cell)) != NO_LABEL:
            return k
        return values.index(value) if values.count(value := _value(cell)) == 1 else NO_LABEL

    found = {cell: index(cell) for cell in set(cells)}
    return np.array([found[cell] for cell in cells], dtype=int)


def _value(text: str) -> float:
    return float(pd.to_numeric(text.replace(",", "."), errors="coerce"))


def _answers(frame: pd.DataFrame, classes: list[str]) -> Array:
    cells = _cells(frame, ANSWER)
    answers = _class_indices(cells, classes)
    for i in np.flatnonzero(answers == NO_LABEL).tolist():
        if name_key(cells[i]) not in MISSING:
            raise ValueError(
                f"{ANSWER} is {cells[i]!r:.60} in {_name_entry(frame, i)}, but it must be one of "
                f"{some(map(repr, classes), most=12)}. Correct it, or leave it empty."
            )
    return answers


def _locate(frame: pd.DataFrame, rows: Rows) -> Array:
    """Each entry's position among the rows, by whichever column the rest of the frame bears out."""
    given = _class_indices(_cells(frame, "given"), rows.classes)

    def support(positions: Array) -> tuple[int, ...]:
        found = positions != _UNMATCHED
        tags = sum(map(bool, _strata(frame, positions)))
        return tags, (found & (rows.given[positions] == given)).sum(), found.sum()

    by_name, by_number = list(_by_identifiers(frame, rows)), list(_by_index(frame, rows))
    positions = max(by_name + by_number, key=support, default=np.full(len(frame), _UNMATCHED))
    for others in by_name + by_number[:1]:
        # A row that the user added may have only its ID, or only its number.
        positions = np.where(positions == _UNMATCHED, others, positions)
    return positions


def _by_identifiers(frame: pd.DataFrame, rows: Rows) -> Iterator[Array]:
    for i, heading in enumerate(identifier_headings(rows.identifiers)):
        cells = frame.index if frame.index.name == heading else _column(frame, heading)
        if cells is not None:
            yield _positions(rows.identifiers.iloc[:, i], cells)


def _by_index(frame: pd.DataFrame, rows: Rows) -> Iterator[Array]:
    index = rows.identifiers.index
    own = index.get_level_values(0)
    if not index.is_unique and (column := _column(frame, POSITION)) is not None:
        yield _positions(np.arange(len(rows)), column)
    for heading in (own.name,) if own.name else _INDEX_HEADINGS:
        if (column := _column(frame, str(heading), last=False)) is not None:
            yield _positions(own, column)
    if own.name != "row" and (column := _column(frame, "row", last=False)) is not None:
        # The command line counts rows from 1, and pandas from 0.
        yield _positions(own, pd.to_numeric(column, errors="coerce") - 1)
    if frame.index.name == PLACE:
        return
    if index.is_unique and frame.index.nlevels == index.nlevels:
        yield index.get_indexer(frame.index)
    yield _positions(own, frame.index.get_level_values(0))
    if rows.identifiers.shape[1]:
        yield _positions(rows.identifiers.iloc[:, 0], frame.index.get_level_values(0))


def _positions(names: Any, cells: Any) -> Array:
    """Where each of `cells` stands among `names`. A name that is not unique matches nothing."""
    names = pd.Index(names)
    if names.dtype.kind in "iu" and names.is_unique and np.abs(names).max() < 2**53:
        return names.get_indexer(pd.to_numeric(pd.Series(_as_text(cells)), errors="coerce"))
    keys = pd.Series(np.arange(len(names)), _as_text(names))
    keys = keys[~keys.index.duplicated(keep=False) & (keys.index != "")]
    return keys.reindex(_as_text(cells), fill_value=_UNMATCHED).to_numpy()


def _strata(frame: pd.DataFrame, positions: Array) -> list[Ranks | None]:
    """The stratum of each entry whose tag is its own."""
    tags = _cells(frame, TAG)
    return [
        ranks if ranks and ranks.tag(position) == tag else None
        for tag, ranks, position in zip(tags, map(Ranks.named_by, tags), positions, strict=True)
    ]


def _check_same_data(frame: pd.DataFrame, positions: Array, answers: Array, rows: Rows) -> None:
    named = list(filter(None, map(Ranks.named_by, _cells(frame, TAG))))
    if other := next((ranks for ranks in named if ranks.rows != len(rows)), None):
        raise ValueError(
            f"The sample was drawn from {other.rows:,} rows, but the data has {len(rows):,}. "
            f"{_OTHER_DATA}"
        )
    if named and not any(_strata(frame, positions)):
        raise ValueError(
            "None of the drawn rows stands where it did in the data. Keep the sample's first "
            f"column or its index, which names the rows. {_OTHER_DATA}"
        )
    if (lost := (positions == _UNMATCHED) & (answers != NO_LABEL)).any():
        columns = [rows.identifiers.index.names[0], *identifier_headings(rows.identifiers)]
        raise ValueError(
            f"No one row of the data matches {_name_entry(frame, int(np.argmax(lost)))}. Name each "
            f"row as the suspects are named, by {' or '.join(str(c or 'index') for c in columns)}."
        )
    cells = _cells(frame, "given")
    given = _class_indices(cells, rows.classes)
    for i in np.flatnonzero((given != NO_LABEL) & (positions != _UNMATCHED)).tolist():
        now = rows.classes[rows.given[positions[i]]]
        if now != rows.classes[given[i]] and _value(now) == _value(cells[i]):
            raise ValueError(
                f"The given label {now!r} has become {cells[i]!r} in {_name_entry(frame, i)}, "
                f"which is another class, and the same may have happened in {ANSWER}. Open the "
                "file with those columns as text, so that no spreadsheet makes numbers of them."
            )
        if now != rows.classes[given[i]]:
            raise ValueError(
                f"The given label is {cells[i]!r} in {_name_entry(frame, i)}, but {now!r} in the "
                f"data. Corrections go in the column {ANSWER}. {_OTHER_DATA}"
            )


def _as_sample(strata: dict[int, Ranks]) -> Sample:
    members = defaultdict(list)
    for position, ranks in strata.items():
        members[ranks].append(position)
    overfull = any(len(each) > ranks.stop - ranks.start for ranks, each in members.items())
    if overfull or any(a.stop > b.start for a, b in pairwise(sorted(members))):
        raise ValueError(
            "The checked rows come from samples that were drawn with different seeds, options or "
            f"models, and those cannot be pooled. Empty the column {TAG} in all but one sample. "
            "The other samples' labels are then still fixed."
        )
    return {ranks: np.array(members[ranks]) for ranks in sorted(members)}


def _flaw(answered: Array, blank: int, clean: Array, rows: Rows) -> str | None:
    """Why the drawn rows that were filled in are no random sample, if they are not."""
    if not len(answered):
        return None
    if blank and len(answered) > 2 and (clean[answered] != rows.given[answered]).all():
        return (
            f"Only the {len(answered):,} wrong labels have a {ANSWER}. An empty cell means that "
            "the row was not checked, so fill it in where the given label is right, too."
        )
    if len(answered) < min(FEWEST_CHECKS, len(rows)):
        return f"Only {len(answered)} drawn rows are filled in, and it takes {FEWEST_CHECKS}."
    return None


def _row_names(rows: Rows) -> pd.Index:
    return rows.identifiers.index.get_level_values(0)


def _name_entry(frame: pd.DataFrame, i: int) -> str:
    return str(frame.index[i]) if frame.index.name == PLACE else f"checked row {frame.index[i]}"
