"""The diagnosis of several votes for each item."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from labelnoise.core.arrays import Array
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
from labelnoise.methods.transition.blocs import Bloc, counted_once, find_blocs
from labelnoise.methods.transition.dawid_skene import pool, vote_shares, with_known
from labelnoise.methods.transition.noise_estimates import NoiseEstimate
from labelnoise.methods.transition.votes import (
    ASSUMPTION,
    allow_for_gold,
    allow_for_shared_errors,
    estimate_from_votes,
    overruled_by_gold,
)
from labelnoise.simulate.sampling import Seed, generator
from labelnoise.tables.cells import some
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
        item: The name of the items' column, if it cannot be guessed.
        annotator: The same for the annotators.
        label: The same for the labels.
        gold: The name of a column that holds the right class of some or all items.
        abstain: A value, or a list of them, that stands for no vote, such as Snorkel's -1.
        keep: A column, or a list of them, that holds votes though it looks like an ID or gold. If
            all the columns of votes are kept, every spelling is a class of its own.
        checked: The frame from `to_check`, with its `correct_label` filled in, or a list of them.
        seed: Seeds the intervals' resampling.

    Returns:
        The diagnosis, with every item's best label in `labels`, and the `annotators`.

    Examples:
        >>> from labelnoise import diagnose_votes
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
    crowd = _consult(cast, cast.gold, rng)
    checks = _gold_and_checked(cast, checked, crowd.rows, notes)
    sampler, summary = Sampler.of(crowd.rows, cast.items, checks.sample), None
    if checked is not None:
        # The checks judge the annotators as gold does.
        crowd = _consult(cast, checks.clean, rng)
    rows, noise, independent = crowd.rows, crowd.noise, crowd.independent
    notes += crowd.notes
    known = checks.clean != NO_LABEL
    if known.any():
        rows, noise, summary = settle(rows, noise, checks)
    if noise.unidentified:
        notes.append(
            "To identify T takes at least 20 items with three votes, which agree more often than "
            "by chance. Many matrices fit these votes, and the noise rate's interval comes "
            "from how often two votes differ."
        )
    judged_by = rows.posterior if checks.sample else with_known(crowd.by_model, checks.clean)
    annotators = describe_annotators(cast, judged_by, rows.counts, noise.rate, crowd.blocs, notes)
    return assemble(
        cast.classes,
        noise,
        (rows.counts.sum(axis=0) == 0) & (noise.prior < 1e-9),
        rng,
        notes,
        labels_a_row=int(np.median(rows.counts.sum(axis=1))),
        source="votes",
        rows=len(rows),
        method=_METHOD,
        assumption=ASSUMPTION,
        bound=dissent_bound(rows.counts),
        if_random=None if independent.unidentified else independent.rate,
        checked=summary,
        annotators=annotators,
        suspects=list_suspects(rows, rows.evidence.max(axis=1) <= 2 / 3 + 1e-9, known),
        labels=_by_item(list_labels(rows), cast),
        sampler=sampler,
        text_column=cast.text_column,
    )


@dataclass(frozen=True)
class _Crowd:
    """What the votes say. `independent` and `by_model` take them to be independent."""

    rows: Rows
    noise: NoiseEstimate
    independent: NoiseEstimate
    by_model: Array
    blocs: list[Bloc]
    notes: list[str]


def _consult(cast: Votes, gold: Array, rng: np.random.Generator) -> _Crowd:
    classes, notes = len(cast.classes), []
    blocs = find_blocs(cast.tally, classes, gold)
    votes = counted_once(cast.tally, classes, blocs)
    pooled = pool(votes, classes)
    if not (pooled.sum(axis=1) > 1).any():
        blocs, votes, pooled = [], cast.tally, pool(cast.tally, classes)
    for bloc in blocs:
        notes.append(
            f"{some((repr(cast.annotators[each]) for each in bloc), most=20)} agree far beyond "
            "what the right class explains, as copies do, so they count as one annotator."
        )
    if len(blocs) == 2 and votes.shape[1] == 2 * classes:
        notes.append("One of those sets may only be good annotators. Gold labels would tell which.")
    independent, by_model = estimate_from_votes(votes, classes, rng, gold)
    # The model takes votes to be independent, and so is too sure. Averaged with the votes' shares,
    # it overrules a majority only where it is surer than that majority is large.
    shares = vote_shares(pooled)
    consensus = (by_model + shares) / 2
    if by_gold := overruled_by_gold(votes, classes, gold, consensus, rng):
        notes.append(
            "The items whose class is known show that the consensus is often wrong, so those "
            "items alone decide how far each annotator is trusted."
        )
        independent, by_model = by_gold
        consensus = by_model.copy()
    elif shares.max(axis=1).min() == 1:
        notes.append("All the votes agree. If the annotators are copies, that hides their errors.")
    noise = allow_for_gold(allow_for_shared_errors(independent, pooled), pooled, cast.gold)
    given = vote_shares(pool(cast.tally, classes)).argmax(axis=1)
    rows = Rows(cast.items, cast.classes, given, pooled, with_known(consensus, gold), shares)
    return _Crowd(rows, noise, independent, by_model, blocs, notes)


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
