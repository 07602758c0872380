"""Progressive label correction (Zhang et al., 2021)."""

from collections.abc import Iterator

import numpy as np
import torch
from pydantic import NonNegativeInt
from torch import Tensor

from labelnoise.methods.algorithms.spec import MethodSpec, TrainingSet, by_name
from labelnoise.methods.algorithms.supervised import Supervised, at_labels
from labelnoise.methods.training.loop import Trainer
from labelnoise.methods.training.steps import Step

_REMEMBERED_EPOCHS = 5
_FIRST_THRESHOLD, _THRESHOLD_STEP, _LAST_THRESHOLD = 0.3, 0.1, 0.9
_SETTLED_SHARE = 0.001


class PLC(Supervised):
    """Trains on labels that it rewrites after every epoch from the end of the warm-up on.

    A label gives way to the predicted class if its probability, averaged over five epochs, is
    under a threshold times that class's. The threshold rises whenever almost nothing changes.
    """

    current: Tensor
    recent: Tensor
    threshold: Tensor

    def __init__(self, data: TrainingSet, *, warmup_epochs: NonNegativeInt = 10) -> None:
        super().__init__(data, warmup_epochs=warmup_epochs)
        shape = (*data.members, len(data.labels))
        self.register_buffer("current", self.labels.expand(shape).clone())
        self.register_buffer("recent", torch.zeros(_REMEMBERED_EPOCHS, *shape, data.classes))
        self.register_buffer("threshold", torch.full((*data.members, 1), _FIRST_THRESHOLD))

    def steps(self, trainer: Trainer, epoch: int, rng: np.random.Generator) -> Iterator[Step]:
        if epoch > max(self.warmup_epochs, 1):
            self.relabel()
        for inputs, rows in self.batches(trainer, rng):
            yield Step(self._loss_remembering, inputs, rows, epoch % _REMEMBERED_EPOCHS)

    def _loss_remembering(self, trainer: Trainer, inputs: Tensor, rows: Tensor, at: int) -> Tensor:
        log_p = trainer.forward(inputs).log_softmax(dim=-1)
        self.recent[at][..., rows, :] = log_p.detach().exp()
        return -at_labels(log_p, self.current[..., rows]).mean(dim=-1)

    def relabel(self) -> None:
        belief = self.recent.sum(dim=0)
        top, predicted = belief.max(dim=-1)
        doubted = at_labels(belief, self.current) < self.threshold * top
        self.current = torch.where(doubted, predicted, self.current)
        settled = doubted.float().mean(dim=-1, keepdim=True) < _SETTLED_SHARE
        self.threshold = (self.threshold + _THRESHOLD_STEP * settled).clamp(max=_LAST_THRESHOLD)


METHODS = by_name(MethodSpec("plc", PLC, replays=True))
