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
_SUBJECT_NAME = re.compile(
    r"(?i)(patient|subject|participant|person|user|customer|client|speaker|author|student|household"
    r"|session)[ _.-]?(name|no\.?|nr\.?|number|code|key|id)?"
)
# Among fewer rows than this, the values of a real feature can easily all differ.
ROWS_TO_JUDGE = 20


def is_id_heading(name: object) -> bool:
    return bool(_ID_NAME.fullmatch(str(name)))


def may_head_names(name: object) -> bool:
    """Whether a heading is that of an ID, or would be if the values below it all differ."""
    return is_id_heading(name) or (isinstance(name, str) and bool(_COUNTER_NAME.fullmatch(name)))


def may_head_subjects(name: object) -> bool:
    """Whether rows with the same value under this heading are likely to be about one thing."""
    return is_id_heading(name) or bool(_SUBJECT_NAME.fullmatch(str(name)))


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
        return distinct == len(values) or distinct >= max(ROWS_TO_JUDGE, len(values) / 4)
    if len(values) < ROWS_TO_JUDGE:
        return False
    if not numeric:
        return distinct >= 0.9 * len(values)
    # Prices may all differ too, so numbers must also count the rows with few gaps.
    counts_rows = float(values.max()) - float(values.min()) < 2 * len(values)
    return types.is_integer_dtype(values) and distinct == len(values) and counts_rows
