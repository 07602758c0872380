"""Numbers that carry their gradient, so that a formula runs in float32 without loading torch.

Nothing is rearranged: a formula overflows or cancels here where its own order of operations does.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Dual:
    """N values, and their K x N gradient in the logits. A constant's gradient is a single 0."""

    value: Any
    gradient: Any

    def chain(self, value: Any, slope: Any) -> "Dual":
        return Dual(value, slope * self.gradient if np.ndim(self.gradient) else self.gradient)

    def _like(self, other: Any) -> "Dual":
        return other if isinstance(other, Dual) else constant(other, self.value.dtype)

    def __add__(self, other: Any) -> "Dual":
        other = self._like(other)
        return Dual(self.value + other.value, self.gradient + other.gradient)

    def __mul__(self, other: Any) -> "Dual":
        other = self._like(other)
        value = self.value * other.value
        return _joint(self.chain(value, other.value), other.chain(value, self.value))

    def __truediv__(self, other: Any) -> "Dual":
        other = self._like(other)
        value = self.value / other.value
        return _joint(self.chain(value, 1 / other.value), other.chain(value, -value / other.value))

    def __pow__(self, other: Any) -> "Dual":
        other = self._like(other)
        value = self.value**other.value
        slope = other.value * self.value ** (other.value - 1) if np.any(other.value) else 0
        return _joint(self.chain(value, slope), other.chain(value, value * np.log(self.value)))

    def __neg__(self) -> "Dual":
        return Dual(-self.value, -self.gradient)

    def __abs__(self) -> "Dual":
        return self.chain(abs(self.value), np.sign(self.value))

    def __sub__(self, other: Any) -> "Dual":
        return self + -other

    def __rsub__(self, other: Any) -> "Dual":
        return -self + other

    __radd__, __rmul__ = __add__, __mul__


def constant(number: Any, dtype: Any) -> Dual:
    return Dual(dtype.type(number), dtype.type(0))


def exp(x: Dual) -> Dual:
    return x.chain(np.exp(x.value), np.exp(x.value))


def log(x: Dual) -> Dual:
    return x.chain(np.log(x.value), 1 / x.value)


def tanh(x: Dual) -> Dual:
    return x.chain(np.tanh(x.value), 1 - np.tanh(x.value) ** 2)


def sigmoid(x: Dual) -> Dual:
    return exp(-softplus(-x))


def softplus(x: Dual) -> Dual:
    return x.chain(np.logaddexp(0, x.value), np.exp(-np.logaddexp(0, -x.value)))


def maximum(a: Dual, b: Dual) -> Dual:
    gradient = np.where(a.value >= b.value, a.gradient, b.gradient)
    return Dual(np.maximum(a.value, b.value), gradient)


def log_sum_exp(terms: list[Dual]) -> Dual:
    top = reduce(np.maximum, (term.value for term in terms))
    shift = Dual(top, top.dtype.type(0))
    return log(reduce(Dual.__add__, (exp(term - shift) for term in terms))) + shift


def _joint(first: Dual, second: Dual) -> Dual:
    """One value, whose gradient comes through two arguments."""
    return Dual(first.value, first.gradient + second.gradient)
