"""What a noisy label says about the hypothesis M, at one input."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from labelnoise.core.arrays import Array
from labelnoise.paper_checks.notation import (
    T,
    j,
    k,
    log_ratio,
    sums_to_one,
    total,
)
from labelnoise.theory.prover.derivation import Proof


def chain_rule(claimed_clean: Callable[[Any, Any], Any]) -> Proof:
    """I(M; Y) equals `claimed_clean(I(M; Yⁿ), I(M; Y | Yⁿ))`, and so is at least I(M; Yⁿ)."""
    proof = Proof("every K, any hypotheses")
    m, count = sp.Symbol("m", integer=True), sp.Symbol("H")
    prior, hypothesis = sp.IndexedBase("pi"), sp.IndexedBase("h")
    joint = proof.define(
        "Hypothesis m draws clean label k, and the noise turns it into j without seeing m.",
        "P(m, k, j)",
        prior[m] * hypothesis[m, k] * T[k, j],
    )
    p_k, p_j, p_mj = sp.symbols("P_k P_j P_mj", positive=True)
    rows = sums_to_one(T[k, j], j)
    p_mk = proof.identity(
        "Sum out the noisy label.", "P(m, k)", total(joint, j), prior[m] * hypothesis[m, k], [rows]
    )
    marginal = proof.identity(
        "Sum out the hypothesis.",
        "P(k, j)",
        total(joint, m, count),
        p_k * T[k, j],
        [sp.Eq(total(p_mk, m, count), p_k)],
    )
    possible = [prior[m] > 0, hypothesis[m, k] > 0, T[k, j] > 0]
    proof.identity(
        "Each information is the mean of a log ratio, over the outcomes that can occur. That of "
        "I(M; Yⁿ | Y) is zero at each.",
        r"\log \frac{P(m, k, j) P(k)}{P(m, k) P(k, j)}",
        sp.log(joint * p_k / (p_mk * marginal)),
        0,
        possible,
    )
    clean = proof.derive(
        "The log ratio of I(M; Y) is:", r"i_{\mathrm{clean}}", sp.log(p_mk / (prior[m] * p_k))
    )
    noisy = proof.define(
        "That of I(M; Yⁿ) is:", r"i_{\mathrm{noisy}}", sp.log(p_mj / (prior[m] * p_j))
    )
    split = proof.define(
        "Let b be the chance of (m, k, j) if M and Y were independent given Yⁿ.",
        "b",
        p_mj * marginal / p_j,
    )
    lost = proof.derive(
        "With a = P(m, k, j), the log ratio of I(M; Y | Yⁿ) is log(a / b).",
        r"i_{\mathrm{lost}}",
        sp.log(joint / split),
    )
    proof.identity(
        "The chain rule holds at each such outcome, and so for the means.",
        r"i_{\mathrm{clean}}",
        clean,
        claimed_clean(noisy, lost),
        possible,
    )
    proof.identity(
        "Over all outcomes, a sums to 1.",
        r"\sum a",
        total(total(total(joint, j)), m, count),
        1,
        [rows, sums_to_one(hypothesis[m, k]), sums_to_one(prior[m], m, count)],
    )
    with_m, with_k, alone = (
        sp.IndexedBase("U")[m, j],
        sp.IndexedBase("V")[k, j],
        sp.IndexedBase("W")[j],
    )
    proof.identity(
        "So does b, since U = P(m, j) and V = P(k, j) each sum to W = P(j).",
        r"\sum b",
        total(total(total(with_m * with_k / alone, m, count)), j),
        1,
        [sp.Eq(total(with_m, m, count), alone), sp.Eq(total(with_k), alone), sums_to_one(alone, j)],
    )
    a, b = (sp.IndexedBase(name)[j] for name in "ab")
    proof.inequality(
        "Number the outcomes by j. The lost part is not negative, so the noisy label tells less.",
        total(log_ratio(a, b), j) >= 0,
        [a >= 0, b >= 0, sp.Implies(a > 0, b > 0), sums_to_one(a, j), sums_to_one(b, j)],
    )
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
