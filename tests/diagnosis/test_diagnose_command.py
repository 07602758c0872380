import csv
import json
import lzma
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from labelnoise import Diagnosis, diagnose_predictions

SAMPLE = Path(__file__).parents[1] / "storage/samples/1/diagnosis/results.json"


def test_hostile_class_names_stay_text_in_the_page_the_plots_and_the_csv(cli, pets, tmp_path):
    names = np.array(["$\\broken{$", "<script>猫</script>", "=1+1"])
    frame = pd.DataFrame(pets.eta, columns=names).assign(
        label=names[pets.labels], id="@" + pets.frame.index.astype(str)
    )
    frame.to_csv(tmp_path / "<b>.csv", index=False)
    done = cli(
        "diagnose",
        "predictions",
        tmp_path / "<b>.csv",
        "--label",
        "label",
        "--out",
        tmp_path / "out",
    )
    assert done.status == 0
    assert "font" not in done.err
    assert "How noisy are the labels?" in done.out
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "<b>" not in page
    with (tmp_path / "out/suspects.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert {row["given"] for row in rows} == {*names[:2], "'=1+1"}
    assert all(
        row["id"] == f"'@{int(row['row']) - 1}" and int(row["line"]) == int(row["row"]) + 1
        for row in rows
    )


@pytest.mark.usefixtures("undrawn")
def test_arrays_in_two_files_give_the_functions_result(cli, pets):
    np.save("p.npy", pets.eta)
    np.save("y.npy", pets.labels)
    found = cli("diagnose", "predictions", "p.npy", "--labels", "y.npy", "--json").json
    assert found["classes"] == ["0", "1", "2"]
    assert found["transition"] == diagnose_predictions(pets.eta, pets.labels).transition.tolist()
    assert set(found["noise_rate"]) == {"estimate", "low", "high"}
    assert found == json.loads(Path("diagnosis/results.json").read_text())


@pytest.mark.usefixtures("undrawn")
def test_a_column_can_be_ignored_and_a_stale_list_of_suspects_is_removed(cli, pets):
    pd.DataFrame(pets.names[pets.votes[:300]], columns=["a", "b", "c"]).assign(batch="May").to_csv(
        "v.csv"
    )
    assert "--ignore" in cli("diagnose", "votes", "v.csv").err
    assert cli("diagnose", "votes", "v.csv", "--ignore", "batch", "--json").json["rows"] == 300
    Path("m.csv").write_text("30,70,0\n0,60,40\n0,0,100\n")
    assert cli("diagnose", "matrix", "m.csv", "--json").json["overfitted_map"] == [0, 0, 2]
    assert not Path("diagnosis/suspects.csv").exists()


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize("name", ["results.json", "suspects.csv"])
def test_other_files_in_the_folder_are_never_replaced(cli, name):
    Path("m.csv").write_text("0.9,0.1\n0.3,0.7\n")
    Path(name).write_text("mine")
    kept = Path(name.replace(".", ".kept-1."))
    assert kept.name in cli("diagnose", "matrix", "m.csv", "--out", ".").err
    assert kept.read_text() == "mine"


@pytest.mark.usefixtures("undrawn")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "--label"),
        (("--label", "label", "--method", "magic"), "anchor-sets"),
        (("--label", "y"), "no column 'y'"),
    ],
)
def test_bad_options_write_nothing(cli, pets, options, message):
    pets.frame.to_csv("p.csv")
    done = cli("diagnose", "table", "p.csv", *options)
    assert (done.status, done.out) == (2, "")
    assert message in done.err
    assert not Path("diagnosis").exists()


def test_no_diagnosis_imports_torch():
    code = """
import sys, labelnoise, labelnoise.cli, labelnoise.figures.report, labelnoise.tables.files
labelnoise.diagnose_matrix, labelnoise.diagnose_table, labelnoise.diagnose_votes
sys.exit("torch" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_stored_diagnosis_can_be_drawn(cli, tmp_path):
    shutil.copy(SAMPLE, tmp_path)
    assert cli("figures", tmp_path, "--json").json["figures"]
    assert "not estimable" in (tmp_path / "report.html").read_text(encoding="utf-8")


RELEASED = SAMPLE.parents[1] / "diagnosis-b465d8a"


def is_within(stored, now):
    """Whether `now` has every entry of `stored`, other than the file's stamp and a copied key."""
    if isinstance(stored, dict):
        dropped = ("format", "format_version", "annotator_error_rates")
        return all(is_within(stored[key], now[key]) for key in stored if key not in dropped)
    if isinstance(stored, list):
        return len(stored) == len(now) and all(map(is_within, stored, now))
    return stored == now


def test_a_released_diagnosis_opens_whole_from_its_file_and_its_pickle():
    stored = json.loads((RELEASED / "results.json").read_text())
    opened = Diagnosis.from_document(stored)
    assert is_within(stored, opened.to_dict())
    assert opened["noise_rate"]["low"] == opened.noise_rate.low == stored["noise_rate"]["low"]
    with pytest.raises(ValueError, match="does not match the classes"):
        Diagnosis.from_document(stored | {"classes": ["cat", "dog", "eel"]})
    for found, document, drawn in pickle.loads(
        lzma.decompress((RELEASED / "diagnoses.pickle.xz").read_bytes())
    ):
        assert is_within(document, found.to_dict())
        assert found.to_check(16).index.tolist() == drawn


@pytest.mark.usefixtures("undrawn")
def test_a_released_checked_sample_measures_what_it_did(cli):
    stored = json.loads((RELEASED / "results.json").read_text())
    files = (RELEASED / "votes.csv", "--checked", RELEASED / "checked.csv")
    found = cli("diagnose", "votes", *files, "--json").json
    assert found["checked"] == stored["checked"]
    assert found["noise_rate"] == pytest.approx(stored["noise_rate"])
