"""The minimizers that have a closed form. q is a case's label frequencies.

Fractions give fractions, unless the form takes a root or an exponential.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
from scipy.special import expit

from labelnoise.core.arrays import Array
from labelnoise.theory.losses import registry
from labelnoise.theory.losses.risks import Risks
from labelnoise.theory.minimizers import Minimizers
from labelnoise.theory.probability import TIE_TOLERANCE, argmax, is_exact, maxima
from labelnoise.theory.transition import is_singular

_LARGEST_EXACT_POWER = 100


def closed_form(risks: Risks) -> Minimizers | None:
    """None unless one is known for every case."""
    formula = risks.loss.formula
    if formula in _LEAST_AT_THE_LABEL and _single_labels(risks).all():
        return _vertex(risks.frequencies)
    form = _FORMS.get(formula)
    return form(risks, **risks.loss.parameters) if form else None


def _single_labels(risks: Risks) -> Array:
    return (risks.frequencies > 0).sum(axis=1) == 1


def _in_proportion(weights: Array) -> Minimizers:
    outputs = weights / weights.sum(axis=1, keepdims=True)
    return Minimizers.of(outputs, tied=maxima(outputs).sum(axis=1) > 1)


def _vertex(scores: Array) -> Minimizers:
    """Full confidence in the class with the largest score."""
    outputs = argmax(scores)[:, None] == np.arange(scores.shape[1])
    one: Any = Fraction(1) if is_exact(scores) else 1.0
    return Minimizers.of(outputs * one, tied=maxima(scores).sum(axis=1) > 1)


def _proper(risks: Risks) -> Minimizers:
    return _in_proportion(risks.frequencies)


def _linear(risks: Risks) -> Minimizers:
    return _vertex(risks.frequencies)


def _gce(risks: Risks, q: Fraction) -> Minimizers:
    """Lagrange's condition gives the frequencies to the power 1 / (1 - q).

    From q = 1 on, the risk is concave, and so least at a vertex.
    """
    if q >= 1:
        return _linear(risks)
    power, relative = 1 / (1 - q), risks.frequencies / risks.frequencies.max(1, keepdims=True)
    if power.denominator == 1 and power <= _LARGEST_EXACT_POWER:
        return _in_proportion(relative**power.numerator)
    return _in_proportion(relative.astype(float) ** float(power))


def _label_smoothing(risks: Risks, r: Fraction) -> Minimizers | None:
    rate: Any = r if is_exact(risks.frequencies) else float(r)
    targets = (1 - rate) * risks.frequencies + rate / risks.classes
    return _in_proportion(targets) if (targets >= 0).all() else None


def _hinge(risks: Risks) -> Minimizers:
    """A margin of 1 for the likelier label. Any beyond it does as well if the other is unseen."""
    vertex = _linear(risks)
    return Minimizers.of(
        expit(2 * vertex.outputs.astype(float) - 1),
        open_class=vertex.tied,
        open_confidence=vertex.tied | _single_labels(risks),
    )


def _unmixed(risks: Risks) -> Array:
    """q T⁻¹, for each case."""
    inverses, single = registry.inverse_rows(risks.matrices, np.log), _single_labels(risks)
    weights = inverses[risks.groups, argmax(risks.frequencies)]
    for group in np.unique(risks.groups[~single]):
        cases = ~single & (risks.groups == group)
        weights[cases] = risks.frequencies[cases] @ inverses[group]
    if not is_exact(weights):
        return weights
    return np.asarray(np.frompyfunc(Fraction, 1, 1)(weights))


def _forward(risks: Risks) -> Minimizers | None:
    """One label leads to its k*. Otherwise p T = q, if a distribution p solves that."""
    if _single_labels(risks).all():
        return _vertex(risks.matrices[risks.groups, :, argmax(risks.frequencies)])
    if is_singular(risks.matrices).any():
        unsettled = np.ones(len(risks), bool)
        return Minimizers.of(risks.frequencies, open_class=unsettled, open_confidence=unsettled)
    weights = _unmixed(risks)
    return _in_proportion(weights * (weights > 0)) if (weights >= -TIE_TOLERANCE).all() else None


def _backward(risks: Risks) -> Minimizers:
    """The risk is a cross-entropy with the weights q T⁻¹.

    A class of negative weight sinks below the clip, where it costs the others nothing. A positive
    weight as small as the clip is taken as if there were none.
    """
    weights = _unmixed(risks)
    return _in_proportion(weights * (weights > 0))


_FORMS: dict[Any, Callable[..., Minimizers | None]] = {
    registry.cross_entropy: _proper,
    registry.logistic: _proper,
    registry.brier: _proper,
    registry.mae: _linear,
    registry.gce: _gce,
    registry.label_smoothing: _label_smoothing,
    registry.hinge: _hinge,
    registry.forward: _forward,
    registry.backward: _backward,
}

# Each has a term that falls as the label's p rises, and no term that is less anywhere else.
_LEAST_AT_THE_LABEL = (
    registry.gce,
    registry.sce,
    registry.nce_rce,
    registry.agce,
    registry.nce_agce,
    registry.anl_ce,
    registry.jensen_shannon,
    registry.focal,
)
