"""T from several labels for each item, which are independent given the item's clean class."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.neighbors import NearestNeighbors

from labelnoise.core.arrays import Array
from labelnoise.methods.transition.published import row_shares

_MAX_STEPS = 500
_TOLERANCE = 1e-5
# Steps x items x classes. It stops a fit with hundreds of classes after a few seconds.
_MAX_WORK = 100_000_000
# Votes imagined for each annotator: these at the crowd's accuracy, to judge their skill, and these
# for each class at the crowd's T adjusted for that skill. Holding everyone close to the crowd's T
# instead lets its errors feed on themselves, until one class absorbs another.
_SKILL_VOTES, _CLASS_VOTES = 10, 2
# Annotators with fewer votes than this share one matrix, since their own would fit chance. It
# takes the larger number if nothing shows that annotators differ.
_FEWEST_VOTES, _FEWEST_IF_ALIKE = 20, 200
_MAX_ANNOTATOR_ENTRIES = 200_000
_NEIGHBOUR_ROWS = 15_000


@dataclass(frozen=True)
class VoteModel:
    """`T` is that of a vote picked at random, and `by_annotator` has shape A x K x K."""

    T: Array
    prior: Array
    by_annotator: Array

    def posterior(self, votes: sparse.csr_array) -> Array:
        """P(clean class | votes) for each item."""
        return softmax(self.log_joint(votes), axis=1)

    def log_joint(self, votes: sparse.csr_array) -> Array:
        """log P(clean class, votes) for each item."""
        chances = self.by_annotator.transpose(0, 2, 1).reshape(-1, len(self.T))
        return votes @ np.log(chances + 1e-12) + np.log(self.prior + 1e-12)


def tally(items: Array, annotators: Array, labels: Array, classes: int) -> sparse.csr_array:
    """A row for each item, in which column a K + j counts annotator a's votes for class j."""
    shape = (items.max() + 1, (annotators.max() + 1) * classes)
    return sparse.csr_array((np.ones(len(items)), (items, annotators * classes + labels)), shape)


def pool(votes: sparse.csr_array, classes: int, groups: Array | None = None) -> sparse.csr_array:
    """The same votes, as if one annotator had cast all of each group's. By default there is one."""
    groups = np.zeros(votes.shape[1] // classes, dtype=int) if groups is None else groups
    cast = votes.tocoo()
    annotators, labels = np.divmod(cast.col, classes)
    shape = (votes.shape[0], (groups.max() + 1) * classes)
    return sparse.csr_array((cast.data, (cast.row, groups[annotators] * classes + labels)), shape)


def pool_the_unknowable(votes: sparse.csr_array, classes: int) -> sparse.csr_array:
    """The votes, with all the annotators whose own matrix cannot be estimated taken as one."""
    cast, count = votes.tocoo(), votes.shape[1] // classes
    annotators = cast.col // classes
    sizes = np.bincount(annotators, cast.data, count)
    labels_used = np.bincount(np.unique(cast.col) // classes, minlength=count)
    # A rule that either names its one class or abstains would seem to ignore the item.
    if sizes[labels_used == 1].sum() > sizes.sum() / 2:
        return pool(votes, classes)
    known = sizes >= (_FEWEST_VOTES if _annotators_differ(votes, classes) else _FEWEST_IF_ALIKE)
    known[np.argsort(-sizes, kind="stable")[_MAX_ANNOTATOR_ENTRIES // classes**2 :]] = False
    groups = np.unique(np.where(known, np.arange(count), -1), return_inverse=True)[1]
    return pool(votes, classes, groups)


def dawid_skene(
    votes: sparse.csr_array,
    classes: int,
    weights: Array,
    start: VoteModel | None = None,
    gold: Array | None = None,
    tolerance: float = _TOLERANCE,
) -> VoteModel:
    """Dawid and Skene's (1979) model, fitted by EM with a prior on each annotator's matrix.

    Item i counts `weights[i]` times. `gold` holds each item's class if that is known, or else -1.
    """

    def refit(guesses: Array) -> VoteModel:
        guesses = guesses if gold is None else with_known(guesses, gold)
        return _fit_to_guesses(votes, guesses * weights[:, None])

    model = start or refit(vote_shares(pool(votes, classes)))
    for _ in range(int(np.clip(_MAX_WORK // (len(weights) * classes), 10, _MAX_STEPS))):
        previous, model = model, refit(model.posterior(votes))
        if np.abs(model.T - previous.T).max() < tolerance:
            break
    return model


def fit_to_gold(votes: sparse.csr_array, classes: int, gold: Array) -> VoteModel:
    """Each annotator's matrix as counted on items that all have a gold label."""
    model = _fit_to_guesses(votes, np.eye(classes)[gold])
    return replace(model, prior=(model.prior * len(gold) + 1) / (len(gold) + classes))


def vote_shares(counts: sparse.csr_array) -> Array:
    shares = counts.toarray().astype(float, copy=False)
    shares /= counts.sum(axis=1)[:, None]
    return shares


def with_known(posterior: Array, known: Array) -> Array:
    """Makes `posterior` certain of each class in `known` that is not -1, in place."""
    rows = np.flatnonzero(known >= 0)
    posterior[rows] = 0
    posterior[rows, known[rows]] = 1
    return posterior


def distinct_items(votes: sparse.csr_array, gold: Array) -> tuple[Array, Array]:
    """The first item with each pattern of votes and gold label, and each item's pattern."""
    # Two rows that differ have the same random projection with probability next to 0.
    directions = np.random.default_rng(0).random((votes.shape[1] + 1, 2))
    votes = votes if votes.has_sorted_indices else votes.sorted_indices()
    projection = votes @ directions[:-1] + np.outer(gold + 1, directions[-1])
    return np.unique(projection @ [1, 1j], return_index=True, return_inverse=True)[1:]


def neighbour_votes(
    features: Array, labels: Array, classes: int, rng: np.random.Generator
) -> sparse.csr_array:
    """Each row's label and those of its two nearest neighbours, as three votes on one item.

    They are such votes if close rows share their clean class (Zhu et al., 2021). That paper
    matches the votes' moments; `dawid_skene` maximizes their likelihood under the same model.
    """
    rows = rng.permutation(len(labels))[:_NEIGHBOUR_ROWS]
    nearest = NearestNeighbors(n_neighbors=2).fit(features[rows]).kneighbors()[1]
    voters = np.column_stack([rows, rows[nearest]]).ravel()
    return tally(np.arange(len(voters)) // 3, np.zeros_like(voters), labels[voters], classes)


def _annotators_differ(votes: sparse.csr_array, classes: int) -> bool:
    """Whether some agree with their items' other votes more than others do, beyond chance."""
    cast, counts = votes.tocoo(), pool(votes, classes)
    annotators, labels = np.divmod(cast.col, classes)
    others = counts.sum(axis=1)[cast.row] - 1
    if not (shared := others > 0).any():
        return False
    agreement = (counts[cast.row, labels] - 1)[shared] / others[shared]
    sizes = np.bincount(annotators[shared])
    excess = np.bincount(annotators[shared], agreement - agreement.mean())[sizes > 0]
    chi_squared = (excess**2 / sizes[sizes > 0]).sum() / max(agreement.var(), 1e-12)
    return bool(chi_squared > len(excess) + 3 * (2 * len(excess)) ** 0.5)


def _fit_to_guesses(votes: sparse.csr_array, guesses: Array) -> VoteModel:
    classes = guesses.shape[1]
    identity = np.eye(classes)
    counts = (votes.T @ guesses).reshape(-1, classes, classes).transpose(0, 2, 1)
    right, sizes = counts.trace(axis1=1, axis2=2), counts.sum(axis=(1, 2))
    accuracy = np.clip(right.sum() / sizes.sum(), 1e-6, 1 - 1e-6)
    # A vote a class at even error rates keeps a rare class's row from fitting its few votes.
    even = accuracy * identity + (1 - accuracy) * (1 - identity) / (classes - 1)
    crowd = counts.sum(axis=0) + classes * even
    skill = (right + _SKILL_VOTES * accuracy) / (sizes + _SKILL_VOTES)
    odds_ratio = skill / (1 - skill) * (1 - accuracy) / accuracy
    expected = crowd * (1 + (odds_ratio[:, None, None] - 1) * identity)
    imagined = _CLASS_VOTES if len(counts) > 1 else classes
    smoothed = counts + imagined * _by_row(expected if len(counts) > 1 else even)
    return VoteModel(
        row_shares(counts.sum(axis=0)), guesses.sum(axis=0) / guesses.sum(), _by_row(smoothed)
    )


def _by_row(counts: Array) -> Array:
    return counts / counts.sum(axis=-1, keepdims=True)
