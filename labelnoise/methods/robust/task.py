"""What every learner is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from labelnoise.core.arrays import Array
from labelnoise.methods.arguments import draw_seed
from labelnoise.methods.tabular.folds import stratified_folds
from labelnoise.methods.tabular.groups import Groups, likeness

FOLDS = 5

Predictor = Callable[[Array], Array]


@dataclass(frozen=True)
class Task:
    """N x D `features`, noisy `labels` from 0 to `classes` - 1, and F x N masks of `folds`.

    `sample_weight` is positive, with a mean of 1. The rows of one of the `groups` share a fold,
    and on average a row is `worth` so much of an independent one.
    """

    features: Array
    labels: Array
    classes: int
    folds: Array
    seed: int
    sample_weight: Array | None = None
    groups: Array | None = None
    worth: float = 1.0

    @classmethod
    def of(
        cls,
        features: Array,
        labels: Array,
        classes: int,
        weights: Array | None,
        groups: Groups | None,
        rng: np.random.Generator,
    ) -> Self:
        """With its folds drawn, and with less weight on each row of a large group."""
        index, worth = groups.index if groups else None, 1.0
        if groups:
            shares = groups.weights(likeness(groups.index, labels))
            weights, worth = shares if weights is None else shares * weights, float(shares.mean())
        weights = weights / weights.mean() if weights is not None and np.ptp(weights) else None
        count = len(labels) if index is None else index.max() + 1
        folds = stratified_folds(labels, min(FOLDS, count), rng, index)
        return cls(features, labels, classes, folds, draw_seed(rng), weights, index, worth)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def weights(self) -> Array:
        return np.ones(len(self)) if self.sample_weight is None else self.sample_weight

    @cached_property
    def evidence(self) -> Array:
        """How many independent rows each one counts for in a likelihood."""
        return self.weights * self.worth

    @cached_property
    def frequencies(self) -> Array:
        return np.bincount(self.labels, self.weights, self.classes) / len(self)

    def mean(self, values: Array) -> Array:
        """The weighted mean over the rows."""
        return np.average(values, axis=0, weights=self.sample_weight)

    def squared_error(self, predictions: Array) -> float:
        return float((np.square(self.targets - predictions) * self.weights[:, None]).sum())

    @cached_property
    def targets(self) -> Array:
        """One-hot labels less their mean, N x K."""
        return (self.labels[:, None] == np.arange(self.classes)) - self.frequencies

    @cached_property
    def training_rows(self) -> Array:
        """N x (F + 1): each row's weight in each fold's model, and last, in the whole model."""
        trains = np.column_stack([*~self.folds, np.ones(len(self), dtype=bool)])
        return trains * self.evidence[:, None]

    def held_out(self, predictions: Array) -> Array:
        """From N x (F + 1) x K predictions, each row's from the model that did not train on it."""
        return predictions[np.arange(len(self)), self.folds.argmax(axis=0)]

    def plausibility(self, predictions: list[Array]) -> Array:
        """Weights for rival held-out predictions of `targets`, from their normal likelihoods.

        Under heavy noise many settings fit about equally well, and their average is a safer bet
        than the one that happens to be best.
        """
        errors = np.array(list(map(self.squared_error, predictions)))
        return softmax(-self.worth * len(self) * (self.classes - 1) / 2 * np.log(errors + 1e-12))


@dataclass(frozen=True)
class Fit:
    """A trained learner.

    Attributes:
        predict: From features to N x K outputs. It must pickle.
        held_out: The output for each training row, made without that row's label.
        scale: "probability" outputs estimate P(noisy label | x) less the labels' frequencies.
            "linear" ones aim at the same, but can overshoot. "logit" ones are for the clean label.
    """

    predict: Predictor
    held_out: Array
    scale: str
