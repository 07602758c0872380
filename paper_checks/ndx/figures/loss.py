"""Figures of the NDX loss: its shape, where it is calibrated, its bias, and how it trains."""

from dataclasses import astuple

import numpy as np

from labelnoise.core.plots import (
    BLUE,
    GREY,
    PALETTE,
    SKY,
    Plot,
    legend_below,
    panels,
    plain_log_axis,
)
from labelnoise.paper_checks.ndx.results import (
    BiasStudy,
    CalibrationStudy,
    LeadStudy,
    LossShapeStudy,
)

_NOISE_TITLES = {
    "boundary": "Noise at the boundary",
    "clusters": "Noise by cluster",
    "uniform": "Uniform noise",
}


def loss(study: LossShapeStudy) -> Plot:
    figure, grid = panels(len(study.pairs), 3, height=7.6, sharex=True)
    margins = np.array(study.margins)
    for (four, five, slope), pair in zip(grid, study.pairs, strict=True):
        poles = [-pair.pole, pair.pole] if pair.pole else []
        # Separate pieces, so that no line is drawn across a pole.
        cuts = np.searchsorted(margins, poles).astype(int)
        for x, y in zip(
            np.split(margins, cuts), np.split(np.array(pair.equation_4), cuts), strict=True
        ):
            four.plot(x, y, color=BLUE)
        for pole in poles:
            four.axvline(pole, color=GREY, linestyle=":", linewidth=1, label="Pole")
        four.plot(
            margins,
            np.logaddexp(0, -margins),
            "--",
            color="black",
            linewidth=1,
            label="Logistic loss",
        )
        four.set(ylim=(-6, 6), ylabel=f"λ = {pair.lam:g}, β = {pair.beta:g}")
        five.plot(margins, pair.equation_5, color=BLUE, label="NDX")
        slope.plot(margins, pair.gradient, color=BLUE)
        slope.plot(
            margins, pair.detached_gradient, "-.", color=PALETTE[1], label="NDX, with ρ detached"
        )
        slope.axhline(0, color="black", linewidth=0.6)
    for top, bottom, title in zip(
        grid[0], grid[-1], ("Equation 4", "Equation 5", "Gradient of equation 5"), strict=True
    ):
        top.set(title=title)
        bottom.set(xlabel="Margin ỹh")
    legend_below(figure, 4)
    places = "; ".join(f"{pole:.4f} for β = {beta}" for beta, pole in study.poles.items())
    return Plot(
        "ndx-loss",
        figure,
        "The top row is the pair that the paper's search chose most often, whose loss has a "
        "sharp well at h = 0. The middle row is calibrated. Where the gradient is positive, "
        f"training lowers the margin. Equation 4's poles are at |h| = {places}.",
    )


def calibration(study: CalibrationStudy) -> Plot:
    figure, ((axes,),) = panels(1, 1, height=5.6, width=8)
    shades = axes.contourf(
        study.lambdas,
        study.betas,
        np.transpose(study.thresholds),
        levels=[-2, 0, 1, 100],
        colors=[SKY, "#fbebc4", "#f0b48a"],
    )
    names = ("Calibrated", "Fails where the noisy label is uncertain", "Fails even without noise")
    for colour, name in zip(shades.get_facecolor(), names, strict=True):
        axes.fill([], [], color=colour, label=name)
    for pair in study.pairs:
        marker, label = {
            True: ("o", "Certified calibrated"),
            False: ("x", "Certified not calibrated"),
            None: ("_", "No certificate"),
        }[pair.certificate.calibrated]
        axes.plot(pair.lam, pair.beta, marker, color="black", markersize=7, label=label)
        if pair.chosen:
            axes.plot(
                pair.lam,
                pair.beta,
                "s",
                color="black",
                fillstyle="none",
                markersize=15,
                label="Chosen in Tables 5 and 6",
            )
    axes.set(xscale="log", yscale="log", xlabel="λ", ylabel="β")
    axes.set_xticks(sorted({pair.lam for pair in study.pairs}))
    axes.set_yticks(sorted({pair.beta for pair in study.pairs}))
    plain_log_axis(axes.xaxis)
    plain_log_axis(axes.yaxis)
    legend_below(figure, 2)
    failing = [pair for pair in study.pairs if pair.certificate.calibrated is False]
    return Plot(
        "ndx-calibration",
        figure,
        "Where equation 5 is classification-calibrated, with ρ differentiated through. The "
        f"markers are the paper's grid, each with an interval certificate: {len(failing)} of "
        f"{len(study.pairs)} fail. The shading is computed in floats, and by it "
        f"{sum(pair.threshold > 1 for pair in failing)} of those prefer h = 0 even for "
        "noise-free labels.",
    )


def bias(study: BiasStudy) -> Plot:
    figure, (row,) = panels(1, len(study.biases), height=2.9, sharex=True, sharey=True)
    for axes, (noise, biases) in zip(row, study.biases.items(), strict=True):
        bars = axes.barh(
            list(biases), [each.estimate for each in biases.values()], color=BLUE, height=0.6
        )
        axes.bar_label(
            bars, [f"{round(each.estimate, 3) + 0:.3f}" for each in biases.values()], padding=3
        )
        axes.axvline(0, color="black", linewidth=0.8)
        axes.margins(x=0.3)
        axes.use_sticky_edges = False
        axes.set(title=_NOISE_TITLES[noise], xlabel="Bias (nats)")
    row[0].invert_yaxis()
    widest = max(
        each.high - each.estimate for biases in study.biases.values() for each in biases.values()
    )
    return Plot(
        "ndx-bias",
        figure,
        "The mean loss on noisy labels less the logistic loss on clean ones, from "
        f"{study.draws:.0e} draws in worlds of 50 inputs. No margin of error exceeds "
        f"{widest:.1g}. Every loss is given the true ρ(x) and the best scorer, σ(h) = η, and "
        "equation 5 has λ = 1.",
    )


def leads(name: str, study: LeadStudy) -> Plot:
    figure, (row,) = panels(1, len(study.noises), height=3.4, sharex=True, sharey=True)
    for axes, (noise, result) in zip(row, study.noises.items(), strict=True):
        (_, plain), *others = result.methods.items()
        for place, (_, scores) in enumerate(others):
            lead, low, high = (100 * end for end in astuple(scores.lead))
            axes.errorbar(lead, place, xerr=[[lead - low], [high - lead]], fmt="o", color=BLUE)
            axes.text(low - 1, place, f"{lead:+.1f}", ha="right", va="center", fontsize=9)
        axes.axvline(0, color="black", linewidth=0.8)
        axes.margins(x=0.28, y=0.1)
        axes.set_title(f"{_NOISE_TITLES.get(noise, noise)}\n{result.flipped:.0%} flipped")
        axes.set_xlabel(f"Points above the {plain.accuracy.estimate:.1%}\nof no correction")
        axes.set_yticks(range(len(others)), [method for method, _ in others])
    row[0].invert_yaxis()
    settings = study.settings
    return Plot(
        name,
        figure,
        f"Synthetic worlds with a known ρ(x). A small MLP trains on {settings.train_size:,} "
        f"examples for {settings.epochs} epochs, the first {settings.warm_up} without "
        "correction, with Adam and nothing tuned. Bars are 95% intervals of the paired lead over "
        f"{settings.seeds} seeds. Pairs in the names are (λ, β).",
    )
