"""Cells of simulations. A finite world's exact predictions are stored beside the estimates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from labelnoise.core.records import Record
from labelnoise.experiments.execution.jobs import Job
from labelnoise.experiments.execution.options import Execution
from labelnoise.experiments.suites.suite import Cell
from labelnoise.experiments.suites.trials import Trial
from labelnoise.simulate.continuous_worlds import CONTINUOUS_WORLDS, ContinuousWorld
from labelnoise.simulate.noise import noise_matrix
from labelnoise.simulate.simulator import simulate_world
from labelnoise.storage.documents import Document, as_stored, quantities
from labelnoise.theory.examples import WORLDS
from labelnoise.theory.predictions import predict
from labelnoise.theory.worlds import World

ACCURACIES = {
    f"{regime}, {method.upper()}": f"{regime}.{method}.accuracy"
    for regime in ("ideal", "overfitted")
    for method in ("nc", "fc")
}
"""One simulation gives four rows. These are their names, and the quantities that they show."""


class Simulated(Record):
    """What `simulate --json` and `predict --json` print."""

    simulated: Document
    predicted: Document | None

    def metrics(self) -> dict[str, float | None]:
        predicted = dict(quantities(self.predicted or {}))
        metrics = {}
        for name, interval in quantities(self.simulated):
            for end, suffix in (("estimate", ""), ("low", ".low"), ("high", ".high")):
                metrics[name + suffix] = interval and interval[end]
            metrics[f"{name}.predicted"] = predicted.get(name)
        return metrics


@dataclass(frozen=True, kw_only=True)
class SimulationCell(Cell):
    """`world` is a built-in name or a world file's entries. `T`, if given, replaces its noise."""

    world: str | Document
    T: Any
    draws: int

    def jobs(self, seed: int) -> list[Job]:
        words = [each for each in (self.world, self.T) if isinstance(each, str)]
        identity = {"world": self.world, "noise": self.T, "n": self.draws, "seed": seed}
        name = " ".join([*words, f"n{self.draws}", f"seed{seed}"])
        return [
            Job(name, partial(_simulate, self.world, self.T, self.draws, seed), identity, Simulated)
        ]

    def trial(self, seed: int, results: Sequence[Simulated]) -> Trial:
        trial = Trial.of_metrics(results[0].metrics(), ACCURACIES[self.method])
        return replace(trial, notes=results[0].simulated.get("notes", ()))


def build_world(source: str | Document, noise: Any) -> World | ContinuousWorld:
    world = (WORLDS | CONTINUOUS_WORLDS)[source] if isinstance(source, str) else World(**source)
    if noise is None:
        return world
    finite = world if isinstance(world, World) else world.discretized(1, seed=0)
    T = noise_matrix(noise, finite.class_count, seed=0) if isinstance(noise, str) else noise
    if isinstance(noise, str) and T.ndim == 3:
        raise ValueError(
            f"noise is {noise}, which is drawn at random for each group of a data set. For a T(x), "
            "write one matrix for each input in a world file."
        )
    return world.with_noise(T) if isinstance(world, World) else replace(world, T=T)


def _simulate(source: str | Document, T: Any, n: int, seed: int, execution: Execution) -> Simulated:
    world = build_world(source, T)
    simulation = simulate_world(world, n, seed, progress=execution.progress)
    predicted = predict(world) if isinstance(world, World) else None
    return Simulated(simulated=as_stored(simulation), predicted=as_stored(predicted))
