"""Rows that are copies or near-copies of each other, as their features show."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import digamma
from sklearn.cluster import KMeans
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import gen_batches

from labelnoise.core.arrays import Array

_FEWEST_ROWS = 20
_LARGEST_CLUMP = 200
_ROWS_SCREENED = 1000
# A clump ends where the next row is this many times as far. With few features, narrow gaps also
# occur by chance, so wider ones are tried in turn.
_GAPS = (1.2, 1.5, 3.0, 10.0)
_HUMP = 1.35
# Labels must differ this much more often across the gap than inside it, by so many standard errors.
_LEAST_EXCESS, _STANDARD_ERRORS = 0.03, 3.0


def exact_copies(features: Array, labels: Array) -> Array | None:
    """A number for each distinct row, or None if rows are equal only because features are coarse.

    Coarse features repeat by chance, and the labels of equal rows then differ.
    """
    frame = pd.DataFrame(features)
    index, distinct = pd.factorize(pd.util.hash_pandas_object(frame, index=False))
    if len(distinct) == len(labels):
        return index
    if len(distinct) < _FEWEST_ROWS:
        return None
    if len(distinct) > len(labels) / 2:
        return index
    unique = frame.iloc[np.unique(index, return_index=True)[1]]
    by_chance = np.prod([(each.value_counts(True) ** 2).sum() for _, each in unique.items()])
    mixed = len(pd.unique(index * (labels.max() + 1) + labels)) > 1.05 * len(distinct)
    return None if mixed and by_chance * len(labels) > 0.1 else index


def near_copies(features: Array, labels: Array) -> Array | None:
    """A number for each clump of distinct rows, or None if no clumps give their labels away.

    A clump is a few rows that lie much closer to each other than to any other row. Clumps count
    only if labels agree far more inside them than with the next row outside.
    """
    rows = len(labels)
    reach = min(_LARGEST_CLUMP, rows // _FEWEST_ROWS)
    if reach < 2:
        return None
    search = NearestNeighbors(n_neighbors=reach + 1).fit(features)
    # A whole class is no clump, however far it lies from the others.
    largest = np.bincount(labels)[labels] / 4

    def around(some: Array) -> tuple[Array, Array, Array, Array]:
        """Each row's neighbours, their distances, its widest gap, and how many lie inside that."""
        distances, nearest = (each[:, 1:] for each in search.kneighbors(features[some]))
        gaps = (distances[:, 1:] + 1e-9) / (distances[:, :-1] + 1e-9)
        gaps[np.arange(2, reach + 1) > largest[some, None]] = 1
        # Among ever more rows, a gap is ever less likely to be chance.
        inside = (np.log(gaps) * np.arange(1, reach) ** 0.5).argmax(axis=1) + 1
        return nearest, distances, gaps[np.arange(len(some)), inside - 1], inside

    # The rows are only screened here, so that the result does not depend on a seed.
    some = np.random.default_rng(0).permutation(rows)[:_ROWS_SCREENED]
    nearest, distances, gaps, inside = around(some)
    differs, each = labels[nearest] != labels[some, None], np.arange(len(some))
    within, across = differs.cumsum(axis=1)[each, inside - 1] / inside, differs[each, inside]
    # A clump's rows all tell the same story, so those that were screened count as one.
    weights = 1 / (1 + inside * len(some) / rows)
    for gap in _GAPS:
        if _agree_inside(*(column[gaps >= gap] for column in (within, across, weights))):
            break
    else:
        return _touching_clumps(features, distances, differs)

    radius = np.median(distances[each, inside - 1][gaps >= gap])
    size, links = np.quantile(inside[gaps >= gap] + 1, 0.6), []
    for batch in gen_batches(rows, 5000):
        nearest, distances, gaps, inside = around(np.arange(rows)[batch])
        clumped = (gaps >= gap)[:, None] & (np.arange(reach) < inside[:, None])
        # Where two clumps touch, there is no gap, but their rows are as close as in the others.
        row, rank = np.nonzero(clumped & (distances < 3 * radius) | (distances < radius))
        links.append((row + batch.start, nearest[row, rank]))
    first, second = np.hstack(links)
    clumps = linked(first, second, rows)
    # Clumps that touch link up in chains, which could take in most of a class.
    for chain in np.flatnonzero(np.bincount(clumps) > 3 * size):
        members = clumps == chain
        clumps[members] = clumps.max() + 1 + _clusters(features[members], size)
    return pd.factorize(clumps)[0]


def linked(first: Array, second: Array, count: int) -> Array:
    """A number for each set of `count` things that these pairs connect."""
    pairs = sparse.coo_array((np.ones(len(first)), (first, second)), (count, count))
    return connected_components(pairs, directed=False)[1].astype(np.int64)


def _touching_clumps(features: Array, distances: Array, differs: Array) -> Array | None:
    """Clumps with no clear gap around them still show in how distances grow with the rank.

    Among independent rows, the log distance grows at a steady pace with the digamma of the rank.
    Clumps add a hump to that pace, at about their size.
    """
    ranks = np.unique(np.geomspace(1, 256, 17).round().astype(int))
    ranks = ranks[ranks <= distances.shape[1]]
    if len(ranks) < 4:
        return None
    pace = np.diff(np.log(distances[:, ranks - 1] + 1e-9).mean(axis=0)) / np.diff(digamma(ranks))
    peak = int(pace.argmax())
    size = int(ranks[peak + 1])
    if pace[peak] < _HUMP * max(pace[0], pace[peak:].min()):
        return None
    within, across = differs[:, : size // 2].mean(axis=1), differs[:, size : 2 * size].mean(axis=1)
    weights = np.full(len(differs), 1 / (1 + size * len(differs) / len(features)))
    if not _agree_inside(within, across, weights):
        return None
    return _clusters(features, size)


def _clusters(features: Array, size: float) -> Array:
    """Too few clusters only join some clumps of this size, whereas too many would split them."""
    clusters = KMeans(int(len(features) / size / 1.25), n_init=1, max_iter=20, random_state=0)
    return clusters.fit_predict(features).astype(np.int64)


def _agree_inside(within: Array, across: Array, weights: Array) -> bool:
    if weights.sum() < _FEWEST_ROWS / 2:
        return False
    inner, outer = (np.average(each, weights=weights) for each in (within, across))
    error = np.sqrt((inner * (1 - inner) + outer * (1 - outer)) / weights.sum())
    return bool(inner < outer / 2 and outer - inner > max(_LEAST_EXCESS, _STANDARD_ERRORS * error))
