"""Scores every estimator of T on one case, for diagnosis_simulated.py and diagnosis_real.py.

The error of an estimate is the mean over T's rows of half their absolute differences, in points:
the share of a class's labels that it puts in the wrong place. All get the same probabilities.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from cleanlab.count import estimate_py_and_noise_matrices_from_probabilities
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from harness import Measurement
from labelnoise import diagnose_predictions, ece
from labelnoise.methods.transition import registry
from labelnoise.methods.transition.registry import DEFAULT_ESTIMATOR

PUBLISHED = {name: each.matrix for name, each in registry.ESTIMATORS.items() if each.matrix}
ESTIMATORS = [DEFAULT_ESTIMATOR, *PUBLISHED, "cleanlab"]
INTERVALS = ["noise rate", "entries of T", "clean accuracy", "clean ECE", "bound"]


def logistic_probabilities(features: np.ndarray, labels: np.ndarray, C: float = 1) -> np.ndarray:
    model = LogisticRegression(C=C, tol=1e-3, max_iter=300)
    return cross_val_predict(model, features, labels, cv=5, method="predict_proba")


def error(estimate: np.ndarray, T: np.ndarray) -> float:
    return 50 * np.abs(estimate - T).sum(axis=1).mean()


def score(
    probabilities: np.ndarray, labels: np.ndarray, clean: np.ndarray, T: np.ndarray
) -> dict[str, float]:
    """Each estimator's error, and whether the default's intervals cover the truth."""
    found = diagnose_predictions(probabilities, labels)
    theirs = estimate_py_and_noise_matrices_from_probabilities(labels, probabilities)[1].T
    estimates = {name: estimator(probabilities, labels) for name, estimator in PUBLISHED.items()}
    # A diagnosis withholds a T that is not identifiable, but training would still use it.
    ours = registry.ESTIMATORS[DEFAULT_ESTIMATOR](
        registry.Evidence(probabilities, labels, np.random.default_rng(0))
    )
    estimates |= {DEFAULT_ESTIMATOR: ours.T, "cleanlab": theirs}
    rate = 1 - T.diagonal()[clean].mean()
    accuracy, clean_ece = found.model.clean_accuracy, found.model.clean_ece
    inside = (found.transition_low <= T + 1e-9) & (found.transition_high >= T - 1e-9)
    return {name: error(estimates[name], T) for name in ESTIMATORS} | {
        "true rate": 100 * rate,
        "estimate": 100 * ours.rate.estimate,
        "low": 100 * found.noise_rate.low,
        "high": 100 * found.noise_rate.high,
        "bound high": 100 * found.bound.high,
        "bound": rate <= found.bound.high,
        "noise rate": found.noise_rate.covers(rate),
        "entries of T": inside.mean(),
        "clean accuracy": bool(
            accuracy and accuracy.covers(np.mean(probabilities.argmax(1) == clean))
        ),
        "clean ECE": bool(clean_ece and clean_ece.covers(ece(probabilities, clean))),
    }


def beside_cleanlab(what: str, scores: pd.DataFrame, at_most: float | None = None) -> Measurement:
    ours, theirs = scores[DEFAULT_ESTIMATOR].mean(), scores["cleanlab"].mean()
    what = f"Error in T, {what} ({ours:.2f} and {theirs:.2f} points)"
    return Measurement(what, ours / theirs, "× as large", at_most=at_most, peer="cleanlab")


def coverage(
    what: str, scores: pd.DataFrame, at_least: float | None = None
) -> Iterator[Measurement]:
    for name in INTERVALS:
        share = 100 * scores[name].mean()
        yield Measurement(f"Coverage of {name}, {what} ({len(scores)} runs)", share, "%", at_least)


def show(scores: pd.DataFrame, by: str | list[str]) -> None:
    print(scores.groupby(by, sort=False).mean(numeric_only=True).round(2).to_string(), end="\n\n")
