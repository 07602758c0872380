"""The same noise at other rates, and the largest rate that a loss withstands.

The rate of T is the largest share of wrong labels in any class. At another rate, every flip's
chance is scaled by one factor.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import sympy as sp

from labelnoise.auditing.answers import Answer
from labelnoise.auditing.reading.problem import identity
from labelnoise.auditing.result import LargestRate
from labelnoise.core.arrays import Array

_SMALLEST = Fraction(1, 10_000)
_WIDTH = Fraction(1, 1000)


def rate_of(T: Array) -> Fraction:
    return 1 - min(T.diagonal())


def at_rate(T: Array, rate: Fraction) -> Array:
    unit = identity(len(T))
    return unit + (T - unit) * (rate / rate_of(T))


def rivals(T: Array) -> set[tuple[Fraction, Fraction]]:
    """For each class, the chances of its own label and of its likeliest wrong one."""
    return {(row[k], max([*row[:k], *row[k + 1 :]])) for k, row in enumerate(T)}


def rate_at_odds(T: Array, odds: Any) -> Any:
    """The rate at which some wrong label first becomes `odds` times as likely as the right one."""
    odds = sp.sympify(odds, strict=True)
    scales = (odds / (wrong + odds * (1 - right)) for right, wrong in rivals(T) if wrong)
    return sp.Min(*(rate_of(T) * each for each in scales))


def exactly(rate: Any, included: bool) -> LargestRate:
    return LargestRate(low=float(rate), high=float(rate), exact=str(rate), included=included)


def by_bisection(T: Array, holds_here: bool, ask: Callable[[Array], Answer | None]) -> LargestRate:
    """For a loss that treats the classes alike, and picks the given label when there is no noise.

    What holds at one rate holds at all lower ones, whose risks mix that rate's with the clean one.
    Nothing holds once a wrong label is as likely as the right one.
    """
    limit = Fraction(rate_at_odds(T, 1))
    low, high = (rate_of(T), limit) if holds_here else (Fraction(0), min(rate_of(T), limit))
    trials = [limit - _SMALLEST] if holds_here else [_SMALLEST]
    while high - low > _WIDTH:
        rate = trials.pop() if trials else Fraction(round((low + high) * 5000), 10_000)
        if (found := ask(at_rate(T, rate))) is None:
            break
        low, high = (rate, high) if found.holds else (low, rate)
    return LargestRate(low=float(low), high=float(high))


def in_words(largest: LargestRate | None, T: Array) -> str:
    if largest is None:
        return ""
    here = f"This noise's rate is {float(rate_of(T)):.4g}."
    if largest.exact is None:
        return (
            f" The largest noise rate at which it holds is from {largest.low:.4g} to "
            f"{largest.high:.4g}. {here}"
        )
    if largest.high == 0:
        return " It fails at every noise rate above 0."
    reach = "up to and including" if largest.included else "below"
    return f" It holds at noise rates {reach} {largest.low:.4g}, and no others. {here}"
