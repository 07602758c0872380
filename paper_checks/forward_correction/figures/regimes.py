"""Figures of the ideal and the overfitted regime, and of the bridge between them."""

from operator import attrgetter
from typing import Any

import numpy as np

from labelnoise.core.plots import (
    BLUE,
    GREEN,
    GREY,
    PURPLE,
    VERMILION,
    Plot,
    error_bars,
    legend_below,
    panels,
    plain_log_axis,
)
from labelnoise.paper_checks.forward_correction.results import (
    BridgeCurve,
    BridgeStudy,
    GainLossStudy,
    NoiseRateStudy,
    RatePanel,
)

METHOD_COLOURS = {"nc": VERMILION, "fc": BLUE}
METHOD_MARKERS = {"nc": "s", "fc": "o"}
_SCORES = {"accuracy": "Accuracy", "ece": "ECE"}


def gain_loss(study: GainLossStudy) -> Plot:
    figure, ((table, bars),) = panels(1, 2, height=3.7, width_ratios=[1, 1.3])
    names, T = study.classes, np.array(study.T)
    places = np.arange(len(names))
    table.imshow(T, cmap="Greys", vmin=0, vmax=1.5)
    for (clean, noisy), entry in np.ndenumerate(T):
        chosen = study.map[noisy] == clean
        box = (
            {"facecolor": "white", "edgecolor": BLUE, "linewidth": 2, "pad": 6} if chosen else None
        )
        table.text(noisy, clean, f"{entry:.2f}", ha="center", va="center", bbox=box)
    table.set_xticks(
        places, [f"{name}\nk* = {names[k]}" for name, k in zip(names, study.map, strict=True)]
    )
    table.set_yticks(places, names)
    table.set(xlabel="Noisy label", ylabel="Clean class", title="T, with each column's maximum")
    table.grid(False)

    gain, loss = np.array(study.gain), np.array(study.loss)
    bars.bar(places, gain, 0.55, color=BLUE, label="Gain: wrong labels repaired")
    bars.bar(
        places,
        -loss,
        0.55,
        color=VERMILION,
        hatch="//",
        edgecolor="white",
        label="Loss: right labels spoiled",
    )
    bars.plot(
        places,
        gain - loss,
        "D",
        color="black",
        markeredgecolor="white",
        markersize=8,
        label="FC's accuracy less NC's",
    )
    bars.axhline(0, color="black", linewidth=0.8)
    bars.set_xticks(
        places,
        [f"{name}\nNC {T[k, k]:.2f}, FC {study.recovered[k]:.2f}" for k, name in enumerate(names)],
    )
    bars.set(title="Overfitted accuracy by clean class", ylim=(-0.5, 0.55))
    legend_below(figure, 3)
    return Plot(
        "gain-loss",
        figure,
        "The paper's example. A memorizing FC model nearly doubles its accuracy on birds, and "
        "never predicts a cat.",
    )


def noise_rates(study: NoiseRateStudy) -> Plot:
    figure, grid = panels(2, 3, height=6.4)
    for row, panel in zip(grid, study.panels, strict=True):
        for axes, (score, title) in zip(row, _SCORES.items(), strict=False):
            for regime, dashes in (("ideal", "-"), ("overfitted", "--")):
                for method, width in (("nc", 3.2), ("fc", 1.4)):
                    _rate_curve(
                        axes,
                        panel,
                        f"{regime}.{method}.{score}",
                        METHOD_COLOURS[method],
                        METHOD_MARKERS[method],
                        linestyle=dashes,
                        linewidth=width,
                        label=f"{method.upper()}, {regime}",
                    )
            axes.set(ylabel=title)
        _rate_curve(row[2], panel, "information.clean", GREEN, "^", label="Clean label")
        _rate_curve(row[2], panel, "information.noisy", PURPLE, "v", ls="-.", label="Noisy label")
        row[2].set(ylabel="Information (nats)", ylim=(0, None))
        for axes in row:
            axes.set(xlabel="Noise rate", title=panel.noise)
    legend_below(figure, 3)
    return Plot(
        "noise-rates",
        figure,
        "Lines are exact predictions for a world of three inputs and three classes. Markers are "
        f"simulations of {study.draws:,} draws, with 95% intervals. Ideal FC does not feel the "
        "noise. Under symmetric noise, overfitted FC and NC coincide.",
    )


def _rate_curve(
    axes: Any, panel: RatePanel, quantity: str, colour: str, marker: str, **line: Any
) -> None:
    of = attrgetter(quantity)
    axes.plot(panel.rates, list(map(of, panel.predicted)), color=colour, **line)
    style = {"color": colour, "marker": marker, "markerfacecolor": "white"}
    error_bars(axes, panel.simulated_rates, list(map(of, panel.simulated)), **style)


def bridge(study: BridgeStudy) -> Plot:
    figure, grid = panels(2, 3, height=6.4)
    titles = {"pairs": "Independent pairs", "annotators": "Annotators of one clean label"}
    for row, (scheme, points) in zip(grid, study.curves.items(), strict=True):
        for axes, (score, title) in zip(row, _SCORES.items(), strict=False):
            for method, colour in METHOD_COLOURS.items():
                _bridge_curve(
                    axes,
                    points,
                    f"{method}_{score}",
                    colour,
                    METHOD_MARKERS[method],
                    method.upper(),
                )
                if scheme == "pairs":
                    axes.axhline(
                        attrgetter(f"{method}.{score}")(study.limits.ideal),
                        color=colour,
                        linestyle=":",
                        linewidth=1.2,
                    )
            axes.set(ylabel=title)
        _bridge_curve(row[2], points, "information", GREEN, "^", "About the hypothesis")
        _bridge_curve(row[2], points, "label_information", PURPLE, "v", "About the scored label")
        row[2].set(ylabel="Information (nats)")
        for axes in row:
            axes.set(xscale="log", xlabel="Noisy labels for each input", title=titles[scheme])
            plain_log_axis(axes.xaxis)
    grid[0, 0].plot([], [], ":", color=GREY, label="Ideal regime")
    legend_below(figure, 5)
    needed = "; ".join(
        f"{name}, {count.label or 'out of reach'}"
        for name, count in study.annotators_needed.items()
    )
    return Plot(
        "bridge",
        figure,
        f"The {study.world} world. Filled markers are exact sums, and open ones simulations of "
        f"{study.trials:,} inputs with 95% intervals. More labels do not always help: the path "
        "between the regimes is not monotone. An estimate of ECE is biased upward, so its interval "
        "reaches mostly below it. The annotators needed to recover 95% of the clean "
        f"label's entropy, in each built-in world: {needed}.",
    )


def _bridge_curve(
    axes: Any, points: BridgeCurve, key: str, colour: str, marker: str, label: str
) -> None:
    exact, simulated = points.exact, points.simulated
    intervals = [getattr(point, key) for point in simulated]
    values = [getattr(point, key) for point in exact] + [each.estimate for each in intervals]
    labels = [point.labels for point in exact] + [point.labels for point in simulated]
    axes.plot(
        labels,
        values,
        color=colour,
        marker=marker,
        markevery=list(range(len(exact))),
        linewidth=1.2,
        label=label,
    )
    error_bars(
        axes,
        labels[len(exact) :],
        intervals,
        color=colour,
        marker=marker,
        markerfacecolor="white",
    )
