"""Which figures a suite's result gets."""

from collections.abc import Callable, Iterator
from itertools import islice

from labelnoise.core.plots import Plot
from labelnoise.experiments.suites.results import SuiteResult
from labelnoise.figures import comparison
from labelnoise.figures.curves import curves, escape_times
from labelnoise.paper_checks.forward_correction.figures.runs import never_memorized
from labelnoise.paper_checks.ndx.figures.protocols import sensitivity_plots

MAX_CURVE_FIGURES = 12

_VIEWS: dict[str, Callable[[SuiteResult], Plot]] = {
    "noise": comparison.by_noise,
    "warm-up": comparison.by_warm_up,
}


def suite_plots(result: SuiteResult) -> dict[str, Iterator[Plot]]:
    study = sensitivity_plots(result.sensitivity) if result.sensitivity else iter(())
    return {
        "protocols": study,
        "comparison": comparison_plots(result),
        "curves": curve_plots(result),
    }


def comparison_plots(result: SuiteResult) -> Iterator[Plot]:
    if all(row.mean is None for row in result.rows):
        return
    if result.view == "shares":
        yield comparison.shares(result)
        return
    yield from never_memorized(result.theory)
    if result.choices:
        yield comparison.choices(result.choices)
    if result.view in _VIEWS:
        yield _VIEWS[result.view](result)
    elif len(result.rows) > 1 or not result.rows[0].curves:
        yield comparison.accuracies(result)
    yield from comparison.differences(result)
    yield from comparison.by_label_count(result)


def curve_plots(result: SuiteResult) -> Iterator[Plot]:
    recorded = ([row for row in rows if row.curves] for rows in result.places.values())
    for rows in islice(filter(None, recorded), MAX_CURVE_FIGURES):
        yield curves(rows, result.references)
    for judged in result.theory:
        place = judged.dataset, judged.noise
        if judged.escapes:
            configs = (row.config for row in result.places.get(place, ()) if row.config)
            yield escape_times(place, judged.escapes, next(configs, {}).get("margin_epoch", 0))
