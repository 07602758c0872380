"""A diagnosis in plain words."""

from collections.abc import Iterator

import numpy as np

from labelnoise.diagnosis.result import Diagnosis
from labelnoise.readers.cells import some
from labelnoise.simulate.intervals import Interval

# Half a point of accuracy, or of a decision threshold, is not worth acting on.
_NEGLIGIBLE = 0.005
_CHECKED_FIRST = 100


def answers(diagnosis: Diagnosis) -> dict[str, str]:
    sentences = {
        "How noisy are the labels?": _noise(diagnosis),
        "Will forward correction help?": _correction(diagnosis),
        "How good is the model against clean labels?": _model(diagnosis),
        "What next?": _next(diagnosis),
    }
    return {question: text for question, each in sentences.items() if (text := " ".join(each))}


def _noise(diagnosis: Diagnosis) -> Iterator[str]:
    rate, things = diagnosis.noise_rate, "votes" if diagnosis.source == "votes" else "labels"
    if diagnosis.transition_low is None:
        yield f"{rate.estimate:.1%} of the labels are wrong, if the classes are equally common."
    elif diagnosis.verdict == "noisy":
        yield f"{rate.estimate:.1%} of the {things} are wrong (95% interval {_span(rate)})."
    elif diagnosis.verdict == "no_noise_found":
        yield f"No noise was found: {_span(rate)} of the {things} are wrong (95% interval)."
    elif diagnosis.source == "votes":
        yield f"T is not identifiable from these votes. {_span(rate)} of them are wrong."
    else:
        yield (
            f"Not identifiable: noise cannot be told from class overlap here. The labels may be "
            f"clean, or up to {rate.high:.1%} may be wrong."
        )
    if diagnosis.verdict == "noisy":
        errors = np.nan_to_num(diagnosis.transition) * (1 - np.eye(len(diagnosis.classes)))
        clean, label = np.unravel_index(np.argmax(errors.round(9)), errors.shape)
        yield (
            f"The highest rate is for {diagnosis.classes[clean]!r} labelled as "
            f"{diagnosis.classes[label]!r}: {errors[clean, label]:.1%} of that class."
        )
    if diagnosis.assumption and (bound := diagnosis.bound):
        yield f"Assumed: {diagnosis.assumption[0].lower()}{diagnosis.assumption[1:]}"
        limit = f"at least {bound.low:.1%}" if bound.high == 1 else f"0 to {bound.high:.1%}"
        yield f"Without that assumption, the rate is {limit}."
        if diagnosis.rank_curves and bound.high > rate.high + 4 * _NEGLIGIBLE:
            yield "The estimate is low if hard rows are mislabelled more often, as by people."
            if (joint := diagnosis.other_estimates["confident-joint"]) > rate.high:
                yield f"If every confident prediction is right instead, the rate is {joint:.1%}."


def _correction(diagnosis: Diagnosis) -> Iterator[str]:
    correction, classes = diagnosis.correction, diagnosis.classes
    if diagnosis.verdict != "noisy":
        yield "There is no evidence for it, since " + (
            "no noise was found." if diagnosis.verdict == "no_noise_found" else "T is not known."
        )
        return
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
    yield from _memorization(diagnosis)


def _memorization(diagnosis: Diagnosis) -> Iterator[str]:
    memorized, classes = diagnosis.correction.overfitted, diagnosis.classes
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
    if diagnosis.verdict == "not_identifiable":
        yield f"{subject} has an accuracy of {_span(accuracy)}, and an ECE of {ece_span}."
    else:
        yield (
            f"{subject} has an accuracy of {accuracy.estimate:.1%} ({_span(accuracy)}), and an "
            f"ECE of {ece.estimate:.3f} ({ece_span})."
        )
    yield f"The given labels make those {given}."


def _next(diagnosis: Diagnosis) -> Iterator[str]:
    step = diagnosis.next_label
    now = step.labels_now
    if diagnosis.verdict == "not_identifiable":
        yield (
            "Get three independent labels for each of a few hundred rows: `diagnose votes` can "
            "then measure the noise whatever the overlap."
        )
    elif diagnosis.verdict == "no_noise_found" or step.break_even is None:
        yield "More rows. Another label for each row would add next to nothing."
    else:
        yield (
            f"More rows, if an unlabelled row costs less than {step.break_even:.1f} labels: "
            f"another label for a row tells {step.worth:.0%} as much as a new row does."
        )
        yield (
            f"Otherwise, or if your model memorizes, relabel: {now + 2} labels a row would give "
            f"the right class for {step.accuracy[now + 1]:.1%} of rows, against "
            f"{step.accuracy[now - 1]:.1%} now."
        )
    if diagnosis.suspects is not None and len(diagnosis.suspects):
        chances = diagnosis.suspects.iloc[:_CHECKED_FIRST, -1]
        listed = f"{len(diagnosis.suspects):,} rows are listed as suspects"
        if diagnosis.verdict == "noisy":
            yield f"{listed}. Expect {chances.sum():.0f} wrong labels in the first {len(chances)}."
        else:
            yield f"{listed}, but they may only be hard cases."


def _span(interval: Interval) -> str:
    return f"{interval.low:.1%} to {interval.high:.1%}"
