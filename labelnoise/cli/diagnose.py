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
from labelnoise.core.progress import Progress
from labelnoise.storage.documents import Document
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
    typer.Option(
        metavar="FILE",
        help="A second file that holds the labels, matched by a shared ID or by order.",
    ),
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
Encoding = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="The text's encoding, such as cp1251, if it is not detected."
    ),
]
Keep = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN",
        help="Take a column as it is, with no guess that it holds IDs, totals, or several "
        "spellings of one class. May be repeated.",
    ),
]
Missing = Annotated[
    list[str] | None,
    typer.Option(
        metavar="VALUE",
        help='A value that stands for no label, or "" if NA and the like are classes. May be '
        "repeated.",
    ),
]
Group = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN", help="The column that says which rows are about one thing, as a patient."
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
    encoding: Encoding = None,
    out: Out = _FOLDER,
    seed: SeedOption = 0,
    as_json: AsJson = False,
) -> None:
    """A transition matrix: probabilities, percentages or counts.

    A row is a clean class, and a column a noisy label.
    """
    from labelnoise.diagnosis.matrices import diagnose_matrix
    from labelnoise.tables.files import Hints, read_table

    def work(notes: list[str], _: Progress) -> "Diagnosis":
        hints = Hints(square=True, decimal=decimal, sheet=sheet, encoding=encoding)
        return diagnose_matrix(read_table(file, hints, notes), seed=seed)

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
    group: Group = None,
    missing: Missing = None,
    ignore: Ignore = None,
    keep: Keep = None,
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
    encoding: Encoding = None,
    out: Out = _FOLDER,
    seed: SeedOption = 0,
    as_json: AsJson = False,
) -> None:
    """A table of features or text with a label column, or a folder of images by class."""
    from labelnoise.cli.diagnosis_inputs import read_checked, read_labelled
    from labelnoise.diagnosis.tables import diagnose_table
    from labelnoise.tables.hints import Hints

    def work(notes: list[str], progress: Progress) -> "Diagnosis":
        answers = read_checked(checked, encoding, notes)
        hints = Hints(label, decimal=decimal, sheet=sheet, encoding=encoding, keep=keep or ())
        data: tuple[Any, Any]
        if file.is_dir():
            data = file, label or labels or ignore
        else:
            data = read_labelled(file, labels, ignore, hints, notes)
        return diagnose_table(
            *data,
            method=method,
            group=group,
            text=text,
            encoder=encoder,
            keep=keep,
            missing=missing or None,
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
    group: Group = None,
    missing: Missing = None,
    ignore: Ignore = None,
    keep: Keep = None,
    method: Annotated[
        str,
        typer.Option(metavar="NAME", help="anchor-sets, anchor-points, confident-joint or dual-t."),
    ] = _METHOD,
    sample: Sample = None,
    checked: Checked = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    out: Out = _FOLDER,
    seed: SeedOption = 0,
    as_json: AsJson = False,
) -> None:
    """Out-of-sample probabilities with the given labels.

    There is a column for each class, named after it as in cat or p_cat, or in the classes' order.
    """
    from labelnoise.cli.diagnosis_inputs import read_checked, read_labelled
    from labelnoise.diagnosis.predictions import diagnose_predictions
    from labelnoise.tables.hints import Hints

    def work(notes: list[str], _: Progress) -> "Diagnosis":
        hints = Hints(label, decimal=decimal, sheet=sheet, encoding=encoding, keep=keep or ())
        return diagnose_predictions(
            *read_labelled(file, labels, ignore, hints, notes),
            method=method,
            group=group,
            keep=keep,
            missing=missing or None,
            checked=read_checked(checked, encoding, notes),
            seed=seed,
        )

    _run(work, file, out, seed, as_json, sample, [labels, *(checked or ())])


@app.command()
def votes(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="CSV, TSV, xlsx, Parquet, JSON, .npy or .npz, or a folder or a zip archive with a "
            "file for each annotator.",
        ),
    ],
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
    keep: Keep = None,
    sample: Sample = None,
    checked: Checked = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    out: Out = _FOLDER,
    seed: SeedOption = 0,
    as_json: AsJson = False,
) -> None:
    """Several votes for each item.

    The wide layout has a column for each annotator, and counts a column for each class. The long
    layout has a row for each vote, with the columns item, annotator and label. Exports of
    Mechanical Turk, Label Studio, doccano, Argilla and Snorkel are read as they come.
    """
    from labelnoise.cli.diagnosis_inputs import heading, read_checked, without_ignored
    from labelnoise.diagnosis.votes import diagnose_votes
    from labelnoise.tables.folders import read_votes
    from labelnoise.tables.hints import Hints

    def work(notes: list[str], _: Progress) -> "Diagnosis":
        counted = layout == "counts" or (layout == "auto" and decimal is not None)
        hints = Hints(
            label,
            decimal=decimal,
            sheet=sheet,
            names=not counted,
            encoding=encoding,
            keep=keep or (),
        )
        cast = read_votes(file, hints, notes)
        return diagnose_votes(
            without_ignored(cast, ignore),
            layout=layout,
            item=heading(cast, item),
            annotator=heading(cast, annotator),
            label=heading(cast, label) if label and label.lstrip("-").isdigit() else label,
            gold=heading(cast, gold),
            abstain=abstain or None,
            keep=keep,
            checked=read_checked(checked, encoding, notes),
            seed=seed,
        )

    _run(work, file, out, seed, as_json, sample, checked or ())


def _run(
    work: Callable[[list[str], Progress], "Diagnosis"],
    file: Path,
    out: Path,
    seed: int,
    as_json: bool,
    sample: int | None = None,
    other_inputs: Iterable[Path | None] = (),
) -> None:
    from labelnoise.api.reports import result_files
    from labelnoise.core.provenance import provenance
    from labelnoise.figures.report import REPORT_FILE
    from labelnoise.storage.locks import sole_writer

    DIAGNOSIS.check_replaceable(out / RESULTS_FILE)
    notes: list[str] = []
    with progress_bars() as progress:
        diagnosis = work(notes, progress)
        origin: dict[str, Any] = {"file": file.absolute().name, "seed": seed} | provenance()
        diagnosis = replace(diagnosis, notes=notes + diagnosis.notes, **origin)
        to_check = None if sample is None else diagnosis.to_check(sample, seed)
        to_check = to_check if to_check is not None and len(to_check) else None
        results = diagnosis.to_dict()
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
