"""From an estimate of T to everything that follows from it."""

from dataclasses import astuple, replace
from typing import Any

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval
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
    unproven: bool = False,
    **known: Any,
) -> Diagnosis:
    """`empty` marks the classes with no rows, and `known` holds further fields of the result.

    `disputed` is the share of labels that a model disputes, unless checks have settled them.
    `unproven` says that the lower limit is 0, but for errors in rows that the user chose to check.
    """
    T = np.where(empty[:, None], np.eye(len(classes)), noise.T)
    correction = assess_correction(T, noise.prior, eta)

    def names(marked: Array) -> str:
        return some(repr(classes[k]) for k in np.flatnonzero(marked))

    def shown(matrix: Array) -> Array:
        return np.where(empty[:, None], np.nan, matrix)

    if empty.any():
        notes.append(f"Not estimable, for want of rows: the row of T for {names(empty)}.")
    verdict = _verdict(noise, known["source"] == "matrix", disputed, unproven)
    checked = known.get("checked")
    measured = known["source"] == "matrix" or (checked and checked.settles)
    withheld = verdict == "not_identifiable" and not measured
    unknown = empty | withheld | np.isin(np.arange(len(classes)), noise.unidentified)
    if (tied := tied_labels(T) & ~unknown).any():
        notes.append(f"k* is a tie for the label {names(tied)}. A tie goes to the lowest index.")
    if correction.ideal.fc.accuracy is None and not withheld:
        notes.append("T is singular, so ideal FC and the condition number are undefined.")
    has_limits = known["rows"] is not None
    diagnosis = Diagnosis(
        classes=classes,
        verdict=verdict,
        noise_rate=noise.rate,
        transition=np.where(unknown[:, None], np.nan, T),
        transition_low=shown(noise.low) if has_limits else None,
        transition_high=shown(noise.high) if has_limits else None,
        class_shares=noise.prior,
        overfitted_map=[None if unknown[j] else int(k) for j, k in enumerate(overfitted_map(T))],
        correction=correction,
        next_label=weigh_next_label(T, noise.prior, labels_a_row, rng),
        notes=notes,
        **known,
    )
    diagnosis = _without_guesses(diagnosis) if withheld else diagnosis
    return replace(diagnosis, answers=answers(diagnosis))


def _without_guesses(found: Diagnosis) -> Diagnosis:
    """The data fit many matrices, so only the limits stand, and nothing that one T would imply."""

    def limits(interval: Interval | None) -> Any:
        return interval and replace(interval, estimate=np.nan)

    model = found.model and replace(
        found.model,
        clean_accuracy=limits(found.model.clean_accuracy),
        clean_ece=limits(found.model.clean_ece),
        reliability=[replace(each, clean_accuracy=None) for each in found.model.reliability],
    )
    note = (
        "The noise is not identifiable, so its estimate, T and all that follows from T are left "
        "out, and only their limits are given."
    )
    return replace(
        found,
        noise_rate=limits(found.noise_rate),
        class_shares=None,
        correction=None,
        next_label=None,
        if_random=None,
        other_estimates={},
        model=model,
        notes=[*found.notes, note],
    )


def _verdict(noise: NoiseEstimate, given: bool, disputed: float, unproven: bool) -> Verdict:
    rate, low, high = astuple(noise.rate)
    if len(noise.unidentified) == len(noise.T):
        return "not_identifiable"
    if low > 0:
        return "not_identifiable" if unproven else "noisy"
    settled = given or (rate <= _CLEAN_ESTIMATE and max(high, disputed) <= _CLEAN_LIMIT)
    return "no_noise_found" if settled else "not_identifiable"
