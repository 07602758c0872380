"""Runs a torch function on a tensor of symbols, so that what it computes can be reasoned about.

The symbols stand for one example's logits. Any branch on their values stops the trace.
"""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp
import torch
from torch import Tensor

from labelnoise.auditing.arithmetic import SYMBOLS
from labelnoise.auditing.forms import Form, probabilities
from labelnoise.theory.probability import Array
from labelnoise.theory.proofs.intervals import enclose

_SHIFT = sp.Symbol("s", real=True)


class Untraceable(Exception):
    """The message says what the function did that symbols cannot follow."""


def trace(function: Callable[[Tensor, Tensor], Any], classes: int) -> Form:
    """Any logits are log p plus a shift, and the loss must not depend on the shift."""
    symbols, losses = probabilities(classes), []
    for label in range(classes):
        logits = _Symbols(np.array([[sp.log(each) + _SHIFT for each in symbols]]), classes)
        (loss,) = _entries(function(logits, torch.tensor([label]))).ravel()
        if loss.has(_SHIFT):
            loss = sp.expand_log(sp.factor_terms(sp.expand(loss))).xreplace({sum(symbols): 1})
        if loss.has(_SHIFT):
            raise Untraceable("it may depend on the logits beyond their softmax")
        losses.append(loss)
    return Form(tuple(losses))


class _Symbols(Tensor):
    """A tensor without storage, whose entries are sympy expressions."""

    entries: Array
    classes: int
    has_views: bool
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    def __new__(cls, entries: Any, classes: int) -> "_Symbols":
        whole = sum(probabilities(classes))
        entries = np.asarray(
            _each(lambda x: sp.sympify(x, strict=True).xreplace({whole: sp.S.One}))(entries),
            dtype=object,
        )
        tensor = Tensor._make_wrapper_subclass(cls, entries.shape, dtype=torch.float64)
        tensor.entries, tensor.classes, tensor.has_views = entries, classes, False
        return tensor

    @classmethod
    def __torch_dispatch__(cls, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        name, kwargs = op.overloadpacket.__name__, kwargs or {}
        if not name.endswith("_"):
            return _apply(name, op, args, kwargs)
        target = args[0]
        if not isinstance(target, _Symbols) or target.has_views or name[:-1] not in _COMPUTED:
            raise Untraceable(f"it changes a tensor in place, with {name}")
        target.entries = _apply(name[:-1], op, args, kwargs).entries
        return target


def _apply(name: str, op: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    tensors = args[0] if isinstance(args[0], list) else args
    classes = next(each.classes for each in tensors if isinstance(each, _Symbols))
    if name in _MOVES:
        return _move(op, args, kwargs, classes)
    if name.endswith("_like") or name.startswith("new_"):
        return op(torch.zeros(args[0].shape, dtype=torch.float64), *args[1:], **kwargs)
    if name not in _COMPUTED:
        branches = name in ("_local_scalar_dense", "gt", "ge", "lt", "le", "eq", "ne")
        raise Untraceable("it tests the value of a tensor" if branches else f"it uses {name}")
    kwargs.pop("dtype", None)
    values = [_entries(each) if isinstance(each, Tensor | float) else each for each in args]
    result = _COMPUTED[name](*values, **kwargs)
    if isinstance(result, tuple):
        return tuple(_Symbols(each, classes) for each in result)
    return _Symbols(result, classes)


def _move(op: Any, args: Any, kwargs: dict[str, Any], classes: int) -> Any:
    """An operation that only rearranges is run on the entries' numbers, to see where each goes."""
    pool: list[Any] = []

    def numbered(value: Any) -> Any:
        if isinstance(value, list):
            return [numbered(each) for each in value]
        if not (isinstance(value, Tensor) and value.is_floating_point()):
            return value
        if isinstance(value, _Symbols):
            value.has_views |= op.is_view
        pool.extend(_entries(value).ravel())
        return torch.arange(len(pool) - value.numel(), len(pool)).double().reshape(value.shape)

    def looked_up(numbers: Tensor) -> Tensor:
        if not numbers.is_floating_point():
            raise Untraceable("it rounds a tensor to integers")
        moved = _Symbols(np.array(pool, dtype=object)[numbers.long().numpy()], classes)
        moved.has_views = op.is_view
        return moved

    result = op(*map(numbered, args), **kwargs)
    return looked_up(result) if isinstance(result, Tensor) else [looked_up(each) for each in result]


def _entries(value: Any) -> Array:
    if isinstance(value, _Symbols):
        return value.entries
    numbers = value.detach().double().numpy() if isinstance(value, Tensor) else value
    return np.asarray(_each(_exact)(numbers), dtype=object)


def _exact(number: float) -> Any:
    """The short fraction, or the logarithm of one, that was rounded to this float."""
    if not math.isfinite(number):
        return sp.Float(number)
    single = np.float32(number) if abs(number) < 1e38 else None
    short = Fraction(str(single if single is not None and float(single) == number else number))
    if len(str(short.numerator).rstrip("0")) <= 5:
        return sp.Rational(short)
    error = 2e-7 if short != Fraction(str(number)) else 1e-14
    if math.isclose(simple := Fraction(number).limit_denominator(500), number, rel_tol=error):
        return sp.Rational(simple)
    base = Fraction(math.exp(min(number, 10))).limit_denominator(500)
    if base and math.isclose(math.log(base), number, rel_tol=error):
        return sp.log(sp.Rational(base))
    return sp.Rational(short)


def _each(function: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*arrays: Any) -> Any:
        with np.errstate(all="ignore"):
            return np.frompyfunc(function, len(arrays), 1)(*arrays)

    return apply


def _extreme(pick: Any, first: Any, second: Any) -> Any:
    """A clamp that can never bind, such as p ≤ 1, is dropped."""
    difference = sp.sympify(first - second, strict=True)
    box = dict.fromkeys(difference.free_symbols, (0, 1)) | {_SHIFT: (-math.inf, math.inf)}
    gap = enclose(difference, box)
    if gap.a >= 0 or gap.b <= 0:
        return first if (gap.a >= 0) == (pick is sp.Max) else second
    return pick(first, second)


def _absolute(x: Any) -> Any:
    larger = _extreme(sp.Max, x, -x)
    return abs(x) if isinstance(larger, sp.Max) else larger


_maximum = _each(lambda a, b: _extreme(sp.Max, a, b))
_minimum = _each(lambda a, b: _extreme(sp.Min, a, b))
_exp = _each(lambda x: sp.expand_power_exp(sp.exp(sp.expand_mul(x))))
_log = _each(SYMBOLS.log)
_softplus = _each(SYMBOLS.softplus)


def _clamp(x: Array, low: Any = None, high: Any = None) -> Array:
    x = x if high is None else _minimum(x, high)
    if low is not None and high is not None and np.any(low > high):
        raise Untraceable("it clamps to an empty range")
    return x if low is None else _maximum(x, low)


def _sum(x: Array, dim: Any = None, keepdim: bool = False) -> Array:
    return x.sum(axis=tuple(np.atleast_1d(dim)) if dim or dim == 0 else None, keepdims=keepdim)


def _mean(x: Array, dim: Any = None, keepdim: bool = False) -> Array:
    totals = _sum(x, dim, keepdim)
    return totals * sp.Rational(np.size(totals), x.size)


def _largest(x: Array, dim: Any = None, keepdim: bool = False) -> Array:
    axes = tuple(dim or range(x.ndim))
    return np.frompyfunc(sp.Max, 2, 1, identity=-sp.oo).reduce(x, axes, keepdims=keepdim)


def _max(x: Array, dim: int | None = None, keepdim: bool = False) -> Any:
    """The indices are unknown, so they are NaN, and spoil a trace that uses them."""
    if dim is None:
        return _largest(x)
    values = _largest(x, [dim], keepdim)
    return values, np.full(np.shape(values), sp.nan)


def _log_sum_exp(x: Array, dim: Any, keepdim: bool = False) -> Array:
    return _log(_each(sp.factor_terms)(_sum(_exp(x), dim, keepdim)))


def _log_softmax(x: Array, dim: int, _: bool = False) -> Array:
    return _each(sp.expand_mul)(x - _log_sum_exp(x, dim, True))


def _reduced(losses: Array, reduction: int = 1) -> Array:
    return (losses, _mean(losses), _sum(losses))[reduction]


def _nll_loss(x: Array, labels: Array, weights: Any, reduction: int, _: int) -> tuple[Any, Any]:
    if x.ndim != 2 or len(x) != 1:
        raise Untraceable("it calls nll_loss on another shape than the logits'")
    label = int(labels[0])
    weight = sp.S.One if weights is None else weights[label]
    return _reduced(-x[:, label] * (1 if reduction == 1 else weight), reduction), weight


_MOVES = {
    *("view", "_unsafe_view", "expand", "squeeze", "unsqueeze", "t", "transpose", "permute"),
    *("select", "slice", "gather", "index", "index_select", "masked_select", "diagonal", "where"),
    *("cat", "stack", "split", "unbind", "flip", "repeat", "clone", "detach", "alias", "_to_copy"),
}
_COMPUTED: dict[str, Callable[..., Any]] = {
    "add": lambda a, b, alpha=1: a + _exact(alpha) * b,
    "sub": lambda a, b, alpha=1: a - _exact(alpha) * b,
    "rsub": lambda a, b, alpha=1: b - _exact(alpha) * a,
    "mul": operator.mul,
    "div": operator.truediv,
    "pow": operator.pow,
    "neg": operator.neg,
    "abs": _each(_absolute),
    "reciprocal": lambda x: 1 / x,
    "sqrt": _each(sp.sqrt),
    "exp": _exp,
    "expm1": lambda x: _exp(x) - 1,
    "log": _log,
    "log1p": lambda x: _log(1 + x),
    "tanh": _each(sp.tanh),
    "sigmoid": _each(SYMBOLS.sigmoid),
    "softplus": lambda x, beta=1, _=None: _softplus(beta * x) / beta,
    "log_sigmoid_forward": lambda x: (-_softplus(-x), x),
    "relu": lambda x: _maximum(x, sp.S.Zero),
    "clamp": _clamp,
    "clamp_min": _maximum,
    "clamp_max": _minimum,
    "maximum": _maximum,
    "minimum": _minimum,
    "amax": _largest,
    "max": _max,
    "masked_fill": lambda x, mask, value: np.where(mask.astype(bool), value, x),
    "sum": _sum,
    "mean": _mean,
    "mm": np.dot,
    "mv": np.dot,
    "dot": np.dot,
    "logsumexp": _log_sum_exp,
    "_log_softmax": _log_softmax,
    "_softmax": lambda *arguments: _exp(_log_softmax(*arguments)),
    "nll_loss_forward": _nll_loss,
    "mse_loss": lambda a, b, reduction=1: _reduced((a - b) ** 2, reduction),
}
