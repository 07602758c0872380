"""Learning from a few checked rows beside many unchecked ones.

The unchecked labels show what the classes look like, but not which of their errors follow a
pattern. So what was learned from them becomes a set of features, and small learners on the checked
rows decide how far to believe it. Nothing is assumed about how the labels go wrong.
"""

from dataclasses import dataclass, replace

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.methods.robust.bases import kernel_basis, linear_basis
from labelnoise.methods.robust.blend import BlendPosterior
from labelnoise.methods.robust.ensemble import CHECKED, Ensemble, EnsembleFit
from labelnoise.methods.robust.logistic import fit_logistic
from labelnoise.methods.robust.task import Fit, Predictor, Task
from labelnoise.methods.robust.trees import fit_forest
from labelnoise.methods.tabular.groups import Groups

FEWEST_TRUSTED = 20

_FLOOR = 1e-3
_FEWEST_A_CLASS = 2


@dataclass(frozen=True)
class Opinions:
    """A row's logits under the `ensemble`, its nearness to each label's mean, and its features.

    The ensemble learns the very keywords of a labelling rule, while the means reach past them.
    `spreads` put the three parts on one scale.
    """

    ensemble: Ensemble
    centre: Array
    means: Array
    spreads: tuple[float, ...] = (1, 1, 1)

    def parts(self, features: Array, posterior: Array) -> list[Array]:
        logits, centred = np.log(posterior + _FLOOR), features - self.centre
        parts = logits - logits.mean(axis=1, keepdims=True), centred @ self.means.T, centred
        return [part / spread for part, spread in zip(parts, self.spreads, strict=True)]

    def __call__(self, features: Array) -> Array:
        return np.hstack(self.parts(features, self.ensemble(features)))


@dataclass(frozen=True)
class OnColumns:
    """A learner of some columns, or without one, those columns as they are."""

    columns: slice
    predict: Predictor | None = None

    def __call__(self, features: Array) -> Array:
        some = features[:, self.columns]
        return self.predict(some) if self.predict else some


@dataclass(frozen=True)
class Corrected:
    """All that prediction needs."""

    opinions: Opinions
    ensemble: Ensemble

    def __call__(self, features: Array) -> Array:
        return self.ensemble(self.opinions(features))


def correct_on_trusted(
    task: Task, first: EnsembleFit, trusted: Array, rng: np.random.Generator
) -> tuple[Task, EnsembleFit, Corrected]:
    """The checked rows' task, its fit, and the model. `first` is the fit to all of `task`."""
    classes, posterior, centre = task.classes, first.held_out, task.mean(task.features)
    members = (task.labels[:, None] == np.arange(classes)) * (task.weights * ~trusted)[:, None]
    means = members.T @ (task.features - centre) / members.sum(axis=0)[:, None].clip(min=1e-12)
    opinions = Opinions(first.ensemble, centre, means)
    spreads = (part.var(axis=0).sum() ** 0.5 for part in opinions.parts(task.features, posterior))
    opinions = replace(opinions, spreads=tuple(float(each) or 1.0 for each in spreads))

    rows = _with_every_class(trusted, task.labels, posterior)
    groups = None
    if task.groups is not None:
        index = np.unique(task.groups[rows], return_inverse=True)[1]
        groups = Groups(index, []) if 1 < index.max() < len(rows) - 1 else None
    features = np.hstack(opinions.parts(task.features[rows], posterior[rows]))
    checked = Task.of(features, task.labels[rows], classes, task.weights[rows], groups, rng)

    def on(columns: slice, learner: str) -> Fit:
        part = replace(checked, features=features[:, columns])
        if learner == "forest":
            fit = fit_forest(part)
        else:
            basis = kernel_basis(part) if learner == "kernel" else linear_basis(part)
            fit = fit_logistic(part, basis, np.eye(classes))
        return replace(fit, predict=OnColumns(columns, fit.predict))

    fits = {
        "the blend of all rows": Fit(OnColumns(slice(classes)), features[:, :classes], "logit"),
        "that blend remixed": on(slice(2 * classes), "linear"),
        "that blend corrected": on(slice(None), "linear"),
        "logistic from the labels' means": on(slice(classes, None), "linear"),
        "kernel logistic": on(slice(2 * classes, None), "kernel"),
        "forest": on(slice(None), "forest"),
    }
    blend = BlendPosterior(checked, fits, np.eye(classes)).most_probable()
    outcome = EnsembleFit(CHECKED, fits, blend)
    return checked, outcome, Corrected(opinions, outcome.ensemble)


def _with_every_class(trusted: Array, labels: Array, posterior: Array) -> Array:
    """The checked rows, and for a class that they miss, its rows that are surest to be right."""
    rows = trusted.copy()
    counts = np.bincount(labels[trusted], minlength=posterior.shape[1])
    for k in np.flatnonzero(counts < _FEWEST_A_CLASS):
        own = np.flatnonzero(labels == k)
        rows[own[np.argsort(-posterior[own, k])[:_FEWEST_A_CLASS]]] = True
    return np.flatnonzero(rows)
