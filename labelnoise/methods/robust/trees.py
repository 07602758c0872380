"""A forest and boosted trees, for thresholds and interactions."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingClassifier
from sklearn.tree import ExtraTreeRegressor

from labelnoise.core.arrays import Array
from labelnoise.methods.robust.task import Fit, Task

TREES = 120
MAX_ROWS_A_TREE = 8000
# Leaves x classes, which bounds a tree's memory.
MAX_TREE_ENTRIES = 20_000
SHRINKAGES = (0.5, 3, 10, 30, 100, 300, 1000)

ROUNDS = (8, 16, 32, 64, 128)
# Boosting grows a tree for each class in each round, so with more it would take most of the time.
MAX_BOOSTED_CLASSES = 5
MIN_BOOSTED_ROWS = 50
BINS = 200


@dataclass(frozen=True)
class Forest:
    """Trees, each with the output of every node."""

    trees: list[Any]
    outputs: list[Array]

    def __call__(self, features: Array) -> Array:
        features = np.ascontiguousarray(features, dtype=np.float32)
        pairs = zip(self.trees, self.outputs, strict=True)
        total = sum(output[tree.apply(features)] for tree, output in pairs)
        return np.divide(total, len(self.trees))


def fit_forest(task: Task) -> Fit:
    """Extremely randomized trees, grown deep once and then shrunk as far as the noise demands.

    The change of mean at a split is divided by 1 + shrinkage / rows at the split (Agarwal et al.,
    2022). The trees that did not draw a row give its held-out prediction, at every shrinkage.
    """
    features = np.ascontiguousarray(task.features, dtype=np.float32)
    trees = []
    totals, votes = np.zeros((len(task), len(SHRINKAGES), task.classes)), np.zeros(len(task))
    for tree, unseen in _grow(task, features):
        trees.append(tree)
        totals[unseen] += _shrunk(tree, np.eye(len(SHRINKAGES)))[tree.apply(features[unseen])]
        votes += unseen
    held_out = list(totals.swapaxes(0, 1) / votes.clip(min=1)[:, None])
    weights = task.plausibility(held_out)
    outputs = [_shrunk(tree, weights[:, None])[:, 0] for tree in trees]
    return Fit(Forest(trees, outputs), np.tensordot(weights, held_out, 1), "probability")


def _grow(task: Task, features: Array) -> Iterator[tuple[Any, Array]]:
    """Each tree, with the rows that it did not see. Groups are drawn whole."""
    width, drawn = features.shape[1], min(len(task), MAX_ROWS_A_TREE)
    shape = {
        "max_features": int(min(width, np.ceil(2 * np.sqrt(width)))),
        "min_samples_split": max(2, 3 * drawn * task.classes // MAX_TREE_ENTRIES),
    }
    if task.groups is None:
        forest = ExtraTreesRegressor(
            TREES, bootstrap=True, max_samples=drawn, random_state=task.seed, **shape
        ).fit(features, task.targets, task.sample_weight)
        for each, seen in zip(forest.estimators_, forest.estimators_samples_, strict=True):
            yield each.tree_, np.bincount(seen, minlength=len(task)) == 0
        return
    rng, count = np.random.default_rng(task.seed), task.groups.max() + 1
    for _ in range(TREES):
        draws = rng.integers(count, size=max(count * drawn // len(task), 2))
        times = np.bincount(draws, minlength=count)[task.groups]
        tree = ExtraTreeRegressor(random_state=int(rng.integers(2**31)), **shape)
        yield tree.fit(features, task.targets, times * task.evidence).tree_, times == 0


def _shrunk(tree: Any, mixtures: Array) -> Array:
    """Each node's shrunk mean less the root's, for each column of weights on `SHRINKAGES`."""
    splits = np.flatnonzero(tree.children_left >= 0)
    ancestor = np.zeros(tree.node_count, dtype=int)
    ancestor[tree.children_left[splits]] = ancestor[tree.children_right[splits]] = splits
    rows, means = tree.weighted_n_node_samples[ancestor, None], tree.value[:, :, 0]
    kept = rows / (rows + SHRINKAGES) @ mixtures
    sums = kept[:, :, None] * (means - means[ancestor])[:, None]
    # Each pass doubles the length of the path that has been summed.
    while ancestor.any():
        sums, ancestor = sums + sums[ancestor], ancestor[ancestor]
    return sums


@dataclass(frozen=True)
class Boosters:
    """The mean of the folds' models. Each knows only the classes in its own training rows."""

    models: list[Any]
    frequencies: Array

    def __call__(self, features: Array) -> Array:
        total = np.zeros((len(features), len(self.frequencies)))
        for model in self.models:
            total[:, model.classes_] += model.predict_proba(features)
        return total / len(self.models) - self.frequencies


def suits_boosting(task: Task) -> bool:
    varied = all(np.ptp(task.labels[~fold]) for fold in task.folds)
    return varied and task.classes <= MAX_BOOSTED_CLASSES and len(task) >= MIN_BOOSTED_ROWS


def fit_boosting(task: Task) -> Fit:
    """Small trees on the plain log loss. The rounds double until held-out labels stop gaining."""
    rows = task.worth * len(task)
    models = [
        HistGradientBoostingClassifier(
            learning_rate=0.15,
            max_leaf_nodes=int(np.clip(np.sqrt(rows) / 8, 4, 12)),
            min_samples_leaf=int(max(10, np.sqrt(rows) / 3) / task.worth),
            l2_regularization=5.0,
            max_features=0.5,
            early_stopping=False,
            warm_start=True,
            random_state=task.seed + fold,
        )
        for fold in range(len(task.folds))
    ]
    weighted = not (task.evidence == 1).all()
    features = _in_bins(task.features) if weighted else task.features
    held_out, least_error = np.zeros_like(task.targets), np.inf
    for rounds in ROUNDS:
        for model, fold in zip(models, task.folds, strict=True):
            weights = task.evidence[~fold] if weighted else None
            model.set_params(max_iter=rounds).fit(features[~fold], task.labels[~fold], weights)
            held_out[fold] = Boosters([model], task.frequencies)(task.features[fold])
        error = task.squared_error(held_out)
        if error >= least_error:
            break
        least_error = error
        best = Fit(Boosters(deepcopy(models), task.frequencies), held_out.copy(), "probability")
    return best


def _in_bins(features: Array) -> Array:
    """Each value as its bin's mean. scikit-learn takes a hundred times as long to bin by weight."""
    binned = features.copy()
    for column in binned.T:
        if len(np.unique(column)) > BINS:
            edges = np.quantile(column, np.arange(1, BINS) / BINS)
            bins = np.searchsorted(edges, column)
            column[:] = np.bincount(bins, column)[bins] / np.bincount(bins)[bins]
    return binned
