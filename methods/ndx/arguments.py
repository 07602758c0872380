"""Checks on the numbers and names that configure NDX."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


def check_number(name: str, value: Any, minimum: float, *, strict: bool = False) -> float:
    finite = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not finite or value < minimum or (strict and value == minimum):
        bound = f"above {minimum}" if strict else f"of at least {minimum}"
        raise ValueError(f"{name} is {value!r}, but it must be a finite number {bound}.")
    return float(value)


def check_count(name: str, value: Any, minimum: int) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < minimum:
        raise ValueError(f"{name} is {value!r}, but it must be a whole number from {minimum} up.")
    return int(value)


def check_choice(name: str, value: Any, choices: Collection[str], otherwise: str = "") -> str:
    if not isinstance(value, str) or value not in choices:
        *most, last = [*map(repr, choices), *filter(None, [otherwise])]
        raise ValueError(f"{name} is {value!r}, but it must be {', '.join(most)} or {last}.")
    return value
