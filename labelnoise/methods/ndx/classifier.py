"""NDX as a scikit-learn classifier."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, Self

import numpy as np
import torch
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted, validate_data

from labelnoise.core.arrays import Array, warn_if_reordered
from labelnoise.methods.arguments import (
    as_generator,
    check_choice,
    check_count,
    check_number,
    draw_seed,
)
from labelnoise.methods.ndx.autoencoder import AutoencoderDifficulty
from labelnoise.methods.ndx.boosting import BoostingLearner
from labelnoise.methods.ndx.difficulty import KMeansDifficulty, UnsupervisedDifficulty
from labelnoise.methods.ndx.links import Elementwise, report_mean_rate
from labelnoise.methods.ndx.loss import NDXLoss
from labelnoise.methods.ndx.mlp import MLPLearner
from labelnoise.methods.ndx.objective import HESSIAN_RULES
from labelnoise.methods.ndx.selection import split
from labelnoise.methods.ndx.task import FoldedSetting, FoldModels, Learner
from labelnoise.methods.tabular.class_labels import AnyArrayClassifierMixin, encode_labels
from labelnoise.methods.tabular.tables import TableEncoder, as_table

Candidates = float | Sequence[float]

# None for the two that come from the learner's own scores while it trains.
DIFFICULTIES: dict[str, type[UnsupervisedDifficulty] | None] = {
    "boundary": None,
    "votes": None,
    "kmeans": KMeansDifficulty,
    "autoencoder": AutoencoderDifficulty,
}


class NDXClassifier(AnyArrayClassifierMixin, BaseEstimator):
    """A scikit-learn classifier for two classes with noisy labels, trained on `NDXLoss` on the CPU.

    `lam`, `beta` and `learning_rate` each take a number or a list. It tries every combination,
    keeps the most accurate on held-out noisy labels, and refits that on all the rows. The encoding
    and the difficulty use no labels, so they are fitted once, on all the rows.

    It takes arrays, sparse matrices and data frames. Numbers are standardized, a gap becomes the
    median, and a column with gaps in training gains a flag. Text and categories are one-hot over
    their 100 commonest values, missing included, and any other value is all zeros. Dates and
    infinities are refused.

    LightGBM starts at the log-odds of the training labels, and gets the exact gradient. In the
    warm-up the unclipped log loss keeps its own Hessian, so those rounds equal its `binary`
    objective.

    Args:
        learner: "mlp", or "lightgbm", which needs the extra `gbm`.
        lam: The values of λ to try.
        beta: The values of β to try.
        learning_rate: By default (0.01, 0.03) for the MLP's AdamW, and (0.05, 0.15) for LightGBM.
        n_iter: Epochs or boosting rounds. By default 20 and 50. With 128 rows or fewer an epoch
            is one step, so raise it if a warning says that every row gets the same label.
        warm_up: The share of `n_iter` that uses the base loss. At 1 nothing is corrected.
        cv: "auto" is 5 stratified folds, or only the first of them from 5,000 rows up. Or a number
            of folds, a scikit-learn splitter, or a list of (train, test) row numbers.
        difficulty: "boundary", "votes", "kmeans" or "autoencoder", or a `KMeansDifficulty` or
            `AutoencoderDifficulty` with settings of its own.
        n_voters: For difficulty="votes", how many models train side by side, each on a bootstrap
            sample. Their current votes give ρ, and their mean score predicts.
        use_representation: Train on the autoencoder's code instead of the features.
        noisy_posterior: "joint" reads P(noisy | x) off the model being trained. "disjoint" freezes
            it from an uncorrected model that is trained first.
        link: See `flip_rates`.
        base: See `NDXLoss`.
        clip: See `NDXLoss`.
        detach_rho: See `NDXLoss`.
        hessian: What LightGBM gets in place of the loss's Hessian, which can be negative:
            "constant" is 1/4, "logistic" is the log loss's, and "absolute" drops the sign.
            The last two are at least 0.001.
        learner_params: The MLP takes `hidden=(64, 32)`, `batch_size=128`, `weight_decay=0.3` and
            `input_penalty=0.08`. That penalty helps it to ignore useless columns: it is a group
            lasso on each feature's weights, divided by the square root of the number of rows.
            LightGBM takes its own parameters. Ours are `num_leaves` of rows / 20, from 4 to 31,
            `min_data_in_leaf=5`, `lambda_l2=3`, `extra_trees=True` and `num_threads=1`.
        random_state: The seed of the folds and of training.

    Attributes:
        classes_: The two labels. A positive score means the second.
        best_params_: The chosen `lam`, `beta` and `learning_rate`.
        cv_results_: Each combination with its `noisy_accuracy` and `standard_error`, as columns.
            It is None if there was only one.
        flip_rates_: The ρ that the link gives each training row. It is an assumption of the loss,
            not an estimate of the noise in the labels.
        mean_flip_rate_: Their mean. At 1/2 or more there is a warning.
        difficulty_: The fitted k-means or autoencoder difficulty, or None.

    Examples:
        >>> from sklearn.datasets import make_blobs
        >>> from labelnoise import NDXClassifier, corrupt
        >>> X, clean = make_blobs(200, centers=[[0, 0], [6, 0]], random_state=0)
        >>> noisy = corrupt(clean, [[0.8, 0.2], [0.2, 0.8]], seed=0)
        >>> model = NDXClassifier(lam=1, beta=3, learning_rate=0.01, random_state=0).fit(X, noisy)
        >>> model.predict([[0, 0], [6, 0]]).tolist()
        [0, 1]
    """

    def __init__(
        self,
        learner: str = "mlp",
        *,
        lam: Candidates = (1.0, 2.0),
        beta: Candidates = (3.0, 20.0),
        learning_rate: Candidates | None = None,
        n_iter: int | None = None,
        warm_up: float = 0.2,
        cv: Any = "auto",
        difficulty: str | UnsupervisedDifficulty = "boundary",
        n_voters: int = 5,
        use_representation: bool = False,
        noisy_posterior: str = "joint",
        link: str | Elementwise = "logistic",
        base: str | Elementwise = "logistic",
        clip: float | None = None,
        detach_rho: bool = True,
        hessian: str = "constant",
        learner_params: Mapping[str, Any] | None = None,
        random_state: Any = None,
    ) -> None:
        self.learner, self.learner_params, self.hessian = learner, learner_params, hessian
        self.lam, self.beta, self.learning_rate, self.cv = lam, beta, learning_rate, cv
        self.n_iter, self.warm_up, self.noisy_posterior = n_iter, warm_up, noisy_posterior
        self.difficulty, self.n_voters, self.link = difficulty, n_voters, link
        self.base, self.clip, self.detach_rho = base, clip, detach_rho
        self.use_representation, self.random_state = use_representation, random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the settings and train, on noisy labels of exactly two classes."""
        self.__dict__.pop("model_", None)
        learner, rng = self._make_learner(), as_generator(self.random_state)
        warn_if_reordered(X=X, y=y)
        table = as_table(X)
        self.classes_, signs = encode_labels(y)
        if len(signs) != (rows := table.shape[0]):
            raise ValueError(f"X has {rows} rows and y has {len(signs)}. They must match.")
        validate_data(self, table, skip_check_array=True)
        self.encoder_ = TableEncoder(table)
        encoded = self.encoder_(table)
        self.difficulty_ = self._fit_difficulty(encoded, draw_seed(rng))
        tasks = self._tasks(learner, encoded, signs, draw_seed(rng))
        best = self._choose(learner, tasks, rng)
        self.best_params_ = _settings(best)
        self.model_ = self._train(learner, best)
        self._inspect(best, self.model_.scores(best.features)[0])
        return self

    def decision_function(self, X: Any) -> Array:
        """The raw score h, positive for `classes_[1]`."""
        check_is_fitted(self, "model_")
        table = as_table(X)
        validate_data(self, table, skip_check_array=True, reset=False)
        return self.model_.scores(self._features(self.encoder_(table)))[0].mean(axis=0)

    def predict(self, X: Any) -> Array:
        """Each row's label, as one of `classes_`."""
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def predict_proba(self, X: Any) -> Array:
        """sigmoid(-h) and sigmoid(h). They rank the rows, but NDX does not calibrate them."""
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _make_learner(self) -> Learner:
        params = {} if self.learner_params is None else self.learner_params
        if not isinstance(params, Mapping):
            raise ValueError(f"learner_params is {params!r}, but it must be a dict or None.")
        check_choice("hessian", self.hessian, HESSIAN_RULES)
        if check_choice("learner", self.learner, ("mlp", "lightgbm")) == "mlp":
            return MLPLearner.from_params(params)
        return BoostingLearner(self.hessian, params)

    def _fit_difficulty(self, encoded: Array, seed: int) -> Any:
        model: Any
        if isinstance(self.difficulty, UnsupervisedDifficulty):
            model = clone(self.difficulty)
        else:
            others = "a KMeansDifficulty or AutoencoderDifficulty"
            kind = DIFFICULTIES[check_choice("difficulty", self.difficulty, DIFFICULTIES, others)]
            model = kind and kind()
        if self.use_representation and not isinstance(model, AutoencoderDifficulty):
            raise ValueError(
                f"use_representation is set, but difficulty={self.difficulty!r} learns no "
                "representation. Use difficulty='autoencoder'."
            )
        if model is None:
            return None
        if model.random_state is None:
            model.set_params(random_state=seed)
        return model.fit(encoded)

    def _features(self, encoded: Array) -> Array:
        if not self.use_representation:
            return encoded
        # A sparse code is small and never negative, which would slow the MLP down.
        code = np.asarray(self.difficulty_.transform(encoded))
        activation = self.difficulty_.activation
        return (code - activation) / activation

    def _tasks(
        self, learner: Learner, encoded: Array, signs: Array, seed: int
    ) -> list[FoldedSetting]:
        """A task on all the rows for each combination of settings."""
        iterations = learner.default_iterations if self.n_iter is None else self.n_iter
        check_count("n_iter", iterations, 1)
        if check_number("warm_up", self.warm_up, 0) > 1:
            raise ValueError(
                f"warm_up is {self.warm_up}, but it must be a share of n_iter, from 0 to 1."
            )
        check_choice("noisy_posterior", self.noisy_posterior, ("joint", "disjoint"))
        rates = learner.default_learning_rates if self.learning_rate is None else self.learning_rate
        losses = [
            NDXLoss(
                lam, beta, self.detach_rho, "none", base=self.base, clip=self.clip, link=self.link
            )
            for lam, beta in product(_listed("lam", self.lam), _listed("beta", self.beta))
        ]
        features, all_rows = self._features(encoded), np.ones((1, len(signs)), dtype=bool)
        difficulty = None if self.difficulty_ is None else self.difficulty_.difficulty(encoded)
        members = check_count("n_voters", self.n_voters, 2) if self.difficulty == "votes" else 1
        return [
            FoldedSetting(
                features,
                signs,
                all_rows,
                loss,
                check_number("learning_rate", rate, 0, strict=True),
                iterations,
                round(self.warm_up * iterations),
                seed,
                members,
                difficulty,
            )
            for rate, loss in product(_listed("learning_rate", rates), losses)
        ]

    def _choose(
        self, learner: Learner, tasks: list[FoldedSetting], rng: np.random.Generator
    ) -> FoldedSetting:
        """The task with the best held-out accuracy on noisy labels. A tie goes to the first."""
        self.cv_results_: dict[str, Array] | None = None
        features, signs = tasks[0].features, tasks[0].signs
        train, held_out = split(self.cv, features, signs, rng)
        if len(tasks) == 1:
            return tasks[0]
        records = []
        for task in tasks:
            scores = self._train(learner, replace(task, folds=train)).scores(features).mean(axis=1)
            accuracy = ((scores > 0) == (signs > 0))[held_out].mean()
            error = np.sqrt(accuracy * (1 - accuracy) / held_out.any(axis=0).sum())
            records.append({**_settings(task), "noisy_accuracy": accuracy, "standard_error": error})
        self.cv_results_ = {key: np.array([row[key] for row in records]) for key in records[0]}
        return tasks[self.cv_results_["noisy_accuracy"].argmax()]

    def _train(self, learner: Learner, task: FoldedSetting) -> FoldModels:
        if self.noisy_posterior == "disjoint":
            # The log loss whatever the base is, since only its scores are log-odds.
            plain = replace(
                task, loss=NDXLoss(reduction="none"), warm_up=task.iterations, members=1
            )
            scores = learner.fit(plain).scores(task.features)[:, 0]
            task = replace(task, noisy_posterior=expit(scores))
        return learner.fit(task)

    def _inspect(self, task: FoldedSetting, scores: Array) -> None:
        """Record the final flip rates, and warn about a model that has learned nothing."""
        rates = task.rates(scores)
        if rates is None:
            rates = task.loss.boundary_rates(torch.tensor(scores[0])).numpy()
        self.flip_rates_, self.mean_flip_rate_ = rates, report_mean_rate(rates)
        positive = scores.mean(axis=0) > 0
        if positive.all() or not positive.any():
            warnings.warn(
                f"Training ended in a constant prediction: every training row gets "
                f"{self.classes_.tolist()[int(positive[0])]!r}, with {self.best_params_}. Try a "
                "larger learning_rate, n_iter or warm_up, or check that X says anything about y.",
                stacklevel=3,
            )


def _listed(name: str, candidates: Any) -> list[Any]:
    values = list(candidates) if np.ndim(candidates) else [candidates]
    if not values:
        raise ValueError(f"{name} is empty, but it must be a number or a list of numbers to try.")
    return values


def _settings(task: FoldedSetting) -> dict[str, float]:
    beta = float(task.loss.link.beta)
    return {"lam": task.loss.lam, "beta": beta, "learning_rate": task.learning_rate}
