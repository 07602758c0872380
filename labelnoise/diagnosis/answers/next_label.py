"""What another label for each row is worth, beside another row."""

from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from labelnoise.core.arrays import Array
from labelnoise.simulate.sampling import draw_each

_LABELS_SHOWN = 7
_MOST_LABELS = 20
_SIMULATED_CELLS = 400_000


@dataclass(frozen=True)
class NextLabel:
    """What independent labels for one row tell of its clean class.

    Attributes:
        labels_now: How many a row has.
        accuracy: How often the best guess is right, after 1, 2, ... labels.
        information: The share of the clean label's entropy that they explain.
        worth: The information in the next label, as a share of a new row's with `labels_now`.
        break_even: The price of an unlabelled row, in labels, past which relabelling is the
            cheaper source of information. None if the next label adds next to nothing.
    """

    labels_now: int
    accuracy: list[float]
    information: list[float]
    worth: float
    break_even: float | None


def weigh_next_label(
    T: Array, prior: Array, labels_now: int, rng: np.random.Generator
) -> NextLabel:
    """Each label's gain is summed exactly over its outcomes, from simulated earlier labels."""
    labels_now = min(labels_now, _MOST_LABELS)
    draws = max(_SIMULATED_CELLS // len(T), 1000)
    belief = np.tile(prior, (draws, 1))
    row_entropies = entr(T).sum(axis=1)
    accuracy, gains = [], []
    for _ in range(max(_LABELS_SHOWN, labels_now + 2)):
        forecast = belief @ T
        gains.append(max(np.mean(entr(forecast).sum(axis=1) - belief @ row_entropies), 0))
        belief *= T.T[draw_each(forecast, rng)]
        belief /= belief.sum(axis=1, keepdims=True)
        accuracy.append(float(belief.max(axis=1).mean()))
    accuracy[0] = float((prior[:, None] * T).max(axis=0).sum())
    information = np.cumsum(gains)
    worth = float(gains[labels_now] / max(information[labels_now - 1], 1e-12))
    return NextLabel(
        labels_now,
        accuracy,
        (information / max(entr(prior).sum(), 1e-12)).clip(max=1).tolist(),
        worth,
        max(1 / worth - labels_now, 0) if worth > 0.005 else None,
    )
