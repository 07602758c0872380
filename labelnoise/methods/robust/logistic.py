"""Logistic regression with the forward-corrected loss."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from labelnoise.core.arrays import Array
from labelnoise.methods.robust.bases import Basis
from labelnoise.methods.robust.task import Fit, Task

MAX_COMPONENTS = 200
# The prior standard deviation of a logit, from the strongest penalty to the weakest.
LOGIT_SCALES = (1.0, 2.5, 6.0, 15.0, 40.0)
STEPS = 20
# A setting whose held-out log-likelihood is this far below the best ends the search.
HOPELESS = 3.0


def fit_logistic(task: Task, basis: Basis, T: Array) -> Fit:
    """Maximizes the likelihood of softmax(logits) @ T, and averages over penalties.

    Every fold trains at once, and each penalty starts from the solution of the one before.
    """
    if not basis.variances.size:
        # Every feature is constant, and the folds' intercepts must not pass for a signal.
        nothing = basis.projection.then(np.zeros((0, task.classes)))
        return Fit(nothing, np.zeros_like(task.targets), "logit")
    variances = np.r_[1.0, basis.variances[:MAX_COMPONENTS]]
    design = np.column_stack([np.ones(len(task)), basis.components[:, :MAX_COMPONENTS]])
    design = design.astype(np.float32)
    # K x 1 x N, since sums over classes are quickest along the first axis.
    label_chances = T[:, None, task.labels].astype(np.float32).clip(min=1e-6)
    rows = task.training_rows.T.astype(np.float32)
    shape = (task.classes, len(rows), len(variances))
    rows_counted = task.worth * len(task)
    curvature = rows_counted * variances * np.square(T - T.mean(axis=0)).sum() / task.classes**2 / 2

    def logits_of(coefficients: Array) -> Array:
        flat = coefficients.reshape(-1, len(variances)).astype(np.float32)
        return (flat @ design.T).reshape(*shape[:2], -1)

    def loss(scaled: Array, units: Array, penalty: float) -> tuple[float, Array]:
        coefficients = scaled.reshape(shape) * units
        clean = softmax(logits_of(coefficients), axis=0)
        joint = clean * label_chances
        noisy = joint.sum(axis=0)
        residuals = (clean - joint / noisy) * rows
        gradient = (residuals.reshape(-1, len(task)) @ design).reshape(shape)
        value = penalty / 2 * np.square(coefficients).sum()
        value -= (np.log(noisy) * rows).sum(dtype=float)
        return value, ((gradient + penalty * coefficients) * units).ravel()

    coefficients = np.zeros(shape)
    path, held_out, likelihoods = [], [], []
    for scale in LOGIT_SCALES:
        # In these units the loss is about equally curved in every direction.
        units = 1 / np.sqrt(curvature / scale + scale**-2)
        start = (coefficients / units).ravel()
        options = {"maxiter": STEPS, "ftol": 1e-6, "maxcor": 5}
        found = minimize(loss, start, (units, scale**-2), "L-BFGS-B", jac=True, options=options)
        coefficients = found.x.reshape(shape) * units
        logits = task.held_out(logits_of(coefficients).T).astype(float)
        noisy = (softmax(logits, axis=1) * label_chances[:, 0].T).sum(axis=1)
        likelihoods.append((np.log(noisy) * task.evidence).sum())
        # The blend fits intercepts of its own.
        path.append(coefficients[:, -1, 1:].T)
        held_out.append(logits - coefficients[:, -1, 0])
        if likelihoods[-1] < max(likelihoods) - HOPELESS:
            break
    weights = softmax(likelihoods)
    projection = basis.projection.then(np.tensordot(weights, path, 1))
    return Fit(projection, np.tensordot(weights, held_out, 1), "logit")
