"""Ridge regression on one-hot labels, whose leave-one-out predictions have a closed form."""

import numpy as np
from scipy.linalg import eigh

from labelnoise.core.arrays import Array
from labelnoise.methods.robust.bases import Basis
from labelnoise.methods.robust.task import Fit, Task

# The prior variance of the signal over that of the noise.
SIGNAL_TO_NOISE = np.geomspace(0.003, 300, 11)


def fit_ridge(task: Task, basis: Basis) -> Fit:
    """Averages over penalties. Symmetric noise only rescales this learner's expected output."""
    components, squares = basis.components, np.square(basis.components)
    row_weights = task.weights[:, None]
    correlations = components.T @ (task.targets * row_weights)
    coefficients, held_out = [], []
    for ratio in SIGNAL_TO_NOISE:
        gains = 1 / (len(task) * basis.variances + 1 / (task.worth * ratio))
        leverage = ((squares @ gains)[:, None] + 1 / len(task)) * row_weights
        coefficients.append(gains[:, None] * correlations)
        left_out = (components @ coefficients[-1] - leverage * task.targets) / (1 - leverage)
        # Leaving a row out moves the mean away from its label, which would swamp a weak signal.
        held_out.append(left_out + task.targets * row_weights / (len(task) - row_weights))
    if task.groups is not None:
        held_out = list(_by_folds(task, components))
    weights = task.plausibility(held_out)
    projection = basis.projection.then(np.tensordot(weights, coefficients, 1))
    return Fit(projection, np.tensordot(weights, held_out, 1), "linear")


def _by_folds(task: Task, components: Array) -> Array:
    """Held-out predictions at each penalty, since leaving out one row would leave its group in."""
    held_out = np.zeros((len(SIGNAL_TO_NOISE), *task.targets.shape))
    for fold in task.folds:
        weights, seen, targets = task.evidence[~fold], components[~fold], task.targets[~fold]
        centre = np.average(seen, axis=0, weights=weights)
        weighted = (seen - centre) * weights[:, None]
        variances, directions = eigh(weighted.T @ (seen - centre), driver="evd")
        unseen = (components[fold] - centre) @ directions
        correlations = directions.T @ (weighted.T @ targets)
        for predictions, ratio in zip(held_out, SIGNAL_TO_NOISE, strict=True):
            predictions[fold] = unseen @ (correlations / (variances + 1 / ratio)[:, None])
    return held_out
