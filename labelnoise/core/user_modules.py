"""A user's own Python, which runs only when they name it: as module:name, or with --load."""

import importlib
import pkgutil
import random
import runpy
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from labelnoise.core.fingerprints import LIBRARY_FOLDERS, is_installed


@dataclass(frozen=True)
class Registered:
    """What a module lists under CLAIMS, WORLDS and LOSSES."""

    claims: tuple[Any, ...] = ()
    worlds: Mapping[str, Any] = field(default_factory=dict)
    losses: Mapping[str, Any] = field(default_factory=dict)


def load_registered(source: str | None) -> Registered:
    if source is None:
        return Registered()
    module, found = _load(source), {}
    for name, kind in {"CLAIMS": list | tuple, "WORLDS": Mapping, "LOSSES": Mapping}.items():
        if hasattr(module, name):
            value = found[name.lower()] = getattr(module, name)
            if not isinstance(value, kind):
                wanted = "a dict from names" if kind is Mapping else "a list"
                raise ValueError(f"{name} in {source} is {value!r:.40}, but it must be {wanted}.")
    if not found:
        raise ValueError(f"{source} registers nothing. Define CLAIMS, WORLDS or LOSSES in it.")
    return Registered(**found)


def load_object(reference: str) -> Any:
    """The object named by "package.module:name" or by "path/to/file.py:name"."""
    source, _, name = (part.strip() for part in reference.rpartition(":"))
    module = _load(source)
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        raise ValueError(f"{source} has no {name!r:.40}. Check the name after the colon.") from None


def _load(source: str) -> Any:
    path, is_file = Path(source).expanduser(), source.endswith(".py")
    if is_file and not path.is_file():
        raise ValueError(f"{source} does not exist. Check the path.")
    try:
        with _importing_from(path.parent if is_file else Path(), afresh=is_file):
            if is_file:
                return SimpleNamespace(**runpy.run_path(str(path), run_name=f"_own_{path.stem}"))
            return importlib.import_module(source)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {each.lineno}" for each in frames if each.filename.endswith(path.name)]
        raise ValueError(
            f"Could not load {source!r:.80}{''.join(lines[-1:])}. {type(error).__name__}: {error}"
        ) from error


@contextmanager
def _importing_from(folder: Path, afresh: bool) -> Iterator[None]:
    """The folder comes after the libraries, which it must not hide, and before other folders.

    With `afresh`, the modules that it holds are read as they are now, and forgotten afterwards.
    So two files never get each other's helper of the same name.
    """
    folder, path, writes = folder.resolve(), sys.path[:], sys.dont_write_bytecode
    held = {each.name for each in pkgutil.iter_modules([str(folder)])} if afresh else set()

    def take_out() -> dict[str, Any]:
        names = [name for name in sys.modules if name.partition(".")[0] in held - {"__main__"}]
        own = [name for name in names if not is_installed(name)]
        return {name: sys.modules.pop(name) for name in own}

    libraries = [entry for entry in path if entry.startswith(LIBRARY_FOLDERS)]
    sys.path[:] = [*libraries, str(folder), *(each for each in path if each not in libraries)]
    # A cached file is trusted if its size and its second are the source's, which an edit may keep.
    sys.dont_write_bytecode, earlier = True, take_out()
    importlib.invalidate_caches()
    try:
        yield
    finally:
        added = [entry for entry in sys.path if entry not in (*path, str(folder))]
        sys.path[:], sys.dont_write_bytecode = path + added, writes
        take_out()
        sys.modules.update(earlier)


@contextmanager
def globally_seeded(seed: int) -> Iterator[None]:
    """A user's function may draw from the global generators. They are put back afterwards."""
    torch = sys.modules.get("torch")
    before = random.getstate(), np.random.get_state()  # noqa: NPY002
    with torch.random.fork_rng(devices=[]) if torch else nullcontext():
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch:
            torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(before[0])
            np.random.set_state(before[1])  # noqa: NPY002
