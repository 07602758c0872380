"""How the paper's tables depend on their protocol, and which settings a search chooses."""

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
from labelnoise.experiments.suites.results import Estimate, SuiteResult, describe, shown
from labelnoise.paper_checks.ndx.results import (
    Choices,
    ProtocolResult,
    Sensitivity,
    choices_of,
    sensitivity_of,
)
from labelnoise.paper_checks.paper import Section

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


def sections(result: SuiteResult) -> Iterator[Section]:
    if study := sensitivity_of(result):
        yield _closest_protocol(study)
    if table := choices_of(result):
        yield Section(map(choices, [table]))


def _closest_protocol(study: Sensitivity) -> Section:
    ours, closest = study.protocols[study.ours], study.protocols[0]
    lead = [
        f"{name} protocol ({describe(each.levels)}) is {shown(each.distance)} points from the "
        "published cells."
        for name, each in (("Our", ours), ("The closest", closest))
    ]
    lead.append(
        "If the published numbers were three trials of that protocol, each on its own split, about "
        f"{closest.by_chance:.1f} would remain. The rows' accuracies are under our protocol."
    )
    tables = {
        "Ours, each single change to it, and the closest": [
            ours,
            *study.one_step_from_ours,
            closest,
        ],
        f"All {len(study.protocols)} protocols": study.protocols,
    }
    return Section(
        (draw(study) for draw in (_distances, _rows)),
        "Which protocol comes closest",
        lead,
        {caption: _table(study, listed) for caption, listed in tables.items()},
        "Selection names the labels that choose a candidate: noisy or clean validation labels, or "
        "the test labels. An untuned method has the learning rate 0.01 alone. Distance is the root "
        f"mean square gap over {study.cells} cells, less the scatter of our own means. Its 95% "
        "interval is a jackknife over our trials, uncorrected for the number of protocols.",
    )


def _table(study: Sensitivity, protocols: Sequence[ProtocolResult]) -> list[list[str]]:
    methods = [name for name in ("Normal", "NDX (NN)", "NDX (GBM)") if name in study.published]
    header = ["Selection", "Untuned", "Splice", "Boosting", "Distance", "Behind the closest"]
    rows = [
        [
            *each.levels.values(),
            shown(each.distance),
            "" if each is study.protocols[0] else shown(each.behind, "+.1f"),
            *(shown(each.means[method]).partition(" ")[0] for method in methods),
        ]
        for each in protocols
    ]
    published = [f"{study.published[method]:.1f}" for method in methods]
    return [header + methods, *rows, ["Published", *[""] * (len(header) - 1), *published]]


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


def choices(table: Choices) -> Plot:
    lambdas = list(dict.fromkeys(pair.lam for pair in table.pairs))
    betas = list(dict.fromkeys(pair.beta for pair in table.pairs))
    figure, grid = panels(1, 2, 3.6)
    titles = {
        "count": f"Ours, of {table.runs} runs",
        "published": f"Published, of {table.published_runs}",
    }
    for axes, (key, title) in zip(grid[0], titles.items(), strict=True):
        counts = np.zeros((len(lambdas), len(betas)))
        for pair in table.pairs:
            if count := getattr(pair, key):
                down, across = lambdas.index(pair.lam), betas.index(pair.beta)
                counts[down, across] = count
                axes.text(across, down, count, ha="center", va="center")
        axes.imshow(counts, cmap="Blues", vmin=0, vmax=2 * max(counts.max(), 1), aspect="auto")
        axes.set_xticks(range(len(betas)), [f"{beta:g}" for beta in betas])
        axes.set_yticks(range(len(lambdas)), [f"{lam:g}" for lam in lambdas])
        axes.set(title=title, xlabel="β", ylabel="λ")
        axes.grid(False)
    return Plot(
        "choices", figure, "How often each pair was chosen. The paper lists only its most frequent."
    )
