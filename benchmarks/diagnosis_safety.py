"""Does a diagnosis do harm? Clean tables, rows that are not independent, and copied annotators.

Run it directly for the manual's table. Every case is made up or comes with scikit-learn, and has a
seed of its own. "Wrong" is the share of wrong labels before and after relabelling by `best`.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from sklearn import datasets

from harness import Measurement
from labelnoise import Diagnosis, diagnose_table, diagnose_votes

ROWS = 1000

Rng = np.random.Generator
Case = tuple[Diagnosis, np.ndarray]
"""A diagnosis, and the clean labels."""


def flipped(clean: np.ndarray, rate: float, rng: Rng) -> np.ndarray:
    classes = clean.max() + 1
    steps = rng.integers(1, classes, len(clean))
    return (clean + steps * (rng.random(len(clean)) < rate)) % classes


def blobs(
    rng: Rng, rows: int, distance: float, freedom: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Two to four classes in six columns, with Student's tails if `freedom` is finite."""
    classes = rng.integers(2, 5)
    clean, spread = rng.integers(classes, size=rows), rng.standard_normal((rows, 6))
    if np.isfinite(freedom):
        spread /= np.sqrt(rng.chisquare(freedom, (rows, 1)) / freedom)
    return spread + np.eye(classes, 6)[clean] * distance / 2**0.5, clean


def bundled(rng: Rng, turn: int, rate: float) -> Case:
    name = ("breast_cancer", "digits", "wine", "iris")[turn % 4]
    x, clean = getattr(datasets, f"load_{name}")(return_X_y=True)
    rows = rng.permutation(len(clean))[:ROWS]
    return diagnose_table(x[rows], flipped(clean[rows], rate, rng)), clean[rows]


def heavy_tails(rng: Rng, turn: int) -> Case:
    x, clean = blobs(rng, ROWS, rng.uniform(2, 6), rng.uniform(2.5, 5))
    return diagnose_table(x, clean), clean


def ratings(rng: Rng, turn: int, rate: float) -> Case:
    x, steps = rng.standard_normal((ROWS, 4)), rng.integers(3, 6)
    quality = x[:, 0] + rng.uniform(0.1, 0.6) * rng.standard_normal(ROWS)
    clean = np.digitize(quality, np.quantile(quality, np.arange(1, steps) / steps))
    return diagnose_table(x, flipped(clean, rate, rng)), clean


def flips(rng: Rng, turn: int, one_way: bool) -> Case:
    x, clean = blobs(rng, ROWS, rng.uniform(5, 7))
    rate = rng.uniform(0.1, 0.6) if turn else 0.1
    lost = np.where((clean == 1) & (rng.random(ROWS) < rate), 0, clean)
    return diagnose_table(x, lost if one_way else flipped(clean, 0.1, rng)), clean


def repeated(rng: Rng, turn: int, jitter: float, named: bool) -> Case:
    x, clean = blobs(rng, 150, 6)
    subject = np.repeat(np.arange(150), rng.integers(3, 11, 150))
    table = pd.DataFrame(x[subject] + jitter * rng.standard_normal((len(subject), 6)))
    table = table.assign(patient_id=subject) if named else table
    return diagnose_table(table, flipped(clean, 0.2, rng)[subject]), clean[subject]


def copiers(rng: Rng, turn: int, loyalty: float) -> Case:
    """Three who err on 10%, and three who follow one source that errs on 32%, or else err as it."""
    clean = rng.integers(rng.integers(2, 5), size=ROWS)
    source, votes = flipped(clean, 0.32, rng), [flipped(clean, 0.1, rng) for _ in range(3)]
    for _ in range(3):
        votes.append(np.where(rng.random(ROWS) < loyalty, source, flipped(clean, 0.32, rng)))
    return diagnose_votes(np.transpose(votes), layout="wide"), clean


KINDS: dict[str, Callable[[Rng, int], Case]] = {
    "Clean: scikit-learn's tables": partial(bundled, rate=0),
    "Clean: heavy tails": heavy_tails,
    "Clean: ordered ratings": partial(ratings, rate=0),
    "10% flips: scikit-learn's tables": partial(bundled, rate=0.1),
    "10% flips: ordered ratings": partial(ratings, rate=0.1),
    "10% flips: separable classes": partial(flips, one_way=False),
    "One-way flips: separable classes": partial(flips, one_way=True),
    "20% flips: subjects with an ID": partial(repeated, jitter=0.3, named=True),
    "20% flips: near-copies": partial(repeated, jitter=0.1, named=False),
    "20% flips: exact copies": partial(repeated, jitter=0, named=False),
    "Votes: three exact copies": partial(copiers, loyalty=1),
    "Votes: three who copy 80%": partial(copiers, loyalty=0.8),
}


def run_all(runs: int) -> pd.DataFrame:
    records = []
    for number, (kind, make) in enumerate(KINDS.items()):
        for turn in range(runs):
            found, clean = make(np.random.default_rng([2026, number, turn]), turn)
            given, best = (found.labels[key].astype(int).to_numpy() for key in ("given", "best"))
            before, after = 100 * np.mean(given != clean), 100 * np.mean(best != clean)
            records.append(
                {"kind": kind, "noisy": found.verdict == "noisy", "worse": after > before}
                | {"all clear": found.verdict == "no_noise_found", "before": before, "after": after}
            )
    counts = dict.fromkeys(("noisy", "all clear", "worse"), "sum")
    by_kind = pd.DataFrame(records).groupby("kind", sort=False)
    return by_kind.agg(counts | {"before": "mean", "after": "mean"})


def measure(runs: int = 4) -> Iterator[Measurement]:
    scores = run_all(runs)
    clean = scores.index.str.startswith("Clean")
    called = 100 * scores["noisy"][clean].mean() / runs
    yield Measurement("Clean tables called noisy", called, "%", at_most=10)
    yield Measurement("Clean labels changed", scores["after"][clean].mean(), "%", at_most=0.5)
    yield Measurement("Noisy sets made worse", scores["worse"][~clean].sum(), "sets", at_most=0)
    yield Measurement(
        "Noisy sets called clean", scores["all clear"][~clean].sum(), "sets", at_most=0
    )


if __name__ == "__main__":
    print(run_all(runs=8).round(1).to_string())
