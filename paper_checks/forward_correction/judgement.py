"""A suite's runs without correction and with it, against the overfitted theorem."""

from collections.abc import Sequence
from itertools import groupby

from labelnoise.experiments.run_records import Run
from labelnoise.experiments.suites.results import AgainstTheory
from labelnoise.experiments.suites.suite import Judgement, Suite
from labelnoise.experiments.suites.trials import Trials
from labelnoise.paper_checks.forward_correction import empirical
from labelnoise.paper_checks.forward_correction.escapes import Escapes


def against_the_theorem(suite: Suite, cells: Sequence[Trials]) -> Judgement:
    """For runs that can fit their labels."""
    places = groupby(cells, key=lambda cell: cell.key[:2])
    judged = (_at_one_place(list(group)) for _, group in places)
    return Judgement(theory=[each for each in judged if each.findings])


def _at_one_place(cells: list[Trials]) -> AgainstTheory:
    runs = {
        cell.method: cell.runs
        for cell in cells
        if cell.runs and cell.method in ("none", "forward")
        if (record := cell.runs[0].record).predictions and record.loss_floor is not None
        if (record.config["method"], record.config["transition"]) == (cell.method, "true")
    }
    findings = [
        finding
        for method, each in runs.items()
        for finding in empirical.judge_training_set(method, each)
    ]
    escapes = Escapes.of(runs.get("forward", []))
    if "forward" in runs:
        findings += empirical.judge_contested(runs["forward"])
    if len(runs) == 2 and all(paired := _paired(runs["none"], runs["forward"])):
        findings += empirical.judge_test_set(*paired)
    if escapes:
        findings += escapes.findings()
    summary = escapes.summary() if escapes else None
    dataset, noise, _ = cells[0].key
    return AgainstTheory(dataset=dataset, noise=noise, findings=findings).with_own(escapes=summary)


def _paired(first: list[Run], second: list[Run]) -> tuple[list[Run], list[Run]]:
    """The seeds that both methods have, as far as both got. Only runs cut short differ in these."""
    epoch = min(len(run.history) for run in first + second)
    first_seeds, second_seeds = (
        {run.record.config["seed"]: run.until(epoch) for run in runs} for runs in (first, second)
    )
    common = sorted(first_seeds.keys() & second_seeds.keys())
    return [first_seeds[seed] for seed in common], [second_seeds[seed] for seed in common]
