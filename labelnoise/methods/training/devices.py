"""Where and in what precision a network runs."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor, nn

ModuleT = TypeVar("ModuleT", bound=nn.Module)


@dataclass(frozen=True)
class Backend:
    """A device and the speed options used on it."""

    device: torch.device
    bfloat16: bool = False
    compile: bool = False
    channels_last: bool = True
    """Faster for convolutions, but it breaks the `view` calls that users' networks often make."""
    replay: bool = False
    """Whether whole steps are recorded as CUDA graphs. This one needs a GPU."""

    @classmethod
    def choose(
        cls, device: str = "auto", precision: str = "auto", compile: bool | None = None
    ) -> "Backend":
        """Resolve "auto": a CUDA GPU if there is one, and on it bfloat16 and compilation."""
        chosen = _find_device(device)
        on_gpu = chosen.type == "cuda"
        if precision == "auto":
            precision = "bfloat16" if on_gpu and has_bfloat16(chosen) else "float32"
        elif precision == "bfloat16" and not has_bfloat16(chosen):
            warnings.warn(
                f"This {chosen.type.upper()} device emulates bfloat16, which can be many times "
                "slower than float32. Set precision or encoder_precision to float32.",
                stacklevel=2,
            )
        return cls(chosen, precision == "bfloat16", on_gpu if compile is None else compile)

    @property
    def precision(self) -> str:
        return "bfloat16" if self.bfloat16 else "float32"

    @property
    def device_name(self) -> str:
        return torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else "cpu"

    def place(self, module: ModuleT) -> ModuleT:
        if not self.channels_last:
            return module.to(self.device)
        return module.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def laid_out(self, inputs: Tensor) -> Tensor:
        return inputs if self.channels_last else inputs.contiguous()

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)

    @contextmanager
    def fastest_convolutions(self) -> Iterator[None]:
        """cuDNN times its kernels for each new shape, which pays where a step is replayed."""
        cudnn = torch.backends.cudnn
        before = cudnn.benchmark
        cudnn.benchmark = before or (self.replay and not cudnn.deterministic)
        try:
            yield
        finally:
            cudnn.benchmark = before


CPU = Backend(torch.device("cpu"))


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device has instructions for bfloat16."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def _find_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = name.partition(":")
    if name != "cpu" and not (kind == "cuda" and (index or "0").isdigit()):
        raise ValueError(f"Unknown device {name!r}. Use auto, cpu, cuda or cuda:N.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"Device {name!r} is not available: torch sees {torch.cuda.device_count()} GPUs. "
            "Use --device auto, or install a CUDA build of torch."
        )
    return torch.device(name)
