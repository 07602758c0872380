import numpy as np
import pytest

from labelnoise.experiments.run_records import DataRecord, Predictions, Run, RunRecord
from labelnoise.paper_checks.forward_correction.empirical import (
    judge_contested,
    judge_test_set,
    judge_training_set,
)
from labelnoise.paper_checks.forward_correction.escapes import Escapes

AT_FLOOR, FALLING, STALLED = np.zeros(50), np.linspace(2, 1, 50), np.ones(50)


def runs(excess, peak=0.9, last=0.5, **final):
    scores = {"accuracy": 0.5, "ece": 0.5}
    record = RunRecord.model_construct(
        config={},
        loss_floor=0.7,
        data=DataRecord.model_construct(monitored_size=5000, test_size=5000),
        predictions=Predictions(overfitted={"nc": scores, "fc": scores}),
    )
    metrics = {
        "train_clean_accuracy": 0.5,
        "train_clean_ece": 0.5,
        "at_optimal_vertex": 1,
        "train_confidence": 1,
    } | final
    return [
        Run.model_construct(
            record=record,
            history=[
                metrics | {"train_loss": 0.7 + loss, "test_accuracy": test + jitter}
                for loss, test in zip(excess, np.linspace(peak, last, 50), strict=True)
            ],
        )
        for jitter in np.random.default_rng(round(100 * peak)).normal(0, 0.002, 3)
    ]


def verdicts(findings):
    return [finding.verdict for finding in findings]


@pytest.mark.parametrize(
    ("excess", "accuracy", "verdict"),
    [
        (AT_FLOOR, 0.505, "reproduced"),
        (AT_FLOOR, 0.52, "not reproduced"),
        (FALLING, 0.7, "not yet converged"),
        (STALLED, 0.7, "not yet converged"),
    ],
)
def test_only_a_run_at_its_floor_can_contradict_the_theorem(excess, accuracy, verdict):
    assert (
        verdicts(judge_training_set("forward", runs(excess, train_clean_accuracy=accuracy)))[0]
        == verdict
    )


@pytest.mark.parametrize(
    ("excess", "last", "verdict"),
    [
        (AT_FLOOR, 0.5, "reproduced"),
        (FALLING, 0.7, "not yet converged"),
        (STALLED, 0.7, "not reproduced"),
    ],
)
def test_the_collapse_on_the_test_set(excess, last, verdict):
    assert verdicts(judge_test_set(runs(AT_FLOOR, peak=0.8), runs(excess, last=last))) == [
        "reproduced",
        "reproduced",
        verdict,
    ]


@pytest.mark.parametrize(
    ("peaks", "lasts", "expected"),
    [
        ((0.90, 0.91, 0.905), (0.50, 0.51, 0.49), ["not reproduced", "reproduced"]),
        ((0.90, 0.99, 0.98), (0.30, 0.70, 0.50), ["inconclusive", "inconclusive"]),
    ],
)
def test_seeds_that_disagree_decide_nothing(peaks, lasts, expected):
    corrected = [runs(AT_FLOOR, peak, last)[0] for peak, last in zip(peaks, lasts, strict=True)]
    found = verdicts(judge_test_set(runs(AT_FLOOR, peak=0.95), corrected))
    assert found[::2] == expected


def test_contested_examples_decide_between_the_two_appendices():
    def where(optimal, noisy):
        return verdicts(
            judge_contested(
                runs(STALLED, contested_at_optimal_vertex=optimal, contested_at_noisy_vertex=noisy)
            )
        )

    assert where(0.9, 0.1) == ["reproduced", "not reproduced"]
    assert where(0.1, 0.9) == ["not reproduced", "reproduced"]


@pytest.mark.parametrize(
    ("slope", "expected"),
    [
        (1, ["reproduced", "reproduced"]),
        (0.3, ["reproduced", "not reproduced"]),
        (-1, ["not reproduced", "not reproduced"]),
    ],
)
def test_the_escape_law_is_accepted_only_where_it_holds(slope, expected):
    rng = np.random.default_rng(0)
    margins = rng.uniform(0, 5, 2000)
    waits = np.exp(3 + slope * (margins - 2.5) + rng.normal(0, 0.5, 2000))
    assert verdicts(Escapes(margins, np.where(waits > 150, np.inf, waits)).findings()) == expected


def test_a_plateau_in_a_run_that_was_cut_short_refutes_nothing():
    corrected = runs(STALLED, last=0.7)
    corrected[0].record.config["epochs"] = 100
    *_, collapse = judge_test_set(runs(AT_FLOOR, peak=0.8), corrected)
    assert collapse.verdict == "not yet converged"
    assert "cut short" in collapse.detail
