"""Every method by name. Each loss is one, and each module here may add others."""

import re
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from labelnoise.core.names import parameters_of, split_name
from labelnoise.core.registries import gather
from labelnoise.methods.algorithms.spec import MethodSpec
from labelnoise.methods.algorithms.supervised import method_of
from labelnoise.theory.losses.lookup import UnknownLossError, find_loss
from labelnoise.theory.losses.registry import LOSSES

_ALGORITHMS: dict[str, MethodSpec] = gather(__package__, "METHODS", skipping=__name__)

METHODS = {name: method_of(loss) for name, loss in LOSSES.items()} | _ALGORITHMS


def find_method(method: Any) -> MethodSpec:
    """From a name with any parameters, as in elr:lam=5, or from anything that is a loss."""
    if isinstance(method, MethodSpec):
        return method
    text = method if isinstance(method, str) else ""
    name, written = split_name(text)
    if spec := _ALGORITHMS.get(name.lower()):
        return spec.with_parameters(parameters_of(name, written))
    try:
        spec = method_of(find_loss(method))
    except UnknownLossError:
        close = get_close_matches(name.lower(), METHODS, n=1)
        raise ValueError(
            f"Unknown method {text!r:.40}. {f'Did you mean {close[0]}? ' if close else ''}Give a "
            f"formula, file.py:name, or one of {', '.join(sorted(METHODS))}."
        ) from None
    if written and spec.loss:
        # With its parameters written out, a loss is taken as it stands.
        given = {name: float(value) for name, value in spec.loss.parameters.items()}
        return replace(spec, given=given, defaults=None)
    return spec


def split_names(text: str) -> list[str]:
    """Split a list at its commas, but not at those among parameters or inside brackets.

    >>> split_names("none, sce:alpha=1,beta=2, max(0, 1 - m), NDX (NN)")
    ['none', 'sce:alpha=1,beta=2', 'max(0, 1 - m)', 'NDX (NN)']
    """
    names: list[str] = []
    for part in text.split(","):
        if names and (re.match(r"\s*\w+\s*=", part) or names[-1].count("(") > names[-1].count(")")):
            names[-1] += f",{part}"
        else:
            names.append(part)
    return [name.strip() for name in names if name.strip()]
