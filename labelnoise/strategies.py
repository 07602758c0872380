"""hypothesis strategies for distributions, transition matrices, worlds and losses.

They need the `testing` extra. Entries are ratios of small counts, so zeros and ties are common.
"""

from fractions import Fraction

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.theory.losses.loss import Range
from labelnoise.theory.losses.registry import LOSSES
from labelnoise.theory.transition import is_singular
from labelnoise.theory.worlds import World

try:
    from hypothesis import strategies as st
except ImportError:
    raise ImportError(
        'labelnoise.strategies needs hypothesis. In a clone, run: pip install ".[testing]"'
    ) from None

__all__ = ["distributions", "losses", "transition_matrices", "worlds"]

_LARGEST_PARAMETER = 5


def distributions(size: int, *, exact: bool = True) -> st.SearchStrategy[Array]:
    """Probability vectors.

    Args:
        size: Their length.
        exact: Fractions, or else floats.

    Returns:
        A strategy of arrays.

    Examples:
        >>> from hypothesis import find
        >>> from labelnoise.strategies import distributions
        >>> find(distributions(2, exact=False), lambda p: p[0] == p[1]).tolist()
        [0.5, 0.5]
    """

    def normalized(counts: list[int]) -> Array:
        return np.array(
            [Fraction(count, sum(counts)) for count in counts], dtype=object if exact else float
        )

    return st.lists(st.integers(0, 12), min_size=size, max_size=size).filter(any).map(normalized)


def transition_matrices(
    classes: int | None = None, *, exact: bool = True, invertible: bool = False
) -> st.SearchStrategy[Array]:
    """Matrices whose rows sum to 1.

    Args:
        classes: Their size. By default from 2 to 5.
        exact: Fractions, or else floats.
        invertible: Leave out the singular ones.

    Returns:
        A strategy of K x K arrays.

    Examples:
        >>> from hypothesis import given
        >>> from labelnoise.strategies import transition_matrices
        >>> @given(transition_matrices(2))
        ... def test_noise_keeps_a_distribution(T):
        ...     assert sum([1, 0] @ T) == 1
        >>> test_noise_keeps_a_distribution()
    """
    sizes = st.integers(2, 5) if classes is None else st.just(classes)
    matrices = sizes.flatmap(lambda size: _stacks(distributions(size, exact=exact), size))
    return matrices.filter(lambda T: not is_singular(T)) if invertible else matrices


@st.composite
def worlds(
    draw: st.DrawFn,
    *,
    max_inputs: int = 3,
    max_classes: int = 4,
    exact: bool = True,
    invertible: bool = False,
) -> World:
    """Finite worlds with hypotheses, and with one T or a T for each input.

    Args:
        max_inputs: The most inputs that one has.
        max_classes: The most classes.
        exact: Fractions, or else floats.
        invertible: Leave out those with a singular T.

    Returns:
        A strategy of worlds.

    Examples:
        >>> from hypothesis import given
        >>> from labelnoise import predict
        >>> from labelnoise.strategies import worlds
        >>> @given(worlds(max_inputs=1, invertible=True))
        ... def test_ideal_correction_never_hurts(world):
        ...     assert predict(world).ideal.gap >= 0
        >>> test_ideal_correction_never_hurts()
    """
    inputs, classes, candidates = (
        draw(st.integers(*ends)) for ends in ((1, max_inputs), (2, max_classes), (1, 3))
    )
    posteriors = distributions(classes, exact=exact)
    matrices = transition_matrices(classes, exact=exact, invertible=invertible)
    return World(
        weights=draw(distributions(inputs, exact=exact)),
        eta=draw(_stacks(posteriors, inputs)),
        T=draw(matrices | _stacks(matrices, inputs)),
        hypotheses=draw(_stacks(_stacks(posteriors, candidates), inputs)),
        prior=draw(distributions(candidates, exact=exact)),
    )


@st.composite
def losses(draw: st.DrawFn, classes: int = 2) -> str:
    """Named losses with valid parameters, as in "gce:q=0.3".

    Args:
        classes: The losses work with this many classes.

    Returns:
        A strategy of names.

    Examples:
        >>> from hypothesis import find
        >>> from labelnoise.strategies import losses
        >>> find(losses(classes=3), lambda name: "=" not in name)
        'cross-entropy'
    """
    name = draw(
        st.sampled_from([n for n, s in LOSSES.items() if classes == 2 or not s.two_classes])
    )
    settings = []
    for parameter in LOSSES[name].parameters:
        valid = LOSSES[name].ranges.get(parameter, Range())
        low, high = max(valid.low, -_LARGEST_PARAMETER), min(valid.high, _LARGEST_PARAMETER)
        settings.append(f"{parameter}={draw(st.integers(10 * low + 1, 10 * high - 1)) / 10}")
    return f"{name}:{','.join(settings)}".rstrip(":")


def _stacks(arrays: st.SearchStrategy[Array], count: int) -> st.SearchStrategy[Array]:
    return st.lists(arrays, min_size=count, max_size=count).map(np.stack)
