"""What the mean loss says: the right probabilities, the clean loss, or the clean order."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations, permutations
from typing import Any

import numpy as np
import sympy as sp

from labelnoise.auditing.answers import Answer, Known, proved, refuted, shown, undecided
from labelnoise.auditing.evidence import measured
from labelnoise.auditing.evidence.curves import is_smooth
from labelnoise.auditing.evidence.proving import (
    WRITTEN_OUT,
    constancy,
    is_algebraic,
    is_positive,
    is_zero,
    on_simplex,
    values_of,
)
from labelnoise.auditing.evidence.search import (
    FEW_CLASSES,
    outputs,
    posteriors,
    steep_posteriors,
    tried_classes,
)
from labelnoise.auditing.reading.forms import (
    EVERY_K,
    Form,
    of_noisy_probability,
    p,
    probabilities,
    split_into_parts,
)
from labelnoise.auditing.reading.problem import NoisyProblem, Point, SurrogateLoss, identity
from labelnoise.core.arrays import Array
from labelnoise.theory.prover.answers import Step
from labelnoise.theory.prover.kernel.intervals import digits, enclose, is_finite
from labelnoise.theory.prover.kernel.signs import KINKS, Span
from labelnoise.theory.transition import is_singular

ANY_SYMMETRIC_RATE = "every K, at any symmetric rate below (K − 1)/K"


def proper(problem: NoisyProblem, _: Known) -> Answer:
    loss = problem.clean
    return (
        better_than_the_truth(loss, identity(problem.classes))
        or _least_at_the_truth(loss.form)
        or _slope_at_the_truth(loss, identity(problem.classes))
        or _by_prover(loss)
        or undecided()
    )


def recovers_probabilities(problem: NoisyProblem, _: Known) -> Answer:
    loss, T = problem.loss, problem.T
    inner = of_noisy_probability(loss.form, T) if loss.form and not is_singular(T) else None
    if inner is not None and (steps := _properness(inner, len(T), len(T) == 2)):
        return proved(
            "The risk is least at pT = ηT, and so at p = η.",
            f"K = {len(T)}, this T",
            [
                Step(f"Label j's loss is {inner}, with (pT)[j] in the place of p.", "sympy"),
                *steps,
                Step("T is invertible, so pT = ηT only at p = η.", "fractions"),
            ],
        )
    if answer := better_than_the_truth(loss, T) or confusable(problem):
        return answer
    if answer := _least_at_the_truth(problem.mean_form):
        start = Step("Average the loss over the noisy label, for each clean class.", "sympy")
        return proved(answer.answer, problem.scope, [start, *answer.steps])
    return _slope_at_the_truth(loss, T) or undecided()


def confusable(problem: NoisyProblem) -> Answer | None:
    """Under a singular T, two posteriors with different best classes give the same labels."""
    if not is_singular(problem.T):
        return None
    classes = problem.classes
    direction = sp.Matrix(problem.T.T).nullspace()[0]
    step = np.array(direction).ravel() / (4 * classes * max(map(abs, direction)))
    # Slightly uneven, so that each posterior has one likeliest class.
    centre = np.array([sp.Rational(100 * classes + k) for k in range(classes)])
    pair = [centre / sum(centre) + sign * step for sign in (1, -1)]
    return refuted(
        f"T is singular: η = {shown(pair[0])} and η = {shown(pair[1])} give the same labels, so "
        "no loss can be right for both.",
        {"posteriors": pair, "noisy posterior of both": pair[0] @ problem.T},
        classes,
    )


def unbiased(problem: NoisyProblem, _: Known) -> Answer:
    loss, clean, T = problem.loss, problem.clean, problem.T
    points, units = outputs(len(T)), identity(len(T))
    differs = loss.seems_unlike(_mean_table(problem), clean.table(points))
    for index, k in np.argwhere(differs):
        noisy, plain = loss.risk(T[k], points[index]), clean.risk(units[k], points[index])
        if loss.clearly_below(noisy, plain) or loss.clearly_below(plain, noisy):
            return refuted(
                f"For clean class {k} at p = {shown(points[index])}, the mean is {digits(noisy)} "
                f"and the clean loss {digits(plain)}.",
                {"clean class": k, "output": points[index]}
                | {"mean loss": digits(noisy, 12), "clean loss": digits(plain, 12)},
                len(T),
                exact=bool(loss.form and clean.form),
            )
    if all(offset is not None and is_zero(offset) for offset in _offsets(problem, 1)):
        step = Step("For each clean class, the two differ by an expression that is 0.", "sympy")
        return proved("Its mean over the noise is the clean loss.", f"K = {len(T)}, this T", [step])
    return undecided()


def noise_tolerant(problem: NoisyProblem, known: Known) -> Answer:
    lead, symmetric = problem.lead, known["symmetric"]
    same_order = Step("So every model class has the same minimizers with noise as without.")
    answer = "The noisy risk is {} times the clean risk, plus a constant."
    if symmetric.holds and problem.loss is problem.clean and lead is not None and lead > 0:
        step = Step(
            "T keeps a label with weight 1 − ρK/(K − 1), and spreads the rest evenly over all the "
            "labels, whose losses have a constant sum."
        )
        scope = ANY_SYMMETRIC_RATE if symmetric.scope == EVERY_K else symmetric.scope
        return proved(answer.format(lead), scope, [*symmetric.steps, step, same_order])
    etas = posteriors(problem.classes, tried_classes(problem.T))
    if reversal := reversed_order(problem, etas) or _reversed_near_a_tie(problem):
        return reversal
    for scale in (1, lead) if lead and lead > 0 else (1,):
        if all(offset is not None for offset in _offsets(problem, scale)):
            step = Step(answer.format(scale).replace(" 1 times", ""), "sympy")
            return proved(step.text, problem.scope, [step, same_order])
    return _all_tied(problem, etas[0]) or undecided()


def _all_tied(problem: NoisyProblem, eta: Point) -> Answer | None:
    """The noisy risk is the same at every output, and the clean one is not."""
    form, points = problem.loss.form, outputs(problem.classes)
    risks = problem.clean.table(points) @ np.array(eta, dtype=float)
    pair = points[risks.argmin()], points[risks.argmax()]
    before = [problem.clean.risk(eta, point) for point in pair]
    if not (form and problem.clean.clearly_below(*before)):
        return None
    if not constancy(form.risk(eta @ problem.T), problem.classes)[1].holds:
        return None
    return refuted(
        f"At η = {shown(eta)}, clean labels prefer p = {shown(pair[0])} to {shown(pair[1])}, and "
        "noisy labels give every output the same risk.",
        {"posterior": eta, "outputs": pair, "clean risks": [digits(each, 12) for each in before]},
        problem.classes,
    )


def _mean_table(problem: NoisyProblem) -> Array:
    return problem.loss.table(outputs(problem.classes)) @ problem.T.astype(float).T


def _offsets(problem: NoisyProblem, scale: Any) -> Iterator[Any]:
    """For each clean class, the mean loss less `scale` times the clean one, if that is constant."""
    noisy, clean = problem.mean_form, problem.clean.form
    for k in range(problem.classes):
        if noisy and clean:
            difference = noisy.by_label[k] - sp.Rational(scale) * clean.by_label[k]
            value, found = constancy(difference, problem.classes)
            yield value if found.holds else None
        else:
            yield None


def reversed_order(problem: NoisyProblem, etas: list[Point]) -> Answer | None:
    points = outputs(problem.classes)
    tables = problem.clean.table(points), _mean_table(problem)
    for eta in etas:
        clean, noisy = (table @ np.array(eta, dtype=float) for table in tables)
        gaps = np.minimum(clean - clean[:, None], noisy[:, None] - noisy)
        pairs = np.argwhere(gaps > 1e-4 * (abs(clean) + abs(noisy)))
        for first, second in pairs[np.argsort(pairs.max(axis=1), kind="stable")[:3]]:
            if answer := _reversal(problem, eta, (points[first], points[second])):
                return answer
    return None


def _reversed_near_a_tie(problem: NoisyProblem) -> Answer | None:
    """Between classes 0 and 1, two outputs may tie at one η if clean and at another if noisy."""
    points, units = outputs(problem.classes), identity(problem.classes)
    leads = [
        table[1:, :2] - table[0, :2]
        for table in (problem.clean.table(points), _mean_table(problem))
    ]
    clean, noisy = (lead[:, 1] / (lead[:, 1] - lead[:, 0]) for lead in leads)
    inside = (np.minimum(clean, noisy) > 0) & (np.maximum(clean, noisy) < 1)
    if not inside.any():
        return None
    index = np.where(inside, abs(clean - noisy), -1).argmax()
    pair = points[0], points[index + 1]
    ties = []
    for loss, rows in ((problem.clean, units), (problem.loss, problem.T)):
        first, second = (loss.risk(row, pair[1]) - loss.risk(row, pair[0]) for row in rows[:2])
        ties.append(second / (second - first))
    if not is_finite(middle := (ties[0] + ties[1]) / 2):
        return None
    share = Fraction(digits(middle, 13 if problem.loss.resolution else 24))
    eta = tuple(share * units[0] + (1 - share) * units[1])
    if min(eta) < 0:
        return None
    return _reversal(problem, eta, pair) or _reversal(problem, eta, pair[::-1])


def _reversal(problem: NoisyProblem, eta: Point, pair: tuple[Point, Point]) -> Answer | None:
    before = [problem.clean.risk(eta, point) for point in pair]
    after = [problem.loss.risk(eta @ problem.T, point) for point in pair]
    if not (problem.clean.clearly_below(*before) and problem.loss.clearly_below(*after[::-1])):
        return None
    return refuted(
        f"At η = {shown(eta)}, clean labels prefer p = {shown(pair[0])} to {shown(pair[1])}, and "
        "noisy labels the reverse.",
        {"posterior": eta, "outputs": pair}
        | {"clean risks": [digits(each, 12) for each in before]}
        | {"noisy risks": [digits(each, 12) for each in after]},
        problem.classes,
        exact=bool(problem.loss.form and problem.clean.form),
    )


def better_than_the_truth(
    loss: SurrogateLoss, T: Array, etas: list[Point] | None = None
) -> Answer | None:
    """An output whose risk is below that of the clean posterior itself."""
    classes = loss.classes
    if loss.form is None and measured.sees_shift(loss):
        return measured.better_than_the_truth(loss, T, etas)
    if etas is None:
        stride = classes - 1 if classes <= FEW_CLASSES else 3
        etas = posteriors(classes, tried_classes(T))[:6] + outputs(classes)[1::stride][:12]
    for eta in etas:
        labels = eta @ T
        rivals = [tuple(labels)] * bool(labels.all()) + outputs(classes)[:12] + _neighbours(eta)
        risks = loss.table(rivals) @ labels.astype(float)
        rival = rivals[np.argmin(np.nan_to_num(risks, nan=np.inf))]
        at_rival, at_truth = loss.risk(labels, rival), loss.risk(labels, eta)
        if loss.clearly_below(at_rival, at_truth):
            return refuted(
                f"At η = {shown(eta)} the output {shown(rival)} has risk {digits(at_rival)}, "
                f"below η's own {digits(at_truth)}.",
                {"posterior": eta, "better output": rival}
                | {"its risk": digits(at_rival, 12), "the posterior's risk": digits(at_truth, 12)},
                classes,
                exact=loss.form is not None,
            )
    return None


def _slope_at_the_truth(loss: SurrogateLoss, T: Array) -> Answer | None:
    """If a smooth risk has a slope at p = η, however small, an output nearby is better."""
    form, symbols = loss.form, probabilities(loss.classes)
    if form is None or loss.classes > FEW_CLASSES or sp.Add(*form.by_label).has(*KINKS):
        return None
    for eta in posteriors(len(T))[:1] + steep_posteriors(len(T)):
        risk, at = form.risk(eta @ T), dict(zip(symbols, eta, strict=True))
        slopes = [enclose(risk.diff(each), at) for each in symbols]
        for up, down in permutations(range(len(T)), 2):
            if loss.clearly_below(slopes[up], slopes[down]) and is_finite(enclose(risk, at)):
                rate = digits(slopes[down] - slopes[up])
                return refuted(
                    f"At η = {shown(eta)} the risk at p = η falls at the rate {rate} as "
                    f"probability moves from class {down} to class {up}.",
                    {"posterior": eta, "from class": down, "to class": up, "rate": rate},
                    len(T),
                )
    return None


def _by_prover(loss: SurrogateLoss) -> Answer | None:
    """Every output but η has a higher risk than η, or some output does as well."""
    # Rounded constants can make an output a little better, but not exactly as good.
    form, is_exact = loss.form, not loss.resolution
    if form is None or form.classes > WRITTEN_OUT or not is_algebraic(sp.Add(*form.by_label)):
        return None
    symbols, eta = probabilities(form.classes), sp.symbols(f"eta:{form.classes}", positive=True)
    risk = sp.Add(*(weight * each for weight, each in zip(eta, form.by_label, strict=True)))
    claim = sp.Gt(risk, risk.xreplace(dict(zip(symbols, eta, strict=True))), evaluate=False)
    differs = sp.Or(*map(sp.Ne, symbols, eta))
    found = on_simplex(claim, form.classes, sp.Eq(sum(eta), 1), differs)
    if found.holds:
        step = Step("At every η, each other output has a higher risk.", "z3")
        return proved("The risk is least at p = η, and only there.", form.scope, [step])
    truth, rival = values_of(found, eta), values_of(found, symbols)
    if not (truth and rival and (is_exact or is_zero(_at(claim, eta + symbols, truth + rival)))):
        return None
    return refuted(
        f"At η = {shown(truth)} the output {shown(rival)} has no more risk than η itself.",
        {"posterior": truth, "output that does as well": rival},
        form.classes,
    )


def _at(claim: Any, symbols: tuple[Any, ...], values: Point) -> Any:
    return (claim.lhs - claim.rhs).xreplace(
        dict(zip(symbols, map(sp.Rational, values), strict=True))
    )


def _neighbours(eta: Point) -> list[Point]:
    """η, with a little probability moved between two of its first classes."""
    units = identity(len(eta))
    return [
        tuple(eta + min(eta[a], eta[b]) / share * (units[a] - units[b]))
        for pair in combinations(range(min(len(eta), 3)), 2)
        for a, b in permutations(pair)
        for share in (4, 50)
    ]


def _least_at_the_truth(form: Form | None) -> Answer | None:
    if form is None or form.in_p is None:
        return None
    expression, scope = form.in_p
    attempts = [(False, scope)] + [(True, form.scope)] * (form.classes == 2)
    for only_two, covered in attempts:
        if steps := _properness(expression, form.classes, only_two):
            return proved("The risk is least at p = η, and only there.", covered, steps)
    return None


def _properness(expression: Any, classes: int, only_two: bool) -> list[Step] | None:
    parts, span = split_into_parts(expression, classes), Span(p)
    if parts is None or parts.normalized != 0:
        return None
    if not (is_smooth(parts.own) and is_smooth(parts.shared)):
        return None
    slope = parts.own.diff(p)
    pull = p * slope + parts.shared.diff(p)
    imbalance = pull - pull.xreplace({p: 1 - p}) if only_two else pull.diff(p)
    if not (is_zero(imbalance, span) and is_positive(-slope, span)):
        return None
    return [
        Step(f"The loss is f(p) + Σ g(p_k), with f = {parts.own}, g = {parts.shared}.", "sympy"),
        Step(
            "p f′(p) + g′(p) is the same for every class, so the risk is stationary at p = η.",
            "sympy",
        ),
        Step("f′ is negative from 0 to 1.", "intervals"),
        Step(
            "At p = η + t d the risk's slope in t is therefore −t Σ d_k² f′(p_k), which is "
            "positive: it rises along every line away from η."
        ),
    ]
