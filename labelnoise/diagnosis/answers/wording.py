"""A diagnosis in plain words."""

from collections.abc import Iterator

import numpy as np

from labelnoise.core.intervals import Interval
from labelnoise.diagnosis.result import Diagnosis
from labelnoise.diagnosis.result_parts import Checked, Correction
from labelnoise.tables.cells import some

# Half a point of accuracy, or of a decision threshold, is not worth acting on.
_NEGLIGIBLE = 0.005
_CHECKED_FIRST = 100
_FIRST_SAMPLE = 200
_FEWEST_VOTES_JUDGED = 20

_UNSEEN = (
    "Without checked rows, errors that follow a pattern in the data cannot be seen. Labels from "
    "rules or from a model are easy to predict however wrong they are, so far more of those may be "
    "wrong than this says."
)


def answers(diagnosis: Diagnosis) -> dict[str, str]:
    sentences = {
        "How noisy are the labels?": _noise(diagnosis),
        "Which labels should change?": _changes(diagnosis),
        "How good are the annotators?": _annotators(diagnosis),
        "Will forward correction help?": _correction(diagnosis),
        "How good is the model against clean labels?": _model(diagnosis),
        "What next?": _next(diagnosis),
    }
    return {question: text for question, each in sentences.items() if (text := " ".join(each))}


def _settled_by(diagnosis: Diagnosis) -> Checked | None:
    return diagnosis.checked if diagnosis.checked and diagnosis.checked.settles else None


def _may_be_far_too_low(diagnosis: Diagnosis) -> bool:
    """Whether there is no estimate, or a quarter more and two points more may be wrong."""
    rate = diagnosis.noise_rate.estimate
    unchecked = diagnosis.source != "matrix" and not _settled_by(diagnosis)
    return unchecked and not _most_wrong(diagnosis) <= max(1.25 * rate, rate + 4 * _NEGLIGIBLE)


def _most_wrong(diagnosis: Diagnosis) -> float:
    """A published estimator's own interval allows for sampling error only."""
    bound = diagnosis.bound.high if diagnosis.model and diagnosis.bound else 0
    return max(diagnosis.noise_rate.high, bound)


def _noise(diagnosis: Diagnosis) -> Iterator[str]:
    rate, things = diagnosis.noise_rate, "votes" if diagnosis.source == "votes" else "labels"
    if diagnosis.transition_low is None:
        yield f"{rate.estimate:.1%} of the labels are wrong, if the classes are equally common."
    elif checked := _settled_by(diagnosis):
        yield from _measured_noise(diagnosis, checked, things)
    elif diagnosis.source == "matrix":
        yield f"{rate.estimate:.1%} of the labels are wrong (95% interval {_span(rate)})."
    else:
        yield from _estimated_noise(diagnosis, things)
    if diagnosis.verdict == "noisy":
        errors = np.nan_to_num(diagnosis.transition) * (1 - np.eye(len(diagnosis.classes)))
        clean, label = np.unravel_index(np.argmax(errors.round(9)), errors.shape)
        yield (
            f"The highest rate{'' if diagnosis.source == 'matrix' else ' estimated'} is for "
            f"{diagnosis.classes[clean]!r} labelled as {diagnosis.classes[label]!r}: "
            f"{errors[clean, label]:.1%} of that class."
        )


def _measured_noise(diagnosis: Diagnosis, checked: Checked, things: str) -> Iterator[str]:
    rate = diagnosis.noise_rate
    if checked.sampled + checked.chosen == diagnosis.rows:
        yield f"{rate.estimate:.1%} of the {things} are wrong. All have been checked."
        return
    yield (
        f"{rate.estimate:.1%} of the {things} are wrong (95% interval {_span(rate)}). That is "
        f"measured on a random sample of {checked.sampled:,} checked {_unit(diagnosis)}, and holds "
        "however the errors arise, if the checks are right."
    )


def _estimated_noise(diagnosis: Diagnosis, things: str) -> Iterator[str]:
    rate, model = diagnosis.noise_rate, diagnosis.model
    yield (
        _UNSEEN if model else "Without checked items, errors that most votes share cannot be seen."
    )
    if diagnosis.verdict == "noisy":
        yield f"About {rate.estimate:.1%} of the {things} are wrong (interval {_span(rate)})."
    elif diagnosis.verdict == "no_noise_found":
        yield f"No noise was found: {_span(rate)} of the {things} are wrong."
        if diagnosis.source == "predictions":
            yield "That takes the model never to have seen these labels."
    elif model is None:
        yield f"T is not identifiable from these votes. {_span(rate)} of them are wrong."
    else:
        yield (
            f"Not identifiable: the model disputes {1 - model.given_accuracy:.1%} of the labels, "
            f"and those may be wrong or only hard. {_span(rate)} of the labels are wrong."
        )
    if diagnosis.method in ("anchor-sets", "dawid-skene"):
        yield str(diagnosis.assumption)
        if diagnosis.verdict == "noisy" and diagnosis.if_random:
            yield (
                "If errors were independent random flips, which people's are not, the interval "
                f"would be {_span(diagnosis.if_random)}."
            )
    elif diagnosis.assumption and diagnosis.bound:
        yield f"Assumed: {diagnosis.assumption[0].lower()}{diagnosis.assumption[1:]}"
        yield diagnosis.bound.reason


def _changes(diagnosis: Diagnosis) -> Iterator[str]:
    if diagnosis.labels is None or diagnosis.suspects is None:
        return
    unit, checked = _unit(diagnosis), diagnosis.checked
    given = "commonest vote" if diagnosis.source == "votes" else "given label"
    if checked:
        yield (
            f"The {given} was wrong in {checked.wrong:,} of the "
            f"{checked.sampled + checked.chosen:,} checked {unit}."
        )
        if checked.chosen and checked.sampled + checked.chosen < len(diagnosis.labels):
            yield (
                f"{checked.chosen:,} of them were not drawn at random, so they fix their own "
                "labels and do not stand for the others."
            )
    yield (
        f"The best label differs from the {given} in {diagnosis.relabelled:,} of "
        f"{len(diagnosis.labels):,} {unit}."
    )
    if diagnosis.model and diagnosis.verdict != "noisy":
        yield (
            "No unchecked label was changed, since the data do not show that any is wrong. So "
            "chance_wrong allows even odds that none is, and only ranks the rows."
        )
    if chances := diagnosis.suspects.iloc[:_CHECKED_FIRST, -1].tolist():
        listed = f"{len(diagnosis.suspects):,} are listed as suspects"
        if diagnosis.verdict == "noisy":
            yield f"{listed}. Expect about {sum(chances):.0f} wrong in the first {len(chances)}."
        else:
            yield f"{listed}, but they may only be hard cases, so check before you relabel."


def _annotators(diagnosis: Diagnosis) -> Iterator[str]:
    judged = [each for each in diagnosis.annotators if each.votes >= _FEWEST_VOTES_JUDGED]
    if len(judged) < 2:
        return
    rates = [each.error_rate.estimate for each in judged]
    worst = max(judged, key=lambda each: each.error_rate.low)
    yield (
        f"Of {len(diagnosis.annotators):,}, the {len(judged):,} with {_FEWEST_VOTES_JUDGED} votes "
        f"or more get about {min(rates):.0%} to {max(rates):.0%} wrong."
    )
    if copiers := [repr(each.name) for each in diagnosis.annotators if each.counts_with]:
        yield f"These agree with others as copies do, and each set counts once: {some(copiers)}."
    if worst.error_rate.low > diagnosis.noise_rate.estimate:
        yield (
            f"The surest to be worse than the crowd is {worst.name!r}: "
            f"{_span(worst.error_rate)} of {worst.votes:,} votes."
        )


def _correction(diagnosis: Diagnosis) -> Iterator[str]:
    correction, classes = diagnosis.correction, diagnosis.classes
    if diagnosis.verdict != "noisy" or correction is None:
        yield "There is no evidence for it, since " + (
            "no noise was found." if diagnosis.verdict == "no_noise_found" else "T is not known."
        )
        return
    if _may_be_far_too_low(diagnosis):
        yield (
            f"That is open, since as many as {_most_wrong(diagnosis):.1%} may be wrong. If the "
            "estimated T is right, and errors depend on the class alone:"
        )
    elif diagnosis.source != "matrix":
        yield "If errors depend on the class alone, which people's seldom do:"
    nc, fc, boundary = correction.ideal.nc, correction.ideal.fc, correction.boundary
    if fc.accuracy is None or nc.accuracy is None:
        yield "It cannot undo this noise: T is singular, so different classes' labels look alike."
    else:
        gains = fc.accuracy - nc.accuracy > _NEGLIGIBLE
        shifts = correction.separable and boundary.threshold > 0.5 + 10 * _NEGLIGIBLE
        verdict = (
            "Yes" if gains else "Where classes overlap, yes" if shifts else "For calibration only"
        )
        setting = "ample data and no overlap" if correction.separable else "ample data"
        before, after = f"{float(nc.accuracy):.1%}", f"{float(fc.accuracy):.1%}"
        change = f"stays at {after}" if before == after else f"goes from {before} to {after}"
        yield (
            f"{verdict}. With {setting}, accuracy {change}, and the ECE goes from "
            f"{float(nc.ece or 0):.3f} to 0."
        )
        if shifts and boundary.threshold < 1:
            yield (
                f"Without it, a row must be {boundary.threshold:.0%} likely to be "
                f"{classes[boundary.loser]!r} before that beats {classes[boundary.winner]!r}."
            )
        if misjudged := [each for each in correction.wrong_t if each.factor in (0.5, 1.5)]:
            cost = float(fc.accuracy) - min(each.accuracy for each in misjudged)
            lost = f"up to {100 * cost:.1f} points" if cost >= 0.0005 else "no accuracy"
            yield (
                f"Misjudging the noise by half would cost {lost}, "
                f"and leave an ECE of up to {max(each.ece for each in misjudged):.3f}."
            )
    yield from _memorization(diagnosis, correction)


def _memorization(diagnosis: Diagnosis, correction: Correction) -> Iterator[str]:
    memorized, classes = correction.overfitted, diagnosis.classes
    moved = [
        f"{classes[label]!r} as {classes[k]!r}"
        for label, k in enumerate(diagnosis.overfitted_map)
        if k is not None and k != label
    ]
    nc, fc = float(memorized.nc.accuracy), float(memorized.fc.accuracy)
    if moved:
        yield (
            f"A model that memorizes will relearn {some(moved, most=3)}, which takes its accuracy "
            f"on its training rows from {nc:.1%} to {fc:.1%}."
        )
    else:
        yield f"A model that memorizes gains nothing: it gets {nc:.1%} right either way."


def _model(diagnosis: Diagnosis) -> Iterator[str]:
    if (model := diagnosis.model) is None:
        return
    subject = "The cross-validated model" if diagnosis.source == "table" else "It"
    given = f"{model.given_accuracy:.1%} and {model.given_ece:.3f}"
    if model.clean_accuracy is None or model.clean_ece is None:
        yield f"T is too near singular to say. On the given labels, accuracy and ECE are {given}."
        return
    accuracy, ece = model.clean_accuracy, model.clean_ece
    ece_span = f"{ece.low:.3f} to {ece.high:.3f}"
    if _may_be_far_too_low(diagnosis):
        yield (
            f"{subject} has an accuracy of {_span(accuracy)}, and an ECE of {ece_span}, under the "
            "same conditions as the noise rate."
        )
    else:
        yield (
            f"{subject} has an accuracy of {accuracy.estimate:.1%} ({_span(accuracy)}), and an "
            f"ECE of {ece.estimate:.3f} ({ece_span})."
        )
    yield f"The given labels make those {given}."


def _next(diagnosis: Diagnosis) -> Iterator[str]:
    checked = _settled_by(diagnosis)
    if diagnosis.labels is not None and not checked:
        size = min(_FIRST_SAMPLE, len(diagnosis.labels))
        yield (
            f"Check a random sample, which measures the noise without these conditions: --sample "
            f"{size} picks the {_unit(diagnosis)}, and --checked reads your answers."
        )
    elif checked and checked.more_checks:
        steps = (f"{each.checks:,} for ±{100 * each.margin:g}" for each in checked.more_checks[:3])
        yield (
            f"To narrow the interval, in points, takes about this many more checks: "
            f"{', '.join(steps)}. --sample beside --checked draws them."
        )
    if not _may_be_far_too_low(diagnosis):
        yield from _more_data(diagnosis)


def _more_data(diagnosis: Diagnosis) -> Iterator[str]:
    step = diagnosis.next_label
    if step is None or diagnosis.verdict == "not_identifiable":
        return
    now = step.labels_now
    if diagnosis.verdict == "no_noise_found" or step.break_even is None:
        yield "For a better model, get more rows. Another label for each would add next to nothing."
        return
    yield (
        f"For a better model, get more rows if an unlabelled row costs less than "
        f"{step.break_even:.1f} labels: another label for a row tells {step.worth:.0%} as much as "
        "a new row does."
    )
    yield (
        f"Otherwise, or if your model memorizes, relabel: {now + 2} labels a row would give the "
        f"right class for {step.accuracy[now + 1]:.1%} of rows, against "
        f"{step.accuracy[now - 1]:.1%} with {now}. Both take errors to be independent. People err "
        "together, so their labels add less."
    )


def _unit(diagnosis: Diagnosis) -> str:
    return "items" if diagnosis.source == "votes" else "rows"


def _span(interval: Interval) -> str:
    return f"{interval.low:.1%} to {interval.high:.1%}"
