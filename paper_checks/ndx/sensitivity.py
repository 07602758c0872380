"""How near each way of running Table 3 comes to the published rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.experiments.suites.results import Estimate
from labelnoise.experiments.suites.statistics import pooled
from labelnoise.experiments.suites.suite import Judgement, Key, Suite
from labelnoise.experiments.suites.trials import Trials
from labelnoise.paper_checks.ndx.findings import PAPER_TRIALS
from labelnoise.paper_checks.ndx.protocol import NDX, NORMAL
from labelnoise.paper_checks.ndx.protocol_cells import CrossedCell, Reading
from labelnoise.paper_checks.ndx.results import ProtocolResult, Sensitivity

# A variance takes two trials, and the jackknife leaves one out.
_MIN_TRIALS = 3
_TOO_LITTLE = (
    f"The protocols are not compared: that takes {_MIN_TRIALS} finished trials of every cell, and "
    "some cells with a published accuracy."
)


@dataclass(frozen=True)
class Reselected:
    """One protocol's accuracies, by cell and trial, beside the published ones."""

    accuracies: Mapping[Key, Array]
    published: Mapping[Key, float]

    def gaps(self) -> list[Array]:
        """For each data set, cells x trials. Its cells share their splits, and so move together."""
        return _by_dataset({key: own - self.published[key] for key, own in self.accuracies.items()})

    def mean(self, method: str, minus: str | None = None) -> Estimate:
        own = {
            key: accuracies - (self.accuracies[*key[:2], minus] if minus else 0)
            for key, accuracies in self.accuracies.items()
            if key[2] == method
        }
        return pooled([cells.mean(axis=0) for cells in _by_dataset(own)])


def judge_protocols(suite: Suite, cells: Sequence[Trials]) -> Judgement:
    """It gives no verdict on the paper's claims, since its searches are cut."""
    planned = {cell.key: cell for cell in suite.cells if isinstance(cell, CrossedCell)}
    found = compare_protocols(planned, cells, suite.published)
    return Judgement(own={"sensitivity": found}) if found else Judgement(caveats=[_TOO_LITTLE])


def compare_protocols(
    planned: Mapping[Key, CrossedCell], cells: Sequence[Trials], published: Mapping[Key, float]
) -> Sensitivity | None:
    """A protocol is left out if its learning rate was not tried, or no cell reads its change."""
    cells = [cell for cell in cells if cell.key in published]
    if not cells or any(c.status != "finished" or len(c.finished) < _MIN_TRIALS for c in cells):
        return None
    widest = max((planned[cell.key] for cell in cells), key=lambda cell: len(cell.variants))
    tables: dict[Reading, Reselected] = {}
    for reading in widest.readings:
        accuracies = {
            cell.key: np.array(
                [planned[cell.key].accuracy(t, reading) for t in cell.finished], float
            )
            for cell in cells
        }
        if not any(np.isnan(own).any() for own in accuracies.values()):
            tables[reading] = Reselected(accuracies, published)
    methods = list(dict.fromkeys(cell.method for cell in cells))
    distances = {reading: jackknife(distance, table.gaps()) for reading, table in tables.items()}
    order = sorted(tables, key=lambda reading: distance(tables[reading].gaps()))

    def result(reading: Reading) -> ProtocolResult:
        table, paired = tables[reading], zip(distances[reading], distances[order[0]], strict=True)
        return ProtocolResult(
            levels=reading._asdict(),
            distance=pooled(distances[reading]),
            behind=pooled([own - closest for own, closest in paired]),
            by_chance=by_chance(table.gaps()),
            means={method: table.mean(method) for method in methods},
            lead=table.mean(NDX, NORMAL) if {NDX, NORMAL} <= set(methods) else None,
        )

    return Sensitivity(
        protocols=list(map(result, order)),
        ours=order.index(widest.reading),
        cells=len(cells),
        published={
            method: float(np.mean([published[c.key] for c in cells if c.method == method]))
            for method in methods
        },
    )


def distance(gaps: Sequence[Array]) -> float:
    """The root mean square of the cells' expected gaps.

    A mean of few trials scatters, which alone would favour the steadier protocols. So its variance
    is taken off its square.
    """
    squares = [g.mean(axis=1) ** 2 - g.var(axis=1, ddof=1) / g.shape[1] for g in gaps]
    return float(np.sqrt(max(np.concatenate(squares).mean(), 0)))


def by_chance(gaps: Sequence[Array]) -> float:
    """The `distance` to expect if the published numbers were three trials of this very protocol."""
    variances = np.concatenate([g.var(axis=1, ddof=1) for g in gaps])
    return float(np.sqrt(variances.mean() / PAPER_TRIALS))


def jackknife(statistic: Callable[[list[Array]], float], groups: list[Array]) -> list[Array]:
    """A value for each trial of each group, whose `pooled` interval is the statistic's."""
    whole, values = statistic(groups), []
    for place, group in enumerate(groups):
        trials = group.shape[1]
        without = np.array(
            [
                statistic([*groups[:place], np.delete(group, trial, axis=1), *groups[place + 1 :]])
                for trial in range(trials)
            ]
        )
        values.append(whole + len(groups) * (trials - 1) * (without.mean() - without))
    return values


def _by_dataset(by_cell: Mapping[Key, Array]) -> list[Array]:
    datasets = dict.fromkeys(key[0] for key in by_cell)
    return [np.array([own for key, own in by_cell.items() if key[0] == d]) for d in datasets]
