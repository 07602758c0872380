"""The exact number that a decimal in a statement stands for."""

from decimal import Context, Decimal
from fractions import Fraction
from math import isqrt
from typing import Any

import sympy as sp

_SPARE_DIGITS = 3
"""A decimal that was typed leaves this many of its float's digits unused."""
_ROUNDING = 8
"""How far a few operations move a float, in halves of its last bit."""


def exact_value(number: Any) -> Any:
    """0.1 is 1/10, and 1/0.3, which is rounded before it gets here, is 10/3."""
    value, bits = Fraction(sp.Rational(number)), number._prec
    if not value:
        return sp.S.Zero
    digits = int(bits * 0.30103)
    half_bit = abs(value) / 2**bits
    typed = _rounded(value, max(digits - _SPARE_DIGITS, 3))
    if abs(typed - value) <= half_bit:
        return sp.Rational(typed)
    # With few enough digits it may have been typed too, so only the best rounding will do.
    may_be_typed = abs(_rounded(value, digits) - value) <= half_bit
    for short in (typed, _short_fraction(value, 10 ** (digits * 2 // 3))):
        if abs(short - value) <= half_bit * (1 if may_be_typed else _ROUNDING):
            return sp.Rational(short)
    raise ValueError(
        f"The number {float(value)!r} was probably rounded before it got here, and it is no short "
        'fraction. Write it exactly, as in Rational(1, 3), Rational("0.1234") or sympy.log(2).'
    )


def _rounded(value: Fraction, digits: int) -> Fraction:
    return Fraction(Context(digits).divide(Decimal(value.numerator), Decimal(value.denominator)))


def _short_fraction(value: Fraction, size: int) -> Fraction:
    """The nearest fraction whose numerator times its denominator is at most about `size`."""
    return value.limit_denominator(max(1, min(size, isqrt(int(size / abs(value))))))
