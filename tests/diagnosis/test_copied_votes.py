"""Annotators who copy count once, and gold can overrule a crowd."""

import numpy as np
import pandas as pd
import pytest

from labelnoise import corrupt, diagnose_votes
from labelnoise.methods.transition.blocs import find_blocs
from labelnoise.methods.transition.dawid_skene import tally
from labelnoise.theory.transition import symmetric_matrix

CLEAN = np.random.default_rng(1).integers(3, size=1200)
NO_GOLD = np.full(1200, -1)


def honest(rng, count, rate):
    return [corrupt(CLEAN, symmetric_matrix(3, rate), rng) for _ in range(count)]


def copying(rng, count, loyalty=1):
    (source,), own = honest(rng, 1, 0.3), honest(rng, count, 0.3)
    return [np.where(rng.random(1200) < loyalty, source, each) for each in own]


def blocs(columns, gold=NO_GOLD):
    votes = np.transpose(columns)
    items, annotators = np.nonzero(votes >= 0)
    return find_blocs(tally(items, annotators, votes[items, annotators], 3), 3, gold)


def test_copies_are_named_and_the_good_annotators_decide():
    rng = np.random.default_rng(0)
    columns = honest(rng, 3, 0.1) + copying(rng, 4)
    found = diagnose_votes(pd.DataFrame(np.transpose(columns), columns=list("abcwxyz")))
    # The three alone are right at least when two of them are.
    assert np.mean(found.labels["best"].astype(int) == CLEAN) > 0.972 - 3 * (0.027 / 1200) ** 0.5
    assert "'w', 'x', 'y', 'z' agree far beyond" in " ".join(found.notes)
    assert found.annotators[3].counts_with == ("x", "y", "z")
    for each, votes in zip(found.annotators, columns, strict=True):
        assert each.error_rate.covers(np.mean(votes != CLEAN))


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda rng: honest(rng, 3, 0.01) + honest(rng, 2, 0.35), []),
        (lambda rng: honest(rng, 8, 0.25), []),
        (lambda rng: honest(rng, 3, 0.1) + copying(rng, 3, 0.8), [[3, 4, 5]]),
        (lambda rng: honest(rng, 3, 0.2) + copying(rng, 2) + copying(rng, 2), [[3, 4], [5, 6]]),
        (lambda rng: honest(rng, 1, 0.1) + copying(rng, 2), [[1, 2]]),
    ],
    ids=["experts", "equals", "partial copies", "two sources", "one outsider"],
)
def test_only_agreement_beyond_the_class_makes_a_bloc(make, expected):
    assert blocs(make(np.random.default_rng(0))) == expected


def test_gold_tells_flawless_experts_from_copiers():
    rng = np.random.default_rng(0)
    gold = np.where(np.arange(1200) < 100, CLEAN, -1)
    assert blocs([CLEAN] * 3 + copying(rng, 3, 0.9), gold) == [[3, 4, 5]]


def test_rules_that_fire_on_the_same_items_are_one_rule():
    rng, names = np.random.default_rng(0), np.array([0, 0, 1, 1, 2, 2])
    fires = rng.random((6, 1200)) < np.where(names[:, None] == CLEAN, 0.6, 0.08)
    rules = list(np.where(fires, names[:, None], -1))
    assert blocs([*rules, rules[2]]) == [[2, 6]]


def test_gold_overrules_a_majority_that_misread_the_task():
    rng = np.random.default_rng(0)
    misled = [(each + 1) % 3 for each in honest(rng, 4, 0.1)]
    votes = pd.DataFrame(np.transpose(honest(rng, 2, 0.1) + misled))
    found = diagnose_votes(votes.assign(gold=pd.Series(CLEAN[:60])), layout="wide")
    assert np.mean(found.labels["best"].astype(int) == CLEAN) > 0.972
    assert found.noise_rate.covers(np.mean(votes.to_numpy() != CLEAN[:, None]))
