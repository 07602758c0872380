"""Forward passes under torch.compile, which fall back to plain ones rather than stop a run."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn

from labelnoise.methods.training.devices import Backend

# Fused kernels round to bfloat16 less often, which moves the logits by about a hundredth.
_SCORING_TOLERANCE = 0.1
_ANY_NUMBER_OF_SHAPES = {"recompile_limit": 10**6, "accumulated_recompile_limit": 10**6}


class NotCompiledWarning(UserWarning):
    """Compilation was asked for, and the network trains without it."""


class Compiler:
    """Runs one trainer's networks. `compiled` says whether all that was to be compiled was."""

    def __init__(self, backend: Backend) -> None:
        self.compiled = False
        self._enabled, self._replayed = backend.compile, backend.replay
        # Where whole steps cannot be recorded, torch at least records the network's passes.
        self._own_graphs = backend.device.type == "cuda" and not backend.replay
        self._largest_batch, self._scoring_checked = 0, False
        self._forward: Callable[[nn.Module, Tensor], tuple[bool, Tensor]] | None = None

    def train(self, network: nn.Module, inputs: Tensor) -> Tensor:
        """An epoch's short last batch stays plain, since each shape is compiled anew."""
        self._largest_batch = max(self._largest_batch, len(inputs))
        return self._run(network, inputs) if len(inputs) == self._largest_batch else network(inputs)

    def infer(self, network: nn.Module, inputs: Tensor) -> Tensor:
        """Compiled only where steps are replayed, since torch's own graphs overwrite outputs.

        The first such pass in evaluation mode is compared with a plain one.
        """
        if not (self._replayed and self._enabled):
            return network(inputs)
        logits = self._run(network, inputs)
        if self._scoring_checked or network.training:
            return logits
        self._scoring_checked, plain = True, network(inputs)
        if (logits - plain).float().norm() > _SCORING_TOLERANCE * plain.float().norm():
            self._give_up("its outputs differ from the plain network's")
        return plain

    def begin_step(self) -> None:
        """Let a CUDA graph overwrite the outputs of the step before."""
        if self._enabled and self._own_graphs:
            torch.compiler.cudagraph_mark_step_begin()

    def _run(self, network: nn.Module, inputs: Tensor) -> Tensor:
        if not self._enabled:
            return network(inputs)
        try:
            self.compiled, logits = self._try_compiled(network, inputs)
        # Without Triton or a C compiler, the error's type depends on the system.
        except Exception as error:
            reason = f"{type(error).__name__}: {error}".splitlines()[0]
        else:
            if not self.compiled:
                self._give_up("it is switched off, or has reached its limit of input shapes")
            return logits
        logits = network(inputs)  # If the fault is the network's own, this raises it.
        self._give_up(reason)
        return logits

    def _try_compiled(self, network: nn.Module, inputs: Tensor) -> tuple[bool, Tensor]:
        from torch._dynamo import config as tracing
        from torch._functorch import config as lowering

        if self._forward is None:
            # Replayed runs have built-in networks, and reuse what earlier ones compiled. Any other
            # starts afresh, to free their CUDA graphs and have all of torch's 8 shapes to itself.
            if not self._replayed:
                torch.compiler.reset()
            mode = "reduce-overhead" if self._own_graphs else None
            self._forward = torch.compile(_forward, mode=mode, dynamic=False)
        with (
            tracing.patch(_ANY_NUMBER_OF_SHAPES if self._replayed else {}),
            # Compiled any later, the backward pass would fail where nothing can take its place.
            lowering.patch(force_non_lazy_backward_lowering=True),
        ):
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
