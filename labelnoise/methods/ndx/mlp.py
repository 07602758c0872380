"""NDX with a multilayer perceptron."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Any, ClassVar, cast

import numpy as np
import torch
from torch import Tensor, nn

from labelnoise.core.arrays import Array
from labelnoise.methods.arguments import check_choice, check_count, check_number
from labelnoise.methods.ndx.task import FoldedSetting
from labelnoise.methods.training.loop import Method, Optimization, Trainer
from labelnoise.methods.training.stacks import StackedLinear
from labelnoise.methods.training.steps import Step

_PREDICTION_BATCH = 2048


class StackedMLP(nn.Module):
    """Independent ReLU networks, F x members of them, that run as one batched product.

    On small tables a step is nearly all overhead, so five folds cost little more than one.
    """

    def __init__(self, folds: int, members: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.grid = (folds, members)
        self.layers = nn.ModuleList()
        for before, after in pairwise([*widths, 1]):
            bound = 1 / math.sqrt(before)
            weight, bias = (
                torch.empty(folds * members, rows, after).uniform_(-bound, bound)
                for rows in (before, 1)
            )
            self.layers.append(StackedLinear(weight, bias))

    def forward(self, inputs: Tensor) -> Tensor:
        values = inputs
        for depth, layer in enumerate(self.layers):
            values = layer(values.relu() if depth else values)
        return values.view(*self.grid, -1)

    @torch.no_grad()
    def scores(self, features: Array) -> Array:
        batches = torch.tensor(features).split(_PREDICTION_BATCH)
        return torch.cat([self(batch) for batch in batches], dim=-1).numpy()


class NDXTraining(Method):
    """The base loss during the warm-up and the NDX loss after it, each model on its own rows."""

    def __init__(self, task: FoldedSetting, input_penalty: float) -> None:
        super().__init__()
        self.task, self.input_penalty = task, input_penalty
        self.features = torch.tensor(task.features, dtype=torch.float32)
        self.signs = torch.tensor(task.signs, dtype=torch.float32)
        counts = task.row_counts()
        self.row_weights = torch.tensor(counts / counts.mean(axis=-1, keepdims=True)).float()

    def steps(self, trainer: Trainer, epoch: int, rng: np.random.Generator) -> Iterator[Step]:
        count = len(self.signs)
        # Equal batches, because a last batch of a few rows would take a full, noisy step.
        batch_count = math.ceil(count / trainer.optimization.batch_size)
        for rows in np.array_split(rng.permutation(count), batch_count):
            yield Step(self._loss, rows, epoch <= self.task.warm_up)

    def _loss(self, trainer: Trainer, rows: Array, warming_up: bool) -> Tensor:
        scores = trainer.forward(self.features[rows])
        signs = self.signs[rows].expand_as(scores).flatten()
        if warming_up:
            losses = self.task.loss.warm_up(scores.flatten(), signs)
        else:
            losses = self.task.loss(scores.flatten(), signs, **self._estimates(scores, rows))
        fit = (losses.view_as(scores) * self.row_weights[..., rows]).mean(dim=-1).sum()
        reliance = trainer.networks[0].get_parameter("layers.0.weight").norm(dim=-1).sum()
        return fit + self.input_penalty / math.sqrt(len(self.signs)) * reliance

    def _estimates(self, scores: Tensor, rows: Array) -> dict[str, Tensor]:
        by_fold: dict[str, Any] = {}
        rates = [self.task.rates(fold, rows) for fold in scores.detach().numpy()]
        if rates[0] is not None:
            by_fold["rho"] = np.array(rates)
        if self.task.noisy_posterior is not None:
            by_fold["noisy_posterior"] = self.task.noisy_posterior[:, rows]
        return {
            name: torch.tensor(values)[:, None].expand_as(scores).flatten()
            for name, values in by_fold.items()
        }


@dataclass(frozen=True)
class MLPLearner:
    """ReLU layers, trained with AdamW.

    NDX alone does not stop a network from memorizing a small table through its idle features. So
    the norm of each feature's weights is penalized (a group lasso), by `input_penalty` / √N.
    """

    default_iterations: ClassVar[int] = 20
    default_learning_rates: ClassVar[tuple[float, ...]] = (0.01, 0.03)

    hidden: Sequence[int] = (64, 32)
    batch_size: int = 128
    weight_decay: float = 0.3
    input_penalty: float = 0.08

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> "MLPLearner":
        for name in params:
            check_choice("A key of learner_params", name, [field.name for field in fields(cls)])
        return cls(**params)

    def __post_init__(self) -> None:
        if np.ndim(self.hidden) != 1:
            raise ValueError(f"hidden is {self.hidden!r}, but it must list each layer's width.")
        for width in self.hidden:
            check_count("A width in hidden", width, 1)
        check_count("batch_size", self.batch_size, 1)
        check_number("weight_decay", self.weight_decay, 0)
        check_number("input_penalty", self.input_penalty, 0)

    def fit(self, task: FoldedSetting) -> StackedMLP:
        widths = [task.features.shape[1], *self.hidden]
        optimization = Optimization(
            "adamw", task.learning_rate, weight_decay=self.weight_decay, batch_size=self.batch_size
        )
        trainer = Trainer(
            lambda: StackedMLP(len(task.folds), task.members, widths).float(),
            NDXTraining(task, self.input_penalty),
            optimization,
            task.seed,
        )
        with torch.enable_grad():
            for epoch in range(task.iterations):
                trainer.run_epoch(epoch + 1)
        # In float32, a row's score would depend on the batch that it is predicted in.
        return cast(StackedMLP, trainer.networks[0].double())
