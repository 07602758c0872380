import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from labelnoise import Recorder, corrupt, train
from labelnoise.experiments.monitoring import NoisyValidation, race_metrics

T = np.array([[0.5, 0.4, 0.1], [0.1, 0.7, 0.2], [0.3, 0.1, 0.6]])


def test_margins_are_those_of_the_examples_that_are_not_at_their_target():
    logits = np.array([[3.0, 0, 1], [0, 5, 1], [2, 0, 0], [0, 0, 7]])
    metrics = race_metrics(logits, targets=np.array([2, 2, 0, 2]), clean=np.array([0, 1, 0, 1]))
    assert (metrics["unfitted_share"], metrics["margin_50"]) == (0.5, 3)
    assert metrics["memorized_share"] == pytest.approx(1 / 3)


def test_an_output_is_at_a_vertex_from_a_probability_of_nine_tenths():
    logits = torch.tensor([[0.91, 0.09], [0.89, 0.11], [0.11, 0.89], [0.09, 0.91]]).log()
    clean, noisy = [0, 0, 1, 1], [0, 0, 0, 0]
    metrics = Recorder((logits, noisy), (logits, clean), clean=clean).record(torch.nn.Identity())
    assert (metrics["at_clean_vertex"], metrics["at_noisy_vertex"]) == (0.5, 0.25)


def test_only_the_memorized_share_needs_clean_labels():
    metrics = race_metrics(np.eye(2), np.arange(2), None)
    assert metrics.pop("memorized_share") is None
    assert metrics.pop("logit_norm") == pytest.approx(0.5**0.5)
    assert set(metrics.values()) == {0}


@given(st.integers(0, 1000), st.floats(0, 1))
def test_noisy_labels_estimate_the_clean_accuracy_through_T(seed, skill):
    rng = np.random.default_rng(seed)
    clean = rng.choice(3, 5000, p=[0.6, 0.3, 0.1])
    predicted = np.where(rng.random(5000) < skill, clean, (clean + 1) % 3)
    validation = NoisyValidation(corrupt(clean, T, seed=seed + 1), T[None], 0 * clean)
    found = validation.measure(np.eye(3)[predicted])
    miss = found["validation_clean_estimate"] - np.mean(predicted == clean)
    assert abs(miss) < 4.5 * found["validation_clean_error"] < 0.15


@pytest.mark.parametrize("matrices", [None, np.full((1, 2, 2), 0.5)])
def test_without_an_invertible_T_there_is_only_the_noisy_accuracy(matrices):
    found = NoisyValidation(np.array([0, 0]), matrices, np.zeros(2, int)).measure(np.eye(2))
    assert (found["validation_noisy_accuracy"], found["validation_clean_estimate"]) == (0.5, None)


def test_a_run_reports_the_epoch_that_noisy_labels_choose(cli, tmp_path):
    settings = {"model": "linear", "noise": "symmetric:0.4", "epochs": 3, "validation_share": 0.2}
    run = train("digits", out=tmp_path / "run", progress=False, **settings)
    best = run.metrics["validation_clean_estimate"].idxmax() + 1
    assert run.chosen_epoch["epoch"] == best
    flags = (each for name, value in settings.items() for each in ("--set", f"{name}={value}"))
    assert f"choose epoch {best}. Through T" in cli("train", *flags, "--out", tmp_path / "run").out
    assert "Chosen epoch" in run.report(tmp_path / "report").read_text()


def test_a_recorder_chooses_an_epoch_only_with_validation_labels():
    part = torch.eye(2).repeat(5, 1), np.tile([0, 1], 5)
    plain, validated = Recorder(part, part), Recorder(part, part, validation=part)
    for recorder in (plain, validated):
        for weights in (1 - torch.eye(2), torch.eye(2), 1 - torch.eye(2)):
            model = torch.nn.Linear(2, 2, bias=False)
            model.weight.data = weights
            recorder.record(model)
    assert plain.chosen_epoch is None
    assert validated.chosen_epoch["epoch"] == 2
