"""Fits any loss to label frequencies, by gradient descent on the logits from several starts."""

from dataclasses import replace

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.simulate.fit import fit_forward
from labelnoise.theory.losses.registry import forward
from labelnoise.theory.losses.risks import LOGIT_BOUND, Risks, bounded
from labelnoise.theory.minimizers import Minimizers, choose
from labelnoise.theory.transition import is_singular

_VERTEX_STARTS = 4
_MAX_STEPS = 1500
_PATIENCE = 25
_ANNEALING = np.geomspace(0.3, 1e-7, 600)
_SMALLEST_STEP, _LARGEST_STEP = 1e-9, 30.0
_ENTRIES_AT_ONCE = 1 << 20


def fit_loss(risks: Risks, rng: np.random.Generator) -> Minimizers:
    if risks.loss.formula is forward:
        return _fit_forward(risks)
    cases = np.arange(len(risks))
    size = max(1, _ENTRIES_AT_ONCE // (risks.classes * max(risks.classes, 10)))
    parts = [_fit(risks, cases[start : start + size], rng) for start in cases[::size]]
    return choose(risks, *map(np.concatenate, zip(*parts, strict=True)))


def _fit_forward(risks: Risks) -> Minimizers:
    """Its risk is convex, and has a solver that certifies the answer."""
    T = risks.matrices[0] if len(risks.matrices) == 1 else risks.matrices[risks.groups]
    unsettled = is_singular(risks.matrices)[risks.groups] & ((risks.frequencies > 0).sum(1) > 1)
    fits = fit_forward(risks.frequencies, T)
    return Minimizers.of(fits, open_class=unsettled, open_confidence=unsettled)


def _fit(risks: Risks, cases: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Descend from near the frequencies, from a random output, and toward each likely vertex."""
    count, classes = len(cases), risks.classes
    near_vertex = 3 * np.eye(classes)
    tried = risks.values(np.tile(near_vertex, (count, 1)), cases.repeat(classes))
    order = tried.astype(np.float32).reshape(count, classes).argsort(axis=1, kind="stable")
    vertices = near_vertex[order[:, :_VERTEX_STARTS]]
    seen = np.log(risks.frequencies[cases, None] + 0.01 / classes)
    toward = [scale * vertices for scale in (0.1, 1, 10)]
    # Some losses gain by giving up on the rare labels altogether.
    rank = (-seen).argsort(axis=2).argsort(axis=2)
    kept = np.unique(np.minimum([2, 3, classes - 1, classes], classes))
    seen_in_part = np.where(rank < kept[:, None], seen, -2 * LOGIT_BOUND)
    starts = np.concatenate([seen_in_part, rng.standard_normal(seen.shape), *toward], axis=1)
    logits, values = descend(risks, starts.reshape(-1, classes), cases.repeat(starts.shape[1]))
    logits, values = logits.reshape(starts.shape), values.reshape(count, -1)

    # Steps along the axes jam on a kink that runs across them. The two best fits go on from there.
    best = values.argsort(axis=1)[:, :2]
    rows, best = np.arange(count).repeat(2), best.ravel()
    _, gradient = risks.evaluate(logits[rows, best], cases[rows])
    free = (logits[rows, best] > -LOGIT_BOUND) & (logits[rows, best] < 0)
    jammed = np.abs(gradient * free).max(axis=1) > 1e-6
    if jammed.any():
        at = rows[jammed], best[jammed]
        logits[at], values[at] = _anneal(risks, logits[at], values[at], cases[at[0]])
    return logits, values


@np.errstate(all="ignore")
def _anneal(risks: Risks, best: Array, least: Array, cases: Array) -> tuple[Array, Array]:
    """Adam, with a rate that falls to nothing. It gives the best logits that it passed."""
    logits, (mean, square) = best, np.zeros((2, *best.shape))
    for rate in _ANNEALING:
        values, gradient = risks.evaluate(logits, cases)
        best, least = np.where((values < least)[:, None], logits, best), np.minimum(values, least)
        mean, square = 0.8 * mean + 0.2 * gradient, 0.95 * square + 0.05 * gradient**2
        logits = bounded(logits - rate * np.nan_to_num(mean / np.sqrt(square), posinf=0, neginf=0))
    return best, least


def resting_logits(risks: Risks) -> Array:
    """Where training's own gradient, which may not be the risk's, leads from a uniform output."""
    start = np.zeros(risks.frequencies.shape)
    return descend(replace(risks, detach=True), start, np.arange(len(risks)))[0]


def descend(risks: Risks, logits: Array, cases: Array) -> tuple[Array, Array]:
    """Rprop: a logit's step grows while its slope keeps its sign, and shrinks when that flips.

    It reads only signs, so it follows a fading slope to the bound. A step that raises the risk is
    taken back.
    """
    logits = bounded(logits)
    values, gradient = risks.evaluate(logits, cases)
    signs, steps = np.sign(gradient), np.full(logits.shape, 0.2)
    active, last_gain = np.arange(len(logits)), np.zeros(len(logits))
    for now in range(_MAX_STEPS):
        held = (logits[active] <= -LOGIT_BOUND) & (signs[active] > 0)
        move = np.where(held, 0, -signs[active] * steps[active])
        # Moving all the logits together changes nothing, so the largest stays.
        move[np.arange(len(active)), logits[active].argmax(axis=1)] = 0
        moving = np.abs(move).max(axis=1) > _SMALLEST_STEP
        moving &= now - last_gain[active] < _PATIENCE
        active, move = active[moving], move[moving]
        if not active.size:
            break
        trial = bounded(logits[active] + move)
        value, gradient = risks.evaluate(trial, cases[active])
        with np.errstate(invalid="ignore"):
            kept = risks.detach | (value <= values[active] + 1e-14 * np.abs(values[active]))
        last_gain[active[risks.detach | (value < values[active])]] = now
        steady = (np.sign(gradient) == signs[active]) & kept[:, None]
        factor = np.where(move == 0, 1, np.where(steady, 1.25, 0.5))
        steps[active] = np.minimum(steps[active] * factor, _LARGEST_STEP)
        rows = active[kept]
        logits[rows], values[rows], signs[rows] = trial[kept], value[kept], np.sign(gradient[kept])
    return logits, values
