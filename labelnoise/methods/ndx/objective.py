"""The NDX loss with its first two derivatives, in numpy, as a booster needs them.

With torch's autograd in their place, a booster on 1,000 rows takes three times as long to fit.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit

from labelnoise.core.arrays import Array
from labelnoise.methods.ndx.links import Elementwise
from labelnoise.methods.ndx.loss import NDXLoss
from labelnoise.theory.ndx import ByLabel, ndx_terms

_HESSIAN_FLOOR = 1e-3

# What stands in for the Hessian, from the exact one and the scores. Each is positive.
HESSIAN_RULES: dict[str, Callable[[Array, Array], Array]] = {
    "constant": lambda exact, scores: np.full_like(exact, 0.25),
    "logistic": lambda exact, scores: np.maximum(expit(scores) * expit(-scores), _HESSIAN_FLOOR),
    "absolute": lambda exact, scores: np.maximum(np.abs(exact), _HESSIAN_FLOOR),
}


@dataclass(frozen=True)
class Jet:
    """A value with two derivatives. Arithmetic on jets differentiates `ndx_terms` exactly."""

    value: Array
    gradient: Array
    hessian: Array

    @classmethod
    def constant(cls, value: Array) -> "Jet":
        return cls(value, np.zeros_like(value), np.zeros_like(value))

    @classmethod
    def of(cls, function: Elementwise, at: Array) -> "Jet":
        """A torch function's jet, by autograd."""
        with torch.enable_grad():
            points = torch.tensor(at, requires_grad=True)
            orders = [function(points)]
            for _ in range(2):
                # The added term keeps the graph alive where a derivative is constant.
                total = (orders[-1] + 0 * points).sum()
                orders += torch.autograd.grad(total, points, create_graph=True)
        return cls(*(order.detach().numpy() for order in orders))

    def reflected(self, signs: Array | float) -> "Jet":
        """The same jet with respect to the variable times `signs`."""
        return Jet(self.value, signs * self.gradient, self.hessian)

    def __sub__(self, other: "Jet") -> "Jet":
        return Jet(
            self.value - other.value, self.gradient - other.gradient, self.hessian - other.hessian
        )

    def __mul__(self, other: "Jet") -> "Jet":
        cross = 2 * self.gradient * other.gradient
        return Jet(
            self.value * other.value,
            self.gradient * other.value + self.value * other.gradient,
            self.hessian * other.value + cross + self.value * other.hessian,
        )

    def __rmul__(self, factor: float) -> "Jet":
        return Jet(factor * self.value, factor * self.gradient, factor * self.hessian)


def warm_up_objective(loss: NDXLoss, scores: Array, signs: Array) -> Jet:
    """Each example's base loss, with derivatives in its score. `signs` are labels of -1 and +1."""
    return _base_loss(loss, signs * scores).reflected(signs)


def ndx_objective(
    loss: NDXLoss,
    scores: Array,
    signs: Array,
    rho: Array | None = None,
    noisy_posterior: Array | None = None,
) -> Jet:
    """Each example's `loss`, with exact derivatives in its score."""
    margins = signs * scores
    plug_in = noisy = ByLabel(_sigmoid(margins), _sigmoid(-margins).reflected(-1))
    if noisy_posterior is not None:
        noisy = ByLabel(
            Jet.constant(np.where(signs > 0, noisy_posterior, 1 - noisy_posterior)),
            Jet.constant(np.where(signs > 0, 1 - noisy_posterior, noisy_posterior)),
        )
    rates = _boundary_rates(loss, margins) if rho is None else Jet.constant(rho)
    if loss.detach_rho:
        rates = Jet.constant(rates.value)
    base = ByLabel(_base_loss(loss, margins), _base_loss(loss, -margins).reflected(-1))
    return ndx_terms(plug_in, noisy, rates, base).regularized(loss.lam).reflected(signs)


def _sigmoid(at: Array) -> Jet:
    p, q = expit(at), expit(-at)
    return Jet(p, p * q, p * q * (q - p))


def _base_loss(loss: NDXLoss, margins: Array) -> Jet:
    if loss.base != "logistic" or loss.clip is not None:
        return Jet.of(loss.base_loss, margins)
    wrong = expit(-margins)
    return Jet(np.logaddexp(0, -margins), -wrong, wrong * expit(margins))


def _boundary_rates(loss: NDXLoss, margins: Array) -> Jet:
    if loss.link.shape != "logistic":
        return Jet.of(loss.boundary_rates, margins)
    # The slope is 0 at the kink, as in torch.
    slope = -float(loss.link.beta) * np.sign(margins)
    outer = _sigmoid(slope * margins)
    return Jet(outer.value, slope * outer.gradient, slope**2 * outer.hessian)
