"""NDX for K classes: its mean is the clean risk, and at K = 2 it is the paper's loss."""

from collections.abc import Callable
from typing import Any

import sympy as sp

from labelnoise.paper_checks.notation import (
    K,
    c,
    j,
    k,
    rho,
    same,
    total,
)
from labelnoise.theory.ndx import ByLabel, Terms, ndx_terms
from labelnoise.theory.ndx_classes import from_label, ndx_class_terms
from labelnoise.theory.prover.derivation import Proof

SOLVED_FOR = (2, 3, 4)

_q = sp.IndexedBase("q")


def _entry(row: Any, column: Any, noisy: Any, share: Any) -> Any:
    return share + same(row, column) * (noisy - rho - share)


def system_is_unbiased(share_of: Callable[[Any, Any], Any]) -> Proof:
    """If `share_of(ρ, K)` stands off the diagonal, any solution has the clean risk as its mean."""
    proof = Proof("every K, any base loss")
    entry = proof.define(
        "With q the noisy posterior and c the corrected loss, row k of the system M c sets "
        "η[k] times the base loss at k. Its entries are:",
        "M_{kj}",
        _entry(k, j, _q[j], share_of(rho, K)),
    )
    proof.identity("Sum column j over the rows.", r"\sum_k M_{kj}", total(entry), _q[j])
    proof.identity(
        "So the rows' left sides add up to the mean of c over the noisy label, as their right "
        "sides do to the clean risk. Nothing here needs ρ to be the true flip rate.",
        r"\sum_k (M c)_k",
        total(total(entry * c[j]), j),
        total(_q[j] * c[j], j),
    )
    return proof


def closed_form_solves_it(terms_of: Callable[..., Terms]) -> Proof:
    """`terms_of` gives the system's solution, and at K = 2 the paper's own two terms."""
    proof = Proof(f"K = {', '.join(map(str, SOLVED_FOR))}, any base loss")
    for classes in SOLVED_FOR:
        clean, noisy, loss = (sp.symbols(f"{name}0:{classes}") for name in ("eta", "q", "ell"))
        labels = range(classes)
        terms = [
            terms_of(from_label(clean, y), from_label(noisy, y), rho, from_label(loss, y))
            for y in labels
        ]
        share = rho / (classes - 1)
        matrix = sp.Matrix([[_entry(a, b, noisy[b], share) for b in labels] for a in labels])
        solved = matrix * sp.Matrix([each.numerator for each in terms])
        misses = [solved[y] - terms[0].denominator * clean[y] * loss[y] for y in labels]
        misses += [each.denominator - terms[0].denominator for each in terms]
        proof.identity(
            f"At K = {classes}, put the numerators N and their one denominator D into the system. "
            "Any weights w on its rows give zero.",
            r"w \cdot (M N - D\, \eta\, \ell)",
            sum(sp.Symbol(f"w{row}") * miss for row, miss in enumerate(misses)),
            0,
        )
    eta, q = sp.symbols("eta q")
    pairs = ByLabel(eta, 1 - eta), ByLabel(q, 1 - q), rho, ByLabel(*sp.symbols("ell0:2"))
    ours, theirs = terms_of(*pairs), ndx_terms(*pairs)
    proof.identity("At K = 2, N is Proposition 1's.", "N", ours.numerator, theirs.numerator)
    proof.identity("So is D.", "D", ours.denominator, theirs.denominator)
    return proof


def push_from_even_odds(turning_rate: Any) -> Proof:
    """With three classes, equation 5 pushes away from the label once ρ is above `turning_rate`."""
    proof = Proof("three classes, cross-entropy, any λ")
    h, lam = sp.symbols("h lambda")
    p = [odds / (sp.exp(h) + 2) for odds in (sp.exp(h), 1, 1)]
    loss = ndx_class_terms(p, p, rho, [-sp.log(each) for each in p]).regularized(lam)
    slope = proof.derive(
        "Put the softmax of (h, 0, 0) in place of both posteriors, with h the label's logit. Hold "
        "ρ constant, and differentiate at an even output.",
        r"\partial_h (N - \lambda D) \big|_{h = 0}",
        sp.factor(loss.diff(h).subs(h, 0)),
    )
    proof.inequality(
        "A positive slope lowers the label's logit.",
        sp.Equivalent(slope > 0, rho > turning_rate),
        [rho >= 0, rho <= 1],
    )
    return proof
