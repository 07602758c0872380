"""What the classifier chose and why, in plain words."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from labelnoise.methods.robust.ensemble import CHECKED, GIVEN, EnsembleFit
from labelnoise.methods.robust.noise_models import BY_CLASS, NONE, SYMMETRIC, EvidenceTest
from labelnoise.methods.robust.task import Task
from labelnoise.methods.tabular.groups import Groups

# Below this gain in nats, chance explains the fit to the held-out labels about as well.
FAINT_SIGNAL = 3.0
RARE_BELOW = 10
MOST_NAMED = 5

MEMORIZED = (
    "Caution: the rows come in groups that tell nothing of each other, so each group's own label "
    "was learned. The figures above hold only for new rows of the same groups."
)

_MODELS = {
    NONE: "no flips",
    SYMMETRIC: "flips at one rate",
    BY_CLASS: "flips that depend on the class",
}


def explain(
    task: Task,
    outcome: EnsembleFit,
    noise_rate: float,
    classes: list[Any],
    ignored: list[Any],
    groups: Groups | None,
) -> str:
    lines = [
        _correction(outcome, noise_rate, classes),
        _reason(outcome),
        _learners(task, outcome),
        *_cautions(task, outcome, classes, ignored),
        *([f"{groups}. Each group was held out whole."] if groups else []),
    ]
    return "\n".join(lines)


def _correction(outcome: EnsembleFit, noise_rate: float, classes: list[Any]) -> str:
    if outcome.noise == NONE:
        return "Correction: none."
    if outcome.noise == CHECKED:
        return "Correction: by the checked rows, which judge what was learned from the others."
    model = "the matrix that you gave" if outcome.noise == GIVEN else _MODELS[outcome.noise]
    text = f"Correction: for {model}. About {noise_rate:.0%} of the labels are taken to be wrong."
    if outcome.noise != BY_CLASS:
        return text
    flips = outcome.blend.T * (1 - np.eye(len(classes)))
    clean, noisy = np.unravel_index(flips.argmax(), flips.shape)
    return (
        f"{text} The likeliest flip is from {classes[clean]!r} to {classes[noisy]!r}, for "
        f"{flips.max():.0%} of that class."
    )


def _reason(outcome: EnsembleFit) -> str:
    if outcome.noise == CHECKED:
        return "Why: they show errors that follow a pattern, which no model of flips can."
    if not outcome.comparisons:
        return "Why: the noise parameter says so."
    return f"Why: on held-out labels, {'; '.join(map(_verdict, outcome.comparisons))}."


def _verdict(comparison: EvidenceTest) -> str:
    return (
        f"{_MODELS[comparison.model]} {'fit' if comparison.won else 'do not fit'} clearly better "
        f"than {_MODELS[comparison.against]} (log-likelihood {comparison.evidence:+.1f}, "
        f"{comparison.needed:+.1f} needed)"
    )


def _learners(task: Task, outcome: EnsembleFit) -> str:
    ranked = sorted(zip(outcome.blend.weights, outcome.fits, strict=True), reverse=True)
    shares = ", ".join(f"{name} {weight:.0%}" for weight, name in ranked)
    agreement = (outcome.held_out.argmax(axis=1) == task.labels).mean()
    return (
        f"Learners, weighted by how well they predict held-out labels: {shares}. Together they "
        f"agree with {agreement:.0%} of those labels."
    )


def _cautions(
    task: Task, outcome: EnsembleFit, classes: list[Any], ignored: list[Any]
) -> Iterator[str]:
    if outcome.comparisons and outcome.noise == NONE:
        yield (
            "Note: this does not show that the labels are clean, since flips can look like classes "
            "that overlap. If you know of flips, set noise, or the probabilities will be too timid."
        )
    elif outcome.noise not in (NONE, GIVEN, CHECKED):
        yield (
            "Note: disagreement that stays as the learners grow surer is read as flips. Classes "
            "that overlap evenly everywhere would look the same."
        )
    if outcome.blend.gain < FAINT_SIGNAL:
        yield "Caution: the features barely predict held-out labels, so expect poor predictions."
    counts = np.bincount(task.labels)
    if rare := [classes[index] for index in np.flatnonzero(counts < RARE_BELOW)]:
        yield f"Caution: too few rows (under {RARE_BELOW}) to learn well: {_listed(rare)}."
    if ignored:
        yield f"Not used, because they look like IDs: {_listed(ignored)}."


def _listed(names: Sequence[Any]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(map(repr, names[:MOST_NAMED])) + more
