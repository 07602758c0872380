"""Which figures the report on the claims gets: its studies', its stored suites', and its first."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from labelnoise.core.plots import Plot
from labelnoise.experiments.suites.results import SuiteResult
from labelnoise.figures import comparison
from labelnoise.figures.curves import rise_and_collapse
from labelnoise.figures.suite import curve_plots
from labelnoise.paper_checks.forward_correction.figures import dynamics, regimes
from labelnoise.paper_checks.ndx.figures import loss as ndx
from labelnoise.paper_checks.results import Verification

FIRST_SCREEN = {
    "fc-120": "PreActResNet-18, CIFAR-10",
    "fc-narrow": "Narrowed ResNet, reduced CIFAR-10",
}
"""The stored suites in the report's first figure, with their panels' titles."""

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


@dataclass(frozen=True)
class _Later:
    """Plots that are drawn when they are asked for. Unlike a generator, it can go to a worker."""

    draw: Callable[[], Iterable[Plot]]

    def __iter__(self) -> Iterator[Plot]:
        return iter(self.draw())


def verification_plots(results: Verification) -> dict[str, Iterable[Plot]]:
    """By the name of the study or suite, and under "first_screen"."""
    studies, suites = results.studies.by_name, results.suites
    plots: dict[str, Iterable[Plot]] = {
        name: _Later(partial(_stored_suite, name, result)) for name, result in suites.items()
    }
    for name in filter(_STUDY_PLOTS.__contains__, studies):
        plots[name] = _Later(partial(_STUDY_PLOTS[name], studies[name]))
    if digits := results.studies.digits:
        shown = {name: suites[name] for name in FIRST_SCREEN if name in suites}
        plots["first_screen"] = _Later(lambda: [first_figure(shown, digits)])
    return plots


def first_figure(
    suites: Mapping[str, SuiteResult], digits: SuiteResult, side_by_side: bool = False
) -> Plot:
    runs = {
        title + " (stand-in)" * suites[name].on_stand_in_data: suites[name]
        for name, title in FIRST_SCREEN.items()
        if name in suites
    }
    return rise_and_collapse(runs | {"MLP, digits": digits}, side_by_side)


def _stored_suite(name: str, result: SuiteResult) -> Iterator[Plot]:
    """Its most telling figures. `labelnoise figures` draws the rest."""
    if result.theory:
        plots = list(curve_plots(result))
    else:
        plots = list(comparison.differences(result)) if result.findings else []
    for plot in plots or [comparison.accuracies(result)]:
        yield replace(plot, name=f"{name}-{plot.name}")
