"""Fast independent draws from discrete distributions."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.theory.labels import as_labels
from labelnoise.theory.transition import as_transition
from labelnoise.theory.worlds import World

Seed = int | np.random.Generator | np.random.SeedSequence | None

MAX_DRAWS = 10**15

# Small enough that a chunk's temporary arrays, and the table, stay in the processor's cache.
_CHUNK = 1 << 15
_TABLE_CELLS = 1 << 17
_CELLS_PER_OUTCOME = 1024


class Categorical:
    """Draws from the rows of a matrix of distributions, by inverting each row's CDF in a table.

    The table cuts [0, 1) into equal cells. Most cells lie inside one outcome, so a short random
    number and one lookup settle them. A draw that lands in a cell that an outcome's edge splits is
    finished with a second random number, which keeps the distribution exact.
    """

    def __init__(self, distributions: Array, draws: int) -> None:
        rows, self._outcomes = distributions.shape
        wanted = min(_CELLS_PER_OUTCOME * self._outcomes, min(_TABLE_CELLS, draws // 8) // rows)
        self._bits = max(wanted, 1).bit_length() - 1
        cumulative = np.cumsum(distributions, axis=1, dtype=float)
        # Row r takes the interval [r, r + 1), so that one sorted array serves every row.
        self._edges = (cumulative / cumulative[:, -1:] + np.arange(rows)[:, None]).ravel()
        grid = np.arange((rows << self._bits) + 1) / (1 << self._bits)
        first = np.searchsorted(self._edges, grid[:-1], side="right")
        whole = self._edges[first] >= grid[1:]
        # A split cell is marked by its sign, and keeps the first edge that falls inside it.
        self._table = np.where(whole, first % self._outcomes, ~first).astype(np.int32)

    def draw(self, rows: Array, rng: np.random.Generator) -> Array:
        """One outcome from each of the distributions numbered in `rows`."""
        outcomes = np.empty(len(rows), dtype=np.int64)
        for start in range(0, len(rows), _CHUNK):
            chunk = rows[start : start + _CHUNK]
            outcomes[start : start + _CHUNK] = self.draw_chunk(len(chunk), rng, chunk)
        return outcomes

    def draw_chunk(self, count: int, rng: np.random.Generator, rows: Array | None = None) -> Array:
        """`count` outcomes, by default all from the first distribution."""
        # Each 64-bit word is cut into as many random numbers as the table's size allows.
        piece = np.dtype(np.uint16 if self._bits <= 16 else np.uint32)
        words = rng.integers(1 << 64, size=-(-count * piece.itemsize // 8), dtype=np.uint64)
        cells = words.view(piece)[:count] & ((1 << self._bits) - 1)
        if rows is not None:
            cells = (rows << self._bits) | cells
        outcomes = self._table.take(cells)
        split = np.flatnonzero(outcomes < 0)
        outcomes[split] = self._finish(cells[split], ~outcomes[split], rng)
        return outcomes

    def _finish(self, cells: Array, edge: Array, rng: np.random.Generator) -> Array:
        position = (cells + rng.random(len(cells))) / (1 << self._bits)
        position = np.minimum(position, np.nextafter((cells >> self._bits) + 1.0, 0))
        # Most split cells hold one edge, so one comparison spares them the search.
        edge += position >= self._edges[edge]
        further = np.flatnonzero(position >= self._edges[edge])
        edge[further] = np.searchsorted(self._edges, position[further], side="right")
        return edge % self._outcomes


def corrupt(labels: Any, T: Any, seed: Seed = None) -> Array:
    """Draw a noisy label for each clean one, independently.

    Args:
        labels: Clean class indices, shape N. They are left as they are.
        T: T[i, j] = P(noisy j | clean i), shape K x K, or N x K x K for one matrix an example.
        seed: An integer or a numpy generator.

    Returns:
        The N noisy labels.

    Examples:
        >>> from labelnoise import corrupt
        >>> corrupt([0, 0, 1], [[0, 1], [0, 1]], seed=0)
        array([1, 1, 1])
    """
    T = as_transition(T).astype(float, copy=False)
    labels = as_labels(labels, T.shape[-1])
    if T.ndim == 2:
        return Categorical(T, len(labels)).draw(labels, generator(seed))
    if len(T) != len(labels):
        raise ValueError(f"T holds {len(T)} matrices for {len(labels)} labels. Give one for each.")
    return draw_each(T[np.arange(len(labels)), labels], generator(seed))


def draw_each(distributions: Array, rng: np.random.Generator) -> Array:
    """One draw from each row, for distributions that are used only once."""
    cumulative = np.cumsum(distributions, axis=1)
    position = rng.random((len(cumulative), 1)) * cumulative[:, -1:]
    return (position >= cumulative[:, :-1]).sum(axis=1)


@dataclass(frozen=True)
class Draws:
    """Examples drawn from a world, by `sample` or `ContinuousWorld.sample`.

    Attributes:
        x: The inputs: N indices in a finite world, and N x D numbers in a continuous one.
        clean: Their N clean labels.
        noisy: Their N noisy labels.

    Examples:
        >>> from labelnoise import load_world
        >>> draws = load_world("three-gaussians").sample(5, seed=0)
        >>> draws.x.shape, draws.noisy.shape
        ((5, 2), (5,))
    """

    x: Array
    clean: Array
    noisy: Array


def sample(world: World, n: int, seed: Seed = None) -> Draws:
    """Draw independent examples from a finite world.

    Args:
        world: The world. A continuous one has a method `sample` instead.
        n: How many.
        seed: An integer or a numpy generator.

    Returns:
        Each draw's input, as an index, with its clean and its noisy label.

    Examples:
        >>> from labelnoise import load_world, sample
        >>> draws = sample(load_world("pair-flip"), 100_000, seed=0)
        >>> print(f"{(draws.noisy == draws.clean).mean():.0%} of the labels are right")
        73% of the labels are right
    """
    check_draws(n)
    world, rng = world.in_floats(), generator(seed)
    joint = (world.weights[:, None] * world.eta)[:, :, None] * world.T
    sampler = Categorical(joint.reshape(1, -1), n)
    # Padded to four entries, since numpy copies rows of 16 bytes fastest.
    coordinates = np.zeros((joint.size, 4), dtype=np.int32)
    coordinates[:, :3] = np.indices(joint.shape, dtype=np.int32).reshape(3, -1).T
    draws = np.empty((n, 4), dtype=np.int32)
    for start in range(0, n, _CHUNK):
        outcomes = sampler.draw_chunk(min(_CHUNK, n - start), rng)
        coordinates.take(outcomes, axis=0, out=draws[start : start + _CHUNK], mode="clip")
    return Draws(*draws.T[:3])


def count_chain(n: int, rng: np.random.Generator, first: Array, *conditionals: Array) -> Array:
    """Count the outcomes of `n` draws along a chain of conditional distributions.

    Each step splits the counts so far by one multinomial draw, so the cost does not grow with `n`.
    The result has one axis for each link of the chain.
    """
    counts = rng.multinomial(n, first)
    for conditional in conditionals:
        counts = rng.multinomial(counts, conditional)
    return counts


def generator(seed: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ValueError(f"seed is {seed!r}, but it must be a whole number, 0 or more.") from None


def check_draws(n: int) -> None:
    if not isinstance(n, Integral) or not 1 <= n <= MAX_DRAWS:
        raise ValueError(f"n is {n!r}, but it must be a whole number from 1 to {MAX_DRAWS:.0e}.")
