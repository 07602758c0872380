"""Boundary-consistent noise: a reconstruction of Du and Cai's (2015) model."""

import math

import torch
from pydantic import NonNegativeInt, PositiveFloat
from torch import Tensor

from labelnoise.methods.algorithms.spec import MethodSpec, TrainingSet, by_name
from labelnoise.methods.algorithms.supervised import Supervised


class BCN(Supervised):
    """The negative log-likelihood under an asymmetric Laplace flip rate.

    The clean label is the sign of a score t, and flips with probability exp(-w |t|) / 2, where w
    is `asymmetry` for positive t and 1 otherwise.
    """

    def __init__(
        self,
        data: TrainingSet,
        *,
        asymmetry: PositiveFloat = 1.0,
        warmup_epochs: NonNegativeInt = 0,
    ) -> None:
        super().__init__(data, warmup_epochs=warmup_epochs)
        self.asymmetry = asymmetry

    def corrected(self, logits: Tensor, rows: Tensor) -> Tensor:
        log_p = logits.log_softmax(dim=-1)
        scores = log_p[..., 1] - log_p[..., 0]
        log_flip = -torch.where(scores > 0, self.asymmetry * scores, -scores) - math.log(2)
        flipped = (scores > 0) != self.labels[rows].bool()
        return -torch.where(flipped, log_flip, torch.log1p(-log_flip.exp())).mean(dim=-1)


METHODS = by_name(
    MethodSpec(
        "bcn", BCN, {"asymmetry": (0.5, 1.0, 2.0)}, warm_up=0.2, two_classes=True, replays=True
    )
)
