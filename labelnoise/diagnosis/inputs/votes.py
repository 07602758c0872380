"""Votes from a table in any of three layouts."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse

from labelnoise.core.arrays import Array
from labelnoise.core.labels import name_key, spelling
from labelnoise.diagnosis.inputs.ballots import (
    Ballots,
    abstention_keys,
    without_abstentions,
    without_repeats,
)
from labelnoise.diagnosis.inputs.vote_columns import (
    PERSON,
    NamedColumns,
    Roles,
    describes_items,
    find_roles,
    is_long,
    long_roles,
    names_items,
    with_named_question,
)
from labelnoise.methods.tabular.text import is_free_text
from labelnoise.methods.transition.dawid_skene import tally
from labelnoise.tables.answer_columns import as_flags, with_a_column_for_each_question
from labelnoise.tables.argilla import responses_frame
from labelnoise.tables.cell_values import numeric_column
from labelnoise.tables.cells import MISSING, name_row, numbers_if_possible, some
from labelnoise.tables.classes import (
    NO_LABEL,
    check_class_count,
    check_distinct,
    class_finder,
    index_labels,
    listed,
    natural_order,
)
from labelnoise.tables.columns import find_headings, has_numbered_columns, without_columns
from labelnoise.tables.limits import check_shape
from labelnoise.tables.nested_cells import plain_labels

LAYOUTS = {
    "wide": "a row an item and a column an annotator",
    "long": "a row a vote",
    "counts": "a row an item and a column of counts for each class",
}

_UNNAMED = NamedColumns()


@dataclass(frozen=True)
class Votes:
    """`tally` is as `dawid_skene` takes it, and `items` has a row for each of its rows.

    `annotators` is empty if they are not told apart. `gold` has each item's class or `NO_LABEL`.
    """

    classes: list[str]
    tally: sparse.csr_array
    annotators: list[str]
    items: pd.DataFrame
    gold: Array

    @property
    def text_column(self) -> str | None:
        texts = (str(name) for name, column in self.items.items() if is_free_text(column))
        return next(texts, None)


def interpret_votes(
    table: pd.DataFrame,
    layout: str,
    notes: list[str],
    named: NamedColumns = _UNNAMED,
    abstain: Any = None,
) -> Votes:
    if layout not in ("auto", *LAYOUTS):
        raise ValueError(f"The layout is {layout!r}, but it must be auto, {', '.join(LAYOUTS)}.")
    if layout not in ("auto", "long") and (named.annotator, named.label) != (None, None):
        raise ValueError(
            f"The {layout} layout has no column of annotators or of labels. Leave out --annotator "
            "and --label, or use --layout long."
        )
    first_note = len(notes)
    if (responses := responses_frame(table, notes)) is not None:
        table = responses
    table = with_a_column_for_each_question(table, notes)
    named = with_named_question(table, named)
    roles = find_roles(table, named)
    kept = find_headings(table, named.keep)
    if layout == "long" or (layout == "auto" and is_long(table, roles, named)):
        layout, roles = "long", long_roles(table, roles, named, notes)
        table = table if "AssignmentStatus" in kept else _without_rejected(table, notes)
        as_typed = table.columns[roles["label"]] in kept
        table, is_vote = _with_flagged_gold(table, roles, notes)
        votes, item_of_row = _from_long(table, roles, is_vote, abstain, as_typed, notes)
    else:
        items, cells = _split_items(table, roles, named, kept, notes)
        layout = _wide_or_counts(cells, abstain) if layout == "auto" else layout
        as_typed = all(name in kept for name in cells)
        votes = (
            _from_wide(cells, items, abstain, as_typed, notes)
            if layout == "wide"
            else _from_counts(cells, items, abstain)
        )
        item_of_row = np.arange(len(table))
    if "gold" in roles:
        votes = _with_gold(votes, table.iloc[:, roles["gold"]], item_of_row, abstain, notes)
    check_shape(votes.tally.shape[0], len(votes.classes), "The table of items by classes")
    totals = votes.tally.sum(axis=1)
    if not (totals > 1).any():
        problem = (
            "No item has more than one vote, so nothing shows how often votes differ. Give "
            "several annotators' votes for each item, or use `diagnose table`."
        )
        raise ValueError(" ".join([problem, *notes[first_note:]]))
    notes.append(f"The votes were read in the {layout} layout: {LAYOUTS[layout]}.")
    if not (voted := totals > 0).all():
        unvoted = np.flatnonzero(~voted)
        where = some((name_row(votes.items.index, i) for i in unvoted[:5]), len(unvoted))
        notes.append(f"Left out because the item has no votes: {where}.")
    return replace(
        votes, tally=votes.tally[voted], items=votes.items[voted], gold=votes.gold[voted]
    )


def _split_items(
    table: pd.DataFrame, roles: Roles, named: NamedColumns, kept: list[Any], notes: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The columns that name the items, and those that hold votes."""
    gold = [roles["gold"]] if "gold" in roles else []
    naming = [] if named.item is None else [roles["item"]]
    guessed = [
        i
        for i, (name, column) in enumerate(table.items())
        if i not in naming + gold and name not in kept and names_items(column)
    ]
    if guessed:
        names = some(map(repr, table.columns[guessed]))
        notes.append(
            f"Taken for the items' names, and not for votes: {names}. --keep overrides that."
        )
    naming += guessed
    cells = without_columns(table, naming + gold)
    if cells.shape[1] < 2:
        raise ValueError(
            "Fewer than 2 columns hold votes. Give a column for each annotator or each class, "
            "or name the columns of a row a vote with --item, --annotator and --label."
        )
    return table.iloc[:, naming], cells


def _without_rejected(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Mechanical Turk's export keeps the work that the requester rejected."""
    if list(table.columns).count("AssignmentStatus") != 1:
        return table
    rejected = table["AssignmentStatus"].isin(["Rejected"]).to_numpy()
    if rejected.any():
        notes.append(
            f"Left out because AssignmentStatus is Rejected: {rejected.sum():,} votes. "
            "--keep AssignmentStatus keeps them."
        )
    return table[~rejected]


def _with_flagged_gold(
    table: pd.DataFrame, roles: Roles, notes: list[str]
) -> tuple[pd.DataFrame, Array]:
    """Label Studio's `ground_truth` marks the rows whose label is gold. Also gives the others."""
    flags = as_flags(table.iloc[:, roles["gold"]]) if "gold" in roles else None
    if flags is not None:
        labels, items = table.iloc[:, roles["label"]], pd.factorize(table.iloc[:, roles["item"]])[0]
        # Where the classes are true and false, a gold label is the same in all of an item's rows.
        varies = (flags.groupby(items).nunique() > 1).any()
        if as_flags(labels) is None or (varies and flags.name == "ground_truth"):
            table = table.copy()
            table.isetitem(roles["gold"], labels.astype(object).where(flags))
            notes.append(f"{flags.sum():,} rows are marked as the ground truth, and are no votes.")
            return table, ~flags.to_numpy()
    return table, np.ones(len(table), dtype=bool)


def _from_long(
    table: pd.DataFrame,
    roles: Roles,
    is_vote: Array,
    abstain: Any,
    as_typed: bool,
    notes: list[str],
) -> tuple[Votes, Array]:
    """The votes, and the item of each row, or -1."""
    classes, labels = index_labels(
        table.iloc[:, roles["label"]], notes, missing="", as_typed=as_typed
    )
    items = pd.factorize(table.iloc[:, roles["item"]])[0]
    counted = (labels != NO_LABEL) & (items >= 0)
    if (missing := np.flatnonzero(~counted)).size:
        where = some((name_row(table.index, i) for i in missing[:10]), len(missing), most=10)
        notes.append(f"Left out because the label or the item is missing: {where}.")
    annotators, distinct = np.zeros_like(items), pd.Index([])
    if "annotator" in roles:
        annotators, distinct = pd.factorize(
            table.iloc[:, roles["annotator"]], use_na_sentinel=False
        )
    check_class_count(classes)
    ballots = Ballots(items, annotators, labels, classes).only(counted & is_vote)
    ballots = without_abstentions(ballots, [*listed(abstain), ""] if as_typed else abstain, notes)
    if len(distinct):
        ballots = without_repeats(ballots, np.asarray(distinct.notna()), notes)
    first_rows = np.flatnonzero(~pd.Index(items).duplicated() & (items >= 0))
    others = (i for i in range(table.shape[1]) if i not in roles.values())
    shown = [roles["item"], *(i for i in others if describes_items(table.iloc[:, i]))]
    names = ["unnamed" if pd.isna(name) else spelling(name) for name in distinct]
    return _tallied(ballots, names, table.iloc[first_rows, shown]), items


def _wide_or_counts(table: pd.DataFrame, abstain: Any) -> str:
    # Among counts, an abstention would be a column's heading.
    marks = abstention_keys(abstain) - {"", *map(name_key, table.columns)}
    if marks and marks & set(map(name_key, set(map(str, table.to_numpy().ravel())))):
        return "wide"
    columns = [
        column if types.is_numeric_dtype(column) else numbers_if_possible(column)
        for _, column in table.items()
    ]
    if not all(map(types.is_numeric_dtype, columns)):
        return "wide"
    values = np.column_stack(list(map(numeric_column, columns)))
    if (values < 0).any() or all(
        re.match(rf"({PERSON}|vote)\W?\w?\d*$", name_key(name)) for name in table
    ):
        return "wide"
    # Annotators agree, so their columns rise together. Counts compete for the item's votes.
    centred = np.nan_to_num(values - np.nanmean(values))
    together = centred.sum(axis=1).var() / max(centred.var(axis=0).sum(), 1e-12)
    counts = np.nan_to_num(values)
    apart = counts.sum(axis=1).var() / max(counts.var(axis=0).sum(), 1e-12)
    if together > 1.1 and not (
        np.nanmax(values) > 2 * table.shape[1] and (values == 0).mean() > 0.4
    ):
        return "wide"
    if apart < 0.7 and (apart < 0.01 or not np.isnan(values).any()):
        return "counts"
    raise ValueError(
        "The cells may be labels, with a column for each annotator, or counts of votes, with a "
        "column for each class. Say which: --layout wide or --layout counts."
    )


def _from_wide(
    table: pd.DataFrame, items: pd.DataFrame, abstain: Any, as_typed: bool, notes: list[str]
) -> Votes:
    abstain = [*listed(abstain), ""] if as_typed else abstain
    stacked = pd.concat([column for _, column in table.items()], ignore_index=True)
    classes, labels = index_labels(stacked, notes, missing="", as_typed=as_typed)
    check_class_count(classes)
    by_annotator = labels.reshape(table.shape[1], len(table))
    _refuse_other_columns(by_annotator, table.columns, classes)
    annotators, rows = np.nonzero(by_annotator != NO_LABEL)
    ballots = Ballots(rows, annotators, by_annotator[annotators, rows], classes)
    names = list(map(spelling, table.columns))
    return _tallied(without_abstentions(ballots, abstain, notes), names, items)


def _refuse_other_columns(by_annotator: Array, headings: pd.Index, classes: list[str]) -> None:
    used = np.array(
        [np.bincount(each + 1, minlength=len(classes) + 1)[1:] for each in by_annotator]
    )
    gaps = np.isin(list(map(name_key, classes)), list(MISSING))
    its_own = (used * (used == used.sum(axis=0)))[:, ~gaps].sum(axis=1)
    foreign = (its_own > 0.9 * used.sum(axis=1)) & (its_own > 10)
    if foreign.any():
        column = int(np.argmax(foreign))
        values = [repr(classes[k]) for k in np.flatnonzero(used[column])]
        raise ValueError(
            f"Column {headings[column]!r} holds {some(values)}, which no other column does, so it "
            "does not seem to hold votes. Leave it out with --ignore."
        )


def _from_counts(table: pd.DataFrame, items: pd.DataFrame, abstain: Any) -> Votes:
    numbered = has_numbered_columns(table)
    names = list(map(spelling, range(table.shape[1]) if numbered else table.columns))
    check_distinct(names, "columns")
    kept = (k for k, name in enumerate(names) if name_key(name) not in abstention_keys(abstain))
    order = sorted(kept, key=lambda k: natural_order(names[k]))
    check_class_count([names[k] for k in order])
    counts = np.column_stack([numeric_column(table.iloc[:, k]).fillna(0) for k in order])
    if (wrong := (counts < 0) | (counts != np.round(counts))).any():
        row, column = np.argwhere(wrong)[0]
        raise ValueError(
            f"Column {names[order[column]]!r} has {counts[row, column]:g} in "
            f"{name_row(table.index, row)}, but a count of votes is a whole number from 0 up. "
            "For shares, multiply by the number of votes."
        )
    no_gold = np.full(len(items), NO_LABEL)
    return Votes([names[k] for k in order], sparse.csr_array(counts), [], items, no_gold)


def _tallied(ballots: Ballots, names: list[str], items: pd.DataFrame) -> Votes:
    check_class_count(ballots.classes)
    classes = len(ballots.classes)
    counts = tally(ballots.items, ballots.annotators, ballots.labels, classes)
    counts.resize((len(items), max(len(names), 1) * classes))
    return Votes(ballots.classes, counts, names, items, np.full(len(items), NO_LABEL))


def _with_gold(
    votes: Votes, column: pd.Series, item_of_row: Array, abstain: Any, notes: list[str]
) -> Votes:
    """An item's gold label may stand in any of its rows."""
    names, codes = index_labels(plain_labels(column), notes, missing="", as_typed=True)
    found = list(map(class_finder(votes.classes), names))
    # Snorkel marks an item without a gold label as it marks an abstention.
    gaps = {*MISSING, *abstention_keys(abstain), "-1"}
    for k, name in enumerate(names):
        if found[k] == NO_LABEL and name_key(name) not in gaps:
            where = name_row(column.index, int(np.argmax(codes == k)))
            raise ValueError(
                f"The gold label is {name!r} in {where}, but the votes are for "
                f"{some(map(repr, votes.classes), most=12)}. Correct it, or leave it empty."
            )
    labels = np.array([*found, NO_LABEL])[codes]
    rows = np.flatnonzero((labels != NO_LABEL) & (item_of_row >= 0))
    gold = np.full(len(votes.items), NO_LABEL)
    gold[item_of_row[rows]] = labels[rows]
    if (other := rows[gold[item_of_row[rows]] != labels[rows]]).size:
        raise ValueError(
            f"The item in {name_row(column.index, other[0])} has two different gold labels in "
            f"column {column.name!r}. Give each item one."
        )
    notes.append(
        f"Column {column.name!r} was read as the right class of {(gold != NO_LABEL).sum():,} "
        "items, and not as a vote. --keep overrides that."
    )
    return replace(votes, gold=gold)
