"""A column's cells as what a model can use: numbers, dates as numbers, or categories."""

import warnings

import numpy as np
import pandas as pd
from pandas.api import types
from pandas.tseries.api import guess_datetime_format

from labelnoise.core.labels import name_key
from labelnoise.tables.cells import MISSING, decimal_mark, name_row, parse_numbers

# Past this, sums of squares overflow. Such a number is usually a program's mark for no value.
_LARGEST = 1e100
_DATE_LIKE = r"\d[-/.: ]\w+[-/.:, ]+\d|\d:\d|[A-Za-z]{3} \d+, \d"


def as_feature(column: pd.Series, as_typed: bool = False) -> pd.Series:
    """Numbers and dates as floats. Categories ignore case and spacing, unless `as_typed`."""
    if types.is_numeric_dtype(column):
        return numeric_column(column)
    if (seconds := as_seconds(column)) is not None:
        return seconds
    codes, distinct = pd.factorize(column.astype("string"))
    numbers, words = as_numbers(pd.Series(distinct))
    # Among many different numbers, a few words are slips. Among few, all are categories.
    if not words.any() or (numbers.count() > 20 and words.mean() < 0.2):
        return numeric_column(column)
    keys = (
        distinct
        if as_typed
        else [None if key in MISSING else key for key in map(name_key, distinct)]
    )
    if set(keys) <= {"true", "false", None}:
        truths = [np.nan if key is None else key == "true" for key in (*keys, None)]
        return pd.Series(np.array(truths, float)[codes], column.index, name=column.name)
    return pd.Series(
        np.array([*keys, None], dtype=object)[codes], column.index, object, column.name
    )


def numeric_column(column: pd.Series) -> pd.Series:
    """The column as floats, with NaN for a gap. Any other cell is refused by its row."""
    if types.is_numeric_dtype(column):
        numbers = pd.Series(column.to_numpy(float, na_value=np.nan), column.index, name=column.name)
        wrong = np.abs(numbers) > _LARGEST
    else:
        numbers, wrong = as_numbers(column)
        wrong |= np.abs(numbers) > _LARGEST
    if wrong.any():
        row = int(np.argmax(wrong))
        rule = "" if np.isnan(numbers.iloc[row]) else f", and the limit is ±{_LARGEST:g}"
        raise ValueError(
            f"Column {column.name!r} holds numbers, but {name_row(column.index, row)} has "
            f"{str(column.iloc[row])!r:.40}{rule}. Correct or empty that cell, or leave the "
            "column out with --ignore."
        )
    return numbers


def as_numbers(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The cells as floats, and which of them hold something other than a number or a gap."""
    return parse_numbers(cells, decimal_mark(map(str, cells.iloc[:200]), delimiter=","))


def as_seconds(column: pd.Series) -> pd.Series | None:
    """Dates, times or durations as seconds. None for other cells, or for 01/02/2024 alone."""
    if column.dtype.kind == "m":
        return column.dt.total_seconds().astype(float)
    if types.is_numeric_dtype(column) or not column.count():
        return None
    text = column.astype("string")
    cells, readings = text.dropna(), []
    if not cells.iloc[:20].str.contains(_DATE_LIKE).any():
        return None
    text = text.mask(text.str.lower().isin(MISSING))
    with warnings.catch_warnings():
        # That the day does not stand where it was expected, which is why both are tried.
        warnings.simplefilter("ignore", UserWarning)
        last = str(text.dropna().iloc[-1])
        guessed = [guess_datetime_format(last, dayfirst=first) for first in (False, True)]
    guessed += [form.replace("%B", "%b") for form in guessed if form]  # May is short and long.
    for form in dict.fromkeys(filter(None, ("ISO8601", *guessed, "%H:%M:%S", "%H:%M"))):
        dates = pd.to_datetime(text, format=form, errors="coerce", utc=True)
        if dates.count() >= 0.98 * text.count():
            readings.append((dates - dates.min()).dt.total_seconds())
            if form == "ISO8601":
                break
    return readings[0] if len(readings) == 1 else None
