"""An estimate of T with its intervals, whichever estimator made it."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, replace

import numpy as np
from scipy.special import betaincinv

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval

ALPHA = 0.05
"""The chance that an interval misses."""

_RESAMPLES = 100
# The work of one resample. A smaller resample varies more, by a known factor.
_RESAMPLE_CELLS = 300_000


@dataclass(frozen=True)
class NoiseEstimate:
    """T, the clean classes' shares, and the share of wrong labels, with 95% limits.

    Attributes:
        unidentified: Classes about whose row the data say next to nothing.
        nested: Whether what looks like noise may as well be one class lying inside another.
        ordered: Whether the classes lie in a line, so that errors between neighbours are not seen.
    """

    T: Array
    low: Array
    high: Array
    prior: Array
    rate: Interval
    unidentified: tuple[int, ...] = ()
    nested: bool = False
    ordered: bool = False


def noise_rate(T: Array, prior: Array) -> float:
    return float(np.clip(prior @ (1 - T.diagonal()), 0, 1))


def at_rate(T: Array, prior: Array, rate: float) -> Array:
    """A T with the same pattern of errors and another noise rate.

    The pattern is stretched by half at most. Noise beyond that is spread evenly.
    """
    identity = np.eye(len(T))
    most = min(1.5, 1 / max(1 - T.diagonal().min(), 1e-12))
    scaled = identity + (T - identity) * min(rate / max(noise_rate(T, prior), 1e-12), most)
    reached = noise_rate(scaled, prior)
    even = max(rate - reached, 0) / max(1 - reached, 1e-12)
    return scaled * (1 - even) + (1 - identity) / (len(T) - 1) * even


def clean_shares(T: Array, label_shares: Array) -> Array:
    """The clean classes' shares under which the labels' shares are likeliest, by EM."""
    prior = label_shares
    for _ in range(500):
        previous, prior = prior, prior * (T @ (label_shares / (prior @ T).clip(min=1e-300)))
        if np.abs(prior - previous).max() < 1e-8:
            break
    return prior / prior.sum()


def share_limits(share: Array | float, trials: Array | float) -> tuple[Array, Array]:
    """Jeffreys' interval for a share of `trials`, a number that need not be whole."""
    # Packed into complex numbers so that each distinct pair is solved once: most entries are 0.
    packed = np.asarray(trials * (np.clip(share, 0, 1) + 1j * np.clip(1 - share, 0, 1)))
    pairs, which = np.unique(packed.ravel(), return_inverse=True)
    hits, misses = pairs.real, pairs.imag
    low = np.where(hits < 0.5, 0, betaincinv(hits + 0.5, misses + 0.5, ALPHA / 2))
    high = np.where(misses < 0.5, 1, betaincinv(hits + 0.5, misses + 0.5, 1 - ALPHA / 2))
    return low[which].reshape(packed.shape), high[which].reshape(packed.shape)


def equivalent_trials(share: Array | float, variance: Array | float, most: Array | float) -> Array:
    """The number of coin flips whose share would have this variance, up to `most`."""
    spread = share * (1 - share)
    return np.minimum((spread + 1e-12) / (np.maximum(variance, 0) + 1e-24), most)


def widened(
    noise: NoiseEstimate, least: float, most: float, worst: Array, class_sizes: Array
) -> NoiseEstimate:
    """`noise` with limits that also hold these rates, and a `worst` T counted on so many rows."""
    rate, low, high = astuple(noise.rate)
    worst_low, worst_high = share_limits(worst, class_sizes[:, None])
    best = at_rate(noise.T, noise.prior, min(least, low, rate))
    return replace(
        noise,
        low=np.min([noise.low, noise.T, best, worst_low], axis=0).clip(0, 1),
        high=np.max([noise.high, noise.T, best, worst_high], axis=0).clip(0, 1),
        rate=Interval.around(rate, min(least, low), max(most, high)),
    )


def bootstrap(
    fit: Callable[[Array], tuple[Array, Array]],
    rows: int,
    rng: np.random.Generator,
    labels_a_row: float = 1,
    resamples: int = _RESAMPLES,
    worth: float = 1,
) -> NoiseEstimate:
    """Intervals for the sampling error of `fit`, which takes row numbers and gives T and the prior.

    They do not allow for any bias of the estimator. Each row is `worth` so much of an independent
    one.
    """
    T, prior = fit(np.arange(rows))
    rate = noise_rate(T, prior)
    size = min(rows, max(_RESAMPLE_CELLS // len(T), 30 * len(T)))
    resamples = resamples if len(T) <= 100 else resamples // 5
    T_variance, rate_variance = np.zeros_like(T), 0.0
    for _ in range(resamples):
        T_again, prior_again = fit(rng.integers(rows, size=size))
        T_variance += (T_again - T) ** 2 * size / rows / resamples / worth
        rate_variance += (
            (noise_rate(T_again, prior_again) - rate) ** 2 * size / rows / resamples / worth
        )
    labels = worth * rows * labels_a_row
    low, high = share_limits(T, equivalent_trials(T, T_variance, labels * prior[:, None]))
    least, most = share_limits(rate, equivalent_trials(rate, rate_variance, labels))
    return NoiseEstimate(
        T,
        np.minimum(low, T),
        np.maximum(high, T),
        prior,
        Interval.around(rate, float(least), float(most)),
    )


def embedded(noise: NoiseEstimate, occurs: Array) -> NoiseEstimate:
    """An estimate for the classes that occur, placed among all the classes."""
    T, low, high = np.tile(np.eye(len(occurs)), (3, 1, 1))
    block = np.ix_(occurs, occurs)
    T[block], low[block], high[block] = noise.T, noise.low, noise.high
    prior = np.zeros(len(occurs))
    prior[occurs] = noise.prior
    unidentified = tuple(np.flatnonzero(occurs)[list(noise.unidentified)].tolist())
    return replace(noise, T=T, low=low, high=high, prior=prior, unidentified=unidentified)
