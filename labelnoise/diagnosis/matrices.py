"""The diagnosis of a transition matrix that the user already has."""

from typing import Any

from labelnoise.core.intervals import Interval
from labelnoise.diagnosis.answers.assembly import assemble
from labelnoise.diagnosis.inputs.matrix import interpret_matrix
from labelnoise.diagnosis.result import Diagnosis
from labelnoise.methods.transition.noise_estimates import NoiseEstimate, noise_rate, share_limits
from labelnoise.simulate.sampling import Seed, generator
from labelnoise.tables.columns import checked_frame


def diagnose_matrix(T: Any, *, seed: Seed = 0) -> Diagnosis:
    """What this noise does to a classifier, and whether forward correction would help.

    Args:
        T: An array or data frame with a row for each clean class and a column for each noisy
            label. It may hold probabilities, percentages or counts. Counts also give intervals
            and the classes' shares, which are otherwise taken to be equal.
        seed: Seeds the simulation of further labels.

    Returns:
        The diagnosis, without `labels` and `suspects`, since a matrix has no rows of data.

    Examples:
        >>> from labelnoise import diagnose_matrix
        >>> diagnose_matrix([[0.3, 0.7, 0], [0, 0.6, 0.4], [0, 0, 1]]).overfitted_map
        [0, 0, 2]
    """
    notes: list[str] = []
    given = interpret_matrix(checked_frame(T, "T"), notes)
    sizes = ~given.empty if given.counts is None else given.counts.sum(axis=1)
    prior = sizes / sizes.sum()
    rate = noise_rate(given.T, prior)
    if given.counts is None:
        rows, noise = (
            None,
            NoiseEstimate(given.T, given.T, given.T, prior, Interval(rate, rate, rate)),
        )
    else:
        rows = int(sizes.sum())
        low, high = share_limits(given.T, sizes[:, None])
        least, most = map(float, share_limits(rate, sizes.sum()))
        noise = NoiseEstimate(given.T, low, high, prior, Interval(rate, least, most))
    return assemble(
        given.classes, noise, given.empty, generator(seed), notes, source="matrix", rows=rows
    )
