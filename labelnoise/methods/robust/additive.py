"""A sparse additive model, for tables in which a few columns carry the signal.

It is a sum of single effects (Wang, Sarkar, Carbonetto and Stephens, 2020). Each effect is one
slope or one step in one column, and is averaged over its posterior instead of being picked.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from labelnoise.core.arrays import Array
from labelnoise.methods.robust.task import Fit, Task

EFFECTS = 12
SWEEPS = 6
MAX_STEPS = 9
# Limits on the steps of all columns together, and on those times the rows.
MAX_TERMS = 600
MAX_ENTRIES = 12_000_000
# An effect's prior variance is at least this many times its squared standard error.
WEAKEST_EFFECT = 2.0


@dataclass(frozen=True)
class AdditiveModel:
    columns: Array
    thresholds: Array
    centre: Array
    coefficients: Array

    def __call__(self, features: Array) -> Array:
        return (_terms(features, self.columns, self.thresholds) - self.centre) @ self.coefficients


def fit_additive(task: Task) -> Fit:
    columns, thresholds = _steps(task.features)
    terms = _terms(task.features, columns, thresholds)
    centre, spread = task.mean(terms), terms.std(axis=0)
    spread[spread < 1e-6] = np.inf
    design = ((terms - centre) / spread).astype(np.float32)
    # Every column is equally likely to matter, and its steps share half of its chance.
    steps = np.bincount(columns, minlength=task.features.shape[1])
    log_prior = -np.log(np.r_[np.where(steps, 2, 1), 2 * steps[columns]])
    coefficients = _single_effects(task, design, log_prior)
    predictions = np.tensordot(design, coefficients.astype(np.float32), 1)
    model = AdditiveModel(columns, thresholds, centre, coefficients[:, -1] / spread[:, None])
    return Fit(model, task.held_out(predictions).astype(float), "linear")


def _single_effects(task: Task, design: Array, log_prior: Array) -> Array:
    """Posterior mean coefficients, terms x (F + 1) x K, by coordinate ascent on all at once."""
    rows = np.repeat(task.training_rows, task.classes, axis=1).astype(np.float32)
    residuals = np.tile(task.targets, len(task.folds) + 1).astype(np.float32) * rows
    sizes = np.repeat(np.square(design).T @ task.training_rows, task.classes, axis=1) + 1e-6
    counts = rows.sum(axis=0)
    effects = np.zeros((EFFECTS, *sizes.shape), dtype=np.float32)
    fitted = np.zeros((EFFECTS, *rows.shape), dtype=np.float32)
    row_weights = task.evidence[:, None].astype(np.float32).clip(min=1e-30)

    def squared_errors() -> Array:
        # The residuals carry their rows' weights, which squaring would count twice.
        return (np.square(residuals) / row_weights).sum(axis=0)

    priors = np.tile(0.05 * squared_errors() / counts, (EFFECTS, 1))
    for _ in range(SWEEPS):
        for effect in range(EFFECTS):
            residuals += fitted[effect]
            noise = squared_errors() / counts + 1e-6
            prior = np.maximum(priors[effect], WEAKEST_EFFECT * noise / counts)
            variance = 1 / (sizes / noise + 1 / prior)
            mean = variance * (design.T @ residuals) / noise
            chance = softmax(log_prior[:, None] + (np.log(variance) + mean**2 / variance) / 2, 0)
            # Rounded, because denormal numbers slow the product below a hundredfold.
            effects[effect] = (chance * mean).round(12)
            priors[effect] = (chance * (mean**2 + variance)).sum(axis=0)
            fitted[effect] = design @ effects[effect] * rows
            residuals -= fitted[effect]
    return effects.sum(axis=0, dtype=float).reshape(len(sizes), -1, task.classes)


def _steps(features: Array) -> tuple[Array, Array]:
    """The column and threshold of each step, at quantiles. A column of two values needs none."""
    values = [np.unique(column) for column in features.T]
    graded = [column for column, distinct in enumerate(values) if len(distinct) > 2]
    count = min(MAX_STEPS, min(MAX_TERMS, MAX_ENTRIES // len(features)) // max(len(graded), 1))
    levels = np.arange(1, count + 1) / (count + 1)
    steps = []
    for column in graded:
        distinct = values[column]
        below = np.searchsorted(distinct, np.quantile(features[:, column], levels, method="lower"))
        below = np.unique(below.clip(max=len(distinct) - 2))
        steps += [(column, middle) for middle in (distinct[below] + distinct[below + 1]) / 2]
    columns, thresholds = np.reshape(steps, (-1, 2)).T
    return columns.astype(int), thresholds


def _terms(features: Array, columns: Array, thresholds: Array) -> Array:
    return np.hstack([features, features[:, columns] > thresholds])
