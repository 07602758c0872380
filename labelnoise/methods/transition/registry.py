"""The estimators of T from one label a row, by the names that `diagnose` and `train` take."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.methods.tabular.groups import Groups, likeness
from labelnoise.methods.tabular.out_of_sample import OutOfSample
from labelnoise.methods.transition.anchor_sets import (
    AnchorSet,
    estimate_from_anchor_sets,
    find_anchor_sets,
    order_in_a_line,
)
from labelnoise.methods.transition.dawid_skene import neighbour_votes
from labelnoise.methods.transition.hard_rows import allow_for_hard_rows
from labelnoise.methods.transition.noise_estimates import (
    NoiseEstimate,
    bootstrap,
    clean_shares,
    embedded,
)
from labelnoise.methods.transition.overlap import lasting_share
from labelnoise.methods.transition.published import (
    anchor_points,
    confident_joint,
    dual_t,
    pair_counts,
    row_shares,
)
from labelnoise.methods.transition.votes import estimate_from_votes

DEFAULT_ESTIMATOR = "anchor-sets"


class Evidence:
    """Labels beside out-of-sample probabilities, without the classes that no row is labelled as.

    `occurs` marks the classes that are left. A row is `worth` less than an independent one if the
    rows of its group have alike labels or errors. `learned` is the cross-validation that made the
    probabilities from the `features`, if there was one.
    """

    def __init__(
        self,
        probabilities: Array,
        labels: Array,
        rng: np.random.Generator,
        features: Array | None = None,
        groups: Groups | None = None,
        learned: OutOfSample | None = None,
    ) -> None:
        self.occurs = np.bincount(labels, minlength=probabilities.shape[1]) > 0
        if not self.occurs.all():
            kept = probabilities[:, self.occurs] + 1e-12
            probabilities = kept / kept.sum(axis=1, keepdims=True)
            labels = (np.cumsum(self.occurs) - 1)[labels]
        self.probabilities, self.labels = probabilities, labels
        self.rng, self.features, self.groups, self.worth = rng, features, groups, 1.0
        self.learned = learned
        if groups:
            disputed = (probabilities.argmax(axis=1) != labels).astype(int)
            self.worth = groups.worth(max(likeness(groups.index, v) for v in (labels, disputed)))

    @cached_property
    def anchor_sets(self) -> list[AnchorSet]:
        most = 1.0
        if self.learned and self.learned.between is not None:
            # Classes overlap only where rows lie between them. The factor allows for heavy tails.
            most = 3 * self.learned.between + 1 / (self.worth * len(self.labels))
        return find_anchor_sets(self.probabilities, self.labels, self.rng, self.worth, most)

    @cached_property
    def flips(self) -> NoiseEstimate:
        """The noise if errors are as likely on easy rows as on hard ones."""
        lasting = lasting_share(self.learned.linear if self.learned else self.probabilities)
        predicted, classes = self.probabilities.argmax(axis=1), len(self.anchor_sets)
        order = order_in_a_line(pair_counts(predicted, self.labels, classes))
        return estimate_from_anchor_sets(self.anchor_sets, self.labels, self.worth, lasting, order)


@dataclass(frozen=True)
class Estimator:
    """`matrix` gives T from probabilities and labels, where that is quick and has no intervals."""

    assumption: str
    estimate: Callable[[Evidence], NoiseEstimate]
    matrix: Callable[[Array, Array], Array] | None = None
    needs_features: bool = False

    def __call__(self, evidence: Evidence) -> NoiseEstimate:
        """The estimate for all the classes. One that is never a label is taken to be clean."""
        return embedded(self.estimate(evidence), evidence.occurs)


def with_shares(T: Array, labels: Array) -> tuple[Array, Array]:
    """T, and the clean classes' shares."""
    return T, clean_shares(T, np.bincount(labels, minlength=len(T)) / len(labels))


def _anchor_sets(seen: Evidence) -> NoiseEstimate:
    return allow_for_hard_rows(
        seen.flips, seen.anchor_sets, seen.probabilities, seen.labels, seen.worth
    )


def _resampled(matrix: Callable[[Array, Array], Array], seen: Evidence) -> NoiseEstimate:
    def fit(rows: Array) -> tuple[Array, Array]:
        return with_shares(matrix(seen.probabilities[rows], seen.labels[rows]), seen.labels[rows])

    return bootstrap(fit, len(seen.labels), seen.rng, worth=seen.worth)


def _neighbours(seen: Evidence) -> NoiseEstimate:
    assert seen.features is not None
    classes = seen.probabilities.shape[1]
    rows = np.unique(seen.groups.index, return_index=True)[1] if seen.groups else slice(None)
    votes = neighbour_votes(seen.features[rows], seen.labels[rows], classes, seen.rng)
    return estimate_from_votes(votes, classes, seen.rng)[0]


_BY_CLASS = "A label's chance of being wrong depends only on the clean class"


def _published(matrix: Callable[[Array, Array], Array], also: str) -> Estimator:
    return Estimator(f"{_BY_CLASS}, {also}.", partial(_resampled, matrix), matrix)


ESTIMATORS = {
    DEFAULT_ESTIMATOR: Estimator(
        "The lower limit holds if class overlap fades out among the rows that look most like a "
        "class. The upper limit holds if the model has learned no more wrong labels than it "
        "disputes on hard rows.",
        _anchor_sets,
    ),
    "anchor-points": _published(
        lambda probabilities, _: anchor_points(probabilities),
        "each class has unmistakable rows, and the probabilities are calibrated for the noisy "
        "label",
    ),
    "confident-joint": _published(
        lambda probabilities, labels: row_shares(confident_joint(probabilities, labels)),
        "and a confident prediction is always the clean class",
    ),
    "dual-t": _published(
        dual_t,
        "each class has unmistakable rows, and the predicted class says all that the features do "
        "about the label",
    ),
    "neighbours": Estimator(
        f"{_BY_CLASS}, and a row shares its clean class with its two nearest neighbours.",
        _neighbours,
        needs_features=True,
    ),
}


def estimator_names(has_features: bool = False) -> list[str]:
    return [name for name, each in ESTIMATORS.items() if has_features or not each.needs_features]


def check_estimator(name: str, has_features: bool = False) -> None:
    if name not in (names := estimator_names(has_features)):
        raise ValueError(f"The method is {name!r}, but it must be one of {', '.join(names)}.")
