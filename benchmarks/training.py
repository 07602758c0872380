"""An epoch of PreActResNet-18 on the tuned path, beside a plain float32 DataLoader loop.

It is the timing of `labelnoise gpu-check`, by the clock on the wall, on random images. The target
is for an H100, where it lets both runs of fc-figure1 end in 20 minutes. On a CPU it is one small
batch, in float32 and not compiled, and has no target.
"""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from harness import Measurement
from labelnoise.core.progress import silent
from labelnoise.experiments.execution.options import Execution
from labelnoise.experiments.presets import resolve
from labelnoise.experiments.splits import fixed_split
from labelnoise.paper_checks.forward_correction.gpu_check import measure_speed, train_both


def measure() -> Iterator[Measurement]:
    on_gpu = torch.cuda.is_available()
    count = 50_000 if on_gpu else 32
    images = np.random.default_rng(0).integers(256, size=(count, 32, 32, 3), dtype=np.uint8)
    labels = np.arange(count) % 10
    held = slice(max(10, count // 5))
    with TemporaryDirectory() as folder:
        path = Path(folder, "images.npz")
        np.savez(path, x_train=images, y_train=labels, x_test=images[held], y_test=labels[held])
        setup = resolve({"data": str(path), "method": "forward"}, "cifar10-long")
        backend = setup.backend("auto", None)
        data = fixed_split(setup, Execution().folders, backend, silent)
    channels_first = torch.from_numpy(images).permute(0, 3, 1, 2).contiguous()
    speed = measure_speed(setup, data, channels_first, backend, epochs=3 if on_gpu else 1)
    ours, theirs = speed["tuned_seconds"], speed["plain_seconds"]
    what = f"wall time of PreActResNet-18, {count:,} images on {backend.device_name}"
    if on_gpu:
        yield Measurement.speedup(what, ours, "a plain loop", theirs, at_least=4)
        _, shared = train_both(setup, data, backend, epochs=6)
        yield Measurement(f"{what}, two runs at once and scored", shared, "s", at_most=0.75)
    else:
        yield Measurement.speedup(f"{what} (reduced)", ours, "a plain loop", theirs)
