"""Writes that leave either the old file or the new one, whenever the process dies."""

import errno
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class DiskFullError(OSError):
    """There is no room for a file, on the disk or in the user's quota."""


def write_atomically(path: Path, content: bytes | str) -> None:
    """For a file that stands alone, as in a cache. Results go through `output_folders`."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    with explaining_failure(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            write_durably(partial, content.encode() if isinstance(content, str) else content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_durably(path: Path, content: bytes) -> None:
    """Create `path`, and return only when the disk has all of it."""
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def explaining_failure(path: Path) -> Iterator[None]:
    """Name the file that the user knows, and not the hidden one that was being written."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        what = f"{cause}, so {path} was not written. What was stored before is intact."
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise DiskFullError(
                f"{what} Make room on the disk, and run the same command again."
            ) from error
        raise type(error)(f"{what} Check the folder, or choose another.") from error


def remove_partial_files(folder: Path) -> None:
    """Clear what killed writers left. Call it only while no other process writes to `folder`."""
    for partial in folder.glob(f".*.{'[0-9a-f]' * 8}.partial"):
        partial.unlink()
