"""How many of the rows that look most like a class belong to another one.

Rank the rows by a model's score for one class. The share that carry its label falls as the rank
grows, and it stays under 1 at the top for two reasons. Overlap with other classes fades toward the
top, and label noise does not. To tell them apart, the fading is described by the binormal ROC
model: after some increasing transformation, the class's scores are N(separation, 1) and the others'
N(0, 1). Only ranks enter, so the scores need not be calibrated.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri, xlogy

from labelnoise.core.arrays import Array

# The ranks at which bins end, as multiples of the class's apparent size.
_EDGES = np.r_[np.geomspace(1 / 400, 0.3, 11), np.linspace(0.4, 1.3, 10), 1.45, 1.6, 1.8, 2]
_SEPARATIONS = np.r_[np.arange(0.25, 4, 0.15), 4, 4.3, 4.6, 5, 5.5, 6.5, 8, 12]
# The log-odds of the class's true share, less those of its apparent one.
_SHARE_SHIFTS = np.r_[
    np.arange(-3, -0.65, 0.1), np.arange(-0.6, 0.6, 0.025), np.arange(0.6, 2, 0.1)
]

# No real curve is exactly binormal, so a bin's rate is trusted to this relative error at best.
# Otherwise a large sample would pin down a wrong curve.
_MODEL_ERROR = 0.1
# For the same reason, the bound allows half as much overlap again as any plausible curve has.
_MARGIN = 1.5
# Chi-squared at 95% with one degree of freedom, and at 99% with three.
_PLAUSIBLE_DEVIANCE = 3.84
_TREND_DEVIANCE = 11.3
# From the 99th percentile over the third quartile, both counted from the median, to the share of
# overlap that may last. The ratio is 3.4 for a Gaussian, and 5.9 for Student's t with 3 degrees.
_LASTING = {2.3: 1.25, 2.7: 0.25, 3.7: 0.25, 4.4: 0.8, 6.0: 1.25}
_TAIL_CELLS = 2_000_000


@dataclass(frozen=True)
class Overlap:
    """For each of several `depths`, what the rows ranked that high hold.

    Attributes:
        likely: The share of them that belong to other classes.
        most: A bound on that share, from the curves that the labels leave plausible.
        labelled: The fitted share that carry the class's label.
        whole_class: The likely share of other classes among as many top rows as the class has.
        informative: Whether the score predicts the label at all.
    """

    depths: Array
    likely: Array
    most: Array
    labelled: Array
    whole_class: float
    informative: bool


def deepest_rank(share: float, rows: int) -> int:
    """How many of the top rows `measure_overlap` reads."""
    return int(_depths(_rounded_log_odds(share), rows)[-1])


def measure_overlap(
    carries_label: Array, share: float, rows: int, worth: float, most: float
) -> Overlap:
    """Fit every candidate curve to the top rows, which are in order of falling score.

    `share` is a rough guess at the class's share of all the `rows`, each of which is `worth` so
    much of an independent one. No curve may have `most` or more as its `whole_class`.
    """
    log_odds = _rounded_log_odds(share)
    depths = _depths(log_odds, rows)
    sizes = np.diff(depths, prepend=0)
    hits = np.diff(np.cumsum(carries_label)[depths - 1], prepend=0)
    members, whole_class = _curves(log_odds, rows)
    members, whole_class = members[whole_class < most], whole_class[whole_class < most]
    purity = np.diff(members, prepend=0) / sizes

    trusted = sizes / (1 / worth + _MODEL_ERROR**2 * np.minimum(hits, sizes - hits))
    rates = hits / sizes
    fitted = _fit_label_rates(purity, rates, trusted)
    deviance = -2 * _log_likelihood(fitted, rates, trusted)
    flat = -2 * _log_likelihood(np.average(rates, weights=trusted), rates, trusted)

    excess = deviance - deviance.min()
    weights = np.exp(-excess / 2)
    weights /= weights.sum()
    strangers = (1 - members / depths).clip(0, 1)
    return Overlap(
        depths,
        likely=weights @ strangers,
        most=(_MARGIN * strangers[excess <= _PLAUSIBLE_DEVIANCE].max(axis=0)).clip(max=1),
        labelled=np.cumsum(weights @ fitted * sizes) / depths,
        whole_class=float(weights @ whole_class),
        informative=bool(flat - deviance.min() > _TREND_DEVIANCE),
    )


def lasting_share(probabilities: Array) -> float:
    """How much of the classes' overlap may last to the top of the ranking, and pass for flips.

    Overlap fades if the log odds have tails like a Gaussian's, and not if they are heavier.
    Probabilities that level off hide their tails, and so are taken to have heavy ones.
    """
    some = probabilities[:: max(probabilities.size // _TAIL_CELLS, 1)]
    logarithms, top = np.log(some.astype(float).clip(min=1e-30)), some.argmax(axis=1)
    leads, spreads = logarithms.max(axis=1) - logarithms.mean(axis=1), []
    for k in np.flatnonzero(np.bincount(top) >= 20):
        median, quartile = np.quantile(leads[top == k], [0.5, 0.75])
        spreads.append((leads[top == k] - median) / max(quartile - median, 1e-9))
    tail = np.quantile(np.concatenate(spreads), 0.99) if spreads else 0
    return float(np.interp(tail, list(_LASTING), list(_LASTING.values())))


def _rounded_log_odds(share: float) -> float:
    # Rounded so that classes of about the same size share their table of curves.
    return round(float(logit(np.clip(share, 1e-7, 0.98))), 1)


def _depths(log_odds: float, rows: int) -> Array:
    share = expit(log_odds)
    # Past the boundary of a class that fills most rows, few are left, and they need narrow bins.
    beyond = share + (_EDGES - 1) * min(share, 1 - share)
    edges = _EDGES * share if share <= 0.5 else np.r_[_EDGES[_EDGES < 1] * share, beyond[11:]]
    return np.unique(np.ceil(edges * rows).astype(int).clip(1, rows))


@lru_cache(maxsize=32)
def _curves(log_odds: float, rows: int) -> tuple[Array, Array]:
    """For each candidate curve, the class's members down to each depth, and its whole overlap."""
    shifts, separation = (grid.reshape(-1, 1) for grid in np.meshgrid(_SHARE_SHIFTS, _SEPARATIONS))
    share = expit(log_odds + shifts)
    depths = _depths(log_odds, rows)
    members = depths * _purity(depths / rows, share, separation)
    return members, 1 - _purity(share, share, separation)[:, 0]


def _purity(top: Array, share: Array, separation: Array) -> Array:
    """The class's share of the `top` share of all rows. The cut is found by bisection."""
    top = top.clip(max=1 - 1e-9)
    low, high = -ndtri(top), separation - ndtri(top)
    for _ in range(18):
        cut = (low + high) / 2
        too_many = share * ndtr(separation - cut) + (1 - share) * ndtr(-cut) > top
        low, high = np.where(too_many, cut, low), np.where(too_many, high, cut)
    inside, outside = share * ndtr(separation - cut), (1 - share) * ndtr(-cut)
    return inside / (inside + outside)


def _fit_label_rates(purity: Array, rates: Array, sizes: Array) -> Array:
    """Each bin's rate under each curve, with the label's rates in and out of the class fitted.

    This is Fisher scoring, kept to 0 <= outside <= inside <= 1.
    """
    purity = purity.clip(0, 1)
    impurity = 1 - purity
    fitted = np.broadcast_to((rates * sizes + 1) / (sizes + 2), purity.shape)
    for _ in range(4):
        weights = sizes / (fitted * (1 - fitted) + 1e-4)
        pure, impure = weights * purity, weights * impurity
        pp, pi, ii = (
            np.einsum("cb,cb->c", a, b) + 1e-12
            for a, b in ((pure, purity), (pure, impurity), (impure, impurity))
        )
        pr, ir = pure @ rates, impure @ rates
        inside = ((pr * ii - ir * pi) / (pp * ii - pi**2 + 1e-9)).clip(0, 1)
        outside = ((ir - inside * pi) / ii).clip(0, 1)
        inside = ((pr - outside * pi) / pp).clip(outside, 1)
        fitted = inside[:, None] * purity + outside[:, None] * impurity
    return fitted


def _log_likelihood(fitted: Array | float, rates: Array, sizes: Array) -> Array:
    fitted = np.clip(fitted, 1e-9, 1 - 1e-9)
    return (xlogy(rates, fitted) + xlogy(1 - rates, 1 - fitted)) @ sizes
