"""Hinges and other losses piecewise linear in the logits or in p, which z3 minimizes exactly."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any

import sympy as sp

from labelnoise.auditing.answers import Answer, proved, refuted, shown
from labelnoise.auditing.evidence.proving import ask, at_least, minimum, values_of
from labelnoise.auditing.evidence.search import FEW_CLASSES, hard_posteriors
from labelnoise.auditing.reading.forms import Form, probabilities
from labelnoise.auditing.reading.problem import NoisyProblem, identity
from labelnoise.core.arrays import Array
from labelnoise.theory.prover.answers import Step


@dataclass(frozen=True)
class _Linear:
    """`scores` are the logits, the last of them 0, or else the probabilities, which may be 0."""

    form: Form
    scores: tuple[Any, ...]
    domain: Any
    name: str

    def least(self, weights: Any, *conditions: Any) -> tuple[Any, dict[Any, Any]] | None:
        return minimum(self.form.risk(weights), sp.And(self.domain, *conditions))

    def not_on_top(self, k: int) -> Any:
        return sp.Or(*(self.scores[k] <= each for each in self.scores if each != self.scores[k]))

    def output(self, point: dict[Any, Any]) -> list[Any]:
        return [point.get(each, 0) for each in self.scores]


def wrong_class(form: Form | None, T: Array) -> Answer | None:
    """A posterior at which the least risk is reached with a wrong or tied top class."""
    if not (linear := _as_linear(form)):
        return None
    for eta in hard_posteriors(len(T)):
        best = eta.index(max(eta))
        if (found := _compare(linear, eta @ T, best)) and found[0] == 0:
            output = linear.output(found[1])
            return refuted(
                f"At η = {shown(eta)} the risk is least at {linear.name} = {shown(output)}, where "
                f"class {best} is not alone on top.",
                {"posterior": eta, linear.name: output},
                len(T),
                steps=[Step("No output has a lower risk.", "z3")],
            )
    return None


def memorizes_label(form: Form) -> Answer | None:
    if not (linear := _as_linear(form)):
        return None
    for label in form.distinct_labels:
        if not (found := _compare(linear, identity(form.classes)[label], label)):
            return None
        if found[0] == 0:
            output = linear.output(found[1])
            return refuted(
                f"Label {label}'s loss is least at {linear.name} = {shown(output)}, where it is "
                "not alone on top.",
                {"label": label, linear.name: output},
                form.classes,
            )
    step = Step("With another class on top or tied, the loss stays above its least.", "z3")
    return proved("Its least value picks the given label.", form.scope, [step])


def keeps_minimizer(problem: NoisyProblem) -> Answer | None:
    noisy, clean = _as_linear(problem.loss.form), _as_linear(problem.clean.form)
    if not (noisy and clean and noisy.name == clean.name):
        return None
    alike = problem.lead is not None and noisy is clean and noisy.form.treats_classes_alike
    for y in range(1 if alike else problem.classes):
        labels, certain = problem.T[y], identity(problem.classes)[y]
        if not ((least := noisy.least(labels)) and (floor := clean.least(certain))):
            return None
        minimizes = sp.And(noisy.domain, noisy.form.risk(labels) <= least[0])
        kept = ask(at_least(floor[0], clean.form.by_label[y]), minimizes)
        if not kept.holds:
            if (output := values_of(kept, noisy.scores)) is None:
                return None
            return refuted(
                f"For clean class {y} the noisy risk is least at {noisy.name} = {shown(output)}, "
                "and the clean risk is not.",
                {"clean class": y, noisy.name: output},
                problem.classes,
            )
    step = Step("Each minimizer of a class's noisy risk minimizes its clean loss.", "z3")
    return proved("The noisy risk is least only where the clean risk is.", problem.scope, [step])


def _compare(linear: _Linear, weights: Any, best: int) -> tuple[Fraction, dict[Any, Any]] | None:
    """How much the least risk rises if `best` may not be alone on top, and the output then."""
    free, barred = linear.least(weights), linear.least(weights, linear.not_on_top(best))
    return (barred[0] - free[0], barred[1]) if free and barred else None


@lru_cache(8)
def _as_linear(form: Form | None) -> _Linear | None:
    if form is None or form.classes > FEW_CLASSES:
        return None
    symbols, scores = probabilities(form.classes), sp.symbols(f"z:{form.classes}", real=True)
    for name, parts, domain in (
        ("logits", map(sp.log, symbols), sp.Eq(scores[-1], 0)),
        ("p", symbols, sp.And(sp.Eq(sum(scores), 1), *(each >= 0 for each in scores))),
    ):
        renamed = dict(zip(parts, scores, strict=True))
        losses = tuple(each.xreplace(renamed) for each in form.by_label)
        if not all(_is_linear(each, scores) for each in losses):
            continue
        if name == "p" or all(_ignores_shift(each, scores) for each in losses):
            return _Linear(Form(losses), scores, domain, name)
    return None


def _is_linear(node: Any, scores: tuple[Any, ...]) -> bool:
    if node.is_Mul:
        return not (rest := node.as_coeff_Mul()[1]).is_Mul and _is_linear(rest, scores)
    if isinstance(node, sp.Add | sp.Max | sp.Min | sp.Abs):
        return all(_is_linear(each, scores) for each in node.args)
    return bool(node.is_Rational or node in scores)


def _ignores_shift(loss: Any, scores: tuple[Any, ...]) -> bool:
    """-log p is linear in log p, but the logits are log p only up to a shift."""
    shift = sp.Symbol("s", real=True)
    shifted = loss.xreplace({each: each + shift for each in scores})
    return bool(ask(sp.Eq(shifted, loss, evaluate=False)).holds)
