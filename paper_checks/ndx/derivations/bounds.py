"""NDX: the Lipschitz constant, the generalization bound's conditions, and boundedness."""

from collections.abc import Callable
from typing import Any

import sympy as sp

from labelnoise.paper_checks.notation import k, total
from labelnoise.theory.ndx import ByLabel, Terms, ndx_terms
from labelnoise.theory.prover.derivation import Proof

p, rho, slope, lam, alpha = sp.symbols(r"p rho \rho' lambda alpha")
a, c, a_slope, c_slope = sp.symbols("a c a' c'")
N, B = sp.symbols("N B")

_PROBABILITIES = [p >= 0, p <= 1, rho >= 0, rho <= 1]
_NOTATION = "Let p = σ(ỹh), and let a and c be the base loss at the given and the other label."


def _terms() -> Terms:
    return ndx_terms(ByLabel(p, 1 - p), ByLabel(p, 1 - p), rho, ByLabel(a, c))


def regularized_slope() -> Any:
    """Equation 5's derivative in the margin by the chain rule, for any base loss and any ρ(h)."""
    loss = _terms().regularized(lam)
    rates = {p: p * (1 - p), rho: slope, a: a_slope, c: c_slope}
    return sp.expand(sum(loss.diff(symbol) * rate for symbol, rate in rates.items()))


def lipschitz(claimed: Callable[[Any], tuple[Any, Any, Any]]) -> Proof:
    """With |ρ'| ≤ α, `claimed(α)` bounds the factors of ℓ∞, L and λ in equation 5's slope."""
    proof = Proof("any bounded base loss")
    derivative = sp.collect(regularized_slope(), (a, c, a_slope, c_slope, lam), sp.factor)
    proof.derive(f"{_NOTATION} Differentiate equation 5.", r"d\tilde{\ell}^R / dm", derivative)
    groups = {"the base loss": (a, c), "its slope": (a_slope, c_slope), "λ": (lam,)}
    for (name, symbols), bound in zip(groups.items(), claimed(alpha), strict=True):
        factor = sum(abs(derivative.coeff(symbol)) for symbol in symbols)
        proof.inequality(
            f"Bound what multiplies {name}.",
            factor <= bound,
            [*_PROBABILITIES, abs(slope) <= alpha],
        )
    factor, value, most = sp.IndexedBase("w")[k], sp.IndexedBase("v")[k], sp.Symbol("M")
    proof.inequality(
        "Add up the terms. Each is a factor w times a value v, of size at most M.",
        abs(total(factor * value)) <= most * total(abs(factor)),
        [abs(value) <= most],
    )
    return proof


def conditions_contradict(condition: Callable[[Any, Any, Any], Any]) -> Proof:
    """No sample meets `condition(N, B, r)`, where B bounds the loss and r = -Δ / |d|²."""
    proof = Proof("every sample size")
    denominator, loss = sp.symbols("d_i l_i")
    proof.inequality(
        "A denominator is never larger than 1 in size.",
        abs(_terms().denominator) <= 1,
        _PROBABILITIES,
    )
    square, (nn, nd, dd) = sp.IndexedBase("s")[k], sp.symbols("S_nn S_nd S_dd")
    proof.inequality(
        "So a numerator is no larger than the bound B on the loss.",
        (loss * denominator) ** 2 <= B**2,
        [abs(denominator) <= 1, abs(loss) <= B],
    )
    proof.inequality(
        "Add up their squares s over the N examples.",
        total(square, k, N) <= N * B**2,
        [square <= B**2],
    )
    r = proof.define(
        "Write S for the inner products of n and d. The condition is on:", "r", nn - nd**2 / dd
    )
    proof.inequality(
        "It cannot be met.",
        sp.Not(condition(N, B, r), evaluate=False),
        [N >= 1, B >= 0, dd > 0, nn <= N * B**2],
    )
    return proof


def proposition_algebra(upper: Any) -> Proof:
    """The proof's rearrangements, ending in |n - λd|² ≤ `upper` x N."""
    proof = Proof("every sample size")
    n, d, nn, nd, dd, sign = sp.symbols("n d S_nn S_nd S_dd sigma")
    proof.inequality(
        "The first condition says that equation 4 is at most equation 5.",
        sp.Equivalent(n / d <= n - lam * d, lam * d <= n * (1 - 1 / d)),
        [sp.Ne(d, 0)],
    )
    proof.inequality(
        "Each term of a Rademacher sum is at most B.",
        sign * n <= B,
        [sp.Eq(sign**2, 1), abs(n) <= B],
    )
    square = proof.define(
        "Write S for the inner products of n and d.",
        r"|n - \lambda d|^2",
        nn - 2 * lam * nd + lam**2 * dd,
    )
    delta = nd**2 - nn * dd
    proof.inequality(
        "The second condition, squared, and the third give both sides of the wanted inequality.",
        sp.And(square >= 2 * N * B, square <= upper * N),
        [dd > 0, N >= 1, (lam * dd - nd) ** 2 <= delta + 4 * N * dd, 2 * N * B * dd < -delta],
    )
    return proof


def bounded(limit: Callable[[Any], Any]) -> Proof:
    """Under the mended condition of appendix A.6, equation 4 lies from 0 to `limit(M)`."""
    proof = Proof("any base loss from 0 to M")
    M, variance = sp.Symbol("M"), p * (1 - p)
    mean = proof.define(
        f"{_NOTATION} The condition uses their mean under p.", "W", p * a + (1 - p) * c
    )
    terms = _terms()
    proof.inequality(
        "With its fractions cleared, the condition bounds the numerator by the denominator.",
        sp.And(terms.numerator >= 0, terms.numerator <= limit(M) * terms.denominator),
        [
            p > 0,
            p < 1,
            rho >= 0,
            rho < variance,
            a >= 0,
            c >= 0,
            a < M,
            c < M,
            rho * mean <= variance * a,
            rho * (M - mean) <= variance * (M - a),
        ],
    )
    return proof


def without_noise(claimed: Callable[[Any, Any], Any]) -> Proof:
    """As ρ tends to 0, equation 4 tends to `claimed(a, c)`."""
    proof = Proof("any base loss, at a fixed score")
    loss = proof.define(_NOTATION, r"\tilde{\ell}", _terms().quotient())
    proof.identity(
        "It is continuous at ρ = 0.",
        r"\lim_{\rho \to 0} \tilde{\ell}",
        loss.subs(rho, 0),
        claimed(a, c),
    )
    return proof


def gray_zone(claimed: Callable[[Any, Any], Any]) -> Proof:
    """For ρ from 1/2 to 1, the weights of the two base losses satisfy `claimed`."""
    proof = Proof("any base loss")
    weights = [
        proof.derive(text, f"w_{symbol}", sp.factor(_terms().quotient().diff(symbol)))
        for symbol, text in (
            (a, f"{_NOTATION} Equation 4 gives a this weight."),
            (c, "And c this one."),
        )
    ]
    proof.inequality(
        "Neither has a pole in that range.",
        claimed(*weights),
        [p > 0, p < 1, rho >= sp.Rational(1, 2), rho <= 1],
    )
    return proof


def regularized_from_quotient(claimed: Callable[[Any, Any, Any], Any]) -> Proof:
    """Equation 5 is `claimed(equation 4, its denominator, λ)`."""
    proof = Proof("any base loss")
    quotient, denominator = sp.Symbol(r"\tilde{\ell}"), sp.Symbol("D")
    regularized = Terms(quotient * denominator, denominator).regularized(lam)
    proof.identity(
        "Equation 4's numerator is its value times D.",
        r"\tilde{\ell}^R",
        regularized,
        claimed(quotient, denominator, lam),
    )
    return proof


def rate_is_lipschitz(claimed: Callable[[Any], Any]) -> Proof:
    """Away from h = 0, the slope of ρ = σ(-β|h|) is at most `claimed(β)` in size."""
    proof = Proof("every β")
    beta, h = sp.symbols("beta h")
    rate = 1 / (1 + sp.exp(beta * h))
    size = sp.factor((-rate.diff(h)).subs(sp.exp(beta * h), 1 / rho - 1))
    proof.derive(
        "For h > 0, write the slope in terms of ρ itself. The other side is its mirror.",
        r"|\rho'|",
        size,
    )
    proof.inequality(
        "Bound it.", size <= claimed(beta), [beta > 0, rho > 0, rho <= sp.Rational(1, 2)]
    )
    return proof
