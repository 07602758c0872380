from fractions import Fraction

import numpy as np
import pytest

from labelnoise import inject_noise, noise_matrix
from labelnoise.simulate.noise import NOISES
from labelnoise.theory.memorization import overfitted_map
from labelnoise.theory.transition import SingularTransitionWarning, as_transition


@pytest.mark.parametrize("name", NOISES)
def test_every_noise_is_a_transition_matrix_and_realizes_its_expected_rate(name):
    classes, count = 100 if "cifar100" in name else 10, 50_000
    as_transition(noise_matrix(f"{name}:0.3", classes, seed=0))
    noisy = inject_noise(np.arange(count) % classes, f"{name}:0.3", classes, seed=0)
    assert noisy.nominal_rate == 0.3
    assert noisy.realized_rate == pytest.approx(noisy.expected_rate, abs=4 * np.sqrt(0.25 / count))


def test_the_two_conventions_for_half_noise():
    assert noise_matrix("symmetric:0.5", 10)[0, 0] == Fraction(1, 2)
    assert noise_matrix("uniform:0.5", 10)[0, 0] == Fraction(11, 20)


def test_pair_flips_go_where_they_should():
    assert noise_matrix("cifar10-pairs:1", 10).argmax(axis=1).tolist() == [
        0,
        1,
        0,
        5,
        7,
        3,
        6,
        7,
        8,
        1,
    ]
    assert noise_matrix("cifar100-superclasses:1", 100)[0].argmax() == 51
    assert noise_matrix("cifar100-blocks:1", 100)[[0, 4]].argmax(axis=1).tolist() == [1, 0]


def test_the_fifty_groups_differ_and_are_diagonally_dominant():
    matrices = noise_matrix("grouped:0.4", 10, seed=0)
    assert len(np.unique(matrices, axis=0)) == 50
    assert np.diagonal(matrices, axis1=1, axis2=2).min() > 0.5


def test_outvoted_noise_moves_the_maxima_of_odd_columns():
    assert overfitted_map(noise_matrix("outvoted:0.6", 10)).tolist() == [
        0,
        0,
        2,
        2,
        4,
        4,
        6,
        6,
        8,
        8,
    ]


def test_each_example_is_corrupted_by_its_groups_matrix():
    stack = [np.eye(2), np.eye(2)[::-1]]
    assert inject_noise([0, 0, 1], stack, 2, groups=[1, 0, 1]).labels.tolist() == [1, 0, 0]
    assert inject_noise([0, 0], stack, 2, repeats=3).labels.tolist() == [[0] * 3, [1] * 3]


@pytest.mark.parametrize("noise", ["symmetric:0.9", "cifar10-pairs:0.5"])
def test_a_singular_noise_warns(noise):
    with pytest.warns(SingularTransitionWarning, match="singular"):
        inject_noise(np.arange(10), noise, 10)


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        ("asymmetric:0.4", "cifar10-pairs"),
        ("symmetric", "rate.*missing"),
        ("symmetric:50", "write 50% as symmetric:0.5"),
        ("symmetric:nan", "must be a number"),
        ("cifar100-blocks:0.4", "for 100 classes"),
        ("grouped:0.5", "below 0.5"),
    ],
)
def test_a_bad_noise_is_refused(noise, message):
    with pytest.raises(ValueError, match=message):
        noise_matrix(noise, 10)
