"""Minimizers of the empirical risk, for a model that may give each input any output."""

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.theory.probability import argmax

_DUALITY_GAP = 1e-12
_BARRIER_END = 1e-15
_MAX_NEWTON_STEPS = 200
_ENTRIES_AT_ONCE = 1 << 22


def fit_uncorrected(counts: Array) -> Array:
    """Cross-entropy is least at the label frequencies. With no labels, the output is uniform."""
    counts = np.where(counts.any(axis=-1, keepdims=True), counts, 1)
    return counts / counts.sum(axis=-1, keepdims=True)


def fit_forward(counts: Array, columns: Array) -> Array:
    """For each input, the p on the simplex that minimizes -Σ_j counts[j] log (p @ columns)[j].

    One Frank-Wolfe step from the uniform output is tried first, and kept only where the duality
    gap certifies it. An interior-point method solves the rest.

    Args:
        counts: How often each label was seen, shape B x J.
        columns: The columns of T for those labels, shape K x J or B x K x J.
    """
    classes, labels = columns.shape[-2:]
    columns = np.broadcast_to(columns, (len(counts), classes, labels))
    fits = np.full((len(counts), classes), 1 / classes)
    labelled = np.flatnonzero(counts.any(axis=1))
    per_chunk = max(1, _ENTRIES_AT_ONCE // (classes * labels))
    for start in range(0, len(labelled), per_chunk):
        rows = labelled[start : start + per_chunk]
        fits[rows] = _minimize(fit_uncorrected(counts[rows]), columns[rows])
    return fits


def _minimize(frequency: Array, columns: Array) -> Array:
    uniform = np.full(columns.shape[:2], 1 / columns.shape[1])
    # A label that was not seen adds nothing, and a column of ones keeps 0/0 out of the sums.
    columns = np.where(frequency[:, None, :] > 0, columns, 1.0)
    fits = np.eye(columns.shape[1])[argmax(_descent(uniform, frequency, columns))]
    with np.errstate(divide="ignore", invalid="ignore"):
        certified = _descent(fits, frequency, columns).max(axis=1) - 1 <= _DUALITY_GAP
    rest = ~certified
    if rest.any():
        fits[rest] = _interior_point(uniform[rest], frequency[rest], columns[rest])
    return fits


def _outputs(p: Array, columns: Array) -> Array:
    return np.einsum("bk,bkj->bj", p, columns)


def _descent(p: Array, frequency: Array, columns: Array) -> Array:
    """Minus the risk's gradient. Its mean under p is 1, so max - 1 is the duality gap."""
    return np.einsum("bkj,bj->bk", columns, frequency / _outputs(p, columns))


def _interior_point(p: Array, frequency: Array, columns: Array) -> Array:
    """Primal-dual Newton steps on risk + Σp over p ≥ 0, whose minimizer lies on the simplex."""
    slack = np.ones_like(p)
    identity = np.eye(p.shape[1])
    for _ in range(_MAX_NEWTON_STEPS):
        barrier = (p * slack).mean(axis=1, keepdims=True)
        gradient = 1 - _descent(p, frequency, columns)
        if barrier.max() < 2 * _BARRIER_END and np.abs(gradient - slack).max() < _DUALITY_GAP:
            return p / p.sum(axis=1, keepdims=True)
        # The barrier may not fall faster than the residual, or the iterates jam at the boundary.
        residual = np.abs(p * (gradient - slack)).max(axis=1, keepdims=True)
        target = np.maximum(
            np.maximum(barrier, np.minimum(residual, 8 * barrier)) / 10, _BARRIER_END
        )
        scaled = columns * (np.sqrt(frequency) / _outputs(p, columns))[:, None, :]
        hessian = scaled @ scaled.swapaxes(1, 2) + identity * (slack / p + 1e-14)[:, None, :]
        step = np.linalg.solve(hessian, (target / p - gradient)[..., None])[..., 0]
        slack_step = (target - slack * (p + step)) / p
        shrinkage = np.maximum(-step / p, -slack_step / slack).max(axis=1, keepdims=True)
        length = 1 / np.maximum(shrinkage / 0.95, 1)
        p, slack = p + length * step, slack + length * slack_step
    raise ArithmeticError(f"The forward fit did not converge in {_MAX_NEWTON_STEPS} Newton steps.")
