"""How well NDXClassifier's defaults serve. Run alone, it prints what docs/losses.md sums up."""

import time

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn import datasets
from sklearn.neural_network import MLPClassifier

from harness import Measurement
from labelnoise import NDXClassifier, corrupt
from labelnoise.methods.tabular.tables import TableEncoder

TRAIN_ROWS, ROWS = 300, 2300
FLIP_A_QUARTER = [[0.75, 0.25], [0.25, 0.75]]
LEARNERS = ["mlp", "lightgbm"]


def blobs(rng):
    """Two unit-normal clusters a class, around random centres in 6 dimensions."""
    cluster = rng.integers(4, size=ROWS)
    return 2 * rng.normal(size=(4, 6))[cluster] + rng.normal(size=(ROWS, 6)), cluster % 2


def correlated(rng):
    """Two normal classes in 12 features that share a common factor, 30% of them positive."""
    y = (rng.random(ROWS) < 0.3).astype(int)
    shift = np.r_[2.0, -2, 1.5, np.zeros(9)]
    return rng.normal(size=(ROWS, 12)) + rng.normal(size=(ROWS, 1)) + np.outer(y, shift), y


def wave(rng):
    X = rng.uniform(-2, 2, size=(ROWS, 3))
    return X, (X[:, 1] > np.sin(1.5 * X[:, 0])).astype(int)


def survey(rng):
    """A data frame with two categorical columns, and gaps in its numeric one."""
    plan, region = rng.choice(["free", "paid", "team"], ROWS), rng.choice(list("NESW"), ROWS)
    age = rng.uniform(20, 70, ROWS)
    y = age + 25 * (plan == "team") - 25 * (plan == "free") > 45
    age[rng.random(ROWS) < 0.05] = np.nan
    return pd.DataFrame({"plan": plan, "region": region, "age": age}), y.astype(int)


def breast_cancer(rng):
    X, y = datasets.load_breast_cancer(return_X_y=True)
    order = rng.permutation(len(y))
    return X[order], y[order]


def moons(rng):
    return datasets.make_moons(ROWS, noise=0.15, random_state=int(rng.integers(2**31)))


def xor(rng):
    corners = rng.integers(2, size=(ROWS, 2))
    X = np.hstack([4 * corners, np.zeros((ROWS, 2))]) + rng.normal(size=(ROWS, 4))
    return X, corners[:, 0] ^ corners[:, 1]


# The defaults were chosen without these. Do not tune on them.
PROBLEMS = [blobs, correlated, wave, survey, breast_cancer]
TUNED_ON = [moons, xor]


def noisy_accuracy(problem, seed, learner, **options):
    """The percentage of clean test labels that a fit on 300 noisy labels gets right."""
    X, y = problem(np.random.default_rng([seed, 1]))
    labels = corrupt(y[:TRAIN_ROWS], FLIP_A_QUARTER, seed=seed)
    model = NDXClassifier(learner, random_state=seed, **options).fit(X[:TRAIN_ROWS], labels)
    return 100 * model.score(X[TRAIN_ROWS:], y[TRAIN_ROWS:])


def clean_accuracy(problem, seed, learner):
    """The same for a stock model on clean labels. Our own would hide any underfitting."""
    X, y = problem(np.random.default_rng([seed, 1]))
    X = TableEncoder(X[:TRAIN_ROWS])(X)
    if learner == "mlp":
        model = MLPClassifier(learning_rate_init=0.01, max_iter=1000, random_state=seed)
    else:
        model = LGBMClassifier(n_jobs=1, verbose=-1)
    return 100 * model.fit(X[:TRAIN_ROWS], y[:TRAIN_ROWS]).score(X[TRAIN_ROWS:], y[TRAIN_ROWS:])


def standard_error(values):
    return np.std(values, ddof=1) / np.sqrt(len(values))


def measure():
    """The accuracy that the noise costs, as a mean over the held-out problems and three seeds."""
    for learner in LEARNERS:
        gaps = [
            clean_accuracy(problem, seed, learner) - noisy_accuracy(problem, seed, learner)
            for problem in PROBLEMS
            for seed in range(3)
        ]
        what = f"NDXClassifier ({learner}), a quarter of the labels flipped"
        peer = "a stock model on clean labels"
        yield Measurement(what, float(np.mean(gaps)), "points behind", at_most=10, peer=peer)


def table_row(problem, learner, seeds):
    def over_seeds(accuracy, **options):
        return np.array([accuracy(problem, seed, learner, **options) for seed in seeds])

    clean = over_seeds(clean_accuracy)
    uncorrected = over_seeds(noisy_accuracy, warm_up=1, lam=1, beta=3)
    start = time.process_time()
    noisy = over_seeds(noisy_accuracy)
    seconds = (time.process_time() - start) / len(seeds)
    columns = (clean, noisy, clean - noisy, noisy - uncorrected)
    cells = [f"{column.mean():.1f} ± {standard_error(column):.1f}" for column in columns]
    cells.insert(3, f"{(clean - noisy).max():.1f}")
    return f"| {problem.__name__} | {learner} | {' | '.join(cells)} | {seconds:.1f} |"


if __name__ == "__main__":
    for learner in LEARNERS:
        for problem in PROBLEMS + TUNED_ON:
            print(table_row(problem, learner, range(10)))
