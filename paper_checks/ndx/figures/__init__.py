"""This paper's figures, drawn from stored results."""

from functools import partial

from labelnoise.paper_checks.ndx.figures import loss, protocols
from labelnoise.paper_checks.paper import Figures

FIGURES = Figures(
    {
        "ndx_bias": loss.bias,
        "ndx_loss": loss.loss,
        "ndx_calibration": loss.calibration,
        "ndx_premise": partial(loss.leads, "ndx-premise"),
        "ndx_classes": partial(loss.leads, "ndx-classes"),
    },
    protocols.sections,
)
