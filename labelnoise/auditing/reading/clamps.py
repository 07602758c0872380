"""A torch function without the clamps that only guard against log(0)."""

from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

from labelnoise.theory.losses.functions import Function

_TINY = 1e-3
_BOUNDS = {
    "clamp": ("min", "max"),
    "clip": ("min", "max"),
    "clamp_min": ("min",),
    "clamp_max": ("max",),
}


class Unclamped(TorchFunctionMode):
    """Leaves out each clamp within 0.001 of 0 or 1 on the model's output, and records its bound.

    A clamp on a constant, such as the one-hot label in the reverse cross-entropy, stays.
    """

    def __init__(self, function: Function) -> None:
        super().__init__()
        self.function, self.dropped = function, set[float]()

    def __call__(self, logits: Tensor, labels: Tensor) -> Any:
        with self:
            return self.function(logits, labels)

    def __torch_function__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, names = kwargs or {}, _BOUNDS.get(op.__name__.removesuffix("_"))
        # A subclass of Tensor is one of symbols.
        if not (names and args and (args[0].requires_grad or type(args[0]) is not Tensor)):
            return op(*args, **kwargs)
        kept = {}
        for name, bound in (dict(zip(names, args[1:], strict=False)) | kwargs).items():
            if isinstance(bound, float) and 0 < (bound if name == "min" else 1 - bound) <= _TINY:
                self.dropped.add(bound)
            elif bound is not None:
                kept[name] = bound
        return op(args[0], **kept) if kept else args[0]
