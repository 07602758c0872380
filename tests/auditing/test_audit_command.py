import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from labelnoise.auditing.result import AuditResult
from labelnoise.storage.results import AUDIT

SAMPLE = Path(__file__).parents[1] / "storage/samples/1/audit/results.json"


def test_a_formula_may_start_with_a_minus_and_needs_no_torch(tmp_path):
    code = """
import atexit, sys
from labelnoise.cli import main
atexit.register(lambda: print("torch" in sys.modules))
main(["audit", "-log(p)", "--classes", "2"])
"""
    printed = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, check=True, capture_output=True, text=True
    ).stdout
    assert "calibrated: yes (proved: every K)" in printed
    assert "keeps-minimizer: no (exact: K = 2)\n    Definition: Where the clean label" in printed
    assert printed.endswith("False\n")
    assert (tmp_path / "report/audit/figures/audit.png").exists()


def test_a_name_from_a_file_stays_text_in_the_report(cli, tmp_path):
    (tmp_path / "mine.py").write_text('LOSSES = {"<b>$x$": "gce:q=free"}')
    found = cli("audit", "<b>$x$", "--load", tmp_path / "mine.py", "--out", tmp_path, "--json").json
    assert {"id", "verdict", "evidence", "witness"} <= found["properties"][0].keys()
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;$x$" in page
    assert "for some values" in page


def test_the_noise_may_be_a_table_of_counts(cli, tmp_path):
    (tmp_path / "T.csv").write_text(";dog;cat\ncat;10;20\ndog;90;10\n")
    found = cli("audit", "exp(-a*p)", "--noise", tmp_path / "T.csv", "--out", tmp_path, "--json")
    assert found.json["config"]["T"] == [["2/3", "1/3"], ["1/10", "9/10"]]


def test_other_results_are_not_overwritten(cli, tmp_path):
    other = '{"format": "labelnoise-diagnosis", "format_version": 1}'
    (tmp_path / "results.json").write_text(other)
    finished = cli("audit", "mae", "--out", tmp_path)
    assert finished.status == 2
    assert (tmp_path / "results.json").read_text() == other


def test_a_stored_audit_opens(cli, tmp_path):
    shutil.copy(SAMPLE, tmp_path)
    assert cli("figures", tmp_path, "--json").json["figures"]
    assert "Witness" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_record_holds_all_of_a_released_audit_and_refuses_an_edited_one():
    stored = json.loads(SAMPLE.read_text(encoding="utf-8"))
    assert AUDIT.stamp(AuditResult.from_document(stored, SAMPLE).to_document()) == stored
    stored["profile"]["loss"].pop()
    with pytest.raises(ValueError, match=r"at profile: .*differ in length"):
        AuditResult.from_document(stored, SAMPLE)
