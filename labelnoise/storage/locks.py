"""One writer at a time for a folder of results."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from labelnoise.storage.atomic import explaining_failure, remove_partial_files


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Hold `folder` until the block ends. The system drops the lock if the process is killed."""
    make_folder(folder)
    with explaining_failure(folder):
        try:
            held = FileLock(folder / ".lock").acquire(timeout=0)
        except Timeout:
            raise ValueError(
                f"Another process is writing to {folder}. Wait for it, or choose another folder."
            ) from None
    with held:
        remove_partial_files(folder)
        yield


def make_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file, but the results need a folder. Choose another.")
    with explaining_failure(folder):
        folder.mkdir(parents=True, exist_ok=True)
