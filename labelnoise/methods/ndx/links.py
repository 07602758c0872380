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
    """The flip rate ρ of each input, from z = difficulty - shift.

    It warns if the mean is 1/2 or more, since a label that flips half of the time says nothing.

    Args:
        difficulty: Higher for inputs that are harder to label. Those of this package are at most 0.
        link: "logistic" is sigmoid(β z). "gaussian" is the normal CDF with mean `shift` and
            standard deviation 1 / β. "exponential" is exp(z / β) / β, for z ≤ 0 and β ≥ 1. That is
            the paper's formula at -z, since at z it would give the hardest inputs the lowest rate.
            Or a function from a tensor of z to a tensor of probabilities.
        beta: β, the link's parameter.
        shift: What is subtracted from each difficulty.

    Returns:
        The rates, in the shape of `difficulty`. `NDXLoss` takes them as `rho=`.

    Examples:
        >>> from labelnoise import flip_rates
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
