"""Difficulty from a sparse autoencoder's reconstruction error."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from torch import Tensor, nn

from labelnoise.core.arrays import Array
from labelnoise.methods.arguments import check_count, check_number
from labelnoise.methods.ndx.difficulty import UnsupervisedDifficulty
from labelnoise.methods.training.inputs import InMemory
from labelnoise.methods.training.loop import Method, Optimization, Trainer
from labelnoise.methods.training.steps import Step

_ACTIVATION_RANGE = (1e-6, 1 - 1e-6)


class _Autoencoder(nn.Module):
    def __init__(self, width: int, code_size: int) -> None:
        super().__init__()
        self.encode = nn.Sequential(nn.Linear(width, code_size), nn.Sigmoid())
        self.decode = nn.Linear(code_size, width)

    def forward(self, inputs: Tensor) -> Tensor:
        """The reconstruction and the code, side by side, since the trainer takes one tensor."""
        code = self.encode(inputs)
        return torch.cat([self.decode(code), code], dim=1)


class _SparseReconstruction(Method):
    """Squared error, plus each unit's KL divergence from the target mean activation."""

    def __init__(self, inputs: InMemory, activation: float, penalty: float) -> None:
        super().__init__()
        self.inputs, self.activation, self.penalty = inputs, activation, penalty

    def steps(self, trainer: Trainer, epoch: int, rng: np.random.Generator) -> Iterator[Step]:
        order = rng.permutation(len(self.inputs))
        for inputs in self.inputs.batches(order, trainer.optimization.batch_size):
            yield Step(self._loss, inputs)

    def _loss(self, trainer: Trainer, inputs: Tensor) -> Tensor:
        rebuilt, code = trainer.forward(inputs).tensor_split([self.inputs.shape[0]], dim=1)
        on, target = code.mean(dim=0).clamp(*_ACTIVATION_RANGE), self.activation
        divergence = target * (target / on).log() + (1 - target) * ((1 - target) / (1 - on)).log()
        return (rebuilt - inputs).square().mean() + self.penalty * divergence.mean()


class AutoencoderDifficulty(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, UnsupervisedDifficulty
):
    """Difficulty from the squared error of a sparse autoencoder. `transform` gives its code.

    Args:
        code_size: The number of sigmoid units in the code.
        activation: The mean activation that each unit is pulled towards.
        penalty: The weight of that pull. At 0 the code is not sparse.
        epochs: How long the autoencoder trains.
        learning_rate: Of AdamW.
        random_state: The seed of its weights and batches.

    Examples:
        >>> import numpy as np
        >>> from labelnoise import AutoencoderDifficulty
        >>> X = np.random.default_rng(0).normal(size=(50, 4))
        >>> model = AutoencoderDifficulty(code_size=2, epochs=5, random_state=0).fit(X)
        >>> model.difficulty([[9, 9, 9, 9]]).tolist(), model.transform(X).shape
        ([0.0], (50, 2))
    """

    def __init__(
        self,
        code_size: int = 16,
        *,
        activation: float = 0.1,
        penalty: float = 1.0,
        epochs: int = 100,
        learning_rate: float = 0.02,
        random_state: Any = None,
    ):
        self.code_size, self.activation, self.penalty = code_size, activation, penalty
        self.epochs, self.learning_rate, self.random_state = epochs, learning_rate, random_state

    def transform(self, X: Any) -> Array:
        """The learned representation, of shape N x code_size, with values from 0 to 1."""
        inputs = self._centred(self._checked(X))
        return self.network_.encode(inputs).numpy()

    def _learn(self, X: Array, seed: int) -> None:
        self._n_features_out = check_count("code_size", self.code_size, 1)
        if check_number("activation", self.activation, 0, strict=True) >= 1:
            raise ValueError(f"activation is {self.activation}, but it must be below 1.")
        rate = check_number("learning_rate", self.learning_rate, 0, strict=True)
        # One scale for all features keeps their relative sizes and frees the settings from units.
        self.mean_, self.scale_ = X.mean(axis=0), float(np.sqrt(X.var(axis=0).mean())) or 1.0
        inputs = InMemory(self._centred(X).float())
        trainer = Trainer(
            lambda: _Autoencoder(X.shape[1], self._n_features_out),
            _SparseReconstruction(
                inputs, self.activation, check_number("penalty", self.penalty, 0)
            ),
            Optimization("adamw", rate, weight_decay=1e-2),
            seed,
        )
        with torch.enable_grad():
            for epoch in range(check_count("epochs", self.epochs, 1)):
                trainer.run_epoch(epoch + 1)
        self.network_: Any = trainer.networks[0].double().requires_grad_(False)

    def _measure(self, X: Array) -> Array:
        inputs = self._centred(X)
        errors = self.network_.decode(self.network_.encode(inputs)) - inputs
        return self.scale_**2 * errors.square().sum(dim=1).numpy()

    def _centred(self, X: Array) -> Tensor:
        return torch.from_numpy((X - self.mean_) / self.scale_)
