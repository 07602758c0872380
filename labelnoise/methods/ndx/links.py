"""Links, which turn a difficulty z into a flip rate ρ = φ(z).

Every difficulty in this package is at most 0, with 0 for the hardest inputs. On that scale each
link increases and stays within [0, 1], so any difficulty goes with any link.
"""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labelnoise.core.arrays import Array, as_floats
from labelnoise.methods.arguments import check_choice, check_number

Elementwise = Callable[[Tensor], Tensor]

LINKS: dict[str, Callable[[Tensor, float], Tensor]] = {
    "logistic": lambda z, beta: torch.sigmoid(beta * z),
    # The exponential density falls, so it is read at -z, the ease, to make it rise with z.
    "exponential": lambda z, beta: torch.exp(z / beta) / beta,
    "gaussian": lambda z, beta: torch.erfc(-beta * z / math.sqrt(2)) / 2,
}


@dataclass(frozen=True)
class Link:
    """A named link with its β, or a user's function of the difficulty, which has no use for β."""

    shape: str | Elementwise
    beta: float

    def __post_init__(self) -> None:
        if not callable(self.shape):
            check_choice("link", self.shape, LINKS, "a function from difficulties to rates")
        check_number("beta", self.beta, 0, strict=True)
        if self.shape == "exponential" and self.beta < 1:
            raise ValueError(
                f"beta is {self.beta}, but the exponential link peaks at 1 / beta, so beta must "
                "be at least 1. Above 2, every rate is below 1/2."
            )

    def __call__(self, difficulty: Tensor) -> Tensor:
        if not callable(self.shape):
            return LINKS[self.shape](difficulty, float(self.beta))
        rates = self.shape(difficulty)
        check_probabilities("The link's output", rates)
        return rates


def check_probabilities(name: str, values: Tensor) -> None:
    # Reading values back would stall a GPU.
    if values.device.type == "cpu" and (outside := ~((values >= 0) & (values <= 1))).any():
        raise ValueError(
            f"{name} holds {values[outside][0].item()}, but a probability must be from 0 to 1."
        )


def report_mean_rate(rates: Array) -> float:
    """The mean flip rate, with a warning if it leaves the labels no signal."""
    mean = float(np.mean(rates))
    if mean >= 0.5:
        warnings.warn(
            f"The mean flip rate is {mean:.3f}, but NDX assumes that it is below 1/2. Raise beta, "
            "or shift the difficulties so that most are below 0.",
            stacklevel=3,
        )
    return mean


def flip_rates(
    difficulty: Any, link: str | Elementwise = "logistic", beta: float = 3.0, shift: float = 0.0
) -> Array:
    """The flip rate ρ of each input, from z = difficulty - shift. Warns if the mean is 1/2 or more.

    Args:
        difficulty: Higher for inputs that are harder to label.
        link: "logistic" is sigmoid(β z). "exponential" is exp(z / β) / β, for z ≤ 0 and β ≥ 1.
            "gaussian" is the normal CDF with mean `shift` and standard deviation 1 / β. Or a
            function from a tensor of z to a tensor of rates.

    >>> flip_rates([0, -1, -2], "exponential", beta=4).round(3).tolist()
    [0.25, 0.195, 0.152]
    """
    z = as_floats(difficulty, "difficulty") - shift
    if z.size == 0 or not np.isfinite(z).all():
        found = z[~np.isfinite(z)][0] if z.size else "nothing"
        raise ValueError(f"difficulty - shift holds {found}, but it must hold finite numbers.")
    if link == "exponential" and z.max() > 0:
        raise ValueError(
            f"difficulty - shift reaches {z.max():g}, but the exponential link needs it to be at "
            "most 0. Set shift to the largest difficulty."
        )
    rates = Link(link, beta)(torch.as_tensor(z)).numpy()
    report_mean_rate(rates)
    return rates
