"""Co-teaching+ (Yu et al., 2019)."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np
import torch
from pydantic import NonNegativeInt
from torch import Tensor

from labelnoise.methods.algorithms.spec import MethodSpec, Share, TrainingSet, by_name
from labelnoise.methods.algorithms.supervised import Supervised, at_labels
from labelnoise.methods.training.loop import Trainer
from labelnoise.methods.training.steps import Step

_RAMP_EPOCHS = 10


class CoteachingPlus(Supervised):
    """Each of two networks trains on the rows that the other finds easiest.

    After the warm-up they choose only among the rows on which they disagree, or, if there are
    none, from the whole batch. The share left out rises to `forget_rate` over ten epochs.
    """

    network_count = 2

    def __init__(
        self, data: TrainingSet, *, warmup_epochs: NonNegativeInt = 10, forget_rate: Share = 0.2
    ) -> None:
        super().__init__(data, warmup_epochs=warmup_epochs)
        self.forget_rate = forget_rate

    def steps(self, trainer: Trainer, epoch: int, rng: np.random.Generator) -> Iterator[Step]:
        kept_share = 1 - self.forget_rate * min(1, (epoch - 1) / (_RAMP_EPOCHS - 1))
        for inputs, rows in self.batches(trainer, rng):
            # A share in float32 could round a batch's count differently.
            yield Step(self._loss, inputs, rows, Fraction(kept_share), epoch > self.warmup_epochs)

    def _loss(
        self, trainer: Trainer, inputs: Tensor, rows: Tensor, kept: Fraction, disagreeing: bool
    ) -> Tensor:
        logits = torch.stack([trainer.forward(inputs, network) for network in (0, 1)])
        return cross_update(logits, self.labels[rows], float(kept), disagreeing)


def cross_update(logits: Tensor, labels: Tensor, kept_share: float, disagreeing: bool) -> Tensor:
    """The sum of the two networks' losses. Their logits lie along the first axis."""
    losses = -at_labels(logits.log_softmax(dim=-1), labels)
    first, second = logits.argmax(dim=-1)
    eligible = (first != second) & disagreeing
    eligible = eligible | ~eligible.any(dim=-1, keepdim=True)
    count = (kept_share * eligible.sum(dim=-1, keepdim=True).double()).floor().clamp(min=1)
    order = losses.detach().masked_fill(~eligible, torch.inf).argsort(dim=-1, stable=True)
    chosen_by_the_other = (order.argsort(dim=-1) < count).flip(0)
    return (losses * chosen_by_the_other / count.to(losses.dtype)).sum(dim=(0, -1))


METHODS = by_name(MethodSpec("coteaching", CoteachingPlus, replays=True))
