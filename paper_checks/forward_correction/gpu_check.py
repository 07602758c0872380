"""One short check of the tuned training path: its numerics, its speed, and a real NC and FC run."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from labelnoise.core.provenance import provenance
from labelnoise.experiments.config import RunConfig
from labelnoise.experiments.execution.options import Execution
from labelnoise.experiments.experiment import Experiment
from labelnoise.experiments.labelling import LabelledData
from labelnoise.experiments.presets import resolve
from labelnoise.experiments.run_records import Metrics
from labelnoise.experiments.setups import Setup
from labelnoise.experiments.splits import fixed_split
from labelnoise.methods.training.devices import CPU, Backend, has_bfloat16
from labelnoise.methods.training.inputs import CROP_PADDING, InMemory
from labelnoise.methods.training.loop import Trainer
from labelnoise.methods.training.sharing import together
from labelnoise.storage.documents import Document, Format, as_stored

GPU_CHECK = Format("labelnoise-gpu-check", 1)

# Relative errors. A GPU's float32 convolutions use TF32, which keeps 10 bits, and bfloat16 keeps 7.
# A rounding that switches a ReLU changes the gradient by far more than it changes the loss.
# "weights" is their change over `_STEPS` steps, where stale batches give an error of about 1.
_TOLERANCES = {
    "float32": {"loss": 2e-3, "gradient": 0.1, "weights": 0.3},
    "bfloat16": {"loss": 2e-2, "gradient": 0.4, "weights": 0.5},
}
# A CUDA graph is warmed up in the first step, and then checked in two. Only later ones rely on it.
_STEPS = 6


@dataclass(frozen=True)
class _Scale:
    settings: Document
    timed_epochs: int
    trained_epochs: int


_ON_GPU = _Scale({}, timed_epochs=1, trained_epochs=6)
_ON_CPU = _Scale({"width": 16, "train_size": 96, "test_size": 32, "batch_size": 16}, 1, 1)


def run_gpu_check(data_name: str, execution: Execution) -> Document:
    on_gpu = Backend.choose(execution.device).device.type == "cuda"
    scale = _ON_GPU if on_gpu else _ON_CPU
    setup = resolve({"data": data_name, "method": "forward"} | scale.settings, "cifar10-long")
    config, tuned = setup.config, setup.backend(execution.device, execution.compile)
    tuned = replace(tuned, bfloat16=has_bfloat16(tuned.device))
    execution.progress("Checking", 0, 3)
    data = fixed_split(setup, execution.folders, tuned, execution.progress)
    if not isinstance(data.train.inputs, InMemory):
        raise ValueError(
            f"{data_name} streams from disk. The check needs cifar10 or fashion-mnist."
        )
    numerics, trainer = _numerics(setup, data, tuned)
    wanted, tuned = tuned, replace(tuned, compile=trainer.compiled, replay=trainer.replayed)
    results: Document = {"device": tuned.device_name, "reduced": not on_gpu, "numerics": numerics}
    results |= {"compiled": tuned.compile, "replayed": tuned.replay}
    execution.progress("Checking", 1, 3)
    results["speed"] = measure_speed(
        setup, data, data.train.inputs.values.cpu(), tuned, scale.timed_epochs
    )
    execution.progress("Checking", 2, 3)
    results["training"], results["speed"]["shared_seconds"] = train_both(
        setup, data, tuned, scale.trained_epochs
    )
    notes = [
        *data.notes,
        f"The NC and FC runs are cut to {scale.trained_epochs} of their {config.epochs} epochs.",
    ]
    if not tuned.bfloat16:
        notes.append("The device has no instructions for bfloat16, so that option was left off.")
    if wanted.compile and not tuned.compile:
        notes.append("torch.compile did not work here, so everything ran without it.")
    if wanted.replay and not tuned.replay:
        notes.append("Steps could not be replayed from CUDA graphs here, so they ran plainly.")
    if not on_gpu:
        notes.append(
            "No GPU was used, and the network was narrowed. This shows that the options run, and "
            "says nothing about their speed on one."
        )
    return as_stored(results | {"notes": notes, "config": config.model_dump()} | provenance())


def _numerics(setup: Setup, data: LabelledData, tuned: Backend) -> tuple[list[Document], Trainer]:
    """The first steps on the device against the same on the CPU, and the tuned trainer."""
    few = data.train.subset(np.arange(_STEPS * setup.config.batch_size))

    def trainer_on(backend: Backend) -> Trainer:
        on_device = replace(data, train=replace(few, inputs=few.inputs.to(backend.device)))
        return Experiment(setup, on_device, backend).trainer

    reference, comparisons = _first_steps(trainer_on(CPU)), []
    for backend in (Backend(tuned.device), tuned):
        trainer = trainer_on(backend)
        for name, value in _first_steps(trainer).items():
            error = ((value - reference[name]).norm() / reference[name].norm()).item()
            tolerance = _TOLERANCES[backend.precision][name]
            what = f"{name}, {backend.precision}" + ", compiled" * trainer.compiled
            what += ", replayed" * trainer.replayed
            comparisons.append(
                {"what": what, "error": error, "tolerance": tolerance, "agrees": error <= tolerance}
            )
    return comparisons, trainer


def _first_steps(trainer: Trainer) -> dict[str, Tensor]:
    """The first loss and gradient, and how far an epoch then moves the weights."""
    weights = list(trainer.networks.parameters())
    step = next(trainer.method.steps(trainer, 1, np.random.default_rng(0)))
    with trainer.backend.fastest_convolutions():
        loss = step.loss(trainer, *step.arguments)
        gradient = torch.autograd.grad(loss, weights)
    first = {"loss": _as_vector([loss]), "gradient": _as_vector(gradient)}
    del loss  # Its graph would tie the weights to this stream, and a recording needs another.
    before = _as_vector(weights)
    trainer.take_steps(1)
    return first | {"weights": _as_vector(weights) - before}


def _as_vector(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([each.detach().flatten() for each in tensors]).cpu()


def measure_speed(
    setup: Setup, data: LabelledData, images: Tensor, tuned: Backend, epochs: int
) -> Document:
    trainer = Experiment(setup, data, tuned).trainer
    network = setup.network(data.train.inputs, len(data.classes)).to(tuned.device)
    plain = _plain_loop(
        network, images, torch.from_numpy(data.train.noisy[:, 0]), setup.config, tuned.device
    )
    tuned_seconds, plain_seconds = (
        _best_time(epoch, epochs) for epoch in (partial(trainer.run_epoch, 1), plain)
    )
    return {
        "images": len(images),
        "tuned_seconds": tuned_seconds,
        "plain_seconds": plain_seconds,
        "ratio": plain_seconds / tuned_seconds,
    }


def train_both(
    setup: Setup, data: LabelledData, tuned: Backend, epochs: int
) -> tuple[dict[str, Metrics], float]:
    """NC and FC at once: their last metrics, and the device's seconds for one scored epoch."""

    def run(method: str) -> tuple[Metrics, list[float]]:
        experiment = Experiment(setup.changed(method=method), data, tuned)
        seconds = [_seconds(experiment.advance) for _ in range(epochs)]
        return experiment.history[-1], seconds

    methods = ("none", "forward")
    last, seconds = zip(*together([partial(run, m) for m in methods], tuned.device), strict=True)
    # The median leaves out the first epoch, which compiles, and the last, which may run alone.
    return dict(zip(methods, last, strict=True)), float(np.median(seconds)) / len(methods)


def _best_time(epoch: Callable[[], float], repeats: int) -> float:
    """Reading an epoch's loss waits for the device. The first epoch compiles, and is not timed."""
    epoch()
    return min(_seconds(epoch) for _ in range(repeats))


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


@dataclass
class _AugmentedOneByOne(Dataset[tuple[Tensor, Tensor]]):
    images: Tensor
    labels: Tensor

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        _, height, width = self.images[index].shape
        top, left = torch.randint(2 * CROP_PADDING + 1, (2,)).tolist()
        crop = functional.pad(self.images[index], [CROP_PADDING] * 4)[
            :, top : top + height, left : left + width
        ]
        return (crop.flip(2) if torch.rand(()) < 0.5 else crop) / 255, self.labels[index]


def _plain_loop(
    network: nn.Module, images: Tensor, labels: Tensor, config: RunConfig, device: torch.device
) -> Callable[[], float]:
    """The benchmark's peer: float32, a DataLoader, and the loss read after each step."""
    workers = 4 if device.type == "cuda" else 0
    examples = _AugmentedOneByOne(images, labels)
    loader = DataLoader(
        examples,
        config.batch_size,
        shuffle=True,
        num_workers=workers,
        pin_memory=bool(workers),
        persistent_workers=bool(workers),
    )
    optimizer = torch.optim.SGD(
        network.parameters(),
        config.learning_rate,
        config.momentum,
        weight_decay=config.weight_decay,
    )

    def epoch() -> float:
        total = 0.0
        for inputs, targets in loader:
            optimizer.zero_grad()
            loss = functional.cross_entropy(network(inputs.to(device)), targets.to(device))
            loss.backward()
            optimizer.step()
            total += loss.item()
        return total

    return epoch
