"""Where witnesses are looked for. Floats propose one, and intervals must confirm it."""

from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from itertools import permutations
from typing import Any

import numpy as np

from labelnoise.auditing.reading.problem import Point
from labelnoise.core.arrays import Array

FEW_CLASSES = 10
"""Up to here every class and pair of classes is tried. With more, only a few are."""


def tried_classes(T: Array) -> tuple[int, ...]:
    """Of many classes: the first two, and the two of the likeliest flip."""
    if len(T) <= FEW_CLASSES:
        return tuple(range(len(T)))
    flips = T.astype(float) * (1 - np.eye(len(T)))
    return tuple(sorted({0, 1, *divmod(int(flips.argmax()), len(T))}))


@cache
def outputs(classes: int) -> list[Point]:
    """Outputs with no zero, the simplest first."""
    ones = np.ones(classes, dtype=int)
    counts = [ones]
    for size in (2, 3, 8, 98, 9998, 10**9):
        for unit in np.eye(classes, dtype=int)[: None if classes <= FEW_CLASSES else 2]:
            counts += [ones + (size - 1) * unit, size * ones - (size - 1) * unit]
    counts += list(np.random.default_rng(0).integers(1, 20, (20, classes)))
    return _distributions(counts)


@cache
def posteriors(classes: int, among: tuple[int, ...] = ()) -> list[Point]:
    """Posteriors with one likeliest class and no zero. Many are nearly tied between two."""
    counts, among = [], among or tuple(range(classes if classes <= FEW_CLASSES else 2))
    for size in (3, 10, 100, 10_000):
        for first, second in permutations(among, 2):
            for others in (1, size - 1):
                row = np.full(classes, others)
                row[[first, second]] = 2 * size, size if size == 3 else 2 * size - 2
                counts.append(row)
    return _distributions(counts)


@cache
def hard_posteriors(classes: int) -> list[Point]:
    """A few for searches that cost much: no class over a half, a near tie, and a clear lead."""
    rest = classes - 2
    rows = [[12, 11] + [9] * rest, [51, 49] + [0] * rest, [7, 2] + [1] * rest]
    return _distributions(np.roll(row, turn) for turn in range(min(classes, 3)) for row in rows)


def steep_posteriors(classes: int) -> list[Point]:
    """Each has some very small entries, which a loss with bounded logits cannot reach."""
    pairs = (9000, 1000), (5100, 4900), (10**6, 10**4), (10**8, 10**4)
    return _distributions(
        [[10**4] + [1] * (classes - 1), *([*x] + [1] * (classes - 2) for x in pairs)]
    )


def _distributions(counts: Iterable[Any]) -> list[Point]:
    points = (tuple(Fraction(int(each), int(sum(row))) for each in row) for row in counts)
    return list(dict.fromkeys(points))
