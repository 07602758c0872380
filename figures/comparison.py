"""Figures for a comparison of methods: accuracies, paired differences, and chosen settings."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from labelnoise.figures.comparison_tables import distinct
from labelnoise.figures.style import (
    BLUE,
    GREY,
    MARKERS,
    PALETTE,
    VERMILION,
    Plot,
    legend_below,
    panels,
)
from labelnoise.storage.documents import Document

_OURS = "Ours, with its 95% interval"


def comparison_plots(results: Document) -> dict[str, list[Plot]]:
    finished = [row for row in results["rows"] if row["status"] == "finished"]
    return {"suite": list(_VIEWS[results["view"]](results, finished)) if finished else []}


def _whiskers(intervals: list[Document]) -> tuple[list[float], list[list[float]]]:
    means = [each["mean"] for each in intervals]
    sides = [
        [0 if each[side] is None else abs(each[side] - each["mean"]) for each in intervals]
        for side in ("low", "high")
    ]
    return means, sides


def _forest(axes: Any, names: list[str], ours: Document, printed: Document) -> None:
    means, sides = _whiskers(list(ours.values()))
    places = [names.index(name) for name in ours]
    axes.errorbar(means, places, xerr=sides, fmt="o", color=BLUE, elinewidth=1, label=_OURS)
    if printed := {name: value for name, value in printed.items() if value is not None}:
        places = [names.index(name) for name in printed]
        cross = {"color": VERMILION, "markersize": 6, "zorder": 3}
        axes.plot(list(printed.values()), places, "x", label="Published", **cross)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)


def _table(results: Document, rows: list[Document]) -> Iterator[Plot]:
    overall = {each["method"]: each for each in results["overall"] if each["mean"] is not None}
    references = [method for method in results["references"] if method in overall]
    if references and len(overall) > 1:
        yield _differences(overall, references)
    datasets, noises, methods = (distinct(rows, key) for key in ("dataset", "noise", "method"))
    height = len(noises) * (0.8 + 0.18 * len(methods)) + 0.5
    figure, grid = panels(len(noises), len(datasets), height, sharey=True)
    for (down, across), axes in np.ndenumerate(grid):
        where = (datasets[across], noises[down])
        cell = {row["method"]: row for row in rows if (row["dataset"], row["noise"]) == where}
        _forest(axes, methods, cell, {method: row["published"] for method, row in cell.items()})
        axes.set_title("{}\n{}".format(*where))
        axes.tick_params(labelsize=8)
    legend_below(figure, 2)
    yield Plot("cells", figure, "Test accuracy in percent, for each data set and noise.")


def _differences(overall: dict[str, Document], references: list[str]) -> Plot:
    names = sorted(overall, key=lambda method: -overall[method]["mean"])
    figure, grid = panels(1, len(references), 1.3 + 0.24 * len(names), sharey=True)
    for axes, reference in zip(grid[0], references, strict=True):
        others, base = (
            [name for name in names if name != reference],
            overall[reference]["published"],
        )
        printed = {
            name: overall[name]["published"] - base
            for name in others
            if None not in (base, overall[name]["published"])
        }
        axes.axvline(0, color=GREY, linewidth=1)
        _forest(
            axes, names, {name: overall[name]["differences"][reference] for name in others}, printed
        )
        axes.set_xlabel(f"Points of accuracy above {reference}")
    legend_below(figure, 2)
    return Plot(
        "differences", figure, "Paired differences in test accuracy, averaged over the cells."
    )


def _curves(
    rows: list[Document], series: str, x_of: Callable[[Document], float], x_label: str
) -> Any:
    datasets, names = distinct(rows, "dataset"), distinct(rows, series)
    # The series stand a little apart, so that no interval hides another.
    offsets = (np.arange(len(names)) - (len(names) - 1) / 2) * np.ptp(list(map(x_of, rows))) / 80
    columns = min(len(datasets), 2)
    figure, grid = panels(
        math.ceil(len(datasets) / columns), columns, 0.6 + 3.2 * math.ceil(len(datasets) / columns)
    )
    for axes, dataset in zip(grid.flat, datasets, strict=False):
        for index, name in enumerate(names):
            line = sorted(
                (r for r in rows if (r["dataset"], r[series]) == (dataset, name)), key=x_of
            )
            style = {
                "color": PALETTE[index % len(PALETTE)],
                "marker": MARKERS[index % len(MARKERS)],
            }
            axes.errorbar(
                [x_of(row) + offsets[index] for row in line],
                *_whiskers(line),
                label=name,
                elinewidth=1,
                capsize=3,
                **style,
            )
        axes.set(title=dataset, xlabel=x_label, ylabel="Test accuracy, %")
    for axes in grid.flat[len(datasets) :]:
        axes.set_visible(False)
    legend_below(figure, 4)
    return figure


def _by_noise(results: Document, rows: list[Document]) -> Iterator[Plot]:
    figure = _curves(rows, "method", lambda row: 100 * row["noise_rate"], "Labels flipped, %")
    yield Plot("noise", figure, "Accuracy against the amount of noise, with 95% intervals.")


def _by_warm_up(results: Document, rows: list[Document]) -> Iterator[Plot]:
    figure = _curves(
        rows,
        "noise",
        lambda row: float(row["method"].split()[-1]),
        "Share of the epochs spent warming up",
    )
    yield Plot("warm-up", figure, "Accuracy against the warm-up, with 95% intervals.")


def _choices(results: Document, rows: list[Document]) -> Iterator[Plot]:
    table = results["choices"]
    lambdas, betas = (distinct(table["pairs"], key) for key in ("lam", "beta"))
    figure, grid = panels(1, 2, 3.6)
    sides = (
        ("count", f"Ours, of {table['runs']} runs"),
        ("published", f"Published, of {table['published_runs']}"),
    )
    for axes, (key, title) in zip(grid[0], sides, strict=True):
        counts = np.zeros((len(lambdas), len(betas)))
        for pair in table["pairs"]:
            if pair[key]:
                down, across = lambdas.index(pair["lam"]), betas.index(pair["beta"])
                counts[down, across] = pair[key]
                axes.text(across, down, pair[key], ha="center", va="center")
        axes.imshow(counts, cmap="Blues", vmin=0, vmax=2 * max(counts.max(), 1), aspect="auto")
        axes.set_xticks(range(len(betas)), [f"{beta:g}" for beta in betas])
        axes.set_yticks(range(len(lambdas)), [f"{lam:g}" for lam in lambdas])
        axes.set(title=title, xlabel="β", ylabel="λ")
        axes.grid(False)
    yield Plot(
        "choices", figure, "How often each pair was chosen. The paper lists only its most frequent."
    )


def _shares(results: Document, rows: list[Document]) -> Iterator[Plot]:
    by_dataset = {row["dataset"]: row for row in rows}
    figure, grid = panels(1, 1, 1.3 + 0.24 * len(by_dataset))
    printed = {name: row["published"] for name, row in by_dataset.items()}
    _forest(grid[0, 0], list(by_dataset), by_dataset, printed)
    grid[0, 0].set_xlabel("Positives in the test set, %")
    legend_below(figure, 2)
    yield Plot(
        "shares",
        figure,
        "The paper's share is of one test set, and ours is a mean over the splits.",
    )


_VIEWS = {
    "table": _table,
    "noise": _by_noise,
    "warm-up": _by_warm_up,
    "choices": _choices,
    "shares": _shares,
}
