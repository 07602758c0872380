"""The diagnosis of labelled data: a table, a sparse matrix or a folder of images."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse

from labelnoise.core.arrays import standardized as in_known_form
from labelnoise.core.progress import Progress, silent
from labelnoise.diagnosis.checks.sample import ANSWER, TAG
from labelnoise.diagnosis.inputs.features import (
    Features,
    sparse_features,
    standardized,
    table_features,
)
from labelnoise.diagnosis.inputs.groups import group_column, group_rows
from labelnoise.diagnosis.inputs.probabilities import LabelledProbabilities
from labelnoise.diagnosis.predictions import diagnose_probabilities
from labelnoise.diagnosis.result import SUSPECTS_STORED, Diagnosis
from labelnoise.methods.tabular.groups import Groups
from labelnoise.methods.tabular.out_of_sample import FOLDS, out_of_sample_probabilities
from labelnoise.methods.tabular.sparse_tables import as_sparse, is_wide
from labelnoise.methods.transition.registry import DEFAULT_ESTIMATOR, check_estimator
from labelnoise.simulate.sampling import Seed, generator
from labelnoise.tables.columns import Labelled, check_same_order, checked_frame, split_labels
from labelnoise.tables.limits import check_shape

_MOST_COLUMNS_SHOWN = 30


def diagnose_table(
    table: Any,
    label: Any = None,
    *,
    method: str = DEFAULT_ESTIMATOR,
    group: Any = None,
    text: Any = None,
    encoder: str | None = None,
    keep: Any = None,
    missing: Any = None,
    checked: Any = None,
    seed: Seed = 0,
    progress: Progress = silent,
) -> Diagnosis:
    """How noisy a table's labels are, judged by models that are cross-validated on its features.

    Args:
        table: An array, a sparse matrix, or a data frame that may hold categories, free text and
            gaps. Columns that identify rows are not used. Or the path of a folder that has a
            subfolder of images for each class.
        label: The given labels, or the name of the column that holds them. A folder needs none.
        method: "anchor-sets", "anchor-points", "confident-joint", "dual-t" or "neighbours".
        group: What each row is about, such as a patient, as a column's name or a value a row. No
            row is judged by a model that saw its group. By default, a repeating ID and features
            that are nearly equal make the groups.
        text: The name of a column of free text, or a list of them, if they are not recognized.
        encoder: A pretrained model, by hub name or folder. Without one, text is encoded by
            TF-IDF and images by facebook/dinov2-small.
        keep: A column, or a list of them, to take as it is and never for an ID. For the labels
            ("label", if they are an array), it makes every spelling a class of its own.
        missing: A value, or a list of them, that means no label. "" turns off the guess that marks
            such as "NA" do.
        checked: The frame from `to_check`, with its `correct_label` filled in, or a list of them.
        seed: Seeds the folds and the models.
        progress: Is called with a step's name, how much of it is done, and its total.

    Returns:
        The diagnosis, with every row's best label in `labels`.

    Examples:
        >>> from labelnoise import diagnose_table
        >>> from sklearn.datasets import make_blobs
        >>> x, given = make_blobs(400, centers=[[0, 0], [8, 0]], shuffle=False, random_state=0)
        >>> given[::5] = 1 - given[::5]
        >>> found = diagnose_table(x, given)
        >>> found.verdict, found.relabelled
        ('noisy', 80)
    """
    check_estimator(method, has_features=True)
    notes: list[str] = []
    rng, guesses = generator(seed), {"keep": keep, "subject": group_column(group)}

    def diagnose(data: Labelled, features: Features) -> Diagnosis:
        groups = group_rows(data, group, features.dense)
        return _diagnose(data, features, groups, method, checked, rng, notes, progress)

    if isinstance(table, str | PathLike):
        folder = _image_folder(table, label, text)
        from labelnoise.diagnosis.inputs import images

        listed = images.read_images(folder, notes)
        data = split_labels(listed, "label", notes, missing=missing or "", **guesses)
        files, encoder = listed["file"], encoder or images.DEFAULT_ENCODER
        notes.append(f"The images were encoded by {encoder}.")
        found = diagnose(
            data, standardized(images.image_features(folder, files, encoder, progress))
        )
        first = files.loc[[] if found.suspects is None else found.suspects.index[:SUSPECTS_STORED]]
        return replace(found, pictures=images.pictures(folder, first))
    if label is None:
        raise ValueError("label is missing. Give the labels, or the name of their column.")
    check_same_order(table, label)
    check_same_order(table, group, "group")
    table, label = in_known_form(table), in_known_form(label)
    if sparse.issparse(table) and (types.is_scalar(label) or (text, encoder) != (None, None)):
        raise ValueError(
            "A sparse matrix has no named columns. Give its labels as an array, and leave out "
            "text and encoder."
        )
    if is_wide(table):
        matrix = as_sparse(table)
        rows = pd.DataFrame(index=range(matrix.shape[0]))
        data = split_labels(rows, label, notes, missing=missing, **guesses)
        return diagnose(data, sparse_features(matrix[data.table.index.to_numpy()]))
    table = checked_frame(table, "table")
    data = split_labels(table, label, notes, text=text, missing=missing, **guesses)
    return diagnose(data, table_features(data, encoder, notes, progress))


def _image_folder(path: Any, label: Any, text: Any) -> Path:
    if not Path(path).is_dir():
        raise ValueError(
            f"{path} is not a folder. Give a folder of images by class, or a table as a data frame."
        )
    if label is not None or text is not None:
        raise ValueError(
            f"{path} is a folder, whose subfolders give the images' labels. Name no column."
        )
    return Path(path)


def _diagnose(
    data: Labelled,
    features: Features,
    groups: Groups | None,
    method: str,
    checked: Any,
    rng: np.random.Generator,
    notes: list[str],
    progress: Progress,
) -> Diagnosis:
    classes = len(data.classes)
    check_shape(len(data.labels), classes, "The table of rows by classes")
    learned = out_of_sample_probabilities(
        features.dense,
        data.labels,
        classes,
        rng,
        progress,
        features.wide,
        groups.index if groups else None,
    )
    if groups:
        notes.append(
            f"{groups}. No row was judged by a model that saw its group, and the intervals allow "
            "for the groups. --group names others."
        )
    weights = learned.weights.items()
    blend = ", ".join(f"{weight:.0%} {name}" for name, weight in weights if weight >= 0.005)
    notes.append(f"The model is a blend, cross-validated over {FOLDS} folds: {blend}.")
    predictions = LabelledProbabilities(data.classes, learned.probabilities, data.labels)
    return diagnose_probabilities(
        "table",
        predictions,
        data,
        method,
        rng,
        notes,
        checked,
        groups,
        features.dense,
        learned,
        content=_content(data),
    )


def _content(data: Labelled) -> pd.DataFrame:
    """Whoever checks a row needs to see it, unless it is a vector of many or unnamed numbers."""
    shown = [isinstance(name, str) and name not in (ANSWER, TAG, "given") for name in data.table]
    if sum(shown) > _MOST_COLUMNS_SHOWN:
        return data.identifiers
    return pd.concat([data.identifiers, data.table.loc[:, shown]], axis=1)
