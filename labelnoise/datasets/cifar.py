"""CIFAR-10 and CIFAR-100 (Krizhevsky, 2009): the binary or python form, as archive or folder."""

import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.datasets.base import Dataset, Split
from labelnoise.datasets.downloads import Remote
from labelnoise.datasets.folders import DataFolders
from labelnoise.datasets.pickles import load_arrays
from labelnoise.storage.text import read_text

_SITE = "https://www.cs.toronto.edu/~kriz/"
_PIXELS = 3 * 32 * 32
_TEST_IMAGES = 10_000
_MAX_MEMBER_BYTES = 200 * 2**20


@dataclass(frozen=True)
class Publication:
    """How one of the two sets is published. Binary files add `.bin` to these file names."""

    folders: tuple[str, str]
    binary_archive: Remote
    python_archive: str
    train_files: tuple[str, ...]
    test_file: str
    images_per_train_file: int
    label_bytes: int
    label_key: str
    classes: tuple[str, ...]


CIFAR10 = Publication(
    folders=("cifar-10-batches-bin", "cifar-10-batches-py"),
    binary_archive=Remote(f"{_SITE}cifar-10-binary.tar.gz", "c32a1d4ab5d03f1284b67883e8d87530"),
    python_archive="cifar-10-python.tar.gz",
    train_files=tuple(f"data_batch_{number}" for number in range(1, 6)),
    test_file="test_batch",
    images_per_train_file=10_000,
    label_bytes=1,
    label_key="labels",
    classes=(
        "airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"
    ),
)  # fmt: skip
CIFAR100 = Publication(
    folders=("cifar-100-binary", "cifar-100-python"),
    binary_archive=Remote(f"{_SITE}cifar-100-binary.tar.gz", "03b5dce01913d631647c71ecec9e9cb8"),
    python_archive="cifar-100-python.tar.gz",
    train_files=("train",),
    test_file="test",
    images_per_train_file=50_000,
    label_bytes=2,
    label_key="fine_labels",
    classes=tuple(map(str, range(100))),
)


def load_cifar(layout: Publication, folders: DataFolders) -> Dataset:
    """Read the first form that is found.

    A `SUBSET` file in the folder gives the number of images in each training file. Without it, a
    short file is a truncated one.
    """
    names = (*layout.folders, layout.binary_archive.name, layout.python_archive)
    source = folders.find(*names) or folders.fetch(layout.binary_archive)
    files = _read_files(source, (*layout.train_files, layout.test_file))
    subset = _subset_size(source)
    train = [
        _decode(*files[name], layout, subset or layout.images_per_train_file)
        for name in layout.train_files
    ]
    images, labels = (np.concatenate(part) for part in zip(*train, strict=True))
    test = Split.of_arrays(*_decode(*files[layout.test_file], layout, _TEST_IMAGES))
    notes = (f"A subset: {len(labels):,} of the 50,000 training images.",) if subset else ()
    return Dataset(Split.of_arrays(images, labels), test, layout.classes, notes)


def _subset_size(source: Path) -> int | None:
    marker = source / "SUBSET"
    if not marker.is_file():
        return None
    text = read_text(marker).strip()
    if not text.isdecimal():
        raise ValueError(f"{marker} says {text[:20]!r}, but it must hold a number of images.")
    return int(text)


def _read_files(source: Path, names: tuple[str, ...]) -> dict[str, tuple[Path, bytes]]:
    """Each wanted file's path and content. An archive is read in memory, never extracted."""
    wanted = {name + suffix for name in names for suffix in ("", ".bin")}
    if source.is_dir():
        found = [(path, path.read_bytes()) for path in source.iterdir() if path.name in wanted]
    else:
        found = _read_archive(source, wanted)
    files = {path.stem: (path, content) for path, content in found}
    for name in names:
        if name not in files:
            raise ValueError(f"{source} lacks {name}.bin (or {name}). Get the data set again.")
    return files


def _read_archive(source: Path, wanted: set[str]) -> list[tuple[Path, bytes]]:
    try:
        with tarfile.open(source) as archive:
            return [
                (source / member.name, content.read(_MAX_MEMBER_BYTES))
                for member in archive
                if member.isfile() and Path(member.name).name in wanted
                if (content := archive.extractfile(member))
            ]
    except (tarfile.TarError, EOFError, OSError, zlib.error) as error:
        raise ValueError(
            f"{source} is truncated or corrupt ({str(error).splitlines()[0]}). Download it again."
        ) from None


def _decode(path: Path, content: bytes, layout: Publication, count: int) -> tuple[Array, Array]:
    decode = _decode_binary if path.suffix == ".bin" else _decode_python
    try:
        pixels, labels = decode(content, layout, count)
        if labels.min() < 0 or labels.max() >= len(layout.classes):
            raise ValueError(f"its labels run from {labels.min()} to {labels.max()}")
    except Exception as error:  # A damaged pickle can raise almost any type.
        raise ValueError(
            f"{path} is truncated or corrupt: {error}. Get the data set again."
        ) from None
    return pixels.reshape(count, 3, 32, 32), labels


def _decode_binary(content: bytes, layout: Publication, count: int) -> tuple[Array, Array]:
    expected = count * (layout.label_bytes + _PIXELS)
    if len(content) != expected:
        raise ValueError(f"it has {len(content):,} bytes, where {count:,} images take {expected:,}")
    records = np.frombuffer(content, np.uint8).reshape(count, -1)
    return records[:, layout.label_bytes :], records[:, layout.label_bytes - 1]


def _decode_python(content: bytes, layout: Publication, count: int) -> tuple[Array, Array]:
    batch = {
        key.decode() if isinstance(key, bytes) else key: value
        for key, value in load_arrays(content).items()
    }
    pixels, labels = np.asarray(batch["data"]), np.asarray(batch[layout.label_key])
    if pixels.shape != (count, _PIXELS) or pixels.dtype != np.uint8 or labels.shape != (count,):
        raise ValueError(f"it has {len(pixels):,} images and {len(labels):,} labels, not {count:,}")
    return pixels, labels


DATASETS = {
    "cifar10": lambda request: load_cifar(CIFAR10, request.folders),
    "cifar100": lambda request: load_cifar(CIFAR100, request.folders),
}
