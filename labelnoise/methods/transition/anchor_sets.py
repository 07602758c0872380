"""The default estimator of T: count the labels on the rows that most surely belong to each class.

The labels on a class's anchor set are (1 - h) T[i] + h R, where h is the share of strangers from
other classes and R their labels' distribution. `overlap` estimates and bounds h. The estimate
removes the likely h, and the limits allow for any h from 0 to its bound, with any R.
"""

from dataclasses import dataclass, replace

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval
from labelnoise.methods.transition.noise_estimates import (
    NoiseEstimate,
    clean_shares,
    equivalent_trials,
    noise_rate,
    share_limits,
)
from labelnoise.methods.transition.overlap import Overlap, deepest_rank, measure_overlap

_FEWEST_ANCHORS = 10
# Classes that overlap less than this have anchors, even between two neighbours.
_ORDERED_OVERLAP = 0.08


@dataclass(frozen=True)
class AnchorSet:
    """One class's anchors: their number, their labels' shares, and the bound on h.

    `class_overlap` is the likely h among as many top rows as the class has. `row` is the class's
    row of T. `curve` holds the ranks at which bins end, and the share of each bin that carries
    another label.
    """

    size: int
    shares: Array
    most_overlap: float
    class_overlap: float
    row: Array
    curve: tuple[Array, Array]
    informative: bool = True


def find_anchor_sets(
    probabilities: Array,
    labels: Array,
    rng: np.random.Generator,
    worth: float = 1,
    most_overlap: float = 1,
) -> list[AnchorSet]:
    """An anchor set for each class, from out-of-sample probabilities, which only rank the rows.

    Each row is `worth` so much of an independent one. `most_overlap` is a limit on the share of
    strangers in a class, if the features show one.
    """
    rows, classes = probabilities.shape
    predicted = np.bincount(probabilities.argmax(axis=1), minlength=classes)
    apparent_shares = (np.bincount(labels, minlength=classes) + predicted) / (2 * rows)
    # Ties are broken at random, since files are often sorted by label.
    shuffled = rng.permutation(rows)
    anchor_sets = []
    for k, share in enumerate(apparent_shares):
        falling, size = -probabilities[:, k][shuffled], share
        while True:
            depth = deepest_rank(size, rows)
            top = np.flatnonzero(falling <= np.partition(falling, depth - 1)[depth - 1])
            ranked = labels[shuffled[top[np.argsort(falling[top], kind="stable")[:depth]]]]
            if size > 0.5 or not _goes_on(ranked == k, np.mean(labels == k)):
                break
            size *= 1.5
        overlap = measure_overlap(ranked == k, size, rows, worth, most_overlap)
        anchor_sets.append(_anchor_set(k, ranked, classes, overlap, worth))
    # Where even the anchors may be mostly strangers, so may the rows behind their other labels.
    doubt = np.mean([each.most_overlap * each.informative for each in anchor_sets]) ** 2
    return [
        replace(each, row=each.row + doubt * (clean - each.row))
        for each, clean in zip(anchor_sets, np.eye(classes), strict=True)
    ]


def estimate_from_anchor_sets(
    anchor_sets: list[AnchorSet],
    labels: Array,
    worth: float = 1,
    lasting: float = 0,
    order: Array | None = None,
) -> NoiseEstimate:
    """A `lasting` share of each class's overlap may be among its anchors, besides the fading part.

    `order` is that of the classes, if they lie in a line as ratings do.
    """
    shares = np.array([each.shares for each in anchor_sets])
    sizes = worth * np.array([each.size for each in anchor_sets])
    overlap = np.array([each.most_overlap + lasting * each.class_overlap for each in anchor_sets])
    overlap = overlap.clip(max=1)
    T = _even_out_chance(np.array([each.row for each in anchor_sets]), sizes)
    if np.mean([each.class_overlap for each in anchor_sets]) < _ORDERED_OVERLAP:
        order = None
    T = _without_neighbours(T, order)
    label_shares = np.bincount(labels, minlength=len(T)) / len(labels)
    prior = clean_shares(T, label_shares)

    fewest, most = share_limits(shares, sizes[:, None])
    members = (1 - overlap[:, None]).clip(min=1e-12)
    low, high = (fewest - overlap[:, None]) / members, most / members
    # Strangers carry a class's label less often than its members do.
    np.fill_diagonal(low, fewest.diagonal())

    rate, counted = noise_rate(T, prior), noise_rate(shares, prior)
    variance = _rate_variance(T, prior, sizes, worth * len(labels))
    anchors = 1 / (prior**2 / sizes).sum()
    trials = equivalent_trials(counted, variance, anchors)
    least = share_limits(noise_rate(_without_neighbours(shares, order), prior), trials)[0]
    greatest = share_limits(counted, trials)[1]
    # Overlap is a bias, not a sampling error, so the classes' allowances add up in full.
    allowance = prior @ overlap
    least = (least - allowance) / max(1 - allowance, 1e-12)
    class_overlap = float(prior @ [each.class_overlap for each in anchor_sets])
    nested = least > 0 and _may_be_nested(T, rate, class_overlap)
    if nested:
        least = np.zeros(())
        low, high = np.minimum(low, np.eye(len(T))), np.maximum(high, np.eye(len(T)))
    return NoiseEstimate(
        T,
        low.clip(0, T),
        high.clip(T, 1),
        prior,
        Interval.around(rate, float(least), float(greatest)),
        unidentified=tuple(k for k, each in enumerate(anchor_sets) if not each.informative),
        nested=bool(nested),
        ordered=order is not None,
    )


def _goes_on(carries_label: Array, overall: float) -> bool:
    """Whether a class reaches past these top rows, as it does if most of it lost its label."""
    half, quarter = len(carries_label) // 2, len(carries_label) // 4
    if quarter < _FEWEST_ANCHORS:
        return False
    first, last = carries_label[:half].mean(), carries_label[-quarter:].mean()
    return bool(last > max(first / 2, 1.25 * overall))


def order_in_a_line(disputes: Array) -> Array | None:
    """An order in which each class is confused with its neighbours, and evenly with all others."""
    if len(disputes) < 3:
        return None
    confused, others = disputes + disputes.T, ~np.eye(len(disputes), dtype=bool)
    confused = others * (confused - np.quantile(confused[others], 0.2)).clip(min=0)
    laplacian = np.diag(confused.sum(axis=1)) - confused
    order = np.argsort(np.linalg.eigh(laplacian)[1][:, 1])
    steps = confused[order[:-1], order[1:]]
    unbroken = (steps**2 > 9 * (disputes + disputes.T)[order[:-1], order[1:]]).all()
    return order if unbroken and 2 * steps.sum() > 0.7 * confused.sum() else None


def _without_neighbours(T: Array, order: Array | None) -> Array:
    """A middle rating has no anchors, so labels of its neighbours count only as far ones do."""
    if order is None:
        return T
    places = np.argsort(order)
    apart = np.abs(places[:, None] - places)
    errors = np.where(apart == 1, np.minimum(T, T[apart > 1].mean()), T) * (apart > 0)
    return errors + np.diag(1 - errors.sum(axis=1))


def _anchor_set(k: int, ranked: Array, classes: int, overlap: Overlap, worth: float) -> AnchorSet:
    depths = overlap.depths
    others = np.diff(np.cumsum(ranked != k)[depths - 1], prepend=0) / np.diff(depths, prepend=0)
    # A deeper set has less sampling error and more strangers: take the narrowest interval.
    trials = worth * depths
    sampling = np.sqrt((overlap.labelled * (1 - overlap.labelled) + 1 / trials) / trials)
    width = 4 * sampling + overlap.most
    best = int(np.argmin(width + (trials < _FEWEST_ANCHORS)))
    if not overlap.informative:
        best = len(depths) * 2 // 3
    size = int(depths[best])
    shares = np.bincount(ranked[:size], minlength=classes) / size
    if not overlap.informative:
        return AnchorSet(size, shares, 1.0, 1.0, np.eye(1, classes, k)[0], (depths, others), False)

    # All the ranked rows hold more strangers than the anchors. Extend that line to none.
    wider = np.bincount(ranked, minlength=classes) / len(ranked)
    near, far = overlap.likely[best], overlap.likely[-1]
    row = (shares - (wider - shares) * near / max(far - near, near, 1e-12)).clip(0, 1)
    kept, row[k] = row[k], 0
    row *= (1 - kept) / max(row.sum(), 1e-300)
    row[k] = 1 - row.sum()
    return AnchorSet(
        size, shares, float(overlap.most[best]), overlap.whole_class, row, (depths, others)
    )


def _may_be_nested(T: Array, rate: float, class_overlap: float) -> bool:
    """A narrow class inside a broad one has no unmistakable rows, and looks like one-way noise.

    Its signs are a class with next to no noise, and a gradual boundary. Among many classes a clean
    one is no surprise, so it takes more overlap.
    """
    one_way = 1 - T.diagonal().max() < rate / 5
    return one_way and class_overlap > (rate / 3 if len(T) == 2 else rate)


def _even_out_chance(T: Array, sizes: Array) -> Array:
    """Pull each row's errors toward an even spread, as far as chance explains their unevenness.

    This is James and Stein's rule. It leaves the diagonal, and any clear pattern, as they are.
    """
    classes = len(T)
    wrong = 1 - T.diagonal()
    even = np.where(np.eye(classes, dtype=bool), T, wrong[:, None] / (classes - 1))
    by_chance = wrong.sum() * (classes - 2) / (classes - 1)
    seen = sizes @ ((T - even) ** 2).sum(axis=1)
    return T + (even - T) * min(1, by_chance / max(seen, 1e-300))


def _rate_variance(T: Array, prior: Array, sizes: Array, rows: float) -> float:
    """By the delta method. The prior is solved from T, so an error in T moves it too."""
    effect = np.linalg.lstsq(T, T.diagonal(), rcond=0.02)[0]

    def variance(chances: Array, values: Array) -> Array:
        return (chances * values**2).sum(axis=-1) - (chances * values).sum(axis=-1) ** 2

    from_rows = prior**2 * variance(T, effect - np.eye(len(T))) / sizes
    return float(from_rows.sum() + variance(prior @ T, effect) / rows)
