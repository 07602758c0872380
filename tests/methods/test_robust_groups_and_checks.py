"""NoiseRobustClassifier on rows that are not independent, and with rows that were checked."""

import pickle

import numpy as np
import pandas as pd
import pytest

from labelnoise import NoiseRobustClassifier
from labelnoise.methods.robust import trees

FRESH = 2000


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr(trees, "TREES", 30)
    monkeypatch.setattr(trees, "ROUNDS", (8, 16))
    monkeypatch.setattr("labelnoise.methods.robust.bases.MAX_LANDMARKS", 200)


def draw(rng, rows):
    clean = rng.integers(2, size=rows)
    return pd.DataFrame(rng.standard_normal((rows, 4)) + np.outer(clean, [6, 0, 0, 0])).add_prefix(
        "x"
    ), clean


def fitted(*data, **options):
    return NoiseRobustClassifier(random_state=0).fit(*data, **options)


@pytest.mark.parametrize("tie", ["copies", "id", "groups"])
def test_repeated_rows_teach_as_much_as_one_row_each(tie):
    rng = np.random.default_rng(0)
    (x, clean), (fresh, truth) = draw(rng, 150), draw(rng, FRESH)
    labels, who = clean ^ (rng.random(150) < 0.2), np.repeat(np.arange(150), 6)
    rows = x.iloc[who] + (tie != "copies") * 0.2 * rng.standard_normal((900, 4))
    if tie == "id":
        rows, fresh = rows.assign(patient_id=who.astype(str)), fresh.assign(patient_id="new")
    model = fitted(rows, labels[who], groups=who if tie == "groups" else None)
    assert model.groups_.tolist() == who.tolist()
    assert model.ignored_columns_ == ["patient_id"] * (tie == "id")
    # A model that memorized the wrong labels would err on most of the fifth that lies near them.
    assert model.score(fresh, truth) > 0.97


def test_clusters_that_tell_nothing_of_each_other_are_still_learned():
    rng = np.random.default_rng(0)
    centres, labels, which = (
        rng.standard_normal((60, 3)),
        rng.integers(2, size=60),
        np.arange(600) % 60,
    )
    x, fresh = centres[which] + 0.02 * rng.standard_normal((2, 600, 3))
    assert fitted(x, labels[which]).score(fresh, labels[which]) > 0.97


def test_checks_and_a_rules_labels_together_beat_either_alone():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((1000 + FRESH, 30))
    known, missed = x[:, :29].sum(axis=1) / 29**0.5, x[:, 29]
    clean, rule = (known + missed > 0).astype(int), (known > 0).astype(int)
    trusted = np.arange(1000) < 60
    both = fitted(x[:1000], np.where(trusted, clean[:1000], rule[:1000]), trusted=trusted)
    alone = fitted(x[:1000], rule[:1000]), fitted(x[:60], clean[:60])
    best = max(each.score(x[1000:], clean[1000:]) for each in alone)
    stored = pickle.loads(pickle.dumps(both))
    assert stored.score(x[1000:], clean[1000:]) > best + 3 * (0.25 / FRESH) ** 0.5
    assert both.noise_ == "checked"


def test_a_class_that_no_checked_row_has_is_still_predicted():
    rng = np.random.default_rng(0)
    labels = np.repeat(["a", "b", "c"], 60)
    x = rng.standard_normal((180, 3)) + 8 * np.repeat(np.eye(3), 60, axis=0)
    model = fitted(x, labels, trusted=(labels != "c") & (np.arange(180) % 3 == 0))
    assert model.predict(8 * np.eye(3)).tolist() == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("trusted", "message"), [([3, 7], "True or False"), (np.arange(50) < 5, "it takes 20")]
)
def test_a_bad_mask_is_refused(trusted, message):
    with pytest.raises(ValueError, match=message):
        fitted(*draw(np.random.default_rng(0), 50), trusted=trusted)
