"""Whether forward correction (FC) would beat no correction (NC) under this T."""

from functools import partial

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.diagnosis.result_parts import (
    Boundary,
    Conditioning,
    Correction,
    IdealScores,
    WrongT,
)
from labelnoise.methods.transition.noise_estimates import at_rate, noise_rate
from labelnoise.theory.memorization import gain_and_loss
from labelnoise.theory.metrics import BINS
from labelnoise.theory.predictions import Scores, accuracy_and_ece, overfitted
from labelnoise.theory.probability import argmax
from labelnoise.theory.transition import is_singular
from labelnoise.theory.worlds import World

_MISJUDGMENTS = (0, 0.25, 0.5, 0.75, 1, 1.25, 1.5)


def assess_correction(T: Array, prior: Array, eta: Array | None) -> Correction:
    """`eta` holds the clean posterior at a sample of inputs, if that is known."""
    separable = eta is None
    eta, weights = (
        (np.eye(len(T)), prior) if eta is None else (eta, np.full(len(eta), 1 / len(eta)))
    )
    score = partial(accuracy_and_ece, weights, eta, bins=BINS)
    noisy_eta = eta @ T
    singular = bool(is_singular(T))
    wrong_t = []
    for factor in () if singular else _MISJUDGMENTS:
        outputs = _corrected(noisy_eta, at_rate(T, prior, min(factor * noise_rate(T, prior), 1)))
        if outputs is not None:
            wrong_t.append(WrongT(factor, *score(outputs)))
    changes = gain_and_loss(T)
    return Correction(
        separable,
        IdealScores(
            nc=Scores(*score(noisy_eta)),
            fc=Scores(None, None) if singular else Scores(*score(eta)),
        ),
        overfitted(World([1.0], prior[None], T)),
        changes.gain,
        changes.loss,
        _conditioning(T, singular),
        _most_shifted_boundary(T, prior > 0),
        wrong_t,
    )


def _corrected(noisy_eta: Array, T: Array) -> Array | None:
    """Undo T. Where nothing comes out negative, this is the minimizer of the forward risk."""
    try:
        clean = np.linalg.solve(T.T, noisy_eta.T).T.clip(min=0)
    except np.linalg.LinAlgError:
        return None
    return clean / clean.sum(axis=1, keepdims=True).clip(min=1e-300)


def _conditioning(T: Array, singular: bool) -> Conditioning:
    largest, smallest = np.linalg.svd(T, compute_uv=False)[[0, -1]].tolist()
    if singular:
        return Conditioning(0.0, None, None)
    return Conditioning(
        smallest, largest / smallest, float(np.linalg.norm(np.linalg.inv(T), np.inf))
    )


def _most_shifted_boundary(T: Array, occurs: Array) -> Boundary:
    # lead[i, k] is how much more often class i gets its own label than label k.
    lead = T.diagonal()[:, None] - T
    both = lead + lead.T
    thresholds = np.divide(lead.T, both, out=(lead < 0) / 2 + 0.5, where=both > 1e-12).clip(0, 1)
    thresholds[~np.outer(occurs, occurs) | np.eye(len(T), dtype=bool)] = 0
    loser, winner = np.unravel_index(argmax(thresholds.ravel(), tolerance=1e-9), T.shape)
    return Boundary(int(loser), int(winner), float(thresholds[loser, winner]))
