"""Text and JSON files as editors and shells save them."""

import json
from collections import Counter
from math import inf
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

MAX_TEXT_BYTES = 64 * 2**20

WESTERN = "cp1252"
# Left free to guess, the library takes most small Western files for something else.
_NARROW = ["utf_8", WESTERN]
_WIDE = [f"utf_{bits}{order}" for bits in (16, 32) for order in ("", "_le", "_be")]


def check_is_file(path: Path) -> None:
    if path.is_dir():
        raise ValueError(f"{path} is a folder. Give the path of a file.")
    if not path.exists():
        raise ValueError(f"{path} does not exist. Check the path.")


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """The file's text, from UTF-8, UTF-16 or UTF-32 with or without a BOM, or Windows-1252."""
    check_is_file(path)
    with path.open("rb") as file:
        raw = file.read(max_bytes + 1)
    if len(raw) > max_bytes:
        raise ValueError(f"{path} is larger than the limit of {max_bytes // 2**20} MiB.")
    try:
        return decode(raw)[0]
    except UnicodeError:
        raise ValueError(f"{path} is not text in a known encoding. Save it as UTF-8.") from None


def decode(raw: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text with plain line ends, and its encoding. Raises `UnicodeError` if none fits."""
    if encoding is None:
        # No threshold, since the library finds a column of "não" and "ação" too odd to be text.
        allowed = _NARROW + _WIDE * (b"\0" in raw)
        matches = from_bytes(raw, cp_isolation=allowed, threshold=inf, preemptive_behaviour=False)
        if not matches:
            raise UnicodeError("it is not UTF-8, UTF-16, UTF-32 or Windows-1252")
        # They come best first, but accents are never valid UTF-8 by accident.
        encoding = max(matches, key=lambda m: m.encoding == "utf_8" and m.multi_byte_usage).encoding
    text = raw.decode(encoding)
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), encoding


def read_json(path: Path) -> Any:
    """Parse a JSON file. A key that is given twice is refused, since one value would be lost."""
    return parse_json(read_text(path), path)


def parse_json(text: str, path: Path, **options: Any) -> Any:
    """`options` are those of `json.loads`."""
    if not text.strip():
        raise ValueError(f"{path} is empty. It should hold JSON.")
    try:
        return json.loads(text, object_pairs_hook=_without_repeated_keys, **options)
    except json.JSONDecodeError as error:
        nearby = text[max(0, error.pos - 20) : error.pos + 20].strip()
        raise ValueError(
            f"{path} is not valid JSON: {error.msg} at line {error.lineno}, column {error.colno}, "
            f"near {nearby!r}. JSON needs double quotes around keys and fractions, "
            'as in "2/3", and allows no comments or trailing commas.'
        ) from None
    except RecursionError:
        raise ValueError(f"{path} is nested too deeply to read.") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
        raise ValueError(f"the key {key!r} is given twice. Keep one.")
    return entries
