import json
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import xlogy

from labelnoise import World, annotators_needed, exact_bridge, load_world, predict
from labelnoise.simulate.fit import fit_forward
from labelnoise.strategies import worlds
from labelnoise.theory.bridge import _forward_fit

BINARY = World([1], [[0.7, 0.3]], [[0.6, 0.4], [0.1, 0.9]])


@given(worlds(exact=False))
@pytest.mark.parametrize("scheme", ["pairs", "annotators"])
def test_one_label_is_the_overfitted_theorem(scheme, world):
    point, predicted = exact_bridge(world, 1, scheme), predict(world)
    nc, fc = predicted.overfitted.nc, predicted.overfitted.fc
    assert (
        point.nc_accuracy,
        point.nc_ece,
        point.fc_accuracy,
        point.fc_ece,
        point.information,
    ) == pytest.approx(
        (nc.accuracy, nc.ece, fc.accuracy, fc.ece, predicted.information.noisy), abs=1e-9
    )


def test_many_pairs_approach_the_ideal_theorem():
    point, ideal = exact_bridge(BINARY, 3000), predict(BINARY).ideal
    assert (point.nc_accuracy, point.fc_accuracy, point.nc_ece) == pytest.approx(
        (ideal.nc.accuracy, ideal.fc.accuracy, ideal.nc.ece), abs=1e-3
    )
    assert point.fc_ece < exact_bridge(BINARY, 300).fc_ece / 3


def test_three_pairs_match_a_sum_over_every_sequence():
    eta, T, right = BINARY.eta[0], BINARY.T[0], np.zeros(2)
    for clean, noisy in product(product((0, 1), repeat=3), repeat=2):
        chance = np.prod([eta[y] * T[y, label] for y, label in zip(clean, noisy, strict=True)])
        ones = np.mean(noisy)
        right += chance * (
            np.array([ones > 0.5, (ones - T[0, 1]) / (T[1, 1] - T[0, 1]) > 0.5]) == clean[0]
        )
    point = exact_bridge(BINARY, 3)
    assert (point.nc_accuracy, point.fc_accuracy) == pytest.approx(right)


def test_the_two_solvers_reach_the_same_risk_on_nearly_sparse_matrices():
    rng = np.random.default_rng(0)
    for _ in range(300):
        T, counts = (
            rng.dirichlet(np.full(6, 0.03), 6),
            rng.multinomial(30, rng.dirichlet(np.ones(6))),
        )
        T = (T + 1e-40) / (T + 1e-40).sum(axis=1, keepdims=True)
        ours, theirs = _forward_fit(T, counts), fit_forward(counts[None], T)[0]
        assert xlogy(counts, ours @ T).sum() == pytest.approx(
            xlogy(counts, theirs @ T).sum(), abs=1e-6
        )


def test_the_annotators_needed_are_the_fewest_that_reach_the_share():
    world = load_world("symmetric")
    needed, whole = annotators_needed(world, about="hypothesis"), predict(world).information.clean
    fewer, enough = (exact_bridge(world, n, "annotators").information for n in (needed - 1, needed))
    assert fewer < 0.95 * whole <= enough


def test_annotators_needed_at_the_extremes():
    assert annotators_needed(BINARY.with_noise(np.eye(2))) == 1
    assert annotators_needed(World([1], [[0.5, 0.3, 0.2]], np.full((3, 3), 1 / 3))) is None


def test_a_long_sum_is_refused_and_a_singular_fit_is_undefined():
    with pytest.raises(ValueError, match="Use simulate_bridge"):
        exact_bridge(load_world("symmetric"), 10**6)
    assert exact_bridge(BINARY.with_noise(np.full((2, 2), 0.5)), 2).fc_accuracy is None


@given(worlds(exact=False, max_classes=3), st.integers(1, 3))
def test_another_annotator_adds_information_up_to_the_clean_labels(world, labels):
    fewer, more = (exact_bridge(world, n, "annotators").information for n in (labels, labels + 1))
    assert fewer - 1e-9 <= more <= predict(world).information.clean + 1e-9


def test_the_default_trials_fall_with_the_classes_and_then_must_be_given(cli, tmp_path):
    def bridge(classes, *options):
        T = (np.eye(classes) + 1 / classes) / 2
        world = {"weights": [1], "eta": T[:1].tolist(), "T": T.tolist()}
        (tmp_path / "world.json").write_text(json.dumps(world))
        return cli("bridge", tmp_path / "world.json", "-n", 3, "--json", *options)

    assert bridge(30).json["trials"] == 555
    assert "set --trials" in bridge(101).err
    assert bridge(101, "--trials", 2).json["trials"] == 2
