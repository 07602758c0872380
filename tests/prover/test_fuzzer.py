from collections import Counter

import pytest
import sympy as sp

import prover_fuzz
from labelnoise.theory.prover import statement
from labelnoise.theory.prover.attack.points import Attack
from labelnoise.theory.prover.decide import decide
from labelnoise.theory.prover.kernel import functions, translation
from labelnoise.theory.prover.kernel.formulas import has_sign
from labelnoise.theory.prover.kernel.terms import POSITIVE, as_term


def test_no_verdict_differs_from_brute_force():
    found = Counter(map(prover_fuzz.outcome, range(200)))
    assert set(found) == {"proved", "refuted", "undecided"}
    assert found["proved"] > 30 < found["refuted"]


def rounding_taken_as_exact(patch):
    patch.setattr(statement, "exact_value", lambda number: sp.Rational(str(number)))


def powers_of_zero_left_out(patch):
    def domain(base, exponent):
        is_plain = exponent.number is not None
        return functions.power_is_real(base, exponent) if is_plain else has_sign(base, POSITIVE)

    patch.setitem(translation._DOMAINS, sp.Pow, domain)


def a_step_of_a_sum_taken_as_linear(patch):
    def flat(condition, first, second, choice=functions.choice):
        return as_term(0) if condition.height else choice(condition, first, second)

    patch.setattr(translation, "choice", flat)


def a_witness_not_checked_on_the_assumptions(patch):
    patch.setattr(Attack, "_assumptions", lambda *_: iter(()))


FAULTS = {
    rounding_taken_as_exact: 6,
    powers_of_zero_left_out: 71,
    a_step_of_a_sum_taken_as_linear: 516,
    a_witness_not_checked_on_the_assumptions: 2,
}
"""Each with the first seed that shows it."""


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.__name__)
def test_the_fuzzer_finds_a_fault_that_is_put_in(fault, monkeypatch):
    assert prover_fuzz.outcome(FAULTS[fault]) in ("proved", "refuted", "undecided")
    monkeypatch.setattr(prover_fuzz, "decide", decide.__wrapped__)
    fault(monkeypatch)
    assert prover_fuzz.outcome(FAULTS[fault]) in ("wrong proof", "wrong witness", "unsound rule")
