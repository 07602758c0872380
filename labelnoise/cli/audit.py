"""The command that audits a loss."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from labelnoise.cli.output import AsJson, print_json, print_notes, progress_bars
from labelnoise.cli.reports import LoadOption

if TYPE_CHECKING:
    from labelnoise.auditing.inputs import Noise

_WORDS = {"holds": "yes", "false": "no", "holds_if": "for some values", "undecided": "undecided"}


def audit(
    loss: Annotated[
        str,
        typer.Argument(
            metavar="LOSS",
            help="A name (cross-entropy, mae, gce:q=0.7, sce, nce, apl, nce+rce, agce, aul, ael, "
            "nce+agce, anl, anl-ce, label-smoothing:r=0.1, jensen-shannon, focal, brier, hinge, "
            "logistic, forward, backward, ndx:lam=1,beta=3, ndx-quotient), a formula in the "
            "label's probability p or the margin m, such as '(1 - p)^2', or module:function in "
            "torch. Parameters may be free, as in agce:a=free,q=free or 'exp(-p / a)'.",
        ),
    ],
    noise: Annotated[
        str,
        typer.Option(metavar="NAME:RATE", help="The noise, or a world, or a table that holds T."),
    ] = "symmetric:0.2",
    classes: Annotated[
        int | None,
        typer.Option(metavar="K", help="From 2 to 100. By default 3, or 2 for a margin loss."),
    ] = None,
    load: LoadOption = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the report.")] = Path(
        "report/audit"
    ),
    as_json: AsJson = False,
) -> None:
    """Ask what label noise does to a loss.

    Each answer is a proof, a witness against the property, or "undecided".
    """
    from labelnoise.api.reports import report_to
    from labelnoise.auditing.audit import prepare_audit
    from labelnoise.core.user_modules import load_registered
    from labelnoise.figures.report import REPORT_FILE
    from labelnoise.storage.results import AUDIT

    own = load_registered(load)
    with progress_bars() as progress:
        ask = prepare_audit(loss, _noise(noise, own.worlds), classes, own.losses, progress)
        result = report_to(out, AUDIT, ask, progress)
    if as_json:
        document = AUDIT.stamp(result.to_document())
        print_json({key: value for key, value in document.items() if key != "profile"})
        return
    config = result.config
    typer.secho(f"{config.loss}, with {config.classes} classes, under {noise}\n", bold=True)
    for each in result.properties:
        evidence = f" ({each.evidence}: {each.scope})" if each.evidence else ""
        typer.secho(f"{each.id}: {_WORDS[each.verdict]}", bold=True, nl=False)
        typer.echo(evidence)
        typer.secho(f"    Definition: {each.statement}.", dim=True)
        typer.echo(f"    {each.answer}")
        if local := each.in_world:
            typer.echo(f"    At this world's η: {_WORDS[local.verdict]}. {local.answer}")
    typer.echo()
    print_notes(result.notes)
    typer.echo(f"Report: {out / REPORT_FILE}")


def _noise(text: str, worlds: Mapping[str, Any]) -> "Noise":
    """A JSON file is a world. Any other is read as `diagnose matrix` reads it."""
    from labelnoise.auditing.inputs import Noise

    path = Path(text).expanduser()
    if text in worlds or path.suffix.lower() in ("", ".json") or not path.is_file():
        return Noise(text, worlds.get(text, text))

    from labelnoise.diagnosis.inputs.matrix import interpret_matrix
    from labelnoise.tables.files import Hints, read_table

    notes: list[str] = []
    given = interpret_matrix(read_table(path, Hints(square=True), notes), notes)
    if given.empty.any():
        name = given.classes[given.empty.argmax()]
        raise ValueError(f"The row of class {name!r} in {path} is empty. Fill it in, or drop it.")
    return Noise(text, given.T, [*notes, f"From 0 up, the classes are {', '.join(given.classes)}."])
