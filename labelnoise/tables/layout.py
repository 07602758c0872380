"""Where the table stands among the first lines of a file: delimiter, titles and header."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from labelnoise.core.labels import name_key
from labelnoise.tables.cells import is_number, is_word

Record = list[str]

SPACES = " "
"""The delimiter that stands for any run of white space."""

# Commas come after semicolons and tabs, since decimal commas also split every line alike.
_DELIMITERS = ("\t", ";", ",", "|")
_HEAD_RECORDS = 200
_HEAD_CELLS = 30_000


@dataclass(frozen=True)
class Layout:
    """`body` holds the first rows of data, which follow `skipped` rows and start on `lines`."""

    delimiter: str
    titles: list[str]
    header: Record | None
    body: list[Record]
    skipped: int
    lines: list[int]


def find_layout(text: str, label: str | None, square: bool, delimiter: str | None = None) -> Layout:
    """`label` is the name of a column that the header holds, and `square` expects a matrix."""
    declared = re.match(r'"?sep=(.)"?\n', text)
    delimiter = delimiter or (declared[1] if declared else _find_delimiter(text))
    records, ends = zip(*_head(text, delimiter), strict=True)
    filled = [i for i, record in enumerate(records) if any(record) and not (declared and i == 0)]
    if not filled:
        raise ValueError(f"its first {len(records)} lines hold no data. Remove them.")
    rows = [records[i] for i in filled]
    if (first := _row_that_names(label, rows)) is not None:
        has_header = True
    else:
        first = next((i for i in range(len(rows)) if not _is_title(rows[i], rows[i + 1 :])), 0)
        lines = sum(1 for line in _lines(text) if line.strip(f"\n {delimiter}")) if square else 0
        has_header = _is_header(rows[first], rows[first + 1 :], lines and lines - first)
    start = filled[first] + has_header
    return Layout(
        delimiter,
        titles=[" ".join(filter(None, row)) for row in rows[:first]],
        header=rows[first] if has_header else None,
        body=list(records[start:]),
        skipped=start,
        lines=[end + 1 for end in (0, *ends)[start:]],
    )


def _lines(text: str) -> Iterator[str]:
    return (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", text))


def _head(text: str, delimiter: str) -> Iterator[tuple[Record, int]]:
    """The first records, each with the line on which it ends."""
    lines = _lines(text)
    if delimiter == SPACES:
        # A no-break space keeps a comment's "#" from being a cell of its own.
        lines = (" ".join(line.split()).replace("# ", "#\u00a0") for line in lines)
    reader, cells = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 0
    for number, record in enumerate(islice(reader, _HEAD_RECORDS)):
        yield [cell.strip() for cell in record], reader.line_num
        if (cells := cells + len(record)) > _HEAD_CELLS and number > 20:
            return


def _find_delimiter(text: str) -> str:
    def regularity(delimiter: str) -> float:
        try:
            widths = [len(record) for record, _ in _head(text, delimiter) if record]
        except csv.Error:
            return 0
        split = Counter(width for width in widths if width > 1)
        return max(split.values()) / len(widths) if split.total() > 0.3 * len(widths) else 0

    scores = {delimiter: regularity(delimiter) for delimiter in _DELIMITERS}
    best = next(each for each, score in scores.items() if score >= 0.9 * max(scores.values()))
    if scores[best]:
        return best
    cells = [cell for record, _ in _head(text, SPACES) for cell in record]
    return SPACES if regularity(SPACES) and sum(map(is_number, cells)) > len(cells) / 3 else ","


def _row_that_names(label: str | None, rows: list[Record]) -> int | None:
    if label is None or is_number(label):
        return None
    wanted = name_key(label)
    naming = [i for i, row in enumerate(rows[:50]) if wanted in map(name_key, row)]
    return max(naming, key=lambda i: _count_filled(rows[i]), default=None)


def _is_title(row: Record, below: list[Record]) -> bool:
    width, filled = max(map(_count_filled, below), default=0), _count_filled(row)
    if filled >= width or not is_word(next(filter(None, row))) or _recurs(row, below):
        return False
    if row[0].startswith("#") or filled == 1:
        return bool(row[0]) or width > 2
    # A short row may be data with gaps, or a header without its corner, unless a header follows.
    return any(
        _count_filled(later) > filled
        and not any(map(is_number, later))
        and _is_header(later, below[i + 1 :])
        for i, later in enumerate(below[:10])
    )


def _is_header(row: Record, below: list[Record], matrix_rows: int = 0) -> bool:
    if not below:
        return not any(map(is_number, row))
    if len(row) > 2 and not is_number(row[0]) and set(row[1:]) == {each[0] for each in below}:
        return True
    # Classes are not named 0.25, so this is data, even with a gap or a slip in it.
    if 2 * sum(bool(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", cell)) for cell in row) >= len(row):
        return False
    columns = [[each[i] for each in below if i < len(each) and each[i]] for i in range(len(row))]
    for cell, column in zip(row, columns, strict=True):
        numeric = sum(map(is_number, column)) / max(len(column), 1)
        if is_word(cell) and numeric > 0.6 and cell not in column:
            return True
    if not row[0] and all(row[1:]) and len(set(columns[0])) == len(below):
        return True
    if _counts_up(row):
        # The header that pandas gives an array. In a matrix, it is the row too many.
        only_bits = len(row) == 2 and {*columns[0], *columns[1]} <= {"0", "1"}
        return matrix_rows == len(row) + 1 if matrix_rows else not only_bits
    if not is_word(row[0]) and any(map(is_number, row)):
        return False
    numbered = _counts_up(row[1:]) and matrix_rows != len(row) - 1
    return (numbered or not any(map(is_number, row))) and not _recurs(row, below)


def _counts_up(row: Record) -> bool:
    return len(row) > 1 and any(
        row == [str(i + start) for i in range(len(row))] for start in (0, 1)
    )


def _recurs(row: Record, below: list[Record]) -> bool:
    """Whether a word of `row` recurs in its column, as a class does and a heading does not."""
    others = [each for each in below if each != row] or below
    if len(set(filter(None, row))) == 1 < _count_filled(row):
        others = below
    return any(
        is_word(cell)
        and any(i < len(each) and each[i].casefold() == cell.casefold() for each in others)
        for i, cell in enumerate(row[:50])
    )


def _count_filled(row: Record) -> int:
    return sum(map(bool, row))
