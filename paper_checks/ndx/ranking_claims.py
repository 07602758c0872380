"""Theorem 1: the bound on the excess ranking risk."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval, mean_and_radius
from labelnoise.paper_checks.claim import Check, Claim, Twin
from labelnoise.paper_checks.context import CONFIDENCE, Context
from labelnoise.paper_checks.evidence import Relation, against_bound, exactly, numerically
from labelnoise.paper_checks.ndx.cases import Case
from labelnoise.paper_checks.ndx.derivations.risk import noisy_posterior
from labelnoise.paper_checks.results import Amendment, Assessment
from labelnoise.theory.probability import as_numbers

Statement = Callable[[Case], Relation | None]

_RANDOM_WORLDS = 300
_DRAWS = 10**6

# Scores are given by their odds, so that the paper's own ρ = σ(-|h|) is a fraction.
_ODDS = as_numbers(["5/3", "19"], "exp(h)")
_PAPERS_OWN_RATE = {"η": as_numbers(["19/20", "3/4"], "η"), "exp(h)": _ODDS, "ρ": 1 / (1 + _ODDS)}
_EVEN_RATE = _PAPERS_OWN_RATE | {"ρ": as_numbers(["1/4", "1/4"], "ρ")}


def _worlds(context: Context) -> list[Case]:
    """Equally likely inputs. After the witness, ρ falls with the distance of η from 1/2."""
    rng, cases = context.rng("ranking worlds"), [_PAPERS_OWN_RATE]
    for _ in range(_RANDOM_WORLDS):
        tenths = np.append(rng.integers(1, 10), rng.integers(0, 11, rng.integers(1, 4)))
        rates = np.sort(rng.integers(0, 10, 6))[::-1].astype(object) * Fraction(1, 20)
        cases.append(
            {
                "η": tenths.astype(object) * Fraction(1, 10),
                "exp(h)": rng.permutation(len(tenths)) + 2,
                "ρ": rates[abs(tenths - 5)],
            }
        )
    return cases


def _regret(eta: Array, scores: Array) -> Any:
    """The excess chance of ranking a negative above a positive, times π(1 - π)."""

    def risk(order: Array) -> Any:
        twice_wrong = 2 * (order[:, None] < order) + (order[:, None] == order)
        return eta @ twice_wrong.astype(object) @ (1 - eta) / (2 * len(eta) ** 2)

    return risk(scores) - risk(eta)


def _bound(
    distance: Callable[[Case], Array], factor: Callable[[Any], Any] = lambda top: 1 / (1 - 2 * top)
) -> Statement:
    def statement(case: Case) -> Relation | None:
        eta, rho, scores, far = case["η"], case["ρ"], case["exp(h)"], distance(case)
        if ((far[:, None] <= far) & (rho[:, None] < rho)).any():
            return None
        balance = eta.mean() * (1 - eta.mean())
        bound = factor(rho.max()) * _regret(noisy_posterior(eta, rho), scores) / balance
        clean = _regret(eta, scores) / balance
        return Relation("the clean excess ranking risk", clean, "≤", "the bound", bound)

    return statement


def _from_own_boundary(case: Case) -> Array:
    """Every h here is positive, so its odds rise with |h|."""
    return case["exp(h)"]


def _from_true_boundary(case: Case) -> Array:
    return abs(2 * case["η"] - 1)


def _by_drawn_pairs(statement: tuple[Statement, Case], context: Context) -> Assessment:
    bounded, case = statement
    relation, rng = bounded(case), context.rng("ranked pairs")
    assert relation is not None
    eta, scores = case["η"].astype(float), case["exp(h)"].astype(float)
    inputs = rng.integers(len(eta), size=_DRAWS)
    positive = rng.random(_DRAWS) < eta[inputs]
    pairs = int(min(positive.sum(), (~positive).sum()))
    first, second = inputs[positive][:pairs], inputs[~positive][:pairs]
    excess = (np.sign(eta[first] - eta[second]) - np.sign(scores[first] - scores[second])) / 2
    mean, radius = map(float, mean_and_radius(excess, np.ones(pairs), 1 - CONFIDENCE))
    estimate = Interval(mean, mean - radius, mean + radius)
    return numerically(
        [against_bound("excess ranking risk", relation.right, estimate, pairs)],
        f"{pairs:,} pairs of a positive and a negative",
    )


_WITHOUT_FACTOR = _bound(_from_true_boundary, lambda _: 1)

CLAIMS: tuple[Claim, ...] = (
    Claim(
        "ndx.auroc-bound",
        "Theorem 1",
        "The ranking bound holds for noise at the scorer's own boundary",
        "If ρ falls with the distance from h's boundary, the noisy excess ranking risk of any h "
        "bounds its clean one.",
        "false",
        weight="main",
        main_result="Theorem 1: ranking",
        formula=r"R_{\mathrm{rank}}(h) - R_{\mathrm{rank}}^* \le \frac{\tilde{\pi}(1 - "
        r"\tilde{\pi})}{\pi(1 - \pi)} \, \frac{\tilde{R}_{\mathrm{rank}}(h) - "
        r"\tilde{R}_{\mathrm{rank}}^*}{1 - 2\rho_{\max}}",
        remark="The counterexample has two equally likely inputs, and the paper's own ρ = σ(−|h|).",
        correction=Amendment(
            "The noise must fall with the distance from the true boundary, |η − 1/2|, whatever h "
            "is. That version passes on random exact worlds here, which is evidence and not a "
            "proof.",
            "The theorem that it adapts survives, but it does not support taking ρ from the "
            "model that is being trained.",
        ),
        checks=(
            Check(
                "Both sides in fractions",
                exactly(_worlds),
                Twin("without the factor in ρ", _WITHOUT_FACTOR),
                printed=_bound(_from_own_boundary),
                corrected=_bound(_from_true_boundary),
            ),
            Check(
                "Drawn pairs",
                _by_drawn_pairs,
                Twin("without the factor in ρ", (_WITHOUT_FACTOR, _EVEN_RATE)),
                printed=(_bound(_from_own_boundary), _PAPERS_OWN_RATE),
                corrected=(_bound(_from_true_boundary), _EVEN_RATE),
            ),
        ),
    ),
)
