"""From a loss written once in plain arithmetic to its forms in symbols and in floats."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from labelnoise.auditing import duals, forms
from labelnoise.auditing.forms import Form
from labelnoise.auditing.loss import Loss
from labelnoise.theory.probability import Array


@dataclass(frozen=True)
class Arithmetic:
    number: Callable[[Any], Any]
    exp: Callable[[Any], Any]
    log: Callable[[Any], Any]
    tanh: Callable[[Any], Any]
    sigmoid: Callable[[Any], Any]
    softplus: Callable[[Any], Any]
    maximum: Callable[[Any, Any], Any]
    minimum: Callable[[Any, Any], Any]
    log_sum_exp: Callable[[list[Any]], Any]


SYMBOLS = Arithmetic(
    sp.Rational,
    sp.exp,
    lambda x: sp.expand_log(sp.log(x)),
    sp.tanh,
    lambda x: 1 / (1 + sp.exp(-x)),
    lambda x: sp.log(1 + sp.exp(x)),
    sp.Max,
    sp.Min,
    lambda terms: sp.log(sum(map(sp.exp, terms))),
)


def _floats(dtype: Any) -> Arithmetic:
    return Arithmetic(
        lambda number: duals.constant(number, dtype),
        duals.exp,
        duals.log,
        duals.tanh,
        duals.sigmoid,
        duals.softplus,
        duals.maximum,
        lambda a, b: -duals.maximum(-a, -b),
        duals.log_sum_exp,
    )


@dataclass(frozen=True)
class Example:
    """A model's output and a label, with the arithmetic that its numbers take."""

    math: Arithmetic
    logits: Sequence[Any]
    log_probabilities: Sequence[Any]
    label: int

    @property
    def log_p(self) -> Any:
        return self.log_probabilities[self.label]

    @property
    def p(self) -> Any:
        return self.math.exp(self.log_p)

    @property
    def margin(self) -> Any:
        """For two classes, the label's logit less the other's."""
        return self.logits[self.label] - self.logits[1 - self.label]

    @property
    def classes(self) -> Any:
        return self.math.number(len(self.logits))

    def total(self, term: Callable[["Example"], Any]) -> Any:
        """The sum of `term` with each class as the label in turn."""
        return sum(term(replace(self, label=k)) for k in range(len(self.logits)))


class _AnyExample(Example):
    """An example with an unknown number of classes."""

    @property
    def classes(self) -> Any:
        return forms.K

    def total(self, term: Callable[[Example], Any]) -> Any:
        return forms.total(term(self))


Formula = Callable[[Example], Any]


def loss_from(formula: Formula, classes: int, for_every_K: bool) -> Loss:
    logs = [sp.log(each) for each in forms.probabilities(classes)]
    by_label = tuple(formula(Example(SYMBOLS, logs, logs, label)) for label in range(classes))
    general = formula(_AnyExample(SYMBOLS, (), [sp.log(forms.p)], 0)) if for_every_K else None

    def run(logits: Array, label: int) -> tuple[Array, Array]:
        directions = np.eye(classes, dtype=logits.dtype)[:, :, None]
        shifted = logits - logits.max(axis=1, keepdims=True)
        scores = [duals.Dual(*pair) for pair in zip(shifted.T, directions, strict=True)]
        with np.errstate(all="ignore"):
            log_total = duals.log_sum_exp(scores)
            log_p = [score - log_total for score in scores]
            loss = formula(Example(_floats(logits.dtype), scores, log_p, label))
        gradient = np.broadcast_to(loss.gradient, logits.T.shape).T
        return np.broadcast_to(loss.value, len(logits)), gradient

    return Loss(classes, run, Form(by_label, general))
