"""Forward passes under torch.compile, which fall back to plain ones rather than stop a run."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn


class NotCompiledWarning(UserWarning):
    """Compilation was asked for, and the network trains without it."""


class Compiler:
    """Runs one trainer's networks. `compiled` says whether every pass so far was compiled."""

    def __init__(self, enabled: bool, cuda_graphs: bool) -> None:
        self.compiled = False
        self._enabled, self._mode = enabled, "reduce-overhead" if cuda_graphs else None
        self._forward: Callable[[nn.Module, Tensor], tuple[bool, Tensor]] | None = None

    def __call__(self, network: nn.Module, inputs: Tensor) -> Tensor:
        if not self._enabled:
            return network(inputs)
        try:
            self.compiled, logits = self._try_compiled(network, inputs)
        except (
            Exception
        ) as error:  # Without Triton or a C compiler, its type depends on the system.
            reason = f"{type(error).__name__}: {error}".splitlines()[0]
        else:
            if not self.compiled:
                self._give_up("it is switched off, or has reached its limit of input shapes")
            return logits
        logits = network(inputs)  # If the fault is the network's own, this raises it.
        self._give_up(reason)
        return logits

    def begin_step(self) -> None:
        """Let a CUDA graph overwrite the outputs of the step before."""
        if self._enabled:
            torch.compiler.cudagraph_mark_step_begin()

    def _try_compiled(self, network: nn.Module, inputs: Tensor) -> tuple[bool, Tensor]:
        from torch._functorch import config

        if self._forward is None:
            # A process may compile a function for only 8 shapes or models, and keeps the CUDA
            # graphs of each. So a run starts afresh, and finds earlier kernels cached on disk.
            torch.compiler.reset()
            self._forward = torch.compile(_forward, mode=self._mode, dynamic=False)
        # Compiled any later, the backward pass would fail where nothing can take its place.
        with config.patch(force_non_lazy_backward_lowering=True):
            return self._forward(network, inputs)

    def _give_up(self, reason: str) -> None:
        self._enabled = self.compiled = False
        warnings.warn(
            f"torch.compile did not work ({reason:.200}), so training goes on without it. It needs "
            "a C++ compiler on a CPU, and Triton and a C compiler on a GPU. To skip it, use "
            "--no-compile, or compile=False in Python.",
            NotCompiledWarning,
            stacklevel=1,
        )


def _forward(network: nn.Module, inputs: Tensor) -> tuple[bool, Tensor]:
    """Where torch declines to compile this, it runs as it stands, and so returns False."""
    return torch.compiler.is_compiling(), network(inputs)
