"""What checked rows say of the noise. Nothing here assumes anything about how labels go wrong."""

from dataclasses import replace

import numpy as np
import pandas as pd

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval
from labelnoise.diagnosis.checks.reading import Checks
from labelnoise.diagnosis.checks.sample import Sample
from labelnoise.diagnosis.checks.stratified import Stratum, stratified_mean
from labelnoise.diagnosis.result_parts import Checked, MoreChecks
from labelnoise.diagnosis.rows import Rows
from labelnoise.methods.transition.dawid_skene import with_known
from labelnoise.methods.transition.noise_estimates import (
    NoiseEstimate,
    at_rate,
    noise_rate,
    share_limits,
)
from labelnoise.methods.transition.published import row_shares
from labelnoise.methods.transition.recalibration import recalibrate
from labelnoise.tables.classes import NO_LABEL
from labelnoise.theory.probability import pick

_MARGINS = (0.05, 0.03, 0.02, 0.01, 0.005)


def settle(rows: Rows, noise: NoiseEstimate, checks: Checks) -> tuple[Rows, NoiseEstimate, Checked]:
    """The rows and the noise in the light of the checks."""
    known = checks.clean != NO_LABEL
    sampled = _positions(checks.sample)
    posterior = (
        recalibrate(rows.posterior, rows.evidence, rows.given, sampled, checks.clean[sampled])
        if checks.sample
        else rows.posterior.copy()
    )
    rows = replace(rows, posterior=with_known(posterior, _by_unit(rows, checks.clean)))
    settles = bool(checks.sample) or bool(known.all())

    votes = rows.counts.sum(axis=1)
    wrong_votes = (votes[:, None] - rows.counts.toarray()) / votes.mean()
    rate = checked_mean(wrong_votes, rows, checks, noise.rate)
    if settles:
        noise = _measured_noise(rows, checks, rate)
    else:
        noise = replace(noise, rate=rate)
        if not np.isclose(noise_rate(noise.T, noise.prior), rate.estimate):
            T = at_rate(noise.T, noise.prior, rate.estimate)
            low, high = np.minimum(noise.low, T), np.maximum(noise.high, T)
            noise = replace(noise, T=T, low=low, high=high)
    summary = Checked(
        len(sampled),
        int(known.sum()) - len(sampled),
        checks.blank,
        int((known & (checks.clean != rows.given)).sum()),
        settles,
        _more_checks(rate, len(sampled), len(rows)) if checks.sample else [],
    )
    return rows, noise, summary


def checked_mean(values: Array, rows: Rows, checks: Checks, unchecked: Interval | None) -> Interval:
    """The mean of a quantity over all rows. `values` has it by row and by clean class.

    Its mean under the given labels is known, so the sample need only measure how far the clean
    labels move it, as in prediction-powered inference (Angelopoulos et al., 2023). Rows that the
    user chose stay out of that. They only rule out the means that they make impossible.
    """
    as_given = pick(values, rows.given)
    table = values - as_given[:, None]
    known = checks.clean != NO_LABEL
    moves = pick(table, checks.clean)
    least, most = table.min(axis=1), table.max(axis=1)
    base = float(as_given.mean())
    floor, ceiling = (base + np.where(known, moves, each).mean() for each in (least, most))
    found = unchecked or Interval(base, floor, ceiling)
    if checks.sample:
        strata = [
            Stratum(ranks.stop - ranks.start, moves[some], least[some].min(), most[some].max())
            for ranks, some in checks.sample.items()
        ]
        unsampled = len(rows) - sum(each.size for each in strata)
        moved = stratified_mean([*strata, Stratum(unsampled, moves[:0], least.min(), most.max())])
        estimate = found.estimate if unsampled else base + moved.estimate
        found = Interval(estimate, base + moved.low, base + moved.high)
    low, high = np.clip([found.low, found.high], floor, ceiling)
    return Interval.around(np.clip(found.estimate, low, high), low, high)


def _by_unit(rows: Rows, clean: Array) -> Array:
    """A check also holds for the rows that share its row's label, unless their checks differ."""
    answers = pd.Series(clean).where(clean != NO_LABEL).groupby(rows.units)
    least, most = answers.transform("min"), answers.transform("max")
    return np.where(least == most, least, clean).astype(int)


def _positions(sample: Sample) -> Array:
    return np.concatenate([np.zeros(0, dtype=int), *sample.values()])


def _measured_noise(rows: Rows, checks: Checks, rate: Interval) -> NoiseEstimate:
    """T comes from the recalibrated rows, since few checks fall in each of its entries."""
    joint = (rows.counts.T @ rows.posterior).T
    prior = joint.sum(axis=1) / joint.sum()
    T = at_rate(row_shares(joint), prior, rate.estimate).clip(0, 1)
    low, high = (T, T) if (checks.clean != NO_LABEL).all() else _counted_limits(rows, checks)
    return NoiseEstimate(T, np.minimum(low, T), np.maximum(high, T), prior, rate)


def _counted_limits(rows: Rows, checks: Checks) -> tuple[Array, Array]:
    """Limits on T from the sample's weighted counts, at Kish's effective number of rows."""
    classes, some = len(rows.classes), _positions(checks.sample)
    weights = np.concatenate(
        [np.full(len(each), (r.stop - r.start) / len(each)) for r, each in checks.sample.items()]
    )
    if weights.sum() < len(rows) - 0.5:
        return np.zeros((classes, classes)), np.ones((classes, classes))
    counts, of_class = (
        rows.counts[some].toarray(),
        checks.clean[some] == np.arange(classes)[:, None],
    )
    votes = counts.sum(axis=1)
    variance = of_class @ (weights * (weights - 1) * votes**2)
    effective = (of_class @ (weights * votes)) ** 2 / variance.clip(min=1e-12)
    # A class that the sample saw only in fully checked strata may still have rows in the others.
    effective = effective.clip(max=of_class.sum(axis=1) / (1 - len(some) / len(rows)))
    return share_limits(row_shares(of_class * weights @ counts), effective[:, None])


def _more_checks(rate: Interval, sampled: int, rows: int) -> list[MoreChecks]:
    """The squared margin is proportional to 1 / checks - 1 / rows."""
    now = (rate.high - rate.low) / 2
    totals = {
        margin: 1 / ((1 / sampled - 1 / rows) * (margin / now) ** 2 + 1 / rows)
        for margin in _MARGINS
        if margin < now
    }
    return [
        MoreChecks(margin, min(10 * int(np.ceil((total - sampled) / 10)), rows - sampled))
        for margin, total in totals.items()
    ]
