"""A model's probabilities from a table's columns, each matched with its class."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api import types
from scipy.optimize import linear_sum_assignment

from labelnoise.core.arrays import Array
from labelnoise.core.labels import name_key, spelling
from labelnoise.methods.transition.published import pair_counts
from labelnoise.tables.cell_values import as_feature, numeric_column
from labelnoise.tables.cells import is_number, name_row, some
from labelnoise.tables.classes import (
    NO_LABEL,
    check_class_count,
    check_distinct,
    class_finder,
    natural_order,
    without_shared_words,
)
from labelnoise.tables.columns import Labelled, has_numbered_columns
from labelnoise.theory.probability import sum_tolerance, sums_to_one


@dataclass(frozen=True)
class LabelledProbabilities:
    classes: list[str]
    probabilities: Array
    labels: Array


def interpret_predictions(data: Labelled, notes: list[str]) -> LabelledProbabilities:
    """Columns are matched with classes by name if they can be, and otherwise by their order."""
    table = data.table
    headings = list(map(spelling, table.columns))
    numeric = [
        i
        for i, (_, column) in enumerate(table.items())
        if types.is_numeric_dtype(column) or types.is_numeric_dtype(as_feature(column.iloc[:1000]))
    ]
    if not numeric:
        raise ValueError("No column holds probabilities. Give a column of them for each class.")
    numbered = has_numbered_columns(table)
    named = {} if numbered else _named_columns({i: headings[i] for i in numeric}, data.classes)
    used = _probability_columns(table, list(named) if len(named) > 1 else numeric)
    if unused := [repr(name) for i, name in enumerate(headings) if i not in used]:
        notes.append(f"Not read as probabilities: {some(unused)}.")
    values = np.column_stack([numeric_column(table.iloc[:, i]) for i in used])
    if len(used) == 1 and len(data.classes) == 2:
        of = int(name_key(named.get(used[0], "")) != name_key(data.classes[0]))
        notes.append(
            f"Column {headings[used[0]]!r} was read as the probability of {data.classes[of]!r}."
        )
        values = np.column_stack([1 - values, values] if of else [values, 1 - values])
        classes, used = data.classes, used * 2
    elif len(named) > 1:
        classes = [named[i] for i in used]
    else:
        classes = _classes_by_order([headings[i] for i in used], data, notes, numbered)
    check_class_count(classes)
    by_case = len(set(map(name_key, data.classes))) < len(data.classes)
    check_distinct(classes, "columns", str if by_case else name_key)
    values = _checked(values, table.index, [headings[i] for i in used], notes)
    predictions = _with_labels(classes, values, data)
    if doubt := _sign_of_shuffled_columns(predictions):
        if not named:
            raise ValueError(f"{doubt} Name each column after its class.")
        notes.append(f"{doubt} Check the columns' names.")
    return predictions


def _named_columns(headings: dict[int, str], classes: list[str]) -> dict[int, str]:
    """The class that each heading names, in the commonest pattern, such as p_cat and p_dog."""
    keys = {i: name_key(heading) for i, heading in headings.items()}
    wanted = set(map(name_key, classes))
    patterns = Counter(
        key.rpartition(name)[::2]
        for name in sorted(wanted)[:20]
        for key in keys.values()
        if name in key
    )

    def names(before: str, after: str) -> dict[int, str]:
        return {
            i: headings[i][len(before) : len(headings[i]) - len(after)]
            for i, key in keys.items()
            if key.startswith(before) and key.endswith(after) and len(key) > len(before + after)
        }

    def matches(named: dict[int, str]) -> int:
        return len(wanted & set(map(name_key, named.values())))

    best = max((names(*pattern) for pattern, _ in patterns.most_common(5)), key=matches, default={})
    return best if matches(best) >= min(2, len(headings)) else {}


def _probability_columns(table: pd.DataFrame, candidates: list[int]) -> list[int]:
    """Those that sum to 1, where others such as a fold or a confidence stand among them."""
    head = np.column_stack([numeric_column(table.iloc[:200, i]) for i in candidates])
    head = head[~np.isnan(head).any(axis=1)]
    if len(head) and len(candidates) <= len(head) / 4:
        for whole in (1, 100):
            if sums_to_one(head.sum(axis=1) / whole).mean() > 0.5:
                break
            chosen = np.linalg.lstsq(head, np.full(len(head), whole))[0] > 0.5
            if chosen.sum() > 1 and sums_to_one(head[:, chosen].sum(axis=1) / whole).all():
                return [i for i, keep in zip(candidates, chosen, strict=True) if keep]
    return candidates


def _classes_by_order(
    headings: list[str], data: Labelled, notes: list[str], numbered: bool
) -> list[str]:
    count, keys = len(headings), set(map(name_key, data.classes))
    if len(data.classes) == count:
        # The order of scikit-learn's columns, in which capitals come first.
        classes = data.classes if all(map(is_number, data.classes)) else sorted(data.classes)
    else:
        ranges = ([str(k + start) for k in range(count)] for start in (0, 1))
        classes = next((each for each in ranges if keys <= set(each)), [])
    short = without_shared_words(headings)
    in_order = numbered or all(map(str.isdigit, short)) or all(map(str.isdigit, keys))
    if not classes or not in_order:
        raise ValueError(
            f"The {count} columns of probabilities ({some(headings)}) cannot be matched with the "
            f"{len(data.classes)} labels ({some(data.classes)}). Name each column after its "
            "class, as in cat or p_cat."
        )
    if not (numbered and name_key(classes[0]) == "0"):
        pairs = (f"{heading} is {name}" for heading, name in zip(headings, classes, strict=True))
        notes.append(f"Columns were matched with the classes by their order: {some(pairs)}.")
    return classes


def _checked(values: Array, rows: pd.Index, headings: list[str], notes: list[str]) -> Array:
    if not (values >= 0).all():
        row, column = np.argwhere(~(values >= 0))[0]
        entry = values[row, column]
        raise ValueError(
            f"Column {headings[column]!r} {'has a gap' if np.isnan(entry) else 'is out of range'} "
            f"in {name_row(rows, row)}, but it must hold a probability from 0 to 1. "
            + ("Fill it, or drop the row." if np.isnan(entry) else "For logits, apply a softmax.")
        )
    sums = values.sum(axis=1)
    whole = 100 if 90 < np.median(sums) < 110 else 1
    tolerance = sum_tolerance(values[:1000] / whole)
    if not (fine := sums_to_one(sums / whole, tolerance)).all():
        row = int(np.argmin(fine))
        raise ValueError(
            f"The probabilities in {name_row(rows, row)} sum to {sums[row]:.6g} over the columns "
            f"{some(headings)}, but they must sum to {whole}, within {tolerance:.1%}. Give "
            "every class's column and no other, with more decimals if they are rounded."
        )
    if (miss := np.abs(sums / whole - 1).max()) > 1e-6:
        notes.append(f"The probabilities missed their sum by up to {miss:.2g}, and were rescaled.")
    values /= sums[:, None]
    return values


def _with_labels(classes: list[str], values: Array, data: Labelled) -> LabelledProbabilities:
    """The classes in sorted order, whatever the order of the columns."""
    order = sorted(range(len(classes)), key=lambda k: natural_order(classes[k]))
    names = [classes[k] for k in order]
    indices = np.array(list(map(class_finder(names), data.classes)))
    for k, name in enumerate(data.classes):
        if indices[k] == NO_LABEL or indices[k] in indices[:k]:
            where = name_row(data.table.index, int(np.argmax(data.labels == k)))
            raise ValueError(
                f"The label {name!r} in {where} has no column of probabilities. The columns are "
                f"for {some(map(repr, classes), most=12)}. Correct the label, or add its column."
            )
        names[indices[k]] = name
    ordered = values if order == sorted(order) else values[:, order]
    return LabelledProbabilities(names, ordered, indices[data.labels])


def _sign_of_shuffled_columns(predictions: LabelledProbabilities) -> str | None:
    """Columns in the wrong order would otherwise be reported as heavy noise."""
    classes = predictions.classes
    counts = pair_counts(predictions.probabilities.argmax(axis=1), predictions.labels, len(classes))
    best = linear_sum_assignment(counts, maximize=True)[1]
    gain = counts[np.arange(len(classes)), best] - counts.diagonal()
    worst = int(np.argmax(gain))
    seen = counts[worst, best[worst]] + counts[worst, worst]
    if gain.sum() < 0.3 * counts.sum() or gain[worst] < 5 * np.sqrt(seen):
        return None
    now, at_best = np.array([counts.trace(), counts.trace() + gain.sum()]) / counts.sum()
    return (
        f"Rows predicted as {classes[worst]!r} mostly carry the label {classes[best[worst]]!r}. "
        f"In another order the columns would agree with {at_best:.0%} of the labels, not "
        f"{now:.0%}, and that cannot be told from noise."
    )
