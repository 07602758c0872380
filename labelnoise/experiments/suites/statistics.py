"""Intervals for means and paired differences over trials."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval, across_runs
from labelnoise.experiments.suites.results import Estimate
from labelnoise.experiments.suites.trials import Trials


def over_seeds(intervals: Sequence[Interval]) -> Interval:
    """For a quantity from 0 to 1. With one seed, the interval is that seed's own."""
    if len(intervals) == 1:
        return intervals[0]
    spread = across_runs(np.array([each.estimate for each in intervals]))
    return Interval.around(spread.estimate, spread.low, spread.high)


def pooled(groups: Sequence[Array], alpha: float = 0.05) -> Estimate:
    """The mean of independent groups' means, with Welch's interval. One group gives Student's.

    A group of one trial shows no spread, and then there is no interval.
    """
    mean, sizes = float(np.mean([g.mean() for g in groups])), np.array([len(g) for g in groups])
    if sizes.min() < 2:
        return Estimate(mean=mean, low=None, high=None)
    variances = np.array([g.var(ddof=1) for g in groups]) / sizes / len(groups) ** 2
    radius = 0.0
    if variances.any():
        freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()
        radius = float(stdtrit(freedom, 1 - alpha / 2) * np.sqrt(variances.sum()))
    return Estimate(mean=mean, low=mean - radius, high=mean + radius)


def overall(
    cells: Sequence[Trials], method: str, minus: str | None = None, alpha: float = 0.05
) -> Estimate | None:
    """A method's mean over the cells, or that of its paired difference from `minus`.

    A data set's noise levels share their splits, so they are averaged within each trial first. It
    is None if a cell is missing.
    """
    accuracies = {cell.key: cell.accuracies for cell in cells if cell.method in (method, minus)}
    by_dataset: dict[str, list[Array]] = {}
    for dataset, noise in dict.fromkeys((cell.dataset, cell.noise) for cell in cells):
        own = accuracies.get((dataset, noise, method))
        other = 0.0 if minus is None else accuracies.get((dataset, noise, minus))
        if own is None or other is None:
            return None
        by_dataset.setdefault(dataset, []).append(own - other)
    groups = [np.mean(levels, axis=0) for levels in by_dataset.values()]
    return pooled(groups, alpha) if groups else None
