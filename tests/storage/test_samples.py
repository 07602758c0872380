"""Files stored by earlier releases must keep opening. Add samples here, and never edit one."""

import shutil
from pathlib import Path

import pytest

VERSION_1 = Path(__file__).parent / "samples/1"
RESULTS = sorted((Path(__file__).parents[2] / "results").glob("*/results.json"))


def test_a_stored_world_opens(cli):
    assert cli("predict", VERSION_1 / "world.json", "--json").json["exact"]["ideal.gap"] == "1/2"


def test_a_paused_run_resumes_from_its_stored_config(cli, tmp_path):
    folder = shutil.copytree(VERSION_1 / "run", tmp_path / "run")
    first_epoch = (folder / "metrics.jsonl").read_text()
    record = cli("train", VERSION_1 / "config.toml", "--out", folder, "--json").json
    assert [each["first_epoch"] for each in record["slices"]] == [1, 2]
    assert (folder / "metrics.jsonl").read_text().startswith(first_epoch)


@pytest.mark.parametrize(
    "stored", [VERSION_1 / "verification/results.json", *RESULTS], ids=lambda path: path.parent.name
)
def test_stored_results_can_be_drawn(cli, tmp_path, stored):
    shutil.copy(stored, tmp_path)
    assert cli("figures", tmp_path, "--json").json["figures"]
