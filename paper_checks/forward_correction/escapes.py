"""Whether the escape-time law describes when a network's examples leave their vertex."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.stats import DegenerateDataWarning, bootstrap, rankdata

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval
from labelnoise.experiments.monitoring import NOT_LEFT
from labelnoise.experiments.run_records import Run
from labelnoise.experiments.suites.results import TheoryFinding
from labelnoise.paper_checks.forward_correction.empirical import agreement, finding
from labelnoise.paper_checks.forward_correction.results import EscapeTimes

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
        tracked = [run.record.escapes for run in runs if run.record.escapes]
        margins = np.array([margin for each in tracked for margin in each["margin"]])
        left = np.array([epoch for each in tracked for epoch in each["left"]])
        if len(margins) < _MIN_EXAMPLES:
            return None
        return cls(
            margins,
            np.where(left == NOT_LEFT, np.inf, left - runs[0].record.config["margin_epoch"]),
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

    def findings(self) -> list[TheoryFinding]:
        """Both statistics with percentile-bootstrap intervals, if enough examples left."""

        def statistics(margins: Array, waits: Array) -> Array:
            escapes = Escapes(margins, waits)
            return np.array([escapes.rank_correlation(), escapes.growth_rate()])

        sample, count = (self.margins, self.waits), len(self.margins)
        with warnings.catch_warnings(action="ignore", category=DegenerateDataWarning):
            low, high = bootstrap(
                sample,
                statistics,
                n_resamples=_RESAMPLES,
                paired=True,
                method="percentile",
                random_state=np.random.default_rng(0),
            ).confidence_interval
        ends = np.column_stack([statistics(*sample), low, high])
        if np.isnan(ends).any():
            return []
        order, slope = (Interval(*row) for row in ends.tolist())
        return [
            finding(
                "forward",
                "A larger margin means a later escape (rank correlation)",
                "above 0",
                order,
                count,
                agreement(order.low > 0, True),
            ),
            finding(
                "forward",
                "The wait grows as exp(margin) (slope of its logarithm)",
                "1",
                slope,
                count,
                agreement(slope.covers(1), True),
            ),
        ]

    def summary(self) -> EscapeTimes:
        margins, quartiles = self.binned()
        return EscapeTimes(
            margins=margins.tolist(),
            wait_quartiles=np.where(
                np.isfinite(quartiles), quartiles.astype(object), None
            ).tolist(),  # type: ignore[call-overload]
            examples=len(self.margins),
            never_left=int(np.isinf(self.waits).sum()),
        )
