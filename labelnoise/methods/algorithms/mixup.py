"""Mixup (Zhang et al., 2018), alone and in the two methods of Feng et al. that add FC to it."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor

from labelnoise.core.records import Settings
from labelnoise.methods.algorithms.spec import MethodSpec, TrainingSet, by_name
from labelnoise.methods.algorithms.supervised import CROSS_ENTROPY, Criterion, Supervised
from labelnoise.methods.training.encoders import DEFAULT_ENCODER, FINE_TUNING, PRETRAINED_MODELS
from labelnoise.methods.training.loop import Trainer
from labelnoise.methods.training.steps import Step
from labelnoise.theory.losses.loss import Loss
from labelnoise.theory.losses.registry import LOSSES

LINEAR_HEAD = DEFAULT_ENCODER | {
    "model": "linear",
    "augment": False,
    "epochs": 20,
    "milestones": (10, 15),
    "learning_rate": 0.02,
    "weight_decay": 0.01,
    "batch_size": 512,
}


class Mixup(Supervised):
    """Inputs and losses are mixed in pairs with a Beta(α, α) weight. Each label keeps its own T."""

    def __init__(self, loss: Loss, data: TrainingSet, *, mixup_alpha: PositiveFloat = 4.0) -> None:
        super().__init__(data, Criterion(data, loss))
        self.alpha = mixup_alpha

    def steps(self, trainer: Trainer, epoch: int, rng: np.random.Generator) -> Iterator[Step]:
        for inputs, rows in self.batches(trainer, rng):
            yield Step(self._mixed_loss, inputs, rows, float(rng.beta(self.alpha, self.alpha)))

    def _mixed_loss(self, trainer: Trainer, inputs: Tensor, rows: Tensor, weight: float) -> Tensor:
        # The batch is already shuffled, so the next example is a random partner.
        logits = trainer.forward(torch.lerp(inputs.roll(1, 0), inputs, weight))
        own, partner = self.criterion(logits, rows), self.criterion(logits, rows.roll(1))
        return torch.lerp(partner, own, weight).mean(dim=-1)


def _on_frozen_features(chosen: Settings) -> Settings:
    resnet = {name: PRETRAINED_MODELS["resnet50"][name] for name in DEFAULT_ENCODER}
    return LINEAR_HEAD | (resnet if chosen.get("model") == "resnet50" else {})


def _fine_tuned(chosen: Settings) -> Settings:
    if chosen.get("model") in PRETRAINED_MODELS:
        return {}
    return {"model": "encoder", "epochs": 20, "milestones": (10, 15)} | FINE_TUNING


_with_correction = partial(
    MethodSpec,
    build=partial(Mixup, LOSSES["forward"]),
    loss=LOSSES["forward"],
    corrects=True,
    repeated_labels=True,
    replays=True,
)

METHODS = by_name(
    MethodSpec("mixup", partial(Mixup, CROSS_ENTROPY), repeated_labels=True, replays=True),
    _with_correction("fec", defaults=_on_frozen_features, models=("linear",)),
    _with_correction("jec", defaults=_fine_tuned, models=tuple(PRETRAINED_MODELS)),
)
