"""Which columns of a table of votes hold the item, the annotator, the label and the gold label."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import pandas as pd

from labelnoise.core.labels import name_key
from labelnoise.methods.tabular.groups import likeness
from labelnoise.methods.tabular.text import is_free_text
from labelnoise.tables.cells import some
from labelnoise.tables.columns import find_column, find_headings, is_identifier

PERSON = r"annotator|worker|rater|judge|coder|label+er|voter|user|reviewer|expert|observer"

_ITEM = r"item|task|example|sample|image|question|doc(ument)?|object|instance|case|hit"
_LONG = ("item", "annotator", "label")
_HEADINGS = {
    "item": rf"({_ITEM})([ _]?id)?|id",
    "annotator": rf"({PERSON})([ _]?(id|name))?",
    "label": r"label|vote|answer|class|response|annotation|rating|category",
    "gold": r"(input\.|data\.)?((gold(en)?|(ground[ _]?)?truth)([ _]?(label|class|answer))?"
    r"|true[ _]?(label|class))",
}
# What Label Studio and Mechanical Turk record about each vote.
_BOOKKEEPING = re.compile(
    r"annotation_id|(cre|upd)ated_at|lead_time|assignment\w+|\w+time(inseconds)?|approve|reject"
    r"|\w+approvalrate|requesterfeedback"
)
_REMARKS = re.compile(r"(.*[ ._])?(comments?|feedback|notes?|remarks?|reason|confidence)")
_SHOWN = re.compile(r"(input|data)\..*|text|image|audio|url")


@dataclass(frozen=True)
class NamedColumns:
    """What the user said, as names or numbers. No guess is made about the columns in `keep`."""

    item: Any = None
    annotator: Any = None
    label: Any = None
    gold: Any = None
    keep: Any = None


Roles = dict[str, int]
"""The position of the column in each role that is filled."""


def find_roles(table: pd.DataFrame, named: NamedColumns) -> Roles:
    """The columns that the user named, and for the other roles those whose headings say so."""
    said = {role: getattr(named, role) for role in _HEADINGS}
    roles = {role: find_column(table, name) for role, name in said.items() if name is not None}
    if len(set(roles.values())) < len(roles):
        raise ValueError(f"One column is named twice among {some(roles)}. Give each its own.")
    keys, kept = list(map(name_key, table.columns)), find_headings(table, named.keep)
    for role, pattern in _HEADINGS.items():
        free = [i for i in range(len(keys)) if i not in roles.values()]
        found = [i for i in free if re.fullmatch(pattern, keys[i])]
        if role == "gold":
            found = [i for i in found if table.columns[i] not in kept]
        # Among several, as with `category` and `answer`, the votes are told by what they hold.
        if role not in roles and found and (role != "label" or len(found) == 1):
            roles[role] = min(found, key=lambda i: keys[i] == "id")
    if "item" not in roles and "annotator" in roles:
        # Without an ID, an item is known by what the annotators were shown.
        shown = [
            i for i, key in enumerate(keys) if _SHOWN.fullmatch(key) and i not in roles.values()
        ]
        cells = table.iloc[:, shown].astype(str).set_axis(shown, axis=1)
        if shown and cells.nunique().max() == len(cells.drop_duplicates()):
            roles["item"] = int(cells.nunique().idxmax())
    return roles


def with_named_question(table: pd.DataFrame, named: NamedColumns) -> NamedColumns:
    """`label` may name a question that has become several columns, or has a longer heading."""
    keys, wanted = list(map(name_key, table.columns)), name_key(named.label)
    if named.label is None or wanted in keys:
        return named
    starts = (wanted.removesuffix(".taskanswers") + ".", f"answer.{wanted}.")
    parts = [i for i, key in enumerate(keys) if f"{key}.".startswith(starts)]
    item = find_roles(table, replace(named, label=None)).get("item")
    if not parts or item is None:
        return named
    return replace(named, label=table.columns[_answer_column(table, item, parts)])


def is_long(table: pd.DataFrame, roles: Roles, named: NamedColumns) -> bool:
    if named.annotator is not None or named.label is not None:
        return True
    if {"item", "annotator", "label"} <= roles.keys():
        return True
    if "item" in roles and roles.keys() & {"annotator", "label"}:
        return bool(table.iloc[:, roles["item"]].duplicated().any())
    if table.shape[1] != 3:
        return False
    # Items repeat, and are far more than the labels. An annotator votes on each about once.
    fewest, _, most = sorted(table.nunique())
    pairs = ((0, 1), (0, 2), (1, 2))
    return 5 * fewest < most < 0.9 * len(table) and min(_repeats(table, *p) for p in pairs) < 0.2


def long_roles(table: pd.DataFrame, roles: Roles, named: NamedColumns, notes: list[str]) -> Roles:
    """`roles`, with the item's and the label's columns filled in. A note names each guess."""
    free = [i for i in range(table.shape[1]) if i not in roles.values()]
    missing = [role for role in _LONG if role not in roles]
    if missing == ["label"]:
        roles = roles | {"label": _answer_column(table, roles["item"], free)}
    elif missing == ["annotator"]:
        notes.append("No column names the annotators. If one does, name it with --annotator.")
    elif missing:
        if len(free) < len(missing):
            missing = [role for role in missing if role != "annotator"]
        roles = _by_agreement(table, roles, missing, free)
    guessed = [
        role
        for role in _LONG
        if role in roles and getattr(named, role) is None and table.columns[roles[role]] != role
    ]
    if guessed:
        read = ", ".join(f"{table.columns[roles[role]]!r} as the {role}" for role in guessed)
        notes.append(f"Read {read}. To change that, use {_options(guessed)}.")
    return roles


def describes_items(column: pd.Series) -> bool:
    """Whether a column holds what the annotators saw, which whoever checks an item needs too."""
    return bool(_SHOWN.fullmatch(name_key(column.name))) or is_free_text(column.drop_duplicates())


def names_items(column: pd.Series) -> bool:
    key = name_key(column.name)
    return not re.match(PERSON, key) and bool(
        re.fullmatch(_HEADINGS["item"], key) or is_identifier(column)
    )


def _options(roles: list[str]) -> str:
    return ", ".join(f"--{role}" for role in roles)


def _repeats(table: pd.DataFrame, first: int, second: int) -> float:
    """The share of rows whose two cells stand together in an earlier row too."""
    return table.iloc[:, [first, second]].set_axis([0, 1], axis=1).duplicated().mean()


def _by_agreement(table: pd.DataFrame, roles: Roles, missing: list[str], free: list[int]) -> Roles:
    """Without headings: an annotator votes once on an item, and votes on one item agree most."""
    doubt = ValueError(
        f"For the long layout, name the columns with {_options(missing)}. They are "
        f"{some(map(repr, table.columns), most=12)}."
    )
    if len(free) != len(missing):
        raise doubt

    def agreement(way: Roles) -> float:
        pairs = table.iloc[:, [way["item"], way["label"]]].set_axis(["item", "label"], axis=1)
        same, sizes = pairs.value_counts(), pairs["item"].value_counts()
        return (same * (same - 1)).sum() / max((sizes * (sizes - 1)).sum(), 1)

    ways = [roles | dict(zip(missing, order, strict=True)) for order in permutations(free)]
    as_listed, distinct = ways[0], table.nunique().tolist()
    ways = [way for way in ways if distinct[way["label"]] <= distinct[way["item"]]] or ways
    if "annotator" in as_listed:
        repeats = [_repeats(table, way["item"], way["annotator"]) for way in ways]
        ways = [way for way, share in zip(ways, repeats, strict=True) if share < min(repeats) + 0.1]
    scores = list(map(agreement, ways))
    best = [way for way, score in zip(ways, scores, strict=True) if score > max(scores) - 0.05]
    if len(best) == 1:
        return best[0]
    if as_listed in best and distinct[as_listed["item"]] == max(distinct):
        return as_listed
    raise doubt


def _answer_column(table: pd.DataFrame, item: int, free: list[int]) -> int:
    """A labelling tool names this column after the question, so it is told by what it holds."""
    keys = {i: name_key(table.columns[i]) for i in free}
    found = [i for i in free if re.fullmatch(rf"answer\..*|{_HEADINGS['label']}", keys[i])] or [
        i for i in free if not _BOOKKEEPING.fullmatch(keys[i]) and not _SHOWN.fullmatch(keys[i])
    ]
    found = [i for i in found if not _REMARKS.fullmatch(keys[i])]
    items = pd.factorize(table.iloc[:, item])[0] + 1
    cells = {i: table.iloc[:, i].map(str, na_action="ignore").replace("", None) for i in found}
    tests: tuple[Callable[[int], Any], ...] = (
        lambda i: not is_free_text(cells[i]),
        lambda i: (cells[i].groupby(items).nunique() > 1).any(),
        # A form's other fields are often left empty, and people do not agree on them.
        lambda i: not keys[i].startswith("answer.") or cells[i].notna().mean() > 0.8,
        lambda i: (
            not keys[i].startswith("answer.")
            or likeness(items, pd.factorize(cells[i])[0] + 1) > 0.1
        ),
    )
    for test in tests:
        found = list(filter(test, found)) or found
    if not found:
        raise ValueError(
            f"No column seems to hold the votes, among {some(map(repr, table.columns), most=12)}. "
            "Export them too, or name their column with --label."
        )
    if len(found) > 1:
        names = some((repr(table.columns[i]) for i in found), most=12)
        raise ValueError(f"The votes may be in any of {names}. Name their column with --label.")
    return found[0]
