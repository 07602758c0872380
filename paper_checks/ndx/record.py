"""The NDX paper: its claims, studies and suites."""

from collections.abc import Callable, Mapping
from typing import Any

from labelnoise.paper_checks.ndx import (
    bound_claims,
    extension_claims,
    ranking_claims,
    risk_claims,
    shape_claims,
    studies,
    table_claims,
    training_claims,
)
from labelnoise.paper_checks.paper import Figures, Paper


def _suites() -> Mapping[str, Callable[..., Any]]:
    from labelnoise.paper_checks.ndx.suites import SUITES

    return SUITES


def _figures() -> Figures:
    from labelnoise.paper_checks.ndx.figures import FIGURES

    return FIGURES


PAPER = Paper(
    "NDX",
    "The review copy of Aydın, De Vos and Bertrand, “Resurfacing the Instance-only Dependent "
    "Label Noise Model through Loss Correction” (ICLR 2026).",
    "The paper corrects a binary loss for a flip rate that depends on the input alone. Its "
    "equation 3 is unbiased, given the true posteriors. Equation 4 puts the model's own "
    "output in their place, and equation 5, which is trained, replaces a division by a "
    "subtraction.",
    "Labels are +1 and −1. h is the model's score, ỹ the noisy label, m = ỹh the margin, and "
    "σ the logistic function. η and q are the chances that the clean and the noisy label are "
    "+1, and ρ is the flip rate, which the paper takes as σ(−β|h|). ℓ is the base loss, and "
    "D = σ(h) σ(−h) − ρ is equation 4's denominator.",
    (
        *risk_claims.CLAIMS,
        *ranking_claims.CLAIMS,
        *shape_claims.CLAIMS,
        *bound_claims.CLAIMS,
        *training_claims.CLAIMS,
        *table_claims.CLAIMS,
    ),
    extension_claims.CLAIMS,
    studies.STUDIES,
    _suites,
    _figures,
)
