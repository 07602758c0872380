"""Tell the columns that only name rows from those that describe them."""

import re

import pandas as pd
from pandas.api import types

from labelnoise.methods.tabular.tables import is_categorical

_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|uuid|guid)|id[ _.-].*|idx|row([ _]?(no|number))?|unnamed: \d+|#)"
    r"|.*[a-z]I[Dd]"
)
_COUNTER_NAME = re.compile(r"(?i)|index|key|no\.?|nr\.?|item|task|example|sample|image|file(name)?")
# Among fewer rows than this, the values of a real feature can easily all differ.
_ROWS_TO_JUDGE = 20


def is_id_heading(name: object) -> bool:
    return bool(_ID_NAME.fullmatch(str(name)))


def may_head_names(name: object) -> bool:
    """Whether a heading is that of an ID, or would be if the values below it all differ."""
    return is_id_heading(name) or (isinstance(name, str) and bool(_COUNTER_NAME.fullmatch(name)))


def names_rows(column: pd.Series) -> bool:
    """Whether a column is an ID, which says nothing about a new row.

    A `store_id` with a few values is a feature, and so are floats under any other heading.
    """
    values = column.dropna()
    if len(values) < 2 or types.is_bool_dtype(values):
        return False
    numeric = not is_categorical(values)
    distinct = values.nunique()
    if is_id_heading(column.name) or str(column.name).lower() == "index":
        return distinct == len(values) or distinct >= max(_ROWS_TO_JUDGE, len(values) / 4)
    if len(values) < _ROWS_TO_JUDGE:
        return False
    if not numeric:
        return distinct >= 0.9 * len(values)
    # Measurements within this span would repeat about five times or more.
    crowded = float(values.max()) - float(values.min()) < len(values) ** 2 / 10
    return types.is_integer_dtype(values) and distinct == len(values) and crowded
