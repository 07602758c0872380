"""The ideal regime: what the population minimizers achieve."""

from collections.abc import Callable
from typing import Any

import sympy as sp

from labelnoise.paper_checks.notation import (
    K,
    T,
    delta,
    eta,
    j,
    k,
    log_ratio,
    p,
    rho,
    same,
    sums_to_one,
    total,
)
from labelnoise.theory.prover.derivation import Proof

best, noisy_best = sp.symbols("y^* n^*", integer=True)


def ideal_accuracy(claimed: Callable[[Any], Any]) -> Proof:
    """With T invertible, FC recovers η, is calibrated, and has accuracy `claimed(δ)` at each x."""
    proof = Proof()
    _minimizer_has_the_noisy_posterior(proof)
    size = sp.Symbol("K", integer=True, positive=True)
    matrix, clean = sp.MatrixSymbol("T", size, size), sp.MatrixSymbol(r"\eta", 1, size)
    solved = sp.MatMul(clean, matrix, matrix.inv())
    proof.derive("Solve pT = ηT, with T invertible.", "p", solved.doit(), solved)
    accuracy = proof.identity(
        "The model names the likeliest class y*. Its chance of being right is:",
        r"\mathrm{ACC}(x)",
        total(eta[k] * same(k, best)),
        eta[best],
    )
    proof.identity(
        "That is also its confidence, so no input has a calibration gap. δ is 1 less that entry.",
        r"\mathrm{ACC}(x)",
        accuracy.subs(eta[best], 1 - delta),
        claimed(delta),
    )
    return proof


def _minimizer_has_the_noisy_posterior(proof: Proof) -> None:
    a, b = sp.symbols("a b", positive=True)
    proof.identity(
        "Let a = (ηT)[j] and b = (pT)[j]. Label j adds this much more to the forward risk of an "
        "output p than to that of η.",
        r"-a \log b + a \log a",
        -a * sp.log(b) + a * sp.log(a),
        a * sp.log(a / b),
    )
    proof.identity(
        "Over the labels b sums to 1, and so does a, which is the case p = η.",
        r"\sum b",
        total(total(p[k] * T[k, j], j)),
        1,
        [sums_to_one(T[k, j], j), sums_to_one(p[k])],
    )
    a, b = (sp.IndexedBase(name)[j] for name in "ab")
    excess = total(log_ratio(a, b), j)
    # Where b is 0 and a is not, the risk is infinite.
    given = [a >= 0, b >= 0, sp.Implies(a > 0, b > 0), sums_to_one(a, j), sums_to_one(b, j)]
    proof.inequality("Sum over the labels. So η is a minimizer.", excess >= 0, given)
    proof.inequality("And every minimizer has pT = ηT.", sp.Eq(a, b), [*given, excess <= 0])


def ideal_gap(claimed_bound: Callable[[Any], Any]) -> Proof:
    """Where NC's class n* is not y*, FC's lead in accuracy is at least `claimed_bound(δ)`."""
    proof = Proof()
    lead = total(eta[k] * (same(k, best) - same(k, noisy_best)))
    gap = proof.identity(
        "FC names y* and NC names n*. At one input, FC leads by:",
        r"\Delta(x)",
        lead,
        eta[best] - eta[noisy_best],
    )
    proof.identity(
        "Outside the error set the two classes agree.", r"\Delta(x)", gap.subs(noisy_best, best), 0
    )
    proof.inequality(
        "Inside it, they are two different classes.",
        gap >= claimed_bound(1 - eta[best]),
        [eta[k] >= 0, sums_to_one(eta[k]), eta[k] <= eta[best], sp.Ne(best, noisy_best)],
    )
    x, inputs = sp.Symbol("x", integer=True), sp.Symbol("M")
    weight, here, error = (sp.IndexedBase(name)[x] for name in ("w", "Delta", "delta"))
    mean_gap, mean_bound = (
        total(weight * each, x, inputs) for each in (here, claimed_bound(error))
    )
    proof.inequality(
        "Take the mean over the error set, whose inputs have weights w.",
        (mean_gap >= mean_bound) & (mean_bound >= 0),
        [weight >= 0, here >= claimed_bound(error)],
    )
    return proof


def pooling(claimed: Callable[[Any, Any, Any], Any]) -> Proof:
    """The gaps at one confidence satisfy `claimed(pooled, unpooled, they have one sign)`."""
    proof = Proof()
    under, over = sp.symbols("U O")
    pooled = proof.define(
        "Among the inputs of one confidence, let U and O be the weighted totals of under- and "
        "overconfidence. The ECE adds up their signed gaps first.",
        r"\mathrm{pooled}",
        abs(under - over),
    )
    unpooled = proof.define(
        "The mean local gap takes absolute values first.", r"\mathrm{local}", under + over
    )
    proof.inequality(
        "Compare the two.",
        claimed(pooled, unpooled, sp.Eq(under * over, 0)),
        [under >= 0, over >= 0],
    )
    return proof


def symmetric_entry(clean: Any, noisy: Any) -> Any:
    return (1 - rho) * same(clean, noisy) + rho / (K - 1) * (1 - same(clean, noisy))


def symmetric_calibration(claimed_gap: Callable[[Any, Any, Any], Any]) -> Proof:
    """Under symmetric noise NC's accuracy exceeds its confidence by `claimed_gap(ρ, K, max η)`."""
    proof = Proof()
    mixture = total(eta[k] * symmetric_entry(k, j))
    noisy = proof.identity(
        "The noisy posterior is an affine function of the clean one.",
        r"\eta^n_j",
        mixture,
        (1 - rho * K / (K - 1)) * eta[j] + rho / (K - 1),
        [sums_to_one(eta[k])],
    )
    learnable = [K >= 2, rho >= 0, rho < (K - 1) / K]
    proof.inequality(
        "Its slope is positive, so NC names the likeliest clean class.",
        noisy.diff(eta[j]) > 0,
        learnable,
    )
    gap = (eta[j] - noisy).subs(j, best)
    proof.identity(
        "Subtract NC's confidence from its accuracy.",
        r"\eta_{y^*} - \eta^n_{y^*}",
        gap,
        claimed_gap(rho, K, eta[best]),
    )
    proof.inequality(
        "The gap never changes sign, so the ECE is its mean.",
        sp.factor(gap) >= 0,
        [*learnable, eta[best] >= 1 / K],
    )
    return proof
