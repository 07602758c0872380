"""A user's arrays in an .npz file: x_train, y_train, x_test and y_test, or just x and y."""

import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.datasets.arrays import as_part, assemble, check_finite
from labelnoise.datasets.base import Dataset
from labelnoise.datasets.torch_data import MAX_BYTES
from labelnoise.methods.training.inputs import InMemory

_INPUT_WORDS = ("x", "images", "features", "data")
_LABEL_WORDS = ("y", "labels", "target")
_ABOUT_ONE, _ANOTHER_SCALE = 1.001, 16


def load_npz(path: Path) -> Dataset:
    arrays = _read_arrays(path)
    try:
        return _as_dataset(arrays)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _read_arrays(path: Path) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size <= MAX_BYTES:
            with np.load(path, allow_pickle=False) as stored:
                return {name.lower(): np.asarray(stored[name]) for name in stored.files}
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, MemoryError) as error:
        raise ValueError(
            f"{path} cannot be read ({error}). It must be a whole .npz file from numpy.savez, "
            "with numbers or text and no Python objects: save named labels with astype(str)."
        ) from None
    raise ValueError(f"{path} unpacks to more than {MAX_BYTES >> 30} GiB. Use a folder of images.")


def _as_dataset(arrays: dict[str, Array]) -> Dataset:
    parts = [found for split in ("train", "test") if (found := _find_part(arrays, split))]
    parts = parts or [found for found in [_find_part(arrays, "")] if found]
    if not parts or (len(parts) == 1 and _find_part(arrays, "test")):
        raise ValueError(
            f"it holds {', '.join(arrays) or 'nothing'}, but it needs x and y, or x_train, "
            "y_train, x_test and y_test."
        )
    return assemble(_on_a_scale_of_255(parts))


def _on_a_scale_of_255(parts: list[tuple[InMemory, Array]]) -> list[tuple[InMemory, Array]]:
    """Images of floats from 0 to 1 are scaled up. Parts of like brightness are treated alike."""
    brightest = [float(inputs.values.max()) for inputs, _ in parts]
    if max(brightest) < _ANOTHER_SCALE * min(brightest):
        brightest = [min(brightest)] * len(parts)
    for (inputs, _), most in zip(parts, brightest, strict=True):
        if inputs.values.ndim > 2 and inputs.values.is_floating_point() and most <= _ABOUT_ONE:
            inputs.values.mul_(255)
    return parts


def _find_part(arrays: dict[str, Array], split: str) -> tuple[InMemory, Array] | None:
    def find(words: tuple[str, ...]) -> str | None:
        names = (name.strip("_") for w in words for name in (f"{w}_{split}", f"{split}_{w}"))
        return next((name for name in names if name in arrays), None)

    inputs, labels = find(_INPUT_WORDS), find(_LABEL_WORDS)
    if inputs is None and labels is None:
        return None
    if inputs is None or labels is None:
        raise ValueError(f"it has {inputs or labels}, but not the array that goes with it.")
    found, names = as_part(_as_inputs(arrays[inputs], inputs), arrays[labels], inputs, labels)
    return replace(found, as_given=False), names


def _as_inputs(values: Array, name: str) -> Array:
    """Feature vectors as float32, or images channels first."""
    if values.dtype.kind not in "buif" or not 2 <= values.ndim <= 4 or not values.size:
        raise ValueError(f"{name} must be numbers of shape N x D, N x H x W or N x H x W x C.")
    check_finite(values, name)
    if values.ndim == 2:
        return values.astype(np.float32)
    if values.ndim == 3:
        values = values[:, None]
    elif values.shape[3] <= 4 < values.shape[1]:
        values = values.transpose(0, 3, 1, 2)
    elif not values.shape[1] <= 4 < values.shape[3]:
        raise ValueError(
            f"{name} has shape {values.shape}, so its axis of 1 to 4 channels is unclear."
        )
    return values if values.dtype == np.uint8 else values.astype(np.float32)
