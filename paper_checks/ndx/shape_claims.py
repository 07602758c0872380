"""Sections 3.2.2 to 3.2.4: the noise model, and the shape of equation 4."""

from collections.abc import Callable
from typing import Any

import sympy as sp

from labelnoise.paper_checks.claim import Check, Claim, Twin
from labelnoise.paper_checks.evidence import Relation, by_proof
from labelnoise.paper_checks.ndx.cases import PAIRS, Case, on
from labelnoise.paper_checks.ndx.derivations import bounds as proofs
from labelnoise.paper_checks.ndx.published import BETAS
from labelnoise.paper_checks.results import Amendment
from labelnoise.theory.ndx_logistic import (
    FLIP_RATE,
    beta,
    h,
    lam,
    limit_at_infinity,
    logistic_terms,
    regularized,
)

Statement = Callable[[Case], Relation | None]

_Z, _MU = sp.symbols("z mu", real=True)
_LINKS = (
    {"link": "β-logistic", "φ(z)": 1 / (1 + sp.exp(-beta * _Z))},
    {"link": "exponential PDF", "φ(z)": sp.exp(-_Z / beta) / beta},
    {"link": "Gaussian CDF", "φ(z)": (1 + sp.erf((_Z - _MU) / (beta * sp.sqrt(2)))) / 2},
)
_BETAS = tuple({"β": value} for value in BETAS)
_RATE_MODELS = (*_BETAS, {"a fixed ρ": sp.Rational(1, 4)})


def _link_rises(mirrored: str | None = None) -> Statement:
    def statement(case: Case) -> Relation:
        link = case["φ(z)"].subs(_Z, -_Z) if case["link"] == mirrored else case["φ(z)"]
        return Relation(
            "the sign of its slope, for every z",
            sp.sign(link.diff(_Z)),
            "=",
            "that of a rising function",
            1,
        )

    return statement


def _rate_slopes(claimed_left: Callable[[Any], Any]) -> Statement:
    def statement(case: Case) -> Relation:
        score = sp.Symbol("x", real=True)
        left, right = (
            FLIP_RATE.subs({beta: case["β"], h: distance}).diff(score).subs(score, 0)
            for distance in (-score, score)
        )
        return Relation(
            "ρ's slope left of h = 0",
            left,
            "=",
            "what its slope on the right implies",
            claimed_left(right),
        )

    return statement


def _tends_to(
    side: int, applies: Callable[[Case], bool] = lambda _: True, limit: int = 0
) -> Statement:
    def statement(case: Case) -> Relation | None:
        if not applies(case):
            return None
        rate = FLIP_RATE.subs(beta, case["β"]) if "β" in case else case["a fixed ρ"]
        return Relation(
            "equation 4's limit",
            limit_at_infinity(logistic_terms(side, rate).quotient()),
            "=",
            "the claimed limit",
            limit,
        )

    return statement


def _regularized_tends_to(limit: int) -> Statement:
    def statement(case: Case) -> Relation:
        limits = [limit_at_infinity(regularized(side).subs(beta, case["β"])) for side in (1, -1)]
        return Relation("equation 5's limits", limits, "=", "the claimed limits", [limit, limit])

    return statement


def _denominator_nears_zero(by_crossing_only: bool) -> Statement:
    def statement(case: Case) -> Relation:
        denominator = logistic_terms(1).denominator.subs(beta, case["β"])
        crosses = bool(denominator.subs(h, 0) * denominator.subs(h, sp.log(2)) < 0)
        vanishes = not by_crossing_only and limit_at_infinity(denominator) == 0
        return Relation("it crosses or tends to 0", crosses or vanishes, "=", "the claim", True)

    return statement


def _subtraction_is_close(share: Any) -> Statement:
    def statement(case: Case) -> Relation:
        terms, at = logistic_terms(1), {h: 0, beta: case["β"], lam: case["λ"]}
        four, five = terms.quotient().subs(at), terms.regularized(lam).subs(at)
        return Relation(
            "the gap between equations 4 and 5 at h = 0",
            abs(four - five),
            "≤",
            f"{share} of equation 4",
            share * four,
        )

    return statement


_EQUATION_5_VANISHES = Check(
    "Exact limits of equation 5",
    on(*_BETAS),
    Twin("a limit of 1", _regularized_tends_to(1)),
    corrected=_regularized_tends_to(0),
)

CLAIMS: tuple[Claim, ...] = (
    Claim(
        "ndx.links-increase",
        "section 3.2.2",
        "Every link rises with the difficulty",
        "The β-logistic, the exponential PDF and the Gaussian CDF are each an increasing φ, as "
        "Definition 1 requires.",
        "false",
        weight="slip",
        correction=Amendment(
            "The exponential PDF falls. It is a valid link for a measure of ease, such as a "
            "distance, and not for one of difficulty.",
            "The experiments survive: they use the β-logistic.",
        ),
        checks=(
            Check(
                "The slopes",
                on(*_LINKS),
                Twin("the logistic is the one that falls", _link_rises("β-logistic")),
                printed=_link_rises(),
                corrected=_link_rises("exponential PDF"),
            ),
        ),
    ),
    Claim(
        "ndx.difficulty-smooth",
        "section 3.2.2",
        "The distance |h| is a differentiable difficulty",
        "Using |h| for the distance to the boundary meets the conditions on z, one of which is "
        "that it is differentiable.",
        "false",
        weight="slip",
        correction=Amendment(
            "ρ has a kink at h = 0, with slopes β/4 and −β/4. It is Lipschitz.",
            "The conclusion survives: Lemma 1 needs only a bound on the slope.",
        ),
        checks=(
            Check(
                "The slopes at h = 0",
                on(*_BETAS),
                Twin("it is flat on the left", _rate_slopes(lambda _: 0)),
                printed=_rate_slopes(lambda right: right),
                corrected=_rate_slopes(lambda right: -right),
            ),
            Check(
                "Derivation",
                by_proof(proofs.rate_is_lipschitz),
                Twin("a bound of β/5", lambda b: b / 5),
                corrected=lambda b: b / 4,
            ),
        ),
    ),
    Claim(
        "ndx.limit-clean",
        "section 3.2.3, first case",
        "Without noise, equation 4 is the base loss",
        "As ρ tends to 0, the corrected loss tends to the ordinary one.",
        "holds",
        weight="side",
        remark="That is so for equation 4. Equation 5, which is trained, tends to σ(h) σ(−h) (ℓ "
        "− λ) instead.",
        checks=(
            Check(
                "Derivation",
                by_proof(proofs.without_noise),
                Twin("the loss at the other label", lambda _, other: other),
                printed=lambda given, _: given,
            ),
        ),
    ),
    Claim(
        "ndx.limit-gray",
        "section 3.2.3, second case",
        "At high flip rates, it mixes the losses of both labels",
        "For ρ from 1/2 to 1, equation 4 is a weighted combination of the two base losses.",
        "holds",
        weight="side",
        remark="The weights sum to 1, but the given label's is negative where ρ < σ(−ỹh), as the "
        "wrong twin shows.",
        checks=(
            Check(
                "Derivation",
                by_proof(proofs.gray_zone),
                Twin("no weight is negative", lambda given, _: given >= 0),
                printed=lambda given, other: sp.And(sp.Eq(given + other, 1), other > 0),
            ),
        ),
    ),
    Claim(
        "ndx.limit-agree",
        "section 3.2.3, third case",
        "Confident agreement with the label costs nothing",
        "As the margin ỹh grows, equation 4 tends to 0.",
        "holds_if",
        weight="side",
        correction=Amendment(
            "At β = 1 the denominator vanishes faster than the numerator, and the loss grows as "
            "the margin does. The other values of the paper's grid, and a fixed ρ, give 0.",
            "The conclusion survives for equation 5, which tends to 0 for every β.",
            condition="β is not 1",
        ),
        checks=(
            Check(
                "Exact limits",
                on(*_RATE_MODELS),
                Twin("a limit of 1", _tends_to(1, lambda case: case.get("β") != 1, 1)),
                printed=_tends_to(1),
                corrected=_tends_to(1, lambda case: case.get("β") != 1),
            ),
            _EQUATION_5_VANISHES,
        ),
    ),
    Claim(
        "ndx.limit-disagree",
        "section 3.2.3, fourth case",
        "Confident disagreement with the label costs nothing",
        "As the margin ỹh falls, equation 4 tends to 0, so the model can ignore an obvious "
        "mislabel.",
        "false",
        weight="side",
        correction=Amendment(
            "That is so for a fixed ρ. But the paper's ρ vanishes there too, and for every β in "
            "its grid the loss is unbounded: below at β = 1, and above for the rest.",
            "The conclusion survives for equation 5, which is what is trained, and which does "
            "tend to 0.",
        ),
        checks=(
            Check(
                "Exact limits",
                on(*_RATE_MODELS[1:], _RATE_MODELS[0]),
                Twin("for a fixed ρ, a limit of 1", _tends_to(-1, lambda case: "β" not in case, 1)),
                printed=_tends_to(-1),
                corrected=_tends_to(-1, lambda case: "β" not in case),
            ),
            _EQUATION_5_VANISHES,
        ),
    ),
    Claim(
        "ndx.denominator",
        "section 3.2.4",
        "The denominator can come arbitrarily close to 0",
        "Nothing keeps equation 4's denominator away from 0, so the loss can be unstable.",
        "holds",
        weight="side",
        remark="For every β in the grid but 1 it changes sign, so equation 4 has a pole on each "
        "side of h = 0.",
        checks=(
            Check(
                "Signs and limits",
                on(*_BETAS),
                Twin("it changes sign at β = 1 too", _denominator_nears_zero(True)),
                printed=_denominator_nears_zero(False),
            ),
        ),
        studies=("ndx_loss",),
    ),
    Claim(
        "ndx.subtraction",
        "section 3.2.4, equation 5",
        "Equation 5 is close in value to equation 4",
        "The paper replaces the division by a subtraction, and says that this hurts risk "
        "equivalence. We ask whether the two losses stay within half of equation 4's value.",
        "false",
        weight="ours",
        correction=Amendment(
            "Equation 5 is equation 4, shifted by λ and multiplied by a denominator that depends "
            "on h and is negative near h = 0. It is another loss: at h = 0 the two differ by up to "
            "2.4 times equation 4's value.",
            "Equation 5 is stable, as the paper says. It has to be judged on its own.",
            formula=r"\tilde{\ell}^R = D\,(\tilde{\ell} - \lambda)",
        ),
        checks=(
            Check(
                "Both at h = 0",
                on(*PAIRS),
                Twin("within twice its value", _subtraction_is_close(2)),
                printed=_subtraction_is_close(sp.Rational(1, 2)),
                corrected=_subtraction_is_close(sp.Rational(5, 2)),
            ),
            Check(
                "Derivation",
                by_proof(proofs.regularized_from_quotient),
                Twin("a shift alone", lambda four, _, shift: four - shift),
                corrected=lambda four, D, shift: D * (four - shift),
            ),
        ),
    ),
)
