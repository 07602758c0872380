"""What the models learn from: a table's columns, its free text, or a sparse matrix."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from labelnoise.core.arrays import Array
from labelnoise.core.progress import Progress
from labelnoise.methods.tabular.sparse_tables import LeadingComponents
from labelnoise.methods.tabular.tables import MAX_CATEGORIES, TableEncoder
from labelnoise.methods.tabular.text import TermWeights, as_texts
from labelnoise.tables.cell_values import as_feature
from labelnoise.tables.cells import some
from labelnoise.tables.columns import Labelled
from labelnoise.tables.limits import check_shape

_COMPONENTS = 100


@dataclass(frozen=True)
class Features:
    """`dense` is for every learner. `wide` is the sparse matrix that some of it summarizes."""

    dense: Array
    wide: sparse.csr_array | None = None


def sparse_features(matrix: sparse.csr_array) -> Features:
    check_shape(matrix.shape[0], _COMPONENTS, "Reduced to its leading components, the table")
    components = LeadingComponents(matrix, _COMPONENTS)
    return Features(components(matrix), components.scaled(matrix))


def standardized(vectors: Array) -> Features:
    return Features(TableEncoder(vectors)(vectors))


def table_features(
    data: Labelled, encoder: str | None, notes: list[str], progress: Progress
) -> Features:
    """`encoder` names a sentence model for the text columns, which are otherwise TF-IDF."""
    texts = data.identifiers.iloc[:, data.texts]
    unused = [name for i, name in enumerate(data.identifiers.columns) if i not in data.texts]
    if unused:
        names = some(repr(name or "the unnamed column") for name in map(str, unused))
        notes.append(
            f"Taken for identifiers, and not used as features: {names}. --keep overrides that."
        )
    columns = _encoded_columns(data, notes)
    if not data.texts:
        if encoder is not None:
            raise ValueError(
                f"The encoder {encoder!r} is for text or images, but no column holds free text. "
                "Name one with --text."
            )
        if not columns.size:
            raise ValueError(
                "No column varies, other than the label and identifiers, so nothing can predict "
                "the label. Add features, or name one with --keep, or a column of text with --text."
            )
        return Features(columns)
    names = some(map(repr, texts.columns))
    notes.append(f"Read as free text, and encoded by {encoder or 'TF-IDF'}: {names}.")
    if encoder is None:
        text = sparse_features(TermWeights(texts)(texts))
    else:
        from labelnoise.diagnosis.inputs.sentences import sentence_features

        each = [sentence_features(as_texts(cells), encoder, progress) for _, cells in texts.items()]
        text = standardized(np.hstack(each))
    beside = columns / max(columns.shape[1], 1) ** 0.5
    wide = (
        None if text.wide is None else sparse.hstack([text.wide, sparse.csr_array(beside)], "csr")
    )
    return Features(np.hstack([columns, text.dense]), wide)


def _encoded_columns(data: Labelled, notes: list[str]) -> Array:
    # In order of name, so that the order of a file's columns does not change the random draws.
    columns = sorted(
        (as_feature(column, name in data.kept) for name, column in data.table.items()),
        key=lambda each: str(each.name).casefold(),
    )
    columns = [column for column in columns if column.nunique(dropna=False) > 1]
    if not columns:
        return np.zeros((len(data.labels), 0))
    if copies := [repr(each.name) for each in columns if _copies_labels(each, data)]:
        notes.append(
            f"The label can be read off {some(copies)}. A column that was made from the label "
            "hides any noise: leave it out with --ignore."
        )
    width = sum(
        min(each.nunique() + 1, MAX_CATEGORIES) if each.dtype == object else 1 for each in columns
    )
    check_shape(len(data.labels), width, "With a column for each category, the table")
    features = pd.concat(columns, axis=1, ignore_index=True)
    return TableEncoder(features)(features)


def _copies_labels(column: pd.Series, data: Labelled) -> bool:
    values, distinct = pd.factorize(column, use_na_sentinel=False)
    classes = len(data.classes)
    return len(distinct) == classes == len(pd.unique(values * classes + data.labels))
