"""What NoiseRobustClassifier finds in worlds whose posterior and noise are known."""

import numpy as np
import pytest

from labelnoise import NoiseRobustClassifier, gaussian_mixture
from labelnoise.theory.probability import pick

ONE_WAY = np.array([[0.95, 0.05], [0.35, 0.65]])
TO_THE_NEXT = 0.7 * np.eye(3) + 0.3 * np.roll(np.eye(3), 1, axis=1)


class Run:
    """A fit to Gaussian classes whose means are `distance` apart, beside the true posterior."""

    def __init__(self, distance, T, rows, noise="auto"):
        world = gaussian_mixture(distance / np.sqrt(2) * np.eye(len(T)), T)
        draws = world.sample(rows, seed=0)
        self.model = NoiseRobustClassifier(noise=noise, random_state=0).fit(draws.x, draws.noisy)
        fresh = world.inputs(np.random.default_rng(1), 2000)
        self.clean, self.stated = world.eta_at(fresh), self.model.predict_proba(fresh)

    def error(self, stated=None):
        """The mean total variation distance from the clean posterior."""
        return np.abs((self.stated if stated is None else stated) - self.clean).sum(1).mean() / 2

    @property
    def overconfidence(self):
        return pick(self.stated - self.clean, self.stated.argmax(axis=1)).mean()

    @property
    def accuracy(self):
        return pick(self.clean, self.stated.argmax(axis=1)).mean()


def three_standard_errors(rows):
    return 3 * 0.5 / np.sqrt(rows)


def test_overlap_is_not_corrected_into_overconfidence():
    run = Run(1, np.eye(2), 600)
    assert (run.model.noise_, run.model.noise_rate_) == ("none", 0)
    assert abs(run.overconfidence) < three_standard_errors(600)
    assert "Correction: none" in run.model.explanation_
    assert (run.stated == Run(1, np.eye(2), 600, noise="none").stated).all()

    # About what the confident joint would take this overlap for.
    wrong = Run(1, np.eye(2), 600, noise=[[0.74, 0.26], [0.26, 0.74]])
    assert wrong.overconfidence > three_standard_errors(600)


def test_flips_between_separate_classes_are_measured():
    run = Run(5, [[0.8, 0.2], [0.2, 0.8]], 700)
    assert run.model.noise_ == "symmetric"
    assert run.model.noise_rate_ == pytest.approx(0.2, abs=3 * np.sqrt(0.16 / 700))
    assert abs(run.overconfidence) < three_standard_errors(700)
    assert f"About {run.model.noise_rate_:.0%} of the labels" in run.model.explanation_


@pytest.mark.parametrize("T", [ONE_WAY, TO_THE_NEXT], ids=["two classes", "three classes"])
def test_probabilities_are_for_the_clean_label_under_asymmetric_noise(T):
    rows = 600 * len(T)
    run = Run(3.5, T, rows)
    assert run.model.noise_ == "class-conditional"
    assert run.model.transition_ == pytest.approx(T, abs=three_standard_errors(600))
    assert run.error() < three_standard_errors(600) < run.error(run.clean @ T)
    assert abs(run.overconfidence) < three_standard_errors(600)


def test_the_explanation_gives_the_direction_of_the_flips():
    explanation = Run(5, ONE_WAY, 400, noise="class-conditional").model.explanation_
    assert "from 1 to 0" in explanation


def test_a_known_matrix_helps_where_noise_cannot_be_told_from_overlap():
    given, ignored, reversed_flips = (
        Run(1, ONE_WAY, 700, noise) for noise in (ONE_WAY, "none", ONE_WAY[::-1, ::-1])
    )
    assert given.error() < ignored.error() < reversed_flips.error()
    assert given.accuracy > ignored.accuracy
