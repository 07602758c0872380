"""Figures of the gradient flow: its field on the simplex, and the time to leave a vertex."""

import numpy as np
from matplotlib.colors import LogNorm

from labelnoise.core.plots import (
    MARKERS,
    PALETTE,
    VERMILION,
    Plot,
    legend_below,
    panels,
    plain_log_axis,
)
from labelnoise.paper_checks.forward_correction.results import EscapeStudy, SimplexStudy

_CORNERS = np.array([[0.5, np.sqrt(3) / 2], [0, 0], [1, 0]])
_DEAD = 0.02


def simplex(study: SimplexStudy) -> Plot:
    figure, (row,) = panels(1, 2, height=4.7)
    names, points = study.classes, np.array(study.points) @ _CORNERS
    for axes, panel in zip(row, study.panels, strict=True):
        norm = np.maximum(panel.gradient_norm, 1e-3)
        shading = axes.tripcolor(
            *points.T, norm, shading="gouraud", cmap="Blues", norm=LogNorm(1e-3, 3), rasterized=True
        )
        axes.tricontourf(*points.T, norm, levels=[0, _DEAD], colors="none", hatches=["////"])
        axes.tricontour(*points.T, norm, levels=[_DEAD], colors="black", linewidths=0.6)
        velocity = np.array(panel.velocity) @ _CORNERS
        direction = velocity / np.linalg.norm(velocity, axis=1, keepdims=True)
        axes.quiver(
            *(np.array(study.arrows) @ _CORNERS).T,
            *direction.T,
            pivot="mid",
            scale=24,
            width=0.004,
            color="#222222",
        )
        for path in panel.trajectories:
            axes.plot(
                *(np.array(path) @ _CORNERS).T,
                color=VERMILION,
                marker="o",
                markevery=[0],
                label="Trajectory, from the dot",
            )
            end = np.array(path[-1]) @ _CORNERS
            axes.plot(*end, "*", color=VERMILION, markersize=15, label="Where it ends")
        axes.fill(*_CORNERS.T, fill=False, linewidth=0.8)
        for i, (x, y) in enumerate(_CORNERS):
            role = {panel.noisy: "noisy label", panel.optimum: "optimum k*"}.get(i, "clean label")
            text = f"{names[i]} ({panel.column[i]:.2f})\n{role}"
            axes.text(x, y + (0.02 if y else -0.03), text, ha="center", va="bottom" if y else "top")
        axes.set(aspect="equal", xlim=(-0.14, 1.14), ylim=(-0.15, 1.0))
        axes.axis("off")
    row[0].fill([], [], fill=False, hatch="////", label=f"Dead zone: gradient below {_DEAD}")
    plain_log_axis(
        figure.colorbar(shading, ax=row, shrink=0.7, label="Norm of the gradient").ax.yaxis
    )
    legend_below(figure, 3)
    return Plot(
        "simplex",
        figure,
        "The paper's Figure 4, redrawn for its three-class example. Numbers are the noisy "
        "label's column of T, and the third vertex is taken as the clean label. Every trajectory "
        "ends at k*, but some first head for the noisy vertex and cross its dead "
        "zone.",
    )


def escape(study: EscapeStudy) -> Plot:
    figure, ((axes,),) = panels(1, 1, height=5, width=8)
    for curve, colour, marker in zip(study.curves, PALETTE, MARKERS, strict=False):
        axes.plot(study.margins, curve.law, color=colour)
        axes.plot(study.solved_margins, curve.solved, marker, color=colour, label=curve.name)
    axes.set(yscale="log", xlabel="Starting margin m", ylabel="Time to escape")
    plain_log_axis(axes.yaxis)
    legend_below(figure, 2)
    return Plot(
        "escape",
        figure,
        "Lines are the law and markers an ODE solver. The law is exact for two classes, and for "
        "more it holds as the margin grows. Each unit of margin multiplies the wait by e, unless "
        "the vertex's entry of T is zero.",
    )
