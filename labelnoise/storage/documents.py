"""Stored JSON documents, each of which names its format and that format's version."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, is_dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

from labelnoise.storage.atomic import write_atomically
from labelnoise.storage.text import read_json

Document = dict[str, Any]


@dataclass(frozen=True)
class Format:
    """A kind of stored file, and the newest version of it that this release understands."""

    name: str
    version: int

    def stamp(self, content: Document) -> Document:
        return {"format": self.name, "format_version": self.version, **content}

    def check(self, document: Any, source: Path) -> Document:
        """Return `document` if it is of this format and not from a later release."""
        if not isinstance(document, dict) or document.get("format") != self.name:
            raise ValueError(f'{source} is not a {self.name} file: its "format" does not say so.')
        version = document.get("format_version")
        if not isinstance(version, int) or not 1 <= version <= self.version:
            raise ValueError(
                f"{source} has format version {version!r}, and this release reads {self.name} "
                f"files up to version {self.version}. Upgrade labelnoise."
            )
        return document

    def read(self, path: Path) -> Document:
        return self.check(read_json(path), path)

    def check_replaceable(self, path: Path, **same: Any) -> None:
        """Refuse our results at `path` unless they are of this format, with the entries in `same`.

        A file that is no result of ours passes, since the folder keeps it under a new name.
        """
        if (stored := stored_result(path)) is None:
            return
        if any(stored.get(key) != value for key, value in (same | {"format": self.name}).items()):
            raise ValueError(
                f"{path} holds other results, which would be lost. Choose another folder."
            )
        self.check(stored, path)

    def dumps(self, content: Document) -> str:
        return to_json(self.stamp(content)) + "\n"

    def write(self, path: Path, content: Document) -> None:
        write_atomically(path, self.dumps(content))


def stored_result(path: Path) -> Document | None:
    """The document at `path`, if there is one that can be read and that names a format of ours."""
    try:
        document = read_json(path)
    except ValueError:
        return None
    named = document.get("format") if isinstance(document, dict) else None
    return document if str(named).startswith("labelnoise-") else None


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON. Records and dataclasses become objects, arrays lists, and fractions floats."""
    return json.dumps(value, indent=indent, allow_nan=False, default=_plain)


def as_stored(value: Any) -> Any:
    """`value` as it reads back from a file, so that fresh and stored results are used alike."""
    return json.loads(to_json(value))


def quantities(document: Document, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each number or interval under the document's sections, by its dotted name."""
    for key, value in document.items():
        if isinstance(value, dict) and "estimate" not in value:
            yield from quantities(value, f"{prefix}{key}.")
        elif prefix:
            yield prefix + key, value


def _plain(value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    if hasattr(value, "to_document"):
        return value.to_document()
    if isinstance(value, Fraction):
        return float(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"cannot store a {type(value).__name__} as JSON")
