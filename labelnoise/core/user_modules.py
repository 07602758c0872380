"""A user's own Python, which runs only when they name it: as module:name, or with --load."""

import importlib
import runpy
import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from types import SimpleNamespace
from typing import Any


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
        with _importing_from(path.parent if is_file else Path()):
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
def _importing_from(folder: Path) -> Iterator[None]:
    """Last on the path, so that a user's file cannot hide a library that is yet to be imported."""
    entry = str(folder.resolve())
    sys.path.append(entry)
    try:
        yield
    finally:
        sys.path.remove(entry)
