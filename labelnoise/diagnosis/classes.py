"""Class names as people type them, and their indices."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from labelnoise.readers.cells import MISSING, name_key, some, spelling
from labelnoise.theory.probability import Array
from labelnoise.theory.transition import MAX_CLASSES

NO_LABEL = -1

_FIRST_WORD = re.compile(r"^([^\W_]+[ _:.=(\[-]+|[^\W\d_]+(?=\d+$))")
_LAST_WORD = re.compile(r"([ _.(\[-]+[^\W_]+[)\]]?|[)\]])$")


def index_labels(
    values: pd.Series, notes: list[str], known: Collection[str] = ()
) -> tuple[list[str], Array]:
    """The classes in sorted order, and each value's index or `NO_LABEL`.

    Spellings that differ only in case, spacing or a final full stop are one class. A name such as
    "NA" is a missing label, unless its key is in `known`.
    """
    try:
        codes, distinct = pd.factorize(values)
    except TypeError:
        raise ValueError(
            "A label is a list or an object, but each must be one name or number."
        ) from None
    if len(distinct) > 20 * MAX_CLASSES:
        check_class_count(distinct)
    uses: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for value, count in zip(distinct, np.bincount(codes[codes >= 0]), strict=True):
        if name_key(value) not in MISSING or name_key(value) in known:
            uses[name_key(value)][spelling(value)] += count
    keys = sorted(uses, key=natural_order)
    classes = [
        max(uses[key], key=lambda name: (not name.endswith("."), uses[key][name], name))
        for key in keys
    ]
    if merged := [" = ".join(map(repr, each)) for each in uses.values() if len(each) > 1]:
        notes.append(f"These spellings were read as one class: {some(merged)}.")
    totals = [sum(uses[key].values()) for key in keys]
    if sum(totals) > 30 * len(keys) and (
        rare := [repr(name) for name, total in zip(classes, totals, strict=True) if total <= 2]
    ):
        notes.append(f"Given only once or twice, and perhaps mistyped: {some(rare)}.")
    position = {key: k for k, key in enumerate(keys)}
    indices = np.array([*(position.get(name_key(value), NO_LABEL) for value in distinct), NO_LABEL])
    return classes, indices[codes]


def check_class_count(classes: Sequence[Any]) -> None:
    if len(classes) < 2:
        raise ValueError(
            f"The labels hold {len(classes)} class{'' if len(classes) else 'es'} {list(classes)}, "
            "but noise needs at least 2. Check that the label column is the right one."
        )
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"There are {len(classes):,} classes ({some(classes[:3], len(classes))}), and the "
            f"limit is {MAX_CLASSES:,}. Check that these are the labels, or merge rare classes."
        )


def natural_order(name: str) -> tuple[Any, ...]:
    """A sort key that puts 2 before 10, and class2 before class10."""
    key = name.casefold()
    if re.fullmatch(r"[-+]?\d{1,15}(\.\d+)?", key):
        return 0, float(key), key
    return 1, re.sub(r"\d+", lambda digits: digits[0].zfill(20), key), key


def check_distinct(names: Iterable[str], what: str) -> None:
    seen = set()
    for name in names:
        if name_key(name) in seen:
            raise ValueError(f"Two {what} are named {name!r}. Give each class one.")
        seen.add(name_key(name))


def without_shared_words(names: Sequence[str]) -> list[str]:
    """The names without a word that all start or end with, as in "true cat" and "true dog"."""
    for word in (_FIRST_WORD, _LAST_WORD):
        while len(names) > 1:
            found = {match and match[0] for match in map(word.search, names)}
            if len(found) > 1 or None in found:
                break
            names = [word.sub("", name) for name in names]
    return list(names)
