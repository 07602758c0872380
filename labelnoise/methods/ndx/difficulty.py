"""How hard each input is to label. Every difficulty is at most 0, and 0 is the hardest."""

import math
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import entr
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.utils.validation import check_is_fitted, validate_data

from labelnoise.core.arrays import Array, as_array, as_floats, standardized
from labelnoise.methods.arguments import as_generator, check_count, draw_seed

_HARDEST_QUANTILE = 0.95


class UnsupervisedDifficulty(BaseEstimator):
    """A difficulty that is learned from the inputs alone, before any classifier."""

    random_state: Any

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from numeric inputs on comparable scales. Labels are ignored."""
        X = validate_data(self, _dense(X), dtype=np.float64)
        self._learn(X, draw_seed(as_generator(self.random_state)))
        measures = self._measure(X)
        # Quantiles, because one outlier would make every other input look easy.
        least, median, self.hardest_ = np.quantile(measures, [0, 0.5, _HARDEST_QUANTILE])
        self.unit_ = (self.hardest_ - median) or (self.hardest_ - least) or 1.0
        return self

    def measure(self, X: Any) -> Array:
        """The quantity that the difficulty is made from, in its own units."""
        return self._measure(self._checked(X))

    def difficulty(self, X: Any) -> Array:
        """The measure, rescaled so that the median training input is -1 and the top 5% are 0.

        A distance or an error is never negative, so without this every logistic flip rate would be
        1/2 or more.
        """
        return np.minimum((self.measure(X) - self.hardest_) / self.unit_, 0)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _checked(self, X: Any) -> Array:
        check_is_fitted(self)
        return validate_data(self, _dense(X), dtype=np.float64, reset=False)

    def _learn(self, X: Array, seed: int) -> None:
        raise NotImplementedError

    def _measure(self, X: Array) -> Array:
        raise NotImplementedError


class KMeansDifficulty(UnsupervisedDifficulty):
    """Difficulty from the distance to the nearest k-means centre, so that unusual inputs are hard.

    Args:
        n_clusters: The number of centres.
        invert: Take inputs near a centre as the hard ones, instead of those far from every centre.
        random_state: The seed of k-means.

    Examples:
        >>> import numpy as np
        >>> from labelnoise import KMeansDifficulty, flip_rates
        >>> X = np.random.default_rng(0).normal(size=(101, 2))
        >>> difficulty = KMeansDifficulty(3, random_state=0).fit(X).difficulty(X)
        >>> np.quantile(flip_rates(difficulty, "gaussian", beta=1), [0.5, 1]).round(3).tolist()
        [0.159, 0.5]
    """

    def __init__(self, n_clusters: int = 2, *, invert: bool = False, random_state: Any = None):
        self.n_clusters, self.invert, self.random_state = n_clusters, invert, random_state

    def _learn(self, X: Array, seed: int) -> None:
        clusters = check_count("n_clusters", self.n_clusters, 1)
        self.kmeans_ = KMeans(clusters, n_init=4, random_state=seed).fit(X)

    def _measure(self, X: Array) -> Array:
        distances = self.kmeans_.transform(X).min(axis=1)
        return -distances if self.invert else distances


def _dense(X: Any) -> Any:
    X = standardized(X)
    return as_array(X) if sparse.issparse(X) else X


def vote_difficulty(votes: Any) -> Array:
    """Difficulty from how evenly several models split their votes on each input.

    Args:
        votes: Shape members x N. Above 0 is a vote for label 1, so labels and scores both serve.

    Returns:
        For each input, minus the KL divergence of its votes from an even split: 0 to -log 2.

    Examples:
        >>> from labelnoise import vote_difficulty
        >>> vote_difficulty([[1, 1], [1, 0]]).round(3).tolist()
        [-0.693, 0.0]
    """
    votes = as_floats(votes, "votes")
    if votes.ndim != 2 or len(votes) < 2:
        raise ValueError(
            f"votes has shape {votes.shape}, but it must be members x N, with at least 2 members."
        )
    if np.isnan(votes).any():
        raise ValueError("votes holds NaN, but every member must vote on every input.")
    share = (votes > 0).mean(axis=0)
    return np.minimum(entr(share) + entr(1 - share) - math.log(2), 0)
