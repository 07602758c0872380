"""Where data sets are looked for."""

import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from labelnoise.datasets.downloads import Remote, download


def cache_folder() -> Path:
    """`$LABELNOISE_CACHE`, or else the user's cache folder."""
    return Path(os.environ.get("LABELNOISE_CACHE") or platformdirs.user_cache_path("labelnoise"))


@dataclass(frozen=True)
class DataFolders:
    """Searches `data_dir`, then `$LABELNOISE_DATA`, then the cache. Downloads go to the first."""

    data_dir: Path | None = None
    download: bool = False

    @property
    def roots(self) -> list[Path]:
        named = [self.data_dir, os.environ.get("LABELNOISE_DATA")]
        return [Path(root).expanduser() for root in named if root] + [cache_folder()]

    def find(self, *names: str) -> Path | None:
        candidates = (root / name for root in self.roots for name in names)
        return next((path for path in candidates if path.exists()), None)

    def require(self, name: str, source: str) -> Path:
        """A file that must be fetched by hand, from the place that `source` names."""
        path = self.find(name)
        if path is None:
            raise MissingDataError(self._where_to_put(name, source))
        return path

    def fetch(self, remote: Remote, subfolder: str = "") -> Path:
        """Download `remote` if that is allowed, or else say which file to put where."""
        by_hand = self._where_to_put(str(Path(subfolder, remote.name)), remote.url)
        if not self.download:
            raise MissingDataError(f"{by_hand} If you are online, --download does that for you.")
        try:
            return download(remote, self.roots[0] / subfolder)
        except OSError as error:
            raise MissingDataError(
                f"The download failed ({type(error).__name__}). {by_hand}"
            ) from error

    def _where_to_put(self, name: str, source: str) -> str:
        searched = ", ".join(map(str, self.roots))
        return (
            f"{name} was not found (looked in {searched}). Get it from {source} and put it at "
            f"{self.roots[0] / name}, or name its folder with --data-dir or $LABELNOISE_DATA."
        )


class MissingDataError(ValueError):
    """A data set is not on this machine."""
