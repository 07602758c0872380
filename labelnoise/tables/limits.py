"""How large a table may be. Each limit is checked before the work that it protects."""

import zipfile
from pathlib import Path

MAX_FILE_BYTES = 2**30
MAX_ROWS = 5_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 100_000_000

# A workbook is parsed in Python, at about 100,000 cells a second.
MAX_WORKBOOK_BYTES = 128 * 2**20

_SAMPLE = "Use a random sample of the rows."


def check_shape(rows: int, columns: int, what: str | Path) -> None:
    for count, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            fix = "Keep fewer columns." if unit == "columns" else _SAMPLE
            raise ValueError(f"{what} has {count:,} {unit}, and the limit is {limit:,}. {fix}")


def check_bytes(size: int, limit: int, what: str | Path, fix: str = _SAMPLE) -> None:
    if size > limit:
        raise ValueError(
            f"{what} takes {size / 2**20:,.0f} MiB, and the limit is {limit // 2**20:,} MiB. {fix}"
        )


def check_unpacked(path: Path, limit: int, fix: str = _SAMPLE) -> None:
    with zipfile.ZipFile(path) as archive:
        check_bytes(sum(each.file_size for each in archive.infolist()), limit, "unpacked, it", fix)
