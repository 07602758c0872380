"""What a noisy label says about the hypothesis M, at one input."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from labelnoise.theory.probability import Array
from labelnoise.theory.proofs.proof import Proof, gibbs_lemma
from labelnoise.theory.proofs.sums import T, by_linearity, j, k, total


def chain_rule(claimed_clean: Callable[[Any, Any], Any]) -> Proof:
    """I(M; Y) equals `claimed_clean(I(M; Yⁿ), I(M; Y | Yⁿ))`, and the second is not negative."""
    proof = Proof("every K, and any number of hypotheses")
    m, count = sp.Symbol("m", integer=True), sp.Symbol("H")
    prior, hypothesis = sp.IndexedBase("pi"), sp.IndexedBase("h")
    joint = proof.define(
        "Hypothesis m draws clean label k, and the noise turns it into j without seeing m.",
        "P(m, k, j)",
        prior[m] * hypothesis[m, k] * T[k, j],
    )
    p_k, p_j, p_mj = sp.symbols("P_k P_j P_mj")
    facts = {total(T[k, j], j): 1, total(prior[m] * hypothesis[m, k], m, count): p_k}
    p_mk = proof.derive("Sum out the noisy label.", "P(m, k)", by_linearity(total(joint, j), facts))
    p_kj = proof.derive(
        "Sum out the hypothesis.", "P(k, j)", by_linearity(total(joint, m, count), facts)
    )
    proof.identity(
        "Each information is the mean of a log ratio. That of I(M; Yⁿ | Y) is zero everywhere.",
        r"\log \frac{P(m, k, j) P(k)}{P(m, k) P(k, j)}",
        sp.log(joint * p_k / (p_mk * p_kj)),
        0,
    )
    clean = proof.derive(
        "The log ratio of I(M; Y) is:", r"i_{\mathrm{clean}}", sp.log(p_mk / (prior[m] * p_k))
    )
    noisy = proof.define(
        "That of I(M; Yⁿ) is:", r"i_{\mathrm{noisy}}", sp.log(p_mj / (prior[m] * p_j))
    )
    lost = proof.derive(
        "That of I(M; Y | Yⁿ) is:", r"i_{\mathrm{lost}}", sp.log(joint * p_j / (p_mj * p_kj))
    )
    proof.identity(
        "The chain rule holds at every outcome, and so in the mean.",
        r"i_{\mathrm{clean}}",
        clean,
        claimed_clean(noisy, lost),
    )
    proof.argue("The mean of the lost part is a divergence of P(m | j) from P(m | k).")
    gibbs_lemma(proof)
    return proof


def exact_information(joint: Array) -> Any:
    """I(A; B) for a matrix of fractions, as a sum of logarithms of primes.

    Those logarithms are independent over the rationals, so equal informations have equal forms.
    """
    independent = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0, keepdims=True)
    weights: dict[int, Fraction] = {}
    for index in map(tuple, np.argwhere(joint > 0)):
        for prime, power in sp.factorrat(sp.Rational(joint[index] / independent[index])).items():
            weights[prime] = weights.get(prime, Fraction(0)) + int(power) * joint[index]
    return sp.Add(*(sp.Rational(weight) * sp.log(prime) for prime, weight in weights.items()))
