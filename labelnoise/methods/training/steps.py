"""A training step as data, so that a GPU can record one and replay it for the next."""

import gc
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Protocol

import torch
from torch import Tensor

# A stale batch is only noticed from the second replay on, and the third recording is the first
# that reuses the memory of one that was freed.
_CHECKED_REPLAYS = 2
_CHECKED_RECORDINGS = 3
# The same kernels differ only in the order of their sums. A stale batch is out by about 1.
_TOLERANCE = 0.05


class NotReplayedWarning(UserWarning):
    """Steps were to be replayed from a CUDA graph, and are taken one operation at a time."""


class Step:
    """A batch's loss, which is `loss(trainer, *arguments)`.

    Whatever varies within an epoch must be among the arguments, as a tensor or a float.
    """

    def __init__(self, loss: Callable[..., Tensor], *arguments: Any) -> None:
        self.loss, self.arguments = loss, arguments

    @property
    def kind(self) -> Hashable:
        """Steps of one kind launch the same kernels."""
        return self.loss, *map(_without_its_value, self.arguments)


def _without_its_value(argument: Any) -> Hashable:
    if isinstance(argument, Tensor):
        return argument.shape, argument.dtype
    return float if isinstance(argument, float) else argument


class Learner(Protocol):
    def take(self, step: Step) -> Tensor:
        """Update the weights, and return the loss."""

    def changing_tensors(self) -> Mapping[str, Sequence[Tensor]]:
        """Everything that a step may write to, in groups of like scale."""


class CudaGraphs:
    """Records one graph after another in the same memory. Only the latest may be replayed."""

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.Stream(device)
        # A pool lasts only as long as one of its graphs does.
        self._first: torch.cuda.CUDAGraph | None = None

    def record(self, work: Callable[[], Tensor]) -> tuple[Callable[[], None], Tensor]:
        """The function that does `work`, and the tensor that then holds its result."""
        graph, collecting = torch.cuda.CUDAGraph(), gc.isenabled()
        gc.disable()  # Freeing another graph would spoil the recording.
        # torch.cuda.graph() would first wait for the whole GPU, which other runs may be using.
        try:
            with torch.cuda.stream(self._stream):
                graph.capture_begin(self._first.pool() if self._first else None, "thread_local")
                try:
                    result = work()
                finally:
                    graph.capture_end()
        finally:
            if collecting:
                gc.enable()
        self._first = self._first or graph
        return graph.replay, result


class _Recording:
    def __init__(self, step: Step, learner: Learner, graphs: CudaGraphs, device: torch.device):
        self.replays = 0
        self._slots = [_slot(argument, device) for argument in step.arguments]
        on_slots = Step(step.loss, *self._slots)
        self._replay, self._loss = graphs.record(lambda: learner.take(on_slots))

    def take(self, step: Step) -> Tensor:
        for slot, argument in zip(self._slots, step.arguments, strict=True):
            if isinstance(argument, Tensor):
                slot.copy_(argument)
            elif isinstance(argument, float):
                slot.fill_(argument)
        self._replay()
        self.replays += 1
        return self._loss


def _slot(argument: Any, device: torch.device) -> Any:
    if isinstance(argument, Tensor):
        return argument.clone()
    return torch.full((), argument, device=device) if isinstance(argument, float) else argument


class Replayer:
    """Takes the first step of a kind plainly, records the second, and replays that for the rest.

    Each epoch records anew. So the learning rate, and whatever else a method changes between
    epochs, can stay plain Python. Each kind's first recordings are compared with plain steps.
    `replayed` says whether there were any, and all of those agreed.
    """

    def __init__(self, enabled: bool, device: torch.device) -> None:
        self.replayed = False
        self._device, self._graphs = device, CudaGraphs(device) if enabled else None
        self._recordings: Counter[Hashable] = Counter()
        self.begin_epoch()

    def begin_epoch(self) -> None:
        self._previous: Hashable = None
        self._recording: _Recording | None = None

    def take(self, step: Step, learner: Learner) -> Tensor:
        """The step's loss, which the next step may overwrite."""
        if self._graphs is None:
            return learner.take(step)
        if (kind := step.kind) != self._previous:
            self._previous, self._recording = kind, None
            return learner.take(step)
        if self._recording is None:
            try:
                self._recording = _Recording(step, learner, self._graphs, self._device)
            except RuntimeError as error:
                self._give_up(f"could not be recorded ({str(error).splitlines()[0]:.200})")
                return learner.take(step)
            self._recordings[kind] += 1
        trusted = self._recordings[kind] > _CHECKED_RECORDINGS
        if trusted or self._recording.replays >= _CHECKED_REPLAYS:
            return self._recording.take(step)
        loss, errors = _take_both_ways(step, learner, self._recording)
        self.replayed = True
        if wrong := [name for name, error in errors.items() if error > _TOLERANCE]:
            self._give_up(f"differs from a plain one, by {errors[wrong[0]]:.0%} in its {wrong[0]}")
        return loss

    def _give_up(self, reason: str) -> None:
        self.replayed, self._graphs, self._recording = False, None, None
        warnings.warn(
            f"A step as a CUDA graph {reason}, so training goes on with plain steps. They are "
            "slower, and no result is affected.",
            NotReplayedWarning,
            stacklevel=1,
        )


def _take_both_ways(
    step: Step, learner: Learner, recording: _Recording
) -> tuple[Tensor, dict[str, float]]:
    """The plain step's loss, and a replay's relative errors. Only the plain step is kept."""
    groups = learner.changing_tensors()
    before = {name: [each.detach().clone() for each in group] for name, group in groups.items()}

    def changes(loss: Tensor) -> dict[str, Tensor]:
        return {"loss": _as_vector([loss])} | {
            name: _as_vector(group) - _as_vector(before[name])
            for name, group in groups.items()
            if group
        }

    replayed = changes(recording.take(step))
    with torch.no_grad():
        for name, group in groups.items():
            for tensor, earlier in zip(group, before[name], strict=True):
                tensor.copy_(earlier)
    loss = learner.take(step)
    return loss, {name: _error(replayed[name], plain) for name, plain in changes(loss).items()}


def _as_vector(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([each.detach().flatten().double() for each in tensors])


def _error(found: Tensor, expected: Tensor) -> float:
    """Where a plain step diverges, as one member of a stack may, a replay need not be finite."""
    finite = expected.isfinite()
    gap = (found - expected)[finite].norm().nan_to_num(torch.inf)
    return (gap / expected[finite].norm().clamp(min=1e-30)).item()
