"""Only tracing runs here, since making kernels takes seconds. test_training.py makes some."""

from dataclasses import replace
from functools import partial

import pytest
import torch
from torch import nn

import labelnoise
from labelnoise.experiments.run_records import read_record
from labelnoise.methods.training.compilation import Compiler, NotCompiledWarning
from labelnoise.methods.training.devices import CPU

LIMIT = 2
COMPILED = replace(CPU, compile=True)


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
        compiler = Compiler(COMPILED)
        compiler.train(nn.Linear(width, 2), torch.ones(2, width))
        assert compiler.compiled


def test_a_run_with_too_many_shapes_says_that_it_is_no_longer_compiled(compile_with):
    compile_with("eager")
    compiler, network = Compiler(COMPILED), nn.Linear(2, 2)
    for rows in range(LIMIT):
        compiler.train(network, torch.ones(2 + rows, 2))
    with pytest.warns(NotCompiledWarning, match="limit"):
        compiler.train(network, torch.ones(9, 2))
    compiler.train(network, torch.ones(2, 2))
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
        Compiler(COMPILED).train(nn.Linear(3, 2), torch.ones(2, 4))


@pytest.fixture
def shapes_compiled(compile_with):
    shapes = []

    def count(graph, inputs):
        shapes.append(next(tuple(x.shape) for x in inputs if not isinstance(x, nn.Parameter)))
        return graph

    torch.compiler.reset()
    compile_with(count)
    return shapes


def test_the_short_last_batch_of_an_epoch_is_not_compiled(shapes_compiled):
    compiler, network = Compiler(COMPILED), nn.Linear(2, 2)
    for rows in (8, 8, 3, 8):
        compiler.train(network, torch.ones(rows, 2))
    assert shapes_compiled == [(8, 2)]
    assert compiler.compiled


def test_replayed_runs_reuse_each_others_code_however_many_shapes_they_have(shapes_compiled):
    widths = range(2, LIMIT + 4)
    for width in [*widths, *widths]:
        compiler, network = Compiler(replace(COMPILED, replay=True)), nn.Linear(width, 2)
        inputs = torch.ones(2, width)
        assert torch.equal(compiler.train(network, inputs), network(inputs))
        assert compiler.compiled
    assert shapes_compiled == [(2, width) for width in widths]


def test_compiled_scoring_that_differs_from_plain_is_given_up(compile_with):
    def doubling(graph, inputs):
        return lambda *arguments: [2 * each for each in graph(*arguments)]

    torch.compiler.reset()
    compile_with(doubling)
    compiler, network = Compiler(replace(COMPILED, replay=True)), nn.Linear(2, 2).eval()
    inputs = torch.ones(2, 2)
    with torch.no_grad(), pytest.warns(NotCompiledWarning, match="differ"):
        found = [compiler.infer(network, inputs) for _ in range(2)]
    torch.compiler.reset()
    assert all(torch.equal(each, network(inputs)) for each in found)
