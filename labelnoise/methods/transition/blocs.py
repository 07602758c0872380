"""Annotators who agree far beyond what the true class explains, and so count as one.

If some annotators are independent and nearly always agree, they must be nearly always right, and
the other votes tell nothing more of an item. If they copy, the others agree against them. So a set
of annotators is a bloc if counting it once predicts the other votes, and any gold, clearly better.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform
from scipy.special import logsumexp

from labelnoise.core.arrays import Array
from labelnoise.methods.transition.dawid_skene import dawid_skene, pool, with_known

Bloc = list[int]

_FEWEST_SHARED = 30
_MOST_COMPARED, _MOST_TESTED, _MOST_ITEMS = 400, 12, 4000
_MAX_ENTRIES = 200_000
# Distances are 1 - Cohen's kappa: 0 for equal votes, and 1 for agreement by chance.
_FARTHEST, _ALIKE, _IDENTICAL = 0.6, 0.1, 0.01
# Hard items make all people err together a little. A bloc's members differ less often than this
# share of what independent annotators of their skill would.
_MOST_DIFFERENCE = 0.6
_STANDARD_ERRORS = 3.0
# Rules that name one class each are one rule if they fire on this share of the same items.
_SAME_RULE = 0.8


def find_blocs(votes: sparse.csr_array, classes: int, gold: Array) -> list[Bloc]:
    """Each bloc's annotators. `votes` is a tally, and `gold` has each item's class or -1."""
    blocs = [[each] for each in range(votes.shape[1] // classes)]
    if len(blocs) < 3:
        return []
    # Gold items come first, since they tell the most.
    items = np.lexsort((np.random.default_rng(0).random(len(gold)), gold < 0))[:_MOST_ITEMS]
    votes, gold = votes[items], gold[items]
    while found := _Crowd(counted_once(votes, classes, blocs), classes, gold).next_blocs():
        joined = [sorted(each for voter in bloc for each in blocs[voter]) for bloc in found]
        taken = {voter for bloc in found for voter in bloc}
        blocs = sorted([bloc for voter, bloc in enumerate(blocs) if voter not in taken] + joined)
    return [bloc for bloc in blocs if len(bloc) > 1]


def counted_once(votes: sparse.csr_array, classes: int, blocs: list[Bloc]) -> sparse.csr_array:
    """The tally with one voter for each bloc, who casts its commonest vote on each item.

    Voters keep the order of their first members. A tie goes to the earlier member's vote.
    """
    first = np.arange(votes.shape[1] // classes)
    for bloc in blocs:
        first[bloc] = min(bloc)
    voters = np.unique(first, return_inverse=True)[1]
    if voters.max() + 1 == len(first):
        return votes
    cast = votes.tocoo()
    weights = 1 + 0.5 / len(first) / (1 + cast.col // classes)
    weighted = sparse.csr_array((weights, (cast.row, cast.col)), votes.shape)
    pooled = pool(weighted, classes, voters).tocoo()
    ballots = pooled.row.astype(np.int64) * len(first) + pooled.col // classes
    order = np.lexsort((-pooled.data, ballots))
    won = order[np.unique(ballots[order], return_index=True)[1]]
    return sparse.csr_array((np.ones(len(won)), (pooled.row[won], pooled.col[won])), pooled.shape)


@dataclass(frozen=True)
class _Candidate:
    members: Bloc
    distance: float


class _Crowd:
    def __init__(self, votes: sparse.csr_array, classes: int, gold: Array) -> None:
        self.votes, self.classes, self.gold = votes, classes, gold
        self.uses = votes.sum(axis=0).reshape(-1, classes)
        sizes = self.uses.sum(axis=1)
        busiest = np.argsort(-sizes, kind="stable")[
            : min(_MOST_COMPARED, _MAX_ENTRIES // classes**2)
        ]
        self.compared = np.sort(busiest[sizes[busiest] >= _FEWEST_SHARED])

    def next_blocs(self) -> list[Bloc]:
        """The bloc to count once next, or all that cannot be told apart, or none."""
        if len(self.compared) < 3:
            return []
        candidates = sorted(self._candidates(), key=lambda each: each.distance)
        if rules := [each.members for each in candidates if self._are_rules(each.members)]:
            return rules[:1]
        passed: list[_Candidate] = []
        for each in candidates[:_MOST_TESTED]:
            apart = all(set(each.members).isdisjoint(other.members) for other in passed)
            if apart and self._is_bloc(each):
                passed.append(each)
        return self._copiers_among(passed) if passed else []

    def _copiers_among(self, passed: list[_Candidate]) -> list[Bloc]:
        """Beside copiers, good annotators look like a bloc too, so a third party must decide."""
        blocs = [each.members for each in passed]
        if len(blocs) == 1:
            return blocs
        others = np.setdiff1d(np.arange(len(self.uses)), np.concatenate(blocs))
        if (self.gold >= 0).sum() >= _FEWEST_SHARED:
            judge = with_known(np.zeros((len(self.gold), self.classes)), self.gold)
        else:
            judge = self._counts(others)
        if judge.sum() >= _FEWEST_SHARED:
            shares = []
            for counts in map(self._counts, blocs):
                pairs = counts.sum(axis=1) @ judge.sum(axis=1)
                shares.append((counts * judge).sum() / pairs if pairs else 0)
            return [blocs[int(np.argmin(shares))]]
        if passed[0].distance <= _ALIKE:
            return blocs[:1]
        if len(blocs) == 2 and min(map(len, blocs)) > 2:
            first, second = self._breaks_ranks(*blocs), self._breaks_ranks(*blocs[::-1])
            if abs(first - second) > _STANDARD_ERRORS:
                return [blocs[first < second]]
        clear = passed[0].distance <= 0.6 * passed[1].distance
        return blocs[:1] if clear else blocs

    def _breaks_ranks(self, bloc: Bloc, rivals: Bloc) -> float:
        """How much more often a member leaves its united fellows where the `rivals` disagree too.

        A copier who judges for themselves now and then leaves a wrong source, and a good annotator
        only slips at random. The excess is in standard errors.
        """
        inside, outside, leaves, opposed = self._counts(bloc), self._counts(rivals), [], []
        for own in (self._counts([member]) for member in bloc):
            fellows = inside - own
            united = (fellows.max(axis=1) == fellows.sum(axis=1)) & (fellows.sum(axis=1) > 1)
            items = united & own.any(axis=1) & outside.any(axis=1)
            leaves += list(own[items].argmax(axis=1) != fellows[items].argmax(axis=1))
            opposed += list(outside[items].argmax(axis=1) != fellows[items].argmax(axis=1))
        if len(set(leaves)) < 2 or len(set(opposed)) < 2:
            return 0.0
        return float(np.corrcoef(leaves, opposed)[0, 1] * len(leaves) ** 0.5)

    def _candidates(self) -> Iterator[_Candidate]:
        """The sets that stand apart in a tree of the annotators by their agreement."""
        tree = linkage(squareform(self._distances(), checks=False), "average")
        sets = [[int(each)] for each in self.compared]
        above = np.full(2 * len(sets), np.inf)
        for left, right, height, _ in tree:
            sets.append(sets[int(left)] + sets[int(right)])
            above[[int(left), int(right)]] = height
        for node, height in enumerate(tree[:, 2], len(self.compared)):
            distinct = above[node] > 1.1 * height + 0.02
            if height < _FARTHEST and distinct and len(sets[node]) < len(self.uses):
                yield _Candidate(sets[node], float(height))

    def _distances(self) -> Array:
        by_class = [self.votes[:, self.compared * self.classes + k] for k in range(self.classes)]
        voted = sum(by_class[1:], by_class[0])
        shared = (voted.T @ voted).toarray()
        agreed = sum((each.T @ each).toarray() for each in by_class)
        uses = self.uses[self.compared]
        sizes, is_rule = uses.sum(axis=1), (uses > 0).sum(axis=1) == 1
        by_chance = (uses / sizes[:, None]) @ (uses / sizes[:, None]).T
        distances = (1 - agreed / shared.clip(min=1)) / (1 - by_chance).clip(min=1e-9)
        distances[(shared < _FEWEST_SHARED) | is_rule | is_rule[:, None]] = 1
        overlap = agreed / (sizes + sizes[:, None] - agreed)
        same = is_rule & is_rule[:, None] & (overlap >= _SAME_RULE)
        return np.where(same, 1 - overlap, distances.clip(0, 1))

    def _are_rules(self, members: Bloc) -> bool:
        return bool((self.uses[members].sum(axis=0) > 0).sum() == 1)

    def _is_bloc(self, candidate: _Candidate) -> bool:
        members = candidate.members
        inside = self._counts(members)
        items = inside.sum(axis=1) > 1
        if len(self.uses) - len(members) == 1 and (self.gold >= 0).sum() < _FEWEST_SHARED:
            # One other annotator cannot outvote them, but people do not agree on every item.
            outside = pool(self.votes, self.classes).toarray() - inside
            agreed = (inside * outside).sum() / max(inside.sum(axis=1) @ outside.sum(axis=1), 1)
            return bool(candidate.distance <= _IDENTICAL and agreed < 1 - _ALIKE)
        apart, together = self._separately, _Fit(self, members)
        gains = (together.of_others([min(members)]) - apart.of_others(members))[items]
        if gains.sum() <= _STANDARD_ERRORS * max(gains.std() * len(gains) ** 0.5, 1):
            return False
        inside, posterior = inside[items], together.posterior[items]
        votes = inside.sum(axis=1)
        differ = np.mean(1 - (inside * (inside - 1)).sum(axis=1) / (votes * (votes - 1)))
        confusion = posterior.T @ (inside / votes[:, None])
        expected = 1 - (confusion**2).sum(axis=1) @ (1 / confusion.sum(axis=1)) / len(votes)
        return bool(differ < _MOST_DIFFERENCE * expected)

    @cached_property
    def _separately(self) -> "_Fit":
        return _Fit(self, [])

    def _counts(self, voters: Bloc | Array) -> Array:
        """Items x classes."""
        chosen = np.repeat(np.isin(np.arange(len(self.uses)), voters), self.classes)
        return pool(self.votes * chosen, self.classes).toarray()


class _Fit:
    """The Dawid-Skene model with one `bloc` counted once. Those not compared share a matrix."""

    def __init__(self, crowd: _Crowd, bloc: Bloc) -> None:
        self.classes, self.gold = crowd.classes, crowd.gold
        kept = np.setdiff1d(np.arange(len(crowd.uses)), sorted(bloc)[1:])
        self.voters, groups = np.unique(
            np.where(np.isin(kept, crowd.compared), kept, -1), return_inverse=True
        )
        votes = counted_once(crowd.votes, self.classes, [bloc] if bloc else [])
        self.votes = pool(votes, self.classes, groups)
        weights = np.ones(len(self.gold))
        self.model = dawid_skene(self.votes, self.classes, weights, gold=self.gold, tolerance=1e-3)
        self.posterior = with_known(self.model.posterior(self.votes), self.gold) + 1e-12

    def of_others(self, voters: Bloc) -> Array:
        """Each item's log chance of its gold and its other votes, given those of `voters`."""
        theirs = self.votes * np.repeat(np.isin(self.voters, voters), self.classes)
        joint = self.model.log_joint(self.votes)
        known = joint[np.arange(len(joint)), self.gold]
        whole = np.where(self.gold >= 0, known, logsumexp(joint, axis=1))
        return whole - logsumexp(self.model.log_joint(theirs), axis=1)
