"""Data frames in other arrangements give the tidy frame's result, or name what is wrong."""

import numpy as np
import pandas as pd
import pytest

from labelnoise import diagnose_matrix, diagnose_predictions, diagnose_table, diagnose_votes
from labelnoise.diagnosis.inputs.probabilities import interpret_predictions
from labelnoise.diagnosis.inputs.votes import interpret_votes
from labelnoise.methods.transition.dawid_skene import pool
from labelnoise.tables.columns import checked_frame, split_labels


def renamed(pattern):
    return lambda frame: frame.rename(
        columns=lambda name: pattern.format(name[2:]) if name != "label" else name
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.iloc[:, ::-1],
        renamed("{}"),
        renamed("P({})"),
        renamed("{} probability"),
        lambda frame: frame.set_axis(["p0", "p1", "p2", "label"], axis=1),
        lambda frame: frame.assign(
            label=frame.label.mask(frame.index % 7 == 0, " " + frame.label.str.upper())
        ),
        lambda frame: frame.assign(label=frame.label.astype("category")),
        lambda frame: frame.assign(id=frame.index, guess=frame.label, fold=frame.index % 5),
        lambda frame: renamed("{}")(frame).assign(confidence=frame.iloc[:, :3].max(axis=1)),
        lambda frame: (100 * frame.iloc[:, :3]).assign(label=frame.label),
    ],
)
def test_predictions_in_any_arrangement(pets, change):
    found = interpret_predictions(split_labels(change(pets.frame), "label", []), [])
    assert found.classes == ["bird", "cat", "dog"]
    assert np.allclose(found.probabilities, pets.eta @ pets.T)
    assert np.array_equal(found.labels, pets.labels)


@pytest.mark.parametrize(("heading", "column"), [("score", 1), ("p_yes", 1), ("p_no", 0)])
def test_one_column_serves_two_classes(heading, column):
    probabilities = np.tile([[0.9, 0.1], [0.2, 0.8]], (20, 1))
    frame = pd.DataFrame({heading: probabilities[:, column], "y": ["no", "yes"] * 20})
    found = interpret_predictions(split_labels(frame, "y", []), [])
    assert found.probabilities == pytest.approx(probabilities)


def with_cell(row, column, value):
    def change(frame):
        frame = frame.copy()
        frame.loc[row, column] = value
        return frame

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (with_cell(7, "label", "cta"), "'cta' in row 7 has no column"),
        (with_cell(7, "p_cat", np.nan), "'p_cat' has a gap in row 7"),
        (with_cell(7, "p_cat", 0.99), "row 7 sum to"),
        (with_cell(7, "p_cat", -2), "softmax"),
        (
            lambda frame: frame.iloc[:, [2, 0, 1, 3]].set_axis(["p0", "p1", "p2", "label"], axis=1),
            "another order",
        ),
        (lambda frame: frame.set_axis(["x", "y", "z", "label"], axis=1), "cannot be matched"),
        (lambda frame: frame.rename(columns={"label": "labels"}), "Did you mean 'labels'"),
        (lambda frame: frame.assign(label="cat"), "at least 2"),
        (lambda frame: frame.assign(label=frame.index), "limit is 1,000"),
        (lambda frame: frame[:4], "at least 5"),
    ],
)
def test_bad_predictions_are_refused_with_the_cause(pets, change, message):
    with pytest.raises(ValueError, match=message):
        diagnose_predictions(change(pets.frame), "label")


def test_a_handful_of_rows_identifies_nothing(pets):
    assert diagnose_predictions(pets.frame[:6], "label").verdict == "not_identifiable"
    assert diagnose_table(pets.x[:6], pets.labels[:6]).verdict == "not_identifiable"


def test_numbers_out_of_order_name_their_classes(pets):
    frame = pd.DataFrame(pets.eta)[[2, 0, 1]]
    found = interpret_predictions(split_labels(frame, pets.labels, []), [])
    assert np.allclose(found.probabilities, pets.eta)


def test_missing_labels_are_reported_with_their_rows(pets):
    frame = with_cell(41, "label", "N/A")(with_cell(7, "label", None)(pets.frame))
    found = diagnose_predictions(frame, "label")
    assert found.rows == 2998
    assert "Left out because the label is missing: row 7, row 41." in found.notes


def test_a_slip_among_numbers_is_refused_and_so_is_a_table_without_features(pets):
    table = pd.DataFrame({"weight": pets.x[:, 0].astype(str), "label": pets.labels})
    with pytest.raises(ValueError, match="'weight' holds numbers, but row 7 has '12 kg'"):
        diagnose_table(with_cell(7, "weight", "12 kg")(table), "label")
    with pytest.raises(ValueError, match="No column varies"):
        diagnose_table(table.assign(weight=1, id=table.index), "label")


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[0.9, 0.3], [0.1, 0.7]], "transpose"),
        ([[90, 30], [10, 70]], "transpose"),
        ([[0.9, 0.2], [0.3, 0.7]], "Row '0' sums to 1.1"),
        ([[1.1, -0.1], [0.3, 0.7]], "column '1' is -0.1"),
        ([[0.9, 0.1, 0], [0.3, 0.7, 0]], "must be square"),
        (pd.DataFrame(np.eye(2), ["cat", "dog"], ["cat", "dgo"]), "'dog' and the columns 'dgo'"),
        (pd.DataFrame(np.eye(2), ["cat", "Cat"], ["cat", "dog"]), "Two rows"),
        (np.eye(1002), "limit is 1,000"),
    ],
)
def test_bad_matrices_are_refused_with_the_cause(matrix, message):
    with pytest.raises(ValueError, match=message):
        diagnose_matrix(matrix)


def test_an_empty_row_of_counts_is_not_estimable():
    found = diagnose_matrix([[8, 2, 0], [1, 8, 1], [0, 0, 0]])
    assert np.isnan(found.transition[2]).all()
    assert found.noise_rate.estimate == pytest.approx(0.2)


def long(votes):
    return (
        pd.DataFrame(votes)
        .reset_index(names="task")
        .melt("task", var_name="worker", value_name="label")
    )


def counted(votes):
    return np.eye(3, dtype=int)[votes].sum(axis=1)


@pytest.mark.parametrize(
    ("arrange", "layout"),
    [
        (lambda votes: votes, "wide"),
        (lambda votes: pd.DataFrame(votes).assign(image=range(len(votes))), "wide"),
        (lambda votes: np.c_[votes, np.full(len(votes), np.nan)], "wide"),
        (long, "long"),
        (lambda votes: long(votes).iloc[:, ::-1], "long"),
        (lambda votes: long(votes).to_numpy(), "long"),
        (lambda votes: long(votes).drop(columns="worker"), "long"),
        (counted, "counts"),
    ],
)
def test_the_layout_of_votes_is_recognized(pets, arrange, layout):
    notes = []
    cast = interpret_votes(checked_frame(arrange(pets.votes), "votes"), "auto", notes)
    assert np.array_equal(pool(cast.tally, 3).toarray(), counted(pets.votes))
    assert f"the {layout} layout" in notes[-1]


def test_votes_that_could_be_labels_or_counts_are_refused():
    cells = np.random.default_rng(0).integers(3, size=(2000, 3))
    with pytest.raises(ValueError, match="--layout wide or --layout counts"):
        diagnose_votes(cells)
    assert diagnose_votes(cells, layout="wide").verdict == "not_identifiable"
