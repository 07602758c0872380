"""Models that are not networks: logistic regression, and boosting with and without NDX."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from torch import Tensor, nn

from labelnoise.core.arrays import Array
from labelnoise.core.extras import import_extra
from labelnoise.core.records import Settings
from labelnoise.methods.algorithms.spec import MethodSpec, TrainingSet, by_name
from labelnoise.methods.ndx.boosting import BoostingLearner
from labelnoise.methods.ndx.loss import NDXLoss
from labelnoise.methods.ndx.task import FoldedSetting
from labelnoise.methods.training.inputs import as_rows
from labelnoise.methods.training.loop import Method, Trainer
from labelnoise.methods.training.steps import Step
from labelnoise.theory.losses.registry import LOSSES

TREE_COUNTS = (10, 25, 50, 100, 150)
_BOOSTING_RATES = {"learning_rate": (0.01, 0.05, 0.1, 0.5, 1.0)}
_PATIENCE = 20
# The NDX paper leaves LightGBM at its defaults, some of which `BoostingLearner` would change.
_LIGHTGBM_DEFAULTS = {
    "num_leaves": 31,
    "min_data_in_leaf": 20,
    "lambda_l2": 0,
    "extra_trees": False,
}


class Fitted(Method):
    """A model that is fitted as it is built, and that no epoch changes.

    `scores` maps rows to N x K logits, or to one score each for two classes. One fit may give
    several models: then the scores have a first axis, and `variants` say how those differ.
    """

    def __init__(self, scores: Callable[[Array], Array], *variants: dict[str, int]) -> None:
        super().__init__()
        self.scores, self.variants = scores, variants or ({},)

    def logits(self, rows: Array) -> Array:
        """Shape variants x N x K."""
        scores = self.scores(rows).reshape(len(self.variants), len(rows), -1)
        return np.pad(scores, [(0, 0), (0, 0), (1, 0)]) if scores.shape[-1] == 1 else scores

    def network(self, make_model: Callable[[], nn.Module]) -> nn.Module:
        return _LastVariant(self.logits)

    def steps(self, trainer: Trainer, epoch: int, rng: np.random.Generator) -> Iterator[Step]:
        return iter(())


class _LastVariant(nn.Module):
    def __init__(self, logits: Callable[[Array], Array]) -> None:
        super().__init__()
        self.logits = logits

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.from_numpy(self.logits(inputs.flatten(1).numpy(force=True))[-1]).to(inputs)


def logistic_regression(data: TrainingSet, *, C: PositiveFloat = 1.0) -> Fitted:
    """With a ridge penalty of strength 1 / C."""
    if missing := set(range(data.classes)) - set(data.labels):
        raise ValueError(
            f"No training label is of class {min(missing)}, so logistic regression cannot fit it. "
            "Train on more examples."
        )
    rows = as_rows(data.inputs)
    scale = StandardScaler().fit(rows).transform
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(C=C).fit(scale(rows), data.labels)
    return Fitted(lambda x: model.decision_function(scale(x)))


def boosting(
    data: TrainingSet, *, learning_rate: PositiveFloat = 0.1, trees: PositiveInt = TREE_COUNTS[-1]
) -> Fitted:
    """LightGBM on the log loss. Noisy validation labels, if any, choose the round to stop at."""
    lightgbm = import_extra("lightgbm", "gbm", "The LightGBM baseline")
    settings: Settings = {"objective": "binary", "learning_rate": learning_rate, "verbosity": -1}
    settings |= {"num_threads": 1, "deterministic": True, "force_col_wise": True}
    if data.classes > 2:
        settings |= {"objective": "multiclass", "num_class": data.classes}
    stopping = {}
    if data.validation:
        stopping["valid_sets"] = [lightgbm.Dataset(as_rows(data.validation[0]), data.validation[1])]
        stopping["callbacks"] = [lightgbm.early_stopping(_PATIENCE, verbose=False)]
    train = lightgbm.Dataset(as_rows(data.inputs), data.labels)
    booster = lightgbm.train(settings, train, trees, **stopping)
    scores = partial(booster.predict, raw_score=True, num_threads=1)
    return Fitted(scores, {"trees": booster.best_iteration or trees})


def ndx_boosting(
    data: TrainingSet,
    *,
    learning_rate: PositiveFloat = 0.1,
    trees: PositiveInt = TREE_COUNTS[-1],
    lam: NonNegativeFloat = 1.0,
    beta: PositiveFloat = 3.0,
    warmup_epochs: NonNegativeInt = 4,
    detach_rho: bool = True,
    exact_hessian: bool = False,
) -> Fitted:
    """The warm-up has a round for each of its epochs. One fit serves every smaller tree count.

    Without `exact_hessian`, a constant stands in for it, so λ also scales the steps.
    """
    rows, loss = as_rows(data.inputs), NDXLoss(lam, beta, detach_rho, "none")
    signs, all_rows = 2.0 * data.labels - 1, np.ones((1, len(rows)), dtype=bool)
    task = FoldedSetting(
        rows, signs, all_rows, loss, learning_rate, trees, warmup_epochs, data.seed
    )
    learner = BoostingLearner(None if exact_hessian else "constant", _LIGHTGBM_DEFAULTS)
    model = learner.fit(task).folds[0][0]
    counts = [*(count for count in TREE_COUNTS if count < trees), trees]
    return Fitted(partial(model.scores_after, rounds=counts), *({"trees": n} for n in counts))


def _always_positive(data: TrainingSet) -> Fitted:
    return Fitted(lambda x: np.ones(len(x)))


METHODS = by_name(
    MethodSpec(
        "logistic-regression", logistic_regression, rates={"C": (0.0001, 0.001, 0.01, 0.1, 1.0)}
    ),
    MethodSpec("lightgbm", boosting, rates=_BOOSTING_RATES),
    MethodSpec(
        "ndx-lightgbm",
        ndx_boosting,
        LOSSES["ndx"].grid,
        rates=_BOOSTING_RATES,
        warm_up=0.2,
        two_classes=True,
    ),
    MethodSpec("always-positive", _always_positive, rates={}, two_classes=True),
)
