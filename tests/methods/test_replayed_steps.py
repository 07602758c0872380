"""Steps that are recorded and replayed, with CUDA graphs imitated on the CPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from labelnoise.methods.algorithms.registry import METHODS, find_method
from labelnoise.methods.algorithms.spec import TrainingSet
from labelnoise.methods.algorithms.supervised import Supervised
from labelnoise.methods.training import steps
from labelnoise.methods.training.devices import CPU
from labelnoise.methods.training.inputs import InMemory
from labelnoise.methods.training.loop import Optimization, Trainer
from labelnoise.methods.training.steps import NotReplayedWarning, Step

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:labelnoise.methods.algorithms")

ROWS = 60
LABELS = np.arange(ROWS) % 2
INPUTS = torch.from_numpy(np.random.default_rng(0).normal(LABELS[:, None], size=(ROWS, 4))).float()
MATRICES = np.array([[[0.9, 0.1], [0.3, 0.7]], [[0.8, 0.2], [0.1, 0.9]]])
DATA = TrainingSet(InMemory(INPUTS), LABELS, 2, matrices=MATRICES, groups=LABELS, clean=LABELS)


class Tape(TorchDispatchMode):
    """As a CUDA graph does, it keeps operations with their constants and memory, and no Python."""

    def __init__(self):
        super().__init__()
        self.operations, self.originals = [], []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        # Other dtypes are read for constants on the host, and by checks that only the CPU makes.
        reads = torch.Tag.data_dependent_output in operation.tags and args[0].dtype == torch.float32
        if reads or torch.Tag.nondeterministic_seeded in operation.tags:
            raise RuntimeError("operation not permitted when stream is capturing")
        tensors = [each for each in tree_leaves((args, kwargs)) if torch.is_tensor(each)]
        self.originals += [(each.data, each.clone()) for each in tensors]
        result = operation(*args, **kwargs or {})
        if not operation.is_view and torch.Tag.inplace_view not in operation.tags:
            self.operations.append((operation, args, kwargs or {}, tree_leaves(result)))
        return result

    def undo(self):
        for tensor, original in reversed(self.originals):
            if not torch.equal(tensor, original):
                tensor.copy_(original)

    @torch.no_grad()
    def replay(self):
        for operation, args, kwargs, results in self.operations:
            for kept, new in zip(results, tree_leaves(operation(*args, **kwargs)), strict=True):
                if torch.is_tensor(kept) and kept is not new:
                    kept.data.copy_(new)


class ImitatedGraphs:
    replays = 0

    def __init__(self, device):
        pass

    def record(self, work):
        tape = Tape()
        try:
            with tape:
                result = work()
        finally:
            tape.undo()

        def replay():
            ImitatedGraphs.replays += 1
            tape.replay()

        return replay, result


@pytest.fixture(autouse=True)
def imitated_graphs(monkeypatch):
    monkeypatch.setattr(steps, "CudaGraphs", ImitatedGraphs)
    ImitatedGraphs.replays = 0


def network():
    return nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.ReLU(), nn.Linear(6, 2))


def trained(method, replay, **settings):
    """Three epochs of seven full batches and a short one, with a fall of the learning rate."""
    optimization = Optimization(batch_size=8, milestones=(2,), **settings)
    trainer = Trainer(network, method, optimization, 0, replace(CPU, replay=replay))
    return trainer, [trainer.run_epoch(epoch) for epoch in (1, 2, 3)]


def assert_same(ours, theirs):
    assert ours[1] == pytest.approx(theirs[1], rel=1e-4)
    torch.testing.assert_close(ours[0].state(), theirs[0].state(), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    "name",
    [
        *(name for name, spec in METHODS.items() if spec.replays),
        "dividemix:balanced_batches=6,labelled_only=1,confidence_penalty=1",
        "(1 - p)^2 + 1/K",
    ],
)
def test_replayed_steps_are_the_plain_ones(name):
    spec = find_method(name)
    warm_up = {"warmup_epochs": 1} if "warmup_epochs" in spec.parameters else {}
    replayed, plain = (trained(spec.make(DATA, **warm_up), replay) for replay in (True, False))
    assert_same(replayed, plain)
    assert replayed[0].replayed
    assert not plain[0].replayed
    assert ImitatedGraphs.replays >= 9


def test_every_full_batch_but_an_epochs_first_is_replayed_under_adamw_too():
    assert_same(*(trained(Supervised(DATA), replay, optimizer="adamw") for replay in (True, False)))
    assert ImitatedGraphs.replays == 3 * 6


class StaleRows(Supervised):
    """Its rows reach the loss through Python, so a replay keeps those that it was recorded on."""

    def steps(self, trainer, epoch, rng):
        for inputs, rows in self.batches(trainer, rng):
            self.current = rows
            yield Step(self.loss, inputs)

    def loss(self, trainer, inputs):
        return self.criterion(trainer.forward(inputs), self.current).mean()


class StaleBuffer(Supervised):
    """Only a buffer shows its fault: the place that it writes to is chosen in Python."""

    def __init__(self, data):
        super().__init__(data)
        self.register_buffer("marks", torch.zeros(8))

    def steps(self, trainer, epoch, rng):
        for place, step in enumerate(super().steps(trainer, epoch, rng)):
            self.place = place
            yield step

    def corrected(self, logits, rows):
        self.marks[self.place] += 1
        return super().corrected(logits, rows)


class ReadsBack(Supervised):
    def corrected(self, logits, rows):
        losses = self.criterion(logits, rows)
        return losses.mean() / losses.max().item()


@pytest.mark.parametrize(
    ("method", "reason"),
    [(StaleRows, "differs"), (StaleBuffer, "method's buffers"), (ReadsBack, "not be recorded")],
)
def test_a_faulty_replay_warns_once_and_changes_no_result(method, reason):
    with pytest.warns(NotReplayedWarning, match=reason) as warned:
        replayed = trained(method(DATA), replay=True)
    assert len(warned) == 1
    assert not replayed[0].replayed
    assert_same(replayed, trained(method(DATA), replay=False))


def test_a_fault_that_shows_only_in_a_later_recording_is_caught(monkeypatch):
    record, recordings = ImitatedGraphs.record, []

    def spoilt_the_third_time(graphs, work):
        replay, loss = record(graphs, work)
        recordings.append(loss)
        return (lambda: None) if len(recordings) == 3 else replay, loss

    monkeypatch.setattr(ImitatedGraphs, "record", spoilt_the_third_time)
    with pytest.warns(NotReplayedWarning, match="differs"):
        assert_same(*(trained(Supervised(DATA), replay) for replay in (True, False)))


def test_without_the_comparison_that_fault_would_change_the_result(monkeypatch):
    monkeypatch.setattr(steps, "_CHECKED_REPLAYS", 0)
    with pytest.raises(AssertionError):
        assert_same(*(trained(StaleRows(DATA), replay) for replay in (True, False)))


def test_a_users_own_code_is_never_replayed():
    from labelnoise.experiments.presets import resolve

    assert resolve({"method": "forward"}).replays
    assert not resolve({"method": nn.CrossEntropyLoss(reduction="none")}).replays
    assert not resolve({"model": lambda shape, classes: nn.Linear(*shape, classes)}).replays
