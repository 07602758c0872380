"""Results on disk with their report, for the commands and for the functions behind them."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from labelnoise.storage.documents import Document, Format
from labelnoise.storage.progress import Progress, silent
from labelnoise.storage.results import RESULTS_FILE, VERIFICATION

if TYPE_CHECKING:
    from labelnoise.experiments.execution.options import Execution
    from labelnoise.experiments.suites.results import SuiteResult
    from labelnoise.experiments.suites.suite import Suite
    from labelnoise.paper_checks.claim import Claim
    from labelnoise.storage.records import Record
    from labelnoise.theory.worlds import World

Result = TypeVar("Result", bound="Record")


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
    results = report_to(out and Path(out), VERIFICATION, lambda: verify(None, seed, own=own))
    return VERIFICATION.stamp(results.to_document())


def report_to(
    folder: Path | None, kind: Format, compute: Callable[[], Result], progress: Progress = silent
) -> Result:
    """Compute results, and report them if there is a folder. A bad folder is refused first."""
    from labelnoise.storage.locks import sole_writer

    if not folder:
        return compute()
    kind.check_replaceable(folder / RESULTS_FILE)
    with sole_writer(folder):
        results = compute()
        store_and_draw(kind, results.to_document(), folder, progress)
    return results


def store_and_draw(kind: Format, results: Document, folder: Path, progress: Progress) -> Path:
    """The results are stored first, so that a failure to draw them loses nothing."""
    from labelnoise.figures.report import draw_report

    kind.write(folder / RESULTS_FILE, results)
    progress("Drawing the report", 0, 1)
    return draw_report(folder)[0]


def redraw(folder: Path) -> list[Path]:
    """Draw the report of whatever `folder` holds. The page comes first among the files."""
    from labelnoise.experiments.suites.stored import open_result
    from labelnoise.figures.report import draw_report

    result = open_result(folder)
    return draw_suite(result, folder) if result else draw_report(folder)


def draw_suite(result: "SuiteResult", folder: Path, progress: Progress = silent) -> list[Path]:
    from labelnoise.figures.report import SUITE_PAGE, draw_page

    progress("Drawing the report", 0, 1)
    return draw_page(SUITE_PAGE, result, folder)


def report_suite(suite: "Suite", folder: Path, execution: "Execution") -> "SuiteResult":
    """Run or resume a suite in `folder`, and leave its result and its report there."""
    from labelnoise.experiments.suites.runner import run_suite
    from labelnoise.storage.locks import sole_writer

    suite.format.check_replaceable(folder / RESULTS_FILE, name=suite.name)
    with sole_writer(folder):
        result = run_suite(suite, folder / "runs", execution)
        suite.format.write(folder / RESULTS_FILE, result.to_document())
        draw_suite(result, folder, execution.progress)
    return result
