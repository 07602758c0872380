"""Arrays of probabilities, held as floats or as exact fractions.

An array is exact when its dtype is `object` and its entries are `Fraction`s. numpy's arithmetic
works on both kinds, which lets one implementation of each formula serve both.
"""

import re
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from numbers import Integral, Real
from typing import Any

import numpy as np

from labelnoise.core.arrays import Array, as_array, as_floats, is_tensor, standardized

Number = Fraction | float

SUM_TOLERANCE = 1e-3
"""How far a distribution may miss a sum of 1, as rounded files do."""

TIE_TOLERANCE = 1e-12
"""Floats that differ by no more than this count as equal."""

# Rounding to bfloat16 moves a sum by up to 2^-8, and a softmax may round twice.
_HALF_PRECISION_TOLERANCE = 0.008
# Rounding to float32 misses 1 by about this much, which is not worth a note.
_ROUNDING_ERROR = 1e-6
# The digit limits keep a short text such as "1e999999999" from taking minutes to expand.
_NUMBER_TEXT = re.compile(
    r"[-+]?(\d{1,60}/\d{1,60}|(\d{1,60}\.?\d{0,60}|\.\d{1,60})(e[-+]?\d\d?)?)"
)


def is_exact(values: Array) -> bool:
    return values.dtype == object


def as_numbers(values: Any, name: str) -> Array:
    """An array of fractions if every entry is an integer, `Fraction` or text, else of floats."""
    if is_tensor(values):
        return as_floats(values, name)
    values = standardized(values)
    if hasattr(values, "__array__") or hasattr(values, "toarray"):
        if (array := as_array(values)).dtype.kind == "f":
            return array.astype(float, copy=False)
        values = array.tolist()
    shape = _shape_of(values, name)
    entries = np.array(values, dtype=object).ravel()
    number = lru_cache(2**16, typed=True)(_as_number)
    for position, entry in enumerate(entries):
        if type(entry) not in (float, Fraction):
            entries[position] = (number if isinstance(entry, str | int) else _as_number)(entry)
            if entries[position] is None:
                raise _not_a_number(entry, entry_name(name, np.unravel_index(position, shape)))
    has_floats = float in map(type, entries)
    return (entries.astype(float) if has_floats else entries).reshape(shape)


def as_distributions(values: Any, name: str, notes: list[str] | None = None) -> Array:
    """Check that the last axis of `values` holds distributions, and make each sum to 1.

    A rescaling that is more than floating-point rounding is recorded in `notes`.
    """
    array = as_numbers(values, name)
    if array.ndim == 0 or array.size == 0:
        raise ValueError(f"{name} must be a list of probabilities, not {array.tolist()}.")
    check_distributions(array, name)
    sums = array.sum(axis=-1, keepdims=True)
    worst_miss = np.abs(sums - 1).max()
    if notes is not None and worst_miss > (0 if is_exact(array) else _ROUNDING_ERROR):
        notes.append(f"{name} missed a sum of 1 by up to {float(worst_miss):.2g} and was rescaled.")
    return array / sums


def check_distributions(array: Array, name: str) -> None:
    """Refuse NaN, negative entries, and sums along the last axis that are not 1."""
    with np.errstate(over="ignore", invalid="ignore"):
        sums = np.asarray(array.sum(axis=-1), dtype=float)
    if not (np.isfinite(sums).all() and array.min() >= 0):
        floats = array.astype(float)
        wrong = ~(np.isfinite(floats) & (floats >= 0))
        index = tuple(np.argwhere(wrong if wrong.any() else floats > 1)[0])
        raise ValueError(
            f"{entry_name(name, index)} is {str(array[index]).replace('nan', 'NaN')}, but a "
            "probability must be a number from 0 to 1. Correct that entry."
        )
    if sums_to_one(sums).all():
        return
    if not (right := sums_to_one(sums, tolerance := sum_tolerance(array))).all():
        index = tuple(np.argwhere(~right)[0])
        raise ValueError(
            f"{entry_name(name, index)} sums to {sums[index]:.6g}, but probabilities must sum to 1 "
            f"(within {tolerance}). Correct its entries, or divide them by their sum."
        )


def sums_to_one(sums: Array, tolerance: float = SUM_TOLERANCE) -> Array:
    return np.abs(np.asarray(sums, dtype=float) - 1) <= tolerance + TIE_TOLERANCE


def sum_tolerance(array: Array) -> float:
    """How far these distributions may miss a sum of 1: further if they were held in 16 bits.

    The values tell, whatever their type now: each is exactly a bfloat16 or a float16 number.
    """
    if array.dtype.kind != "f":
        return SUM_TOLERANCE
    values = array.clip(0, 1)
    # bfloat16 is the upper half of a float32.
    as_bfloat16 = (values.astype(np.float32).view(np.uint32) & 0xFFFF0000).view(np.float32)
    is_half = (as_bfloat16 == values).all() or (values.astype(np.float16) == values).all()
    return _HALF_PRECISION_TOLERANCE if is_half else SUM_TOLERANCE


def maxima(values: Array, axis: int = -1, tolerance: float = TIE_TOLERANCE) -> Array:
    """Mark the entries that tie for the maximum. Fractions tie only when they are equal."""
    largest = values.max(axis=axis, keepdims=True)
    return values == largest if is_exact(values) else values >= largest - tolerance


def argmax(values: Array, axis: int = -1, tolerance: float = TIE_TOLERANCE) -> Array:
    """The index of the maximum. A tie goes to the lowest index."""
    return maxima(values, axis, tolerance).argmax(axis=axis)


def pick(values: Array, indices: Array) -> Array:
    """`values[..., indices]`, with one index for each position of the leading axes."""
    return np.take_along_axis(values, indices[..., None], axis=-1)[..., 0]


def entry_name(name: str, index: tuple[Any, ...]) -> str:
    return name + "".join(f"[{i}]" for i in index)


def _shape_of(values: Any, name: str, depth: int = 0) -> tuple[int, ...]:
    if not isinstance(values, list | tuple | np.ndarray) or getattr(values, "ndim", 1) == 0:
        return ()
    if depth > 4:
        raise ValueError(f"{name} is nested too deeply. Remove the extra brackets.")
    if not any(issubclass(kind, list | tuple | np.ndarray) for kind in set(map(type, values))):
        return (len(values),)
    shapes = [_shape_of(entry, f"{name}[{i}]", depth + 1) for i, entry in enumerate(values)]
    for i, shape in enumerate(shapes):
        if shape != shapes[0]:
            raise ValueError(
                f"{name}[{i}] {_describe(shape)}, but {name}[0] {_describe(shapes[0])}. "
                "Give them the same shape."
            )
    return (len(shapes), *(shapes[0] if shapes else ()))


def _describe(shape: tuple[int, ...]) -> str:
    return f"has {' x '.join(map(str, shape))} entries" if shape else "is a single value"


def _as_number(entry: Any) -> Number | None:
    if isinstance(entry, Integral) and not isinstance(entry, bool) and abs(int(entry)) < 10**60:
        return Fraction(int(entry))
    if isinstance(entry, Real | Decimal) and not isinstance(entry, Integral):
        return float(entry)
    if isinstance(entry, np.ndarray):
        return _as_number(entry.item())
    if isinstance(entry, str):
        text = re.sub(r"\s*/\s*", "/", entry.strip()).lower()
        if _NUMBER_TEXT.fullmatch(text) and int(text.partition("/")[2] or 1):
            return Fraction(text)
    return None


def _not_a_number(entry: Any, name: str) -> ValueError:
    shown = "missing" if entry is None else f"{entry!r:.40}"
    return ValueError(
        f'{name} is {shown}, but it must be a number. Write it as 0.25, or as "1/4" for an exact '
        "fraction."
    )
