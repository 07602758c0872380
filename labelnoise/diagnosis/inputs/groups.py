"""Which of a user's rows belong together, by the option `group` or as the table shows."""

from typing import Any

import pandas as pd
from pandas.api import types

from labelnoise.core.arrays import Array, as_series, standardized
from labelnoise.methods.tabular.groups import Groups, as_group_index, find_groups, subject_columns
from labelnoise.tables.columns import Labelled


def group_column(group: Any) -> Any:
    """The column that `group` names, or None if it holds the groups themselves."""
    return group if types.is_scalar(standardized(group)) else None


def group_rows(data: Labelled, group: Any, features: Array | None) -> Groups | None:
    """A column that `group` names must be among the identifiers."""
    if group is None:
        columns = pd.concat([data.identifiers, data.table], axis=1)
        guessable = columns.loc[:, [name not in data.kept for name in columns]]
        texts = data.identifiers.columns[data.texts]
        subjects = subject_columns(
            guessable.drop(columns=texts, errors="ignore"), data.labels, True
        )
        return find_groups(data.labels, features, subjects, None)
    if data.subject is not None:
        values = data.identifiers.iloc[:, data.subject]
    else:
        as_group_index(group, len(data.has_label), "group")
        values = as_series(group, "group")[data.has_label]
    return find_groups(data.labels, features, {}, as_group_index(values, len(data.labels), "group"))
