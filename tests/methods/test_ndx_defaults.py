"""How well NDXClassifier's defaults serve. Run this file to measure the table in the docs."""

import sys
import time

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import datasets

from labelnoise import NDXClassifier, NDXLoss, corrupt

TRAIN_ROWS, ROWS = 300, 2300
FLIP_A_QUARTER = [[0.75, 0.25], [0.25, 0.75]]
LEARNERS = ["mlp", "lightgbm"]


def gaussians(rng):
    y = rng.integers(2, size=ROWS)
    return rng.normal(size=(ROWS, 10)) + 1.2 * y[:, None], y


def moons(rng):
    return datasets.make_moons(ROWS, noise=0.15, random_state=int(rng.integers(2**31)))


def xor(rng):
    corners = rng.integers(2, size=(ROWS, 2))
    X = np.hstack([4 * corners, np.zeros((ROWS, 2))]) + rng.normal(size=(ROWS, 4))
    return X, corners[:, 0] ^ corners[:, 1]


def mixed_table(rng):
    group, size = rng.choice(list("abcd"), ROWS), rng.normal(size=ROWS)
    y = size + np.where(np.isin(group, ["a", "b"]), 1, -1) > 0
    gappy = np.where(rng.random(ROWS) < 0.1, np.nan, 1000 * size)
    return pd.DataFrame({"group": group, "size": gappy, "idle": rng.random(ROWS)}), y.astype(int)


def breast_cancer(rng):
    X, y = datasets.load_breast_cancer(return_X_y=True)
    order = rng.permutation(len(y))
    return X[order], y[order]


PROBLEMS = [gaussians, moons, xor, mixed_table, breast_cancer]


def accuracy(problem, seed, *, noisy, **options):
    """The percentage of clean test labels that a fit on the first 300 rows gets right."""
    X, y = problem(np.random.default_rng([seed, 1]))
    labels = corrupt(y[:TRAIN_ROWS], FLIP_A_QUARTER, seed=seed) if noisy else y[:TRAIN_ROWS]
    model = NDXClassifier(random_state=seed, **options).fit(X[:TRAIN_ROWS], labels)
    return 100 * model.score(X[TRAIN_ROWS:], y[TRAIN_ROWS:])


def standard_error(values):
    return np.std(values, ddof=1) / np.sqrt(len(values))


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_quarter_of_the_labels_flipped_costs_under_10_points(learner):
    pytest.importorskip("lightgbm")
    clean, noisy = (
        np.array([accuracy(problem, 0, noisy=noisy, learner=learner) for problem in PROBLEMS])
        for noisy in (False, True)
    )
    assert clean.min() > 85
    assert np.mean(clean - noisy) + 2 * standard_error(clean - noisy) < 10


@pytest.mark.parametrize("positive", [0.51, 0.6, 0.75, 1.0])
def test_no_default_pair_collapses_to_a_score_of_zero(positive):
    scores = torch.linspace(-20, 20, 40001, dtype=torch.float64)

    def best_score(lam, beta):
        loss, ones = NDXLoss(lam, beta, reduction="none"), torch.ones_like(scores)
        risk = positive * loss(scores, ones) + (1 - positive) * loss(scores, -ones)
        return scores[risk.argmin()].item()

    defaults = NDXClassifier()
    assert all(0.01 < best_score(lam, beta) < 5 for lam in defaults.lam for beta in defaults.beta)
    assert best_score(0.01, 20) == pytest.approx(0, abs=1e-9)


def table_row(problem, learner, seeds):
    def over_seeds(**options):
        return np.array([accuracy(problem, seed, learner=learner, **options) for seed in seeds])

    clean = over_seeds(noisy=False)
    uncorrected = over_seeds(noisy=True, warm_up=1, lam=1, beta=3)
    start = time.process_time()
    noisy = over_seeds(noisy=True)
    seconds = (time.process_time() - start) / len(seeds)
    columns = (clean, noisy, clean - noisy, noisy - uncorrected)
    cells = [f"{column.mean():.1f} ± {standard_error(column):.1f}" for column in columns]
    cells.insert(3, f"{(clean - noisy).max():.1f}")
    return f"| {problem.__name__} | {learner} | {' | '.join(cells)} | {seconds:.1f} |\n"


if __name__ == "__main__":
    for learner in LEARNERS:
        sys.stdout.writelines(table_row(problem, learner, range(10)) for problem in PROBLEMS)
