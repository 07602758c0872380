import re
from fractions import Fraction
from pathlib import Path

import mpmath
import numpy as np
import pytest

from labelnoise.auditing.questions.properties import PROPERTIES
from labelnoise.theory.losses.lookup import find_loss
from labelnoise.theory.losses.registry import LOSSES

VERDICTS = {"yes": "holds", "no": "false", "undecided": "undecided"}
DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "losses.md").read_text(encoding="utf-8")
HEADER, _, *ROWS = re.search(r"\| Loss \| `symmetric`.*?\n\n", PAGE, re.S)[0].strip().splitlines()
TABLE = {
    row.split("`")[1]: dict(
        zip(re.findall("`(.*?)`", HEADER), row.strip("| ").split(" | ")[1:], strict=True)
    )
    for row in ROWS
}
NDX = (
    "sigmoid(m) * (sigmoid(-m) - {rho}) * softplus(-m) - sigmoid(-m) * {rho} * softplus(m)"
    " - {lam} * (sigmoid(m) * sigmoid(-m) - {rho})"
)


def fractions(texts):
    return np.vectorize(Fraction)(np.array(texts, dtype=object))


def test_the_manual_lists_every_loss_and_question():
    assert {find_loss(name).formula for name in TABLE} == {x.formula for x in LOSSES.values()}
    assert all(f"`{each.name}`" in PAGE for each in LOSSES.values())
    assert all(f"`{each.id}`" in PAGE for each in PROPERTIES)


@pytest.mark.parametrize("loss", TABLE)
def test_each_built_in_loss_gets_the_manuals_answers_with_their_evidence(asked, loss):
    answers = asked(loss)
    assert {name: answers[name].verdict for name in TABLE[loss]} == {
        name: VERDICTS[word] for name, word in TABLE[loss].items()
    }
    for answer in (answers[each.id] for each in PROPERTIES if each.id != "float32"):
        found = answer.evidence, bool(answer.steps or answer.witness)
        expected = {"holds": ("proved", True), "false": ("exact", True), "undecided": (None, False)}
        assert found == expected[answer.verdict]
        assert bool(answer.witness) == (answer.verdict == "false")
        assert "failed" not in answer.answer


def test_mae_tolerates_symmetric_noise_for_every_K_but_not_pair_flips(asked):
    assert asked("mae")["noise-tolerant"].scope.startswith("every K")
    answers = asked("mae", "pairflip:0.3")
    T = fractions([["0.7", "0.3", 0], [0, "0.7", "0.3"], ["0.3", 0, "0.7"]])

    witness = answers["noise-tolerant"].witness
    eta, (first, second) = fractions(witness["posterior"]), 2 * (1 - fractions(witness["outputs"]))
    assert eta @ first < eta @ second
    assert eta @ T @ first > eta @ T @ second

    eta = fractions(answers["consistent"].witness["posterior"])
    assert (eta @ T).argmax() != eta.argmax()


def test_noise_past_the_critical_rate_defeats_even_mae(asked):
    answers = asked("mae", "symmetric:0.7")
    assert answers["noise-tolerant"].verdict == answers["consistent"].verdict == "false"


def test_cross_entropy_prefers_the_noisy_posterior(asked):
    witness = asked("cross-entropy")["recovers-probabilities"].witness
    eta, better = fractions(witness["posterior"]), fractions(witness["better output"])
    assert list(better) == list(eta * Fraction(7, 10) + Fraction(1, 10))
    with mpmath.workdps(50):
        risk = -sum(mpmath.log(mpmath.mpf(q.numerator) / q.denominator) * float(q) for q in better)
    assert float(witness["its risk"]) == pytest.approx(float(risk), rel=1e-10)


def test_a_singular_T_defeats_every_loss(asked):
    witness = asked("forward", "symmetric:2/3")["consistent"].witness
    first, second = fractions(witness["posteriors"])
    assert first.argmax() != second.argmax()
    assert sum(first) == sum(second) == 1
    assert min(*first, *second) > 0


def test_backward_is_unbiased_and_unbounded_under_an_asymmetric_T(asked):
    answers = asked("backward", "pair-flip")
    assert answers["unbiased"].verdict == "holds"
    # Row 0 of the inverse of ((3/5, 2/5), (0, 1)) is (5/3, -2/3).
    assert float(answers["bounded-below"].witness["at t = 100"]) == pytest.approx(-200 / 3, 1e-5)


def test_forward_recovers_eta_but_memorizes_k_star(asked):
    answers = asked("forward", "bird-dog-cat")
    assert answers["recovers-probabilities"].verdict == "holds"
    assert answers["memorizes-label"].witness["k*"] == ["0", "0", "1"]


def test_the_ndx_findings(asked):
    assert "h = 0" in asked("ndx:lam=0.01,beta=20")["calibrated"].witness["certificate"]
    assert asked("ndx:lam=0.01,beta=20")["memorizes-label"].verdict == "false"
    assert "least at a margin of 1.2" in asked("ndx:lam=1,beta=3")["memorizes-label"].answer
    near, far = map(float, asked("ndx-quotient:beta=3")["bounded-below"].witness["pole between"])
    denominators = [1 / (2 + 2 * np.cosh(h)) - 1 / (1 + np.exp(3 * h)) for h in (near, far)]
    assert denominators[0] < 0 < denominators[1]


def test_ndx_typed_as_a_formula_agrees_with_its_certificate_and_overflows_as_listed(asked):
    answers = asked(NDX.format(rho="(1 / (1 + exp(50 * abs(m))))", lam=0.01))
    assert answers["calibrated"].witness["margin for the wrong class"] == "0"
    assert max(map(float, answers["float32"].witness["logits"])) == pytest.approx(1.7, abs=0.1)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("min(1, max(0, (1 - m) / 2))", {"symmetric": "holds", "calibrated": "holds"}),
        ("min(1, max(0, 1 - m))", {"symmetric": "false", "bounded-above": "holds"}),
        ("max(0, -m)", {"calibrated": "false", "memorizes-label": "false"}),
        ("1 - m", {"symmetric": "holds", "bounded-below": "false", "calibrated": "holds"}),
        ("(1 - m)^2", {"calibrated": "holds", "proper": "false"}),
        ("exp(-m / 2)", {"calibrated": "holds", "float32": "false"}),
        ("log_p", {"calibrated": "false", "bounded-below": "false", "bounded-above": "holds"}),
        ("-log(p)", {"proper": "holds", "float32": "false"}),
        ("-log_p + sum(p * log_p) / 10", {"bounded-below": "holds", "proper": "false"}),
        ("max(0, 0.4 - p)", {"calibrated": "false", "memorizes-label": "false"}),
        ("max(0, 0.6 - p)", {"memorizes-label": "holds"}),
        ("1 / (p - 0.3)", {"bounded-below": "false", "bounded-above": "false"}),
    ],
)
def test_textbook_losses_and_their_broken_variants(asked, formula, expected):
    answers = asked(formula)
    assert {name: answers[name].verdict for name in expected} == expected


def test_a_proof_for_two_classes_is_not_claimed_for_more(asked):
    assert asked("(1 - p)^2", classes=2)["proper"].scope == "K = 2"
    assert asked("(1 - p)^2", classes=3)["proper"].verdict == "false"


def test_a_flaw_that_no_trial_meets_is_not_proved_away(asked):
    answers = asked("1 - p + max(0, 1e-9 - abs(p - 0.123456)) * 1e9")
    assert answers["symmetric"].verdict == "false"
    assert "holds" not in (answers["noise-tolerant"].verdict, answers["calibrated"].verdict)
