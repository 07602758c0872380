"""The main results, measured on the torch losses that users train with."""

import numpy as np
import torch

from labelnoise.core.arrays import Array
from labelnoise.methods.ndx.loss import NDXLoss, NDXQuotientLoss
from labelnoise.theory.worlds import World


def quotient_bias(world: World, loss: str) -> float:
    """The noisy risk of "equation 3", "equation 4" or "no correction", less the clean risk.

    The scorer is the best there is, and each loss is given the true ρ(x).
    """
    eta, q, rho = (torch.tensor(each[:, 1]) for each in (world.eta, world.noisy_eta, world.T[:, 0]))
    scores, corrected = eta.logit(), NDXQuotientLoss(reduction="none")
    posteriors = {"clean_posterior": eta, "noisy_posterior": q} if loss == "equation 3" else {}
    bias = torch.zeros_like(eta)
    for label, clean_chance, noisy_chance in ((1, eta, q), (0, 1 - eta, 1 - q)):
        labels = torch.full_like(eta, label)
        plain = corrected.warm_up(scores, labels)
        trained = (
            plain if loss == "no correction" else corrected(scores, labels, rho=rho, **posteriors)
        )
        bias += noisy_chance * trained - clean_chance * plain
    return float(world.weights @ bias.numpy())


def autograd_slopes(margins: Array, lam: float, beta: float, clip: float) -> Array:
    """Equation 5's slopes, with the logistic loss clipped and ρ differentiated through."""
    scores = torch.tensor(margins, requires_grad=True)
    loss = NDXLoss(lam, beta, detach_rho=False, reduction="sum", clip=clip)
    return np.asarray(torch.autograd.grad(loss(scores, torch.ones_like(scores)), scores)[0])
