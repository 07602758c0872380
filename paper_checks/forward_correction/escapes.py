"""Whether the escape-time law describes when a network's examples leave their vertex."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from labelnoise.experiments.monitoring import NOT_LEFT
from labelnoise.experiments.runs import Run
from labelnoise.paper_checks.forward_correction.empirical import Finding, agreement
from labelnoise.simulate.intervals import Interval
from labelnoise.storage.documents import Document
from labelnoise.theory.probability import Array

_BINS = 10
_RESAMPLES = 200
_MIN_EXAMPLES = 20 * _BINS


@dataclass(frozen=True)
class Escapes:
    """Each tracked example's margin over k*, and the epochs until it left (infinity if never)."""

    margins: Array
    waits: Array

    @classmethod
    def of(cls, runs: list[Run]) -> "Escapes | None":
        tracked = [run.record["escapes"] for run in runs if run.record["escapes"]]
        margins = np.array([margin for each in tracked for margin in each["margin"]])
        left = np.array([epoch for each in tracked for epoch in each["left"]])
        if len(margins) < _MIN_EXAMPLES:
            return None
        return cls(
            margins,
            np.where(left == NOT_LEFT, np.inf, left - runs[0].record["config"]["margin_epoch"]),
        )

    def binned(self) -> tuple[Array, Array]:
        """The mean margin of each tenth of the examples, and the quartiles of its waits."""
        bins = np.array_split(np.argsort(self.margins), _BINS)
        quartiles = [
            np.quantile(self.waits[rows], [0.25, 0.5, 0.75], method="lower") for rows in bins
        ]
        return np.array([self.margins[rows].mean() for rows in bins]), np.array(quartiles)

    def growth_rate(self) -> float:
        """The slope of log median wait against margin, over the bins where it is known.

        It is not where most examples never left, or left within the first epoch.
        """
        margins, quartiles = self.binned()
        known = np.isfinite(quartiles[:, 1]) & (quartiles[:, 1] > 1)
        return (
            float(np.polyfit(margins[known], np.log(quartiles[known, 1]), 1)[0])
            if known.sum() > 2
            else np.nan
        )

    def rank_correlation(self) -> float:
        if np.all(self.waits == self.waits[0]):
            return np.nan
        return float(np.corrcoef(rankdata(self.margins), rankdata(self.waits))[0, 1])

    def findings(self) -> list[Finding]:
        """Both statistics with percentile-bootstrap intervals, if enough examples left."""
        rng, count = np.random.default_rng(0), len(self.margins)
        samples = [
            self,
            *(
                Escapes(self.margins[r], self.waits[r])
                for r in rng.integers(count, size=(_RESAMPLES, count))
            ),
        ]
        values = np.array([(each.rank_correlation(), each.growth_rate()) for each in samples])
        if np.isnan(values).any():
            return []
        order, slope = (
            Interval(column[0], *np.quantile(column[1:], [0.025, 0.975])) for column in values.T
        )
        return [
            Finding(
                "forward",
                "A larger margin means a later escape (rank correlation)",
                "above 0",
                order,
                count,
                agreement(order.low > 0, True),
            ),
            Finding(
                "forward",
                "The wait grows as exp(margin) (slope of its logarithm)",
                "1",
                slope,
                count,
                agreement(slope.covers(1), True),
            ),
        ]

    def summary(self) -> Document:
        margins, quartiles = self.binned()
        return {
            "margins": margins,
            "wait_quartiles": [
                [wait if np.isfinite(wait) else None for wait in row] for row in quartiles
            ],
            "examples": len(self.margins),
            "never_left": int(np.isinf(self.waits).sum()),
        }
