"""Named kinds of label noise, written as `NAME:RATE`, and their injection into labels."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.core.names import split_name
from labelnoise.simulate.instance_noise import INSTANCE_NOISES
from labelnoise.simulate.sampling import Categorical, Seed, generator
from labelnoise.theory.labels import as_labels
from labelnoise.theory.probability import as_numbers
from labelnoise.theory.transition import (
    SingularTransitionWarning,
    as_transition,
    is_singular,
    pair_flip_matrix,
    symmetric_matrix,
    uniform_matrix,
)

GROUPS = 50

CIFAR10_FLIPS = {9: 1, 2: 0, 4: 7, 3: 5, 5: 3}
"""Truck to automobile, bird to airplane, deer to horse, and cat and dog to each other."""

CIFAR100_SUPERCLASSES = (
    (4, 30, 55, 72, 95), (1, 32, 67, 73, 91), (54, 62, 70, 82, 92), (9, 10, 16, 28, 61),
    (0, 51, 53, 57, 83), (22, 39, 40, 86, 87), (5, 20, 25, 84, 94), (6, 7, 14, 18, 24),
    (3, 42, 43, 88, 97), (12, 17, 37, 68, 76), (23, 33, 49, 60, 71), (15, 19, 21, 31, 38),
    (34, 63, 64, 66, 75), (26, 45, 77, 79, 99), (2, 11, 35, 46, 98), (27, 29, 44, 78, 93),
    (36, 50, 65, 74, 80), (47, 52, 56, 59, 96), (8, 13, 48, 58, 90), (41, 69, 81, 85, 89),
)  # fmt: skip

Recipe = Callable[[int, Fraction, np.random.Generator], Array]
"""From the number of classes and the rate to one T, or to a stack with one T for each group."""


def _cycles(*groups: Any) -> dict[int, int]:
    return {group[i - 1]: member for group in groups for i, member in enumerate(group)}


def _fixed_flips(required_classes: int, flips: dict[int, int]) -> Recipe:
    def recipe(classes: int, rate: Fraction, _: np.random.Generator) -> Array:
        if classes != required_classes:
            raise ValueError(
                f"This noise is defined for {required_classes} classes, and the data have "
                f"{classes}. Use pairflip, which works for any number."
            )
        return pair_flip_matrix(classes, rate, flips)

    return recipe


def _grouped(classes: int, rate: Fraction, rng: np.random.Generator) -> Array:
    """A random T for each group, with every diagonal entry above the rest of its row together.

    The paper gives no recipe. Here a row's flip rate is uniform around `rate`, as widely as
    staying inside (0, 1/2) allows, and is shared among the other classes by a flat Dirichlet draw.
    """
    if rate >= Fraction(1, 2):
        raise ValueError(f"The rate is {float(rate)}, but a dominant diagonal needs it below 0.5.")
    spread = float(min(rate, Fraction(1, 2) - rate))
    rates = float(rate) + rng.uniform(-spread, spread, (GROUPS, classes, 1))
    identity = np.eye(classes)
    shares = rng.exponential(size=(GROUPS, classes, classes)) * (1 - identity)
    return (1 - rates) * identity + rates * shares / shares.sum(axis=-1, keepdims=True)


def _outvoted(classes: int, rate: Fraction, _: np.random.Generator) -> Array:
    """Classes 2i and 2i + 1 form a pair, and label 2i + 1 is likelier from class 2i than its own.

    Class 2i flips to 2i + 1 at `rate`. Class 2i + 1 keeps its label two thirds as often, and
    spreads the rest evenly over the other classes. So k*(2i + 1) = 2i, off the diagonal.
    """
    T = pair_flip_matrix(classes, rate, {even: even + 1 for even in range(0, classes - 1, 2)})
    T[1::2] = symmetric_matrix(classes, 1 - rate * 2 / 3)[1::2]
    return T


NOISES: dict[str, Recipe] = {
    "symmetric": lambda classes, rate, _: symmetric_matrix(classes, rate),
    "uniform": lambda classes, rate, _: uniform_matrix(classes, rate),
    "pairflip": lambda classes, rate, _: pair_flip_matrix(classes, rate, _cycles(range(classes))),
    "cifar10-pairs": _fixed_flips(10, CIFAR10_FLIPS),
    "cifar100-superclasses": _fixed_flips(100, _cycles(*CIFAR100_SUPERCLASSES)),
    "cifar100-blocks": _fixed_flips(100, _cycles(*(range(i, i + 5) for i in range(0, 100, 5)))),
    "grouped": _grouped,
    "outvoted": _outvoted,
}


def parse_noise(noise: str) -> tuple[str, Fraction]:
    """Split "symmetric:0.5" into its name and its exact rate."""
    name, rate_text = split_name(noise)
    if name not in (known := [*NOISES, *INSTANCE_NOISES]):
        raise ValueError(
            f"Unknown noise {noise!r}. Write NAME:RATE, with one of {', '.join(known)}."
        )
    rate = as_numbers(rate_text or None, f"The rate of {noise!r}").item()
    if not 0 <= rate <= 1:
        raise ValueError(f"The rate of {noise!r} must be from 0 to 1: write 50% as {name}:0.5.")
    return name, rate


def noise_matrix(noise: str, classes: int, seed: Seed = None) -> Array:
    """The T of a named noise, in exact fractions. "grouped" gives a stack of 50 random float ones.

    >>> noise_matrix("uniform:0.5", classes=10)[0, 0]
    Fraction(11, 20)
    """
    name, rate = parse_noise(noise)
    if classes < 2:
        raise ValueError(f"classes is {classes}, but noise needs at least 2.")
    if name in INSTANCE_NOISES:
        raise ValueError(
            f"{name} noise depends on the inputs of a data set, so it has no one T. Use it with "
            f"train or compare, or choose one of {', '.join(NOISES)}."
        )
    return NOISES[name](classes, rate, generator(seed))


@dataclass(frozen=True)
class NoisyLabels:
    """Noisy labels with the noise that made them: example i was drawn with `matrices[groups[i]]`.

    `nominal_rate` is the rate in the noise's name, if it has one. `expected_rate` is the share of
    wrong labels that T implies for these clean labels, and `realized_rate` the share drawn.
    """

    labels: Array
    matrices: Array
    groups: Array
    nominal_rate: float | None
    expected_rate: float
    realized_rate: float


def inject_noise(
    labels: Any,
    noise: Any,
    classes: int,
    seed: Seed = None,
    *,
    groups: Any = None,
    repeats: int = 1,
) -> NoisyLabels:
    """Corrupt `labels`, report the rates, and warn if a T is singular.

    Args:
        noise: A name such as "symmetric:0.5", one T, or a stack of matrices.
        groups: Which matrix of a stack each example uses. By default, a stack with a matrix for
            every example is used in order, and named groups are assigned at random.
        repeats: With more than 1, the result's labels are N x `repeats` draws from each clean
            label.
    """
    rng = generator(seed)
    labels = as_labels(labels, classes)
    named = isinstance(noise, str)
    T = noise_matrix(noise, classes, rng) if named else as_transition(noise)
    if T.shape[-1] != classes:
        raise ValueError(f"T is for {T.shape[-1]} classes, but the labels have {classes}.")
    if is_singular(T).any():
        warnings.warn(
            f"{noise if named else 'T'} is singular for {classes} classes, so no method can "
            "recover the clean posterior from these labels.",
            SingularTransitionWarning,
            stacklevel=2,
        )
    matrices = T.astype(float).reshape(-1, classes, classes)
    if groups is None and (named or T.ndim == 2):
        groups = rng.permutation(len(labels)) % len(matrices)
    groups = as_labels(
        np.arange(len(matrices)) if groups is None else groups, len(matrices), "groups"
    )
    if len(groups) != len(labels) or not len(labels):
        raise ValueError(
            f"There are {len(labels)} labels and {len(groups)} matrices or groups. Give at least "
            "one label, and one matrix or group for each."
        )
    rows = groups * classes + labels
    sampler = Categorical(matrices.reshape(-1, classes), len(rows))
    noisy = np.column_stack([sampler.draw(rows, rng) for _ in range(repeats)])
    return NoisyLabels(
        noisy[:, 0] if repeats == 1 else noisy,
        matrices,
        groups,
        nominal_rate=float(parse_noise(noise)[1]) if named else None,
        expected_rate=float(1 - matrices[groups, labels, labels].mean()),
        realized_rate=float((noisy != labels[:, None]).mean()),
    )
