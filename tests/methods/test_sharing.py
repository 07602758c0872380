import time

import pytest
import torch

from labelnoise.methods.training.sharing import runs_at_once, together, wait_for_gpu

CPU = torch.device("cpu")


def test_runs_change_over_only_where_they_wait():
    log = []

    def run(name):
        while not any(other != name for other, _ in log) and len(log) < 1000:
            log.extend([(name, "begins"), (name, "ends")])
            time.sleep(0.001)
            wait_for_gpu()
        for _ in range(5):
            log.append((name, "begins"))
            time.sleep(0.002)
            log.append((name, "ends"))
            wait_for_gpu()
        return name, runs_at_once()

    assert together([lambda: run("a"), lambda: run("b")], CPU) == [("a", 2), ("b", 2)]
    assert [event for _, event in log] == ["begins", "ends"] * (len(log) // 2)
    assert len({name for name, _ in log[-8:]}) == 2
    assert runs_at_once() == 1


def test_an_error_in_one_run_stops_the_others():
    def endless():
        while True:
            wait_for_gpu()

    def failing():
        raise OSError("The disk is full.")

    with pytest.raises(OSError, match="disk is full"):
        together([endless, failing], CPU)


def test_the_callers_random_state_is_kept():
    before = torch.get_rng_state()
    together([lambda: torch.manual_seed(1), lambda: torch.rand(3)], CPU)
    assert torch.equal(torch.get_rng_state(), before)
