"""The one runner: a suite's cells become jobs, and their results become trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from labelnoise.experiments.execution.jobs import Job, JobOutcome, run_jobs
from labelnoise.experiments.execution.options import Execution
from labelnoise.experiments.run_records import Run
from labelnoise.experiments.suites.results import SuiteResult
from labelnoise.experiments.suites.suite import Cell, Suite
from labelnoise.experiments.suites.summaries import summarize
from labelnoise.experiments.suites.trials import Trial, Trials

_WORST_FIRST = ("no data", "failed", "unfinished")


@dataclass(frozen=True)
class CellOutcomes:
    """A cell's jobs and how each ended, by seed."""

    cell: Cell
    by_seed: Mapping[int, Sequence[tuple[Job, JobOutcome]]]

    @property
    def outcomes(self) -> list[JobOutcome]:
        return [outcome for ended in self.by_seed.values() for _, outcome in ended]

    def trials(self) -> Trials:
        finished = [
            self.cell.trial(seed, [outcome.result for _, outcome in ended])
            for seed, ended in self.by_seed.items()
            if all(outcome.status == "finished" for _, outcome in ended)
        ]
        missing = [outcome for outcome in self.outcomes if outcome.status != "finished"]
        worst = min(missing, key=lambda each: _WORST_FIRST.index(each.status), default=None)
        return Trials(
            *self.cell.key,
            finished,
            worst.status if worst else "finished",
            worst.problem if worst else None,
            getattr(self.cell, "preset", None),
            sum(outcome.cpu_seconds for outcome in self.outcomes) / len(self.by_seed),
            self._cut_short() if worst and worst.status == "unfinished" else (),
        )

    def _cut_short(self) -> list[Trial]:
        """The seeds that reached one epoch, which is chosen to keep the most training."""
        runs = {
            seed: run
            for seed, ((_, outcome), *other_candidates) in self.by_seed.items()
            if isinstance(run := outcome.result or outcome.so_far, Run) and not other_candidates
        }
        lengths = [len(run.history) for run in runs.values()]
        epoch = max(lengths, key=lambda at: at * sum(n >= at for n in lengths), default=0)
        return [
            self.cell.trial(seed, [run.until(epoch)])
            for seed, run in runs.items()
            if len(run.history) >= epoch
        ]


def run_cells(cells: Sequence[Cell], folder: Path, execution: Execution) -> list[CellOutcomes]:
    """Run the jobs that `folder` does not hold yet."""
    plans = [{seed: cell.jobs(seed) for seed in cell.seeds} for cell in cells]
    if not execution.scheduler:  # A cluster's workers may have files that this machine lacks.
        for cell in cells:
            cell.check_here()
    every_job = [job for plan in plans for jobs in plan.values() for job in jobs]
    outcomes = iter(run_jobs(every_job, folder, execution))
    return [
        CellOutcomes(cell, {s: [(job, next(outcomes)) for job in jobs] for s, jobs in plan.items()})
        for cell, plan in zip(cells, plans, strict=True)
    ]


def run_suite(suite: Suite, folder: Path, execution: Execution) -> SuiteResult:
    """Run or resume the suite, with its jobs under `folder`. If none can run, that is an error."""
    ran = run_cells(suite.cells, folder, execution)
    outcomes = [outcome for each in ran for outcome in each.outcomes]
    if all(outcome.status in ("failed", "no data") for outcome in outcomes):
        raise ValueError(outcomes[0].problem)
    return summarize(suite, [each.trials() for each in ran], suite.cells[0].seeds[0])
