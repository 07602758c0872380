"""The command line. Each command imports what it needs when it runs, so that --help is quick."""

import sys
import warnings
from typing import Annotated

import typer

import labelnoise
from labelnoise.cli import audit, diagnose, forecast, reports, sweep, training, worlds
from labelnoise.cli.output import print_any_character, show_warning

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for command in (
    reports.verify,
    worlds.predict,
    worlds.simulate,
    worlds.bridge,
    training.train,
    forecast.forecast,
    training.reproduce,
    sweep.sweep,
    training.gpu_check,
    reports.figures,
):
    app.command()(command)
# A formula such as "-log(p)" must not be read as options.
app.command(context_settings={"ignore_unknown_options": True})(audit.audit)
app.add_typer(diagnose.app, name="diagnose")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"labelnoise {labelnoise.__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """What label noise does to a classifier, and whether correcting the loss helps."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input gets one message on standard error, and exit status 2."""
    print_any_character()
    with warnings.catch_warnings():
        # Where a user's file went must be said, whatever PYTHONWARNINGS asks for.
        warnings.filterwarnings("always", module="labelnoise.storage.output_folders")
        warnings.showwarning = show_warning
        try:
            app(arguments, prog_name="labelnoise")
        except (ValueError, OSError) as error:
            typer.echo(f"error: {error}", err=True)
            sys.exit(2)
