"""What a learner is asked to fit, and what it gives back."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
import torch

from labelnoise.core.arrays import Array
from labelnoise.methods.ndx.difficulty import vote_difficulty
from labelnoise.methods.ndx.loss import NDXLoss


@dataclass(frozen=True)
class FoldedSetting:
    """One setting, to be fitted on each of several folds of the same N rows.

    Attributes:
        signs: The noisy labels, as -1 and +1.
        folds: Shape F x N, true for the rows that each fold trains on.
        iterations: Epochs or boosting rounds. The first `warm_up` of them use the base loss.
        members: The models in each fold. With more than one, their votes give the difficulty.
        difficulty: Each row's difficulty, if it is known before training.
        noisy_posterior: Shape F x N, a separate estimate of P(noisy = +1 | x) for each fold.
    """

    features: Array
    signs: Array
    folds: Array
    loss: NDXLoss
    learning_rate: float
    iterations: int
    warm_up: int
    seed: int
    members: int = 1
    difficulty: Array | None = None
    noisy_posterior: Array | None = None

    def row_counts(self) -> Array:
        """Shape F x members x N: how often each model sees each row."""
        if self.members == 1:
            return self.folds[:, None].astype(int)
        # Members that saw the same rows would vote alike, so each gets a bootstrap sample.
        rng = np.random.default_rng(self.seed)
        return np.stack(
            [rng.multinomial(fold.sum(), fold / fold.sum(), self.members) for fold in self.folds]
        )

    def rates(self, scores: Array, rows: Array | slice = slice(None)) -> Array | None:
        """ρ at `rows`, given one fold's members x rows scores. None leaves it to the loss's |h|."""
        if self.members > 1:
            return self.loss.link(torch.tensor(vote_difficulty(scores))).numpy()
        if self.difficulty is None:
            return None
        return self.loss.link(torch.tensor(self.difficulty[rows])).numpy()


class FoldModels(Protocol):
    def scores(self, features: Array) -> Array:
        """Raw scores h, of shape F x members x N."""


class Learner(Protocol):
    default_iterations: ClassVar[int]
    default_learning_rates: ClassVar[tuple[float, ...]]

    def fit(self, task: FoldedSetting) -> FoldModels: ...
