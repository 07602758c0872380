"""A guess that changes the answer is made only where safe, is named, and can be overridden."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from labelnoise import diagnose_predictions, diagnose_table
from labelnoise.cli.diagnosis_inputs import read_labelled
from labelnoise.diagnosis.inputs.matrix import interpret_matrix
from labelnoise.diagnosis.inputs.probabilities import interpret_predictions
from labelnoise.diagnosis.inputs.vote_columns import NamedColumns
from labelnoise.diagnosis.inputs.votes import interpret_votes
from labelnoise.figures.diagnosis import _key, _names
from labelnoise.tables.cell_values import as_feature
from labelnoise.tables.columns import split_labels
from labelnoise.tables.files import Hints, read_table

ORDER = np.random.default_rng(0).permutation(300)
DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta(3 * ORDER, "D")


def split(labels, notes=None, **options):
    frame = pd.DataFrame({"x": np.arange(len(labels)) + 0.5, "label": labels})
    return split_labels(frame, "label", [] if notes is None else notes, **options)


def saved(tmp_path, text, name="file.csv", encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return tmp_path / name


@pytest.mark.parametrize(
    "labels",
    [["NA", "EU", "APAC"] * 30, ["DE", "FR", "ZA"] * 30 + ["NA"], ["yes", "no", "N/A"] * 30],
)
def test_a_mark_that_may_be_a_class_is_asked_about(labels):
    with pytest.raises(ValueError, match="--missing"):
        split(labels)
    assert set(split(labels, missing="").classes) == set(labels)
    assert len(split(labels, missing=["NA", "n/a"]).classes) == len(set(labels)) - 1


@pytest.mark.parametrize("labels", [["cat", "dog"] * 30 + ["NA"], ["0", "1", "NA"] * 30])
def test_a_mark_unlike_the_classes_is_no_label(labels):
    notes = []
    assert len(split(labels, notes).classes) == 2
    assert "--missing" in notes[0]


def test_letters_that_differ_in_case_can_be_kept_apart():
    notes, labels = [], ["a", "A", "b"] * 10
    assert len(split(labels, notes).classes) == 2
    assert "--keep" in notes[0]
    frame = pd.DataFrame(np.tile(np.eye(3), (10, 1)), columns=labels[:3]).assign(label=labels)
    found = interpret_predictions(split_labels(frame, "label", [], keep="label"), [])
    assert [found.classes[k] for k in found.probabilities.argmax(axis=1)] == labels


@pytest.mark.parametrize("both", ["a,b", "b; a", "a|b", "['a', 'b']", '{"choices": ["a", "b"]}'])
def test_rows_with_several_labels_are_refused(both):
    with pytest.raises(ValueError, match="10 rows have several labels"):
        split(["a", "b", both] * 10)
    assert len(split(["a", "b", both] * 10, keep="label").classes) == 3


@pytest.mark.parametrize(
    "labels", [["Paris, TX", "Paris, FR"], ["1", "5", "1,5"], ["a", "b", "a/b"]]
)
def test_a_separator_alone_makes_no_list(labels):
    assert len(split(labels * 10).classes) == len(labels)


@pytest.mark.parametrize(
    "values",
    [7 * ORDER, DAYS, *map(DAYS.strftime, ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y %H:%M", "%b %d, %Y"])],
)
def test_prices_and_dates_are_features_though_they_all_differ(values):
    data = split_labels(pd.DataFrame({"v": values, "label": ["a", "b"] * 150}), "label", [])
    assert np.corrcoef(as_feature(data.table["v"]), ORDER)[0, 1] == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "values"), [("n", ORDER), ("shop_id", ORDER % 5), ("n", 7 * np.arange(300))]
)
def test_an_id_is_no_feature_unless_it_is_kept(name, values):
    frame = pd.DataFrame({name: values, "label": np.repeat(["a", "b"], 150)})
    assert list(split_labels(frame, "label", []).identifiers) == [name]
    assert list(split_labels(frame, "label", [], keep=name).table) == [name]


@pytest.mark.parametrize(
    ("last", "keep", "rows"),
    [("all,3,1", (), 5), ("Total,10,3", (), 4), ("Total,,3", (), 4), ("all,10,3", ["label"], 5)],
)
def test_a_last_row_is_a_total_only_if_it_acts_as_one(tmp_path, last, keep, rows):
    path = saved(tmp_path, f"label,x,y\na,1,5\nb,2,5\na,3,6\nb,4,6\n{last}\n")
    assert len(read_table(path, Hints("label", keep=keep), [])) == rows


def test_names_stay_text_without_a_header_under_any_heading_and_in_a_matrix(tmp_path):
    path = saved(tmp_path, "0.5,1.1\n0.7,1.10\n" * 5)
    assert split_labels(read_table(path, Hints("-1"), []), "-1", []).classes == ["1.1", "1.10"]
    path = saved(
        tmp_path, "n,label\n" + "".join(f"{i},{i % 2}\n" for i in [*range(250)]) + "0251,1"
    )
    assert (
        split_labels(read_table(path, Hints("label"), []), "label", []).identifiers.iloc[-1, 0]
        == "0251"
    )
    path = saved(tmp_path, ",1.1,1.10\n1.10,0.3,0.7\n1.1,0.9,0.1\n")
    found = interpret_matrix(read_table(path, Hints(square=True), []), [])
    assert (found.classes, found.T[0, 0]) == (["1.10", "1.1"], pytest.approx(0.7))


def test_lines_are_the_files_own(tmp_path):
    text = '"two\nlines",label\n' + '"a\nb",x\n' * 250
    assert read_table(saved(tmp_path, text), Hints("label"), []).index[-1] == (250, 501)
    with pytest.raises(ValueError, match="line 503 has more cells"):
        read_table(saved(tmp_path, text + "a,b,c\n"), Hints("label"), [])
    pd.DataFrame({"note": ["a\nb"] * 4, "label": "x"}).to_excel(tmp_path / "a.xlsx", index=False)
    assert read_table(tmp_path / "a.xlsx", Hints("label"), []).index[-1] == (4, 5)


def test_a_gap_in_a_nullable_column_is_a_gap_and_a_huge_number_is_named():
    frame = pd.DataFrame({"x": pd.array([None, *ORDER[:19] / 7]), "label": ["a", "b"] * 10})
    assert as_feature(split_labels(frame, "label", []).table["x"]).count() == 19
    with pytest.raises(ValueError, match=r"row 0 has '1e\+308', and the limit"):
        diagnose_table(frame.fillna(1e308), "label")


def test_labels_in_another_order_are_never_matched_by_position(pets, tmp_path):
    with pytest.raises(ValueError, match=r"label\.loc\[table\.index\]"):
        diagnose_predictions(pets.frame.iloc[:, :3], pets.frame["label"][::-1])
    data = saved(tmp_path, "id,x\n1.1,0.5\n1.10,0.7\n2,0.9\n")
    labels = saved(tmp_path, "id,label\n2,c\n1.1,a\n1.10,b\n", "labels.csv")
    assert read_labelled(data, labels, None, Hints("label"), [])[1].tolist() == ["a", "b", "c"]
    assert read_labelled(data, labels, ["id"], Hints("label"), [])[1].tolist() == ["c", "a", "b"]


def test_votes_for_na_are_gaps_unless_annotators_agree_on_them(pets):
    votes = pd.DataFrame(np.array(["NA", "EU", "APAC"])[pets.votes[:300]])
    with pytest.raises(ValueError, match='--abstain "" makes it a class'):
        interpret_votes(votes, "auto", [])
    assert len(interpret_votes(votes, "auto", [], abstain="").classes) == 3
    gappy = pd.DataFrame(pets.names[pets.votes[:300]]).mask(np.eye(3, dtype=bool)[ORDER % 3], "NA")
    assert interpret_votes(gappy, "auto", []).classes == ["bird", "cat", "dog"]


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1], [1, 2, 0]])
def test_unnamed_columns_of_votes_are_told_apart_in_any_order(pets, order):
    cast = np.column_stack([*np.divmod(np.arange(600), 3), pets.votes[:200].ravel()])
    notes = []
    votes = interpret_votes(pd.DataFrame(cast[:, order]), "auto", notes)
    assert (len(votes.items), len(votes.annotators)) == (200, 3)
    assert f"{order.index(2)} as the label" in notes[0]


def test_columns_of_votes_that_could_be_either_are_asked_about_and_gold_can_be_a_vote(pets):
    labels = np.random.default_rng(0).integers(2, size=900)
    cast = pd.DataFrame({"a": np.arange(900) % 10, "b": np.arange(900) // 10, "c": labels})
    with pytest.raises(ValueError, match="--item, --annotator, --label"):
        interpret_votes(cast, "long", [])
    wide = pd.DataFrame(pets.names[pets.votes[:50]], columns=["ann", "bo", "gold"])
    assert len(interpret_votes(wide, "auto", [], NamedColumns(keep="gold")).annotators) == 3


@pytest.mark.usefixtures("undrawn")
def test_a_cyrillic_file_needs_its_encoding_and_its_sample_reads_back(cli, pets):
    votes = pd.DataFrame(np.array(["кот", "пёс", "птица"])[pets.votes[:40, :2]], columns=["a", "b"])
    votes.assign(id=[f"1.{i}" for i in range(40)]).to_csv("v.csv", index=False, encoding="cp1251")
    assert "--encoding" in cli("diagnose", "votes", "v.csv").err
    command = ("diagnose", "votes", "v.csv", "--encoding", "cp1251", "--json")
    assert cli(*command, "--sample", 40).json["classes"] == ["кот", "птица", "пёс"]
    sample = pd.read_csv("diagnosis/to_check.csv", dtype=str)
    assert {"1.1", "1.10"} < set(sample["id"])
    text = sample.assign(correct_label=sample["given"]).to_csv(index=False)
    Path("done.csv").write_text(text, encoding="utf-8-sig")
    assert cli(*command, "--checked", "done.csv").json["checked"]["sampled"] == 40


@pytest.mark.parametrize("classes", [["猫", "犬"], [f"{'long ' * 5}{k}{' end' * 5}" for k in "ab"]])
def test_plots_tell_classes_apart_and_give_a_key(classes):
    assert len(set(_names(SimpleNamespace(classes=classes), [0, 1]))) == 2
    assert all(name in _key(SimpleNamespace(classes=classes), [0, 1]) for name in classes)
