"""Probabilities for a table's rows, each from models that never saw that row's label."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from labelnoise.core.arrays import Array
from labelnoise.core.progress import Progress, silent
from labelnoise.methods.tabular.clusters import NoisyClusters
from labelnoise.methods.tabular.folds import stratified_folds
from labelnoise.theory.probability import pick

FOLDS = 5
MAX_TRAINING_ROWS = 20_000

# A forest holds a distribution over the classes at every node.
_MAX_FOREST_CLASSES = 100
_PREDICTION_CHUNK = 50_000
_SPARSE = "sparse logistic regression"

_LINEAR, _CLUSTERS = "logistic regression", "Gaussian clusters"
# With more independent rows than this, their labels alone show where the classes part.
_MOST_CLUSTERED = 1000

Learners = dict[str, Callable[[], Any]]


@dataclass(frozen=True)
class OutOfSample:
    """The blend's `probabilities`, and each learner's weight in it.

    Attributes:
        linear: The probabilities of the linear learner, whose log odds show the features' tails.
        between: The share of rows that lie between clusters, if those explain the labels best.
    """

    probabilities: Array
    weights: dict[str, float]
    linear: Array
    between: float | None


def out_of_sample_probabilities(
    features: Array,
    labels: Array,
    classes: int,
    rng: np.random.Generator,
    progress: Progress = silent,
    wide: sparse.csr_array | None = None,
    groups: Array | None = None,
) -> OutOfSample:
    """Cross-validate a few learners and blend them.

    `wide` holds the features in sparse form, with rows of about unit length, for one more learner.
    No model judges a row of one of the `groups` that it has seen.
    """
    features = features.astype(np.float32)
    folds = stratified_folds(labels, FOLDS, rng, groups).argmax(axis=0)
    worth = 1.0 if groups is None else (groups.max() + 1) / len(labels)
    learners = _learners(features, classes, worth, int(rng.integers(2**31)))
    inputs: dict[str, Any] = dict.fromkeys(learners, features)
    if wide is not None:
        learners[_SPARSE] = lambda: LogisticRegression(C=5, tol=1e-4)
        inputs[_SPARSE] = wide
    predictions = np.zeros((len(learners), len(labels), classes), dtype=np.float32)
    unsure = np.full(len(labels), 0.5)
    for fold in range(FOLDS):
        progress("Cross-validating", fold, FOLDS)
        train = rng.permutation(np.flatnonzero(folds != fold))[:MAX_TRAINING_ROWS]
        held_out = np.flatnonzero(folds == fold)
        for output, (name, learner) in zip(predictions, learners.items(), strict=True):
            _predict_into(output, held_out, model := learner(), inputs[name], labels, train)
            if name == _CLUSTERS and np.ptp(labels[train]):
                unsure[held_out] = 1 - model.memberships(features[held_out]).max(axis=1)
    progress("Cross-validating", FOLDS, FOLDS)
    weights = _mixture_weights(np.array([pick(each, labels) for each in predictions], dtype=float))
    blend = np.einsum("l,lnk->nk", weights, predictions)
    by_name = dict(zip(learners, weights.tolist(), strict=True))
    between = float(unsure.mean()) if by_name.get(_CLUSTERS, 0) > 0.5 else None
    return OutOfSample(blend / blend.sum(axis=1, keepdims=True), by_name, predictions[0], between)


def _learners(features: Array, classes: int, worth: float, seed: int) -> Learners:
    """They are held back as if each row were only `worth` that much of one."""
    rows, width = features.shape
    landmarks = min(200, rows // 2)
    spread = max(float(features.var(axis=0).sum()), 1e-6)
    learners: Learners = {
        _LINEAR: lambda: LogisticRegression(C=worth * min(1, 3 / width), tol=1e-3),
        "a Gaussian kernel": lambda: make_pipeline(
            Nystroem(gamma=0.5 / spread, n_components=landmarks, random_state=seed),
            LogisticRegression(C=3 * worth, tol=3e-4),
        ),
    }
    if classes <= _MAX_FOREST_CLASSES:
        leaf = np.clip(min(worth * rows, MAX_TRAINING_ROWS) ** 0.5 / 8, 3, 20)
        leaf = int(min(leaf / worth, max(rows / 20, leaf)))
        learners["extra trees"] = lambda: ExtraTreesClassifier(
            50,
            min_samples_leaf=leaf,
            max_features=min(width, int(2 * width**0.5)),
            random_state=seed,
        )
    if worth * rows <= _MOST_CLUSTERED:
        graded = np.flatnonzero([len(np.unique(column)) >= 10 for column in features.T])
        if 0 < len(graded) <= worth * rows / 5:
            learners[_CLUSTERS] = lambda: NoisyClusters(graded, worth)
    return learners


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
