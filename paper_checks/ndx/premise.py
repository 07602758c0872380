"""NDX's premise, tested: does it gain more where the noise really depends on the input?

Every method trains the same network on the same draws with the same settings, fixed beforehand.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn

from labelnoise.methods.criteria import Criterion
from labelnoise.methods.inputs import InMemory
from labelnoise.methods.losses import BackwardLoss
from labelnoise.methods.ndx.loss import NDXLoss
from labelnoise.methods.supervised import Supervised
from labelnoise.methods.training import Optimization, Trainer
from labelnoise.paper_checks.lab import Lab
from labelnoise.paper_checks.ndx.bias import DIMENSION, MEAN_RATE, NOISES, noisy_world
from labelnoise.simulate.binary_worlds import flip_matrices, xia_matrices
from labelnoise.simulate.intervals import across_runs
from labelnoise.simulate.sampling import corrupt
from labelnoise.storage.documents import Document
from labelnoise.theory.probability import Array, pick

SEEDS, TRAIN_SIZE, TEST_SIZE = 6, 2000, 20_000
EPOCHS, WARM_UP = 20, 4
OPTIMIZATION = Optimization("adamw", learning_rate=0.01, weight_decay=0)


class _NDXCriterion(Criterion):
    """NDX on the difference of two logits, with the true flip rates if they are given."""

    def __init__(self, labels: Array, loss: NDXLoss, rates: Array | None = None) -> None:
        super().__init__(labels)
        self.loss, self.rates = loss, None if rates is None else torch.tensor(rates)

    def forward(self, logits: Tensor, rows: Tensor) -> Tensor:
        rho = None if self.rates is None else self.rates[rows]
        return self.loss(logits[:, 1] - logits[:, 0], self.labels[rows], rho=rho)


_CRITERIA: dict[str, Callable[[Array, Array], Criterion]] = {
    "No correction": lambda labels, _: Criterion(labels),
    "NDX (0.01, 20), not detached": lambda labels, _: _NDXCriterion(
        labels, NDXLoss(0.01, 20, False, "none")
    ),
    "NDX (0.01, 20), detached": lambda labels, _: _NDXCriterion(
        labels, NDXLoss(0.01, 20, True, "none")
    ),
    "NDX (1, 3), detached": lambda labels, _: _NDXCriterion(labels, NDXLoss(1, 3, True, "none")),
    "NDX (λ = 1), true ρ(x)": lambda labels, rates: _NDXCriterion(
        labels, NDXLoss(1, 3, True, "none"), rates
    ),
    "Natarajan, true ρ(x)": lambda labels, rates: Criterion(
        labels, BackwardLoss(flip_matrices(rates)), np.arange(len(rates))
    ),
}


def compare_methods(lab: Lab) -> Document:
    """Each method's clean accuracy, and its paired lead over no correction, under each noise."""
    accuracies: dict[str, list[list[float]]] = {noise: [] for noise in NOISES}
    flipped: dict[str, list[float]] = {noise: [] for noise in NOISES}
    for done, (noise, seed) in enumerate(product(NOISES, range(SEEDS)), start=1):
        world, rng = noisy_world(noise), lab.rng(f"premise {seed}")
        train, test = world.sample(TRAIN_SIZE, rng), world.inputs(rng, TEST_SIZE)
        noisy = train.noisy
        if noise == "uniform":
            noisy = corrupt(train.clean, xia_matrices(train.x, 2, MEAN_RATE, rng), rng)
        flipped[noise].append(float(np.mean(noisy != train.clean)))
        criteria = [make(noisy[:, None], NOISES[noise](train.x)) for make in _CRITERIA.values()]
        predictions = [
            _fit_and_predict(train.x, criterion, test, lab.seed + seed) for criterion in criteria
        ]
        accuracies[noise].append([pick(world.eta_at(test), each).mean() for each in predictions])
        lab.progress("Training on synthetic worlds", done, len(NOISES) * SEEDS)
    return {
        "settings": {
            "seeds": SEEDS,
            "train_size": TRAIN_SIZE,
            "epochs": EPOCHS,
            "warm_up": WARM_UP,
        },
        "noises": {
            noise: {"flipped": np.mean(flipped[noise]), "methods": _summaries(np.array(by_seed))}
            for noise, by_seed in accuracies.items()
        },
    }


def _fit_and_predict(x: Array, criterion: Criterion, test: Array, seed: int) -> Array:
    def network() -> nn.Module:
        return nn.Sequential(
            nn.Linear(DIMENSION, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 2)
        )

    method = Supervised(InMemory(torch.tensor(x).float()), Criterion(criterion.labels.numpy()))
    trainer = Trainer(network, method, OPTIMIZATION, seed)
    for epoch in range(1, EPOCHS + 1):
        if epoch > WARM_UP:
            method.criterion = criterion
        trainer.run_epoch(epoch)
    return trainer.predict(InMemory(torch.tensor(test).float())).argmax(dim=1).numpy()


def _summaries(by_seed: Array) -> Document:
    return {
        name: {"accuracy": across_runs(column), "lead": across_runs(column - by_seed[:, 0])}
        for name, column in zip(_CRITERIA, by_seed.T, strict=True)
    }
