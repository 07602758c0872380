"""NDX with LightGBM, through a custom objective."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from types import ModuleType
from typing import Any, ClassVar

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.core.extras import import_extra
from labelnoise.methods.ndx.objective import HESSIAN_RULES, ndx_objective, warm_up_objective
from labelnoise.methods.ndx.task import FoldedSetting

_ROWS_PER_LEAF = 20
_DEFAULT_PARAMS = {
    "min_data_in_leaf": 5,
    "lambda_l2": 3.0,
    "extra_trees": True,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbosity": -1,
}
# LightGBM's names for what the classifier sets itself, each with the argument to use instead.
_RESERVED = {
    "base": ("objective", "objective_type", "app", "application", "loss"),
    "learning_rate": ("learning_rate", "shrinkage_rate", "eta"),
    "random_state": ("seed", "random_seed", "random_state"),
    "n_iter": (
        *("num_iterations", "num_iteration", "n_iter", "num_tree", "num_trees", "num_round"),
        *("num_rounds", "nrounds", "num_boost_round", "n_estimators", "max_iter"),
    ),
}
# Where a default is set under its main name, LightGBM would ignore the user's alias of it.
_ALIASES = {
    "num_leaves": ("num_leaf", "max_leaves", "max_leaf", "max_leaf_nodes"),
    "min_data_in_leaf": ("min_data_per_leaf", "min_data", "min_child_samples", "min_samples_leaf"),
    "lambda_l2": ("reg_lambda", "lambda", "l2_regularization"),
    "extra_trees": ("extra_tree",),
    "num_threads": ("num_thread", "nthread", "nthreads", "n_jobs"),
    "force_col_wise": ("force_row_wise",),
    "verbosity": ("verbose",),
}


def _import_lightgbm() -> ModuleType:
    return import_extra("lightgbm", "gbm", "learner='lightgbm'")


def starting_score(signs: Array) -> float:
    """The labels' log-odds. An absent class counts as half a row, to keep them finite."""
    return float(np.log(max((signs > 0).sum(), 0.5) / max((signs < 0).sum(), 0.5)))


@dataclass(frozen=True)
class Trees:
    """A booster with its starting score, which LightGBM does not add for a custom objective."""

    start: float
    booster: Any

    def increments(self, features: Array, first_round: int = 0, stop: int | None = None) -> Array:
        """What the trees from `first_round` on, and before `stop`, add to the score."""
        if self.booster is None or self.booster.current_iteration() <= first_round:
            return np.zeros(len(features))
        threads = {"num_threads": self.booster.params.get("num_threads", 0)}
        count = None if stop is None else stop - first_round
        return self.booster.predict(features, first_round, count, raw_score=True, **threads)

    def scores_after(self, features: Array, rounds: Sequence[int]) -> Array:
        """The scores that the model had after each of these rising numbers of rounds."""
        stages = [self.increments(features, *span) for span in pairwise([0, *rounds])]
        return self.start + np.cumsum(stages, axis=0)


@dataclass(frozen=True)
class BoostedScorer:
    folds: list[list[Trees]]

    def scores(self, features: Array) -> Array:
        return np.array(
            [[trees.start + trees.increments(features) for trees in fold] for fold in self.folds]
        )


@dataclass(frozen=True)
class BoostingLearner:
    """Boosting from the prior log-odds, with the exact gradient and a positive Hessian.

    With `hessian` None, LightGBM gets the exact one, whatever its sign.
    """

    default_iterations: ClassVar[int] = 50
    default_learning_rates: ClassVar[tuple[float, ...]] = (0.05, 0.15)

    hessian: str | None = "constant"
    params: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _import_lightgbm()
        for argument, names in _RESERVED.items():
            for name in set(names) & set(self.params):
                raise ValueError(
                    f"learner_params holds {name!r}, but NDXClassifier sets that itself. Use its "
                    f"argument {argument}."
                )

    def fit(self, task: FoldedSetting) -> BoostedScorer:
        return BoostedScorer(
            [self._fit_fold(task, fold, counts) for fold, counts in enumerate(task.row_counts())]
        )

    def _fit_fold(self, task: FoldedSetting, fold: int, counts: Array) -> list[Trees]:
        samples = [np.repeat(np.arange(len(task.signs)), count) for count in counts]
        members = [self._start(task, rows, task.seed + i) for i, rows in enumerate(samples)]
        posterior = None if task.noisy_posterior is None else task.noisy_posterior[fold]
        scores = np.array([np.full(len(task.signs), trees.start) for trees in members])
        for done in range(task.iterations):
            rates = task.rates(scores)
            for trees, rows, own_scores in zip(members, samples, scores, strict=True):
                if trees.booster is None:
                    continue
                grown = trees.booster.current_iteration()
                step = partial(self._derivatives, task, rows, done < task.warm_up, rates, posterior)
                trees.booster.update(fobj=step)
                if task.members > 1:
                    own_scores += trees.increments(task.features, first_round=grown)
        for trees in members:
            if trees.booster is not None:
                trees.booster.free_dataset()
        return members

    def _start(self, task: FoldedSetting, rows: Array, seed: int) -> Trees:
        lightgbm = _import_lightgbm()
        # Large trees on a small table would give each wrong label a leaf of its own.
        leaves = int(np.clip(len(task.signs) // _ROWS_PER_LEAF, 4, 31))
        defaults = {
            name: value
            for name, value in {"num_leaves": leaves, **_DEFAULT_PARAMS}.items()
            if set(self.params).isdisjoint(_ALIASES.get(name, ()))
        }
        fixed = {"objective": "none", "learning_rate": task.learning_rate, "seed": seed % 2**31}
        params = {**defaults, **self.params, **fixed}
        start = starting_score(task.signs[rows])
        data = lightgbm.Dataset(
            task.features[rows],
            task.signs[rows],
            init_score=np.full(len(rows), start),
            params=params,
        ).construct()
        # LightGBM aborts if no feature can be split. The model is then its starting score.
        usable = any(data.feature_num_bin(i) > 1 for i in range(data.num_feature()))
        return Trees(start, lightgbm.Booster(params, data) if usable else None)

    def _derivatives(
        self,
        task: FoldedSetting,
        rows: Array,
        warming_up: bool,
        rates: Array | None,
        posterior: Array | None,
        scores: Array,
        _dataset: Any,
    ) -> tuple[Array, Array]:
        loss, signs = task.loss, task.signs[rows]
        if warming_up:
            jet = warm_up_objective(loss, scores, signs)
            if loss.base == "logistic" and loss.clip is None:
                return jet.gradient, jet.hessian
        else:
            rho, noisy = (None if given is None else given[rows] for given in (rates, posterior))
            jet = ndx_objective(loss, scores, signs, rho, noisy)
        if self.hessian is None:
            return jet.gradient, jet.hessian
        return jet.gradient, HESSIAN_RULES[self.hessian](jet.hessian, scores)
