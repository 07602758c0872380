"""Cells of a results table, each repeated over seeds and searched on noisy validation labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from labelnoise.experiments.datasets.download import MissingDataError
from labelnoise.experiments.presets import OURS, USER, Settings, resolve
from labelnoise.experiments.runs import Execution, Run, is_finished, train
from labelnoise.methods.training import DivergedError


@dataclass(frozen=True)
class Cell:
    """One row of a results table.

    With `candidates`, every seed trains each of them, and keeps the one whose last validation loss
    is lowest. That loss is on held-out noisy labels, so no clean label affects the choice.
    """

    dataset: str
    noise: str
    method: str
    settings: Settings
    preset: str | None = None
    candidates: Sequence[Settings] = ({},)
    published: float | None = None


@dataclass
class CellRuns:
    """The finished run of each seed. If some are missing, `status` and `problem` say why."""

    cell: Cell
    runs: list[Run] = field(default_factory=list)
    status: str = "finished"
    problem: str | None = None


def run_cell(
    cell: Cell, seeds: range, changes: Settings, folder: Path, execution: Execution
) -> CellRuns:
    """Run or resume a cell's seeds. `changes` are the user's settings, laid over the cell's."""
    result = CellRuns(cell)
    try:
        for seed in seeds:
            runs = [
                _run(cell, each | {"seed": seed}, changes, folder, execution)
                for each in cell.candidates
            ]
            finished = [run for run in runs if run and run.finished]
            if len(finished) < len(runs):
                return CellRuns(
                    cell, result.runs, "unfinished", "Time ran out. Run again to go on."
                )
            result.runs.append(
                min(finished, key=lambda run: run.history[-1].get("validation_loss", 0))
            )
    except DivergedError as error:
        return CellRuns(cell, result.runs, "failed", str(error.__cause__ or error))
    except MissingDataError as error:
        return CellRuns(cell, result.runs, "no data", str(error))
    return result


def _run(
    cell: Cell, chosen: Settings, changes: Settings, folder: Path, execution: Execution
) -> Run | None:
    config, origins = resolve(cell.settings | chosen | changes, cell.preset)
    origins |= {
        name: OURS for name, origin in origins.items() if origin == USER and name not in changes
    }
    label = re.sub(r"[^\w.]+", "-", f"{cell.dataset} {cell.noise} {cell.method}").strip("-")
    run_folder = folder / f"{label}-seed{config.seed}-{config.digest}"
    if execution.out_of_time and not is_finished(run_folder):
        return None
    return train(config, run_folder, execution, origins)
