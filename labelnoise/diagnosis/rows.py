"""The rows of a diagnosis, with what is believed of each one's clean class."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from labelnoise.core.arrays import Array
from labelnoise.theory.probability import pick


@dataclass(frozen=True)
class Rows:
    """The rows of a table, or the items that were voted on.

    Attributes:
        identifiers: The columns that name them, under the input's own index.
        given: Each one's label, or its commonest vote.
        counts: N x K, how often each was given each label.
        posterior: N x K, the chance of each clean class.
        evidence: N x K, what that came from: a model's probabilities, or the votes' shares.
        groups: Each one's group, if some belong together.
        share_labels: Whether one act of labelling served all the rows of a group.
    """

    identifiers: pd.DataFrame
    classes: list[str]
    given: Array
    counts: sparse.csr_array
    posterior: Array
    evidence: Array
    groups: Array | None = None
    share_labels: bool = False

    def __len__(self) -> int:
        return len(self.given)

    @property
    def chance_wrong(self) -> Array:
        # Summed over the other classes, since 1 - p would round a small chance to 0.
        return self.posterior.sum(axis=1, where=self._is_other()).clip(max=1)

    @property
    def likeliest_other(self) -> Array:
        return np.where(self._is_other(), self.posterior, -1).argmax(axis=1)

    @property
    def best(self) -> Array:
        """The given label, unless another class is likelier."""
        beaten = self.posterior.max(axis=1) > pick(self.posterior, self.given) + 1e-9
        return np.where(beaten, self.posterior.argmax(axis=1), self.given)

    @property
    def units(self) -> Array:
        """A number for each act of labelling, which several rows may share."""
        if self.groups is None or not self.share_labels:
            return np.arange(len(self))
        return pd.factorize(self.groups * len(self.classes) + self.given)[0]

    def _is_other(self) -> Array:
        return np.arange(len(self.classes)) != self.given[:, None]


def with_identifiers(identifiers: pd.DataFrame, **columns: Array) -> pd.DataFrame:
    """A frame for the user: the rows' own names, and then `columns`."""
    names = identifiers.convert_dtypes()
    names.columns = identifier_headings(identifiers)
    return pd.concat([names, pd.DataFrame(columns, names.index)], axis=1)


def identifier_headings(identifiers: pd.DataFrame) -> list[str]:
    return [str(name) or "id" for name in identifiers.columns]
