"""A loss's formula in sympy's symbols, for proofs, and in dual numbers, for floats."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import sympy as sp

from labelnoise.auditing import duals, forms
from labelnoise.auditing.forms import Form
from labelnoise.auditing.problem import SurrogateLoss
from labelnoise.core.arrays import Array
from labelnoise.paper_checks.ndx.derivations.calibration import certify
from labelnoise.theory.losses.example import Arithmetic, Example
from labelnoise.theory.losses.formulas import TypedFormula
from labelnoise.theory.losses.loss import Loss
from labelnoise.theory.losses.registry import ndx

SYMBOLS = Arithmetic(
    partial(sp.sympify, strict=True),
    operator.pow,
    sp.exp,
    lambda x: sp.expand_log(sp.log(x)),
    sp.tanh,
    lambda x: 1 / (1 + sp.exp(-x)),
    lambda x: sp.log(1 + sp.exp(x)),
    sp.Max,
    sp.Min,
    sum,
    lambda terms: sp.log(sum(map(sp.exp, terms))),
)


def _floats(dtype: Any) -> Arithmetic:
    return Arithmetic(
        lambda number: duals.constant(number, dtype),
        operator.pow,
        duals.exp,
        duals.log,
        duals.tanh,
        duals.sigmoid,
        duals.softplus,
        duals.maximum,
        lambda a, b: -duals.maximum(-a, -b),
        sum,
        duals.log_sum_exp,
    )


@dataclass(frozen=True)
class _OneExample(Example):
    math: Arithmetic
    logits: Any
    log_probabilities: Array
    label: int
    weights: Array | None = None

    @property
    def log_p(self) -> Any:
        return self.log_probabilities[self.label]

    @property
    def classes(self) -> Any:
        return self.math.number(len(self.logits))

    def total(self, term: Callable[[Example], Any]) -> Any:
        return sum(term(replace(self, label=k)) for k in range(len(self.logits)))

    @property
    def other(self) -> Example:
        return replace(self, label=1 - self.label)

    @property
    def margin(self) -> Any:
        return self.logits[self.label] - self.logits[1 - self.label]


class _AnyExample(_OneExample):
    """An example with an unknown number of classes."""

    @property
    def classes(self) -> Any:
        return forms.K

    def total(self, term: Callable[[Example], Any]) -> Any:
        return forms.total(term(self))


def from_formula(loss: Loss, T: Array) -> SurrogateLoss:
    classes, table = len(T), _table(loss, T)

    def in_floats(scores: list[duals.Dual], log_p: list[duals.Dual], labels: Any) -> list[Any]:
        math, logs = _floats(scores[0].value.dtype), np.array(log_p, dtype=object)
        return [_value(loss, _OneExample(math, scores, logs, k), table[k]) for k in labels]

    logs = np.array([sp.log(each) for each in forms.probabilities(classes)])
    form = Form(
        tuple(_value(loss, _OneExample(SYMBOLS, logs, logs, k), table[k]) for k in range(classes)),
        None if loss.two_classes or loss.corrects else general_form(loss),
    )
    notes: tuple[str, ...] = (loss.note,) if loss.note else ()
    if loss.stable_formula or isinstance(loss.formula, TypedFormula):
        notes += ("float32 is tried on the formula as written. Training works in log space.",)
    run, losses = partial(_run, in_floats), partial(_losses, in_floats)
    return SurrogateLoss(classes, run, losses, form, _certificate(loss), resolution=0, notes=notes)


def from_form(form: Form) -> SurrogateLoss:
    """A loss that is known only in symbols."""

    def in_floats(_: Any, log_p: list[duals.Dual], labels: Any) -> list[Any]:
        known: dict[Any, duals.Dual] = {}
        for symbol, log in zip(forms.probabilities(form.classes), log_p, strict=True):
            known |= {symbol: duals.exp(log), sp.log(symbol): log}
        return [_in_duals(form.by_label[k], known, log_p[0].value.dtype) for k in labels]

    return SurrogateLoss(form.classes, partial(_run, in_floats), partial(_losses, in_floats), form)


def general_form(loss: Loss) -> Any:
    """The loss for every K, with a positive symbol for each free parameter."""
    return _value(loss, _AnyExample(SYMBOLS, (), np.array([sp.log(forms.p)]), 0), ())


def _value(loss: Loss, example: _OneExample, weights: Any) -> Any:
    assert loss.formula is not None
    number = example.math.number
    example = replace(example, weights=np.array([number(each) for each in weights], dtype=object))
    free = {name: sp.Symbol(name, positive=True) for name in loss.free}
    return loss.formula(example, **{key: number(x) for key, x in loss.parameters.items()}, **free)


def _run(in_floats: Callable[..., Any], logits: Array, label: int) -> tuple[Array, Array]:
    directions = np.eye(logits.shape[1], dtype=logits.dtype)[:, :, None]
    (result,) = _at_logits(in_floats, logits, directions, [label])
    gradient = np.broadcast_to(result.gradient, logits.T.shape).T
    return np.broadcast_to(result.value, len(logits)), gradient


def _losses(in_floats: Callable[..., Any], logits: Array) -> Array:
    classes = logits.shape[1]
    results = _at_logits(in_floats, logits, np.zeros(classes, logits.dtype), range(classes))
    return np.column_stack([np.broadcast_to(each.value, len(logits)) for each in results])


def _at_logits(in_floats: Callable[..., Any], logits: Array, directions: Array, labels: Any) -> Any:
    shifted = logits - logits.max(axis=1, keepdims=True)
    scores = [duals.Dual(*pair) for pair in zip(shifted.T, directions, strict=True)]
    with np.errstate(all="ignore"):
        log_total = duals.log_sum_exp(scores)
        return in_floats(scores, [score - log_total for score in scores], labels)


_OF_DUALS: dict[Any, Callable[..., Any]] = {
    sp.Add: lambda *terms: reduce(operator.add, terms),
    sp.Mul: lambda *factors: reduce(operator.mul, factors),
    sp.Max: lambda *terms: reduce(duals.maximum, terms),
    sp.Min: lambda *terms: -reduce(duals.maximum, (-each for each in terms)),
    sp.Heaviside: lambda x, at_zero: x.chain(np.heaviside(x.value, at_zero.value), 0),
    sp.Pow: operator.pow,
    sp.Abs: abs,
    sp.exp: duals.exp,
    sp.log: duals.log,
    sp.tanh: duals.tanh,
}


def _in_duals(node: Any, known: dict[Any, duals.Dual], dtype: Any) -> duals.Dual:
    if node not in known:
        if node.is_number:
            known[node] = duals.constant(float(node), dtype)
        else:
            known[node] = _OF_DUALS[node.func](*(_in_duals(x, known, dtype) for x in node.args))
    return known[node]


def _table(loss: Loss, T: Array) -> Any:
    if loss.table is None:
        return np.empty((len(T), 0))
    table = loss.table(T[None], np.frompyfunc(lambda x: SYMBOLS.log(x) if x else -sp.oo, 1, 1))[0]
    if not T.any(axis=0).all():
        raise ValueError(f"A column of T is all zeros, so {loss.name} has no loss for that label.")
    return table


def _certificate(loss: Loss) -> Any:
    """NDX has a proof of its own for calibration, if β is a whole number."""
    if loss.formula is not ndx or loss.parameters["beta"].denominator != 1:
        return None
    return partial(certify, sp.Rational(loss.parameters["lam"]), int(loss.parameters["beta"]))
