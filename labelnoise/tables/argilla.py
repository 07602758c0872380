"""Argilla's exports, in which a record lists its responses, as a table with a row for each."""

import re
from collections import defaultdict
from typing import Any

import pandas as pd

from labelnoise.tables.cells import name_row
from labelnoise.tables.nested_cells import typical_cell, unpacked

_FLAT = re.compile(r".+\.responses(\.users|\.status)?")
_NO_VOTE = ("discarded", "draft")


def holds_responses(column: pd.Series) -> bool:
    return bool(_FLAT.fullmatch(str(column.name))) or _lists_responses(column)


def responses_frame(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame | None:
    """The columns are id, annotator, the record's texts, and one for each question.

    None if the table is no such export.
    """
    questions = [name for name, column in table.items() if _is_question(name, column)]
    if not questions:
        return None
    texts = [
        name
        for name, column in table.items()
        if name != "id" and isinstance(typical_cell(column), str) and ".suggestion" not in str(name)
    ]
    votes, skipped = [], 0
    for i, record in enumerate(table.to_dict("records")):
        answers: dict[Any, dict[str, Any]] = defaultdict(dict)
        for question in questions:
            for turn, each in enumerate(_responses(record, question, name_row(table.index, i))):
                if each.get("status") in _NO_VOTE:
                    skipped += 1
                else:
                    user = each.get("user_id")
                    answers[user, turn if user is None else 0][question] = each.get("value")
        shown = {f"data.{name}": record[name] for name in texts}
        for (user, _), given in answers.items():
            votes.append({"id": record.get("id", i + 1), "annotator": user} | shown | given)
    if skipped:
        notes.append(f"Left out because they are drafts or were discarded: {skipped:,} responses.")
    if not votes:
        raise ValueError("This is an Argilla export, but it holds no submitted response.")
    frame = pd.DataFrame(votes, pd.RangeIndex(1, len(votes) + 1, name="row"), dtype=object)
    return frame.dropna(axis=1, how="all")


def _is_question(name: Any, column: pd.Series) -> bool:
    flat = str(name).endswith(".responses") and isinstance(typical_cell(column), list)
    return flat or _lists_responses(column)


def _lists_responses(column: pd.Series) -> bool:
    cell = typical_cell(column)
    first = cell[0] if isinstance(cell, list) else None
    return isinstance(first, dict) and {"user_id", "value"} <= first.keys()


def _responses(record: dict[Any, Any], question: Any, where: str) -> list[dict[str, Any]]:
    def listed(name: Any) -> list[Any]:
        if isinstance(cell := unpacked(record.get(name)), list):
            return cell
        if isinstance(cell, str):
            raise ValueError(f"In {where}, {name!r} is {cell!r:.40}, but it must be a list.")
        return []

    values = listed(question)
    if all(isinstance(value, dict) and "user_id" in value for value in values):
        return values
    users, states = (
        listed(f"{question}.{part}") or [None] * len(values) for part in ("users", "status")
    )
    if not len(values) == len(users) == len(states):
        raise ValueError(
            f"In {where}, {question!r} has {len(values)} responses, but {len(users)} users and "
            f"{len(states)} statuses. Export the records again."
        )
    keys = ("value", "user_id", "status")
    return [dict(zip(keys, each, strict=True)) for each in zip(values, users, states, strict=True)]
