"""The overfitted regime: the accuracy and calibration of a memorized label."""

from collections.abc import Callable
from typing import Any

import sympy as sp

from labelnoise.paper_checks.forward_correction.derivations.ideal import best, symmetric_entry
from labelnoise.paper_checks.notation import (
    K,
    T,
    delta,
    eta,
    j,
    k,
    rho,
    same,
    sums_to_one,
    total,
)
from labelnoise.theory.prover.derivation import Proof

maps_to = sp.IndexedBase("I")
recovered = sp.IndexedBase("C")


def memorized_accuracy(claimed_nc: Callable[[Any, Any], Any]) -> Proof:
    """A class k adds `claimed_nc(η[k], T[k, k])` to NC's accuracy, and η[k] C[k] to FC's."""
    proof = Proof()
    accuracy = proof.define(
        "Let I[k, j] be 1 if the memorized output for noisy label j is class k. Sum over the clean "
        "label and the noisy label that it produced.",
        r"\mathrm{ACC}(x)",
        total(total(eta[k] * T[k, j] * maps_to[k, j], j)),
    )
    proof.identity(
        "NC outputs the noisy label itself.",
        r"\mathrm{ACC}_{\mathrm{NC}}(x)",
        accuracy.xreplace({maps_to[k, j]: same(k, j)}),
        total(claimed_nc(eta[k], T[k, k])),
    )
    rate = proof.define(
        "FC outputs k*(j). Collect the labels that map to k.",
        "C_k",
        total(T[k, j] * maps_to[k, j], j),
    )
    proof.identity(
        "Then:",
        r"\mathrm{ACC}_{\mathrm{FC}}(x)",
        accuracy,
        total(eta[k] * recovered[k]),
        [sp.Eq(recovered[k], rate)],
    )
    return proof


def gain_and_loss(claimed: Callable[[Any, Any], Any]) -> Proof:
    """C[y*] - T[y*, y*] equals `claimed(gain, loss)`, and the other classes add between 0 and δ."""
    proof = Proof()
    gain = proof.define(
        "Let I[j] be 1 if k*(j) = y*. The gain is the chance of a wrong label that maps back to "
        "y*.",
        r"\mathrm{gain}",
        total(T[best, j] * maps_to[j] * (1 - same(j, best)), j),
    )
    loss = proof.define(
        "The loss is the chance of a right label that maps away.",
        r"\mathrm{loss}",
        T[best, best] * (1 - maps_to[best]),
    )
    named = sp.symbols("gain loss")
    proof.identity(
        "Write FC's lead over NC in those terms.",
        "C_{y^*} - T_{y^*,y^*}",
        total(T[best, j] * maps_to[j], j) - T[best, best],
        claimed(*named),
        [sp.Eq(named[0], gain), sp.Eq(named[1], loss)],
    )
    residual = total(eta[k] * recovered[k] * (1 - same(k, best)))
    proof.inequality(
        "The other classes add at most their mass δ to the accuracy. For NC, read T[k, k] for C.",
        (residual >= 0) & (residual <= 1 - eta[best]),
        [eta[k] >= 0, sums_to_one(eta[k]), recovered[k] >= 0, recovered[k] <= 1],
    )
    return proof


def first_order_error(claimed_bound: Callable[[Any], Any]) -> Proof:
    """Dropping the residuals changes each accuracy, and their difference, by at most the bound."""
    proof = Proof()
    nc, fc = sp.symbols("R_NC R_FC")
    bound = claimed_bound(delta)
    proof.inequality(
        "The three approximations drop the residuals, which lie between 0 and δ.",
        sp.Max(nc, fc, abs(fc - nc)) <= bound,
        [nc >= 0, nc <= delta, fc >= 0, fc <= delta, delta <= 1],
    )
    return proof


def symmetric_collapse(claimed_limit: Callable[[Any], Any]) -> Proof:
    """For ρ below `claimed_limit(K)`, each column's maximum is on the diagonal, so FC equals NC."""
    proof = Proof()
    proof.inequality(
        "The diagonal entry exceeds every other entry of its column.",
        symmetric_entry(0, 0) > symmetric_entry(1, 0),
        [K >= 2, rho >= 0, rho < claimed_limit(K)],
    )
    proof.identity(
        "With k*(j) = j, FC gets each class right exactly as often as NC does.",
        "C_k",
        total(T[k, j] * same(k, j), j),
        T[k, k],
    )
    return proof


def symmetric_accuracy(claimed: Callable[[Any, Any], Any]) -> Proof:
    """Under symmetric noise a memorized label is right with probability `claimed(ρ, δ)`."""
    proof = Proof()
    accuracy = proof.define(
        "Every diagonal entry is 1 - ρ.", r"\mathrm{ACC}(x)", total(eta[k] * symmetric_entry(k, k))
    )
    proof.identity(
        "η sums to 1.",
        r"\mathrm{ACC}(x)",
        accuracy,
        claimed(rho, delta),
        [sums_to_one(eta[k])],
    )
    return proof


def symmetric_error(claimed_bound: Callable[[Any], Any]) -> Proof:
    """(1 - ρ)(1 - δ) misses that accuracy by at most `claimed_bound(δ)`."""
    proof = symmetric_accuracy(lambda rate, _: 1 - rate)
    proof.inequality(
        "It is the same at every input, so compare it with the approximation at δ = E δ(X).",
        abs((1 - rho) - (1 - rho) * (1 - delta)) <= claimed_bound(delta),
        [rho >= 0, rho <= 1, delta >= 0, delta <= 1],
    )
    return proof


def one_hot_ece(claimed: Callable[[Any], Any]) -> Proof:
    """A model that is always certain has an ECE of `claimed(its accuracy)`."""
    proof = Proof()
    x, inputs, accuracy = sp.Symbol("x", integer=True), sp.Symbol("M"), sp.Symbol("ACC")
    weight, right = sp.IndexedBase("w"), sp.IndexedBase("a")
    gap = total(weight[x] * (right[x] - 1), x, inputs)
    signed = proof.identity(
        "Input x has weight w and accuracy a. Every confidence is 1, so all inputs form one pool.",
        r"\mathrm{gap}",
        gap,
        accuracy - 1,
        [
            sums_to_one(weight[x], x, inputs),
            sp.Eq(total(weight[x] * right[x], x, inputs), accuracy),
        ],
    )
    proof.inequality(
        "The ECE is its absolute value.",
        sp.Eq(abs(signed), claimed(accuracy)),
        [accuracy >= 0, accuracy <= 1],
    )
    return proof
