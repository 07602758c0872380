"""Calibration error and mutual information."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np

from labelnoise.core.arrays import Array, standardized, warn_if_reordered
from labelnoise.theory.labels import as_labels
from labelnoise.theory.probability import (
    TIE_TOLERANCE,
    Number,
    as_numbers,
    check_distributions,
    is_exact,
    pick,
    sums_to_one,
)

BINS = 15
MAX_BINS = 1_000_000

# Rows are taken in chunks whose temporary arrays stay in the processor's cache.
_CHUNK = 1 << 13
_FEW_CLASSES = 24


def ece(probs: Any, labels: Any, bins: int = BINS) -> float:
    """The expected calibration error of a model's top label.

    It sorts the examples into bins of equal width by confidence, takes the gap between accuracy and
    mean confidence in each, and averages the gaps, weighted by the bins' sizes. On a finite sample,
    chance alone gives even a calibrated model an ECE above 0.

    Args:
        probs: Probabilities of shape N x K or, for two classes, P(class 1) of shape N.
        labels: Class indices, shape N.
        bins: How many. Each includes its upper edge, so a confidence of 1 falls in the last.

    Returns:
        The error, from 0 to 1.

    Examples:
        >>> from labelnoise import ece
        >>> round(ece([[0.92, 0.08]] * 3 + [[1.0, 0.0]], [0, 0, 0, 1], bins=10), 2)
        0.19
    """
    probs, labels = _checked(probs, labels, bins)
    confidence, predicted = _top_labels(probs)
    return _binned_error(confidence, predicted == labels, bins)


def positive_class_ece(probs: Any, labels: Any, bins: int = BINS) -> float:
    """The calibration error of P(class 1) against the frequency of class 1, for two classes.

    Args:
        probs: P(class 1) of shape N, or both classes' probabilities, of shape N x 2.
        labels: 0 or 1, shape N.
        bins: How many bins of equal width P(class 1) is sorted into.

    Returns:
        The error, from 0 to 1.

    Examples:
        >>> from labelnoise import positive_class_ece
        >>> round(positive_class_ece([0.1, 0.1, 0.1, 0.1], [0, 0, 0, 1]), 2)
        0.15
    """
    probs, labels = _checked(probs, labels, bins)
    if probs.shape[1] != 2:
        raise ValueError(f"probs has {probs.shape[1]} classes, but this needs two. Use ece().")
    return _binned_error(probs[:, 1], labels == 1, bins)


def ece_floor(confidence: Array, bins: int = BINS) -> float:
    """The ECE that chance alone gives a perfectly calibrated model with these confidences.

    Each bin's error is taken as normal, whose mean absolute value is sqrt(2 variance / π).
    """
    variance = np.bincount(confidence_bins(confidence, bins), confidence * (1 - confidence))
    return float(np.sqrt(2 / np.pi * variance.clip(min=0)).sum() / len(confidence))


def confidence_bins(confidence: Array, bins: int = BINS) -> Array:
    """The bin of each confidence. One that is on an edge up to rounding goes to the lower bin."""
    return (confidence * bins - TIE_TOLERANCE * bins).astype(np.int64).clip(0, bins - 1)


def confidence_levels(confidence: Array, tolerance: float = TIE_TOLERANCE) -> Array:
    """Number the distinct confidences from 0. Fractions are pooled only when they are equal."""
    order = np.argsort(confidence, kind="stable")
    steps = np.diff(confidence[order]) > (0 if is_exact(confidence) else tolerance)
    levels = np.zeros(len(confidence), dtype=np.int64)
    levels[order[1:]] = np.cumsum(steps)
    return levels


def pooled_error(groups: Array, weighted_gaps: Array) -> Number:
    """Σ over groups of |Σ weight x (accuracy - confidence)|: the last step of every ECE."""
    if not is_exact(weighted_gaps):
        return float(np.abs(np.bincount(groups, weighted_gaps)).sum())
    totals = np.zeros(groups.max() + 1, dtype=object)
    np.add.at(totals, groups, weighted_gaps)
    return np.abs(totals).sum()


def mutual_information(joint: Array) -> Array:
    """I(A; B) in nats, from P(a, b) on the last two axes."""
    joint = joint.astype(float)
    independent = joint.sum(axis=-1, keepdims=True) * joint.sum(axis=-2, keepdims=True)
    ratio = np.divide(joint, independent, out=np.ones_like(joint), where=independent * joint > 0)
    return (joint * np.log(ratio)).sum(axis=(-2, -1)).clip(min=0)


def _top_labels(probs: Array) -> tuple[Array, Array]:
    """Each row's largest probability, and the first class that has it."""
    count, classes = probs.shape
    if classes > _FEW_CLASSES:
        predicted = probs.argmax(axis=1)
        return pick(probs, predicted), predicted
    # numpy is slow along short rows, so this works down the columns.
    confidence, from_end = np.empty(count, probs.dtype), np.empty(count, np.uint8)
    countdown = np.arange(classes, dtype=np.uint8)[::-1, None]
    for rows in _chunks(count):
        by_class = np.ascontiguousarray(probs[rows].T)
        confidence[rows] = by_class.max(axis=0)
        from_end[rows] = ((by_class == confidence[rows]) * countdown).max(axis=0)
    return confidence, classes - 1 - from_end


def _binned_error(confidence: Array, correct: Array, bins: int) -> float:
    gaps = np.zeros(bins)
    for rows in _chunks(len(correct), max(_CHUNK, bins)):
        chunk = confidence[rows].astype(float, copy=False)
        gaps += np.bincount(confidence_bins(chunk, bins), correct[rows] - chunk, bins)
    return float(pooled_error(np.arange(bins), gaps)) / len(correct)


def _chunks(count: int, size: int = _CHUNK) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def _as_floats(probs: Any) -> Array:
    """A float32 matrix stays as it is, since widening it would take longer than all the rest."""
    probs = standardized(probs)
    if isinstance(probs, np.ndarray) and probs.dtype == np.float32 and probs.ndim == 2:
        return probs
    return as_numbers(probs, "probs").astype(float, copy=False)


def _are_distributions(probs: Array) -> bool:
    """The rule of `check_distributions`, several times as fast, without naming what breaks it."""
    return bool(probs.min() >= 0 and sums_to_one(np.einsum("ij->i", probs)).all())


def _checked(probs: Any, labels: Any, bins: int) -> tuple[Array, Array]:
    if not isinstance(bins, Integral) or not 1 <= bins <= MAX_BINS:
        raise ValueError(f"bins is {bins!r}, but it must be a whole number from 1 to {MAX_BINS:,}.")
    warn_if_reordered(probs=probs, labels=labels)
    probs = _as_floats(probs)
    if probs.ndim == 1:
        outside = np.flatnonzero(~((probs >= 0) & (probs <= 1)))
        if outside.size:
            raise ValueError(
                f"probs[{outside[0]}] is {probs[outside[0]]}, but P(class 1) must be from 0 to 1. "
                "For logits, apply a sigmoid first."
            )
        probs = np.column_stack([1 - probs, probs])
    if probs.ndim != 2 or probs.size == 0:
        raise ValueError(f"probs has shape {probs.shape}, but it must be N x K with N at least 1.")
    try:
        if not all(_are_distributions(probs[rows]) for rows in _chunks(len(probs))):
            check_distributions(probs.astype(float), "probs")
    except ValueError as error:
        raise ValueError(f"{error} For logits, apply a softmax first.") from None
    labels = as_labels(labels, probs.shape[1])
    if len(labels) != len(probs):
        raise ValueError(
            f"probs has {len(probs)} rows and labels has {len(labels)}. They must match."
        )
    return probs, labels
