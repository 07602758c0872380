"""How long work tells its caller where it stands, and the bars that show it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str, int, int], None]
"""Called with the task's name, the steps done, and the steps in all."""


def silent(task: str, done: int, total: int) -> None:
    """The default `Progress`, which shows nothing."""


@contextmanager
def progress_bars(shown: bool | None = None) -> Iterator[Progress]:
    """A bar for each task on standard error. By default they show only on a terminal."""
    from tqdm import tqdm

    bars: dict[str, tqdm] = {}

    def update(task: str, done: int, total: int) -> None:
        if task not in bars:
            hidden = None if shown is None else not shown
            bars[task] = tqdm(desc=task, initial=done, total=total, leave=False, disable=hidden)
        bars[task].update(done - bars[task].n)
        if done >= total:
            bars.pop(task).close()

    try:
        yield update
    finally:
        for bar in bars.values():
            bar.close()
