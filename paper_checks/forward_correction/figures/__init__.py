"""This paper's figures, drawn from stored results."""

from labelnoise.paper_checks.forward_correction.figures import dynamics, regimes, runs
from labelnoise.paper_checks.paper import Figures

FIGURES = Figures(
    {
        "noise_rates": regimes.noise_rates,
        "gain_loss": regimes.gain_loss,
        "simplex": dynamics.simplex,
        "escape": dynamics.escape,
        "bridge": regimes.bridge,
    },
    runs.sections,
    runs.first_screen,
)
