"""One clean posterior from several learners, fitted to held-out noisy labels through a T.

    P(clean | x) = softmax(sharpness * Σ weight * learner's score + intercept)
    P(noisy | x) = P(clean | x) @ T

Every parameter has a weak prior, which decides when the labels are too noisy to.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from labelnoise.core.arrays import Array
from labelnoise.methods.robust.task import Fit, Task

# Normal priors on logarithms. Scores have a spread of 1, and the weights start out equal.
TYPICAL_SHARPNESS, SHARPNESS_SPREAD = 1.5, 1.0
WEIGHT_SPREAD = 1.2
# The scale of a Cauchy prior on intercept / sharpness, which is the shift of a decision boundary.
SHIFT_SCALE = 0.25
# The nats that the learners must gain, for each class but one, to earn logits of variance 1.
NATS_PER_VARIANCE = 10.0
# Labels imagined for each class in advance: some right, and some spread over the wrong classes.
PRIOR_RIGHT, PRIOR_WRONG = 2.0, 0.5
# The log odds of a class's own label against any other are at least this, which names the classes.
LEAST_LEAD = 0.15
# Added before the logarithm of a probability, as a share of an even one.
FLOOR = 0.1
# Backward correction magnifies a learner's errors by at most this factor.
MAX_MAGNIFICATION = 5.0


@dataclass(frozen=True)
class Scorer:
    """Puts one learner's outputs on the scale of the clean logits, centred and with spread 1."""

    scale: str
    frequencies: Array
    backward: Array
    centre: Array | float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, fit: Fit, task: Task, backward: Array) -> Self:
        unscaled = cls(fit.scale, task.frequencies, backward)
        scores = unscaled(fit.held_out)
        spread = float(np.sqrt(scores.var(axis=0).mean()))
        # The scores of a learner that learned nothing differ only by float32's rounding errors.
        return replace(
            unscaled, centre=scores.mean(axis=0), spread=spread if spread > 1e-5 else np.inf
        )

    def __call__(self, outputs: Array) -> Array:
        scores = outputs if self.scale == "logit" else (outputs + self.frequencies) @ self.backward
        if self.scale == "probability":
            scores = np.log(scores.clip(min=0) + FLOOR / len(self.frequencies))
        return (scores - scores.mean(axis=1, keepdims=True) - self.centre) / self.spread


@dataclass(frozen=True)
class Blend:
    """`gain` is the log-likelihood of the held-out labels, less that of their frequencies alone."""

    T: Array
    scorers: dict[str, Scorer]
    weights: Array
    sharpness: float
    intercepts: Array
    gain: float

    def __call__(self, outputs: Mapping[str, Array]) -> Array:
        """The clean posterior, from each learner's outputs."""
        scores = [scorer(outputs[name]) for name, scorer in self.scorers.items()]
        logits = self.sharpness * np.tensordot(self.weights, scores, 1) + self.intercepts
        return softmax(logits, axis=1)


class BlendPosterior:
    """The log posterior of a vector: log sharpness, log weights, intercepts, and T's log odds.

    Args:
        T: The noise or, with `ties`, a first guess at it.
        ties: K x K, numbering the parameter behind each entry of T, with 0 on the diagonal.
        signal: The `gain` of an uncorrected blend. Without this limit on the logits, a weak
            classifier could claim certainty, and blame all of its own mistakes on T.
    """

    def __init__(
        self,
        task: Task,
        fits: Mapping[str, Fit],
        T: Array,
        ties: Array | None = None,
        signal: float = np.inf,
    ) -> None:
        self.task, self.T, self.ties = task, T, ties
        left, values, right = np.linalg.svd(T)
        backward = right.T / values.clip(min=1 / MAX_MAGNIFICATION) @ left.T
        self.scorers = {name: Scorer.of(fit, task, backward) for name, fit in fits.items()}
        # Learners x K x N, since sums over classes are quickest along an early axis.
        scores = [self.scorers[name](fit.held_out).T for name, fit in fits.items()]
        self.scores = np.array(scores, order="C")
        self.precision = NATS_PER_VARIANCE * (task.classes - 1) / (max(signal, 0) + 2)
        self.log_frequencies = np.log(task.frequencies)

    def most_probable(self) -> Blend:
        start = np.r_[np.log(TYPICAL_SHARPNESS), np.zeros(len(self.scores) + self.task.classes)]
        bounds = [(-6.0, 6.0)] + [(-np.inf, np.inf)] * (len(start) - 1)
        if self.ties is not None:
            ties, odds = self.ties.ravel(), np.log(self.T / self.T.diagonal()[:, None]).ravel()
            start = np.r_[start, (np.bincount(ties, odds) / np.bincount(ties))[1:]]
            bounds += [(-20.0, -LEAST_LEAD)] * ties.max()

        def loss(parameters: Array) -> tuple[float, Array]:
            value, gradient, _ = self(parameters)
            return -value, -gradient

        options = {"maxiter": 150, "ftol": 1e-7}
        found = minimize(loss, start, method="L-BFGS-B", jac=True, bounds=bounds, options=options)
        return self(found.x)[2]

    def __call__(self, parameters: Array) -> tuple[float, Array, Blend]:
        """The log posterior up to a constant, its gradient, and the blend."""
        task, ties = self.task, self.ties
        cuts = np.cumsum([1, len(self.scores), task.classes])
        (log_sharpness,), log_weights, intercepts, odds = np.split(parameters, cuts)
        sharpness, weights = float(np.exp(log_sharpness)), softmax(log_weights)
        T = self.T if ties is None else softmax(np.r_[0, odds][ties], axis=1)

        logits = sharpness * np.tensordot(weights, self.scores, 1) + intercepts[:, None]
        clean = softmax(logits, axis=0)
        joint = (clean + 1e-12) * T[:, task.labels] + 1e-300
        noisy = joint.sum(axis=0)
        gain = float(((np.log(noisy) - self.log_frequencies[task.labels]) * task.evidence).sum())
        origins = joint / noisy * task.evidence
        residuals = origins - clean * task.evidence
        pulls = sharpness * np.tensordot(self.scores, residuals, 2)

        log_prior, gradient = self._prior(sharpness, log_weights, intercepts)
        total = weights @ pulls
        gradient += np.r_[total, weights * (pulls - total), residuals.sum(axis=1)]
        if ties is not None:
            imagined = np.where(ties, PRIOR_WRONG / (task.classes - 1), PRIOR_RIGHT)
            log_prior += (imagined * np.log(T)).sum()
            counts = imagined + [np.bincount(task.labels, shares) for shares in origins]
            surplus = counts - T * counts.sum(axis=1, keepdims=True)
            gradient = np.r_[gradient, np.bincount(ties.ravel(), surplus.ravel())[1:]]
        blend = Blend(T, self.scorers, weights, sharpness, intercepts, gain)
        return gain + log_prior, gradient, blend

    def _prior(
        self, sharpness: float, log_weights: Array, intercepts: Array
    ) -> tuple[float, Array]:
        surprise = np.log(sharpness / TYPICAL_SHARPNESS) / SHARPNESS_SPREAD
        shift_variance = (SHIFT_SCALE * sharpness) ** 2
        shift_pulls = 2 * intercepts / (shift_variance + intercepts**2)
        excess = intercepts - self.log_frequencies + self.log_frequencies.mean()
        value = (
            surprise**2 / 2
            + np.square(log_weights / WEIGHT_SPREAD).sum() / 2
            + np.log1p(intercepts**2 / shift_variance).sum()
            + self.precision * (sharpness**2 + np.square(excess).mean()) / 2
        )
        gradient = np.r_[
            surprise / SHARPNESS_SPREAD - shift_pulls @ intercepts + self.precision * sharpness**2,
            log_weights / WEIGHT_SPREAD**2,
            shift_pulls + self.precision * excess / len(excess),
        ]
        return -value, -gradient
