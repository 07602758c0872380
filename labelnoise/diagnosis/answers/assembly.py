"""From an estimate of T to everything that follows from it."""

from dataclasses import astuple, replace
from typing import Any

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.diagnosis.answers.correction import assess_correction
from labelnoise.diagnosis.answers.next_label import weigh_next_label
from labelnoise.diagnosis.answers.wording import answers
from labelnoise.diagnosis.result import Diagnosis, Verdict
from labelnoise.methods.transition.noise_estimates import NoiseEstimate
from labelnoise.tables.cells import some
from labelnoise.theory.memorization import overfitted_map, tied_labels

# An interval that starts at 0 leaves the question open, unless the estimate and limit are this low.
_CLEAN_ESTIMATE, _CLEAN_LIMIT = 0.015, 0.05


def assemble(
    classes: list[str],
    noise: NoiseEstimate,
    empty: Array,
    rng: np.random.Generator,
    notes: list[str],
    eta: Array | None = None,
    labels_a_row: int = 1,
    disputed: float = 0,
    **known: Any,
) -> Diagnosis:
    """`empty` marks the classes with no rows, and `known` holds further fields of the result.

    `disputed` is the share of labels that a model disputes, unless checks have settled them.
    """
    T = np.where(empty[:, None], np.eye(len(classes)), noise.T)
    correction = assess_correction(T, noise.prior, eta)

    def names(marked: Array) -> str:
        return some(repr(classes[k]) for k in np.flatnonzero(marked))

    def shown(matrix: Array) -> Array:
        return np.where(empty[:, None], np.nan, matrix)

    if empty.any():
        notes.append(f"Not estimable, for want of rows: the row of T for {names(empty)}.")
    if (tied := tied_labels(T) & ~empty).any():
        notes.append(f"k* is a tie for the label {names(tied)}. A tie goes to the lowest index.")
    if correction.ideal.fc.accuracy is None:
        notes.append("T is singular, so ideal FC and the condition number are undefined.")
    has_limits = known["rows"] is not None
    diagnosis = Diagnosis(
        classes=classes,
        verdict=_verdict(noise, known["source"] == "matrix", disputed),
        noise_rate=noise.rate,
        transition=shown(T),
        transition_low=shown(noise.low) if has_limits else None,
        transition_high=shown(noise.high) if has_limits else None,
        class_shares=noise.prior,
        overfitted_map=[None if empty[j] else int(k) for j, k in enumerate(overfitted_map(T))],
        correction=correction,
        next_label=weigh_next_label(T, noise.prior, labels_a_row, rng),
        notes=notes,
        **known,
    )
    return replace(diagnosis, answers=answers(diagnosis))


def _verdict(noise: NoiseEstimate, given: bool, disputed: float) -> Verdict:
    rate, low, high = astuple(noise.rate)
    if len(noise.unidentified) == len(noise.T):
        return "not_identifiable"
    if low > 0:
        return "noisy"
    settled = given or (rate <= _CLEAN_ESTIMATE and max(high, disputed) <= _CLEAN_LIMIT)
    return "no_noise_found" if settled else "not_identifiable"
