"""Suites whose runs share a device, and suites whose time runs out."""

from dataclasses import replace

import pytest

from labelnoise.experiments.execution.options import Execution
from labelnoise.experiments.runs import train
from labelnoise.experiments.suites.runner import run_suite
from labelnoise.experiments.suites.suite import Suite
from labelnoise.experiments.suites.training_cells import TrainingCell
from labelnoise.figures.report import SUITE_PAGE, render_page
from labelnoise.paper_checks.forward_correction.judgement import against_the_theorem
from labelnoise.paper_checks.forward_correction.observations import RISE

SETTINGS = {"epochs": 4, "train_size": 200, "batch_size": 32}
CELLS = [TrainingCell("digits", "symmetric:0.4", m, settings=SETTINGS) for m in ("none", "forward")]
SUITE = Suite("", "", CELLS, judge=against_the_theorem)
ALONE, NO_TIME = Execution(device="cpu"), Execution(device="cpu", deadline=0)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return run_suite(SUITE, tmp_path_factory.mktemp("whole"), ALONE)


def test_runs_that_take_turns_end_exactly_as_they_do_alone(whole, tmp_path):
    shared = run_suite(SUITE, tmp_path, replace(ALONE, runs_per_gpu=4))
    assert [row.curves for row in shared.rows] == [row.curves for row in whole.rows]
    counts = [trial[0].runs_at_once for row in shared.rows for trial in row.sittings]
    assert counts == [4, 4, 4, 4, 2, 2]


def test_a_suite_cut_short_shows_the_most_training_that_seeds_have_in_common(whole, tmp_path):
    for cell, epochs_by_seed in zip(CELLS, ([4, 3, 1], [2, 2, 0]), strict=True):
        for seed, epochs in enumerate(epochs_by_seed):
            (job,), (setup,) = cell.jobs(seed), cell.setups(seed)
            for _ in range(epochs):
                train(setup, tmp_path / job.settings["folder"], NO_TIME)
    result = run_suite(SUITE, tmp_path, NO_TIME)

    for row, full, epoch in zip(result.rows, whole.rows, (3, 2), strict=True):
        expected = [curve[:epoch] for curve in full.curves["test_accuracy"][:2]]
        assert row.curves["test_accuracy"] == expected
        assert (row.cut_short.epoch, row.cut_short.trials) == (epoch, 2)
        assert row.cut_short.mean == pytest.approx(50 * sum(c[-1] for c in expected), abs=1e-2)
        assert (row.status, row.mean) == ("unfinished", None)
    assert result.rows[1].differences == {"none": None}

    nc, fc = ([max(c[:2]) for c in row.curves["test_accuracy"]] for row in result.rows)
    (rise,) = (each for each in result.theory[0].findings if each.prediction == RISE)
    assert rise.measured.estimate == pytest.approx((sum(fc) - sum(nc)) / 2, abs=1e-4)

    files = render_page(SUITE_PAGE, result)
    assert "at epoch 3 of 4, 2 seeds" in files["report.html"].decode()
    assert "figures/curves-digits-symmetric-0-4.png" in files
