"""Images that stay on disk and are decoded a batch ahead of training."""

import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from labelnoise.core.arrays import Array
from labelnoise.methods.training.inputs import to_unit_range, upload

MAX_PIXELS = 80_000_000

# The crop takes 224 of the short side's 256 parts, as is usual for ImageNet models.
_CROP_SHARE = 224 / 256
_CENTRED = (0.5, 0.5, 0.0)


@dataclass(frozen=True)
class ImageFiles:
    """`Inputs` read from `paths` under `root`, as square RGB crops of `size` pixels."""

    root: Path
    paths: Array
    size: int
    device: torch.device = torch.device("cpu")  # noqa: RUF009 (devices are immutable)

    @property
    def shape(self) -> tuple[int, ...]:
        return (3, self.size, self.size)

    def __len__(self) -> int:
        return len(self.paths)

    def subset(self, rows: Array) -> "ImageFiles":
        return replace(self, paths=self.paths[rows])

    def to(self, device: torch.device) -> "ImageFiles":
        return replace(self, device=device)

    def batches(
        self, rows: Array, batch_size: int, augment: np.random.Generator | None = None
    ) -> Iterator[Tensor]:
        moves = augment.random((len(rows), 3)) if augment else np.tile(_CENTRED, (len(rows), 1))
        return self._decoded(self.paths[rows], moves, batch_size)

    def _decoded(self, paths: Array, moves: Array, batch_size: int) -> Iterator[Tensor]:
        with ThreadPoolExecutor(min(16, os.cpu_count() or 1)) as pool:

            def submit(start: int) -> list[Future[Array]]:
                batch = range(start, min(start + batch_size, len(paths)))
                return [
                    pool.submit(_read_crop, self.root / paths[i], self.size, moves[i])
                    for i in batch
                ]

            upcoming = submit(0)
            for start in range(0, len(paths), batch_size):
                current, upcoming = upcoming, submit(start + batch_size)
                pixels = np.stack([future.result() for future in current])
                yield to_unit_range(upload(pixels, self.device).permute(0, 3, 1, 2))


def _read_crop(path: Path, size: int, move: Array) -> Array:
    """`move` has three numbers from 0 to 1: the crop's place across and down, and a coin toss."""
    try:
        with Image.open(path) as file:
            if file.width * file.height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
            file.draft("RGB", (2 * size, 2 * size))
            image = _as_rgb(ImageOps.exif_transpose(file) or file)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(
            f"{path} cannot be read as an image ({error}). Replace or remove it."
        ) from None
    side = min(image.size) * _CROP_SHARE
    left, top = move[0] * (image.width - side), move[1] * (image.height - side)
    box = (left, top, min(left + side, image.width), min(top + side, image.height))
    pixels = np.asarray(image.resize((size, size), Image.Resampling.BILINEAR, box))
    return pixels[:, ::-1] if move[2] > 0.5 else pixels


def _as_rgb(image: Image.Image) -> Image.Image:
    # Pillow's own conversion would clip 16-bit grey to white, and show what transparency hides.
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
