"""The one way to write a folder of results: all files change together, and no work is lost.

A manifest in the folder lists each file that labelnoise wrote, with its checksum. Only a file that
still matches is ever replaced or removed. Any other that is in the way is kept under a new name.

An update writes every file under a hidden name first, and the new manifest last. Only then does it
rename them into place. If a rename fails, the earlier ones are undone. If the process is killed
among them, the hidden manifest is still there, and the next writer finishes the update.
"""

import hashlib
import os
import shutil
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path, PurePath
from typing import Annotated

from filelock import FileLock
from pydantic import AfterValidator

from labelnoise.core.interrupts import uninterrupted
from labelnoise.core.records import Record
from labelnoise.storage.atomic import explaining_failure, write_durably
from labelnoise.storage.documents import Format
from labelnoise.storage.locks import make_folder

MANIFEST = Format("labelnoise-manifest", 1)
MANIFEST_FILE = ".labelnoise-manifest.json"

Files = Mapping[str, bytes | str | None]
"""Contents by relative path. Text is saved as UTF-8. None leaves no file of that name."""
Parts = dict[str, Files]

_UPDATE_LOCK = ".labelnoise-manifest.lock"
_STAGED, _PREVIOUS = "labelnoise-new", "labelnoise-old"


class KeptFileWarning(UserWarning):
    """A file that was in the way has a new name, or a result could not take its usual one."""


def _inside_the_folder(name: str) -> str:
    if (path := PurePath(name)).anchor or ".." in path.parts or not path.name:
        raise ValueError(f"{name} is outside the folder")
    return name


_Name = Annotated[str, AfterValidator(_inside_the_folder)]


class _Entry(Record):
    part: str
    sha256: str


class _Manifest(Record):
    """`touched` has the names that the latest update wrote or removed, in its order."""

    files: dict[_Name, _Entry]
    touched: list[_Name]


def write_folder(path: Path, parts: Parts, superseded: Collection[str] = ()) -> None:
    """See `OutputFolder.replace`."""
    with open_folder(path) as folder:
        folder.replace(parts, superseded=superseded)


@contextmanager
def open_folder(path: Path) -> Iterator["OutputFolder"]:
    """No other update happens until the block ends. One that is under way is waited for."""
    make_folder(path)
    with explaining_failure(path):
        held = FileLock(path / _UPDATE_LOCK).acquire()
    with held:
        yield OutputFolder(path)


class OutputFolder:
    """Its files come in named parts, such as "results" and "report". Get it from `open_folder`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._ours = (_read_manifest(path / MANIFEST_FILE) or _Manifest(files={}, touched=[])).files
        if unfinished := _read_manifest(_hidden(path / MANIFEST_FILE, _STAGED)):
            self._install(unfinished)
            self._clean_up(unfinished)

    @property
    def parts(self) -> set[str]:
        return {entry.part for entry in self._ours.values()}

    def replace(
        self,
        parts: Parts,
        *,
        inputs: Iterable[Path] = (),
        superseded: Collection[str] = (),
    ) -> dict[str, Path]:
        """Make each of `parts` hold just these files, and leave the other parts alone.

        Args:
            inputs: The files that the command read. Each stays where it is, so that the command
                can be repeated, and a result that wants its name gets a number instead.
            superseded: Files that the caller has read, and whose whole content is in the new ones.
                They are replaced even if they predate the manifest.

        Returns:
            Where each file was written, by the name that it was given.
        """
        inputs = [each for each in inputs if each.exists()]

        def is_input(name: str) -> bool:
            return (self.path / name).exists() and any(map((self.path / name).samefile, inputs))

        files = {name: entry for name, entry in self._ours.items() if entry.part not in parts}
        removed = [name for name in self._ours if name not in files]
        contents, written = {}, {}
        for part, given in parts.items():
            for wanted, content in given.items():
                if content is None:
                    removed.append(wanted)
                    continue
                name = next(each for each in _numbered(wanted) if not is_input(each))
                contents[name] = content.encode() if isinstance(content, str) else content
                files[name] = _Entry(part=part, sha256=hashlib.sha256(contents[name]).hexdigest())
                written[wanted] = self.path / name
        removed = [n for n in dict.fromkeys(removed) if n not in files and not is_input(n)]
        manifest = _Manifest(files=files, touched=[*removed, *contents])
        self._update(manifest, contents, set(superseded) - self._ours.keys())
        for wanted, path in written.items():
            if path != self.path / wanted:
                _warn(f"{self.path / wanted} is an input, so it stays. The new one is {path}.")
        return written

    def _update(
        self, manifest: _Manifest, contents: dict[str, bytes], superseded: Collection[str]
    ) -> None:
        document = MANIFEST.dumps(manifest.to_document()).encode()
        try:
            self._clean_up(manifest)  # A writer may have been killed before it renamed anything.
            for name, content in (contents | {MANIFEST_FILE: document}).items():
                make_folder((path := self.path / name).parent)
                with explaining_failure(path):
                    write_durably(_hidden(path, _STAGED), content)
            self._install(manifest, superseded)
        finally:
            self._clean_up(manifest)

    def _clean_up(self, manifest: _Manifest) -> None:
        """Remove the hidden files of an update, and any subfolder that it has emptied."""
        with uninterrupted():
            # First, since without it what is left is no longer an update to be finished.
            _hidden(self.path / MANIFEST_FILE, _STAGED).unlink(missing_ok=True)
            for folder in {self.path, *((self.path / name).parent for name in manifest.touched)}:
                for path in [*folder.glob(f".*.{_STAGED}"), *folder.glob(f".*.{_PREVIOUS}")]:
                    path.unlink()
                if folder != self.path:
                    with suppress(OSError):
                        folder.rmdir()

    def _install(self, manifest: _Manifest, superseded: Collection[str] = ()) -> None:
        """Rename the hidden files into place, and undo it all if one rename fails."""
        kept = {}
        with uninterrupted():
            with ExitStack() as undo:
                for name in manifest.touched:
                    path, entry = self.path / name, manifest.files.get(name)
                    if entry and not _hidden(path, _STAGED).exists():
                        continue  # A writer that was killed got this far.
                    with explaining_failure(path):
                        if name not in superseded and _holds_work(
                            path, self._ours.get(name), entry
                        ):
                            kept[path] = path.rename(_free_name(path))
                            undo.callback(kept[path].rename, path)
                        _put_in_place(path, entry is not None, undo)
                with explaining_failure(path := self.path / MANIFEST_FILE):
                    _hidden(path, _STAGED).replace(path)
                undo.pop_all()
            self._ours = manifest.files
            if kept:
                moves = "".join(f"\n  {old} is now {new}" for old, new in kept.items())
                _warn(f"Kept under a new name, as it may hold your work:{moves}")


def _put_in_place(path: Path, is_written: bool, undo: ExitStack) -> None:
    """A file that is replaced is never absent, since another process may be reading the folder."""
    staged, previous = _hidden(path, _STAGED), _hidden(path, _PREVIOUS)
    if not os.path.lexists(path):
        if is_written:
            staged.replace(path)
            undo.callback(path.unlink)
        return
    if is_written:
        previous.unlink(missing_ok=True)
        try:
            previous.hardlink_to(path)
        except OSError:  # Not every file system has hard links.
            shutil.copy2(path, previous)
        staged.replace(path)
    else:
        path.replace(previous)
    undo.callback(previous.replace, path)


def _holds_work(path: Path, *known: _Entry | None) -> bool:
    """Whether anything is at `path` but a plain file with one of the `known` contents."""
    if not os.path.lexists(path):
        return False
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
        return True
    with path.open("rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()
    return all(entry.sha256 != found for entry in known if entry)


def _read_manifest(path: Path) -> _Manifest | None:
    """Without one that can be read, no file counts as ours, and so none can be lost."""
    try:
        return _Manifest.from_document(MANIFEST.read(path), path)
    except ValueError:
        return None


def _hidden(path: Path, suffix: str) -> Path:
    """Beside the file, since a subfolder may be a link to another disk."""
    return path.with_name(f".{path.name}.{suffix}")


def _numbered(name: str) -> Iterator[str]:
    yield name
    path = PurePath(name)
    yield from (path.with_stem(f"{path.stem}_{number}").as_posix() for number in count(2))


def _free_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.kept-{number}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def _warn(message: str) -> None:
    warnings.warn(message, KeptFileWarning, stacklevel=1)
