"""How well each annotator votes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from labelnoise.core.arrays import Array
from labelnoise.core.intervals import Interval
from labelnoise.diagnosis.inputs.votes import Votes
from labelnoise.diagnosis.result_parts import Annotator
from labelnoise.methods.transition.blocs import Bloc
from labelnoise.methods.transition.noise_estimates import share_limits

_MAX_ENTRIES = 1_000_000


def describe_annotators(
    cast: Votes,
    posterior: Array,
    counted: sparse.csr_array,
    crowd: Interval,
    blocs: list[Bloc],
    notes: list[str],
) -> list[Annotator]:
    """From each item's `posterior`. `crowd` is the share of the `counted` votes that are wrong.

    An interval allows for the luck of the annotator's items, and for the doubt in `crowd`: where
    the consensus is wrong, so are those who agree with it.
    """
    if not cast.annotators:
        return []
    count, classes, votes = len(cast.annotators), len(cast.classes), cast.tally.tocoo()
    who, labels = np.divmod(votes.col, classes)
    sizes = np.bincount(who, votes.data, count)
    errors = np.bincount(who, votes.data * (1 - posterior[votes.row, labels]), count)
    rates = (errors / sizes.clip(min=1)).clip(0, 1)
    least, most = share_limits(rates, sizes)
    mean = 1 - counted.multiply(posterior).sum() / counted.sum()
    low = rates - np.hypot(rates - least, max(mean - crowd.low, 0))
    high = rates + np.hypot(most - rates, max(crowd.high - mean, 0))
    matrices: list[list[list[float] | None] | None] = [None] * count
    if count * classes**2 <= _MAX_ENTRIES:
        counts = (cast.tally.T @ posterior).reshape(count, classes, classes).transpose(0, 2, 1)
        met = counts.sum(axis=2)
        shares = (counts / met[..., None].clip(min=1e-12)).round(6).tolist()
        matrices = [
            [row if seen else None for row, seen in zip(matrix, enough, strict=True)]
            for matrix, enough in zip(shares, (met >= 0.5).tolist(), strict=True)
        ]
    else:
        notes.append(
            f"The annotators' confusion matrices are left out, since {count:,} of them with "
            f"{classes:,} classes would have more than {_MAX_ENTRIES:,} entries."
        )
    names = cast.annotators
    partners = {names[i]: tuple(names[j] for j in bloc if j != i) for bloc in blocs for i in bloc}
    limits = np.column_stack([rates, low, high]).clip(0, 1).tolist()
    return [
        Annotator(name, int(size), Interval(*rate), matrix, partners.get(name, ()))
        for name, size, rate, matrix in zip(cast.annotators, sizes, limits, matrices, strict=True)
        if size
    ]


def annotator_table(annotators: Sequence[Annotator]) -> pd.DataFrame:
    """A row for each, with those who are most surely poor first."""
    rows = ((each.name, each.votes, *vars(each.error_rate).values()) for each in annotators)
    table = pd.DataFrame(rows, columns=["annotator", "votes", "error_rate", "low", "high"])
    if any(each.counts_with for each in annotators):
        table["counts_with"] = ["; ".join(each.counts_with) for each in annotators]
    return table.set_index("annotator").sort_values("low", ascending=False, kind="stable")
