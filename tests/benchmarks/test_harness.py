import pytest

import run_all
from harness import Measurement, time_in_turns


def test_works_take_turns_and_each_keeps_its_best_time():
    calls, ticks = [], iter([0, 5, 5, 6, 6, 9, 9, 11])
    works = (lambda: calls.append("a"), lambda: calls.append("b"))
    assert time_in_turns(*works, repeats=2, clock=lambda: next(ticks)) == [3, 1]
    assert "".join(calls) == "ababab"


def test_a_target_is_judged_in_its_own_direction():
    assert [Measurement.speedup("", 1, "", theirs, 5).met for theirs in (4, 6)] == [False, True]
    assert [Measurement.cost("", ours, "", 2, 3).met for ours in (5, 7)] == [True, False]
    assert Measurement.cost("", 1, "", 1).met is None


def test_the_runner_shows_a_missed_target_and_goes_on_after_a_broken_script(
    tmp_path, monkeypatch, capsys
):
    (tmp_path / "a_broken.py").write_text("def measure():\n    raise KeyError('as asked')")
    (tmp_path / "a_helper.py").write_text("raise KeyError('not a benchmark')")
    (tmp_path / "a_slow.py").write_text(
        "from harness import Measurement\n"
        "def measure():\n    yield Measurement.speedup('ours', 2, 'theirs', 3, at_least=5)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(run_all, "__file__", str(tmp_path / "run_all.py"))
    for name in run_all.THREAD_VARIABLES:
        monkeypatch.setenv(name, "1")
    assert run_all.main([]) == 1
    out = " ".join(capsys.readouterr().out.split())
    assert "ours 2.00 s theirs 3.00 s 1.50× as fast at least 5 NO" in out
    assert out.endswith("Targets met: 0 of 1. Did not run to the end: a_broken.")
    with pytest.raises(SystemExit):
        run_all.main(["a_helper"])
