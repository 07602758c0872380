"""The losses that can be audited by name, as `NAME` or `NAME:KEY=VALUE,KEY=VALUE`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from typing import Any

import sympy as sp

from labelnoise.auditing.arithmetic import Example, loss_from
from labelnoise.auditing.loss import Definition, Loss
from labelnoise.theory import robust_losses as robust
from labelnoise.theory.ndx import ByLabel, Terms, ndx_terms
from labelnoise.theory.probability import Array, as_numbers
from labelnoise.theory.proofs.ndx_calibration import certify
from labelnoise.theory.transition import is_singular

_LARGEST_PARAMETER, _LARGEST_DENOMINATOR = 100, 10_000


@dataclass(frozen=True)
class BuiltIn:
    """`define` takes the parameters by name. `defaults` are written as a user would write them."""

    define: Callable[..., Definition]
    defaults: Mapping[str, str] = field(default_factory=dict)


def _plain(formula: Callable[..., Any], binary: bool = False) -> Callable[..., Definition]:
    def define(**parameters: Fraction) -> Definition:
        def bound(x: Example) -> Any:
            return formula(x, **{name: x.math.number(each) for name, each in parameters.items()})

        return Definition(lambda T: loss_from(bound, len(T), not binary), is_binary=binary)

    return define


def _robust(formula: Callable[..., Any]) -> Callable[..., Definition]:
    return _plain(
        lambda x, **parameters: formula(
            robust.Prediction(x.log_p, x.total(lambda each: each.log_p), x.math.exp), **parameters
        )
    )


def _forward(T: Array) -> Loss:
    if not T.any(axis=0).all():
        raise ValueError("A column of T is all zeros, so forward has no loss for that label.")

    def formula(x: Example) -> Any:
        entries = zip(x.log_probabilities, T[:, x.label], strict=True)
        terms = [log_p + x.math.log(x.math.number(entry)) for log_p, entry in entries if entry]
        return -x.math.log_sum_exp(terms)

    return loss_from(formula, len(T), False)


def _backward(T: Array) -> Loss:
    if is_singular(T):
        raise ValueError("T is singular, but backward needs its inverse. Choose another noise.")
    inverse = sp.Matrix(T).inv()

    def formula(x: Example) -> Any:
        entries = zip(x.log_probabilities, inverse.row(x.label), strict=True)
        return -sum(log_p * x.math.number(entry) for log_p, entry in entries)

    return loss_from(formula, len(T), False)


def _correction(make: Callable[[Array], Loss]) -> Callable[[], Definition]:
    return partial(Definition, make, is_correction=True)


def _ndx_terms(x: Example, beta: Any) -> Terms:
    margins = x.margin, -x.margin
    output = ByLabel(*map(x.math.sigmoid, margins))
    base = ByLabel(*(x.math.softplus(-margin) for margin in margins))
    return ndx_terms(output, output, x.math.sigmoid(-beta * abs(x.margin)), base)


def _ndx(lam: Fraction, beta: Fraction) -> Definition:
    plain = _plain(lambda x, lam, beta: _ndx_terms(x, beta).regularized(lam), binary=True)
    definition = plain(lam=lam, beta=beta)
    certificate = partial(certify, sp.Rational(lam), int(beta)) if beta.denominator == 1 else None
    note = "ρ is differentiated through, as in the paper. NDXLoss detaches it by default."
    return replace(
        definition,
        make=lambda T: replace(definition.make(T), certificate=certificate, notes=(note,)),
    )


LOSSES: dict[str, BuiltIn] = {
    "cross-entropy": BuiltIn(_robust(robust.cross_entropy)),
    "mae": BuiltIn(_robust(robust.mae)),
    "gce": BuiltIn(_robust(robust.gce), {"q": "0.7"}),
    "sce": BuiltIn(_robust(robust.sce), {"alpha": "0.1", "beta": "1"}),
    "nce": BuiltIn(_robust(robust.normalized_cross_entropy)),
    "apl": BuiltIn(_robust(robust.apl), {"alpha": "1", "beta": "1"}),
    "focal": BuiltIn(_plain(lambda x, gamma: -((1 - x.p) ** gamma) * x.log_p), {"gamma": "2"}),
    "brier": BuiltIn(_plain(lambda x: 1 - 2 * x.p + x.total(lambda each: each.p**2))),
    "hinge": BuiltIn(_plain(lambda x: x.math.maximum(x.math.number(0), 1 - x.margin), True)),
    "logistic": BuiltIn(_plain(lambda x: x.math.softplus(-x.margin), True)),
    "forward": BuiltIn(_correction(_forward)),
    "backward": BuiltIn(_correction(_backward)),
    "ndx": BuiltIn(_ndx, {"lam": "1", "beta": "3"}),
    "ndx-quotient": BuiltIn(
        _plain(lambda x, beta: _ndx_terms(x, beta).quotient(), True), {"beta": "3"}
    ),
}


def built_in(name: str, settings: str) -> tuple[str, Definition]:
    """The name with every parameter written out, and the loss."""
    defaults, given = LOSSES[name].defaults, {}
    for setting in filter(str.strip, settings.split(",")):
        key, equals, value = (part.strip() for part in setting.rpartition("="))
        if not equals and len(defaults) == 1:
            (key,) = defaults
        if key not in defaults or key in given:
            fix = f"Write {_spelled(name, defaults)}" if defaults else "It has no parameters"
            raise ValueError(f"{name} cannot take {setting.strip()!r:.40}. {fix}.")
        given[key] = value
    texts = {**defaults, **given}
    values = {key: _parameter(f"{name}'s {key}", text) for key, text in texts.items()}
    return _spelled(name, texts), LOSSES[name].define(**values)


def _spelled(name: str, texts: Mapping[str, str]) -> str:
    return f"{name}:{','.join(f'{key}={text}' for key, text in texts.items())}".rstrip(":")


def _parameter(name: str, text: str) -> Fraction:
    value = as_numbers(text, name).item()
    if not 0 < value <= _LARGEST_PARAMETER or value.denominator > _LARGEST_DENOMINATOR:
        raise ValueError(
            f"{name} is {text}, but it must be above 0 and at most {_LARGEST_PARAMETER}, with "
            "four decimals at most."
        )
    return value
