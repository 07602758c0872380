import math

import numpy as np
import pytest
from scipy import stats
from sklearn.utils.estimator_checks import check_estimator

from labelnoise import AutoencoderDifficulty, KMeansDifficulty, flip_rates, vote_difficulty
from labelnoise.methods.ndx.links import LINKS

Z = np.linspace(-4, 0, 9)


def two_clusters():
    X = np.random.default_rng(0).normal(size=(400, 2))
    return X + np.repeat([[-10, 0], [10, 0]], 200, axis=0)


def near_a_plane():
    rng = np.random.default_rng(0)
    return rng.normal(size=(300, 2)) @ rng.normal(size=(2, 8))


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ("logistic", stats.logistic(0.5, 1 / 3).cdf(Z)),
        ("exponential", stats.expon(scale=3).pdf(0.5 - Z)),
        ("gaussian", stats.norm(0.5, 1 / 3).cdf(Z)),
    ],
)
def test_links_are_the_named_distributions_and_increase(link, expected):
    rates = flip_rates(Z, link, beta=3, shift=0.5)
    assert rates == pytest.approx(expected, rel=1e-9, abs=0)
    assert (np.diff(rates) > 0).all()


def test_a_mean_rate_of_a_half_or_more_is_reported():
    with pytest.warns(UserWarning, match="mean flip rate is 0.500"):
        flip_rates([0, 0])
    errors = KMeansDifficulty(random_state=0).fit(two_clusters()).measure(two_clusters())
    with pytest.warns(UserWarning, match="below 1/2"):
        flip_rates(errors)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("link", LINKS)
def test_a_fitted_difficulty_needs_no_shift_under_any_link(link):
    X = two_clusters()
    rates = flip_rates(KMeansDifficulty(random_state=0).fit(X).difficulty(X), link)
    assert 0 <= rates.min() < rates.mean() < rates.max() <= 0.5


def test_kmeans_measures_the_distance_to_the_nearest_centre():
    X = two_clusters()
    model, points = KMeansDifficulty(random_state=0).fit(X), [[10, 0], [-10, 1], [0, 0]]
    # A centre is the mean of 200 unit normals.
    assert model.measure(points) == pytest.approx([0, 1, 10], abs=4 / math.sqrt(200))
    assert (np.diff(model.difficulty(points)) > 0).all()
    inverted = KMeansDifficulty(invert=True, random_state=0).fit(X)
    assert (np.diff(inverted.difficulty(points)) < 0).all()


def test_the_scale_of_a_difficulty_ignores_units_and_survives_identical_rows():
    X = two_clusters()
    z, rescaled = (KMeansDifficulty(random_state=0).fit(x).difficulty(x) for x in (X, 1000 * X))
    assert rescaled == pytest.approx(z)
    assert (np.median(z), np.mean(z == 0)) == pytest.approx((-1, 0.05))
    assert KMeansDifficulty(1).fit(np.ones((5, 2))).difficulty([[1, 1]]).tolist() == [0]


def test_the_autoencoder_finds_inputs_off_the_data_hard():
    X = near_a_plane()
    model = AutoencoderDifficulty(random_state=0).fit(X)
    assert model.measure(X).mean() < 0.05 * X.var(axis=0).sum()
    off_the_plane = np.random.default_rng(1).normal(size=(50, 8)) * X.std(axis=0)
    assert (model.difficulty(off_the_plane) == 0).all()


def test_the_code_is_sparse_because_of_the_penalty_and_keeps_the_information():
    X = near_a_plane()
    sparse, dense = (
        AutoencoderDifficulty(12, penalty=penalty, random_state=0).fit_transform(X)
        for penalty in (1, 0)
    )
    assert sparse.shape == (300, 12)
    assert sparse.mean() < 0.15 < 0.3 < dense.mean()
    residuals = np.linalg.lstsq(np.c_[sparse, np.ones(300)], X)[1]
    assert residuals.sum() < 0.05 * 300 * X.var(axis=0).sum()


def test_votes_give_minus_the_divergence_from_an_even_split():
    votes = np.array([[1, 1, 1, 0], [1, 1, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0]])
    expected = [-stats.entropy([share, 1 - share], [0.5, 0.5]) for share in (1, 0.75, 0.5, 0)]
    assert vote_difficulty(votes) == pytest.approx(expected)
    assert vote_difficulty(3.5 * votes - 1) == pytest.approx(expected)


@pytest.mark.parametrize("model", [KMeansDifficulty(), AutoencoderDifficulty(epochs=2)], ids=repr)
def test_difficulties_are_scikit_learn_estimators(model):
    results = check_estimator(model, on_skip=None, on_fail=None)
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: flip_rates([1.0], "exponential"), "Set shift"),
        (lambda: flip_rates(Z, "exponential", beta=0.5), "at least 1"),
        (lambda: flip_rates(Z, "probit"), "'gaussian' or a function"),
        (lambda: flip_rates([np.nan]), "holds nan"),
        (lambda: flip_rates([]), "holds nothing"),
        (lambda: vote_difficulty([1, 0]), "members x N"),
        (lambda: vote_difficulty([[1], [np.nan]]), "must vote"),
        (lambda: KMeansDifficulty(0).fit(two_clusters()), "n_clusters is 0"),
        (lambda: KMeansDifficulty().difficulty(two_clusters()), "not fitted"),
        (lambda: AutoencoderDifficulty(activation=1).fit(two_clusters()), "below 1"),
    ],
)
def test_bad_arguments_are_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
