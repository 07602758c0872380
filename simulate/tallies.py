"""Running totals, for samples that are too large to keep."""

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval, normal_quantile
from labelnoise.theory.metrics import BINS, confidence_bins
from labelnoise.theory.probability import pick


class RunningMean:
    def __init__(self) -> None:
        self.n = 0
        self._sum = self._sum_of_squares = 0.0

    def add(self, values: Array) -> None:
        self.n += len(values)
        self._sum += float(values.sum())
        self._sum_of_squares += float(values @ values)

    def interval(self, alpha: float, most: float) -> Interval:
        mean = self._sum / self.n
        variance = max(self._sum_of_squares / self.n - mean**2, 0)
        radius = normal_quantile(alpha) * np.sqrt(variance / self.n)
        return Interval.around(mean, mean - radius, mean + radius, most)


class Calibration:
    """The hits of a model's outputs, and the sum of correct - confidence in each bin."""

    def __init__(self) -> None:
        self.n = self.hits = 0
        self.gaps, self._squared_gaps, self._counts = np.zeros((3, BINS))

    def add(self, outputs: Array, clean: Array) -> None:
        predicted = outputs.argmax(axis=1)
        self._add(pick(outputs, predicted), predicted == clean)

    def add_expected(self, outputs: Array, eta: Array) -> None:
        """As `add`, with the chance of being right in place of a drawn label."""
        predicted = outputs.argmax(axis=1)
        self._add(pick(outputs, predicted), pick(eta, predicted))

    def ece(self, alpha: float) -> Interval:
        """The binned ECE. Each bin's gap has its own margin, and the margins are added."""
        used = self._counts > 0
        z = normal_quantile(alpha / used.sum())
        variance = (self._squared_gaps - self.gaps**2 / self.n).clip(min=0)
        gaps, radius = np.abs(self.gaps), (z * np.sqrt(variance) + z**2) * used
        low, high = (gaps - radius).clip(min=0), gaps + radius
        return Interval.around(gaps.sum() / self.n, low.sum() / self.n, high.sum() / self.n)

    def _add(self, confidence: Array, correct: Array) -> None:
        bins, gaps = confidence_bins(confidence), correct - confidence
        self.n += len(correct)
        self.hits += correct.sum().item()
        self.gaps += np.bincount(bins, gaps, BINS)
        self._squared_gaps += np.bincount(bins, gaps**2, BINS)
        self._counts += np.bincount(bins, minlength=BINS)
