"""The figures of a diagnosis."""

from collections import Counter
from typing import Any
from unicodedata import bidirectional

import numpy as np
from matplotlib.font_manager import FontProperties, findfont, get_font

from labelnoise.core.plots import (
    BLUE,
    GREY,
    SKY,
    VERMILION,
    Plot,
    legend_below,
    panels,
)
from labelnoise.diagnosis.result import Diagnosis
from labelnoise.diagnosis.result_parts import Correction, ModelScores, NextLabel

_MOST_NAMED = 30
_MOST_ANNOTATED = 12
_MOST_ANNOTATORS = 200
_LONGEST_NAME = 18


def diagnosis_plots(results: Diagnosis) -> dict[str, list[Plot]]:
    known = not np.isnan(results.transition).all()
    plots = {
        "noise": [_transition(results) if known else _limits(results)],
        "annotators": [_annotators(results)] if results.annotators else [],
        "correction": [],
        "model": [_reliability(results.model)] if results.model else [],
        "next": [_more_labels(results.next_label)] if results.next_label else [],
    }
    if results.rank_curves:
        plots["noise"].append(_rank_curves(results))
    if (correction := results.correction) and correction.wrong_t:
        plots["correction"].append(_wrong_t(correction))
    if correction and (correction.gain + correction.loss).any():
        plots["correction"].append(_gain_and_loss(results, correction))
    return plots


def _short_names(results: Diagnosis) -> list[str]:
    """Each class's name as a plot shows it, which no other class shares.

    A long name loses its end, its middle, or the start that all share. One that is then like
    another, that the font lacks, or that runs from right to left gives way to the class's index.
    """
    drawable = get_font(findfont(FontProperties())).get_charmap().keys()
    names, half = results.classes, _LONGEST_NAME // 2
    letters = zip(*(name for name in names if len(name) > _LONGEST_NAME), strict=False)
    shared = next((i for i, each in enumerate(letters) if len(set(each)) > 1), 0)
    ways = (
        lambda name: f"{name[: _LONGEST_NAME - 1]}…",
        lambda name: f"{name[:half]}…{name[1 - half :]}",
        lambda name: f"…{name[shared:][: _LONGEST_NAME - 1]}",
    )
    cut = ([name if len(name) <= _LONGEST_NAME else way(name) for name in names] for way in ways)
    shorts = max(cut, key=lambda each: len(set(each)))
    uses = Counter(shorts)
    return [
        short
        if uses[short] == 1
        and all(ord(c) in drawable and bidirectional(c) not in ("R", "AL") for c in short)
        else f"#{k}"
        for k, short in enumerate(shorts)
    ]


def _names(results: Diagnosis, indices: Any) -> list[str]:
    shorts = _short_names(results)
    return [shorts[k] for k in indices]


def _key(results: Diagnosis, indices: Any) -> str:
    """The end of a caption, which gives in full the names that its plot does not."""
    pairs = zip(_names(results, indices), (results.classes[k] for k in indices), strict=True)
    key = "; ".join(f"{short} is “{name}”" for short, name in pairs if short != name)
    return f" Classes: {key}." if key else ""


def _transition(results: Diagnosis) -> Plot:
    T = 100 * results.transition
    classes = len(T)
    figure, ((grid, bars),) = panels(1, 2, min(3 + 0.2 * classes, 6.5), width_ratios=(3, 2))
    errors = np.where(np.eye(classes, dtype=bool), np.nan, T)
    darkest = max(np.nanmax(errors), 5)
    image = grid.imshow(errors, cmap="Blues", vmin=0, vmax=darkest, aspect="auto")
    grid.set(xlabel="Given label", ylabel="Clean class", title="T, in percent")
    grid.grid(False)
    if classes <= _MOST_NAMED:
        names = _names(results, range(classes))
        slanted: Any = {"rotation": 45, "ha": "right"} if sum(map(len, names)) > 40 else {}
        grid.set_xticks(range(classes), names, **slanted)
        grid.set_yticks(range(classes), names)
    if classes <= _MOST_ANNOTATED:
        for (i, j), entry in np.ndenumerate(T):
            colour = "white" if errors[i, j] > 0.6 * darkest else "black"
            text = "" if np.isnan(entry) else f"{entry:.1f}"
            grid.text(j, i, text, ha="center", va="center", color=colour, fontsize=9)
    else:
        figure.colorbar(image, ax=grid)

    wrong = 100 - T.diagonal()
    shown = np.sort(np.argsort(-wrong, kind="stable")[:_MOST_NAMED])
    margins = None
    if results.transition_low is not None and results.transition_high is not None:
        limits = (100 * end.diagonal() for end in (results.transition_high, results.transition_low))
        margins = np.abs([(limit - T.diagonal())[shown] for limit in limits])
    bars.errorbar(wrong[shown], range(len(shown)), xerr=margins, fmt="o", color=BLUE, clip_on=False)
    bars.set_yticks(range(len(shown)), _names(results, shown))
    title = "By class" if classes <= _MOST_NAMED else f"The {_MOST_NAMED} noisiest classes"
    bars.set(xlabel="Wrong labels (%)", xlim=(0, None), ylim=(len(shown) - 0.5, -0.5), title=title)
    caption = (
        "Left: how often each clean class gets each label. Only the errors are shaded. Right: each "
        "class's share of wrong labels"
    )
    caption += "." if margins is None else ", with its 95% interval."
    return Plot("transition", figure, caption + _key(results, shown))


def _limits(results: Diagnosis) -> Plot:
    assert results.transition_low is not None
    assert results.transition_high is not None
    ends = (results.transition_high, results.transition_low)
    least, most = (100 - 100 * end.diagonal() for end in ends)
    shown = np.sort(np.argsort(-most, kind="stable")[:_MOST_NAMED])
    figure, ((axes,),) = panels(1, 1, 1.3 + 0.25 * len(shown))
    axes.barh(range(len(shown)), (most - least)[shown], 0.5, least[shown], color=SKY)
    axes.set_yticks(range(len(shown)), _names(results, shown))
    axes.set(xlabel="Wrong labels (%)", xlim=(0, 100), ylim=(len(shown) - 0.5, -0.5))
    caption = "Each class's share of wrong labels may lie anywhere in its bar."
    return Plot("transition", figure, caption + _key(results, shown))


def _rank_curves(results: Diagnosis) -> Plot:
    curves = results.rank_curves
    columns = len(curves) if len(curves) <= 5 else -(-len(curves) // -(-len(curves) // 5))
    rows = -(-len(curves) // columns)
    figure, grid = panels(rows, columns, 1.3 + 1.8 * rows, sharey=True)
    for axes, curve in zip(grid.flat, curves, strict=False):
        k, edges = curve.class_index, np.r_[0, curve.ranks]
        # The narrow bins at the top are too noisy to read, so neighbours are merged.
        wide = np.unique(np.searchsorted(edges, np.linspace(0, edges[-1], 17)))
        totals = np.r_[0, np.cumsum(np.diff(edges) * curve.other_labels)]
        shares = 100 * np.diff(totals[wide]) / np.diff(edges[wide])
        axes.axvspan(0, curve.anchors, color=SKY, alpha=0.25, linewidth=0, label="Anchor set")
        axes.stairs(
            shares,
            edges[wide],
            baseline=None,
            color=BLUE,
            linewidth=1.5,
            label="Rows with another label",
        )
        axes.axhline(
            100 - 100 * results.transition[k, k],
            color=VERMILION,
            linestyle="--",
            linewidth=1,
            label=None if np.isnan(results.transition[k, k]) else "Estimated noise",
        )
        axes.set(title=_names(results, [k])[0], xlim=(0, edges[-1]), ylim=(-3, 103))
    for axes in grid.flat[len(curves) :]:
        axes.set_visible(False)
    for axes in grid[-1]:
        axes.set_xlabel("Rank")
    for axes in grid[:, 0]:
        axes.set_ylabel("Another label (%)")
    legend_below(figure, 3)
    caption = (
        "The evidence. Rows are ranked by the model's probability for a class. Overlap fades "
        "toward the top, at the left, and noise stays: a curve that levels off shows noise at "
        "that level. The rise toward the right may be overlap, or errors on hard rows."
    )
    return Plot("ranks", figure, caption + _key(results, [each.class_index for each in curves]))


def _annotators(results: Diagnosis) -> Plot:
    busiest = sorted(results.annotators, key=lambda each: -each.votes)[:_MOST_ANNOTATORS]
    votes = [each.votes for each in busiest]
    rate, low, high = (
        100 * np.array([getattr(each.error_rate, key) for each in busiest])
        for key in ("estimate", "low", "high")
    )
    order = np.argsort(rate, kind="stable")
    figure, ((ranked, by_votes),) = panels(1, 2, 3.2, sharey=True)
    places = np.arange(1, len(order) + 1)
    ranked.vlines(places, low[order], high[order], color=SKY, linewidth=1)
    ranked.plot(places, rate[order], "o", color=BLUE, markersize=3)
    ranked.set(
        xlabel="Annotators, best first", ylabel="Wrong votes (%)", ylim=(-2, None), xticks=[]
    )
    by_votes.plot(votes, rate, "o", color=BLUE, markersize=3)
    by_votes.set(xlabel="Votes cast", xlim=(0, 1.05 * max(votes)))
    for axes in (ranked, by_votes):
        crowd = 100 * results.noise_rate.low, 100 * results.noise_rate.high
        axes.axhspan(
            *crowd, color=VERMILION, alpha=0.12, linewidth=0, label="Interval of all votes"
        )
    legend_below(figure, 1)
    who = (
        "annotator" if len(busiest) == len(results.annotators) else f"of the {len(busiest)} busiest"
    )
    caption = f"The share of wrong votes for each {who}, with its interval on the left."
    return Plot("annotators", figure, caption)


def _wrong_t(correction: Correction) -> Plot:
    points = correction.wrong_t
    factors = [point.factor for point in points]
    figure, ((accuracy, ece),) = panels(1, 2, 3)
    accuracies = [100 * point.accuracy for point in points]
    accuracy.plot(factors, accuracies, "o-", color=BLUE)
    accuracy.set(ylabel="Clean accuracy (%)", ylim=(min(accuracies) - 2, max(accuracies) + 2))
    ece.plot(factors, [point.ece for point in points], "o-", color=BLUE)
    ece.set_ylabel("ECE")
    for axes in (accuracy, ece):
        axes.axvline(1, color=GREY, linestyle=":")
        axes.set(xlabel="Assumed noise, as a multiple of T's", xticks=factors)
    caption = (
        "What a wrong T costs an ideal model. At 0 there is no correction, and at 1 the right one."
    )
    return Plot("wrong-t", figure, caption)


def _gain_and_loss(results: Diagnosis, correction: Correction) -> Plot:
    gain, loss = 100 * np.array([correction.gain, correction.loss])
    shown = np.sort(np.argsort(-(gain + loss), kind="stable")[:_MOST_NAMED])
    figure, ((axes,),) = panels(1, 1, 1.6 + 0.25 * len(shown))
    axes.barh(range(len(shown)), gain[shown], color=BLUE, label="Wrong labels repaired")
    axes.barh(range(len(shown)), -loss[shown], color=VERMILION, label="Right labels spoiled")
    axes.set_yticks(range(len(shown)), _names(results, shown))
    axes.set(xlabel="Change in accuracy (points)", ylim=(len(shown) - 0.5, -0.5))
    legend_below(figure, 2)
    caption = "What forward correction changes, by clean class, in a model that memorizes."
    return Plot("gain-loss", figure, caption + _key(results, shown))


def _reliability(model: ModelScores) -> Plot:
    rows = sum(each.rows for each in model.reliability)
    bins = [each for each in model.reliability if each.rows >= min(20, rows / 20)]
    confidence = [100 * each.confidence for each in bins]
    figure, ((axes, sizes),) = panels(1, 2, 3.6, sharex=True)
    axes.axline((100, 100), slope=1, color=GREY, linestyle=":", label="Calibrated")
    for kind, style, colour in (("given", "s-", VERMILION), ("clean", "o-", BLUE)):
        if getattr(bins[0], f"{kind}_accuracy") is not None:
            accuracies = [100 * getattr(each, f"{kind}_accuracy") for each in bins]
            axes.plot(confidence, accuracies, style, color=colour, label=f"Against {kind} labels")
    axes.set(xlabel="Confidence (%)", ylabel="Accuracy (%)")
    sizes.bar(confidence, [each.rows for each in bins], width=3, color=GREY)
    sizes.set(xlabel="Confidence (%)", ylabel="Rows")
    legend_below(figure, 3)
    caption = "The model's accuracy at each level of confidence. Bins with few rows are left out."
    return Plot("reliability", figure, caption)


def _more_labels(step: NextLabel) -> Plot:
    labels = range(1, len(step.accuracy) + 1)
    figure, ((axes,),) = panels(1, 1, 3)
    for key, style, colour, name in (
        ("accuracy", "o-", BLUE, "Best guess is right"),
        ("information", "s-", VERMILION, "Information, as a share of a clean label's"),
    ):
        axes.plot(labels, 100 * np.array(getattr(step, key)), style, color=colour, label=name)
    axes.axvline(step.labels_now, color=GREY, linestyle=":", label="Now")
    axes.set(xlabel="Independent labels for each row", ylabel="%", xticks=labels)
    legend_below(figure, 3)
    caption = "What more labels for a row would give, if each errs independently as T says."
    return Plot("more-labels", figure, caption)
