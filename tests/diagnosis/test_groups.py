"""Rows of one subject, copies and near-copies never vouch for each other."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from labelnoise import diagnose_predictions, diagnose_table
from labelnoise.methods.tabular.groups import find_groups, likeness


def visits(jitter, columns=5, subjects=120, each=7):
    """A fifth of the subjects have the wrong label, on all their rows."""
    rng = np.random.default_rng(0)
    clean = np.arange(subjects) % 2
    x = rng.standard_normal((subjects, columns)) + 6 * np.outer(clean, np.eye(1, columns))
    labels, who = clean ^ (np.arange(subjects) % 5 == 0), np.repeat(np.arange(subjects), each)
    x = x[who] + jitter * rng.standard_normal((len(who), columns))
    frame = pd.DataFrame(x).add_prefix("x").assign(label=labels[who])
    return SimpleNamespace(x=x / x.std(axis=0), frame=frame, who=who, clean=clean[who])


@pytest.mark.parametrize(
    ("jitter", "heading", "group", "reason"),
    [
        (0, None, None, "by equal features"),
        (0.1, None, None, "by nearly equal features"),
        (0.4, "patient_id", None, "by 'patient_id'"),
        (0.4, "bed", "bed", "by the groups that you gave"),
    ],
)
def test_errors_that_a_group_shares_are_found(jitter, heading, group, reason):
    data = visits(jitter)
    frame = data.frame.assign(**{heading: data.who}) if heading else data.frame
    found = diagnose_table(frame, "label", group=group)
    error = (0.2 * 0.8 / 120) ** 0.5
    assert reason in " ".join(found.notes)
    assert found.noise_rate.estimate == pytest.approx(0.2, abs=2 * error)
    assert found.if_random.high - found.if_random.low > 3 * error
    assert np.mean(found.labels["best"].astype(int) != data.clean) < 0.1


@pytest.mark.parametrize(("jitter", "columns"), [(0.1, 3), (0.3, 6), (0.5, 20)])
def test_clumps_that_touch_are_still_held_out_together(jitter, columns):
    data = visits(jitter, columns)
    index = find_groups(data.frame["label"].to_numpy(), data.x, {}, None).index
    assert likeness(data.who, index) > 0.8


@pytest.mark.parametrize("columns", [1, 2, 10])
def test_independent_rows_and_coarse_features_make_no_groups(columns):
    rng = np.random.default_rng(0)
    clean = rng.integers(2, size=1500)
    x, labels = (
        rng.standard_normal((1500, columns)) + 5 * clean[:, None],
        clean ^ (rng.random(1500) < 0.2),
    )
    assert find_groups(labels, x, {}, None) is None
    assert find_groups(clean, x, {}, None) is None
    assert find_groups(labels, (2 * x[:, :2]).round(), {}, None) is None


def test_a_sample_checks_each_subject_once_and_a_check_fixes_all_its_rows():
    data = visits(0.1)
    drawn = diagnose_table(data.frame, "label", group=data.who).to_check(60)
    assert len(set(data.who[drawn.index])) == 60
    checked = drawn.assign(correct_label=data.clean[drawn.index])
    found = diagnose_table(data.frame, "label", group=data.who, checked=checked)
    assert found.noise_rate.covers(0.2)
    same = np.isin(data.who, data.who[drawn.index])
    wrong = data.frame["label"] != data.clean
    assert found.labels["chance_wrong"][same].tolist() == wrong[same].tolist()


def test_predictions_that_may_have_seen_a_subject_get_no_all_clear():
    data = visits(0)
    labels = data.frame["label"]
    frame = pd.DataFrame(0.98 * np.eye(2)[labels] + 0.01, columns=["p_0", "p_1"])
    frame = frame.assign(patient_id=data.who)
    assert diagnose_predictions(frame, labels).noise_rate.covers(0.2)
    assert diagnose_predictions(frame, labels, group="patient_id").noise_rate.high < 0.1


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ("label", "holds the labels"),
        ([1, 2], "2 entries"),
        ([0] * 840, "one group"),
        ("z", "no col"),
    ],
)
def test_bad_groups_are_refused(group, message):
    with pytest.raises(ValueError, match=message):
        diagnose_table(visits(0).frame, "label", group=group)
