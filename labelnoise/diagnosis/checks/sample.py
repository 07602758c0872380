"""Which rows a person should check: a random sample that takes more of the doubtful ones.

The rows are ranked by doubt and cut into strata. Each drawn row carries a tag that names its
stratum, so a filled-in file says how it was drawn, even when it is read beside another model.
"""

import re
import zlib
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from labelnoise.core.arrays import Array
from labelnoise.diagnosis.rows import Rows, with_identifiers
from labelnoise.theory.probability import pick

ANSWER, TAG, POSITION = "correct_label", "drawn_from", "position"
FEWEST_CHECKS = 16

_STRATA = 8
# The posterior can be sure and wrong. So doubt also listens to the raw evidence, and the draw is
# planned as if part of the errors fell evenly on all rows.
_RAW_SHARE, _EVEN_SHARE = 0.2, 0.3
_TAG = re.compile(r"ranks (\d{1,9}) to (\d{1,9}) of (\d{1,9}) #[0-9a-f]{4}")


@dataclass(frozen=True, order=True)
class Ranks:
    """A stratum: the ranks from `start` up to `stop`, counted from 0, among so many `rows`."""

    start: int
    stop: int
    rows: int

    @classmethod
    def named_by(cls, tag: str) -> Self | None:
        match = _TAG.fullmatch(tag)
        return cls(int(match[1]) - 1, int(match[2]), int(match[3])) if match else None

    def tag(self, position: int) -> str:
        """It ends in a checksum, so that a tag which is copied to another row does not count."""
        text = f"ranks {self.start + 1} to {self.stop} of {self.rows}"
        return f"{text} #{zlib.crc32(f'{text} {position}'.encode()) % 2**16:04x}"


Sample = dict[Ranks, Array]
"""The positions of some rows of each stratum."""


@dataclass(frozen=True)
class Sampler:
    """`strata` holds all the rows, and `checked` those of an earlier sample.

    `content` has the columns that a person needs in order to judge a row.
    """

    content: pd.DataFrame
    given: Array
    strata: Sample
    checked: Sample
    groups: Array | None = None

    @classmethod
    def of(cls, rows: Rows, content: pd.DataFrame, checked: Sample) -> Self:
        given = np.array(rows.classes, dtype=object)[rows.given]
        return cls(content, given, _stratify(rows), checked, rows.groups)

    def draw(self, count: Any, rng: np.random.Generator) -> pd.DataFrame:
        fewest = 1 if self.checked else FEWEST_CHECKS
        if not isinstance(count, int | np.integer) or count < fewest:
            raise ValueError(
                f"The sample's size is {count!r}, but it must be a whole number from {fewest} up. "
                "200 is a good start."
            )
        for ranks, positions in self.checked.items():
            if not np.isin(positions, self.strata.get(ranks, ())).all():
                raise ValueError(
                    "The checked rows were drawn by another ranking, so this diagnosis cannot add "
                    "to their sample. Use the seed and the options that drew them."
                )
        left = [
            np.setdiff1d(positions, self.checked.get(ranks, ()))
            for ranks, positions in self.strata.items()
        ]
        done = np.array([len(self.checked.get(ranks, ())) for ranks in self.strata])
        groups = np.arange(len(self.given)) if self.groups is None else self.groups
        distinct = np.array([len(np.unique(groups[positions])) for positions in left])
        sizes = _shares(int(count), done, np.array(list(map(len, left))), distinct)
        drawn, tags, places = [], [], []
        for ranks, positions, size in zip(self.strata, left, sizes, strict=True):
            chosen = self._choose(positions, size, rng).tolist()
            drawn += chosen
            tags += [ranks.tag(position) for position in chosen]
            # Spread evenly down the file, so that whoever stops early has a smaller good sample.
            places += ((np.arange(size) + rng.random(size)) / max(size, 1)).tolist()
        order = np.argsort(places)
        rows = np.array(drawn, dtype=int)[order]
        answers = np.full(len(rows), None)
        columns = {
            TAG: np.array(tags, dtype=object)[order],
            "given": self.given[rows],
            ANSWER: answers,
        }
        if not self.content.index.is_unique:
            columns = {POSITION: rows} | columns
        return with_identifiers(self.content.iloc[rows], **columns)

    def _choose(self, positions: Array, size: int, rng: np.random.Generator) -> Array:
        """All rows are equally likely, but even steps through the groups seldom hit one twice."""
        if self.groups is None or not size:
            return rng.choice(positions, size, replace=False)
        positions, places = rng.permutation(positions), rng.permutation(self.groups.max() + 1)
        by_group = positions[np.argsort(places[self.groups[positions]], kind="stable")]
        steps = (np.arange(size) + rng.random()) * len(positions) / size
        return rng.permutation(by_group[steps.astype(int)])


def _stratify(rows: Rows) -> Sample:
    """Strata with equal sums of standard deviations, for which equal draws are best (Neyman)."""
    raw = 1 - pick(rows.evidence, rows.given)
    doubt = (1 - _RAW_SHARE) * rows.chance_wrong + _RAW_SHARE * raw
    units = rows.units
    doubt = (np.bincount(units, doubt) / np.bincount(units))[units].round(9)
    order = np.lexsort((units, -doubt))
    chances = ((1 - _EVEN_SHARE) * doubt[order] + _EVEN_SHARE * doubt.mean()).clip(1e-6, 1 - 1e-6)
    totals = np.cumsum(np.sqrt(chances * (1 - chances)))
    inner = np.searchsorted(totals, totals[-1] * np.arange(1, _STRATA) / _STRATA)
    starts = np.flatnonzero(np.diff(units[order], prepend=-1))
    inner = starts[np.searchsorted(starts, inner, side="right") - 1]
    cuts = np.unique(np.r_[0, inner, len(rows)]).tolist()
    return {Ranks(start, stop, len(rows)): order[start:stop] for start, stop in pairwise(cuts)}


def _shares(count: int, done: Array, left: Array, groups: Array) -> Array:
    """How many to draw from each stratum, to level their totals as far as their sizes allow.

    None gives more rows than it has `groups` while another still can.
    """
    strata = np.repeat(np.arange(len(left)), left.clip(max=min(count, left.max())))
    turns = np.arange(len(strata)) - np.searchsorted(strata, strata)
    levels = turns + done[strata] + (turns >= groups[strata]) * (count + done.max())
    return np.bincount(strata[np.argsort(levels, kind="stable")[:count]], minlength=len(left))
