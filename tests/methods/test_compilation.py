"""Only tracing runs here, since making kernels takes seconds. test_training.py makes some."""

from functools import partial

import pytest
import torch
from torch import nn

import labelnoise
from labelnoise.experiments.run_records import read_record
from labelnoise.methods.training.compilation import Compiler, NotCompiledWarning

LIMIT = 2


@pytest.fixture
def compile_with(monkeypatch):
    real = torch.compile
    with torch._dynamo.config.patch(recompile_limit=LIMIT):
        yield lambda backend: monkeypatch.setattr(torch, "compile", partial(real, backend=backend))


def without_a_compiler(graph, inputs):
    raise RuntimeError("Failed to find C compiler")


def test_each_run_of_a_process_is_compiled_however_many_came_before(compile_with):
    compile_with("eager")
    for width in range(2, LIMIT + 4):
        compiler = Compiler(True, cuda_graphs=False)
        compiler(nn.Linear(width, 2), torch.ones(2, width))
        assert compiler.compiled


def test_a_run_with_too_many_shapes_says_that_it_is_no_longer_compiled(compile_with):
    compile_with("eager")
    compiler, network = Compiler(True, cuda_graphs=False), nn.Linear(2, 2)
    for rows in range(LIMIT):
        compiler(network, torch.ones(2 + rows, 2))
    with pytest.warns(NotCompiledWarning, match="limit"):
        compiler(network, torch.ones(9, 2))
    compiler(network, torch.ones(2, 2))
    assert not compiler.compiled


def test_without_a_compiler_a_run_warns_trains_and_records_the_truth(compile_with, tmp_path):
    def train(name, compile):
        settings = {"model": "linear", "epochs": 2, "train_size": 64, "progress": False}
        run = labelnoise.train("digits", out=tmp_path / name, compile=compile, **settings)
        return run.metrics.step_loss.tolist(), read_record(tmp_path / name).slices[0].compiled

    losses, compiled = train("plain", compile=False)
    assert not compiled
    compile_with(without_a_compiler)
    with pytest.warns(NotCompiledWarning, match="C compiler.*--no-compile") as warned:
        assert train("failed", compile=True) == (losses, False)
    assert [each.category for each in warned].count(NotCompiledWarning) == 1
    compile_with("eager")
    assert train("traced", compile=True) == (losses, True)


@pytest.mark.filterwarnings("error::labelnoise.methods.training.compilation.NotCompiledWarning")
def test_a_networks_own_error_is_not_blamed_on_the_compiler(compile_with):
    compile_with("eager")
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        Compiler(True, cuda_graphs=False)(nn.Linear(3, 2), torch.ones(2, 4))
