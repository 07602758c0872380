"""The diagnosis of several votes for each item."""

from typing import Any

import numpy as np
import pandas as pd

from labelnoise.diagnosis.answers.annotators import describe_annotators
from labelnoise.diagnosis.answers.assembly import assemble
from labelnoise.diagnosis.answers.bounds import dissent_bound
from labelnoise.diagnosis.answers.suspects import list_labels, list_suspects
from labelnoise.diagnosis.checks.reading import Checks, interpret_checked
from labelnoise.diagnosis.checks.sample import Sampler
from labelnoise.diagnosis.checks.settling import settle
from labelnoise.diagnosis.inputs.vote_columns import NamedColumns
from labelnoise.diagnosis.inputs.votes import Votes, interpret_votes
from labelnoise.diagnosis.result import Diagnosis
from labelnoise.diagnosis.rows import Rows
from labelnoise.methods.transition.dawid_skene import pool, vote_shares, with_known
from labelnoise.methods.transition.votes import (
    ASSUMPTION,
    allow_for_shared_errors,
    estimate_from_votes,
)
from labelnoise.simulate.sampling import Seed, generator
from labelnoise.tables.classes import NO_LABEL
from labelnoise.tables.columns import checked_frame

_METHOD = "dawid-skene"


def diagnose_votes(
    votes: Any,
    *,
    layout: str = "auto",
    item: Any = None,
    annotator: Any = None,
    label: Any = None,
    gold: Any = None,
    abstain: Any = None,
    keep: Any = None,
    checked: Any = None,
    seed: Seed = 0,
) -> Diagnosis:
    """How noisy a single vote is, each item's best label, and how well each annotator votes.

    Args:
        votes: An array or data frame. Items may have different numbers of votes.
        layout: "wide" has a row an item and a column an annotator. "long" has a row a vote, with
            the columns item, annotator and label. "counts" has a row an item and a column a
            class. "auto" tells them apart, or refuses if it cannot.
        item, annotator, label: The names of those columns, if they cannot be guessed.
        gold: The name of a column that holds the right class of some or all items.
        abstain: A value, or a list of them, that stands for no vote, such as Snorkel's -1.
        keep: A column, or a list of them, that holds votes though it looks like an ID or gold. If
            all the columns of votes are kept, every spelling is a class of its own.
        checked: The frame from `to_check`, with its `correct_label` filled in, or a list of them.
        seed: Seeds the intervals' resampling.

    Returns:
        The diagnosis, with every item's best label in `labels`, and the `annotators`.

    Examples:
        >>> import numpy as np
        >>> rng = np.random.default_rng(0)
        >>> clean = rng.integers(2, size=(500, 1))
        >>> found = diagnose_votes(clean ^ (rng.random((500, 3)) < [0.05, 0.1, 0.4]))
        >>> max(found.annotators, key=lambda each: each.error_rate.estimate).name
        '2'
    """
    notes: list[str] = []
    rng = generator(seed)
    named = NamedColumns(item, annotator, label, gold, keep)
    cast = interpret_votes(checked_frame(votes, "votes"), layout, notes, named, abstain)
    pooled = pool(cast.tally, len(cast.classes))
    totals = pooled.sum(axis=1)
    independent, by_model = estimate_from_votes(cast.tally, len(cast.classes), rng, cast.gold)
    noise = allow_for_shared_errors(independent, pooled)
    # The model takes votes to be independent, and so is too sure. Averaged with the votes' shares,
    # it overrules a majority only where it is surer than that majority is large.
    shares = vote_shares(pooled)
    consensus = with_known((by_model + shares) / 2, cast.gold)
    rows = Rows(cast.items, cast.classes, shares.argmax(axis=1), pooled, consensus, shares)

    checks = _gold_and_checked(cast, checked, rows, notes)
    sampler, summary = Sampler.of(rows, cast.items, checks.sample), None
    known = checks.clean != NO_LABEL
    if known.any():
        rows, noise, summary = settle(rows, noise, checks)
    if noise.unidentified:
        notes.append(
            "To identify T takes at least 20 items with three votes, which agree more often than "
            "by chance. The T shown is one of many that fit, and the noise rate's interval comes "
            "from how often two votes differ."
        )
    judged_by = rows.posterior if checks.sample else with_known(by_model, checks.clean)
    annotators = describe_annotators(cast, judged_by, noise.rate, notes)
    return assemble(
        cast.classes,
        noise,
        (pooled.sum(axis=0) == 0) & (noise.prior < 1e-9),
        rng,
        notes,
        labels_a_row=int(np.median(totals)),
        source="votes",
        rows=len(rows),
        method=_METHOD,
        assumption=ASSUMPTION,
        bound=dissent_bound(pooled),
        if_random=None if independent.unidentified else independent.rate,
        checked=summary,
        annotators=annotators,
        suspects=list_suspects(rows, shares.max(axis=1) <= 2 / 3 + 1e-9, known),
        labels=_by_item(list_labels(rows), cast),
        sampler=sampler,
        text_column=cast.text_column,
    )


def _gold_and_checked(cast: Votes, checked: Any, rows: Rows, notes: list[str]) -> Checks:
    """Where a checked label and a gold one differ, the checked one is the later word."""
    if checked is None:
        return Checks(cast.gold, {})
    checks = interpret_checked(checked, rows, notes)
    clean = np.where(checks.clean == NO_LABEL, cast.gold, checks.clean)
    if overruled := ((clean != cast.gold) & (cast.gold != NO_LABEL)).sum():
        notes.append(f"The checked label replaces another gold label for {overruled:,} items.")
    return Checks(clean, checks.sample, checks.blank)


def _by_item(labels: pd.DataFrame, cast: Votes) -> pd.DataFrame:
    if not cast.items.shape[1]:
        return labels
    return labels.iloc[:, 1:].set_axis(pd.Index(cast.items.iloc[:, 0], name=labels.columns[0]))
