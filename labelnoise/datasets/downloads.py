"""A published file's download: checksummed, retried, and made once however many ask for it."""

import sys
import warnings
from dataclasses import dataclass
from pathlib import Path

import pooch
from filelock import FileLock, Timeout
from tqdm import tqdm

RETRIES = 4


@dataclass(frozen=True)
class Remote:
    """A published file, and the MD5 sum that its publisher gives."""

    url: str
    md5: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def download(remote: Remote, folder: Path) -> Path:
    """The file appears in `folder` only once it is whole. A failed connection is an OSError."""
    folder.mkdir(parents=True, exist_ok=True)
    files = pooch.Pooch(
        folder,
        base_url="",
        registry={remote.name: f"md5:{remote.md5}"},
        urls={remote.name: remote.url},
        retry_if_failed=RETRIES,
    )
    lock = FileLock(folder / f".{remote.name}.lock")
    try:
        held = lock.acquire(timeout=0)
    except Timeout:
        warnings.warn(
            f"Waiting for another process, which is downloading {remote.name}.", stacklevel=1
        )
        held = lock.acquire()
    with held:
        try:
            return Path(files.fetch(remote.name, downloader=_attempt))
        except ValueError as error:
            raise ValueError(
                f"{remote.url} did not have the published MD5 sum {remote.md5}, and was discarded. "
                "Try again."
            ) from error


def _attempt(url: str, path: str, files: pooch.Pooch) -> None:
    """It draws its own bar, since it may run in a worker. A log gets a line only now and then."""
    name, pause = url.rpartition("/")[2], 0.1 if sys.stderr.isatty() else 30
    # The downloader sets the total, but takes a bar without one for no bar.
    with tqdm(desc=name, total=1, unit="B", unit_scale=True, mininterval=pause) as bar:
        pooch.HTTPDownloader(progressbar=bar, chunk_size=2**16)(url, path, files)
