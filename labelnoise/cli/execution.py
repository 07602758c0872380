"""The options that say where, and for how long, a command runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labelnoise.cli.output import progress_bars

if TYPE_CHECKING:
    from labelnoise.experiments.execution.options import Execution

DataDir = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where to look for data sets first.")
]
Download = Annotated[
    bool, typer.Option("--download", help="Download a missing data set, and check its checksum.")
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")]
Compile = Annotated[
    bool | None,
    typer.Option(
        "--compile/--no-compile",
        help="Use torch.compile and CUDA graphs, where they work. By default, only on a GPU.",
    ),
]
MaxMinutes = Annotated[
    float | None, typer.Option(min=0, help="Pause after the epoch in which this time runs out.")
]
Workers = Annotated[
    int | None,
    typer.Option(
        min=1,
        metavar="N",
        help="Local processes. By default, one for each core, or for each GPU.",
    ),
]
RunsPerGpu = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=16,
        metavar="N",
        help="How many runs share a GPU. By default, up to three if its memory allows.",
    ),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler, as in tcp://HOST:8786."),
]


@contextmanager
def executing(
    data_dir: Path | None,
    download: bool,
    device: str,
    compile: bool | None,
    minutes: float | None,
    workers: int | None = 1,
    scheduler: str | None = None,
    runs_per_gpu: int | None = None,
) -> Iterator["Execution"]:
    from labelnoise.datasets.folders import DataFolders
    from labelnoise.experiments.execution.options import Execution, deadline_after

    if scheduler is not None and not scheduler.strip():
        raise ValueError("--scheduler is empty. Give an address, as in tcp://HOST:8786.")
    if scheduler and workers not in (None, 1):
        raise ValueError(
            f"--workers {workers} counts local processes, but --scheduler uses the cluster's "
            "workers. Give only one of the two."
        )
    # A cluster's workers may have a folder that this machine lacks.
    if data_dir and not data_dir.expanduser().is_dir() and not (download or scheduler):
        raise ValueError(f"--data-dir {data_dir} is not a folder. Check the path.")
    # transformers would list an encoder's unused classifier weights on every load.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    deadline = deadline_after(minutes)
    with progress_bars() as progress:
        folders = DataFolders(data_dir, download)
        yield Execution(
            folders, device, compile, deadline, progress, workers, scheduler, runs_per_gpu
        )
