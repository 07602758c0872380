"""Runs a torch function on a tensor of symbols, so that what it computes can be reasoned about.

The symbols stand for one example's logits. A Python branch on their values stops the trace.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
import torch
from torch import Tensor

from labelnoise.auditing.evidence.one_vs_all import OneVsAll, as_one_vs_all
from labelnoise.auditing.reading.forms import Form, p, probabilities
from labelnoise.auditing.reading.traced_operations import (
    COMPARISONS,
    COMPUTED,
    MOVES,
    OF_MASKS,
    SHIFT,
    Odds,
    Untraceable,
    each_of,
    exact,
)
from labelnoise.auditing.reading.watching import Calls, real_run
from labelnoise.core.arrays import Array

Function = Callable[[Tensor, Tensor], Any]


class SeesShift(Untraceable):
    """Adding one number to every logit may change the loss."""


class _Tracer:
    """`tidy` is applied to every result. One through which no gradient flows is frozen: its symbols
    are replaced by their `copies`."""

    def __init__(self, tidy: Callable[[Any], Any], copies: Mapping[Any, Any]) -> None:
        self.tidy, self.freeze = each_of(tidy), each_of(lambda x: x.xreplace(copies))


def trace(function: Function, classes: int) -> Form:
    """Its value. Whether its gradient is the derivative of that is for `follows_value` to say."""
    return _trace(function, classes, {})


def follows_value(function: Function, classes: int, one_vs_all: bool = False) -> bool:
    """Whether no term that is detached, however rarely, has any effect on the value's slope."""
    symbols = _odds(classes) if one_vs_all else (*probabilities(classes), SHIFT)
    copies = _copies(symbols)
    try:
        if one_vs_all:
            losses = tuple(
                _by_label(function, list(map(sp.log, symbols)), _Tracer(_strict, copies), True)
            )
        else:
            losses = _trace(function, classes, copies).by_label
    except Untraceable:
        return False
    # A step has no slope, whether or not what it compares was detached.
    flat = (loss.xreplace({x: sp.Dummy() for x in loss.atoms(sp.Heaviside)}) for loss in losses)
    slopes = (loss.diff(x) for loss in flat for x in loss.free_symbols & set(copies.values()))
    thawed = {copy: symbol for symbol, copy in copies.items()}
    return all(sp.expand(each.xreplace(thawed)) == 0 for each in slopes)


def _strict(value: Any) -> Any:
    return sp.sympify(value, strict=True)


def _copies(symbols: tuple[Any, ...]) -> dict[Any, Any]:
    return {each: type(each)(f"frozen {each}", **each.assumptions0) for each in symbols}


def _odds(classes: int) -> tuple[Any, ...]:
    return tuple(Odds(f"x{k}", positive=True) for k in range(classes))


def _trace(function: Function, classes: int, copies: Mapping[Any, Any]) -> Form:
    symbols = probabilities(classes)
    one = dict.fromkeys((sp.Add(*symbols), sp.Add(*symbols).xreplace(copies)), sp.S.One)
    tracer = _Tracer(cache(lambda x: sp.sympify(x, strict=True).xreplace(one)), copies)
    losses = []
    for loss in _by_label(
        function, [sp.log(each) + SHIFT for each in symbols], tracer, bool(copies)
    ):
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
    copies = _copies((*symbols, SHIFT))
    thawed, losses = {copy: symbol for symbol, copy in copies.items()}, []
    for loss in _trace(function, classes, copies).by_label:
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
    odds, tracer = _odds(classes), _Tracer(_strict, {})
    return as_one_vs_all(tuple(_by_label(function, list(map(sp.log, odds)), tracer)), odds)


def _by_label(
    function: Function, logits: list[Any], tracer: _Tracer, for_gradient: bool = False
) -> Any:
    for label in range(len(logits)):
        expected, has_own_backward = real_run(function, len(logits), label)
        if for_gradient and has_own_backward:
            raise Untraceable("it has a backward pass of its own")
        symbols, labels = _Symbols(np.array([logits]), tracer), torch.tensor([label])
        with torch.enable_grad(), Calls() as calls:
            loss = function(symbols, labels)
        if calls.names != expected or "__set__" in expected:
            raise Untraceable("it treats symbols and numbers differently")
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

    def __new__(cls, entries: Any, tracer: _Tracer, is_mask: bool = False) -> "_Symbols":
        entries = np.asarray(tracer.tidy(entries), dtype=object)
        if not torch.is_grad_enabled():
            entries = np.asarray(tracer.freeze(entries), dtype=object)
        tensor = Tensor._make_wrapper_subclass(
            cls, entries.shape, dtype=torch.bool if is_mask else torch.float64
        )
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
        changed = _apply(name, getattr(torch.ops.aten, name), args, kwargs).entries
        if not torch.is_grad_enabled():  # The value changes, and the gradient stays as it was.
            changed = changed + (target.entries - target.tracer.freeze(target.entries))
        target.entries = np.asarray(changed, dtype=object)
        return target


def _apply(name: str, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    tensors = args[0] if isinstance(args[0], list) else args
    tracer = next(each.tracer for each in tensors if isinstance(each, _Symbols))
    if name == "scatter" and not isinstance(args[3], Tensor):
        source = torch.full(args[2].shape, args[3], dtype=torch.float64)
        op, args = torch.scatter, (*args[:3], source)
    if kwargs.get("dtype") in (torch.float16, torch.bfloat16):
        raise Untraceable("it rounds a tensor to 16 bits")
    if name in MOVES:
        if kwargs.get("reduce") or (name == "index_put" and any(args[3:])):
            raise Untraceable(f"it accumulates with {name}")
        moved = _move(op, args, kwargs, tracer)
        if name == "detach":
            moved.entries = np.asarray(tracer.freeze(moved.entries), dtype=object)
        return moved
    if name.endswith("_like") or name.startswith("new_"):
        return op(torch.zeros(args[0].shape, dtype=args[0].dtype), *args[1:], **kwargs)
    if name not in COMPUTED:
        branches = name in ("_local_scalar_dense", "eq", "ne", "any", "all")
        raise Untraceable("it tests the value of a tensor" if branches else f"it uses {name}")
    kwargs.pop("dtype", None)
    of_masks = all(getattr(each, "dtype", None) == torch.bool for each in args[:2])
    if name in OF_MASKS and not of_masks:
        raise Untraceable(f"it uses {name} on numbers")
    name = "logical_or" if name == "add" and of_masks else name
    is_mask = name in COMPARISONS | OF_MASKS or (of_masks and name in ("mul", "maximum", "minimum"))
    values = [_entries(each) if isinstance(each, Tensor | float) else each for each in args]
    result = COMPUTED[name](*values, **kwargs)
    if isinstance(result, tuple):
        return tuple(_Symbols(each, tracer) for each in result)
    return _Symbols(result, tracer, is_mask)


def _move(op: Any, args: Any, kwargs: dict[str, Any], tracer: _Tracer) -> Any:
    """An operation that only rearranges is run on the entries' numbers, to see where each goes."""
    pool: list[Any] = []
    is_view = getattr(op, "is_view", False)
    moved_tensors = args[0] if isinstance(args[0], list) else args[:1]
    is_mask = all(kwargs.get("dtype", each.dtype) == torch.bool for each in moved_tensors)

    def numbered(value: Any) -> Any:
        if isinstance(value, list):
            return [numbered(each) for each in value]
        if not (
            isinstance(value, _Symbols) or (isinstance(value, Tensor) and value.is_floating_point())
        ):
            return value
        if isinstance(value, _Symbols):
            value.has_views |= is_view
        pool.extend(_entries(value).ravel())
        return torch.arange(len(pool) - value.numel(), len(pool)).double().reshape(value.shape)

    def looked_up(numbers: Tensor) -> Tensor:
        if not numbers.is_floating_point():
            raise Untraceable("it rounds a tensor to integers")
        moved = _Symbols(np.array(pool, dtype=object)[numbers.long().numpy()], tracer, is_mask)
        moved.has_views = is_view
        return moved

    result = op(*map(numbered, args), **kwargs)
    return looked_up(result) if isinstance(result, Tensor) else [looked_up(each) for each in result]


def _entries(value: Any) -> Array:
    if isinstance(value, _Symbols):
        return value.entries
    numbers = value.detach().double().numpy() if isinstance(value, Tensor) else value
    return np.asarray(each_of(exact)(numbers), dtype=object)
