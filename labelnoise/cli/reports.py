"""The commands that check the papers' claims and draw reports."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from labelnoise.cli.output import AsJson, SeedOption, print_json, print_table, progress_bars
from labelnoise.storage.documents import Document, Format
from labelnoise.storage.progress import Progress
from labelnoise.storage.results import RESULTS_FILE, VERIFICATION


def verify(
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="GLOB", help="Check only the claims whose ids match. May be repeated."
        ),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the report.")] = Path(
        "report"
    ),
    seed: SeedOption = 0,
    as_json: AsJson = False,
) -> None:
    """Check the papers' claims and write a report.

    Exits with status 1 if a verdict differs from the one on record.
    """
    from labelnoise.paper_checks import verify as checks
    from labelnoise.storage.locks import sole_writer

    patterns = only or ["*"]
    checks.select_claims(patterns)
    VERIFICATION.check_replaceable(out / RESULTS_FILE)
    with sole_writer(out), progress_bars() as progress:
        results = checks.verify(patterns, seed, progress)
        report = store_and_draw(VERIFICATION, results, out, progress)
    claims = results["claims"]
    if as_json:
        print_json(
            VERIFICATION.stamp({key: value for key, value in results.items() if key != "studies"})
        )
    else:
        rows = (
            (claim["id"], claim["verdict"], claim["evidence"] or "", claim["title"])
            for claim in claims
        )
        print_table(("Claim", "Verdict", "Evidence", "What it says"), rows)
        counts = Counter(claim["verdict"] for claim in claims).most_common()
        typer.echo(
            ", ".join(f"{verdict}: {count}" for verdict, count in counts) + f". Report: {report}"
        )
    changed = [claim for claim in claims if claim["verdict"] != claim["recorded"]]
    for claim in changed:
        typer.echo(
            f"{claim['id']} is {claim['verdict']}, but is on record as {claim['recorded']}.",
            err=True,
        )
    raise typer.Exit(1 if changed else 0)


def figures(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A folder that verify or reproduce wrote.")
    ],
    as_json: AsJson = False,
) -> None:
    """Redraw a report and its figures from results.json."""
    from labelnoise.figures.report import draw_report

    report, *pictures = draw_report(folder.parent if folder.name == RESULTS_FILE else folder)
    if as_json:
        print_json({"report": str(report), "figures": list(map(str, pictures))})
    else:
        typer.echo(f"Wrote {report} and {len(pictures)} figure files.")


def store_and_draw(kind: Format, results: Document, folder: Path, progress: Progress) -> Path:
    """The results are stored first, so that a failure to draw them loses nothing."""
    from labelnoise.figures.report import draw_report

    kind.write(folder / RESULTS_FILE, results)
    progress("Drawing the report", 0, 1)
    return draw_report(folder)[0]
