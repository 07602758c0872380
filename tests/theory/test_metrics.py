import numpy as np
import pytest
import torch

from labelnoise import ece, positive_class_ece
from labelnoise.theory.metrics import ece_floor, mutual_information


def test_a_confidence_of_one_shares_the_last_bin():
    assert ece([[0.92, 0.08]] * 3 + [[1.0, 0.0]], [0, 0, 0, 1], bins=10) == pytest.approx(0.19)


def test_the_two_meanings_of_binary_ece_have_two_names():
    assert ece([0.2, 0.8], [1, 1], bins=10) == pytest.approx(0.3)
    assert positive_class_ece([0.2, 0.8], [1, 1], bins=10) == pytest.approx(0.5)


def test_separate_bins_do_not_cancel():
    assert ece([[0.6, 0.4], [0.9, 0.1]], [0, 1]) == pytest.approx((0.4 + 0.9) / 2)
    assert ece([[0.6, 0.4], [0.9, 0.1]], [0, 1], bins=1) == pytest.approx(0.25)


def test_a_calibrated_model_scores_its_sampling_floor():
    rng = np.random.default_rng(0)
    p = rng.random(1000)
    scores = np.array([ece(p, rng.random(1000) < p) for _ in range(300)])
    error = scores.std() / np.sqrt(len(scores))
    assert scores.mean() == pytest.approx(ece_floor(np.maximum(p, 1 - p)), abs=4 * error)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("classes", [2, 10, 24, 25])
def test_many_rows_with_ties_agree_with_the_definition(classes, dtype):
    rng = np.random.default_rng(0)
    votes = rng.multinomial(7, np.full(classes, 1 / classes), 20_000)
    probs = (votes / 7).astype(dtype)
    labels = np.where(rng.random(20_000) < 0.5, votes.argmax(axis=1), 0)
    gaps = (votes.argmax(axis=1) == labels) - probs.max(axis=1).astype(float)
    # Each seventh has one of the 15 bins to itself.
    expected = sum(abs(gaps[votes.max(axis=1) == top].sum()) for top in range(1, 8)) / 20_000
    assert ece(probs, labels) == pytest.approx(expected, abs=1e-12)


def test_tensors_that_need_gradients_are_accepted():
    probs = torch.tensor([[2.0, 0.0]], requires_grad=True).softmax(dim=1)
    assert ece(probs, torch.tensor([0])) == pytest.approx(1 - probs[0, 0].item())


@pytest.mark.parametrize(
    ("probs", "labels", "bins", "message"),
    [
        ([[2.0, -1.0]], [0], 15, "softmax"),
        (np.float32([[0.5, 0.5], [0.5, 0.6]]), [0, 0], 15, r"probs\[1\] sums to 1.1"),
        (np.float32([[0.5, np.nan]]), [0], 15, r"probs\[0\]\[1\] is NaN"),
        ([1.5], [0], 15, "sigmoid"),
        ([[0.5, 0.5]], [2], 15, r"labels\[0\] is 2"),
        ([[0.5, 0.5]], [-1], 15, r"labels\[0\] is -1"),
        ([[0.5, 0.5]], [float("nan")], 15, r"labels\[0\] is nan"),
        ([[0.5, 0.5]], ["cat"], 15, "text"),
        ([[0.5, 0.5]], [0, 1], 15, "must match"),
        ([[0.5, 0.5]], [0], 0, "bins is 0"),
        ([], [], 15, "at least 1"),
    ],
)
def test_bad_input_is_refused(probs, labels, bins, message):
    with pytest.raises(ValueError, match=message):
        ece(probs, labels, bins)


def test_information_of_a_copy_and_of_an_independent_label():
    assert mutual_information(np.array([np.eye(2) / 2, np.full((2, 2), 0.25)])) == pytest.approx(
        [np.log(2), 0]
    )
