"""The same training on a CUDA GPU and on the CPU. Without a GPU, these are skipped."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import labelnoise
from labelnoise.experiments.run_records import read_record
from labelnoise.experiments.suites.stored import open_result
from labelnoise.methods.algorithms import peer
from labelnoise.methods.algorithms.registry import METHODS
from labelnoise.methods.algorithms.supervised import Supervised
from labelnoise.methods.training.steps import NotReplayedWarning

GPU = "cuda"
pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"),
    pytest.mark.filterwarnings("error::labelnoise.methods.training.compilation.NotCompiledWarning"),
    pytest.mark.filterwarnings("error::labelnoise.methods.training.steps.NotReplayedWarning"),
]

SETTINGS = {"noise": "symmetric:0.2", "epochs": 3, "batch_size": 32, "progress": False}
# Only a GPU's convolutions round more coarsely in float32 than a CPU's.
ROUNDING = {"mlp": 0.002, "cnn": 0.05}


def two_classes(*shape):
    rng = np.random.default_rng(0)
    labels = np.arange(384) % 2
    shift = labels.reshape(-1, *[1] * len(shape)) / 10
    inputs = (0.9 * rng.random((384, *shape)) + shift).astype(np.float32)
    return inputs[:256], labels[:256], inputs[256:], labels[256:]


ROWS, IMAGES = two_classes(16), two_classes(3, 16, 16)


def step_losses(device, data=ROWS, **settings):
    run = labelnoise.train(data, device=device, **{"precision": "float32"} | SETTINGS | settings)
    return run.metrics.step_loss.tolist()


@pytest.mark.parametrize(
    "name", [name for name, spec in METHODS.items() if spec.rates is None and not spec.models]
)
def test_each_method_takes_the_steps_that_it_takes_on_the_cpu(name, monkeypatch):
    # Each device has a random stream of its own.
    same_draws = SimpleNamespace(randint=lambda *args, device: torch.randint(*args).to(device))
    monkeypatch.setattr(peer, "torch", same_draws)
    settings = {"warmup_epochs": 1} if "warmup_epochs" in METHODS[name].parameters else {}
    if name == "ndx-quotient":  # Near its poles, one rounding error changes all the later steps.
        settings = {"epochs": 1, "max_steps": 1}
    on_cpu, on_gpu = (step_losses(device, method=name, **settings) for device in ("cpu", GPU))
    assert on_gpu == pytest.approx(on_cpu, rel=ROUNDING["mlp"], abs=1e-4)


def test_a_tenth_more_learning_rate_is_outside_that_tolerance():
    faster = step_losses(GPU, learning_rate=0.022)
    assert faster != pytest.approx(step_losses("cpu"), rel=ROUNDING["mlp"], abs=1e-4)


@pytest.mark.parametrize("devices", [(GPU, GPU), (GPU, "cpu"), ("cpu", GPU)])
def test_a_paused_run_goes_on_on_either_device(tmp_path, devices):
    settings = {"data": IMAGES, "model": "cnn", "augment": True, "method": "forward"}
    assert len(step_losses(devices[0], out=tmp_path, max_minutes=0, **settings)) == 1
    resumed = step_losses(devices[1], out=tmp_path, **settings)
    assert resumed == pytest.approx(step_losses("cpu", **settings), rel=ROUNDING["cnn"])
    fast = [each.compiled and each.replayed for each in read_record(tmp_path).slices]
    assert fast == [device == GPU for device in devices]


def test_adamw_and_a_falling_rate_are_replayed_as_on_the_cpu():
    settings = {"optimizer": "adamw", "learning_rate": 0.003, "milestones": (1,)}
    on_cpu, on_gpu = (step_losses(device, **settings) for device in ("cpu", GPU))
    assert on_gpu == pytest.approx(on_cpu, rel=ROUNDING["mlp"])


@pytest.mark.parametrize("fault", ["differs", "could not be recorded"])
def test_a_step_that_cannot_be_replayed_is_taken_plainly(monkeypatch, fault):
    def corrected(method, logits, rows):
        method.calls = getattr(method, "calls", 0) + 1
        losses = method.criterion(logits, rows)
        if fault == "differs":
            return losses.mean() * (1 + 1e3 * (method.calls == 2 and logits.is_cuda))
        return losses.mean() + 0 * losses.max().item()

    monkeypatch.setattr(Supervised, "corrected", corrected)
    with pytest.warns(NotReplayedWarning, match=fault):
        on_gpu = step_losses(GPU)
    assert on_gpu == pytest.approx(step_losses("cpu"), rel=ROUNDING["mlp"])
    assert torch.rand(1, device=GPU) < 1


def test_runs_that_share_the_gpu_end_as_each_does_alone(tmp_path):
    def run(runs_per_gpu):
        out = tmp_path / str(runs_per_gpu)
        settings = SETTINGS | {"precision": "float32", "runs_per_gpu": runs_per_gpu, "out": out}
        labelnoise.compare(["none", "forward", "mixup"], "digits", seeds=1, **settings)
        return open_result(out).rows

    for alone, shared in zip(run(1), run(3), strict=True):
        assert [(each.runs_at_once, each.replayed) for each in shared.sittings[0]] == [(3, True)]
        losses = alone.curves["step_loss"][0]
        assert shared.curves["step_loss"][0] == pytest.approx(losses, rel=ROUNDING["mlp"])


def test_a_users_network_and_loss_train_in_bfloat16():
    class Network(nn.Module):
        def __init__(self, shape, classes):
            super().__init__()
            self.convolve, self.head = nn.Conv2d(shape[0], 4, 3), nn.Linear(4 * 14 * 14, classes)

        def forward(self, images):
            return self.head(self.convolve(images).relu().view(len(images), -1))

    weighted = nn.CrossEntropyLoss(torch.tensor([1.0, 2]), reduction="none")
    settings = {"data": IMAGES, "model": Network, "method": weighted, "learning_rate": 0.001}
    on_gpu = step_losses(GPU, precision="auto", **settings)
    assert on_gpu == pytest.approx(step_losses("cpu", **settings), rel=ROUNDING["cnn"])


@pytest.mark.parametrize("method", ["fec", "jec"])
def test_an_encoder_runs_frozen_and_is_fine_tuned(tiny_encoder, method):
    settings = {"data": IMAGES, "method": method, "encoder": tiny_encoder, "image_size": 32}
    on_cpu, on_gpu = (step_losses(device, **settings) for device in ("cpu", GPU))
    assert on_gpu == pytest.approx(on_cpu, rel=ROUNDING["cnn"])


def test_a_users_own_loop_is_recorded_as_on_the_cpu():
    def metrics(device):
        torch.manual_seed(0)
        model, loss = nn.Linear(16, 2).to(device), labelnoise.make_loss("forward", "symmetric:0.2")
        x, y, *test = (torch.from_numpy(each).to(device) for each in ROWS)
        recorder = labelnoise.Recorder((x, y), tuple(test), clean=y, T="symmetric:0.2")
        loss(model(x), y).backward()
        torch.optim.SGD(model.parameters(), 1).step()
        return recorder.record(model, loss=functional.cross_entropy(model(x), y).item())

    assert metrics(GPU) == pytest.approx(metrics("cpu"), abs=1e-4)


def test_a_search_over_stacked_networks_chooses_as_on_the_cpu(cli, tmp_path, heart_text):
    def rows(device):
        (tmp_path / "heart_kaggle.csv").write_text(heart_text)
        settings = ["methods=Normal,NDX (NN)", "max_settings=3"]
        arguments = ["--datasets=heart", "--trials=2", "--epochs=6", "--workers=1", "--json"]
        arguments += [f"--data-dir={tmp_path}", f"--out={tmp_path / device}", f"--device={device}"]
        result = cli("reproduce", "ndx-table3", *arguments, *(f"--set={s}" for s in settings))
        return [(row["chosen"], row["accuracies"]) for row in result.json["rows"]]

    assert rows(GPU) == rows("cpu")


# In a fresh process, since CUDA graphs belong to the first thread that uses them.
IN_TWO_THREADS = """
import cloudpickle, labelnoise, sys
from concurrent.futures import ThreadPoolExecutor
from labelnoise.experiments.execution.cluster import _run_on_worker
from labelnoise.experiments.execution.options import Execution
from labelnoise.experiments.run_records import read_record

def train(execution):
    labelnoise.train("digits", epochs=1, device=execution.device, out=execution.workspace)
    return read_record(execution.workspace).slices[0].compiled

task = cloudpickle.dumps((train, Execution(device=sys.argv[1])))
with ThreadPoolExecutor(2) as threads:
    print(*threads.map(_run_on_worker, [task] * 2, [labelnoise.__version__] * 2, [1e99] * 2))
"""


def test_a_cluster_workers_threads_can_each_train_compiled():
    ended = subprocess.run(
        [sys.executable, "-c", IN_TWO_THREADS, GPU], capture_output=True, text=True
    )
    assert ended.stdout.split() == ["[True]", "[True]"], ended.stderr
