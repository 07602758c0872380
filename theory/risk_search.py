"""A numerical search for the least risk, which need not be convex.

It scans the simplex, descends by BFGS from the best points, and then tries to beat the winner by
moving one logit at a time. The simulator fits by another method.
"""

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.theory.losses.risks import LOGIT_BOUND, Risks, bounded
from labelnoise.theory.minimizers import Minimizers, choose, least

MAX_ENTRIES = 100_000
"""The limit on distinct cases times classes."""

_LEADERS = 4
_MARGINS = (0.5, 2.0, 5.0, 12.0, LOGIT_BOUND)
_DEPTHS = (0.0, 1.0, 3.0, 8.0, 20.0, LOGIT_BOUND)
_RANDOM_POINTS = 40
_ROUNDS = 4
_STEPS = 1000
_LONGEST = 20
_ENTRIES_AT_ONCE = 1 << 21


def search(risks: Risks) -> Minimizers:
    risks, case_of = risks.distinct()
    if len(risks) * risks.classes > MAX_ENTRIES:
        raise ValueError(
            f"{risks.loss.name} has no closed form here, and a search takes {MAX_ENTRIES:,} cases "
            f"times classes at most, not {len(risks):,} x {risks.classes}. Use fewer inputs."
        )
    size = max(1, _ENTRIES_AT_ONCE // (risks.classes * (100 + 10 * risks.classes)))
    cases = np.arange(len(risks))
    parts = [_candidates(risks, cases[start : start + size]) for start in cases[::size]]
    logits, values = (np.concatenate(each) for each in zip(*parts, strict=True))
    return choose(risks, logits, values)[case_of]


def _candidates(risks: Risks, cases: Array) -> tuple[Array, Array]:
    rows = np.arange(len(cases))
    frequencies = risks.frequencies[cases]
    leaning, scattered = _leaning(risks, cases), _scattered(frequencies)
    scan = np.concatenate([leaning.reshape(len(cases), -1, risks.classes), scattered], axis=1)
    scanned = _values(risks, scan, cases)
    best_scanned = np.take_along_axis(scan, scanned.argsort(axis=1)[:, :3, None], axis=1)
    fixed = leaning[:, :, 1], leaning[:, :, -1], scattered[:, :2], _on_faces(frequencies)
    starts = np.concatenate([best_scanned, *fixed], axis=1)
    # No start is left on a kink or a saddle, and no two are the same.
    jitter = 0.01 * np.random.default_rng(0).standard_normal(starts.shape[1:])
    logits, values = _descend(risks, starts + jitter, cases)

    # A class whose chance is nearly 0 has no slope to bring it back, so it is put back by hand.
    unsettled = rows
    for _ in range(_ROUNDS):
        winner = values[unsettled].argmin(axis=1)
        moved = _moves(logits[unsettled, winner])
        after, before = _values(risks, moved, cases[unsettled]), values[unsettled, winner]
        beaten = ~least(np.column_stack([before, after.min(axis=1)]))[:, 0]
        restart = moved[beaten, after[beaten].argmin(axis=1), None]
        unsettled, winner = unsettled[beaten], winner[beaten]
        if not unsettled.size:
            break
        better, value = _descend(risks, restart, cases[unsettled])
        logits[unsettled, winner], values[unsettled, winner] = better[:, 0], value[:, 0]

    # One more descent, from beside the winner, shows whether that has converged.
    again = _descend(risks, logits[rows, values.argmin(axis=1), None] + 10 * jitter[0], cases)
    return np.concatenate([logits, again[0]], axis=1), np.concatenate([values, again[1]], axis=1)


def _leaning(risks: Risks, cases: Array) -> Array:
    """Outputs that favour one of the best classes, by each margin: N x leaders x margins x K."""
    classes = np.eye(risks.classes) - 1
    at_vertices = _values(risks, np.tile(5 * classes, (len(cases), 1, 1)), cases)
    leaders = at_vertices.astype(np.float32).argsort(axis=1, kind="stable")[:, :_LEADERS]
    return classes[leaders][:, :, None, :] * np.array(_MARGINS)[:, None]


def _scattered(frequencies: Array) -> Array:
    """The uniform output, powers of the frequencies, and random outputs near and far from them."""
    logs = np.log(frequencies + 1e-3 / frequencies.shape[1])[:, None, :]
    jitter = np.random.default_rng(0).standard_normal((_RANDOM_POINTS, frequencies.shape[1]))
    jitter *= np.resize([1, 3, 8], (_RANDOM_POINTS, 1))
    powers = logs * np.array([0, 1, 0.5, 2, 4])[:, None]
    return bounded(np.concatenate([powers, jitter + logs * (jitter[:, :1] > 0)], axis=1))


def _on_faces(frequencies: Array) -> Array:
    """Even outputs over the commonest labels, which give the others no chance."""
    classes = frequencies.shape[1]
    sizes = np.unique(np.geomspace(1, classes - 1, 6).round())
    floors = -np.sort(-frequencies)[:, sizes.astype(int) - 1, None]
    return np.where(frequencies[:, None] >= floors, 0, -LOGIT_BOUND)


def _moves(logits: Array) -> Array:
    """Each logit in turn at each depth below the largest: N x (depths x K) x K."""
    depths = -np.array(_DEPTHS)[:, None, None]
    moved = np.where(np.eye(logits.shape[1], dtype=bool), depths, logits[:, None, None, :])
    return bounded(moved.reshape(len(logits), -1, logits.shape[1]))


def _values(risks: Risks, logits: Array, cases: Array) -> Array:
    flat = logits.reshape(-1, risks.classes)
    return risks.values(flat, cases.repeat(logits.shape[1])).reshape(logits.shape[:2])


@np.errstate(all="ignore")
def _descend(risks: Risks, starts: Array, cases: Array) -> tuple[Array, Array]:
    """BFGS from N x S x K starts at once, with Lewis and Overton's line search.

    That search steps across a kink, so the method also serves losses such as the hinge.
    """

    def evaluate(logits: Array, cases: Array) -> tuple[Array, Array]:
        values, gradient = risks.evaluate(logits, cases)
        gradient[(logits <= -LOGIT_BOUND) & (gradient > 0)] = 0
        # The largest logit takes up the rest, since moving them all together changes nothing.
        gradient[np.arange(len(logits)), logits.argmax(axis=1)] -= gradient.sum(axis=1)
        return values, gradient

    logits, cases = bounded(starts.reshape(-1, risks.classes)), cases.repeat(starts.shape[1])
    values, gradient = evaluate(logits, cases)
    steepest = np.maximum(np.abs(gradient).max(axis=1), 1e-100)
    inverse_hessian = np.eye(risks.classes) / steepest[:, None, None]
    direction = -gradient / steepest[:, None]
    length, (too_short, too_long) = np.ones(len(logits)), np.zeros((2, len(logits)))
    active = np.arange(len(logits))
    for _ in range(_STEPS):
        # How much the next step could gain. Below rounding, no comparison of risks can judge it.
        gain = -length[active] * _dot(gradient[active], direction[active])
        useful = gain > 1e-17 * np.abs(values[active])
        active = active[useful & (length[active] * _size(direction[active]) > 1e-12)]
        if not active.size:
            break
        trial = bounded(logits[active] + length[active, None] * direction[active])
        value, slope = evaluate(trial, cases[active])
        fell = value < values[active]
        steep = _dot(slope - 0.9 * gradient[active], direction[active]) < 0
        # The search ends where it can go no further, or has pinned down a pole or a jump.
        narrow = (too_long[active] > 0) & (length[active] > 0.999 * too_long[active])
        done = fell & (~steep | narrow | (length[active] * _size(direction[active]) > _LONGEST))
        too_long[active[~fell]] = length[active[~fell]]
        too_short[active[fell]] = length[active[fell]]
        halfway = (too_short[active] + too_long[active]) / 2
        length[active] = np.where(too_long[active] > 0, halfway, 2 * length[active])

        rows = active[done]
        step, change = trial[done] - logits[rows], slope[done] - gradient[rows]
        logits[rows], values[rows], gradient[rows] = trial[done], value[done], slope[done]
        inverse_hessian[rows] = _updated(inverse_hessian[rows], step, change)
        direction[rows] = -np.einsum("nij,nj->ni", inverse_hessian[rows], gradient[rows])
        reach = np.maximum(3 * _size(step), 1)
        length[rows] = reach / np.maximum(_size(direction[rows]), reach)
        too_short[rows] = too_long[rows] = 0
    return logits.reshape(starts.shape), values.reshape(starts.shape[:2])


def _updated(inverse_hessian: Array, step: Array, change: Array) -> Array:
    """The BFGS update. A step along which the slope did not rise changes nothing."""
    curvature = _dot(step, change)
    weight = np.divide(1, curvature, out=np.zeros_like(curvature), where=curvature > 1e-100)
    mapped = np.einsum("nij,nj->ni", inverse_hessian, change)
    half = weight[:, None] * ((1 + weight * _dot(change, mapped))[:, None] * step / 2 - mapped)
    correction = half[:, :, None] * step[:, None, :]
    return inverse_hessian + correction + correction.swapaxes(1, 2)


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("nk,nk->n", a, b)


def _size(steps: Array) -> Array:
    return np.abs(steps).max(axis=1)
