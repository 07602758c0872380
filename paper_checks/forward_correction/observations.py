"""What the stored runs on images found about the main results. No run of them is left out."""

from collections.abc import Iterator

import numpy as np

from labelnoise.core.intervals import across_runs
from labelnoise.experiments.suites.results import SuiteResult, TheoryFinding
from labelnoise.paper_checks.results import Observation
from labelnoise.paper_checks.stored import read_study, read_suite, those_stored

# The predictions, in the words of a suite's findings.
ACCURACY = "Training accuracy against clean labels is the theorem's"
ECE = "Training ECE is 1 less that accuracy"
AT_OPTIMUM = "Examples end at the vertex of k*"
RISE = "FC's best test accuracy is above NC's"
FALL = "FC's test accuracy falls from its best epoch to its last"
COLLAPSE = "FC's last test accuracy is NC's"

# The first is the report's headline, so it is one that fits its labels, as the theorem assumes.
MEMORIZING_SUITES = (
    "fc-narrow",
    *those_stored("fc-figure1", "fc-120", "fc-table"),
    "fc-narrow-noises",
    "fc-off-diagonal",
    "fc-collapse",
    "fc-cifar10h",
)

_METHODS = {"forward": "FC", "none": "NC"}


def vertices() -> Iterator[Observation]:
    for suite, found in _findings(AT_OPTIMUM):
        yield Observation(suite, "share at k*", f"{found.measured.estimate:.3f}", found.verdict)


def accuracies() -> Iterator[Observation]:
    return _against_the_theorem(ACCURACY, "accuracy")


def calibration_errors() -> Iterator[Observation]:
    return _against_the_theorem(ECE, "ECE")


def leads() -> Iterator[Observation]:
    """Only where k* is not the noisy label is there a gain or a loss."""
    suite = "fc-off-diagonal"
    rows = {row.method: row for row in read_suite(suite).rows}
    nc, fc = (np.array(rows[each].curves["train_clean_accuracy"]) for each in ("none", "forward"))
    lead = across_runs(fc[:, -1] - nc[:, -1])
    theory = [each.overfitted for each in rows["forward"].predictions or ()]
    predicted = np.diff(np.array([[each.nc.accuracy, each.fc.accuracy] for each in theory])).mean()
    verdict = "reproduced" if lead.covers(predicted) else "not reproduced"
    yield Observation(suite, "FC's lead", f"{lead.estimate:.3f} vs {predicted:.3f}", verdict)


def rise_and_collapse() -> Iterator[Observation]:
    labels = {FALL: "FC's fall", RISE: "FC's best over NC's", COLLAPSE: "FC's last over NC's"}
    for prediction, label in labels.items():
        for suite, found in _findings(prediction):
            points = f"{100 * found.measured.estimate:.1f} points"
            yield Observation(suite, label, points, found.verdict)


def _against_the_theorem(prediction: str, quantity: str) -> Iterator[Observation]:
    for method, name in _METHODS.items():
        for suite, found in _findings(prediction):
            if found.method == method:
                number = f"{found.measured.estimate:.3f} vs {found.predicted}"
                yield Observation(suite, f"{name}'s {quantity}", number, found.verdict)


def _findings(prediction: str) -> Iterator[tuple[str, TheoryFinding]]:
    digits = SuiteResult.model_validate(read_study("digits").studies["digits"])
    for result in (*map(read_suite, MEMORIZING_SUITES), digits):
        for place in result.theory:
            name = f"{result.name}, {place.noise}" if len(result.theory) > 1 else result.name
            name += ", stand-in data" * result.stand_in
            name += ", cut short" * result.is_cut_short
            yield from ((name, f) for f in place.findings if f.prediction == prediction)
