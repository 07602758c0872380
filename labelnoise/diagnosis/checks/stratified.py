"""A mean over all rows, from a random sample of each stratum, with its interval.

The interval is the empirical likelihood ratio's (Owen, 1988), with each stratum's least and
greatest possible values added to those seen. So a large stratum in which no error turned up still
widens it, where a normal interval would take that stratum to be clean.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval, normal_quantile
from labelnoise.methods.transition.noise_estimates import ALPHA


@dataclass(frozen=True)
class Stratum:
    """`values` were drawn at random from `size` rows, whose values lie from `least` to `most`."""

    size: int
    values: Array
    least: float
    most: float


def stratified_mean(strata: list[Stratum]) -> Interval:
    """A stratum without values may have any mean in its range, and adds 0 to the estimate."""
    rows = sum(each.size for each in strata)
    estimate = sum(each.size * each.values.mean() for each in strata if len(each.values))
    mirrored = [Stratum(each.size, -each.values, -each.most, -each.least) for each in strata]
    return Interval(
        float(estimate / rows), -_greatest_total(mirrored) / rows, _greatest_total(strata) / rows
    )


def _greatest_total(strata: list[Stratum]) -> float:
    """The greatest total that the values do not reject, by a Lagrange multiplier."""
    fixed, free = 0.0, []
    for each in strata:
        if not len(each.values):
            fixed += each.size * each.most
        elif len(each.values) == each.size or each.values.min() >= each.most:
            fixed += each.size * each.values.mean()
        else:
            free.append(each)
    if not free:
        return float(fixed)

    def tilted(log_pull: float) -> Array:
        return np.sum([_tilted(each, np.exp(log_pull)) for each in free], axis=0)

    allowed = normal_quantile(ALPHA) ** 2
    return float(fixed + tilted(brentq(lambda x: tilted(x)[1] - allowed, -30, 30, xtol=1e-6))[0])


def _tilted(stratum: Stratum, pull: float) -> tuple[float, float]:
    """The total and deviance of the distribution with the most log-likelihood + pull x total."""
    values, counts = np.unique(stratum.values, return_counts=True)
    shares = counts / counts.sum()
    # A sample that takes much of its stratum is worth more draws than it has.
    draws = counts.sum() / (1 - counts.sum() / stratum.size)
    gaps = (stratum.most - values) * pull * stratum.size / draws

    def surplus(level: float) -> float:
        return (shares / (level + gaps)).sum() - 1

    # With no surplus even at level 0, what is left over goes to the greatest possible value.
    level = brentq(surplus, 1e-12, 1 + 1e-9) if surplus(1e-12) > 0 else 1e-12
    chances = shares / (level + gaps)
    mean = stratum.most - chances @ (stratum.most - values)
    return stratum.size * mean, 2 * draws * shares @ np.log(level + gaps)
