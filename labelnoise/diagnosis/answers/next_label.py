"""What another label for each row is worth, beside another row."""

import numpy as np
from scipy.special import entr

from labelnoise.core.arrays import Array
from labelnoise.diagnosis.result_parts import NextLabel
from labelnoise.simulate.sampling import draw_each

_LABELS_SHOWN = 7
_MOST_LABELS = 20
_SIMULATED_CELLS = 400_000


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
