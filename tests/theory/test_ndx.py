from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

from labelnoise import NDXLoss
from labelnoise.methods.algorithms.spec import TrainingSet
from labelnoise.paper_checks.ndx.cases import PAIRS
from labelnoise.paper_checks.ndx.class_training import ClassNDXCriterion
from labelnoise.paper_checks.ndx.derivations.calibration import certify, threshold
from labelnoise.paper_checks.ndx.derivations.risk import both_labels, noisy_posterior
from labelnoise.strategies import distributions
from labelnoise.theory.ndx_classes import from_label, ndx_class_terms
from labelnoise.theory.ndx_logistic import beta, h, lam, on_margins, regularized
from labelnoise.theory.prover.kernel.intervals import enclose
from labelnoise.theory.transition import symmetric_matrix

chances = st.fractions(0, 1, max_denominator=50)


@given(chances, chances, chances, st.tuples(chances, chances))
def test_equation_3_is_unbiased_even_with_the_wrong_rate(eta, true_rate, assumed_rate, losses):
    q = noisy_posterior(eta, true_rate)
    assume(q * (1 - q) != assumed_rate)
    at_plus, at_minus = both_labels(eta, q, assumed_rate, losses)
    assert q * at_plus + (1 - q) * at_minus == eta * losses[0] + (1 - eta) * losses[1]


@given(st.integers(2, 7).flatmap(lambda K: st.tuples(*[distributions(K)] * 2)), chances, chances)
def test_the_k_class_loss_is_unbiased_even_with_the_wrong_rate(vectors, true_rate, assumed_rate):
    eta, losses = vectors
    q = eta @ symmetric_matrix(len(eta), true_rate)
    terms = [
        ndx_class_terms(from_label(eta, y), from_label(q, y), assumed_rate, from_label(losses, y))
        for y in range(len(eta))
    ]
    assume(terms[0].denominator != 0)
    assert q @ [each.quotient() for each in terms] == eta @ losses


def test_the_trained_k_class_loss_is_ndx_at_two_classes():
    logits = torch.randn(50, 2, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    labels = np.arange(50) % 2
    ours = ClassNDXCriterion(0.5, 3, TrainingSet(None, labels, 2))(logits, torch.arange(50))
    theirs = NDXLoss(0.5, 3, reduction="none")(logits[:, 1] - logits[:, 0], torch.tensor(labels))
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize(
    ("order", "detached", "expected"),
    [
        (0, False, [0.186870, -0.067573]),
        (1, True, [0.012584, -0.042870]),
        (2, True, [-0.073177, 0.179043]),
        (1, False, [0.026723, -0.004600]),
    ],
)
def test_equation_5_and_its_derivatives_at_known_points(order, detached, expected):
    curve = on_margins(lambda side: regularized(side, order, detached))
    assert curve(np.array([-2, 0.5]), 0.5, 1) == pytest.approx(expected, abs=1e-6)


@given(st.floats(0, 10), st.floats(0, 1))
def test_an_enclosure_contains_the_value_at_any_point_of_its_box(start, share):
    expression = regularized(-1, 1).subs({lam: sp.Rational(1, 2), beta: 7})
    value = expression.evalf(30, subs={h: start + share / 4})
    assert float(value) in enclose(expression, {h: (start, start + 0.25)})


def test_the_certificates_agree_with_minimizing_the_risk_on_a_grid():
    scores, loss = np.geomspace(1e-5, 300, 3000), on_margins(regularized)
    for pair in PAIRS:
        settings = float(pair["λ"]), pair["β"]
        risk = 0.55 * loss(scores, *settings) + 0.45 * loss(-scores, *settings)
        beats_the_floor = risk.min() < min(loss(np.zeros(1), *settings)[0], 0)
        assert (
            certify(pair["λ"], pair["β"]).calibrated
            == beats_the_floor
            == (threshold(*settings) < 0)
        )


def test_a_pair_that_fails_only_very_near_even_odds_gets_no_certificate():
    weight = Fraction(13, 20)
    assert 0 < threshold(float(weight), 1) < 0.1
    assert certify(sp.Rational(weight), 1).calibrated is None
