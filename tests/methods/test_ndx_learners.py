import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import expit, logit

from labelnoise import NDXClassifier, NDXLoss
from labelnoise.methods.ndx.boosting import BoostingLearner
from labelnoise.methods.ndx.mlp import MLPLearner, NDXTraining, StackedMLP
from labelnoise.methods.ndx.objective import HESSIAN_RULES, ndx_objective
from labelnoise.methods.ndx.selection import HOLD_OUT_FROM, split
from labelnoise.methods.ndx.task import FoldedSetting
from labelnoise.methods.training.loop import Optimization, Trainer

lightgbm = pytest.importorskip("lightgbm")

X = np.random.default_rng(0).normal(size=(2000, 3))
SIGNS = np.where(X[:, 0] + np.random.default_rng(1).normal(size=2000) > 1.47, 1.0, -1.0)
LOSS = NDXLoss(0.5, 1, reduction="none")
TASK = FoldedSetting(X, SIGNS, np.ones((1, 2000), bool), LOSS, 0.1, iterations=5, warm_up=2, seed=0)
PLAIN_TREES = {"num_leaves": 4, "min_data_in_leaf": 20, "lambda_l2": 0, "extra_trees": False}
HALVES = np.array([X[:, 2] < 0, X[:, 2] >= 0])
DIFFICULTY, POSTERIORS = -abs(X[:, 1]), expit(X[:, :2].T)
WITH_ESTIMATES = replace(
    TASK, folds=HALVES, iterations=1, warm_up=0, difficulty=DIFFICULTY, noisy_posterior=POSTERIORS
)
each_learner = pytest.mark.parametrize("learner", [MLPLearner(), BoostingLearner()])


def scores(learner, **changes):
    task = replace(TASK, **changes)
    return learner.fit(task).scores(task.features)


def test_the_warm_up_from_the_prior_log_odds_is_lightgbms_own_log_loss():
    assert np.mean(SIGNS > 0) == pytest.approx(0.15, abs=0.02)
    params = {"objective": "binary", "verbosity": -1, "num_threads": 1, **PLAIN_TREES}
    built_in = lightgbm.train(params, lightgbm.Dataset(X, SIGNS > 0), 5).predict(X, raw_score=True)
    ours = scores(BoostingLearner(params=PLAIN_TREES), warm_up=5)[0, 0]
    assert ours == pytest.approx(built_in, abs=1e-5)


@pytest.mark.parametrize("rule", HESSIAN_RULES)
def test_the_first_round_after_the_warm_up_is_a_newton_step_with_the_stated_hessian(rule):
    learner = BoostingLearner(rule, PLAIN_TREES)
    before, after = (scores(learner, iterations=rounds)[0, 0] for rounds in (2, 3))
    jet = ndx_objective(LOSS, before, SIGNS)
    hessian = {
        "constant": np.full(2000, 0.25),
        "logistic": expit(before) * expit(-before),
        "absolute": np.maximum(abs(jet.hessian), 1e-3),
    }[rule]
    steps, leaves = np.unique((after - before).round(9), return_inverse=True)
    assert len(steps) == 4
    newton = -np.bincount(leaves, jet.gradient) / np.bincount(leaves, hessian)
    assert steps == pytest.approx(0.1 * newton, rel=1e-4)


@pytest.mark.parametrize("rule", HESSIAN_RULES)
def test_each_rule_is_positive_where_the_hessian_is_not(rule):
    at = np.array([-2.0, -1000, 1000])
    exact = ndx_objective(LOSS, at, np.ones(3)).hessian
    assert exact[0] < 0
    assert not exact[1:].any()
    assert (HESSIAN_RULES[rule](exact, at) >= 1e-3).all()


def test_the_hinge_warms_up_although_it_has_no_curvature():
    hinge = NDXLoss(reduction="none", base="hinge")
    assert np.ptp(scores(BoostingLearner(), loss=hinge, warm_up=5)) > 0.5


def test_without_a_usable_feature_the_score_is_the_prior():
    found = scores(BoostingLearner(), features=np.ones((2000, 2)))
    assert expit(found) == pytest.approx(np.full((1, 1, 2000), np.mean(SIGNS > 0)))


def test_an_alias_overrides_a_default():
    model = BoostingLearner(params={"max_leaves": 2}).fit(TASK)
    trees = model.folds[0][0].booster.dump_model()["tree_info"]
    assert {tree["num_leaves"] for tree in trees} == {2}


def test_a_missing_lightgbm_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(ValueError, match=r'pip install "\.\[gbm\]"'):
        NDXClassifier("lightgbm").fit(X, SIGNS)


@each_learner
def test_lambda_matters_only_after_the_warm_up(learner):
    other = NDXLoss(2, 1, reduction="none")
    assert np.array_equal(scores(learner, warm_up=5), scores(learner, warm_up=5, loss=other))
    assert not np.allclose(scores(learner, warm_up=4), scores(learner, warm_up=4, loss=other))


@each_learner
@pytest.mark.parametrize("members", [1, 3])
def test_a_fold_never_sees_its_held_out_labels(learner, members):
    options = {"folds": HALVES, "members": members}
    original = scores(learner, **options)
    changed = scores(learner, signs=np.where(HALVES[0], SIGNS, -SIGNS), **options)
    assert np.array_equal(original[0], changed[0])
    assert not np.allclose(original[1], changed[1])


def test_each_fold_of_the_mlp_minimizes_the_loss_of_its_own_rows_and_estimates():
    method = NDXTraining(WITH_ESTIMATES, input_penalty=0)
    trainer = Trainer(lambda: StackedMLP(2, 1, [3, 4]), method, Optimization(batch_size=2000), 0)
    before = trainer.forward(torch.tensor(X).float()).detach().double().numpy()[:, 0]
    expected = sum(
        ndx_objective(LOSS, fold_scores, SIGNS, expit(DIFFICULTY), posterior).value[rows].mean()
        for fold_scores, posterior, rows in zip(before, POSTERIORS, HALVES, strict=True)
    )
    assert trainer.run_epoch(1) == pytest.approx(expected, abs=1e-6)


def test_each_fold_of_the_booster_steps_along_its_own_rows_and_estimates():
    after = BoostingLearner(params=PLAIN_TREES).fit(WITH_ESTIMATES).scores(X)[:, 0]
    for fold_scores, posterior, rows in zip(after, POSTERIORS, HALVES, strict=True):
        start = logit(np.mean(SIGNS[rows] > 0))
        jet = ndx_objective(LOSS, np.full(2000, start), SIGNS, expit(DIFFICULTY), posterior)
        values, leaves = np.unique(fold_scores[rows], return_inverse=True)
        mean_gradients = np.bincount(leaves, jet.gradient[rows]) / np.bincount(leaves)
        assert values - start == pytest.approx(-0.1 * mean_gradients / 0.25, rel=1e-4)


@each_learner
def test_voters_disagree_near_the_boundary(learner):
    task = replace(TASK, signs=np.sign(X[:, 0] + X[:, 1]), members=5, iterations=10)
    rates, distance = task.rates(learner.fit(task).scores(X)[0]), abs(X[:, 0] + X[:, 1])
    unanimous = np.isclose(rates, expit(-np.log(2)))
    assert rates.min() == pytest.approx(1 / 3)
    assert distance[~unanimous].mean() < distance[unanimous].mean() / 2


def test_the_mlp_trains_where_the_caller_has_turned_gradients_off():
    with torch.no_grad():
        inside = scores(MLPLearner(), iterations=1)
    assert np.array_equal(inside, scores(MLPLearner(), iterations=1))


def test_small_data_get_stratified_folds_and_large_data_one_hold_out():
    rng = np.random.default_rng(0)
    train, held_out = split("auto", X, SIGNS, rng)
    assert np.array_equal(train, ~held_out)
    assert (held_out.sum(axis=0) == 1).all()
    assert np.ptp(held_out[:, SIGNS > 0].sum(axis=1)) <= 1
    _, held_out = split("auto", X, np.resize(SIGNS, HOLD_OUT_FROM), rng)
    assert held_out.sum(axis=1).tolist() == [1000]
