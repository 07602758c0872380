"""Equation 5 as a training loss: its minimizers, its derivatives, and the paper's listing."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import sympy as sp

from labelnoise.core.arrays import Array
from labelnoise.paper_checks.claim import Check, Claim, Twin
from labelnoise.paper_checks.context import Context
from labelnoise.paper_checks.evidence import Relation, against_float, by_proof, numerically
from labelnoise.paper_checks.ndx.cases import PAIRS, Case, on
from labelnoise.paper_checks.ndx.derivations import calibration as proofs
from labelnoise.paper_checks.results import Amendment, Assessment
from labelnoise.theory.ndx_logistic import beta, h, lam, on_margins, regularized
from labelnoise.theory.prover.kernel.intervals import enclose

Statement = Callable[[Case], Relation | None]

_EXTREMES = ((1.8, 50), (17, 1), (-89, 1), (1000, 50), (-1000, 50))
_GRID = np.linspace(-3, 3, 60)
_SETTINGS = [(float(pair["λ"]), pair["β"]) for pair in PAIRS]
_MOST_CHOSEN: Case = {"λ": sp.Rational(1, 100), "β": 20}


def _calibrated_where(expected: Callable[[Case], bool]) -> Statement:
    def statement(case: Case) -> Relation:
        certificate = proofs.certify(case["λ"], case["β"])
        return Relation(
            f"calibrated ({certificate.reason})",
            certificate.calibrated,
            "=",
            "the claim",
            expected(case),
        )

    return statement


def _slopes_meet(detached: bool, order: int = 1, step: int = 0) -> Statement:
    def statement(case: Case) -> Relation:
        at = {h: 0, lam: case["λ"], beta: case["β"]}
        right, left = (
            [sp.expand(regularized(side, n, detached).xreplace(at)) for n in range(1, order + 1)]
            for side in (1, -1)
        )
        return Relation(
            "the derivatives right of h = 0",
            right,
            "=",
            "those on the left",
            [each + step for each in left],
        )

    return statement


@cache
def _curvature(detached: bool) -> Callable[..., Any]:
    return on_margins(partial(regularized, order=2, detached=detached))


def _least_curvature(sign: str, detached: bool, level: int = 0) -> Statement:
    """Floats find the most negative point, and interval arithmetic bounds the value there."""
    margins = np.setdiff1d(np.arange(-768, 769), 0) / 64

    def statement(case: Case) -> Relation:
        curvature = _curvature(detached)
        m = margins[curvature(margins, float(case["λ"]), case["β"]).argmin()]
        exact = regularized(int(np.sign(m)), 2, detached)
        at_most = enclose(exact, {h: float(abs(m)), lam: case["λ"], beta: case["β"]}).b
        return Relation(
            f"the Hessian at margin {m} is at most", float(at_most), sign, "the level", level
        )

    return statement


def _listing_on_a_grid(_: Context) -> Array:
    """By pair, order of the derivative, and margin."""
    # Imported here so that claims which need no torch do not wait for it.
    from labelnoise.paper_checks.ndx.listing import derivatives

    return np.array([derivatives("listing", _GRID, *each, "float64") for each in _SETTINGS])


def _listing_matches(detached: bool, context: Context) -> Assessment:
    comparisons = []
    for order, name in enumerate(("loss", "gradient", "Hessian")):
        formula = on_margins(partial(regularized, order=order, detached=detached))
        expected = [formula(_GRID, *each) for each in _SETTINGS]
        largest = np.abs(context.once(_listing_on_a_grid)[:, order] - expected).max()
        comparisons.append(against_float(f"largest difference in the {name}", 0, largest, 1e-10))
    return numerically(comparisons, "all 25 pairs, |h| up to 3, in float64", "measured")


def _is_finite(implementation: str, dtype: str = "float32") -> Statement:
    def statement(case: Case) -> Relation:
        from labelnoise.paper_checks.ndx.listing import derivatives

        loss, gradient, _ = derivatives(
            implementation, np.array([case["margin"]], float), 1.0, case["β"], dtype
        )
        return Relation(
            f"the loss {loss[0]:.3g} and gradient {gradient[0]:.3g} are finite",
            bool(np.isfinite([loss, gradient]).all()),
            "=",
            "the claim",
            True,
        )

    return statement


CLAIMS: tuple[Claim, ...] = (
    Claim(
        "ndx.calibrated",
        "sections 3.2.4 and 5",
        "Equation 5 is itself classification-calibrated",
        "The paper asks only that the base loss be calibrated. We ask whether the loss that is "
        "trained is, so that minimizing it leads to the Bayes classifier.",
        "false",
        weight="ours",
        assumptions="ρ is differentiated through, as in the paper, and the model can give each "
        "input any score.",
        correction=Amendment(
            "Of the 25 pairs in the paper's grid, only the 8 with λ ≥ 1 and β ≥ 3 are "
            "classification-calibrated. For the other 17 the best score can be exactly 0, or "
            "infinite with either sign. The wrong sign is never strictly better.",
            "No pair in Tables 5 and 6 is calibrated. That does not make their accuracies wrong: "
            "those runs warm up, and last 20 epochs. The authors' code has detached ρ since March "
            "2026. Its first version and the paper's listing do not, and which form made the "
            "tables is unknown.",
        ),
        checks=(
            Check(
                "Interval certificates for all 25 pairs",
                on(_MOST_CHOSEN, *PAIRS[:3], *PAIRS[4:]),
                Twin("λ ≥ 1 is enough", _calibrated_where(lambda case: bool(case["λ"] >= 1))),
                printed=_calibrated_where(lambda _: True),
                corrected=_calibrated_where(lambda case: bool(case["λ"] >= 1 and case["β"] >= 3)),
            ),
            Check(
                "Derivation",
                by_proof(proofs.odd_part),
                Twin("that of the logistic loss", lambda score, _: -score),
                corrected=lambda score, variance: -score * variance,
            ),
        ),
        studies=("ndx_calibration",),
    ),
    Claim(
        "ndx.twice-differentiable",
        "section 4.3",
        "Equation 5 is twice differentiable",
        "With ρ = σ(−β|h|), the regularized loss has a first and a second derivative in h.",
        "false",
        weight="slip",
        same_mistake_as="ndx.difficulty-smooth",
        correction=Amendment(
            "Unless λ = log 2 it has a kink at h = 0. With ρ detached, both derivatives are "
            "continuous there.",
            "The use of the derivatives survives, since a score is rarely exactly 0. The kink is "
            "what makes h = 0 a minimum for small λ.",
            formula=r"\frac{d \tilde{\ell}^R}{dm}(0^{\pm}) = -\frac{1}{8} \pm \frac{\beta\,(\log 2"
            r" - \lambda)}{4}",
        ),
        checks=(
            Check(
                "One-sided derivatives",
                on(*PAIRS),
                Twin("detached, the slope jumps by 1", _slopes_meet(True, step=1)),
                printed=_slopes_meet(False),
                corrected=_slopes_meet(True, order=2),
            ),
        ),
    ),
    Claim(
        "ndx.hessian",
        "section 4.3",
        "Equation 5's Hessian is positive",
        "The paper says that the Hessian is available to LightGBM. We ask whether it is positive, "
        "as LightGBM's Newton steps need.",
        "false",
        weight="ours",
        correction=Amendment(
            "For each of the 25 pairs it is negative somewhere, whether or not ρ is detached. A "
            "booster needs a stated positive substitute.",
            "Boosting with this loss survives, but the paper does not say what its runs did with "
            "negative values.",
        ),
        checks=tuple(
            Check(
                f"The least Hessian, with ρ {how}",
                on(_MOST_CHOSEN, *PAIRS[:3], *PAIRS[4:]),
                Twin("it always falls below −1", _least_curvature("<", detached, -1)),
                printed=_least_curvature(">", detached),
                corrected=_least_curvature("<", detached),
            )
            for how, detached in (("differentiated", False), ("detached", True))
        ),
    ),
    Claim(
        "ndx.listing",
        "appendix A.10",
        "The listing computes equation 5",
        "The sample code gives the regularized loss, with ρ differentiated through.",
        "holds",
        weight="side",
        remark="Its argument is called x and then used as X, which must be mended before it "
        "runs. We evaluate our own transcription of its arithmetic.",
        checks=(
            Check(
                "torch against sympy", _listing_matches, Twin("it detaches ρ", True), printed=False
            ),
        ),
    ),
    Claim(
        "ndx.listing-float32",
        "appendix A.10",
        "The listing stays finite in float32",
        "The paper offers its code as a sample. We ask whether it gives a finite loss and gradient "
        "at large scores.",
        "false",
        weight="ours",
        correction=Amendment(
            "exp(β|h|) overflows once β|h| passes 88.7, which leaves the loss finite and the "
            "gradient NaN. Past h = 16.6 the loss is not finite either. labelnoise.NDXLoss is "
            "finite up to |h| = 1000.",
            "The loss survives. Only this way of computing it fails.",
        ),
        checks=(
            Check(
                "Single scores in float32",
                on(*({"margin": m, "β": b} for m, b in _EXTREMES), evidence="measured"),
                Twin("float64 is enough to mend the listing", _is_finite("listing", "float64")),
                printed=_is_finite("listing"),
                corrected=_is_finite("ours"),
            ),
        ),
    ),
)
