"""Runs a torch function on a tensor of symbols, so that what it computes can be reasoned about.

The symbols stand for one example's logits. A Python branch on their values stops the trace.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
import torch
from torch import Tensor

from labelnoise.auditing.forms import Form, p, probabilities
from labelnoise.auditing.one_vs_all import OneVsAll, as_one_vs_all
from labelnoise.auditing.traced_operations import (
    COMPUTED,
    MOVES,
    SHIFT,
    Odds,
    Untraceable,
    each_of,
    exact,
)
from labelnoise.core.arrays import Array

Function = Callable[[Tensor, Tensor], Any]


class SeesShift(Untraceable):
    """Adding one number to every logit may change the loss."""


@dataclass(frozen=True)
class _Tracer:
    """`tidy` is applied to every result, and `freeze` to one through which no gradient flows."""

    tidy: Callable[[Any], Any]
    freeze: Callable[[Any], Any] = lambda entries: entries


def trace(function: Function, classes: int, frozen: Mapping[Any, Any] | None = None) -> Form:
    """`frozen` gives the symbol that stands for each probability in a detached term."""
    symbols = probabilities(classes)
    one = {sp.Add(*symbols): sp.S.One}
    tracer = _Tracer(
        each_of(cache(lambda x: sp.sympify(x, strict=True).xreplace(one))),
        each_of(lambda x: x.xreplace(frozen or {})),
    )
    losses = []
    for loss in _by_label(function, [sp.log(each) + SHIFT for each in symbols], tracer):
        if loss.has(SHIFT):
            loss = loss.replace(lambda node: isinstance(node, sp.Max | sp.Min), _shift_taken_out)
        if loss.has(SHIFT):
            loss = sp.expand_log(sp.factor_terms(sp.expand(loss))).xreplace(one)
        if loss.has(SHIFT):
            raise SeesShift("it may depend on the logits beyond their softmax")
        losses.append(loss)
    return Form(tuple(losses))


def trace_descended(function: Function, classes: int) -> Form | None:
    """The loss whose derivative is the gradient that torch takes, if it is a sum of powers of p."""
    symbols = probabilities(classes)
    copies = dict(zip(symbols, sp.symbols(f"d:{classes}", positive=True), strict=True))
    thawed, losses = {copy: symbol for symbol, copy in copies.items()}, []
    for loss in trace(function, classes, copies).by_label:
        integral = sp.S.Zero
        for symbol in loss.free_symbols & set(symbols):
            slope = sp.expand(loss.diff(symbol).xreplace(thawed).xreplace({symbol: p}))
            for term in sp.Add.make_args(slope):
                size, power = term.as_coeff_exponent(p)
                if not (size.is_number and power.is_number):
                    return None
                integral += size * (
                    sp.log(symbol) if power == -1 else symbol ** (power + 1) / (power + 1)
                )
        losses.append(integral)
    return Form(tuple(losses))


def trace_one_vs_all(function: Function, classes: int) -> OneVsAll | None:
    odds = tuple(Odds(f"x{k}", positive=True) for k in range(classes))
    tracer = _Tracer(each_of(lambda x: sp.sympify(x, strict=True)))
    return as_one_vs_all(tuple(_by_label(function, list(map(sp.log, odds)), tracer)), odds)


def _by_label(function: Function, logits: list[Any], tracer: _Tracer) -> Any:
    for label in range(len(logits)):
        with torch.enable_grad():
            loss = function(_Symbols(np.array([logits]), tracer), torch.tensor([label]))
        yield _entries(loss).item()


def _shift_taken_out(node: Any) -> Any:
    """max(a + s, b + s) is max(a, b) + s."""
    terms = [sp.expand_mul(each) for each in node.args]
    shift = terms[0].coeff(SHIFT) * SHIFT
    return node.func(*(each - shift for each in terms)) + shift


class _Symbols(Tensor):
    """A tensor without storage, whose entries are sympy expressions."""

    entries: Array
    tracer: _Tracer
    has_views: bool
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    def __new__(cls, entries: Any, tracer: _Tracer) -> "_Symbols":
        entries = np.asarray(tracer.tidy(entries), dtype=object)
        if not torch.is_grad_enabled():
            entries = np.asarray(tracer.freeze(entries), dtype=object)
        tensor = Tensor._make_wrapper_subclass(cls, entries.shape, dtype=torch.float64)
        tensor.entries, tensor.tracer, tensor.has_views = entries, tracer, False
        return tensor

    @classmethod
    def __torch_dispatch__(cls, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        name, kwargs = op.overloadpacket.__name__, kwargs or {}
        if not name.endswith("_"):
            return _apply(name, op, args, kwargs)
        target, name = args[0], name[:-1]
        known = name in COMPUTED or name in ("index_put", "scatter")
        if not isinstance(target, _Symbols) or target.has_views or not known:
            raise Untraceable(f"it changes a tensor in place, with {name}_")
        target.entries = _apply(name, getattr(torch.ops.aten, name), args, kwargs).entries
        return target


def _apply(name: str, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    tensors = args[0] if isinstance(args[0], list) else args
    tracer = next(each.tracer for each in tensors if isinstance(each, _Symbols))
    if name == "scatter" and not isinstance(args[3], Tensor):
        source = torch.full(args[2].shape, args[3], dtype=torch.float64)
        op, args = torch.scatter, (*args[:3], source)
    if name in MOVES:
        if kwargs.get("reduce") or (name == "index_put" and any(args[3:])):
            raise Untraceable(f"it accumulates with {name}")
        moved = _move(op, args, kwargs, tracer)
        if name == "detach":
            moved.entries = np.asarray(tracer.freeze(moved.entries), dtype=object)
        return moved
    if name.endswith("_like") or name.startswith("new_"):
        return op(torch.zeros(args[0].shape, dtype=torch.float64), *args[1:], **kwargs)
    if name not in COMPUTED:
        branches = name in ("_local_scalar_dense", "eq", "ne", "any", "all")
        raise Untraceable("it tests the value of a tensor" if branches else f"it uses {name}")
    kwargs.pop("dtype", None)
    values = [_entries(each) if isinstance(each, Tensor | float) else each for each in args]
    result = COMPUTED[name](*values, **kwargs)
    if isinstance(result, tuple):
        return tuple(_Symbols(each, tracer) for each in result)
    return _Symbols(result, tracer)


def _move(op: Any, args: Any, kwargs: dict[str, Any], tracer: _Tracer) -> Any:
    """An operation that only rearranges is run on the entries' numbers, to see where each goes."""
    pool: list[Any] = []
    is_view = getattr(op, "is_view", False)

    def numbered(value: Any) -> Any:
        if isinstance(value, list):
            return [numbered(each) for each in value]
        if not (isinstance(value, Tensor) and value.is_floating_point()):
            return value
        if isinstance(value, _Symbols):
            value.has_views |= is_view
        pool.extend(_entries(value).ravel())
        return torch.arange(len(pool) - value.numel(), len(pool)).double().reshape(value.shape)

    def looked_up(numbers: Tensor) -> Tensor:
        if not numbers.is_floating_point():
            raise Untraceable("it rounds a tensor to integers")
        moved = _Symbols(np.array(pool, dtype=object)[numbers.long().numpy()], tracer)
        moved.has_views = is_view
        return moved

    result = op(*map(numbered, args), **kwargs)
    return looked_up(result) if isinstance(result, Tensor) else [looked_up(each) for each in result]


def _entries(value: Any) -> Array:
    if isinstance(value, _Symbols):
        return value.entries
    numbers = value.detach().double().numpy() if isinstance(value, Tensor) else value
    return np.asarray(each_of(exact)(numbers), dtype=object)
