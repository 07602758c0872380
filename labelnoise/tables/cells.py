"""What a cell's text means: a name, a number as some country writes it, or nothing."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
"""Names that may stand for no value. "none" is not among them, since it is a common class."""

TOTALS = frozenset({"all", "sum", "total", "totals", "grand total"})

# A number's cell may also say so in ways that could be a class's name.
_NO_NUMBER = MISSING | {"none", "-", "--", "–", "—", ".", "#div/0!", "#value!"}
_DECORATION = "[\\s\u00a0\u202f\u2009\u200b'’$€£¥]"
_NUMBER = re.compile(
    r"\(?[-+−]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+|/\d+)?[%-]?\)?|[-+]?inf(inity)?", re.IGNORECASE
)
_CODE = r"0\d+|\+\d+|\d+[eE]\d+|\d{16,}"


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(re.sub(_DECORATION, "", unicodedata.normalize("NFKC", text))))


def is_word(text: str) -> bool:
    return text.strip().casefold() not in _NO_NUMBER and not is_number(text)


def is_code(text: str) -> bool:
    """Digits that would lose something as a number: 007, +4420, 12E3, or 16 and more of them."""
    return bool(re.fullmatch(_CODE, text))


def decimal_mark(cells: Iterable[str], delimiter: str) -> str:
    """The decimal mark that these cells show. One such as 1,234 shows neither."""
    seen = {".": 0, ",": 0}
    unclear = {}
    for cell in cells:
        digits = re.sub(r"[^\d.,e]", "", cell.lower()) if is_number(cell) else ""
        marks = re.findall(r"[.,]", digits)
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
            unclear[marks[0]] = cell
        elif marks.count(marks[-1] if marks else "") == 1:
            seen[marks[-1]] += 1
    if any(seen.values()):
        return max(seen, key=lambda mark: seen[mark])
    doubt = unclear.get("." if delimiter == ";" else ",")
    if doubt and delimiter != ",":
        raise ValueError(
            f"The mark in {doubt!r} may set off decimals or thousands, and no other cell shows "
            'which. Give the decimal mark, as --decimal "." or --decimal ",".'
        )
    return "," if delimiter == ";" and unclear else "."


def parse_numbers(cells: pd.Series, decimal: str = ".") -> tuple[pd.Series, pd.Series]:
    """The cells as floats, and which of them hold something other than a number or a gap."""
    text = cells.astype("string").fillna("").str.normalize("NFKC").str.strip()
    gaps = text.str.lower().isin(_NO_NUMBER)
    text = text.str.replace(_DECORATION, "", regex=True).str.replace("−", "-")
    text = text.str.replace(r"^\((.*)\)$", r"-\1", regex=True)
    text = text.str.replace(r"^(.*\d)-$", r"-\1", regex=True)
    percent = text.str.endswith("%").to_numpy(bool)
    text = text.str.removesuffix("%")
    group = "," if decimal == "." else "."
    grouped = text.str.fullmatch(
        rf"[-+]?[1-9]\d{{0,2}}([{group}]\d{{2,3}})*[{group}]\d{{3}}([{decimal}]\d*)?"
    )
    text = text.mask(grouped, text.str.replace(group, "")).str.replace(",", ".")
    fraction = text.str.fullmatch(r"\d+/0*[1-9]\d*").to_numpy(bool)
    numbers = pd.to_numeric(text.mask(gaps | fraction), errors="coerce").to_numpy(
        float, na_value=np.nan, copy=True
    )
    if fraction.any():
        parts = text[fraction].str.split("/", expand=True).astype(float)
        numbers[fraction] = parts[0] / parts[1]
    values = pd.Series(np.where(percent, numbers / 100, numbers), cells.index, name=cells.name)
    return values, values.isna() & ~gaps.to_numpy(bool)


def numbers_if_possible(column: pd.Series, decimal: str = ".") -> pd.Series:
    """A column of text as numbers, if every cell is a number or a gap, and they are no codes."""
    if any(map(is_word, map(str, column.dropna().iloc[:50]))):
        return column
    numbers, other = parse_numbers(column, decimal)
    codes = (numbers.dropna() % 1 == 0).all() and column.astype("string").str.fullmatch(_CODE).any()
    return column if codes or other.any() else numbers


def plain_integers(names: pd.Series) -> pd.Series:
    """A column of names as integers if those print just as they were typed. Otherwise as it is."""
    text = names.astype("string")
    if not text.str.fullmatch(r"0|-?[1-9][0-9]{0,14}").all():
        return names
    return text.astype("int64[pyarrow]").astype("Int64" if text.hasnans else np.int64)


def name_row(index: pd.Index, position: int) -> str:
    """A row as a message names it. A reader's index holds its number and its line in the file."""
    if list(index.names) == ["row", "line"]:
        return "row {} (line {})".format(*index[position])
    return f"row {index[position]}"


def some(items: Iterable[Any], total: int | None = None, most: int = 5) -> str:
    """The first few items, and how many more there are."""
    listed = [f"{item!s:.60}" for item in items]
    more = (len(listed) if total is None else total) - min(most, len(listed))
    return ", ".join(listed[:most]) + (f" and {more:,} more" if more else "")
