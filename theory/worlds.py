"""Finite worlds: M inputs, each with a known clean posterior η(x) and transition matrix T(x)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from labelnoise.core.arrays import Array, as_array, standardized
from labelnoise.theory.probability import as_distributions, as_numbers, is_exact
from labelnoise.theory.transition import (
    as_transition,
    columns_in_row_order,
    is_singular,
    noisy_distribution,
)

MAX_JOINT_ENTRIES = 20_000_000
"""The limit on M x K x K, the size of the joint distribution of (x, clean, noisy)."""

MAX_EXACT_ENTRIES = 200_000
"""Past this M x K x K, fractions are too slow and a world is held in floats."""

SINGULAR_NOTE = "so the forward risk has no unique minimizer: ideal FC and its gap are undefined."
NO_HYPOTHESES_NOTE = "The world has no hypotheses and prior, so its information is undefined."


class World:
    """A distribution over an input, its clean label and its noisy label.

    The world is exact if every number is an integer, a `Fraction` or text such as "2/3".

    Args:
        weights: P(x), shape M.
        eta: P(clean label | x), shape M x K.
        T: P(noisy label | clean label, x), shape K x K or M x K x K.
        hypotheses: H candidates for η(x) at each input, shape M x H x K. They define the mutual
            informations, and need not average to `eta`.
        prior: The probability of each hypothesis, shape H.
        classes: Names for the K classes.

    Examples:
        >>> from labelnoise import World
        >>> world = World([1], [["3/4", "1/4"]], [["1/2", "1/2"], [0, 1]])
        >>> world.noisy_eta.tolist()
        [[Fraction(3, 8), Fraction(5, 8)]]
    """

    def __init__(
        self,
        weights: Any,
        eta: Any,
        T: Any,
        hypotheses: Any = None,
        prior: Any = None,
        classes: Sequence[str] | None = None,
    ) -> None:
        notes: list[str] = []
        entries = _checked_size(eta := standardized(eta))
        if (hypotheses is None) != (prior is None):
            raise ValueError("hypotheses and prior go together. Give both, or neither.")
        given = {"weights": weights, "eta": eta, "T": columns_in_row_order(T)}
        given |= {} if hypotheses is None else {"hypotheses": hypotheses, "prior": prior}
        arrays = {name: as_numbers(values, name) for name, values in given.items()}
        self.exact = all(map(is_exact, arrays.values()))
        if entries > MAX_EXACT_ENTRIES:
            if self.exact:
                notes.append("The world is too large for exact fractions, so floats are used.")
            self.exact, arrays = False, {name: each.astype(float) for name, each in arrays.items()}
        for name, array in arrays.items():
            arrays[name] = (as_transition if name == "T" else as_distributions)(array, name, notes)
        _check_shapes({name: array.shape for name, array in arrays.items()})

        self.inputs: int = len(arrays["eta"])
        self.class_count: int = arrays["eta"].shape[1]
        if not self.exact:
            arrays = {name: array.astype(float) for name, array in arrays.items()}
        for array in arrays.values():
            array.flags.writeable = False

        self.weights: Array = arrays["weights"]
        self.eta: Array = arrays["eta"]
        self.given_T: Array = arrays["T"]
        self.hypotheses: Array | None = arrays.get("hypotheses")
        self.prior: Array | None = arrays.get("prior")
        self.classes = _class_names(classes, self.class_count)
        self.notes = tuple(notes)

    @property
    def T(self) -> Array:
        """T(x) for each input, shape M x K x K, even where one matrix was given."""
        return np.broadcast_to(self.given_T, (self.inputs, self.class_count, self.class_count))

    @property
    def noisy_eta(self) -> Array:
        """P(noisy label | x), shape M x K."""
        return noisy_distribution(self.eta, self.given_T)

    @property
    def singular_inputs(self) -> Array:
        """The inputs that can occur and whose T(x) is singular."""
        return np.flatnonzero(is_singular(self.given_T) & (self.weights > 0))

    def undefined_quantities(self) -> list[str]:
        """A note for each quantity that this world leaves undefined."""
        notes = []
        if (singular := self.singular_inputs).size:
            where = f"T[{singular[0]}]" if self.given_T.ndim == 3 else "T"
            notes.append(f"{where} is singular, {SINGULAR_NOTE}")
        if self.hypotheses is None:
            notes.append(NO_HYPOTHESES_NOTE)
        return notes

    def expect(self, per_input: Array) -> Any:
        """The mean over x."""
        return self.weights @ per_input

    def with_noise(self, T: Any) -> "World":
        return World(self.weights, self.eta, T, self.hypotheses, self.prior, self.classes)

    def in_floats(self) -> "World":
        return self.with_noise(self.given_T.astype(float)) if self.exact else self

    def to_dict(self) -> dict[str, Any]:
        """The entries of a world file. Fractions are written as text, so that they stay exact."""
        arrays = {
            "weights": self.weights,
            "eta": self.eta,
            "T": self.given_T,
            "hypotheses": self.hypotheses,
            "prior": self.prior,
        }
        return {
            name: (array.astype(str) if self.exact else array).tolist()
            for name, array in arrays.items()
            if array is not None
        }

    def __repr__(self) -> str:
        return f"World({', '.join(f'{key}={value}' for key, value in self.to_dict().items())})"


def _checked_size(eta: Any) -> int:
    """M x K x K, from the first row alone, since reading all of a large world takes long."""
    rows = as_array(eta) if hasattr(eta, "shape") else eta
    try:
        M, K = len(rows), 0 if isinstance(rows[0], str) else len(rows[0])
    except (TypeError, LookupError):
        return 0  # It is no matrix, which the other checks explain.
    if M * K * K > MAX_JOINT_ENTRIES:
        raise ValueError(
            f"eta has shape {M} x {K}, but M x K x K may be {MAX_JOINT_ENTRIES:,} at most. Use "
            "fewer inputs or fewer classes."
        )
    return M * K * K


def _check_shapes(shapes: dict[str, tuple[int, ...]]) -> None:
    def require(holds: bool, name: str, rule: str) -> None:
        if not holds:
            raise ValueError(f"{name} has shape {' x '.join(map(str, shapes[name]))}, but {rule}.")

    require(
        len(shapes["weights"]) == 1, "weights", "it must be a flat list with one weight an input"
    )
    require(len(shapes["eta"]) == 2, "eta", "it must be M x K. For one input, write [[...]]")
    M, K = shapes["eta"]
    require(shapes["weights"] == (M,), "weights", f"eta has {M} rows. Give one weight for each row")
    require(
        shapes["T"] in ((K, K), (M, K, K)),
        "T",
        f"eta has {M} inputs and {K} classes. Make T {K} x {K}, or {M} x {K} x {K}",
    )
    if "prior" in shapes:
        require(len(shapes["prior"]) == 1, "prior", "it must be a flat list")
        (H,) = shapes["prior"]
        require(
            shapes["hypotheses"] == (M, H, K),
            "hypotheses",
            f"eta is {M} x {K} and prior has {H} entries. Make it {M} x {H} x {K}",
        )


def _class_names(classes: Sequence[str] | None, count: int) -> tuple[str, ...]:
    if classes is None:
        return tuple(map(str, range(count)))
    if hasattr(classes, "shape"):
        classes = as_array(classes).tolist()
    if not isinstance(classes, list | tuple) or len(classes) != count:
        raise ValueError(f"classes is {classes!r:.60}, but it must be a list of {count} names.")
    return tuple(map(str, classes))
