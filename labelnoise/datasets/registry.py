"""Data sets by name, by the path of a folder or an .npz file, or as a pair of either's classes."""

import re
from collections.abc import Callable
from pathlib import Path

from labelnoise.core.registries import gather
from labelnoise.datasets.base import DataRequest, Dataset, Table
from labelnoise.datasets.folders import DataFolders
from labelnoise.datasets.image_folder import load_image_folder
from labelnoise.datasets.npz import load_npz

DATASETS: dict[str, Callable[[DataRequest], Dataset | Table]] = gather(
    __package__, "DATASETS", skipping=__name__
)

_PAIR = re.compile(r"(.+):(\d{1,3})v(\d{1,3})")


def load_dataset(name: str, folders: DataFolders, image_size: int) -> Dataset | Table:
    """In a pair such as cifar10:3v5, the second class is the positive one."""
    check_exists(name)
    source, pair = split_pair(name)
    if source in DATASETS:
        whole = DATASETS[source](DataRequest(folders, image_size, pair))
    else:
        path = Path(source).expanduser()
        whole = load_image_folder(path, image_size) if path.is_dir() else load_npz(path)
    return whole.pair(pair, source) if pair else whole


def split_pair(name: str) -> tuple[str, tuple[int, int] | None]:
    match = _PAIR.fullmatch(name)
    return (match[1], (int(match[2]), int(match[3]))) if match else (name, None)


def own_path(name: str) -> Path | None:
    """The user's file or folder that `name` stands for, if there is one."""
    source, _ = split_pair(name)
    path = Path(source).expanduser()
    return path if source not in DATASETS and path.exists() else None


def check_exists(name: str) -> None:
    if split_pair(name)[0] not in DATASETS and not own_path(name):
        raise ValueError(
            f"Unknown data {name!r}. Give one of {', '.join(DATASETS)}, a pair of classes as in "
            "cifar10:0v1, or the path of a folder of images or an .npz file."
        )
