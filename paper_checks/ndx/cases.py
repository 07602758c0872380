"""The cases that several of the NDX checks share."""

from itertools import product
from typing import Any

import sympy as sp

from labelnoise.paper_checks.evidence import Test, exactly
from labelnoise.paper_checks.ndx.published import BETAS, LAMBDAS
from labelnoise.paper_checks.results import Evidence

Case = dict[str, Any]

PAIRS: list[Case] = [{"λ": sp.Rational(lam), "β": beta} for lam, beta in product(LAMBDAS, BETAS)]


def on(*cases: Case, evidence: Evidence = "exact") -> Test:
    return exactly(lambda _: cases, evidence)


def rationals(**values: str) -> Case:
    return {name: sp.Rational(value) for name, value in values.items()}
