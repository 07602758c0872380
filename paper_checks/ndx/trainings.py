"""Losses compared by training on a synthetic world.

Every method trains the same network on the same draws with the same settings, fixed beforehand.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import nn

from labelnoise.core.intervals import Interval
from labelnoise.experiments.execution.jobs import Job
from labelnoise.experiments.execution.options import Execution
from labelnoise.experiments.run_records import NoiseRates
from labelnoise.experiments.suites.results import Row
from labelnoise.experiments.suites.runner import run_suite
from labelnoise.experiments.suites.suite import Cell, Suite
from labelnoise.experiments.suites.trials import Trial
from labelnoise.methods.algorithms.spec import TrainingSet
from labelnoise.methods.algorithms.supervised import Criterion, Supervised
from labelnoise.methods.training.inputs import InMemory
from labelnoise.methods.training.loop import Optimization, Trainer
from labelnoise.paper_checks.context import Context
from labelnoise.paper_checks.ndx.results import Lead, LeadStudy, TrainingSettings, WorldLeads
from labelnoise.simulate.continuous_worlds import ContinuousWorld
from labelnoise.theory.probability import pick

SEEDS, TRAIN_SIZE, TEST_SIZE = 6, 2000, 20_000
EPOCHS, WARM_UP = 20, 4
OPTIMIZATION = Optimization("adamw", learning_rate=0.01, weight_decay=0)

MakeCriterion = Callable[[TrainingSet], Criterion | None]
"""From the data, with each example's true T, to the loss after the warm-up, or None to stop."""

# A loss with small gradients all but stops training, so stopping is the control for any gain.
_PLAIN = "No correction"
_CONTROLS: dict[str, MakeCriterion] = {_PLAIN: Criterion, "Stop after the warm-up": lambda _: None}


@dataclass(frozen=True, kw_only=True)
class WorldCell(Cell):
    """Each seed draws new examples, and is scored against the world's own η(x)."""

    world: ContinuousWorld
    make_criterion: MakeCriterion
    first_seed: int

    def jobs(self, seed: int) -> list[Job]:
        rng = Context(self.first_seed).rng(f"premise {seed}")
        draws = partial(self._train, rng, self.first_seed + seed)
        return [Job(self.method, draws, {"cell": self.key, "seed": seed})]

    def trial(self, seed: int, results: Sequence[list[float]]) -> Trial:
        accuracy, flipped = results[0]
        rates = NoiseRates(nominal=None, expected=None, realized=flipped)
        return Trial(Interval(accuracy, accuracy, accuracy), noise_rates=rates)

    def _train(self, rng: np.random.Generator, seed: int, _: Execution) -> list[float]:
        train, test = self.world.sample(TRAIN_SIZE, rng), self.world.inputs(rng, TEST_SIZE)
        T, eta = self.world.T_at(train.x), self.world.eta_at(test)
        inputs, classes = InMemory(torch.tensor(train.x).float()), eta.shape[1]
        data = TrainingSet(inputs, train.noisy, classes, matrices=T, groups=np.arange(len(T)))

        def network() -> nn.Module:
            hidden = nn.Linear(inputs.shape[0], 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU()
            return nn.Sequential(*hidden, nn.Linear(64, classes))

        criterion = self.make_criterion(data)
        trainer = Trainer(network, Supervised(data, criterion, WARM_UP), OPTIMIZATION, seed)
        for epoch in range(EPOCHS if criterion else WARM_UP):
            trainer.run_epoch(epoch + 1)
        predicted = trainer.predict(InMemory(torch.tensor(test).float())).argmax(dim=1).numpy()
        return [pick(eta, predicted).mean(), np.mean(train.noisy != train.clean)]


def compare_losses(
    context: Context, worlds: Mapping[str, ContinuousWorld], losses: Mapping[str, MakeCriterion]
) -> LeadStudy:
    """Each method's clean accuracy, and its paired lead over no correction, in each world."""
    cells = [
        WorldCell(
            name,
            name,
            method,
            range(SEEDS),
            world=world,
            make_criterion=make,
            first_seed=context.seed,
        )
        for name, world in worlds.items()
        for method, make in (_CONTROLS | dict(losses)).items()
    ]
    with TemporaryDirectory() as folder:
        result = run_suite(Suite("Synthetic worlds", "", cells), Path(folder), context.execution)
    if result.has_failures:
        raise ValueError(result.notes[0])
    noises = {
        name: WorldLeads(
            flipped=rows[0].noise_rate or 0, methods={row.method: _lead(row) for row in rows}
        )
        for (name, _), rows in result.places.items()
    }
    settings = TrainingSettings(seeds=SEEDS, train_size=TRAIN_SIZE, epochs=EPOCHS, warm_up=WARM_UP)
    return LeadStudy(settings=settings, noises=noises)


def _lead(row: Row) -> Lead:
    accuracy, lead = (
        Interval(*(getattr(each, end, 0) / 100 for end in ("mean", "low", "high")))
        for each in (row, row.differences.get(_PLAIN))
    )
    return Lead(accuracy=accuracy, lead=lead)
