"""Registries that are gathered from a package, so that a new entry is one new file."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def gather(package: str, attribute: str, skipping: str) -> dict[str, Any]:
    """Merge the dicts called `attribute` of the package's modules, other than `skipping`."""
    registry: dict[str, Any] = {}
    for module in pkgutil.iter_modules(import_module(package).__path__, f"{package}."):
        if module.name != skipping:
            entries = getattr(import_module(module.name), attribute, {})
            if taken := registry.keys() & entries.keys():
                raise RuntimeError(f"{module.name} registers {min(taken)!r}, which is taken.")
            registry |= entries
    return registry


def from_each_folder(package: str, module: str, attribute: str) -> Iterator[Any]:
    """`attribute` of the module with this name, in each of the package's folders that has one."""
    for folder in pkgutil.iter_modules(import_module(package).__path__, f"{package}."):
        if folder.ispkg and find_spec(name := f"{folder.name}.{module}"):
            yield getattr(import_module(name), attribute)
