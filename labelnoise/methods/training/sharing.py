"""Several runs at once on one GPU, each with a thread and a CUDA stream of its own.

One network's kernels are often too small to fill a GPU, and those of separate processes cannot
overlap. The threads take turns in Python, and a run gives up its turn only while it waits. So
torch's global state is never changed by two at once.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, nullcontext
from typing import TypeVar

import torch

Result = TypeVar("Result")


class _StoppedError(BaseException):
    """Ends the other runs, after Ctrl-C or when one has raised an error."""


class _Turns:
    """A lock that goes to whoever has waited longest."""

    def __init__(self, runs: int, device: torch.device) -> None:
        self.runs, self.device, self.stopped = runs, device, False
        self._queue: deque[threading.Thread] = deque()
        self._moved = threading.Condition()

    def take(self) -> None:
        with self._moved:
            self._queue.append(mine := threading.current_thread())
            self._moved.wait_for(lambda: self._queue[0] is mine)
        if self.stopped:
            raise _StoppedError

    def give_up(self) -> None:
        with self._moved:
            self._queue.popleft()
            self._moved.notify_all()


class _ThisThread(threading.local):
    turns: _Turns | None = None
    queued: deque[torch.cuda.Event]


_here = _ThisThread()


def together(runs: Sequence[Callable[[], Result]], device: torch.device) -> list[Result]:
    """Each run's result. No step of theirs may draw from torch's random state, which they share."""
    turns, gpus = _Turns(len(runs), device), [device] * (device.type == "cuda")

    def in_turn(run: Callable[[], Result]) -> Result:
        _here.turns, _here.queued = turns, deque()
        try:
            turns.take()
            # Graphs are recorded on streams of the default priority, so none is ever one of these.
            with torch.cuda.stream(torch.cuda.Stream(device, -1)) if gpus else nullcontext():
                return run()
        finally:
            turns.give_up()

    if gpus:
        torch.cuda.synchronize(device)
    with torch.random.fork_rng(gpus), ThreadPoolExecutor(len(runs)) as threads:
        try:
            started = [threads.submit(in_turn, run) for run in runs]
            for ended in as_completed(started):
                ended.result()
        finally:
            turns.stopped = True
    return [each.result() for each in started]


def runs_at_once() -> int:
    """How many runs began together with this thread's, which is one of them."""
    return _here.turns.runs if _here.turns else 1


def processor_time() -> float:
    """A clock of the processor time that this thread's run has used."""
    return time.thread_time() if _here.turns else time.process_time()


@contextmanager
def out_of_turn() -> Iterator[None]:
    """Let the other runs go on during a block that touches no global state."""
    if not (turns := _here.turns):
        yield
        return
    turns.give_up()
    try:
        yield
    finally:
        turns.take()


def wait_for_gpu(ahead: int = 0) -> None:
    """Let the other runs go on, until the GPU has done what was queued `ahead` calls ago."""
    if not _here.turns:
        return
    if _here.turns.device.type == "cuda":
        _here.queued.append(event := torch.cuda.Event(blocking=True))
        event.record()
    with out_of_turn():
        while len(_here.queued) > ahead:
            _here.queued.popleft().synchronize()
