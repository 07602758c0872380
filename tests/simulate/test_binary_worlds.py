import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import kstest, truncnorm

from labelnoise import binary_world, boundary_rates, cluster_rates, corrupt, xia_matrices
from labelnoise.theory.transition import as_transition


def eta(x):
    return expit(2 * x[:, 0])


@pytest.mark.parametrize(
    "rho",
    [boundary_rates(eta), cluster_rates([[-1], [2]], [0.1, 0.4]), lambda x: expit(x[:, 0]) / 2],
)
def test_both_labels_flip_at_the_inputs_own_rate(rho):
    draws = binary_world(eta, rho).sample(100_000, seed=0)
    surprise = (draws.noisy != draws.clean) - rho(draws.x)
    for part in (draws.clean == 0, draws.clean == 1, abs(draws.x[:, 0]) < 0.3, draws.x[:, 0] > 1):
        assert abs(surprise[part].mean()) < 4 * surprise[part].std() / np.sqrt(part.sum())


def test_the_built_in_rates_have_their_shapes():
    x = np.array([[0.0], [1.0], [-1.0]])
    assert boundary_rates(eta, peak=0.4, width=2)(x) == pytest.approx([0.4, 0.4 / np.e, 0.4 / np.e])
    assert cluster_rates([[-1], [2]], [0.1, 0.4])(x).tolist() == [0.1, 0.4, 0.1]


def test_xias_rates_are_a_truncated_normal():
    T = as_transition(xia_matrices(np.random.default_rng(0).random((5000, 2, 2)), 4, 0.1, seed=0))
    assert kstest(1 - T[:, 2, 2], truncnorm(-1, 9, loc=0.1, scale=0.1).cdf).pvalue > 1e-4


def test_xias_two_class_flips_are_unrelated_to_the_features():
    x, clean = np.random.default_rng(0).standard_normal((50_000, 3)), np.zeros(50_000, int)
    flipped = corrupt(clean, xia_matrices(x, 2, 0.28, seed=1), seed=2)
    assert np.abs(np.corrcoef(flipped, np.hstack([x, abs(x)]).T)[0, 1:]).max() < 4 / np.sqrt(len(x))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: binary_world(eta, lambda x: x[:, 0] + 5), r"rho\(x\).*from 0 to 1"),
        (lambda: binary_world(lambda x: expit(x), eta), r"eta\(x\) has shape"),
        (lambda: boundary_rates(eta, peak=45), "peak is 45"),
        (lambda: cluster_rates([[0], [1]], [0.1]), "2 numbers"),
        (lambda: xia_matrices([[0.0]], 2, 28), "rate is 28"),
    ],
)
def test_bad_input_is_refused(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()
