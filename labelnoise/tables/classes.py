"""Class names as people type them, and their indices."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from labelnoise.core.arrays import Array
from labelnoise.core.labels import class_name, name_key, spelling, spellings_by_class
from labelnoise.tables.cells import MISSING, is_number, some
from labelnoise.tables.nested_cells import NESTED, plain_labels, unpacked
from labelnoise.theory.transition import MAX_CLASSES

NO_LABEL = -1

_PRINTED_GAPS = ("nan", "NaN", "<NA>", "#N/A", "\\N")
_LISTED = re.compile(r"""[^,;|#+/&\[\]{}()'"]+""")
_FIRST_WORD = re.compile(r"^([^\W_]+[ _:.=(\[-]+|[^\W\d_]+(?=\d+$))")
_LAST_WORD = re.compile(r"([ _.(\[-]+[^\W_]+[)\]]?|[)\]])$")


def index_labels(
    values: pd.Series,
    notes: list[str],
    known: Collection[str] = (),
    missing: Any = None,
    as_typed: bool = False,
) -> tuple[list[str], Array]:
    """The classes in sorted order, and each value's index or `NO_LABEL`.

    `missing` is the value or values that mean no label. If it is None, marks such as "NA" do,
    unless their key is in `known`. Spellings that differ only in case, spacing or a final full stop
    are one class. `as_typed` turns off both guesses.
    """
    if not as_typed:
        values = plain_labels(values)
    elif values.dtype == object:
        values = values.map(lambda cell: str(unpacked(cell)) if isinstance(cell, NESTED) else cell)
    codes, distinct = pd.factorize(values)
    if len(distinct) > 20 * MAX_CLASSES:
        check_class_count(distinct)
    key_of = spelling if as_typed else name_key
    uses = spellings_by_class(distinct, np.bincount(codes[codes >= 0]), key_of)
    names = {key: class_name(each) for key, each in uses.items()}
    sizes = {names[key]: each.total() for key, each in uses.items() if key}
    if missing is None and not as_typed:
        absent = _marks_of_no_label(sizes, known, notes)
    else:
        absent = set(map(key_of, listed(missing)))
    keys = sorted((key for key in uses if key and key not in absent), key=natural_order)
    classes = [names[key] for key in keys]
    if not as_typed:
        _refuse_several_labels({name: sizes[name] for name in classes})
    if merged := [" = ".join(map(repr, uses[key])) for key in keys if len(uses[key]) > 1]:
        notes.append(
            f"These spellings were read as one class: {some(merged)}. To tell them apart, name "
            "their column with --keep."
        )
    if sum(sizes.values()) > 30 * len(keys) and (
        rare := [repr(name) for name in classes if sizes[name] <= 2]
    ):
        notes.append(f"Given only once or twice, and perhaps mistyped: {some(rare)}.")
    position = {key: k for k, key in enumerate(keys)}
    indices = np.array([*(position.get(key_of(value), NO_LABEL) for value in distinct), NO_LABEL])
    return classes, indices[codes]


def listed(values: Any) -> list[Any]:
    """An option that takes nothing, one value or several, as a list."""
    return [] if values is None else list(values) if types.is_list_like(values) else [values]


def class_finder(classes: Sequence[str]) -> Callable[[Any], int]:
    """Gives the index of the class with a cell's spelling, or else of the only one with its key."""
    by_spelling = {name: k for k, name in enumerate(classes)}
    keys = list(map(name_key, classes))
    shared = {key for key, count in Counter(keys).items() if count > 1}
    by_key = {key: k for k, key in enumerate(keys) if key not in shared}
    return lambda cell: by_spelling.get(spelling(cell), by_key.get(name_key(cell), NO_LABEL))


def _marks_of_no_label(sizes: dict[str, int], known: Collection[str], notes: list[str]) -> set[str]:
    """NA is also North America and Namibia, so it must be rare, and unlike the other labels."""
    marks = [name for name in sizes if name_key(name) in MISSING and name_key(name) not in known]
    others = [name for name in sizes if name not in marks]
    for mark in marks if not all(map(is_number, others)) else ():
        common = sizes[mark] >= max(sum(sizes.values()) / 10, 5)
        alike = [len(name) == 2 and name.isupper() == mark.isupper() for name in others]
        if mark not in _PRINTED_GAPS and (common or (len(mark) == 2 and np.mean(alike) > 0.6)):
            raise ValueError(
                f"{sizes[mark]:,} rows have the label {mark!r}, which may be a class beside "
                f"{some(map(repr, others), most=3)}, or may mean no label. Say which: "
                f'--missing "{mark}" leaves those rows out, and --missing "" makes it a class.'
            )
    if marks:
        notes.append(f'Read as no label: {some(map(repr, marks))}. For a class, pass --missing "".')
    return set(map(name_key, marks))


def _refuse_several_labels(sizes: dict[str, int]) -> None:
    """A label such as "refund,billing", whose parts are labels too, is no class of its own."""
    parts = {name: frozenset(map(name_key, _LISTED.findall(name))) - {""} for name in sizes}
    alone = set().union(*(each for each in parts.values() if len(each) == 1))
    lists = [name for name, each in parts.items() if len(each) > 1 and each <= alone]
    lists = [name for name in lists if not re.fullmatch(r"\d+,[05]0?", name)]
    # One class may well be called "bug/crash", beside "bug" and "crash".
    plain = len(lists) > 1 or any(re.search("[,;|#]", name) for name in lists)
    if plain and (rows := sum(sizes[name] for name in lists)) > max(2, sum(sizes.values()) / 100):
        raise ValueError(
            f"{rows:,} rows have several labels, as in {some(map(repr, lists), most=3)}, but each "
            "must have one. Diagnose one label at a time, as a column of yes and no. If each "
            "combination is a class of its own, name the column with --keep."
        )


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
        return 0, float(key), key, name
    return 1, re.sub(r"\d+", lambda digits: digits[0].zfill(20), key), key, name


def check_distinct(names: Iterable[str], what: str, key: Callable[[str], str] = name_key) -> None:
    seen = set()
    for name in names:
        if key(name) in seen:
            raise ValueError(f"Two {what} are named {name!r}. Give each class one.")
        seen.add(key(name))


def without_shared_words(names: Sequence[str]) -> list[str]:
    """The names without a word that all start or end with, as in "true cat" and "true dog"."""
    for word in (_FIRST_WORD, _LAST_WORD):
        while len(names) > 1:
            found = {match and match[0] for match in map(word.search, names)}
            if len(found) > 1 or None in found:
                break
            names = [word.sub("", name) for name in names]
    return list(names)
