"""The commands that diagnose a user's own labels."""

import textwrap
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from labelnoise.cli.output import (
    AsJson,
    SeedOption,
    print_json,
    print_notes,
    print_table,
    progress_bars,
)
from labelnoise.storage.documents import Document
from labelnoise.storage.progress import Progress
from labelnoise.storage.results import DIAGNOSIS, RESULTS_FILE

if TYPE_CHECKING:
    from labelnoise.diagnosis.result import Diagnosis

app = typer.Typer(
    help="Measure the noise in your labels, and what to do about it.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

SUSPECTS_FILE = "suspects.csv"

_FOLDER = Path("diagnosis")
_METHOD = "anchor-sets"
_MOST_CLASSES_PRINTED = 10
_LINE_LENGTH = 96

File = Annotated[
    Path, typer.Argument(metavar="FILE", help="CSV, TSV, xlsx, Parquet, JSON, .npy or .npz.")
]
Label = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN", help="The column of given labels: its name, or its number from 0."
    ),
]
Labels = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A second file that holds the labels, in the same order."),
]
Ignore = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Leave a column out. May be repeated.")
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where to write the report.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")]
Decimal = Annotated[
    str | None,
    typer.Option(
        metavar="MARK", help='The decimal mark, "." or ",", if the file does not show it.'
    ),
]


@app.command()
def matrix(
    file: File,
    sheet: Sheet = None,
    decimal: Decimal = None,
    out: Out = _FOLDER,
    seed: SeedOption = 0,
    as_json: AsJson = False,
) -> None:
    """A transition matrix: probabilities, percentages or counts.

    A row is a clean class, and a column a noisy label.
    """
    from labelnoise.diagnosis.matrices import diagnose_matrix

    def work(notes: list[str], _: Progress) -> "Diagnosis":
        table = _read(file, notes, square=True, sheet=sheet, decimal=decimal)
        return diagnose_matrix(table, seed=seed)

    _run(work, file, out, seed, as_json)


@app.command()
def table(
    file: File,
    label: Label = None,
    labels: Labels = None,
    ignore: Ignore = None,
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="anchor-sets, anchor-points, confident-joint, dual-t or neighbours.",
        ),
    ] = _METHOD,
    sheet: Sheet = None,
    decimal: Decimal = None,
    out: Out = _FOLDER,
    seed: SeedOption = 0,
    as_json: AsJson = False,
) -> None:
    """A table of features with a label column."""
    from labelnoise.diagnosis.tables import diagnose_table

    def work(notes: list[str], progress: Progress) -> "Diagnosis":
        data = _read_labelled(
            file, label, labels, notes, ignore=ignore, sheet=sheet, decimal=decimal
        )
        return diagnose_table(*data, method=method, seed=seed, progress=progress)

    _run(work, file, out, seed, as_json)


@app.command()
def predictions(
    file: File,
    label: Label = None,
    labels: Labels = None,
    ignore: Ignore = None,
    method: Annotated[
        str,
        typer.Option(metavar="NAME", help="anchor-sets, anchor-points, confident-joint or dual-t."),
    ] = _METHOD,
    sheet: Sheet = None,
    decimal: Decimal = None,
    out: Out = _FOLDER,
    seed: SeedOption = 0,
    as_json: AsJson = False,
) -> None:
    """Out-of-sample probabilities with the given labels.

    There is a column for each class, named after it as in cat or p_cat, or in the classes' order.
    """
    from labelnoise.diagnosis.predictions import diagnose_predictions

    def work(notes: list[str], _: Progress) -> "Diagnosis":
        data = _read_labelled(
            file, label, labels, notes, ignore=ignore, sheet=sheet, decimal=decimal
        )
        return diagnose_predictions(*data, method=method, seed=seed)

    _run(work, file, out, seed, as_json)


@app.command()
def votes(
    file: File,
    layout: Annotated[
        str, typer.Option(metavar="NAME", help="auto, wide, long or counts.")
    ] = "auto",
    ignore: Ignore = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    out: Out = _FOLDER,
    seed: SeedOption = 0,
    as_json: AsJson = False,
) -> None:
    """Several votes for each item.

    The wide layout has a column for each annotator, and counts a column for each class. The long
    layout has a row for each vote, with the columns item, annotator and label.
    """
    from labelnoise.diagnosis.votes import diagnose_votes

    def work(notes: list[str], _: Progress) -> "Diagnosis":
        cast = _read(file, notes, ignore=ignore, sheet=sheet, decimal=decimal)
        return diagnose_votes(cast, layout=layout, seed=seed)

    _run(work, file, out, seed, as_json)


def _read(file: Path, notes: list[str], ignore: list[str] | None = None, **hints: Any) -> Any:
    from labelnoise.diagnosis.columns import find_column, without_columns
    from labelnoise.readers.tables import Hints, read_table

    frame = read_table(file, Hints(**hints), notes)
    return without_columns(frame, [find_column(frame, name) for name in ignore or ()])


def _read_labelled(
    file: Path, label: str | None, labels: Path | None, notes: list[str], **options: Any
) -> tuple[Any, Any]:
    """The table, and its label column's name or the labels from the second file."""
    from labelnoise.diagnosis.columns import find_column, is_identifier

    if labels is None:
        if label is None:
            raise ValueError("Name the labels' column with --label, or their file with --labels.")
        return _read(file, notes, label=label, **options), label
    second = _read(labels, notes, label=label)
    columns = [column for _, column in second.items() if not is_identifier(column)]
    if label is None and len(columns) != 1:
        raise ValueError(f"{labels} has {second.shape[1]} columns. Name the labels' with --label.")
    given = columns[0] if label is None else second.iloc[:, find_column(second, label)]
    return _read(file, notes, **options), given


def _run(
    work: Callable[[list[str], Progress], "Diagnosis"],
    file: Path,
    out: Path,
    seed: int,
    as_json: bool,
) -> None:
    from labelnoise.reports import store_and_draw
    from labelnoise.storage.locks import sole_writer
    from labelnoise.storage.provenance import provenance

    DIAGNOSIS.check_replaceable(out / RESULTS_FILE)
    if (out / SUSPECTS_FILE).exists() and not (out / RESULTS_FILE).exists():
        raise ValueError(f"{out / SUSPECTS_FILE} would be lost. Choose another folder with --out.")
    notes: list[str] = []
    with progress_bars() as progress:
        diagnosis = work(notes, progress)
        diagnosis = replace(diagnosis, notes=notes + diagnosis.notes)
        results = diagnosis.to_dict() | {"file": file.name, "seed": seed} | provenance()
        with sole_writer(out):
            report = store_and_draw(DIAGNOSIS, results, out, progress)
            _write_suspects(diagnosis, out / SUSPECTS_FILE)
    if as_json:
        print_json(DIAGNOSIS.stamp(results))
        return
    _print_answers(results)
    typer.echo(f"Report: {report}")
    if diagnosis.suspects is not None:
        typer.echo(f"Rows to look at first: {out / SUSPECTS_FILE}")


def _write_suspects(diagnosis: "Diagnosis", path: Path) -> None:
    from labelnoise.storage.atomic import write_atomically
    from labelnoise.storage.spreadsheets import to_csv

    if diagnosis.suspects is None:
        # An earlier diagnosis's list would be taken for this one's.
        path.unlink(missing_ok=True)
        return
    listed = diagnosis.suspects.round({"chance_wrong": 4}).reset_index(allow_duplicates=True)
    rows = listed.astype(object).where(listed.notna(), None).itertuples(index=False)
    # Without a BOM, Excel garbles names outside ASCII.
    text = to_csv(list(listed.columns), rows)
    write_atomically(path, text if text.isascii() else f"\ufeff{text}")


def _print_answers(results: Document) -> None:
    def wrapped(text: str, indent: str = "") -> str:
        return textwrap.fill(
            text,
            _LINE_LENGTH,
            initial_indent=indent,
            subsequent_indent="  ",
            break_on_hyphens=False,
        )

    for question, answer in results["answers"].items():
        typer.secho(question, bold=True)
        typer.echo(wrapped(answer, "  ") + "\n")
    classes = [f"{name if name.isprintable() else ascii(name):.20}" for name in results["classes"]]
    if results["verdict"] == "noisy" and len(classes) <= _MOST_CLASSES_PRINTED:
        rows = (
            [name, *([f"{entry:.1%}" for entry in row] if row else ["-"] * len(classes))]
            for name, row in zip(classes, results["transition"], strict=True)
        )
        print_table(["clean \\ label", *classes], rows)
    print_notes(results["notes"])
