"""The picture of an audited loss: its value, gradient, sum over labels and float32 error."""

from typing import Any

import numpy as np

from labelnoise.auditing.result import AuditResult
from labelnoise.core.plots import BLUE, GREY, VERMILION, Plot, panels, plain_log_axis

_NEAR = 12
_SMALLEST_ERROR = 1e-9


def audit_plots(results: AuditResult) -> dict[str, list[Plot]]:
    profile = results.profile
    if profile is None:
        return {"profile": []}
    curves = {name: np.array(each, dtype=float) for name, each in profile}
    margins, near = curves["margins"], abs(curves["margins"]) <= _NEAR
    figure, ((value, slope), (total, error)) = panels(2, 2, height=6.4)
    for axes, name, title in (
        (value, "loss", "The loss"),
        (slope, "gradient", "The norm of its gradient in the logits"),
        (total, "sum", "Its sum over all labels: flat if it is symmetric"),
    ):
        axes.plot(margins[near], curves[name][near], color=BLUE)
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.set(title=title, xlabel="Margin")
        # Rounding error must not be blown up into a shape.
        axes.update_datalim([(0, 0)])
        axes.autoscale_view()
    _float32_error(error, margins, curves["float32_error"])
    caption = (
        "One example with label 0. At a positive margin the label's logit leads all the others by "
        "that much, and at a negative one class 1's does. The error is the largest in the value "
        "or the gradient, against float64, and is relative where they pass 1."
    )
    return {"profile": [Plot("audit", figure, caption)]}


def _float32_error(axes: Any, margins: Any, errors: Any) -> None:
    broken = np.isnan(errors)
    axes.plot(margins, errors.clip(_SMALLEST_ERROR, 1), ".", color=BLUE)
    if broken.any():
        axes.plot(margins[broken], np.ones(broken.sum()), "x", color=VERMILION, label="Not finite")
        axes.legend(loc="center", frameon=True)
    axes.set_xscale("symlog", linthresh=10)
    axes.set(
        title="Its error in float32",
        xlabel="Margin (logarithmic past ±10)",
        xticks=[-1000, -100, -10, 0, 10, 100, 1000],
        yscale="log",
        ylim=(_SMALLEST_ERROR / 3, 3),
    )
    plain_log_axis(axes.xaxis)
    plain_log_axis(axes.yaxis)
