from fractions import Fraction

import numpy as np
import sympy as sp

from labelnoise.paper_checks.forward_correction.derivations.information import exact_information
from labelnoise.theory.prover.derivation import Proof

x, y = sp.symbols("x y")


def passes(step, *arguments):
    proof = Proof()
    step(proof, "", *arguments)
    return proof.passed


def test_one_wrong_identity_fails_the_proof():
    proof = Proof()
    proof.identity("right", "a", (x + 1) ** 2, x**2 + 2 * x + 1)
    assert proof.passed
    proof.identity("wrong", "a", (x + 1) ** 2, x**2 + 1)
    assert proof.passed is False
    assert proof.steps[-1].counterexample


def test_a_logarithm_is_not_split_by_force():
    assert passes(Proof.identity, "a", sp.log(x**2), 2 * sp.log(x)) is None
    assert passes(Proof.identity, "a", sp.log(x**2), 2 * sp.log(x), [x > 0])


def test_an_inequality_must_be_defined_wherever_it_is_claimed():
    assert passes(Proof.inequality, 1 / x**2 > 0, []) is None
    assert passes(Proof.inequality, 1 / x**2 > 0, [x < 0])


def test_a_whole_number_is_not_refuted_at_a_fraction():
    k = sp.Symbol("k", integer=True)
    assert passes(Proof.inequality, k**2 >= k, [])
    assert passes(Proof.inequality, x**2 >= x, []) is False


def test_contradictory_premises_prove_nothing():
    assert passes(Proof.inequality, x > 5, [x * y > 1, x * y < 0]) is None


def test_exact_information_is_a_sum_of_prime_logarithms():
    joint = np.array([[3, 1], [1, 3]], dtype=object) * Fraction(1, 8)
    assert exact_information(joint) == sp.Rational(3, 4) * sp.log(3) - sp.log(2)
