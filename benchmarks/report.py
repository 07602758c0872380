"""How long `labelnoise verify` takes from nothing, beside the last release in the same run.

The release is unpacked from this clone's history. Each side runs once, on all the cores, in a new
process with an empty cache and an empty folder, and draws its report. Wall time is what a user
waits, but other programs lengthen it, so the load is shown with it.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import Measurement, cpu_seconds

RELEASE = "b465d8a"
ROOT = Path(__file__).parents[1]


def timed_report(source: Path) -> tuple[float, float, float]:
    """The processor seconds, wall seconds and the page's megabytes, for the code in `source`."""
    with TemporaryDirectory() as folder:
        environment = os.environ | {"PYTHONPATH": str(source), "LABELNOISE_CACHE": folder}
        command = (sys.executable, "-m", "labelnoise", "verify", "--out", "report")
        cpu_before, before = cpu_seconds(), time.perf_counter()
        subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
        seconds = cpu_seconds() - cpu_before, time.perf_counter() - before
        return *seconds, Path(folder, "report/report.html").stat().st_size / 1e6


def measure() -> Iterator[Measurement]:
    with TemporaryDirectory() as release:
        archive = subprocess.check_output(("git", "archive", RELEASE), cwd=ROOT)
        subprocess.run(("tar", "-x", "-C", release), input=archive, check=True)
        their_cpu, their_wall, their_size = timed_report(Path(release))
    our_cpu, our_wall, our_size = timed_report(ROOT)
    peer = f"release {RELEASE}"
    yield Measurement.speedup("The report, processor time", our_cpu, peer, their_cpu)
    yield Measurement.speedup("The report, wall time", our_wall, peer, their_wall, at_least=1.5)
    yield Measurement(f"The page, where the release's is {their_size:.1f} MB", our_size, "MB")
    yield Measurement(f"Load on the {os.cpu_count()} cores", os.getloadavg()[1], "processes")
