"""The built-in finite worlds. All are exact."""

from fractions import Fraction

import numpy as np

from labelnoise.theory.transition import symmetric_matrix
from labelnoise.theory.worlds import World

BIRD_DOG_CAT_T = (
    ("0.50", "0.45", "0.05"),
    ("0.25", "0.40", "0.35"),
    ("0.33", "0.33", "0.34"),
)
"""The worked example of the forward-correction paper's appendix C.1."""


def _with_hypotheses(
    weights: list[str], eta: list[list[str]], T: object, classes: list[str] | None = None
) -> World:
    """Add two equally likely hypotheses at each input: η(x), and η(x) shifted by one class."""
    hypotheses = np.stack([eta, np.roll(eta, 1, axis=1)], axis=1)
    return World(weights, eta, T, hypotheses, ["1/2", "1/2"], classes)


_THREE_INPUTS = [["4/5", "3/20", "1/20"], ["1/5", "7/10", "1/10"], ["1/10", "3/10", "3/5"]]

WORLDS: dict[str, World] = {
    "bird-dog-cat": _with_hypotheses(
        ["1/3", "1/3", "1/3"], _THREE_INPUTS, BIRD_DOG_CAT_T, classes=["Bird", "Dog", "Cat"]
    ),
    "symmetric": _with_hypotheses(
        ["1/2", "3/10", "1/5"], _THREE_INPUTS, symmetric_matrix(3, Fraction(2, 5))
    ),
    "pair-flip": _with_hypotheses(
        ["2/5", "2/5", "1/5"],
        [["9/10", "1/10"], ["7/10", "3/10"], ["1/5", "4/5"]],
        [["3/5", "2/5"], ["0", "1"]],
    ),
    "instance-dependent": _with_hypotheses(
        ["1/2", "3/10", "1/5"],
        _THREE_INPUTS,
        [
            [["9/10", "1/20", "1/20"], ["1/10", "4/5", "1/10"], ["0", "1/5", "4/5"]],
            [["3/5", "1/10", "3/10"], ["7/10", "3/10", "0"], ["1/10", "1/10", "4/5"]],
            [["7/10", "3/10", "0"], ["0", "7/10", "3/10"], ["1/10", "11/20", "7/20"]],
        ],
    ),
}
