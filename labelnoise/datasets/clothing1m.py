"""Clothing1M (Xiao et al., 2015), streamed from the folder that its authors send."""

from pathlib import Path, PurePosixPath

import numpy as np

from labelnoise.datasets.base import Dataset, Split
from labelnoise.datasets.folders import DataFolders
from labelnoise.methods.training.image_files import ImageFiles
from labelnoise.methods.transition.published import confusion_rates
from labelnoise.storage.text import read_text

_CLASSES = (
    "T-Shirt", "Shirt", "Knitwear", "Chiffon", "Sweater", "Hoodie", "Windbreaker", "Jacket",
    "Downcoat", "Suit", "Shawl", "Dress", "Vest", "Underwear",
)  # fmt: skip
SUBSET_NOTE = "A subset or a stand-in"

_TRAINING_IMAGES = 1_000_000
_MAX_LIST_BYTES = 256 * 2**20


def load_clothing1m(folders: DataFolders, image_size: int) -> Dataset:
    """The noisy training list and the clean test list. T is counted on images with both labels."""
    root = folders.find("Clothing1M", "clothing1M") or folders.require("clothing1m", "its authors")
    lists = root / "annotations" if (root / "annotations").is_dir() else root
    noisy, clean = (_read_labels(lists / f"{kind}_label_kv.txt") for kind in ("noisy", "clean"))
    train_keys = _read_keys(lists / "noisy_train_key_list.txt", noisy)
    test_keys = _read_keys(lists / "clean_test_key_list.txt", clean)
    # Some copies keep the numbered folders directly under the root.
    images = root / "images" if (root / "images").is_dir() else root

    def split(keys: list[str], labels: dict[str, int], is_clean: bool) -> Split:
        inputs = ImageFiles(images, np.array(keys, dtype=object), image_size)
        return Split(inputs, np.array([labels[key] for key in keys]), is_clean)

    both = sorted((noisy.keys() & clean.keys()) - set(test_keys))
    pairs = np.array([(clean[key], noisy[key]) for key in both], dtype=np.int64).reshape(-1, 2)
    notes = [
        f"T is counted on the {len(both):,} images outside the test set that have both labels."
    ]
    if len(train_keys) < _TRAINING_IMAGES:
        notes.append(f"{SUBSET_NOTE}: the folder lists only {len(train_keys):,} training images.")
    return Dataset(
        split(train_keys, noisy, is_clean=False),
        split(test_keys, clean, is_clean=True),
        _CLASSES,
        tuple(notes),
        confusion_rates(pairs[:, 0], pairs[:, 1], len(_CLASSES)) if both else None,
    )


def _lines(path: Path) -> list[tuple[int, list[str]]]:
    numbered = enumerate(read_text(path, _MAX_LIST_BYTES).splitlines(), start=1)
    return [(number, fields) for number, line in numbered if (fields := line.split())]


def _key(text: str) -> str:
    return text.replace("\\", "/").removeprefix("images/")


def _read_labels(path: Path) -> dict[str, int]:
    labels = {}
    for number, fields in _lines(path):
        if len(fields) != 2 or not fields[1].isdecimal() or int(fields[1]) >= len(_CLASSES):
            raise ValueError(
                f"{path}, line {number}: {' '.join(fields)!r:.80} is not an image's path and a "
                f"label from 0 to {len(_CLASSES) - 1}. The file may be truncated."
            )
        labels[_key(fields[0])] = int(fields[1])
    return labels


def _read_keys(path: Path, labels: dict[str, int]) -> list[str]:
    keys = []
    for number, fields in _lines(path):
        key = _key(fields[0])
        if key not in labels:
            raise ValueError(
                f"{path}, line {number}: {key!r:.80} has no label. A list may be truncated."
            )
        if key.startswith("/") or (".." in key and ".." in PurePosixPath(key).parts):
            raise ValueError(
                f"{path}, line {number}: {key!r:.80} points outside the data's folder."
            )
        keys.append(key)
    if not keys:
        raise ValueError(f"{path} lists no images.")
    return keys


DATASETS = {"clothing1m": lambda request: load_clothing1m(request.folders, request.image_size)}
