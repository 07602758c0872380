"""Which figures the report on the claims gets: its studies', its stored suites', and its first."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from labelnoise.experiments.suites.results import SuiteResult
from labelnoise.figures import comparison, dynamics, ndx, regimes
from labelnoise.figures.curves import rise_and_collapse
from labelnoise.figures.style import Plot
from labelnoise.figures.suite import curve_plots
from labelnoise.paper_checks.results import Verification

_STUDY_PLOTS: dict[str, Callable[[Any], Iterable[Plot]]] = {
    "simplex": lambda study: [dynamics.simplex(study)],
    "escape": lambda study: [dynamics.escape(study)],
    "gain_loss": lambda study: [regimes.gain_loss(study)],
    "noise_rates": lambda study: [regimes.noise_rates(study)],
    "bridge": lambda study: [regimes.bridge(study)],
    "digits": curve_plots,
    "ndx_loss": lambda study: [ndx.loss(study)],
    "ndx_calibration": lambda study: [ndx.calibration(study)],
    "ndx_bias": lambda study: [ndx.bias(study)],
    "ndx_premise": lambda study: [ndx.leads("ndx-premise", study)],
    "ndx_classes": lambda study: [ndx.leads("ndx-classes", study)],
}


def verification_plots(results: Verification) -> dict[str, Iterable[Plot]]:
    """By the name of the study or suite, and under "first_screen"."""
    studies, suites = results.studies.by_name, results.suites
    plots = {name: _STUDY_PLOTS[name](studies[name]) for name in studies if name in _STUDY_PLOTS}
    plots |= {name: _stored_suite(name, result) for name, result in suites.items()}
    if digits := results.studies.digits:
        runs = {"Handwritten digits": digits}
        if "fc-collapse" in suites:
            runs = {"CIFAR-10, reduced": suites["fc-collapse"]} | runs
        plots["first_screen"] = [rise_and_collapse(runs)]
    return plots


def _stored_suite(name: str, result: SuiteResult) -> Iterator[Plot]:
    """Its most telling figures. `labelnoise figures` draws the rest."""
    if result.theory:
        plots = list(curve_plots(result))
    else:
        plots = list(comparison.differences(result)) if result.findings else []
    for plot in plots or [comparison.accuracies(result)]:
        yield replace(plot, name=f"{name}-{plot.name}")
