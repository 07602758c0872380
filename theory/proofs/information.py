"""What a noisy label says about the hypothesis M, at one input."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from labelnoise.core.arrays import Array
from labelnoise.theory.proofs.proof import Proof, gibbs_term
from labelnoise.theory.proofs.sums import T, by_linearity, j, k, total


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
    p_k, p_j, p_mj, p_kj = sp.symbols("P_k P_j P_mj P_kj")
    facts = {total(T[k, j], j): 1, total(prior[m] * hypothesis[m, k], m, count): p_k}
    p_mk = proof.derive("Sum out the noisy label.", "P(m, k)", by_linearity(total(joint, j), facts))
    marginal = proof.derive(
        "Sum out the hypothesis.", "P(k, j)", by_linearity(total(joint, m, count), facts)
    )
    proof.identity(
        "Each information is the mean of a log ratio. That of I(M; Yⁿ | Y) is zero everywhere.",
        r"\log \frac{P(m, k, j) P(k)}{P(m, k) P(k, j)}",
        sp.log(joint * p_k / (p_mk * marginal)),
        0,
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
        p_mj * p_kj / p_j,
    )
    lost = proof.derive(
        "With a = P(m, k, j), the log ratio of I(M; Y | Yⁿ) is log(a / b).",
        r"i_{\mathrm{lost}}",
        sp.log(joint / split.subs(p_kj, marginal)),
    )
    proof.identity(
        "The chain rule holds at every outcome.",
        r"i_{\mathrm{clean}}",
        clean,
        claimed_clean(noisy, lost),
    )
    facts |= {total(hypothesis[m, k]): 1, total(prior[m], m, count): 1}
    proof.identity(
        "Over all outcomes, a sums to 1.",
        r"\sum a",
        by_linearity(total(total(total(joint, j)), m, count), facts),
        1,
    )
    with_m, with_k, alone = map(sp.IndexedBase, ("U", "V", "W"))
    indexed = split.subs({p_mj: with_m[m, j], p_kj: with_k[k, j], p_j: alone[j]})
    marginals = {total(with_m[m, j], m, count): alone[j], total(with_k[k, j]): alone[j]}
    proof.identity(
        "So does b, since P(m, j) and P(k, j) each sum to P(j).",
        r"\sum b",
        by_linearity(
            total(total(total(indexed, m, count)), j), marginals | {total(alone[j], j): 1}
        ),
        1,
    )
    _lost_part_is_not_negative(proof, claimed_clean)
    return proof


def _lost_part_is_not_negative(proof: Proof, claimed_clean: Callable[[Any, Any], Any]) -> None:
    a, b, g, i_noisy, i_lost = sp.symbols("a b g i_noisy i_lost")
    A, B, clean, noisy, lost = sp.symbols("A B I_clean I_noisy I_lost")
    of_sums = sp.And(sp.Eq(clean, claimed_clean(noisy, lost)), lost >= A - B)
    proof.induction(
        "Sum over the outcomes.",
        of_sums,
        {clean: a * claimed_clean(i_noisy, i_lost), noisy: a * i_noisy, lost: a * i_lost}
        | {A: a, B: b},
        [*gibbs_term(proof, a, b, g), sp.Eq(g, a * i_lost - a + b)],
    )
    proof.inequality(
        "Put in the two totals of 1.", noisy <= clean, [of_sums, sp.Eq(A, 1), sp.Eq(B, 1)]
    )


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
