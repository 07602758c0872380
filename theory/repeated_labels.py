"""The terms that the exact and the simulated bridge share."""

from dataclasses import dataclass
from numbers import Integral
from typing import Generic, Literal, TypeVar, get_args

Scheme = Literal["pairs", "annotators"]
SCHEMES: tuple[Scheme, ...] = get_args(Scheme)

MAX_LABELS = 10**9

FIT_TOLERANCE = 1e-6
"""Outputs of a numerical fit that differ by no more than this count as equal."""

SOME_COUNTS = "For some counts of labels"
"""How a note on a loss's minimizers starts."""

Value = TypeVar("Value")


@dataclass(frozen=True)
class BridgePoint(Generic[Value]):
    """What `exact_bridge` returns as floats, and `simulate_bridge` as intervals.

    A quantity that is undefined is None. With `loss=`, it also has `loss_accuracy`, `loss_ece`,
    `notes`, and `numerical`, which says that the loss's minimizers were searched for or fitted.

    Attributes:
        labels: How many noisy labels each input has.
        nc_accuracy: Without correction, against the clean label that is scored.
        nc_ece: The ECE of the same fit.
        fc_accuracy: With forward correction.
        fc_ece: The ECE of that fit.
        information: What those labels say about the hypothesis, in nats.
        label_information: What their counts say about the clean label that is scored, in nats.

    Examples:
        One label for each input is the overfitted regime.

        >>> from labelnoise import exact_bridge, load_world
        >>> point = exact_bridge(load_world("pair-flip"), 1)
        >>> round(point.fc_accuracy, 3), round(point.fc_ece, 3)
        (0.728, 0.272)
    """

    labels: int
    nc_accuracy: Value
    nc_ece: Value
    fc_accuracy: Value | None
    fc_ece: Value | None
    information: Value | None
    label_information: Value


@dataclass(frozen=True)
class BridgePointWithLoss(BridgePoint[Value]):
    """`numerical` says that the loss's minimizers were searched for or fitted."""

    loss_accuracy: Value | None
    loss_ece: Value | None
    numerical: bool
    notes: tuple[str, ...]


def check_request(labels: int, scheme: str) -> None:
    if not isinstance(labels, Integral) or not 1 <= labels <= MAX_LABELS:
        raise ValueError(f"labels is {labels!r}, but it must be from 1 to {MAX_LABELS:,}.")
    if scheme not in SCHEMES:
        raise ValueError(f"scheme is {scheme!r}, but it must be one of {', '.join(SCHEMES)}.")
