"""A loss's mean over given label frequencies, as a function of the logits, in numpy's floats."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd import make_vjp
from autograd.tracer import getval

from labelnoise.core.arrays import Array
from labelnoise.theory.losses.example import LOG_CLIP, Arithmetic, Example
from labelnoise.theory.losses.loss import Loss

LOGIT_BOUND = 300.0
"""How far a logit may lie below the largest. The square of exp(-300) is still a float."""

_ENTRIES_AT_ONCE = 1 << 18


def _log_sum_exp(values: Any) -> Any:
    top = getval(values).max(axis=-1, keepdims=True)
    return anp.log(anp.sum(anp.exp(values - top), axis=-1)) + top[..., 0]


FLOATS = Arithmetic(
    np.float64,
    anp.power,
    anp.exp,
    anp.log,
    anp.tanh,
    lambda x: anp.exp(-anp.logaddexp(0.0, -x)),
    lambda x: anp.logaddexp(0.0, x),
    anp.maximum,
    anp.minimum,
    lambda values: anp.sum(values, axis=-1),
    _log_sum_exp,
)


@dataclass(frozen=True)
class _EveryLabel(Example):
    """N outputs, each with every class as its label in turn, so that a value is N x K."""

    by_label: Any
    weights: Any
    detach: bool
    math = FLOATS

    @property
    def log_probabilities(self) -> Any:
        return self.by_label[:, None, :]

    @property
    def log_p(self) -> Any:
        return self.by_label

    @property
    def classes(self) -> Any:
        return np.float64(self.by_label.shape[1])

    def total(self, term: Callable[[Example], Any]) -> Any:
        return anp.sum(term(self) * np.ones(self.by_label.shape), axis=1, keepdims=True)

    @property
    def other(self) -> Example:
        return replace(self, by_label=self.by_label[:, ::-1])

    def detached(self, value: Any) -> Any:
        return getval(value) if self.detach else value

    def clipped(self, log_probabilities: Any) -> Any:
        return anp.maximum(log_probabilities, LOG_CLIP)


@dataclass(frozen=True)
class Risks:
    """The risks Σ_j frequencies[i, j] loss(logits, j) of N cases i.

    Attributes:
        matrices: The G x K x K transition matrices that a correction reads.
        groups: The number of each case's matrix.
        detach: Whether the gradient is training's, which holds NDX's ρ constant.
    """

    loss: Loss
    frequencies: Array
    matrices: Array = field(repr=False)
    groups: Array
    detach: bool = False

    @classmethod
    def of(cls, loss: Loss, frequencies: Array, T: Array, groups: Array | int = 0) -> "Risks":
        """`T` is one matrix or a stack. Only those that the loss will read are kept."""
        classes = frequencies.shape[1]
        if loss.two_classes and classes != 2:
            raise ValueError(
                f"{loss.name} is for two classes, but there are {classes}. Choose another loss."
            )
        matrices = T.reshape(-1, classes, classes)
        read = np.broadcast_to(groups, len(frequencies)) * (loss.corrects and len(matrices) > 1)
        used, numbers = np.unique(read, return_inverse=True)
        return cls(loss, frequencies, matrices[used], numbers)

    def __len__(self) -> int:
        return len(self.frequencies)

    @property
    def classes(self) -> int:
        return self.frequencies.shape[1]

    def distinct(self) -> tuple["Risks", Array]:
        """The cases that differ, in floats, and the number of each case among them."""
        keys = np.column_stack([self.groups, self.frequencies.astype(float)])
        keys, case_of = np.unique(keys, axis=0, return_inverse=True)
        matrices = self.matrices.astype(float)
        return Risks(self.loss, keys[:, 1:], matrices, keys[:, 0].astype(int)), case_of

    def values(self, logits: Array, cases: Array) -> Array:
        """The risk of each case at its row of logits. One that is not a number is infinite."""
        return self.evaluate(logits, cases, slopes=False)[0]

    def evaluate(self, logits: Array, cases: Array, slopes: bool = True) -> tuple[Array, Array]:
        """`values`, and their gradients. A slope that is not a finite number counts as 0."""
        evaluate = self._function or self._formula
        size = max(1, _ENTRIES_AT_ONCE // self.classes ** (1 + (self.loss.table is not None)))
        risks, gradients = np.empty(len(cases)), np.empty(logits.shape)
        with np.errstate(all="ignore"):
            for start in range(0, len(cases), size):
                part = slice(start, start + size)
                frequencies, groups = self.frequencies[cases[part]], self.groups[cases[part]]
                risks[part], gradients[part] = evaluate(logits[part], frequencies, groups, slopes)
        risks[np.isnan(risks)] = np.inf
        return risks, np.where(np.isfinite(gradients), gradients, 0)

    def _formula(
        self, logits: Array, frequencies: Array, groups: Array, slopes: bool
    ) -> tuple[Array, Any]:
        formula, table = self.loss.formula, self._table
        assert formula is not None
        parameters = {name: np.float64(value) for name, value in self.loss.parameters.items()}

        def risk(z: Any) -> Any:
            weights = None if table is None else table[groups]
            example = _EveryLabel(z - _log_sum_exp(z)[:, None], weights, self.detach)
            losses = formula(example, **parameters) * np.ones(logits.shape)
            return anp.sum(frequencies * anp.where(frequencies > 0, losses, 0.0), axis=1)

        if not slopes:
            return risk(logits), 0
        backward, risks = make_vjp(risk)(logits)
        return risks, backward(np.ones(len(logits)))

    @cached_property
    def _table(self) -> Any:
        return self.loss.table and self.loss.table(self.matrices, np.log)

    @cached_property
    def _function(self) -> Any:
        if self.loss.function is None:
            return None
        # Imported here because it loads torch.
        from labelnoise.theory.losses.function_risks import FunctionRisks

        return FunctionRisks(self.loss, self.matrices)


def bounded(logits: Array, bound: float = LOGIT_BOUND) -> Array:
    """The largest logit is moved to 0, and the others are raised to -`bound` at least."""
    return np.maximum(logits - logits.max(axis=-1, keepdims=True), -bound)
