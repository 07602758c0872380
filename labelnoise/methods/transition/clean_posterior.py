"""From any model's probabilities to calibrated probabilities of the clean label, given T."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from labelnoise.core.arrays import Array

_FLOOR = 1e-4


@dataclass(frozen=True)
class CleanPosterior:
    """softmax(a log p + b log(p T⁻¹) + offsets), fitted to noisy labels with the forward loss.

    (a, b) = (1, 0) suits a model that predicts the clean label, and (0, 1) one that predicts the
    noisy label. Other values also repair over- and underconfidence.
    """

    inverse: Array
    parameters: Array

    @classmethod
    def fit(cls, probabilities: Array, labels: Array, T: Array) -> "CleanPosterior":
        inverse = np.linalg.pinv(T, rcond=1e-3)
        terms = _terms(probabilities, inverse)
        label_chances = T.T[labels] + 1e-9
        start = np.r_[0.5, 0.5, np.zeros(len(T))]

        def loss_and_gradient(parameters: Array) -> tuple[float, Array]:
            clean = _combine(terms, parameters)
            joint = clean * label_chances
            likelihood = joint.sum(axis=1, keepdims=True)
            slope = clean - joint / likelihood
            gradient = np.r_[np.tensordot(terms, slope, 2), slope.sum(axis=0)]
            # A unit normal prior keeps the offset of a class with few rows finite.
            shift = parameters - start
            return shift @ shift / 2 - np.log(likelihood).sum(), gradient + shift

        bounds = [(0, 20)] * 2 + [(None, None)] * len(T)
        fitted = minimize(
            loss_and_gradient, start, jac=True, bounds=bounds, options={"maxiter": 40, "ftol": 1e-6}
        )
        return cls(inverse, fitted.x)

    def __call__(self, probabilities: Array) -> Array:
        return _combine(_terms(probabilities, self.inverse), self.parameters)


def _terms(probabilities: Array, inverse: Array) -> Array:
    return np.log([probabilities.clip(min=1e-12), (probabilities @ inverse).clip(min=_FLOOR)])


def _combine(terms: Array, parameters: Array) -> Array:
    return softmax(np.tensordot(parameters[:2], terms, 1) + parameters[2:], axis=1)
