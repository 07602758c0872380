"""Equation 5 in the order of operations of the paper's appendix A.10, beside our own version."""

import torch
from torch import Tensor

from labelnoise.core.arrays import Array
from labelnoise.methods.ndx.loss import NDXLoss


def derivatives(
    implementation: str, margins: Array, lam: float, beta: float, dtype: str
) -> list[Array]:
    """The loss, gradient and Hessian of "listing" or "ours", at these scores for the label +1."""
    scores = torch.tensor(margins, dtype=getattr(torch, dtype), requires_grad=True)
    if implementation == "listing":
        values = [_as_listed(scores, lam, beta)]
    else:
        values = [
            NDXLoss(lam=lam, beta=beta, detach_rho=False, reduction="none")(
                scores, torch.ones(len(scores))
            )
        ]
    for _ in range(2):
        values += torch.autograd.grad(values[-1].sum(), scores, create_graph=True)
    return [value.detach().numpy() for value in values]


def _as_listed(scores: Tensor, lam: float, beta: float) -> Tensor:
    """It is checked against `theory.ndx`, and so must not call it.

    Three steps are unstable: a bare exp, a complement by subtraction, and a log of a sigmoid.
    """
    rate = (1 + (beta * scores.abs()).exp()).reciprocal()
    agree, disagree = scores.sigmoid(), 1 - scores.sigmoid()
    kept = agree * (disagree - rate) * -agree.log()
    flipped = disagree * rate * -disagree.log()
    return kept - flipped - lam * (agree * disagree - rate)
