"""The whole fit: learners, then a model of the noise, then their blend under it."""

from dataclasses import dataclass, field

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.methods.robust.additive import fit_additive
from labelnoise.methods.robust.bases import kernel_basis, linear_basis
from labelnoise.methods.robust.blend import Blend, BlendPosterior
from labelnoise.methods.robust.logistic import fit_logistic
from labelnoise.methods.robust.noise_models import (
    NOISE_MODELS,
    NONE,
    EvidenceTest,
    choose,
    estimable_models,
    fit_noise_models,
)
from labelnoise.methods.robust.ridge import fit_ridge
from labelnoise.methods.robust.task import Fit, Predictor, Task
from labelnoise.methods.robust.trees import fit_boosting, fit_forest, suits_boosting

AUTO, GIVEN, CHECKED = "auto", "given", "checked"


@dataclass(frozen=True)
class Ensemble:
    """All that prediction needs."""

    learners: dict[str, Predictor]
    blend: Blend

    def __call__(self, features: Array) -> Array:
        return self.blend({name: predict(features) for name, predict in self.learners.items()})


@dataclass(frozen=True)
class EnsembleFit:
    """`noise` is in `NOISE_MODELS`, `GIVEN` or `CHECKED`. `comparisons` are those that chose it."""

    noise: str
    fits: dict[str, Fit]
    blend: Blend
    comparisons: list[EvidenceTest] = field(default_factory=list)

    @property
    def ensemble(self) -> Ensemble:
        return Ensemble({name: fit.predict for name, fit in self.fits.items()}, self.blend)

    @property
    def held_out(self) -> Array:
        """The clean posterior of each training row, from learners that did not see its label."""
        return self.blend({name: fit.held_out for name, fit in self.fits.items()})


def fit_ensemble(task: Task, noise: str | Array) -> EnsembleFit:
    """`noise` is `AUTO`, one of `NOISE_MODELS`, or a known T."""
    bases = {"logistic": linear_basis(task), "kernel logistic": kernel_basis(task)}
    uncorrected = {
        "kernel ridge": fit_ridge(task, bases["kernel logistic"]),
        "sparse additive": fit_additive(task),
        "forest": fit_forest(task),
    }
    if suits_boosting(task):
        uncorrected["boosting"] = fit_boosting(task)

    def all_learners(T: Array) -> dict[str, Fit]:
        return {name: fit_logistic(task, basis, T) for name, basis in bases.items()} | uncorrected

    def under(name: str, T: Array, comparisons: list[EvidenceTest]) -> EnsembleFit:
        fits = all_learners(T)
        return EnsembleFit(name, fits, BlendPosterior(task, fits, T).most_probable(), comparisons)

    if not isinstance(noise, str):
        return under(GIVEN, noise, [])
    if noise == NONE:
        return under(NONE, np.eye(task.classes), [])

    # The forward-corrected learners need a T, so the others first estimate one on their own.
    models = (
        estimable_models(task) if noise == AUTO else NOISE_MODELS[: NOISE_MODELS.index(noise) + 1]
    )
    preliminary = fit_noise_models(task, uncorrected, models)
    fits = all_learners(
        preliminary[choose(models[1:], preliminary)[0] if noise == AUTO else noise].T
    )
    blends = fit_noise_models(task, fits, models, preliminary)
    if noise != AUTO:
        return EnsembleFit(noise, fits, blends[noise])

    witnesses = [fit_noise_models(task, {name: fits[name]}, models, blends) for name in bases]
    chosen, comparisons = choose(models, blends, witnesses)
    if chosen == NONE:
        return under(NONE, np.eye(task.classes), comparisons)
    return EnsembleFit(chosen, fits, blends[chosen], comparisons)
