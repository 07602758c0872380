"""Results on disk with their report, for the commands and for the functions behind them."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labelnoise.storage.documents import Document, Format
from labelnoise.storage.progress import Progress, silent
from labelnoise.storage.results import RESULTS_FILE, VERIFICATION

if TYPE_CHECKING:
    from labelnoise.paper_checks.claim import Claim
    from labelnoise.theory.worlds import World


def verify_claims(
    claims: Iterable["Claim"] = (),
    worlds: Mapping[str, "World"] | None = None,
    *,
    seed: int = 0,
    out: Any = None,
) -> Document:
    """Check your own claims and worlds, as `labelnoise verify --load` does.

    Args:
        claims: Each made by `make_claim`.
        worlds: By name. Each one's predictions are compared with a simulation, and each exact one
            joins the cases that `claims` are tried on.
        out: A folder for report.html and results.json.
    """
    from labelnoise.paper_checks.own_claims import OwnWork
    from labelnoise.paper_checks.verify import verify

    own = OwnWork(tuple(claims), worlds or {})
    return report_to(out and Path(out), VERIFICATION, lambda: verify(None, seed, own=own))


def report_to(
    folder: Path | None, kind: Format, compute: Callable[[], Document], progress: Progress = silent
) -> Document:
    """Compute results, and report them if there is a folder. A bad folder is refused first."""
    from labelnoise.storage.locks import sole_writer

    if not folder:
        return kind.stamp(compute())
    kind.check_replaceable(folder / RESULTS_FILE)
    with sole_writer(folder):
        results = compute()
        store_and_draw(kind, results, folder, progress)
    return kind.stamp(results)


def store_and_draw(kind: Format, results: Document, folder: Path, progress: Progress) -> Path:
    """The results are stored first, so that a failure to draw them loses nothing."""
    from labelnoise.figures.report import draw_report

    kind.write(folder / RESULTS_FILE, results)
    progress("Drawing the report", 0, 1)
    return draw_report(folder)[0]
