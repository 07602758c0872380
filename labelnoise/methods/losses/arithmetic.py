"""A loss's formula in torch, for a whole batch at once."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from labelnoise.theory.losses.example import LOG_CLIP, Arithmetic, Example


def log_probabilities(logits: Tensor) -> Tensor:
    """Log-softmax in at least float32, whatever precision the network ran in."""
    return widened(logits).log_softmax(dim=-1)


def widened(logits: Tensor) -> Tensor:
    return logits if logits.dtype in (torch.float32, torch.float64) else logits.float()


def _power(base: Any, exponent: Any) -> Any:
    """A base that has rounded to 0 gets a gradient of 0, where a root's slope would give NaN."""
    if isinstance(base, Tensor):
        return torch.where(base == 0, base.detach(), base) ** exponent
    return base**exponent if isinstance(exponent, Tensor) else math.pow(base, exponent)


def _extreme(pick: Any, clamp: Any, first: Any, second: Any) -> Any:
    values, bound = (first, second) if isinstance(first, Tensor) else (second, first)
    if not isinstance(values, Tensor):
        return pick(first, second)
    if isinstance(bound, float) and abs(bound) > torch.finfo(values.dtype).max:
        bound = math.copysign(math.inf, bound)  # torch refuses a constant that overflows.
    return clamp(values, bound)


def _elementwise(function: Callable[[Tensor], Tensor]) -> Callable[[Any], Any]:
    """Constants stay Python's floats, which suit every device and precision."""

    def apply(x: Any) -> Any:
        if isinstance(x, Tensor):
            return function(x)
        return function(torch.tensor(x, dtype=torch.float64, device="cpu")).item()

    return apply


TORCH = Arithmetic(
    float,
    _power,
    _elementwise(torch.exp),
    _elementwise(torch.log),
    _elementwise(torch.tanh),
    _elementwise(torch.sigmoid),
    _elementwise(partial(functional.softplus, threshold=40)),
    partial(_extreme, max, torch.clamp_min),
    partial(_extreme, min, torch.clamp_max),
    partial(torch.sum, dim=-1),
    partial(torch.logsumexp, dim=-1),
)


class Batch(Example):
    """Examples of shape (..., B). With `labels` None, each class is the label, on a first axis."""

    math = TORCH

    def __init__(
        self,
        log_probabilities: Tensor,
        labels: Tensor | None,
        weights: Tensor | None = None,
        noisy_posterior: Tensor | None = None,
        detach: bool = True,
    ) -> None:
        self.log_probabilities, self.labels, self.weights = log_probabilities, labels, weights
        self.noisy_posterior, self.detach = noisy_posterior, detach
        self._log_p: Tensor | None = None
        self._p: Tensor | None = None
        self._other: Batch | None = None

    def at_labels(self, values: Tensor) -> Tensor:
        labels = self.labels
        if labels is None:
            return values.movedim(-1, 0)
        shape = values.shape[:-1]
        if labels.shape != shape:
            if labels.ndim == len(shape) and shape[-1] == 1 and labels.shape[:-1] == shape[:-1]:
                return values.squeeze(-2).gather(-1, labels)
            labels = labels.expand(shape)
        return values.gather(-1, labels.unsqueeze(-1)).squeeze(-1)

    @property
    def log_p(self) -> Tensor:
        if self._log_p is None:
            self._log_p = self.at_labels(self.log_probabilities)
        return self._log_p

    @property
    def p(self) -> Tensor:
        if self._p is None:
            self._p = self.log_p.exp()
        return self._p

    @property
    def classes(self) -> float:
        return float(self.log_probabilities.shape[-1])

    def total(self, term: Callable[[Example], Any]) -> Any:
        each = Batch(self.log_probabilities, None, detach=self.detach)
        if (terms := term(each)) is each._log_p:
            # The commonest total needs no moved axis, which a small batch would feel.
            return self.log_probabilities.sum(dim=-1)
        return terms.sum(dim=0) if isinstance(terms, Tensor) else terms * self.classes

    def log_total(self, log_term: Callable[[Example], Tensor]) -> Tensor:
        """The logarithm of a total, from the logarithm of its term."""
        return log_term(Batch(self.log_probabilities, None)).logsumexp(dim=0)

    @property
    def log_not_p(self) -> Tensor:
        """ln (1 - p). Only the top class's p can round to 1, so there the others are added up."""
        log_p = self.log_probabilities
        top = torch.arange(log_p.shape[-1], device=log_p.device) == log_p.argmax(-1, keepdim=True)
        others = log_p.masked_fill(top, -torch.inf)
        complements = others.logsumexp(dim=-1, keepdim=True), (-others.exp()).log1p()
        return self.at_labels(torch.where(top, *complements))

    @property
    def other(self) -> "Batch":
        if self._other is None:
            log_p, labels = self.log_probabilities, self.labels
            log_p, labels = (log_p.flip(-1), None) if labels is None else (log_p, 1 - labels)
            self._other = Batch(log_p, labels, None, self.noisy_posterior, self.detach)
        return self._other

    @property
    def noisy_p(self) -> Tensor:
        return self.p if self.noisy_posterior is None else self.at_labels(self.noisy_posterior)

    def detached(self, value: Tensor) -> Tensor:
        return value.detach() if self.detach else value

    def clipped(self, log_probabilities: Tensor) -> Tensor:
        return log_probabilities.clamp(min=LOG_CLIP)
