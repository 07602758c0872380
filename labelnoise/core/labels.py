"""The one reading of labels: which spellings are one class, and which of them names it."""

import re
import unicodedata
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from labelnoise.core.arrays import Array

_SAVED_BY_NUMPY = re.compile(r"-?\d\.(0+e\+00|\d0{5,}e\+01|\d\d0{5,}e\+02)")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\ufeff"))

Spellings = Counter[str]
"""How often each spelling of one class is used."""


def spelling(cell: Any) -> str:
    """The cell as it was typed, without stray spaces. A whole float was never typed: it is 1."""
    text = " ".join(unicodedata.normalize("NFC", str(cell)).translate(_INVISIBLE).split())
    if isinstance(cell, float | np.floating):
        return text.removesuffix(".0")
    return str(int(float(text))) if _SAVED_BY_NUMPY.fullmatch(text) else text


def name_key(cell: Any) -> str:
    """What two spellings of one name have in common, as Cat and cat or 1.0 and 1 do."""
    key = unicodedata.normalize("NFKC", spelling(cell)).casefold().removesuffix(".")
    return re.sub(r"^([-+]?\d+)[.,]0{1,2}$", r"\1", key)


def spellings_by_class(
    values: Iterable[Any], counts: Iterable[int], key: Callable[[Any], str] = name_key
) -> dict[str, Spellings]:
    uses: dict[str, Spellings] = defaultdict(Counter)
    for value, count in zip(values, counts, strict=True):
        uses[key(value)][spelling(value)] += count
    return uses


def class_name(uses: Spellings) -> str:
    """The commonest spelling, but "cat" before "cat.", and "1" before "1.0"."""
    return max(uses, key=lambda name: (not name.endswith((".", ".0")), uses[name], name))


def _class_key(label: Any) -> str:
    """A lone letter keeps its case, which is what tells a from A among handwritten characters."""
    typed = spelling(label).removesuffix(".")
    return typed if len(typed) == 1 and typed.isalpha() else name_key(label)


def with_one_spelling(labels: Array) -> Array:
    """Labels of text with one spelling for each class, and a warning if that changes any.

    A class with a single spelling keeps it as it is, so that a prediction equals its label.
    """
    if labels.dtype.kind not in "OU" or not all(isinstance(each, str) for each in labels):
        return labels
    distinct, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    keys, uses = list(map(_class_key, distinct)), spellings_by_class(distinct, counts, _class_key)
    variants = Counter(keys)
    if len(variants) == len(keys):
        return labels
    names = [
        class_name(uses[key]) if variants[key] > 1 else str(value)
        for key, value in zip(keys, distinct, strict=True)
    ]
    pairs = zip(distinct.tolist(), names, strict=True)
    merged = [f"{value!r} as {name!r}" for value, name in pairs if value != name]
    warnings.warn(
        f"Labels that differ only in case, spacing or a final full stop are one class, so these "
        f"were read alike: {', '.join(merged[:5])}. To keep them apart, number the classes.",
        stacklevel=2,
    )
    return np.array(names, dtype=object if labels.dtype == object else str)[codes]
