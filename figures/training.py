"""Figures of training runs, with the theory's predictions laid over them."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from labelnoise.figures.style import (
    BLUE,
    GREEN,
    GREY,
    MARKERS,
    METHOD_COLOURS,
    PALETTE,
    PURPLE,
    Plot,
    legend_below,
    panels,
    plain_log_axis,
)
from labelnoise.storage.documents import Document

_REGIME_KEYS = {"none": "nc", "forward": "fc"}


def reproduction_plots(results: Document) -> Iterator[Plot]:
    finished = [row for row in results["rows"] if row["status"] == "finished"]
    for setting in results["theory"]:
        place = (setting["dataset"], setting["noise"])
        rows = {
            _REGIME_KEYS[row["method"]]: row
            for row in finished
            if (row["dataset"], row["noise"]) == place and row["method"] in _REGIME_KEYS
        }
        stem = re.sub(r"\W+", "-", "-".join(place))
        yield _curves(stem, rows)
        if setting["escapes"]:
            yield _escapes(stem, setting["escapes"], rows["fc"]["config"]["margin_epoch"])
    if len(finished) > 2:
        yield _accuracies(finished)
    if any(row["config"]["labels_per_example"] > 1 for row in finished):
        yield _label_counts(finished)


def _band(axes: Any, by_seed: Any, colour: str, label: str, dashes: str = "-") -> None:
    values = np.array(by_seed)
    epochs = np.arange(1, values.shape[1] + 1)
    axes.plot(epochs, values.mean(axis=0), dashes, color=colour, label=label, linewidth=1.5)
    axes.fill_between(
        epochs, values.min(axis=0), values.max(axis=0), color=colour, alpha=0.18, linewidth=0
    )


def _curves(stem: str, rows: dict[str, Document]) -> Plot:
    figure, grid = panels(2, 3, height=6.4, sharex=True)
    for method, row in rows.items():
        curves, colour = row["curves"], METHOD_COLOURS[method]
        for (train, test, _), (score, title) in zip(
            grid, (("accuracy", "Accuracy"), ("ece", "ECE")), strict=True
        ):
            _band(train, curves[f"train_clean_{score}"], colour, method.upper())
            _band(test, curves[f"test_{score}"], colour, method.upper())
            predicted = np.mean([each["overfitted"][method][score] for each in row["predictions"]])
            offset = 0 if method == "nc" else 4
            train.axhline(
                predicted,
                color=colour,
                linestyle=(offset, (3, 5)),
                label=f"Overfitted theorem, {method.upper()}",
            )
            train.set(ylabel=f"{title} against clean labels")
            test.set(ylabel=title)
        shares = grid[0 if method == "nc" else 1, 2]
        for vertex, shade, dashes, name in (
            ("clean", GREEN, "-", "clean"),
            ("noisy", PURPLE, "-", "noisy"),
            ("optimal", "black", ":", "k*"),
        ):
            _band(shares, curves[f"at_{vertex}_vertex"], shade, f"At the {name} vertex", dashes)
        shares.set(
            title=f"Training points under {method.upper()}",
            ylabel="Share with output ≥ 0.9",
            ylim=(-0.02, 1.02),
        )
    floor = np.mean(row["curves"]["test_ece_floor"], axis=0)
    grid[1, 1].fill_between(
        np.arange(1, len(floor) + 1),
        floor,
        color=GREY,
        alpha=0.25,
        linewidth=0,
        label="ECE from chance alone",
    )
    grid[0, 0].set(title="Training points: the theorem applies")
    grid[0, 1].set(title="Test points: it does not")
    for axes in grid[1]:
        axes.set(xlabel="Epoch")
    legend_below(figure, 4)
    sizes = row["sizes"]
    return Plot(
        f"curves-{stem}",
        figure,
        f"{row['dataset']} with {row['noise']} noise: {sizes['train_size']:,} training and "
        f"{sizes['test_size']:,} test examples. Lines are means over {row['trials']} "
        f"seed{'s' * (row['trials'] > 1)}, and bands their range.",
    )


def _escapes(stem: str, escapes: Document, margin_epoch: int) -> Plot:
    figure, ((axes,),) = panels(1, 1, height=4, width=7)
    margins, quartiles = (
        np.array(escapes["margins"]),
        np.array(escapes["wait_quartiles"], dtype=float),
    )
    axes.plot(
        margins,
        quartiles[:, 1],
        "o-",
        color=BLUE,
        label="Median wait, for each tenth of the examples",
    )
    axes.fill_between(
        margins,
        quartiles[:, 0],
        quartiles[:, 2],
        color=BLUE,
        alpha=0.18,
        linewidth=0,
        label="Quartiles",
    )
    axes.plot(
        margins,
        quartiles[0, 1] * np.exp(margins - margins[0]),
        "--",
        color="black",
        label="The law exp(m), through the first point",
    )
    axes.set(
        yscale="log",
        xlabel=f"Margin over k* at epoch {margin_epoch}",
        ylabel="Epochs until k* catches up",
    )
    plain_log_axis(axes.yaxis)
    axes.legend()
    return Plot(
        f"escapes-{stem}",
        figure,
        f"The {escapes['examples']:,} training examples that FC had at another vertex than k* at "
        f"epoch {margin_epoch}, over all seeds. {escapes['never_left']:,} never left. A quartile "
        "is not drawn where too few left to know it.",
    )


def _accuracies(rows: list[Document]) -> Plot:
    figure, ((axes,),) = panels(1, 1, height=1.3 + 0.27 * len(rows), width=9)
    methods = list(dict.fromkeys(row["config"]["method"] for row in rows))
    for place, row in enumerate(rows):
        number = methods.index(row["config"]["method"]) % len(PALETTE)
        spread = [[row["mean"] - row["low"]], [row["high"] - row["mean"]]]
        axes.errorbar(
            row["mean"],
            place,
            xerr=spread,
            marker=MARKERS[number],
            color=PALETTE[number],
            label=row["config"]["method"],
        )
        if row["published"] is not None:
            axes.plot(
                row["published"],
                place,
                "x",
                color="black",
                markersize=7,
                label="Published (second-hand)",
            )
    axes.set_yticks(
        range(len(rows)), [f"{row['dataset']}, {row['noise']}, {row['method']}" for row in rows]
    )
    axes.set(xlabel="Test accuracy at the last epoch (%)", ylim=(len(rows) - 0.4, -0.6))
    legend_below(figure, 5)
    return Plot("accuracies", figure, "Means with 95% intervals.")


def _label_counts(rows: list[Document]) -> Plot:
    figure, ((axes,),) = panels(1, 1, height=3.6, width=7)

    def setting(row: Document) -> tuple[str, ...]:
        return row["dataset"], row["noise"], row["config"]["method"]

    repeated = dict.fromkeys(
        setting(row) for row in rows if row["config"]["labels_per_example"] > 1
    )
    for each, colour in zip(repeated, PALETTE, strict=False):
        points = np.array(
            [
                (row["config"]["labels_per_example"], row["mean"], row["low"], row["high"])
                for row in rows
                if setting(row) == each
            ]
        )
        counts, mean, low, high = points.T
        axes.errorbar(
            counts, mean, [mean - low, high - mean], marker="o", color=colour, label=", ".join(each)
        )
        axes.set_xticks(counts)
    axes.set(xlabel="Noisy labels of each image's one clean label", ylabel="Test accuracy (%)")
    axes.legend(loc="lower right")
    return Plot("label-counts", figure, "Means with 95% intervals, at the last epoch.")
