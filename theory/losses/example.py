"""What a loss's formula is written in. The numbers behind it may be sympy's, numpy's or torch's."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import log
from typing import Any

LOG_CLIP = log(1e-7)
"""The least log-probability that a clipped loss sees."""


@dataclass(frozen=True)
class Arithmetic:
    """The functions beyond + - * / and abs. The last two reduce a vector over the classes."""

    number: Callable[[Any], Any]
    power: Callable[[Any, Any], Any]
    exp: Callable[[Any], Any]
    log: Callable[[Any], Any]
    tanh: Callable[[Any], Any]
    sigmoid: Callable[[Any], Any]
    softplus: Callable[[Any], Any]
    maximum: Callable[[Any, Any], Any]
    minimum: Callable[[Any, Any], Any]
    sum: Callable[[Any], Any]
    log_sum_exp: Callable[[Any], Any]


class Example(ABC):
    """A model's output and a label.

    Attributes:
        log_probabilities: The log-softmax, as a vector over the classes.
        weights: For a correction, the label's row of its table, as a vector over the classes.
    """

    math: Arithmetic
    log_probabilities: Any
    weights: Any

    @property
    @abstractmethod
    def log_p(self) -> Any:
        """The logarithm of the label's probability."""

    @property
    def p(self) -> Any:
        return self.math.exp(self.log_p)

    @property
    @abstractmethod
    def classes(self) -> Any:
        """K."""

    @abstractmethod
    def total(self, term: Callable[["Example"], Any]) -> Any:
        """The sum of `term` with each class as the label in turn."""

    @property
    @abstractmethod
    def other(self) -> "Example":
        """For two classes, the same output with the other label."""

    @property
    def margin(self) -> Any:
        """For two classes, the label's logit less the other's."""
        return self.log_p - self.other.log_p

    @property
    def noisy_p(self) -> Any:
        """An estimate of the noisy label's probability: p, unless training supplies another."""
        return self.p

    def detached(self, value: Any) -> Any:
        """A value that training treats as a constant. The audit differentiates through it."""
        return value

    def clipped(self, log_probabilities: Any) -> Any:
        """Training raises these to `LOG_CLIP` at least. The audit leaves them."""
        return log_probabilities
