"""Right labels are left alone, and what is not known is not asserted anywhere."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from labelnoise import Diagnosis, diagnose_predictions, diagnose_table


def diagnosed(x, labels):
    chances = cross_val_predict(LogisticRegression(), x, labels, cv=3, method="predict_proba")
    return diagnose_predictions(chances, labels)


@pytest.mark.parametrize(("freedom", "distance"), [(2, 4), (3, 2), (4, 3)])
def test_heavy_tails_are_not_called_noise_but_flips_beside_them_are(freedom, distance):
    rng = np.random.default_rng(0)
    clean = rng.integers(2, size=4000)
    spread = rng.standard_normal((4000, 2)) / np.sqrt(rng.chisquare(freedom, (4000, 1)) / freedom)
    x = spread + np.outer(clean, [distance, 0])
    found = diagnosed(x, clean)
    assert (found.verdict, found.noise_rate.low, found.relabelled) == ("not_identifiable", 0, 0)
    apart = spread + np.outer(clean, [8, 0])
    assert diagnosed(apart, clean ^ (rng.random(4000) < 0.1)).verdict == "noisy"


@pytest.mark.parametrize("rate", [0, 0.1])
def test_relabelling_does_not_blur_ordered_ratings(rate):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((6000, 2))
    clean = np.digitize(x[:, 0] + 0.35 * rng.standard_normal(6000), [-0.9, -0.3, 0.3, 0.9])
    labels = (clean + (rng.random(6000) < rate) * rng.integers(1, 5, 6000)) % 5
    found = diagnosed(x, labels)
    assert np.sum(found.labels["best"].astype(int) != clean) <= np.sum(labels != clean)
    assert found.noise_rate.covers(rate)
    assert "as ratings do" in " ".join(found.notes)


def test_positives_that_mostly_go_unlabelled_are_found():
    rng = np.random.default_rng(0)
    clean = (rng.random(1200) < 0.3).astype(int)
    labels = clean * (rng.random(1200) < 0.35)
    found = diagnose_table(rng.standard_normal((1200, 2)) + np.outer(clean, [5, 0]), labels)
    rate = np.mean(labels != clean)
    error = 3 * (0.35 * 0.65 / 360) ** 0.5 * 0.3 / 0.35
    assert found.noise_rate.estimate == pytest.approx(rate, abs=error)
    assert found.labels["chance_wrong"].mean() == pytest.approx(rate, abs=error)


def test_what_the_words_withhold_no_file_asserts(cli, tmp_path):
    rng = np.random.default_rng(0)
    eta = softmax(2 * rng.standard_normal((1500, 4)), axis=1)
    frame = pd.DataFrame(eta).add_prefix("p_").assign(label=rng.multinomial(1, eta).argmax(axis=1))
    frame.to_csv(tmp_path / "p.csv", index=False)
    options = ("--label", "label", "--out", tmp_path, "--json")
    stored = cli("diagnose", "predictions", tmp_path / "p.csv", *options).json
    assert stored["verdict"] == "not_identifiable"
    assert stored["answers"]["How noisy are the labels?"].startswith("Without checked rows")
    assert stored["noise_rate"]["estimate"] is stored["model"]["clean_accuracy"]["estimate"] is None
    assert stored["transition"] == stored["overfitted_map"] == [None] * 4
    assert stored["correction"] is stored["if_random"] is None
    labels = pd.read_csv(tmp_path / "labels.csv")
    assert labels["best"].equals(labels["given"])
    assert 0 < labels["chance_wrong"].max() <= 0.5
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "nan%" not in page
    assert "gives limits, and no estimate" in page


def test_a_stored_diagnosis_without_an_estimate_reads_back():
    path = Path(__file__).parents[1] / "storage/samples/2/diagnosis/results.json"
    stored = json.loads(path.read_text())
    opened = Diagnosis.from_document(stored)
    assert np.isnan(opened.noise_rate.estimate)
    assert opened.to_dict().items() <= stored.items()
