from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

from labelnoise.paper_checks.forward_correction.derivations.information import exact_information
from labelnoise.paper_checks.notation import (
    K,
    T,
    eta,
    j,
    k,
    p,
    same,
    total,
)
from labelnoise.theory.proofs.solver import decide
from labelnoise.theory.prover.derivation import Proof

x, y = sp.symbols("x y")


summands = st.recursive(
    st.sampled_from([eta[k], p[j], T[k, j], same(k, j), same(k, 1), x, sp.Integer(-3)]),
    lambda parts: st.builds(sp.Add, parts, parts) | st.builds(sp.Mul, parts, parts),
    max_leaves=5,
)


@given(summands)
def test_linearity_keeps_the_value_of_a_sum(summand):
    expression = total(total(summand, j))
    assert sp.expand((by_linearity(expression) - expression).subs(K, 4).doit()) == 0


def test_a_true_inequality_is_proved_and_a_false_one_gets_an_exact_counterexample():
    assert decide(x**2 + y**2 >= 2 * x * y, sp.true) == (True, None)
    holds, point = decide(x * y >= x, sp.And(x > 0, y > 0))
    assert holds is False
    assert 0 < point[y] < 1


def test_contradictory_premises_prove_nothing():
    assert decide(x > 5, sp.And(x * y > 1, x * y < 0)) == (None, None)


def test_a_counterexample_that_fails_in_fractions_is_not_reported():
    assert decide(sp.Ne(x**2, 2), x > 0) == (None, None)


def test_one_wrong_identity_fails_the_proof():
    proof = Proof()
    proof.identity("right", "a", (x + 1) ** 2, x**2 + 2 * x + 1)
    assert proof.passed
    proof.identity("wrong", "a", (x + 1) ** 2, x**2 + 1)
    assert proof.passed is False
    assert proof.steps[-1].counterexample


def test_exact_information_is_a_sum_of_prime_logarithms():
    joint = np.array([[3, 1], [1, 3]], dtype=object) * Fraction(1, 8)
    assert exact_information(joint) == sp.Rational(3, 4) * sp.log(3) - sp.log(2)


def test_induction_checks_the_empty_sum_and_the_added_term():
    def passes(claim, premises):
        proof = Proof()
        proof.induction("", claim, {x: y}, premises)
        return proof.passed

    assert passes(x >= 0, [y >= 0])
    assert passes(x > 0, [y >= 0]) is False
    assert passes(x >= 0, [y >= -1]) is False


def test_the_first_derivative_test_needs_a_zero_and_a_turn():
    a, b = sp.symbols("a b", positive=True)

    def passes(function):
        proof = Proof()
        proof.positive_except_at("", "g", function, b, a)
        return proof.passed

    assert passes((b - a) ** 2)
    assert passes((b - a) ** 2 - 1) is False
    assert passes((b - a) ** 3) is False


def test_a_wrong_rewriting_of_a_sum_is_caught(monkeypatch):
    monkeypatch.setattr("labelnoise.theory.proofs.sums._sum_term", lambda term, *_: term)
    with pytest.raises(ArithmeticError, match="when each sum has 2 terms"):
        by_linearity(total(x + eta[k]))
