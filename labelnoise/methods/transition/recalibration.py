"""Probabilities of the clean class, corrected by rows whose clean class is known."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from labelnoise.core.arrays import Array

_FLOOR = 1e-3
# Normal priors around no correction: on each term's weight, on the given label's odds, and on
# the odds of each pair of a given label and a clean class.
_TERM_SPREAD, _GIVEN_SPREAD, _PAIR_SPREAD = 0.5, 2.0, 0.7


def recalibrate(
    posterior: Array, evidence: Array, given: Array, rows: Array, clean: Array
) -> Array:
    """A multinomial logistic regression of the `clean` classes of `rows`, applied to all rows.

    Its terms are the logarithms of `posterior` and of the raw `evidence` behind it, the given
    label, and an offset for each pair of a given label and a class. The offsets learn systematic
    errors. `rows` may be chosen by any of these terms, but not by their clean class.
    """
    classes = posterior.shape[1]
    spread = np.r_[_TERM_SPREAD, _TERM_SPREAD, _GIVEN_SPREAD, np.full(classes**2, _PAIR_SPREAD)]
    start = np.eye(1, len(spread))[0]

    def terms(some: Array | slice) -> list[Array]:
        logarithms = (np.log(each[some] + _FLOOR / classes) for each in (posterior, evidence))
        return [*logarithms, given[some, None] == np.arange(classes)]

    def logits(parameters: Array, terms: list[Array], labels: Array) -> Array:
        weighted = (weight * term for weight, term in zip(parameters[:3], terms, strict=True))
        return sum(weighted, parameters[3:].reshape(classes, classes)[labels])

    known, truth = terms(rows), clean[:, None] == np.arange(classes)

    def loss_and_gradient(shift: Array) -> tuple[float, Array]:
        fitted = log_softmax(logits(start + shift * spread, known, given[rows]), axis=1)
        slope = np.exp(fitted) - truth
        by_pair = known[2].T @ slope
        gradient = np.r_[[(term * slope).sum() for term in known], by_pair.ravel()]
        return shift @ shift / 2 - fitted[truth].sum(), gradient * spread + shift

    shift = minimize(loss_and_gradient, np.zeros(len(spread)), jac=True, method="L-BFGS-B").x
    return softmax(logits(start + shift * spread, terms(slice(None)), given), axis=1)
