"""The noise in several votes for each item, with its limits."""

import numpy as np
from scipy import sparse

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval
from labelnoise.methods.tabular.folds import stratified_folds
from labelnoise.methods.transition.dawid_skene import (
    VoteModel,
    dawid_skene,
    distinct_items,
    fit_to_gold,
    pool,
    pool_the_unknowable,
    with_known,
)
from labelnoise.methods.transition.noise_estimates import (
    NoiseEstimate,
    bootstrap,
    noise_rate,
    share_limits,
    widened,
)
from labelnoise.methods.transition.published import row_shares

ASSUMPTION = (
    "The lower limit holds if each item has one right class. The upper limit holds if on every "
    "item the right class is the likeliest vote."
)

_FEWEST_TRIPLES = _FEWEST_GOLD = 20
_VOTE_RESAMPLES = 50
# Distinct items x classes, past which refitting the votes would take minutes.
_MAX_RESAMPLED_CELLS = 1_000_000


def dissent(counts: sparse.csr_array) -> float:
    """An item has one right class, so at least the votes outside its plurality are wrong."""
    return float(1 - counts.max(axis=1).sum() / counts.sum())


def estimate_from_votes(
    votes: sparse.csr_array, classes: int, rng: np.random.Generator, gold: Array | None = None
) -> tuple[NoiseEstimate, Array]:
    """The noise if votes are independent given the clean class, and each item's posterior."""
    votes = pool_the_unknowable(votes, classes)
    gold = np.full(votes.shape[0], -1) if gold is None else gold
    first, pattern_of = distinct_items(votes, gold)
    patterns, gold = votes[first], gold[first]
    model = dawid_skene(patterns, classes, np.bincount(pattern_of), gold=gold)
    posterior = model.posterior(patterns)[pattern_of]
    counts, items = pool(votes, classes), votes.shape[0]
    if not _identify_t(counts):
        return _from_pairs(counts, model), posterior
    if len(gold) * classes > _MAX_RESAMPLED_CELLS:
        return _by_items(model, items), posterior

    def refit(rows: Array) -> tuple[Array, Array]:
        drawn, weights = np.unique(pattern_of[rows], return_counts=True)
        fitted = dawid_skene(patterns[drawn], classes, weights, model, gold[drawn], tolerance=1e-4)
        return fitted.T, fitted.prior

    labels_a_row = counts.sum() / items
    return bootstrap(refit, items, rng, labels_a_row, _VOTE_RESAMPLES), posterior


def overruled_by_gold(
    votes: sparse.csr_array, classes: int, gold: Array, consensus: Array, rng: np.random.Generator
) -> tuple[NoiseEstimate, Array] | None:
    """The noise and the posterior from the gold items alone, if they show the `consensus` wrong.

    A few gold items are outweighed in a fit to all the votes. Here each is predicted from the other
    gold items, and they win if that beats the consensus clearly, by McNemar's test.
    """
    known = np.flatnonzero(gold >= 0)
    if len(known) < _FEWEST_GOLD:
        return None
    votes, guesses = pool_the_unknowable(votes, classes), np.empty_like(known)
    for fold in stratified_folds(gold[known], 10, rng):
        model = fit_to_gold(votes[known[~fold]], classes, gold[known[~fold]])
        guesses[fold] = model.posterior(votes[known[fold]]).argmax(axis=1)
    lead = (guesses == gold[known]).astype(int) - (consensus[known].argmax(axis=1) == gold[known])
    if lead.sum() <= 2 * np.abs(lead).sum() ** 0.5:
        return None
    posterior = fit_to_gold(votes[known], classes, gold[known]).posterior(votes)
    joint = (pool(votes, classes).T @ with_known(posterior, gold)).T
    counted = VoteModel(row_shares(joint), joint.sum(axis=1) / joint.sum(), model.by_annotator)
    return _by_items(counted, len(known)), posterior


def allow_for_gold(noise: NoiseEstimate, counts: sparse.csr_array, gold: Array) -> NoiseEstimate:
    """Wider limits, if the votes on gold items are wrong more often than `noise` allows.

    Gold items need not stand for the others, but they can show that a condition is broken.
    """
    known = np.flatnonzero(gold >= 0)
    if len(known) < _FEWEST_GOLD:
        return noise
    of_class = np.eye(len(noise.T))[gold[known]]
    joint = (counts[known].T @ of_class).T
    rate = 1 - joint.trace() / joint.sum()
    if rate <= noise.rate.high:
        return noise
    most = float(share_limits(rate, len(known))[1])
    return widened(noise, noise.rate.low, most, row_shares(joint), of_class.sum(axis=0))


def allow_for_shared_errors(independent: NoiseEstimate, counts: sparse.csr_array) -> NoiseEstimate:
    """Limits that hold when people err together, as they do on hard items.

    A vote for class k has the chance p[k]. If the right class is the likeliest, a vote is wrong
    with the chance 1 - max p, which is at most 1 - Σ p², the chance that two votes differ.
    """
    several = counts[counts.sum(axis=1) > 1]
    votes = several.sum(axis=1)
    differ = np.average(_pair_disagreements(several), weights=votes)
    most = float(share_limits(differ, votes.sum() ** 2 / (votes**2).sum())[1])
    partners = sparse.diags_array(1 / (votes - 1)) @ several
    pairs = (several.T @ partners).toarray() - np.diag(partners.sum(axis=0))
    least = independent.rate.low if independent.unidentified else dissent(counts)
    return widened(
        independent, least, most, row_shares(pairs.clip(min=0)), len(votes) * independent.prior
    )


def _pair_disagreements(counts: sparse.csr_array) -> Array:
    """For each item with several votes, the share of its pairs of votes that differ."""
    votes = counts.sum(axis=1)
    agreeing = counts.power(2).sum(axis=1) - votes
    return 1 - agreeing[votes > 1] / (votes * (votes - 1))[votes > 1]


def _identify_t(counts: sparse.csr_array) -> bool:
    """It takes three votes on an item, and votes that agree more often than chance has them."""
    if (counts.sum(axis=1) >= 3).sum() < _FEWEST_TRIPLES:
        return False
    differ = _pair_disagreements(counts)
    by_chance = 1 - ((counts.sum(axis=0) / counts.sum()) ** 2).sum()
    return bool(by_chance - differ.mean() > 3 * differ.std() / len(differ) ** 0.5)


def _by_items(model: VoteModel, items: int) -> NoiseEstimate:
    """Limits that count all the votes on an item as one trial."""
    rate = noise_rate(model.T, model.prior)
    least, most = map(float, share_limits(rate, items))
    # Rounded so that most of the many entries share their limits.
    low, high = share_limits(model.T.round(3), np.ceil(items * model.prior[:, None]))
    limits = np.minimum(low, model.T), np.maximum(high, model.T)
    return NoiseEstimate(model.T, *limits, model.prior, Interval(rate, least, most))


def _from_pairs(counts: sparse.csr_array, model: VoteModel) -> NoiseEstimate:
    """Two votes differ at least as often as one is wrong, and at most twice as often."""
    differ = _pair_disagreements(counts)
    least, most = share_limits(differ.mean(), len(differ))
    rate = noise_rate(model.T, model.prior)
    return NoiseEstimate(
        model.T,
        np.zeros_like(model.T),
        np.ones_like(model.T),
        model.prior,
        Interval.around(rate, float(least) / 2, float(most)),
        unidentified=tuple(range(len(model.T))),
    )
