"""How `labelnoise diagnose` grows with the file. At ten times the size, linear growth gives 10.

Each size runs in a process of its own, after a tiny file has loaded the libraries. Time and memory
are counted from there, for reading a CSV file and diagnosing it. The report's figures take a few
seconds at any size, which would hide the growth, so only the runs at 1,000 classes draw them.
"""

import contextlib
import io
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from harness import Measurement, cpu_seconds, peak_megabytes

# Sorting adds a logarithm, and the processor's caches help the smaller size.
MOST_GROWTH = 15

Work = Callable[[str, Path], None]


def write(kind: str, rows: int, classes: int, path: Path) -> None:
    import numpy as np
    import pyarrow
    from pyarrow import csv
    from scipy.special import softmax

    from labelnoise import corrupt
    from labelnoise.theory.transition import symmetric_matrix

    rng = np.random.default_rng(0)
    clean, T = np.arange(rows) % classes, symmetric_matrix(classes, 0.2)
    if kind == "matrix":
        columns = dict(enumerate(rng.multinomial(10_000, T).T))
    elif kind == "votes":
        columns = {f"annotator{i}": corrupt(clean, T, rng) for i in range(3)}
    else:
        x = rng.standard_normal((rows, classes))
        x[np.arange(rows), clean] += 4
        values = softmax(4 * x, axis=1) if kind == "predictions" else x
        columns = {f"p_{k}": column for k, column in enumerate(values.round(8).T)}
        columns["label"] = corrupt(clean, T, rng)
    csv.write_csv(pyarrow.table({str(name): each for name, each in columns.items()}), path)


def diagnose(kind: str, path: Path) -> None:
    import labelnoise
    from labelnoise.tables.files import Hints, read_table

    label = ["label"] if kind in ("table", "predictions") else []
    table = read_table(path, Hints(*label, square=kind == "matrix", names=kind == "votes"), [])
    getattr(labelnoise, f"diagnose_{kind}")(table, *label)


def report(kind: str, path: Path) -> None:
    from labelnoise.cli import app

    label = ["--label", "label"] if kind == "predictions" else []
    arguments = ["diagnose", kind, str(path), *label, "--out", str(path.parent / "out")]
    with contextlib.redirect_stdout(io.StringIO()):
        app(arguments, standalone_mode=False)


def seconds_and_megabytes(work: Work, kind: str, tiny: Path, path: Path) -> tuple[float, float]:
    diagnose(kind, tiny)
    seconds, megabytes = cpu_seconds(), peak_megabytes()
    work(kind, path)
    return cpu_seconds() - seconds, peak_megabytes() - megabytes


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def cost(kind: str, rows: int, classes: int, work: Work = diagnose) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        tiny, path = Path(folder, "tiny.csv"), Path(folder, "large.csv")
        apart(write, kind, 100, 3, tiny)
        apart(write, kind, rows, classes, path)
        return apart(seconds_and_megabytes, work, kind, tiny, path)


def measure() -> Iterator[Measurement]:
    for kind, rows in (("predictions", 100_000), ("votes", 100_000), ("table", 10_000)):
        usual, large = cost(kind, rows, 10), cost(kind, 10 * rows, 10)
        what = f"{kind}, {10 * rows:,} rows of 10 classes"
        yield Measurement.cost(what, large[0], f"{rows:,} rows", usual[0], at_most=MOST_GROWTH)
        what += f", memory ({large[1]:,.0f} MB against {usual[1]:,.0f})"
        yield Measurement(what, large[1] / max(usual[1], 1), "× as much", at_most=MOST_GROWTH)
    for kind in ("matrix", "predictions"):
        seconds, megabytes = cost(kind, 20_000, 1000, report)
        rows = "" if kind == "matrix" else "20,000 rows of "
        yield Measurement(f"{kind}, {rows}1,000 classes", megabytes, "MB", our_seconds=seconds)
