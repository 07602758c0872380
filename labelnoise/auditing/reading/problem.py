"""What an audit works on: a loss in floats and in symbols, and the noise that it faces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, cached_property
from typing import Any

import numpy as np
import sympy as sp

from labelnoise.auditing.evidence.one_vs_all import OneVsAll
from labelnoise.auditing.reading.forms import Form, probabilities
from labelnoise.core.arrays import Array
from labelnoise.paper_checks.ndx.derivations.calibration import Certificate
from labelnoise.theory.prover.kernel.intervals import BITS, enclose, is_finite

Point = tuple[Fraction, ...]


@dataclass(frozen=True)
class SurrogateLoss:
    """A loss for one K and one T, in floats and in symbols.

    Attributes:
        run: Maps N x K logits and a label to N losses and their gradients, in the logits' dtype.
        losses: Maps N x K logits to the N x K losses of all the labels.
        form: None for a torch function that could not be traced as a function of the softmax.
        certificate: Decides calibration for a loss that has a proof of its own.
        follows_gradient: False if the gradient is not the derivative of the value.
        descended: In that case the loss whose derivative it is, if one was found.
        unclamped: The same function without its customary clamps, whose bounds are `clamps`.
        resolution: A smaller relative gap may come from rounded constants, and refutes nothing.
            A formula's constants are exact, so its resolution is 0.
    """

    classes: int
    run: Callable[[Array, int], tuple[Array, Array]]
    losses: Callable[[Array], Array]
    form: Form | None
    certificate: Callable[[], Certificate] | None = None
    one_vs_all: OneVsAll | None = None
    follows_gradient: bool = True
    descended: "SurrogateLoss | None" = None
    unclamped: "SurrogateLoss | None" = None
    clamps: tuple[float, ...] = ()
    resolution: float = 1e-6
    notes: tuple[str, ...] = ()
    _rows: dict[Point, Array] = field(default_factory=dict, init=False, compare=False)

    def table(self, points: Sequence[Point]) -> Array:
        """The loss of each label at each of these outputs, N x K in float64."""
        if new := [each for each in points if each not in self._rows]:
            losses = self.losses(np.log(np.array(new, dtype=float)))
            self._rows.update(zip(new, losses, strict=True))
        return np.array([self._rows[each] for each in points])

    def clearly_below(self, left: Any, right: Any) -> bool:
        """Whether one interval is below another, by more than the resolution."""
        if not (is_finite(left) and is_finite(right)):
            return False
        return bool((right - left - self.resolution * (abs(left) + abs(right))).a > 0)

    def seems_unlike(self, left: Array, right: Array) -> Array:
        """Where floats differ by enough that intervals may confirm it."""
        return ~np.isclose(left, right, rtol=max(self.resolution, 1e-14), atol=0)

    def risk(self, weights: Sequence[Any], point: Point, bits: int = BITS) -> Any:
        """An interval around a weighted sum of the labels' losses. Without a form, from float64."""
        if self.form:
            pairs = zip(map(sp.Rational, weights), self.form.by_label, strict=True)
            terms = [sp.Mul(*pair, evaluate=False) for pair in pairs if pair[0]]
            at = dict(zip(probabilities(self.classes), point, strict=True))
            return enclose(sp.Add(*terms, evaluate=False), at, bits)
        losses, sizes = self.table([point])[0], np.array(weights, dtype=float)
        # The function may round to float32 inside, so that is the error allowed for.
        value, error = float(sizes @ losses), 1e-5 * float(sizes @ (1 + abs(losses)))
        (unknown,) = probabilities(1)
        return enclose(unknown, {unknown: (value - error, value + error)})


@dataclass(frozen=True)
class NoisyProblem:
    """A loss under the exact noise T, and the loss on clean labels, where a correction gets I."""

    loss: SurrogateLoss
    clean: SurrogateLoss
    T: Array

    @property
    def classes(self) -> int:
        return len(self.T)

    @property
    def scope(self) -> str:
        return f"K = {self.classes}, this T"

    @cached_property
    def lead(self) -> Fraction | None:
        return lead_of(self.T)

    def with_each(
        self, change: Callable[[SurrogateLoss], SurrogateLoss | None]
    ) -> "NoisyProblem | None":
        """The problem for a variant of the loss, if there is one."""
        loss = change(self.loss)
        clean = loss if self.loss is self.clean else change(self.clean)
        return NoisyProblem(loss, clean, self.T) if loss and clean else None

    @cached_property
    def mean_form(self) -> Form | None:
        """For each clean class, the loss averaged over its noisy label."""
        form = self.loss.form
        return Form(tuple(form.risk(row) for row in self.T)) if form else None


def lead_of(T: Array) -> Fraction | None:
    """If T is symmetric, how far its diagonal is above its other entries."""
    lead = T[0, 0] - T[0, 1]
    return lead if (lead * identity(len(T)) + T[0, 1] == T).all() else None


@cache
def identity(classes: int) -> Array:
    unit = np.eye(classes, dtype=int).astype(object) * Fraction(1)
    unit.flags.writeable = False
    return unit
