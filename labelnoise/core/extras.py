"""Optional packages. When one is missing, the error gives the command that installs it."""

import importlib
from types import ModuleType


def import_extra(module: str, extra: str, needed_by: str) -> ModuleType:
    """Import `module`, which comes with `extra`. `needed_by` is the subject of the message."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ValueError(
            f"{needed_by} needs the `{extra}` extra ({error}). "
            f'In a clone of labelnoise, run: pip install ".[{extra}]"'
        ) from error
