"""The file that a person fills in is read however it was saved, and is never lost."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("undrawn")

NAMES = np.array(["007", "=1+1", "Café"])
SAMPLE = Path("diagnosis/to_check.csv")


@pytest.fixture
def run(cli, pets, undrawn):
    frame = pd.DataFrame(pets.eta[:600], columns=NAMES).assign(label=NAMES[pets.labels[:600]])
    frame.insert(0, "id", [f"{10**18 + i}" for i in range(600)])
    frame.to_csv("p.csv", index=False)
    return lambda *options: cli("diagnose", "predictions", "p.csv", "--label", "label", *options)


def filled(pets, path=SAMPLE):
    frame = pd.read_csv(path, dtype=str)
    return frame.assign(correct_label=NAMES[pets.clean[frame["row"].astype(int) - 1]])


def as_excel_would(frame):
    """Long IDs are rounded, and 007 becomes a number."""
    changed = frame.assign(id="1E+18").replace({"007": "7", "=1+1": "'=1+1"})
    changed.to_csv("saved", sep=";", encoding="cp1252", index=False, lineterminator="\r\n")


SAVES = {
    "excel": as_excel_would,
    "sorted, with remarks": lambda frame: (
        frame.sort_values("given").assign(remark="not sure,\nask").to_csv("saved", index=False)
    ),
    "workbook": lambda frame: (
        frame.replace({"=1+1": "'=1+1", "Café": " CAFÉ"})
        .astype({"row": int})
        .to_excel("saved.xlsx"),
        Path("saved.xlsx").rename("saved"),
    ),
    "no row numbers": lambda frame: frame.iloc[:, 2:].to_csv("saved", sep="\t", index=False),
}


def test_a_filled_in_file_gives_one_result_however_it_was_saved(run, pets):
    assert run("--sample", 60).status == 0
    frame = filled(pets)
    frame.to_csv("plain.csv", index=False)
    plain = run("--checked", "plain.csv", "--json").json
    assert plain["checked"]["sampled"] == 60
    for name, save in SAVES.items():
        save(frame)
        found = run("--checked", "saved", "--json").json
        assert (found["checked"], found["noise_rate"]) == (plain["checked"], plain["noise_rate"]), (
            name
        )


def test_no_rerun_replaces_a_persons_work(run, pets):
    run("--sample", 40)
    run("--sample", 60)
    assert len(pd.read_csv(SAMPLE)) == 60
    suspects = Path("diagnosis/suspects.csv")
    for path in (SAMPLE, suspects):
        filled(pets, path).to_csv(path, index=False)
    work = SAMPLE.read_bytes(), suspects.read_bytes()
    assert "to_check_2.csv" in run("--checked", SAMPLE, "--checked", suspects, "--sample", 30).err
    assert (SAMPLE.read_bytes(), suspects.read_bytes()) == work
    assert "suspects.kept-1.csv" in run().err
    assert (SAMPLE.read_bytes(), suspects.with_stem("suspects.kept-1").read_bytes()) == work

    second = Path("diagnosis/to_check_2.csv")
    filled(pets, second).to_csv(second, index=False)
    assert run("--checked", SAMPLE, "--checked", second, "--json").json["checked"]["sampled"] == 90


def test_a_mistyped_answer_is_named_by_its_line(run, pets):
    run("--sample", 20)
    frame = filled(pets)
    frame.loc[4, "correct_label"] = "Cafe"
    frame.to_csv("typo.csv", index=False)
    assert "'Cafe' in row 5 (line 6) of typo.csv" in run("--checked", "typo.csv").err


def test_a_list_of_ids_fixes_those_labels_in_labels_csv(run):
    Path("mine.csv").write_text(f"id,Correct label\n{10**18 + 4},007\n{10**18 + 9},café\n", "utf-8")
    assert run("--checked", "mine.csv", "--json").json["checked"]["chosen"] == 2
    labels = pd.read_csv("diagnosis/labels.csv", dtype=str)
    assert list(labels.columns) == ["row", "line", "id", "given", "best", "chance_wrong"]
    assert len(labels) == 600
    assert labels["best"][[4, 9]].tolist() == ["007", "Café"]


def test_annotated_suspects_are_kept_when_the_next_diagnosis_has_none(run, cli):
    run("--sample", 20)
    Path("diagnosis/suspects.csv").write_text("annotated")
    Path("T.csv").write_text("0.9,0.1\n0.2,0.8\n")
    assert "suspects.kept-1.csv" in cli("diagnose", "matrix", "T.csv").err
    assert [path.read_text() for path in Path("diagnosis").glob("*.csv")] == ["annotated"]
