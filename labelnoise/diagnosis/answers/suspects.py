"""The rows whose labels are likeliest to be wrong, and the best label for every row."""

from dataclasses import replace

import numpy as np
import pandas as pd

from labelnoise.core.arrays import Array
from labelnoise.diagnosis.rows import Rows, with_identifiers
from labelnoise.methods.transition.clean_posterior import CleanPosterior

_CHUNK_CELLS = 500_000


def without_zeros(T: Array) -> Array:
    """T with a tenth of each row's errors, and a trace besides, spread over all other labels.

    An error that was never counted is still possible, and its rows must still be ranked.
    """
    off_diagonal = 1 - np.eye(len(T))
    spread = (1 - T.diagonal())[:, None] / 10 + 1e-4
    softened = T * (1 - off_diagonal / 10) + off_diagonal * spread / (len(T) - 1)
    return softened / softened.sum(axis=1, keepdims=True)


def given_the_label(probabilities: Array, labels: Array, T: Array, clean: CleanPosterior) -> Array:
    """The chance of each clean class, from both a row's probabilities and its label."""
    posterior = np.empty_like(probabilities)
    step = max(_CHUNK_CELLS // len(T), 1)
    for start in range(0, len(labels), step):
        rows = slice(start, start + step)
        odds = clean(probabilities[rows]) * T.T[labels[rows]]
        posterior[rows] = odds / odds.sum(axis=1, keepdims=True).clip(min=1e-300)
    return posterior


def with_benefit_of_the_doubt(rows: Rows, checked: Array) -> Rows:
    """While nothing shows that any label is wrong, the odds are even that all of them are right.

    So no label changes unless it was `checked`, and the rows keep their order of doubt.
    """
    posterior = rows.posterior / 2
    posterior[np.arange(len(rows)), rows.given] += 0.5
    posterior[checked] = rows.posterior[checked]
    return replace(rows, posterior=posterior)


def list_suspects(rows: Rows, disputed: Array, checked: Array) -> pd.DataFrame:
    """The `disputed` rows, and any other that is more likely wrong than right, likeliest first.

    A row that has been `checked` is no longer a suspect.
    """
    chances = rows.chance_wrong
    listed = np.flatnonzero((disputed | (chances > 0.5)) & ~checked)
    listed = listed[np.argsort(-chances[listed].round(12), kind="stable")]
    names = np.array(rows.classes, dtype=object)
    return with_identifiers(
        rows.identifiers.iloc[listed],
        given=names[rows.given[listed]],
        suggested=names[rows.likeliest_other[listed]],
        chance_wrong=chances[listed],
    )


def list_labels(rows: Rows) -> pd.DataFrame:
    names = np.array(rows.classes, dtype=object)
    return with_identifiers(
        rows.identifiers,
        given=names[rows.given],
        best=names[rows.best],
        chance_wrong=rows.chance_wrong,
    )
