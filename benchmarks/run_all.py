"""Run each benchmark here in a process of its own, and print its results beside their targets."""

import argparse
import importlib
import os
import re
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from harness import Measurement
from labelnoise.cli.output import print_table
from labelnoise.core.provenance import provenance

HEADER = ("What", "Ours", "Peer", "Peer's", "Result", "Target", "Met", "Peak memory")
THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def benchmark_names() -> list[str]:
    """Found without importing them, since a child's peak memory can start from its parent's."""
    scripts = sorted(Path(__file__).parent.glob("*.py"))
    return [path.stem for path in scripts if re.search(rb"(?m)^def measure\(", path.read_bytes())]


def collect(name: str) -> list[Measurement]:
    return list(importlib.import_module(name).measure())


def row(measurement: Measurement) -> list[str]:
    bounds = {"at least": measurement.at_least, "at most": measurement.at_most}
    space = "" if measurement.unit.startswith(("×", "%")) else " "
    return [
        measurement.what,
        shown_seconds(measurement.our_seconds),
        measurement.peer or "",
        shown_seconds(measurement.peer_seconds),
        f"{rounded(measurement.result)}{space}{measurement.unit}",
        ", ".join(f"{word} {bound:g}" for word, bound in bounds.items() if bound is not None),
        {True: "yes", False: "NO", None: ""}[measurement.met],
        f"{measurement.peak_megabytes:,.0f} MB",
    ]


def rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"


def shown_seconds(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{rounded(seconds)} s" if seconds >= 1 else f"{rounded(1000 * seconds)} ms"


def main(arguments: list[str] | None = None) -> int:
    """The exit status is 1 if a benchmark broke. A missed target is a result like any other."""
    known = benchmark_names()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(known)}")
    names = parser.parse_args(arguments).names or known
    if unknown := set(names) - set(known):
        parser.error(f"there is no benchmark {min(unknown)!r}. Use any of {', '.join(known)}.")
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    print(f"Processor time on one thread of: {provenance()['hardware']['processor']}\n")
    measured, broken = [], []
    for name in names:
        print(f"{name}:", flush=True)
        try:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                measurements = process.submit(collect, name).result()
        except Exception:
            traceback.print_exc()
            broken.append(name)
        else:
            print_table(HEADER, map(row, measurements))
            measured += measurements
    verdicts = [each.met for each in measured if each.met is not None]
    print(f"Targets met: {sum(verdicts)} of {len(verdicts)}.")
    if broken:
        print(f"Did not run to the end: {', '.join(broken)}.")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
