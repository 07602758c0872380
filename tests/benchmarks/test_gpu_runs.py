import json
import shutil
from pathlib import Path

import pytest
import torch

import gpu_runs
from labelnoise.paper_checks import stored

CHECK = Path(__file__).parents[1] / "storage/samples/1/gpu-check.json"


@pytest.fixture
def rehearse(tmp_path, monkeypatch, without_figures):
    """The suites really run. The check, which has its own test, is a stored one."""
    real = gpu_runs.Plan.run

    def run(plan, folder, *command):
        rehearse.stages.append(folder)
        if folder != "check":
            return real(plan, folder, *command)
        (plan.work / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECK, plan.work / folder)
        return rehearse.check_status

    def rehearse(*arguments):
        rehearse.stages = []
        gpu_runs.main(["--rehearse=digits", "--no-compile", f"--work={tmp_path}", *arguments])
        return rehearse.stages

    rehearse.check_status = 0
    monkeypatch.setattr(gpu_runs.Plan, "run", run)
    monkeypatch.setattr(stored, "RESULTS", tmp_path / "rehearsal/results")
    return rehearse


def test_the_stages_run_in_order_resume_and_are_picked_up_once_finished(rehearse, monkeypatch):
    with monkeypatch.context() as brief:
        brief.setattr(gpu_runs, "TINY", (*gpu_runs.TINY, "--max-minutes=0"))
        assert rehearse() == ["check", "fc-120"]
    assert stored.stored_gpu_suites() == ()
    assert rehearse() == ["fc-120", "fc-figure1"]
    assert rehearse() == []
    assert stored.stored_gpu_suites() == ("fc-120", "fc-figure1")
    assert "passed the GPU check" in stored.read_suite("fc-figure1").notes[-1]

    path = stored.RESULTS / "fc-120/results.json"
    whole = path.read_text()
    path.write_text(json.dumps(json.loads(whole) | {"notes": ["Stand-in data: blurred images."]}))
    assert rehearse() == ["fc-120"]
    assert path.read_text() == whole


def test_nothing_is_trained_or_stored_after_a_failed_check(rehearse):
    rehearse.check_status = 1
    with pytest.raises(SystemExit, match="disagrees"):
        rehearse()
    assert rehearse.stages == ["check"]
    assert not stored.RESULTS.exists()


def test_another_device_is_checked_again(rehearse):
    assert rehearse("--minutes=1e-9") == ["check"]
    path = stored.RESULTS / gpu_runs.CHECK_FILE
    check = json.loads(path.read_text())
    path.write_text(json.dumps(check | {"valid_for": ["another GPU", *check["valid_for"][1:]]}))
    assert rehearse("--minutes=1e-9") == ["check"]


def test_without_a_gpu_it_refuses(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit) as stop:
        gpu_runs.main([])
    assert stop.value.code == 2
    assert "need an NVIDIA GPU" in capsys.readouterr().err
