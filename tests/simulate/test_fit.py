import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelnoise.simulate.fit import fit_forward, fit_uncorrected
from labelnoise.strategies import transition_matrices


@given(transition_matrices(exact=False), st.sampled_from([1, 2, 5, 100, 10**9]))
def test_no_direction_improves_the_fit(T, labels):
    rng = np.random.default_rng(0)
    counts = rng.multinomial(labels, (rng.dirichlet(np.full(len(T), 0.3), 20) @ T).clip(0, 1))
    fits = fit_forward(counts, T)
    assert fits.min() >= 0
    assert fits.sum(axis=1) == pytest.approx(1)
    ratios = np.divide(counts / labels, fits @ T, out=np.zeros(counts.shape), where=counts > 0)
    assert (ratios @ T.T).max() <= 1 + 1e-9


def test_repeated_labels_give_a_minimizer_inside_the_simplex():
    assert fit_forward(np.array([[2, 1]]), np.array([[0.75, 0.25], [0.25, 0.75]]))[
        0
    ] == pytest.approx([5 / 6, 1 / 6])


def test_without_noise_the_forward_fit_is_the_uncorrected_one():
    counts = np.array([[3, 0, 1], [0, 0, 0], [0, 7, 0]])
    assert fit_forward(counts, np.eye(3)) == pytest.approx(fit_uncorrected(counts), abs=1e-9)
