"""Worlds of K classes whose flips depend on the input alone, and land evenly."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval
from labelnoise.paper_checks.context import CONFIDENCE, Context
from labelnoise.paper_checks.ndx.bias import DRAWS, NOISES, standard_inputs
from labelnoise.simulate.continuous_worlds import ContinuousWorld
from labelnoise.simulate.risk import simulate_bias
from labelnoise.theory.ndx_classes import from_label, ndx_class_terms
from labelnoise.theory.transition import symmetric_matrix

_INPUTS = 50


def _logits(x: Array, classes: int) -> Array:
    """Wavy sectors of the plane. The other dimensions are distractions."""
    angles = 2 * np.pi * np.arange(classes) / classes
    return 4 * (x[:, :2] + np.sin(2 * x[:, 1::-1]) / 2) @ [np.cos(angles), np.sin(angles)]


def _near_the_boundary(x: Array, classes: int) -> Array:
    second, first = np.sort(_logits(x, classes))[:, -2:].T
    # Narrower sectors have smaller gaps, so the width shrinks to keep a mean of about 30%.
    return 0.45 * np.exp(-(((first - second) * classes**2 / 65) ** 2))


def _world(classes: int, rates: Callable[[Array, int], Array]) -> ContinuousWorld:
    return ContinuousWorld(
        lambda x: softmax(_logits(x, classes), axis=1),
        lambda x: symmetric_matrix(classes, rates(x, classes)[:, None, None]),
        standard_inputs,
    )


WORLDS = {
    "3 classes, boundary": _world(3, _near_the_boundary),
    "3 classes, clusters": _world(3, lambda x, _: NOISES["clusters"](x)),
    "6 classes, boundary": _world(6, _near_the_boundary),
}


def bias_of(context: Context, name: str, true_posteriors: bool) -> Interval:
    """The scorer is the best there is. Without the true posteriors, it stands in for both."""
    world = WORLDS[name].discretized(_INPUTS, seed=0)
    clean, base, rho = list(world.eta.T), list(-np.log(world.eta.T)), 1 - world.T[:, 0, 0]
    noisy = list(world.noisy_eta.T) if true_posteriors else clean
    corrected = [
        ndx_class_terms(from_label(clean, y), from_label(noisy, y), rho, from_label(base, y))
        for y in range(world.class_count)
    ]
    losses = np.column_stack([terms.quotient() for terms in corrected])
    rng = context.rng(f"{name} {true_posteriors}")
    return simulate_bias(world, losses, np.transpose(base), DRAWS, rng, 1 - CONFIDENCE)
