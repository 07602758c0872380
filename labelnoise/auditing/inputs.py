"""From what a user passes as a loss and a noise to the problem that is audited."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from labelnoise.auditing.answers import listed
from labelnoise.auditing.evidence.search import outputs
from labelnoise.auditing.questions.regions import Family
from labelnoise.auditing.reading.arithmetic import from_formula, general_form
from labelnoise.auditing.reading.problem import NoisyProblem, Point, SurrogateLoss, identity
from labelnoise.core.arrays import Array
from labelnoise.simulate.noise import NOISES, noise_matrix
from labelnoise.simulate.world_files import BUILT_IN, load_world
from labelnoise.theory.losses.loss import Loss
from labelnoise.theory.probability import is_exact
from labelnoise.theory.transition import as_transition
from labelnoise.theory.worlds import World

MAX_CLASSES = 100
MAX_POSTERIOR_WORK = 100_000
"""A world's η is used up to this M x K x K, past which fractions are too slow."""
DEFAULT_CLASSES = 3


@dataclass(frozen=True)
class Noise:
    """`source` is what `find_noise` takes, and `notes` say how a file of it was read."""

    name: str
    source: Any
    notes: Sequence[str] = ()


def find_noise(noise: Any, classes: int | None, binary: bool) -> Array:
    """One exact T, from NAME:RATE, a world, or a matrix."""
    noise = find_world(noise) or noise
    if classes is not None and (not isinstance(classes, int | np.integer) or classes < 2):
        raise ValueError(f"classes is {classes!r:.20}, but it must be a whole number from 2 up.")
    if isinstance(noise, str):
        count = classes or (2 if binary else DEFAULT_CLASSES)
        _check_classes(count, classes, binary)
        T = noise_matrix(noise, count, seed=0)
    else:
        T = noise.given_T if isinstance(noise, World) else as_transition(noise)
    _check_classes(T.shape[-1], classes, binary)
    if T.ndim == 3 and (T[0] != T).any():
        raise ValueError(
            "The noise has a T for each input or group, but an audit takes one. Audit each in turn."
        )
    return _in_fractions(T[0] if T.ndim == 3 else T)


def find_world(noise: Any) -> World | None:
    """None for a named noise or a bare matrix."""
    if isinstance(noise, str) and noise not in BUILT_IN and _is_named_noise(noise):
        return None
    world = load_world(noise) if isinstance(noise, str | Path) else noise
    if hasattr(world, "eta_at"):
        raise ValueError("The world is continuous, but an audit needs one T. Give its matrix.")
    return world if isinstance(world, World) else None


def posteriors_of(world: World) -> dict[Point, Fraction] | None:
    """Each η that occurs, with its share of the inputs. None if there are too many."""
    if world.inputs * world.class_count**2 > MAX_POSTERIOR_WORK:
        return None
    shares: dict[Point, Fraction] = defaultdict(Fraction)
    for weight, eta in zip(world.weights, _in_fractions(world.eta), strict=True):
        if weight:
            shares[tuple(eta)] += Fraction(str(weight))
    return dict(shares)


def _in_fractions(rows: Array) -> Array:
    if not is_exact(rows):
        rows = np.vectorize(lambda entry: Fraction(entry).limit_denominator(10**6))(rows)
    return rows * Fraction(1) / rows.sum(axis=1, keepdims=True)


def make_family(loss: Loss, T: Array) -> Family:
    if loss.two_classes or loss.corrects:
        raise ValueError(
            f"{loss.name!r:.80} leaves {' and '.join(loss.free)} free, but only a loss of p may "
            "have free parameters, and not one of the margin. Write a number for each."
        )
    return Family(general_form(loss), T)


def make_problem(loss: Loss, T: Array) -> NoisyProblem:
    noisy, no_noise = _defined_everywhere(make_surrogate(loss, T)), identity(len(T))
    is_plain = not loss.corrects or (no_noise == T).all()
    return NoisyProblem(noisy, noisy if is_plain else make_surrogate(loss, no_noise), T)


def make_surrogate(loss: Loss, T: Array) -> SurrogateLoss:
    if loss.function is None:
        return from_formula(loss, T)
    # Imported here so that formulas and built-in losses do not wait for torch.
    from labelnoise.auditing.reading.torch_losses import from_function

    return from_function(loss, T)


def _is_named_noise(text: str) -> bool:
    return text.partition(":")[0].strip() in NOISES or (":" in text and not Path(text).exists())


def _check_classes(count: int, asked: int | None, binary: bool) -> None:
    if asked not in (None, count):
        raise ValueError(f"classes is {asked}, but the noise has {count}. Leave classes out.")
    if binary and count != 2:
        raise ValueError(f"A loss of the margin is for 2 classes, not {count}. Use two classes.")
    if count > MAX_CLASSES:
        raise ValueError(
            f"There are {count} classes, and an audit takes {MAX_CLASSES} at most. Audit with "
            "fewer: each proof says whether it covers every K."
        )


def _defined_everywhere(loss: SurrogateLoss) -> SurrogateLoss:
    """A pole may fall on one of these outputs, but not on many."""
    points = outputs(loss.classes)[-15:]
    table = loss.table(points)
    if (~np.isfinite(table)).any(axis=1).sum() > 2:
        index, label = np.argwhere(~np.isfinite(table))[0]
        raise ValueError(
            f"The loss is {table[index, label]} for label {label} at p = "
            f"{listed(map(str, points[index]))}, but it must be a real number there. Check "
            "its logarithms, roots and divisions."
        )
    return loss
