"""Figures of a study that runs one table under many protocols."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from labelnoise.core.plots import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    VERMILION,
    Plot,
    legend_below,
    panels,
    short_label,
)
from labelnoise.experiments.suites.results import Estimate, ProtocolResult, Sensitivity

_SELECTIONS = {
    "noisy": "Chosen on noisy validation labels",
    "clean": "On clean validation labels",
    "test": "On test labels",
}
_UNTUNED = {"none": "All tuned", "Normal": "Normal untuned", "baselines": "Baselines untuned"}
_RULES = {
    "constant": {"label": "LightGBM with a constant Hessian", "color": ORANGE, "marker": "s"},
    "newton": {"label": "With the exact Hessian", "color": BLUE, "marker": "o"},
}
_APART = 0.16


def sensitivity_plots(study: Sensitivity) -> Iterator[Plot]:
    yield _distances(study)
    yield _rows(study)


def _distances(study: Sensitivity) -> Plot:
    known = set(map(_line, study.protocols))
    lines = sorted(known, key=lambda line: (list(_UNTUNED).index(line[0]), line[1]))
    figure, grid = panels(1, len(_SELECTIONS), 1.3 + 0.4 * len(lines), sharex=True, sharey=True)
    for axes, (selection, title) in zip(grid[0], _SELECTIONS.items(), strict=True):
        shown = [each for each in study.protocols if each.levels["selection"] == selection]
        for shift, (rule, style) in zip((-_APART, _APART), _RULES.items(), strict=True):
            own = [each for each in shown if each.levels["boosting"] == rule]
            heights = [lines.index(_line(each)) + shift for each in own]
            _points(axes, [each.distance for each in own], heights, **style)
            chance = [each.by_chance for each in own]
            axes.plot(chance, heights, "|", color=GREY, label="Expected from three trials alone")
        axes.set(title=title, xlabel="Distance from Table 3, points")
    grid[0, 0].set_yticks(range(len(lines)), [f"{_UNTUNED[u]}, {letters}" for u, letters in lines])
    grid[0, 0].set(ylim=(len(lines) - 0.5, -0.5), xlim=(0, None))
    legend_below(figure, 3)
    caption = (
        f"Each protocol's root mean square distance from {study.cells} published accuracies, with "
        "its 95% interval. ACGT and one-hot are the encodings of Splice."
    )
    return Plot("protocols", figure, caption)


def _line(protocol: ProtocolResult) -> tuple[str, str]:
    return protocol.levels["untuned"], protocol.levels["letters"]


def _rows(study: Sensitivity) -> Plot:
    methods = sorted(study.published, key=lambda method: -study.published[method])
    heights = np.arange(len(methods))
    figure, ((axes,),) = panels(1, 1, 1.3 + 0.3 * len(methods))
    for protocol, shift, style in (
        (study.protocols[study.ours], -_APART, {"label": "Our protocol", "color": BLUE}),
        (study.protocols[0], _APART, {"label": "The closest protocol", "color": GREEN}),
    ):
        means = [protocol.means[method] for method in methods]
        _points(axes, means, heights + shift, marker="o" if shift < 0 else "D", **style)
    printed = [study.published[method] for method in methods]
    axes.plot(printed, heights, "x", color=VERMILION, markersize=7, zorder=3, label="Published")
    axes.set_yticks(heights, list(map(short_label, methods)))
    axes.set(ylim=(len(methods) - 0.5, -0.5), xlabel="Accuracy, %")
    legend_below(figure, 3)
    caption = "Each method's mean over the data sets and noises, with its 95% interval."
    return Plot("closest-protocol", figure, caption)


def _points(axes: Any, estimates: Sequence[Estimate], heights: Any, **style: Any) -> None:
    mean, low, high = np.array([(e.mean, e.low, e.high) for e in estimates], float).reshape(-1, 3).T
    sides = np.nan_to_num([mean - low, high - mean])
    axes.errorbar(mean, heights, xerr=sides, linestyle="none", elinewidth=1, **style)
