"""Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017), as four IDX files, gzipped or not."""

import gzip
import math
import struct
import zlib
from pathlib import Path

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.datasets.base import Dataset, Split
from labelnoise.datasets.downloads import Remote
from labelnoise.datasets.folders import DataFolders
from labelnoise.theory.labels import as_labels

_FOLDER = "fashion-mnist"
_SITE = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"
_MD5 = {
    "train-images-idx3-ubyte": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
    "train-labels-idx1-ubyte": "25c81989df183df01b3e8a0aad5dffbe",
    "t10k-images-idx3-ubyte": "bef4ecab320f06d8554ea6380940ec79",
    "t10k-labels-idx1-ubyte": "bb300cfdad3c16e7a12a480ee83cd310",
}
_CLASSES = (
    "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag",
    "Ankle boot",
)  # fmt: skip
_MAX_BYTES = 64 * 2**20


def load_fashion_mnist(folders: DataFolders) -> Dataset:
    return Dataset(_read_split(folders, "train"), _read_split(folders, "t10k"), _CLASSES)


def _read_split(folders: DataFolders, prefix: str) -> Split:
    images_path = _locate(folders, f"{prefix}-images-idx3-ubyte")
    labels_path = _locate(folders, f"{prefix}-labels-idx1-ubyte")
    images = _read_idx(images_path, dimensions=3)
    labels = as_labels(_read_idx(labels_path, dimensions=1), len(_CLASSES), str(labels_path))
    if len(images) != len(labels):
        raise ValueError(
            f"{images_path} has {len(images)} images, but {labels_path} has {len(labels)} labels. "
            "Get both again."
        )
    return Split.of_arrays(images[:, None], labels)


def _locate(folders: DataFolders, name: str) -> Path:
    found = folders.find(f"{_FOLDER}/{name}.gz", f"{_FOLDER}/{name}")
    return found or folders.fetch(Remote(f"{_SITE}{name}.gz", _MD5[name]), _FOLDER)


def _read_idx(path: Path, dimensions: int) -> Array:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            content = file.read(_MAX_BYTES)
        magic, *shape = struct.unpack_from(f">{dimensions + 1}I", content)
        values = np.frombuffer(content, np.uint8, offset=4 * (dimensions + 1))
        if magic != 0x800 + dimensions or len(values) != math.prod(shape):
            raise ValueError("its header does not match its content")
    except (OSError, EOFError, ValueError, struct.error, zlib.error) as error:
        raise ValueError(f"{path} is truncated or corrupt: {error}. Get it again.") from None
    return values.reshape(shape)


DATASETS = {"fashion-mnist": lambda request: load_fashion_mnist(request.folders)}
