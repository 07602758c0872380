from itertools import product

import numpy as np
import pytest
import sympy as sp

from labelnoise import NDXClassifier, NDXLoss
from labelnoise.paper_checks.ndx.derivations.calibration import certify
from ndx_defaults import LEARNERS, PROBLEMS, clean_accuracy, noisy_accuracy, standard_error


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_quarter_of_the_labels_flipped_costs_under_10_points(learner):
    gaps = [
        clean_accuracy(problem, seed, learner) - noisy_accuracy(problem, seed, learner)
        for seed, problem in enumerate(PROBLEMS)
    ]
    assert np.mean(gaps) + standard_error(gaps) < 10


def test_every_default_pair_is_certified_as_calibrated():
    classifier, loss = NDXClassifier(), NDXLoss()
    for lam, beta in [*product(classifier.lam, classifier.beta), (loss.lam, loss.link.beta)]:
        assert certify(sp.Rational(lam), sp.Rational(beta)).calibrated
