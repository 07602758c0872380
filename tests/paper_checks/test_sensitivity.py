import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from labelnoise.datasets.base import Table
from labelnoise.datasets.folders import DataFolders
from labelnoise.experiments.own import Own
from labelnoise.experiments.suites.results import Sizes, SuiteResult
from labelnoise.experiments.suites.statistics import pooled
from labelnoise.experiments.suites.trials import CandidateScores, SearchOutcome, Trials
from labelnoise.methods.algorithms.spec import TrainingSet
from labelnoise.methods.training.inputs import as_rows
from labelnoise.paper_checks.ndx.protocol import BOOSTED, NDX, NORMAL, PaperCell
from labelnoise.paper_checks.ndx.protocol_cells import READINGS, CrossedCell, Reading
from labelnoise.paper_checks.ndx.results import sensitivity_of
from labelnoise.paper_checks.ndx.sensitivity import (
    by_chance,
    compare_protocols,
    distance,
    jackknife,
)

FAIR = {"letters": "one-hot", "boosting": "newton"}


def names(cell):
    return [job.file_name for job in cell.jobs(0)]


@pytest.mark.parametrize(
    ("dataset", "method", "count"),
    [("heart", NDX, 1), ("heart", BOOSTED, 2), ("splice", NDX, 2), ("splice", BOOSTED, 4)],
)
def test_a_protocol_renames_just_the_jobs_that_it_changes(dataset, method, count):
    default = PaperCell(dataset, "xia:0.28", method)
    assert names(default) == names(default.changed(FAIR))
    released = default.changed({"letters": "ACGT", "boosting": "constant"})
    crossed = names(CrossedCell(*released.key).changed(FAIR))
    assert len(set(crossed)) == len(crossed) == count
    assert {*names(released), *names(released.changed(FAIR))} <= set(crossed)
    assert (names(released.changed(FAIR)) == names(released)) == (count == 1)
    assert (names(released.changed({"trees": 50})) == names(released)) == (method != BOOSTED)


@pytest.mark.parametrize(
    ("letters", "largest"), [("ACGT", [0, 0, 0, 0]), ("one-hot", [0, 1, 2, 3])]
)
def test_splice_is_numbered_or_one_hot(letters, largest):
    bases = pd.CategoricalDtype(list("ACGT"), ordered=True)
    splice = Table(pd.DataFrame({"0": list("ACGT")}, dtype=bases), np.array([0, 1, 0, 1]))
    cell = PaperCell("splice", "none", NORMAL).changed({"letters": letters})
    setup = replace(cell.setup(0), own={"data": Own("splice", splice, "")})
    encoded = as_rows(cell.source(setup, DataFolders()).split(*[np.arange(4)] * 3).train.inputs)
    assert sorted(encoded.argmax(axis=1)) == largest
    assert len(np.unique(encoded, axis=0)) == 4


@pytest.mark.parametrize(("boosting", "low", "high"), [("newton", 0, 2), ("constant", 5, 20)])
def test_only_under_a_constant_hessian_does_lambda_scale_the_steps(boosting, low, high):
    pytest.importorskip("lightgbm")
    x = np.random.default_rng(0).normal(size=(400, 2))
    inputs = Table(x, np.zeros(400)).split(*[np.arange(400)] * 3).train.inputs
    data = TrainingSet(inputs, (x[:, 0] > 0.5).astype(int), 2)
    cell = PaperCell("heart", "none", BOOSTED).changed({"boosting": boosting, "trees": 1})
    method, fixed = cell.setup(0).method, cell.tuned().fixed | {"warmup_epochs": 0}
    start = np.log(data.labels.mean() / (1 - data.labels.mean()))
    small, large = (
        abs(method.make(data, **fixed, lam=lam).logits(x)[0, :, 1] - start).mean()
        for lam in (10, 100)
    )
    assert low < large / small < high


def outcome(scores):
    return SearchOutcome(
        accuracy=50,
        best_on_test=50,
        constant=False,
        chosen={},
        validation_accuracy=50,
        tried=len(scores),
        diverged=0,
        tied=1,
        noise_rate=0,
        sizes=Sizes(train=100, test=100),
        notes=(),
        scores=[
            CandidateScores(candidate={"learning_rate": rate}, noisy=noisy, clean=clean, test=test)
            for rate, noisy, clean, test in scores
        ],
    )


@pytest.mark.parametrize(
    ("method", "selection", "untuned", "expected"),
    [
        (NORMAL, "noisy", "none", 61),
        (NORMAL, "clean", "none", 62),
        (NORMAL, "test", "none", 63),
        (NORMAL, "test", "Normal", 55),
        ("GCE", "test", "Normal", 63),
        ("GCE", "test", "baselines", 55),
        (NDX, "test", "baselines", 63),
    ],
)
def test_a_reading_selects_on_its_own_labels_and_rates(method, selection, untuned, expected):
    cell = CrossedCell("heart", "none", method)
    scores = [(0.01, 1, 1, 55), (0.1, 9, 1, 61), (1, 1, 9, 62), (10, 1, 1, 63)]
    reading = Reading(selection, untuned, "one-hot", "newton")
    assert cell.accuracy(cell.trial(0, [outcome(scores)]), reading) == expected


def test_a_stored_job_without_scores_is_refused():
    with pytest.raises(ValueError, match="Use a new --out"):
        CrossedCell("heart", "none", NDX).trial(0, [outcome([]).changed(scores=None)])


@pytest.mark.parametrize("planted", [READINGS[0], READINGS[19], READINGS[-4]], ids=str)
def test_the_protocol_that_made_a_table_comes_closest_to_it(planted):
    rng, planned, cells, published = np.random.default_rng(0), {}, [], {}
    for method in (NORMAL, "GCE", BOOSTED):
        cell = planned["splice", "n", method] = CrossedCell("splice", "n", method).changed(FAIR)
        means = rng.uniform(20, 80, size=(len(cell.variants), 4)) + np.array([0, 0, 0, 15])

        def trial(spread, cell=cell, means=means):
            tests = means + rng.normal(0, spread, means.shape)
            rows = (
                zip((0.01, 0.1, 1, 1), (0, 9, 0, 0), (0, 0, 9, 0), t, strict=True) for t in tests
            )
            return cell.trial(0, [outcome(list(each)) for each in rows])

        cells.append(Trials(*cell.key, [trial(0.1) for _ in range(3)]))
        published[cell.key] = cell.accuracy(trial(0), planted)
    study = compare_protocols(planned, cells, published)
    assert study.protocols[0].levels == planted._asdict()
    assert study.protocols[-1].behind.low > 0
    assert study.protocols[study.ours].levels.items() > FAIR.items()
    assert (len(study.protocols), len(study.one_step_from_ours)) == (36, 6)
    too_few = [replace(cell, finished=cell.finished[:2]) for cell in cells]
    assert compare_protocols(planned, too_few, published) is None


def test_the_distance_ignores_our_own_scatter_and_its_interval_covers_the_truth():
    rng, runs = np.random.default_rng(0), 200
    gaps = rng.normal(0, 8, size=(2, 28, 1))
    truth, intervals = np.sqrt((gaps**2).mean()), []
    for _ in range(runs):
        shared = rng.normal(0, 3, size=(2, 1, 4))
        intervals.append(
            pooled(jackknife(distance, list(gaps + shared + rng.normal(0, 8, (2, 28, 4)))))
        )
    squares = np.array([each.mean for each in intervals]) ** 2
    assert squares.mean() == pytest.approx(truth**2, abs=4 * squares.std() / np.sqrt(runs))
    covered = np.mean([each.low <= truth <= each.high for each in intervals])
    assert covered > 0.95 - 4 * np.sqrt(0.95 * 0.05 / runs)


def test_three_trials_of_the_same_protocol_are_as_far_as_chance_says():
    draws = np.random.default_rng(0).normal(70, 6, size=(5000, 13))
    gaps = [draws[:, 3:] - draws[:, :3].mean(axis=1, keepdims=True)]
    assert distance(gaps) == pytest.approx(by_chance(gaps), rel=4 / np.sqrt(5000))


def test_the_study_selects_as_the_table_does_and_shares_its_jobs(cli, tmp_path, heart_text):
    (tmp_path / "heart_kaggle.csv").write_text(heart_text)
    arguments = ("--datasets", "heart", "--trials", 3, "--epochs", 2, "--workers", 1)
    arguments += ("--set", "methods=Normal,Peer", "--set", "noises=xia:0.28")
    arguments += ("--data-dir", tmp_path, "--out", tmp_path / "out")
    assert "The closest protocol" in cli("reproduce", "ndx-table3-protocols", *arguments).out
    result = SuiteResult(**json.loads((tmp_path / "out/results.json").read_text()))
    study = sensitivity_of(result)
    assert len(study.protocols) == 9
    (peeking,) = (each for each in study.one_step_from_ours if each.levels["selection"] == "test")
    for row in result.rows:
        assert study.protocols[study.ours].means[row.method].mean == pytest.approx(row.mean)
        assert peeking.means[row.method].mean == pytest.approx(row.best_on_test)
    assert "Which protocol comes closest" in (tmp_path / "out/report.html").read_text()
    table = PaperCell("heart", "xia:0.28", "Peer")
    (job,) = names(table.changed({"epochs": 2, "learning_rates": (0.01, 0.1, 1)}))
    assert (tmp_path / "out/runs" / job).exists()
