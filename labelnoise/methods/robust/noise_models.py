"""Three nested models of the noise, and the test that chooses among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from labelnoise.methods.robust.blend import Blend, BlendPosterior
from labelnoise.methods.robust.task import Fit, Task
from labelnoise.theory.transition import uniform_matrix

NONE, SYMMETRIC, BY_CLASS = NOISE_MODELS = ("none", "symmetric", "class-conditional")

# The nominal levels of the likelihood-ratio tests. The priors, and a rate that cannot fall below
# zero, make false alarms rarer than this.
LEVELS = {SYMMETRIC: 0.1, BY_CLASS: 0.03}
# A single learner's evidence counts if it is within this many nats of the whole blend.
CLOSE_ENOUGH = 3.0
FIRST_GUESS = 0.3
ROWS_PER_RATE = 2

Blends = dict[str, Blend]


@dataclass(frozen=True)
class EvidenceTest:
    """How many nats better `model` explains held-out labels than the simpler `against` does."""

    model: str
    against: str
    evidence: float
    needed: float

    @property
    def won(self) -> bool:
        return self.evidence > self.needed


def free_rates(model: str, classes: int) -> int:
    return {NONE: 0, SYMMETRIC: 1, BY_CLASS: classes * (classes - 1)}[model]


def estimable_models(task: Task) -> list[str]:
    rates = task.worth * len(task) / ROWS_PER_RATE
    return [model for model in NOISE_MODELS if free_rates(model, task.classes) <= rates]


def fit_noise_models(
    task: Task, fits: Mapping[str, Fit], models: Sequence[str], earlier: Blends | None = None
) -> Blends:
    """A blend under each model. T starts from `earlier`, or else from the next simpler model."""
    blends = {NONE: BlendPosterior(task, fits, np.eye(task.classes)).most_probable()}
    wrong = 1 - np.eye(task.classes, dtype=int)
    ties = {SYMMETRIC: wrong, BY_CLASS: wrong * wrong.cumsum().reshape(wrong.shape)}
    T = uniform_matrix(task.classes, FIRST_GUESS)
    for model in filter(ties.__contains__, models):
        start = earlier[model].T if earlier else T
        posterior = BlendPosterior(task, fits, start, ties[model], blends[NONE].gain)
        blends[model] = posterior.most_probable()
        T = blends[model].T
    return blends


def choose(
    models: Sequence[str], blends: Blends, witnesses: Sequence[Blends] = ()
) -> tuple[str, list[EvidenceTest]]:
    """The simplest of `models` that no later one beats clearly, and the comparisons made.

    Trees can imitate flipped labels by levelling off, and so hide them. A smooth learner cannot.
    If one of these `witnesses` explains the labels as well with flips, its gain from them counts.
    """
    chosen, comparisons = models[0], []
    classes = len(blends[chosen].T)
    for model in models[1:]:
        heard = [blends, *witnesses] if chosen == NONE else [blends]
        evidence = max(
            each[model].gain - each[chosen].gain
            for each in heard
            if each[model].gain >= blends[model].gain - CLOSE_ENOUGH
        )
        extra = free_rates(model, classes) - free_rates(chosen, classes)
        needed = float(chdtri(extra, LEVELS[model])) / 2
        comparisons.append(EvidenceTest(model, chosen, evidence, needed))
        chosen = model if comparisons[-1].won else chosen
    return chosen, comparisons
