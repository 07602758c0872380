"""Probabilities for a table's rows, each from models that never saw that row's label."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from labelnoise.core.arrays import Array
from labelnoise.core.progress import Progress, silent
from labelnoise.methods.tabular.folds import stratified_folds
from labelnoise.theory.probability import pick

FOLDS = 5
MAX_TRAINING_ROWS = 20_000

# A forest holds a distribution over the classes at every node.
_MAX_FOREST_CLASSES = 100
_PREDICTION_CHUNK = 50_000
_SPARSE = "sparse logistic regression"

Learners = dict[str, Callable[[], Any]]


def out_of_sample_probabilities(
    features: Array,
    labels: Array,
    classes: int,
    rng: np.random.Generator,
    progress: Progress = silent,
    wide: sparse.csr_array | None = None,
) -> tuple[Array, dict[str, float]]:
    """Cross-validate a few learners and blend them. Returns the blend and each one's weight.

    `wide` holds the features in sparse form, with rows of about unit length, for one more learner.
    """
    features = features.astype(np.float32)
    folds = _folds(features, labels, rng)
    learners = _learners(features, classes, int(rng.integers(2**31)))
    inputs: dict[str, Any] = dict.fromkeys(learners, features)
    if wide is not None:
        learners[_SPARSE] = lambda: LogisticRegression(C=5, tol=1e-4)
        inputs[_SPARSE] = wide
    predictions = np.zeros((len(learners), len(labels), classes), dtype=np.float32)
    for fold in range(FOLDS):
        progress("Cross-validating", fold, FOLDS)
        train = rng.permutation(np.flatnonzero(folds != fold))[:MAX_TRAINING_ROWS]
        held_out = np.flatnonzero(folds == fold)
        for output, (name, learner) in zip(predictions, learners.items(), strict=True):
            _predict_into(output, held_out, learner(), inputs[name], labels, train)
    progress("Cross-validating", FOLDS, FOLDS)
    weights = _mixture_weights(np.array([pick(each, labels) for each in predictions], dtype=float))
    blend = np.einsum("l,lnk->nk", weights, predictions)
    return blend / blend.sum(axis=1, keepdims=True), dict(
        zip(learners, weights.tolist(), strict=True)
    )


def _learners(features: Array, classes: int, seed: int) -> Learners:
    rows, width = features.shape
    landmarks = min(200, rows // 2)
    spread = max(float(features.var(axis=0).sum()), 1e-6)
    learners: Learners = {
        "logistic regression": lambda: LogisticRegression(C=min(1, 3 / width), tol=1e-3),
        "a Gaussian kernel": lambda: make_pipeline(
            Nystroem(gamma=0.5 / spread, n_components=landmarks, random_state=seed),
            LogisticRegression(C=3, tol=3e-4),
        ),
    }
    if classes <= _MAX_FOREST_CLASSES:
        leaf = int(np.clip(min(rows, MAX_TRAINING_ROWS) ** 0.5 / 8, 3, 20))
        learners["extra trees"] = lambda: ExtraTreesClassifier(
            50,
            min_samples_leaf=leaf,
            max_features=min(width, int(2 * width**0.5)),
            random_state=seed,
        )
    return learners


def _folds(features: Array, labels: Array, rng: np.random.Generator) -> Array:
    """Copies of a row share a fold, or each would give away the other's label.

    If most rows have copies, the features are just coarse, and the copies are distinct examples.
    """
    groups, distinct = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(features), index=False))
    if len(distinct) < max(len(labels) / 5, 50):
        groups = np.arange(len(labels))
    first_rows = np.unique(groups, return_index=True)[1]
    return stratified_folds(labels[first_rows], FOLDS, rng).argmax(axis=0)[groups]


def _predict_into(
    output: Array, rows: Array, model: Any, features: Array, labels: Array, train: Array
) -> None:
    if np.ptp(labels[train]) == 0:
        output[rows, labels[train[0]]] = 1
        return
    with warnings.catch_warnings():
        # An unfinished fit still ranks the rows, and the blend weighs it by how well it does.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes|n_components > n_samples")
        model.fit(features[train], labels[train])
    for start in range(0, len(rows), _PREDICTION_CHUNK):
        chunk = rows[start : start + _PREDICTION_CHUNK]
        output[np.ix_(chunk, model.classes_)] = model.predict_proba(features[chunk])


def _mixture_weights(likelihoods: Array) -> Array:
    """The weights of the learners under which the labels are likeliest."""
    likelihoods = likelihoods + 1e-6

    def loss_and_gradient(weights: Array) -> tuple[float, Array]:
        # The sum of the weights is in the loss so that it is 1 at the minimum.
        blend = weights @ likelihoods
        return weights.sum() - np.log(blend).mean(), 1 - (likelihoods / blend).mean(axis=1)

    even = np.full(len(likelihoods), 1 / len(likelihoods))
    weights = minimize(loss_and_gradient, even, jac=True, bounds=[(1e-6, 1)] * len(even)).x
    return weights / weights.sum()
