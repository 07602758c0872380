"""The map of the wrong labels that forward correction never memorizes."""

from collections.abc import Iterator, Sequence

from labelnoise.core.plots import BLUE, VERMILION, Plot, error_bars, legend_below, panels
from labelnoise.experiments.suites.results import AgainstTheory, NeverMemorized


def never_memorized(theory: Sequence[AgainstTheory]) -> Iterator[Plot]:
    """A panel for each weight decay, against the share of wrong labels."""
    by_decay: dict[float, list[NeverMemorized]] = {}
    for share in (share for judged in theory for share in judged.never_memorized):
        by_decay.setdefault(share.weight_decay, []).append(share)
    if not by_decay:
        return
    figure, (row,) = panels(1, len(by_decay), height=3.9, sharey=True)
    for axes, (decay, shares) in zip(row, sorted(by_decay.items()), strict=True):
        rates = [share.noise_rate for share in shares]
        measured = [share.measured for share in shares]
        error_bars(axes, rates, measured, marker="o", color=BLUE, label="Measured")
        for offset, name, marker in ((-0.02, "from_a_tenth", "^"), (0.02, "from_a_third", "s")):
            axes.plot(
                [rate + offset for rate in rates],
                [getattr(share, name) for share in shares],
                marker,
                color=VERMILION,
                fillstyle="none",
                markersize=6,
                label=f"The race, {name.replace('_', ' ')} of the run",
            )
        axes.axhline(0, color="black", linewidth=1, linestyle="--", label="Overfitted theorem")
        axes.set(title=f"Weight decay {decay:g}", xlabel="Share of wrong labels", ylim=(-0.04, 1))
    row[0].set(ylabel="Wrong labels not memorized")
    legend_below(figure, 4)
    yield Plot(
        "never-memorized",
        figure,
        "The share of the wrong labels that forward correction has not memorized by the last "
        "epoch, with 95% intervals. Beside it is what the race predicts from the margins in the "
        "first tenth and the first third of each run.",
    )
