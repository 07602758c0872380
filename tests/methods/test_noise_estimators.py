import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from labelnoise import corrupt
from labelnoise.methods.transition.anchor_sets import estimate_from_anchor_sets, find_anchor_sets
from labelnoise.methods.transition.dawid_skene import VoteModel, dawid_skene, distinct_items, tally
from labelnoise.methods.transition.noise_estimates import (
    at_rate,
    bootstrap,
    clean_shares,
    noise_rate,
)
from labelnoise.methods.transition.published import (
    confident_joint,
    confusion_rates,
    dual_t,
    row_shares,
)
from labelnoise.theory.transition import symmetric_matrix

LOPSIDED = np.array([[0.9, 0.1], [0.3, 0.7]])


def gaussians(T, distance, rows, rng):
    """The exact noisy posterior, and noisy labels, for unit Gaussians this far apart."""
    clean, scale = rng.integers(len(T), size=rows), distance / 2**0.5
    x = rng.standard_normal((rows, len(T))) + scale * np.eye(len(T))[clean]
    return softmax(scale * x, axis=1) @ T, corrupt(clean, T, rng)


def estimate(probabilities, labels):
    return estimate_from_anchor_sets(
        find_anchor_sets(probabilities, labels, np.random.default_rng(0)), labels
    )


@pytest.mark.parametrize(
    ("classes", "distance", "rows"), [(2, 1, 500), (2, 1, 50_000), (2, 2, 50_000), (10, 2.5, 5000)]
)
def test_overlap_is_not_read_as_noise_although_the_confident_joint_reads_it_so(
    classes, distance, rows
):
    probabilities, labels = gaussians(np.eye(classes), distance, rows, np.random.default_rng(1))
    assert estimate(probabilities, labels).rate.low == 0
    assert row_shares(confident_joint(probabilities, labels)).diagonal().mean() < 0.95


def test_flips_on_separable_classes_are_measured_with_a_tight_interval():
    found = estimate(*gaussians(symmetric_matrix(3, 0.2), 10, 6000, np.random.default_rng(1))).rate
    error = (0.2 * 0.8 / 6000) ** 0.5
    assert found.estimate == pytest.approx(0.2, abs=3 * error)
    assert found.high - found.low < 6 * error


def test_lopsided_noise_is_found_the_right_way_round_despite_overlap():
    found = estimate(*gaussians(LOPSIDED, 2, 50_000, np.random.default_rng(1)))
    assert (np.abs(found.T - LOPSIDED) < 0.75 * (found.high - found.low)).all()
    assert found.high[0, 1] < 0.2 < found.low[1, 0]


def test_intervals_cover_and_would_not_cover_another_rate():
    rng = np.random.default_rng(1)
    rates = [estimate(*gaussians(LOPSIDED, 3, 2000, rng)).rate for _ in range(50)]

    def covered(rate):
        return np.mean([each.covers(rate) for each in rates])

    assert covered(0.2) >= 0.9
    assert covered(0.26) < 0.5
    assert covered(0.12) < 0.5


def test_only_the_ranks_matter():
    probabilities, labels = gaussians(symmetric_matrix(2, 0.2), 4, 2000, np.random.default_rng(1))
    sharpened = softmax(5 * np.log(probabilities), axis=1)
    assert pytest.approx(estimate(probabilities, labels).T) == estimate(sharpened, labels).T


def test_tied_scores_in_a_file_sorted_by_label_do_not_bias_the_estimate():
    clean = np.arange(4000) % 2
    labels = corrupt(clean, LOPSIDED, seed=1)
    order = np.argsort(labels)
    assert np.abs(estimate(LOPSIDED[clean][order], labels[order]).T - LOPSIDED).max() < 0.035


def test_a_useless_model_identifies_nothing():
    rng = np.random.default_rng(1)
    found = estimate(rng.dirichlet([1, 1], 3000), rng.integers(2, size=3000))
    assert found.unidentified == (0, 1)
    assert found.rate.low == 0
    assert found.rate.high > 0.45


def test_a_class_inside_a_broader_one_is_not_called_noise():
    rng = np.random.default_rng(1)
    labels = rng.integers(2, size=20_000)
    x = rng.standard_normal(20_000) * (1 + 2 * labels)
    found = estimate(
        softmax(np.column_stack([-(x**2) / 2, -(x**2) / 18 - np.log(3)]), axis=1), labels
    )
    assert found.nested
    assert found.rate.low == found.low[0, 1] == 0


def test_the_confident_joint_matches_a_worked_example_and_cleanlab():
    second = np.array([0.1, 0.2, 0.9, 0.4, 0.8, 0.9, 0.7, 0.1])
    counts = confident_joint(np.column_stack([1 - second, second]), np.arange(8) // 4)
    assert counts.tolist() == [[3, 1], [1, 3]]
    count = pytest.importorskip("cleanlab.count")
    probabilities, labels = gaussians(LOPSIDED, 2, 1000, np.random.default_rng(1))
    theirs = count.compute_confident_joint(labels, probabilities).T
    assert confident_joint(probabilities, labels) == pytest.approx(theirs, abs=1)


def test_dual_t_multiplies_its_two_steps_in_order():
    clean = np.arange(200) % 2
    labels = np.where(np.arange(200) % 4 == 0, 1, clean)
    assert dual_t(LOPSIDED[clean], labels) == pytest.approx(LOPSIDED @ [[0.5, 0.5], [0, 1]])


def test_a_vote_is_weighed_against_the_class_shares_by_bayes_rule():
    model = VoteModel(LOPSIDED, np.array([0.9, 0.1]), LOPSIDED[None])
    one_vote_for_1 = tally(np.array([0]), np.array([0]), np.array([1]), classes=2)
    assert model.posterior(one_vote_for_1)[0] == pytest.approx([0.09 / 0.16, 0.07 / 0.16])


def test_evening_out_chance_brings_t_closer_and_keeps_its_rows_distributions():
    T = symmetric_matrix(8, 0.3)
    probabilities, labels = gaussians(T, 10, 1600, np.random.default_rng(0))
    anchor_sets = find_anchor_sets(probabilities, labels, np.random.default_rng(0))
    counted = np.array([each.row for each in anchor_sets])
    evened = estimate_from_anchor_sets(anchor_sets, labels).T
    assert evened.sum(axis=1) == pytest.approx(np.ones(8))
    assert evened.diagonal() == pytest.approx(counted.diagonal())
    assert np.abs(evened - T).sum() < np.abs(counted - T).sum()


def test_dawid_skene_tells_annotators_apart():
    rng = np.random.default_rng(1)
    clean, annotators = (
        rng.integers(2, size=20_000),
        [LOPSIDED, symmetric_matrix(2, 0.05), symmetric_matrix(2, 0.2)],
    )
    labels = np.concatenate([corrupt(clean, T, rng) for T in annotators])
    who, items = np.divmod(np.arange(60_000), 20_000)
    votes = tally(items, who, labels, 2)
    first, pattern_of = distinct_items(votes, gold=np.full(20_000, -1))
    patterns = votes[first]
    assert patterns.shape[0] == 8
    model = dawid_skene(patterns, 2, np.bincount(pattern_of))
    assert model.by_annotator == pytest.approx(np.array(annotators), abs=0.02)


@pytest.mark.parametrize("rows", [4000, 400_000])
def test_the_bootstrap_gives_a_counted_share_its_known_margin_with_full_or_small_resamples(rows):
    clean = np.arange(rows) % 2
    labels = corrupt(clean, symmetric_matrix(2, 0.2), seed=1)
    found = bootstrap(
        lambda drawn: (confusion_rates(clean[drawn], labels[drawn], 2), np.array([0.5, 0.5])),
        rows,
        np.random.default_rng(0),
        labels_a_row=10,
    )
    assert found.rate.high - found.rate.low == pytest.approx(
        2 * 1.96 * (0.16 / rows) ** 0.5, rel=0.22
    )


def test_clean_shares_undo_the_noise():
    assert clean_shares(LOPSIDED, np.array([0.2, 0.8]) @ LOPSIDED) == pytest.approx(
        [0.2, 0.8], abs=1e-5
    )


@given(st.floats(0, 1), st.sampled_from([LOPSIDED, np.eye(2), np.array([[0.1, 0.9], [0, 1]])]))
def test_at_rate_gives_a_transition_matrix_with_that_rate(rate, T):
    prior = np.array([0.3, 0.7])
    changed = at_rate(T, prior, rate)
    assert noise_rate(changed, prior) == pytest.approx(rate, abs=1e-9)
    assert changed.sum(axis=1) == pytest.approx(1)
    assert changed.min() > -1e-12
