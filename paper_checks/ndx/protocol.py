"""How the NDX paper tunes each method: its appendix A.8, with our choices where that is silent."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from labelnoise.core.records import Settings
from labelnoise.datasets.base import Dataset, Table
from labelnoise.datasets.folders import DataFolders
from labelnoise.datasets.uci import with_unordered_letters
from labelnoise.experiments.execution.jobs import Job
from labelnoise.experiments.setups import Setup
from labelnoise.experiments.suites.search_cells import (
    SearchCell,
    SearchSettings,
    TunedMethod,
    Values,
)
from labelnoise.methods.algorithms.classical import TREE_COUNTS
from labelnoise.paper_checks.ndx.published import BETAS, LAMBDAS

NORMAL, NDX, BOOSTED = "Normal", "NDX (NN)", "NDX (GBM)"

Letters = Literal["ACGT", "one-hot"]
"""Splice's letters are numbered from 0 to 3 in that order, or get a column each."""

Boosting = Literal["constant", "newton"]
"""A constant Hessian after a warm-up, or the exact one from the first tree."""


_UNNAMED_LEVELS = {"letters": "ACGT", "boosting": "constant"}
"""Stored jobs whose names give neither setting were run with these."""


class Protocol(SearchSettings):
    """A search's settings, and those that only Splice and the forms of NDX read."""

    warm_up: Annotated[float, Field(ge=0, le=1)] = 0.2
    lambdas: Values = tuple(map(float, LAMBDAS))
    betas: Values = tuple(map(float, BETAS))
    detach_rho: bool = True
    letters: Letters = "one-hot"
    boosting: Boosting = "newton"
    trees: Annotated[int, Field(ge=1, le=10_000)] = TREE_COUNTS[-1]

    @property
    def identity(self) -> Settings:
        levels = {name: getattr(self, name) for name in _UNNAMED_LEVELS}
        named = (super().identity | levels).items()
        return {
            name: value for name, value in named if (name, value) not in _UNNAMED_LEVELS.items()
        }


@dataclass(frozen=True)
class PaperMethod:
    """`warm_up` is a share of the epochs, and `settings` depart from plain SGD on the network."""

    method: str
    warm_up: float | None = None
    settings: Settings = field(default_factory=dict)
    is_ndx: bool = False


PAPER_METHODS = {
    "Normal": PaperMethod("none"),
    "BCN": PaperMethod("bcn", settings={"model": "ndx-linear"}),
    "UB": PaperMethod("unbiased"),
    "DMI": PaperMethod("dmi", 0.5),
    "Peer": PaperMethod("peer"),
    "APL": PaperMethod("apl"),
    "PTD": PaperMethod("ptd", 0.25),
    "BLTM": PaperMethod("bltm", 0.5),
    "GCE": PaperMethod("gce"),
    "Coteaching+": PaperMethod("coteaching", 0.1, {"optimizer": "adamw"}),
    "Forward": PaperMethod("forward"),
    "Backward": PaperMethod("backward"),
    "PLC": PaperMethod("plc", 0.4),
    "NDX (NN)": PaperMethod("ndx", is_ndx=True),
    "NDX (GBM)": PaperMethod("ndx-lightgbm", is_ndx=True),
    "NDX (disjoint)": PaperMethod("ndx:disjoint=true", is_ndx=True),
    "MAE": PaperMethod("mae"),
    "SCE": PaperMethod("sce"),
    "Logistic": PaperMethod("logistic-regression"),
    "LightGBM": PaperMethod("lightgbm"),
    "Always positive": PaperMethod("always-positive"),
}

_BY_SOURCE: dict[str, Settings] = {
    "cifar10": {"model": "ndx-cifar-cnn", "augment": True},
    "clothing1m": {"model": "ndx-clothing-cnn", "image_size": 64},
}
_SHORT_NAMES = {"linear": "ndx-linear", "mlp": "ndx-mlp"}


@dataclass(frozen=True)
class PaperCell(SearchCell):
    """Its method is one of `PAPER_METHODS`, or else any that `train` takes.

    A cell with a `warm_up` of its own is NDX (NN) under another name.
    """

    settings: Protocol = field(default_factory=Protocol)
    warm_up: float | None = None

    @property
    def reads(self) -> dict[str, bool]:
        """Whether it reads each of the settings that most cells do not."""
        boosts = self.method == BOOSTED
        return {"letters": self.dataset == "splice", "boosting": boosts, "trees": boosts}

    def tuned(self) -> TunedMethod:
        protocol, name = self.settings, self.method if self.warm_up is None else "NDX (NN)"
        settings = {"model": "ndx-mlp"} | _BY_SOURCE.get(self.dataset.partition(":")[0], {})
        if protocol.network:
            settings["model"] = _SHORT_NAMES.get(protocol.network, protocol.network)
        if self.own_method:
            return TunedMethod(name, settings | {"method": self.own_method})
        entry = PAPER_METHODS[name]
        settings |= {"method": entry.method} | entry.settings
        if (share := protocol.warm_up if entry.is_ndx else entry.warm_up) is not None:
            settings["warmup_epochs"] = round(share * protocol.epochs)
        if not entry.is_ndx:
            return TunedMethod(name, settings)
        grid = {"lam": protocol.lambdas, "beta": protocol.betas}
        fixed: Settings = {"detach_rho": protocol.detach_rho}
        if name == BOOSTED:
            fixed["trees"] = protocol.trees
            if protocol.boosting == "newton":
                fixed |= {"exact_hessian": True, "warmup_epochs": 0}
        return TunedMethod(name, settings, grid, fixed)

    def source(self, setup: Setup, folders: DataFolders) -> Dataset | Table:
        source = super().source(setup, folders)
        one_hot = self.reads["letters"] and self.settings.letters == "one-hot"
        return with_unordered_letters(source) if one_hot and isinstance(source, Table) else source

    def jobs(self, seed: int) -> list[Job]:
        """A job is not named by a setting that its cell does not read, so protocols share it."""
        unnamed = Protocol().model_dump() | _UNNAMED_LEVELS
        unread = {name: unnamed[name] for name, read in self.reads.items() if not read}
        return SearchCell.jobs(replace(self, settings=self.settings.changed(**unread)), seed)

    def changed(self, settings: Settings) -> Self:
        return super().changed(
            settings | ({} if self.warm_up is None else {"warm_up": self.warm_up})
        )

    def moved(self, axis: str, name: Any) -> Self:
        if axis != "method":
            return super().moved(axis, name)
        cell = replace(self, warm_up=None)
        if self.warm_up is not None:
            cell = cell.changed({"warm_up": Protocol().warm_up})
        spellings = {known.lower(): known for known in PAPER_METHODS}
        known = spellings.get(name.lower()) if isinstance(name, str) else None
        return replace(cell, method=known or str(name), own_method=None if known else name)
