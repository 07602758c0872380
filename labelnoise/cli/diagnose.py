"""The commands that diagnose a user's own labels."""

import textwrap
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from labelnoise.cli.diagnosis_files import TABLES, TO_CHECK_FILE, write_diagnosis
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
Sample = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=1, help=f"Draw N rows for a person to check, into {TO_CHECK_FILE}."
    ),
]
Checked = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE",
        help=f"Rows with their correct_label, as in {TO_CHECK_FILE}. May be repeated.",
    ),
]


def _column(help: str) -> Any:
    return typer.Option(metavar="COLUMN", help=help)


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
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="CSV, TSV, xlsx, Parquet, JSON, .npy or .npz, or a folder of images by class.",
        ),
    ],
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
    text: Annotated[
        list[str] | None,
        _column("A column of free text, if it is not recognized. May be repeated."),
    ] = None,
    encoder: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            help="A pretrained model for the text or the images, by hub name or folder. Without "
            "it, text is encoded by TF-IDF and images by facebook/dinov2-small.",
        ),
    ] = None,
    sample: Sample = None,
    checked: Checked = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    out: Out = _FOLDER,
    seed: SeedOption = 0,
    as_json: AsJson = False,
) -> None:
    """A table of features or text with a label column, or a folder of images by class."""
    from labelnoise.diagnosis.tables import diagnose_table
    from labelnoise.readers.structured import read_sparse

    def work(notes: list[str], progress: Progress) -> "Diagnosis":
        answers = _read_checked(checked, notes)
        data: tuple[Any, Any]
        if file.is_dir():
            data = file, label or labels or ignore
        elif (matrix := read_sparse(file)) is not None:
            if labels is None or ignore:
                raise ValueError(
                    f"{file} is a sparse matrix, which has no named columns. Give its labels in "
                    "a second file with --labels, and leave out --ignore."
                )
            data = matrix, _read_labels(labels, label, notes)
        else:
            data = _read_labelled(
                file, label, labels, notes, ignore=ignore, sheet=sheet, decimal=decimal
            )
        return diagnose_table(
            *data,
            method=method,
            text=text,
            encoder=encoder,
            checked=answers,
            seed=seed,
            progress=progress,
        )

    _run(work, file, out, seed, as_json, sample, [labels, *(checked or ())])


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
    sample: Sample = None,
    checked: Checked = None,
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
        return diagnose_predictions(
            *data, method=method, checked=_read_checked(checked, notes), seed=seed
        )

    _run(work, file, out, seed, as_json, sample, [labels, *(checked or ())])


@app.command()
def votes(
    file: File,
    layout: Annotated[
        str, typer.Option(metavar="NAME", help="auto, wide, long or counts.")
    ] = "auto",
    item: Annotated[str | None, _column("The column that names the item.")] = None,
    annotator: Annotated[str | None, _column("The column that names the annotator.")] = None,
    label: Annotated[str | None, _column("The column of votes, in the long layout.")] = None,
    gold: Annotated[str | None, _column("A column with the right class of some items.")] = None,
    abstain: Annotated[
        list[str] | None,
        typer.Option(metavar="VALUE", help="A value that stands for no vote. May be repeated."),
    ] = None,
    ignore: Ignore = None,
    sample: Sample = None,
    checked: Checked = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    out: Out = _FOLDER,
    seed: SeedOption = 0,
    as_json: AsJson = False,
) -> None:
    """Several votes for each item.

    The wide layout has a column for each annotator, and counts a column for each class. The long
    layout has a row for each vote, with the columns item, annotator and label. Exports of
    Mechanical Turk, Label Studio and Snorkel are read as they come.
    """
    from labelnoise.diagnosis.votes import diagnose_votes

    def work(notes: list[str], _: Progress) -> "Diagnosis":
        return diagnose_votes(
            _read(file, notes, ignore, label=label, sheet=sheet, decimal=decimal, names=True),
            layout=layout,
            item=item,
            annotator=annotator,
            label=label,
            gold=gold,
            abstain=abstain or None,
            checked=_read_checked(checked, notes),
            seed=seed,
        )

    _run(work, file, out, seed, as_json, sample, checked or ())


def _read(file: Path, notes: list[str], ignore: list[str] | None = None, **hints: Any) -> Any:
    from labelnoise.diagnosis.columns import find_column, without_columns
    from labelnoise.readers.tables import Hints, read_table

    frame = read_table(file, Hints(**hints), notes)
    return without_columns(frame, [find_column(frame, name) for name in ignore or ()])


def _read_labelled(
    file: Path, label: str | None, labels: Path | None, notes: list[str], **options: Any
) -> tuple[Any, Any]:
    """The table, and its label column's name or the labels from the second file."""
    if labels is None:
        if label is None:
            raise ValueError("Name the labels' column with --label, or their file with --labels.")
        return _read(file, notes, label=label, **options), label
    given = _read_labels(labels, label, notes)
    return _read(file, notes, **options), given


def _read_labels(file: Path, label: str | None, notes: list[str]) -> Any:
    from labelnoise.diagnosis.columns import find_column, is_identifier

    table = _read(file, notes, label=label)
    columns = [column for _, column in table.items() if not is_identifier(column)]
    if label is None and len(columns) != 1:
        raise ValueError(f"{file} has {table.shape[1]} columns. Name the labels' with --label.")
    return columns[0] if label is None else table.iloc[:, find_column(table, label)]


def _read_checked(files: list[Path] | None, notes: list[str]) -> Any:
    import pandas as pd

    from labelnoise.diagnosis.checked_input import PLACE
    from labelnoise.diagnosis.sample import ANSWER
    from labelnoise.readers.cells import name_row

    frames = []
    for file in files or ():
        frame = _read(file, notes, label=ANSWER, names=True)
        places = [f"{name_row(frame.index, i)} of {file}" for i in range(len(frame))]
        frames.append(frame.set_axis(pd.Index(places, name=PLACE)))
    return frames or None


def _run(
    work: Callable[[list[str], Progress], "Diagnosis"],
    file: Path,
    out: Path,
    seed: int,
    as_json: bool,
    sample: int | None = None,
    other_inputs: Iterable[Path | None] = (),
) -> None:
    from labelnoise.figures.report import REPORT_FILE
    from labelnoise.reports import result_files
    from labelnoise.storage.locks import sole_writer
    from labelnoise.storage.provenance import provenance

    DIAGNOSIS.check_replaceable(out / RESULTS_FILE)
    notes: list[str] = []
    with progress_bars() as progress:
        diagnosis = work(notes, progress)
        diagnosis = replace(diagnosis, notes=notes + diagnosis.notes)
        to_check = None if sample is None else diagnosis.to_check(sample, seed)
        to_check = to_check if to_check is not None and len(to_check) else None
        results = diagnosis.to_dict() | {"file": file.absolute().name, "seed": seed} | provenance()
        reported, inputs = result_files(DIAGNOSIS, results, progress), [file, *other_inputs]
        with sole_writer(out):
            DIAGNOSIS.check_replaceable(out / RESULTS_FILE)
            written = write_diagnosis(out, reported, diagnosis, to_check, filter(None, inputs))
    if as_json:
        print_json(DIAGNOSIS.stamp(results))
        return
    _print_answers(results)
    typer.echo(f"Report: {out / REPORT_FILE}")
    for name, what in TABLES.items():
        if name in written:
            typer.echo(f"{what}: {written[name]}")
    if to_check is not None:
        earlier = diagnosis.checked and diagnosis.checked.sampled
        typer.echo(
            f"Fill in correct_label in all {len(to_check):,} rows, also where the given label is "
            f"right.\nThen run this again without --sample, and with --checked "
            f"{written[TO_CHECK_FILE]}{' beside the earlier files' if earlier else ''}."
        )
    elif sample is not None:
        typer.echo("Every row has been checked, so none is left to draw.")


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
