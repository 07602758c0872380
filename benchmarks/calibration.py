"""`ece` beside torchmetrics, on a million rows of 10 classes. Both check their input."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torchmetrics.functional.classification import multiclass_calibration_error

import labelnoise
from harness import Measurement, time_in_turns

ROWS, CLASSES, BINS = 1_000_000, 10, 15


def measure() -> Iterator[Measurement]:
    rng = np.random.default_rng(0)
    probs = rng.dirichlet(np.full(CLASSES, 0.3), ROWS)
    labels = torch.from_numpy(rng.integers(CLASSES, size=ROWS))
    for dtype in ("float32", "float64"):
        tensor = torch.from_numpy(probs.astype(dtype))
        ours = partial(labelnoise.ece, tensor, labels, BINS)
        theirs = partial(multiclass_calibration_error, tensor, labels, CLASSES, BINS)
        # The peer sums in float32.
        np.testing.assert_allclose(ours(), theirs().item(), rtol=1e-3)
        our_seconds, peer_seconds = time_in_turns(ours, theirs, repeats=10)
        what = f"ece, 10^6 x 10 in {dtype}"
        yield Measurement.speedup(what, our_seconds, "torchmetrics", peer_seconds, at_least=2)
