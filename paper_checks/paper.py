"""The one record that a paper's folder exports."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from labelnoise.core.records import Record
from labelnoise.paper_checks.claim import Claim
from labelnoise.paper_checks.context import Context

if TYPE_CHECKING:
    from labelnoise.experiments.suites.suite import Suite


@dataclass(frozen=True)
class Paper:
    """`claims` are the paper's own, and `extensions` are ours.

    Attributes:
        studies: The computations behind its figures, by the names that its claims give.
        suites: Gives a function for each suite's name, which makes the suite. It is called only
            by `reproduce`, so it can put off importing torch.
    """

    name: str
    source: str
    summary: str
    notation: str
    claims: tuple[Claim, ...]
    extensions: tuple[Claim, ...] = ()
    studies: Mapping[str, Callable[[Context], Record]] = field(default_factory=dict)
    suites: Callable[[], Mapping[str, Callable[..., "Suite"]]] = dict
