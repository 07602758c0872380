"""Losses that are meant to tolerate label noise without knowing T.

Only arithmetic is used, so the same lines serve sympy, numpy and torch. A parameter may be an
array, which gives each member of a stacked model its own.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

LOG_OF_ZERO = -4
"""What the reverse cross-entropy takes ln 0 to be."""


@dataclass(frozen=True)
class Prediction:
    """ln p at the given label, the sum of ln p over all the classes, and the `exp` for them."""

    log_given: Any
    log_total: Any
    exp: Callable[[Any], Any]


def cross_entropy(p: Prediction) -> Any:
    return -p.log_given


def mae(p: Prediction) -> Any:
    """The mean absolute error (Ghosh et al., 2017): the L1 distance from p to the label."""
    return 2 * (1 - p.exp(p.log_given))


def gce(p: Prediction, q: Any) -> Any:
    """The generalized cross-entropy (Zhang and Sabuncu, 2018), for q from 0 to 1."""
    return (1 - p.exp(q * p.log_given)) / q


def reverse_cross_entropy(p: Prediction) -> Any:
    return -LOG_OF_ZERO * (1 - p.exp(p.log_given))


def normalized_cross_entropy(p: Prediction) -> Any:
    """The cross-entropy as a share of its sum over all the labels (Ma et al., 2020)."""
    return p.log_given / p.log_total


def sce(p: Prediction, alpha: Any, beta: Any) -> Any:
    """The symmetric cross-entropy (Wang et al., 2019)."""
    return alpha * cross_entropy(p) + beta * reverse_cross_entropy(p)


def apl(p: Prediction, alpha: Any, beta: Any) -> Any:
    """The active-passive loss (Ma et al., 2020), in its NCE + RCE form."""
    return alpha * normalized_cross_entropy(p) + beta * reverse_cross_entropy(p)
