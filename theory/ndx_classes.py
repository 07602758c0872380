"""NDX's loss for K classes, which its paper leaves open.

A flip lands on each other class with chance r = ρ / (K - 1). The paper's linear system then has a
row for each class k:

    (q[k] - ρ) corrected[k] + r Σ_{j ≠ k} corrected[j] = η[k] loss[k]

Only arithmetic is used, so the same lines serve fractions, sympy, numpy and torch.
"""

from collections.abc import Sequence
from typing import Any

from labelnoise.theory.ndx import Terms


def ndx_class_terms(
    clean: Sequence[Any], noisy: Sequence[Any], rho: Any, loss: Sequence[Any]
) -> Terms:
    """The system's solution at the given label, by Cramer's rule. The given label comes first.

    The denominator is the system's determinant, and is the same for every label.
    """
    share = rho / (len(clean) - 1)
    own, *others = [
        (q - rho - share, eta * each) for eta, q, each in zip(clean, noisy, loss, strict=True)
    ]
    # The matrix is a diagonal plus a constant. These are the product of the other classes' diagonal
    # entries, and the sums of that product with one entry left out, or replaced by its target.
    product, left_out, replaced = 1, 0, 0
    for diagonal, target in others:
        left_out = left_out * diagonal + product
        replaced = replaced * diagonal + product * target
        product = product * diagonal
    (diagonal, target), minor = own, product + share * left_out
    return Terms(target * minor - share * replaced, diagonal * minor + share * product)


def from_label(values: Sequence[Any], label: int) -> list[Any]:
    """A value for each class, rotated so that the label's comes first."""
    return [*values[label:], *values[:label]]
