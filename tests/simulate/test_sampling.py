import numpy as np
import pytest
from hypothesis import given
from scipy.stats import chisquare

from labelnoise import corrupt, load_world, sample
from labelnoise.strategies import transition_matrices

T = np.array([[0.9, 0.1, 0], [0.3, 0.7 - 1e-4, 1e-4], [0, 0, 1]])


def assert_drawn_from(counts, probabilities):
    possible = probabilities > 0
    assert not counts[~possible].any()
    if possible.sum() > 1:
        assert chisquare(counts[possible], probabilities[possible] * counts.sum()).pvalue > 1e-5


@given(transition_matrices(exact=False))
def test_corrupt_follows_the_rows_of_t(T):
    labels = np.repeat(np.arange(len(T)), 4000)
    noisy = corrupt(labels, T, seed=0)
    for clean, row in enumerate(T):
        assert_drawn_from(np.bincount(noisy[labels == clean], minlength=len(T)), row)


def test_an_outcome_smaller_than_a_table_cell_is_drawn_at_its_rate():
    assert_drawn_from(np.bincount(corrupt(np.ones(4_000_000, int), T, seed=0)), T[1])


def test_tiny_batches_are_independent_draws_and_not_fixed_counts():
    rng = np.random.default_rng(0)
    flips = [corrupt([0, 0], T, rng).sum() for _ in range(3000)]
    assert_drawn_from(np.bincount(flips), np.array([0.81, 0.18, 0.01]))


def test_each_example_may_have_its_own_matrix():
    keep, flip = np.eye(2), np.eye(2)[::-1]
    assert corrupt([0, 0, 1], [keep, flip, flip], seed=0).tolist() == [0, 1, 0]
    with pytest.raises(ValueError, match="2 matrices for 3 labels"):
        corrupt([0, 0, 1], [keep, flip])


def test_corrupt_is_seeded_and_touches_no_global_state_or_input():
    labels, before = np.zeros(100, int), np.random.get_state()[1].copy()  # noqa: NPY002
    assert (corrupt(labels, T, seed=1) == corrupt(labels, T, seed=1)).all()
    assert (corrupt(labels, T, seed=1) != corrupt(labels, T, seed=2)).any()
    assert not labels.any()
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002
    assert corrupt([], T).shape == (0,)


def test_draws_from_a_world_follow_its_joint_distribution():
    world = load_world("instance-dependent").in_floats()
    draws, counts = sample(world, 200_001, seed=0), np.zeros(world.T.shape)
    np.add.at(counts, (draws.x, draws.clean, draws.noisy), 1)
    assert_drawn_from(counts, np.einsum("x,xk,xkj->xkj", world.weights, world.eta, world.T))
