"""Votes one by one, and which of them count: no abstentions, and no repeats."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from labelnoise.core.arrays import Array
from labelnoise.core.labels import name_key
from labelnoise.methods.transition.dawid_skene import tally
from labelnoise.tables.cells import MISSING, is_number, some
from labelnoise.tables.classes import listed

_MAY_ABSTAIN = {"-1", "-", "--", "–", "—", "abstain", "skip", "skipped", "pass", "unsure"}


@dataclass(frozen=True)
class Ballots:
    """For each vote, the indices of its item, its annotator and its class."""

    items: Array
    annotators: Array
    labels: Array
    classes: list[str]

    def only(self, kept: Array) -> Self:
        items, annotators, labels = self.items[kept], self.annotators[kept], self.labels[kept]
        return replace(self, items=items, annotators=annotators, labels=labels)


def abstention_keys(abstain: Any) -> set[str]:
    return set(map(name_key, listed(abstain)))


def without_abstentions(ballots: Ballots, abstain: Any, notes: list[str]) -> Ballots:
    """`abstain` is a value or several. If it is None, a usual mark counts where it acts as one.

    So does a mark such as "NA", unless `abstain` holds "".
    """
    keys = list(map(name_key, ballots.classes))
    wanted = abstention_keys(abstain)
    if unused := sorted(wanted - {"", *keys}):
        notes.append(f"Given as an abstention, but no vote says so: {some(map(repr, unused))}.")
    doubtful = set() if "" in wanted else MISSING if wanted else MISSING | _MAY_ABSTAIN
    named = np.isin(keys, list(wanted))
    guessed = _likely_abstentions(ballots, np.isin(keys, list(doubtful)) & ~named, named, notes)
    dropped = named | guessed
    if not dropped.any():
        return ballots
    marks = some(repr(ballots.classes[k]) for k in np.flatnonzero(dropped))
    hint = ' If it is a class, pass --abstain "".' if guessed.any() else ""
    notes.append(f"Read as abstentions: {dropped[ballots.labels].sum():,} votes of {marks}.{hint}")
    kept = ballots.only(~dropped[ballots.labels])
    classes = [name for name, gone in zip(ballots.classes, dropped, strict=True) if not gone]
    return replace(kept, labels=(np.cumsum(~dropped) - 1)[kept.labels], classes=classes)


def without_repeats(ballots: Ballots, identified: Array, notes: list[str]) -> Ballots:
    """Each annotator's last vote on an item. `identified` marks the annotators who have a name."""
    votes = pd.DataFrame({key: getattr(ballots, key) for key in ("items", "annotators", "labels")})
    repeated = votes.duplicated(["items", "annotators"], keep="last").to_numpy()
    repeated = repeated & identified[ballots.annotators]
    if repeated.any():
        changed = (repeated & ~votes.duplicated(keep="last").to_numpy()).sum()
        notes.append(
            f"An annotator's repeated votes on an item count as one vote, the last. That leaves "
            f"out {repeated.sum():,} repeats, of which {changed:,} differ from it."
        )
    return ballots.only(~repeated)


def _likely_abstentions(ballots: Ballots, marks: Array, named: Array, notes: list[str]) -> Array:
    """A class draws votes to the same items. A mark that hardly does is no class.

    Nor is a mark that most annotators set against one class only, as labelling rules do.
    """
    if not marks.any():
        return marks
    count, others = len(ballots.classes), ~marks & ~named
    likely = np.zeros(count, dtype=bool)
    if others.sum() > 1:
        agreement, real = _agreement_by_class(ballots), ballots.only(others[ballots.labels])
        pairs = np.unique(real.annotators * count + real.labels)
        classes_used = np.unique(pairs // count, return_counts=True)[1]
        likely = marks & (
            (agreement < agreement[others].mean() / 2) | (np.mean(classes_used == 1) > 0.5)
        )
    numbered = all(is_number(ballots.classes[k]) for k in np.flatnonzero(others))
    for k in np.flatnonzero(marks & ~likely):
        name, votes = ballots.classes[k], (ballots.labels == k).sum()
        if name_key(name) not in MISSING:
            notes.append(
                f"{name!r} was read as a class. If it means no vote, pass --abstain={name}."
            )
        elif numbered or votes < 10:
            likely[k] = True
        else:
            raise ValueError(
                f"{votes:,} votes are {name!r}, which often means no vote, but annotators agree on "
                f'it as they do on a class. Say which: --abstain "{name}" leaves those votes out, '
                'and --abstain "" makes it a class.'
            )
    return likely


def _agreement_by_class(ballots: Ballots) -> Array:
    """Fleiss's kappa for each class against the rest."""
    everyone = np.zeros_like(ballots.annotators)
    counts = tally(ballots.items, everyone, ballots.labels, len(ballots.classes))
    partners = counts.T @ (counts.sum(axis=1) - 1)
    same = counts.multiply(counts).sum(axis=0) - counts.sum(axis=0)
    shares = partners / max(partners.sum(), 1)
    return (same / partners.clip(min=1) - shares) / (1 - shares).clip(min=1e-9)
