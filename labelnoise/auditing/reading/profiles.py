"""The loss and its gradient as a model goes from sure of a rival class to sure of the label."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from labelnoise.auditing.reading.problem import SurrogateLoss
from labelnoise.core.arrays import Array

LARGEST_MARGIN = 1000

_SIZES = np.append(12 * np.linspace(1 / 60, 1, 60) ** 2, np.geomspace(13, LARGEST_MARGIN, 30))
MARGINS = np.concatenate([-_SIZES[::-1], _SIZES]).astype(np.float32).astype(float)
"""Exact in float32, so that both precisions get the same input."""
FINE_MARGINS = np.concatenate([np.arange(-100, -15), np.arange(-150, 151) / 10, np.arange(16, 101)])


@dataclass(frozen=True)
class Profile:
    """At a positive margin the label's logit leads by that much, and else the rival's does."""

    loss: SurrogateLoss
    label: int = 0
    rival: int = 1

    def logits(self, margins: Array) -> Array:
        leaders = np.where(margins > 0, self.label, self.rival)
        return abs(margins)[:, None] * np.eye(self.loss.classes)[leaders]

    def at(self, margins: Array, dtype: Any = np.float64) -> tuple[Array, Array]:
        """The losses and the gradients, computed in `dtype`."""
        values, gradients = self.loss.run(self.logits(margins).astype(dtype), self.label)
        return values.astype(float), gradients.astype(float)

    def gradient_sizes(self, margins: Array, dtype: Any = np.float64) -> Array:
        with np.errstate(all="ignore"):
            return np.linalg.norm(self.at(margins, dtype)[1], axis=1)


def lowest_point(loss: SurrogateLoss) -> str:
    """Where label 0's loss is least along its profile, in floats."""
    profile, margins = Profile(loss), FINE_MARGINS
    values = np.nan_to_num(profile.at(margins)[0], nan=np.inf)
    if values[-1] <= values.min() + 1e-9:
        flat = margins[np.argmax(values == values[-1])]
        if flat < 12:
            return f"As measured, it stops falling at a margin of {flat:.1f}."
        return "As measured, it keeps falling as the output nears one-hot."
    best = int(values.argmin())
    fine = np.linspace(margins[max(best - 1, 0)], margins[best + 1], 81)
    margin = fine[np.nan_to_num(profile.at(fine)[0], nan=np.inf).argmin()]
    odds = np.exp(profile.logits(np.array([margin]))[0])
    return (
        f"As measured, it is least at a margin of {margin:.2f}, or p = {odds[0] / odds.sum():.3f}."
    )
