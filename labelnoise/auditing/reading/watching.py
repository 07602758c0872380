"""What a trace cannot see of a torch function: its path through Python, and its backward pass."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode

from labelnoise.theory.losses.functions import Function

_HOOKS = ("register_hook", "register_post_accumulate_grad_hook")


class Calls(TorchFunctionMode):
    """Records the names of the torch functions that are called. Reading an attribute is none."""

    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []

    def __torch_function__(self, op: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.names += [op.__name__] * (op.__name__ != "__get__")
        return op(*args, **(kwargs or {}))


def real_run(function: Function, classes: int, label: int) -> tuple[list[str], bool]:
    """The calls that it makes on numbers, and whether it has a backward pass of its own."""
    logits = torch.linspace(0.3, -0.4, classes, dtype=torch.float64)[None].requires_grad_().clone()
    labels = torch.tensor([label])
    with torch.enable_grad(), Calls() as calls:
        loss = function(logits, labels)
    return calls.names, any(each in _HOOKS for each in calls.names) or _has_own_node(loss)


def _has_own_node(loss: Any) -> bool:
    seen, pending = set(), [loss.grad_fn if isinstance(loss, Tensor) else None]
    while pending:
        if (node := pending.pop()) is not None and node not in seen:
            seen.add(node)
            pending += [each for each, _ in node.next_functions]
    return any(isinstance(node, BackwardCFunction) for node in seen)
