"""How long `labelnoise --help` takes, beside a Python that only imports numpy."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from harness import Measurement, time_in_turns


def python(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def measure() -> Iterator[Measurement]:
    ours, theirs = time_in_turns(
        partial(python, "-m", "labelnoise", "--help"),
        partial(python, "-c", "import numpy"),
        repeats=10,
    )
    yield Measurement.cost("labelnoise --help", ours, "importing numpy", theirs, at_most=3)
