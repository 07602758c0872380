"""Printing for people and for programs. Only results go to standard output."""

import codecs
import io
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer

from labelnoise.core.progress import progress_bars as progress_bars
from labelnoise.storage.documents import to_json

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document instead.")]
SeedOption = Annotated[int, typer.Option(min=0, help="The seed of all random draws.")]

_SPELL_OUT = "labelnoise.spell-out"
_SIGNS = {"−": "-", "≤": "<=", "≥": ">=", "≠": "!=", "≈": "~", "→": "->", "∞": "inf", "√": "sqrt"}


def print_any_character() -> None:
    """A stream that lacks a character, as Windows-1252 lacks η, gets a spelling of it instead."""
    codecs.register_error(_SPELL_OUT, _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_SPELL_OUT)


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    greek = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(character, ""))
    if greek:
        name = greek[2].replace("LAMDA", "LAMBDA")
        return name.lower() if greek[1] == "SMALL" else name.title(), error.start + 1
    return _SIGNS.get(character) or ascii(character)[1:-1], error.start + 1


def print_json(document: Any) -> None:
    typer.echo(to_json(document, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Plain columns, which are never cut or wrapped and so can be searched with grep."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        text = "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True))
        typer.secho(text.rstrip(), bold=line is header)
    typer.echo()


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        typer.echo(f"Note: {note}")


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    typer.echo(f"warning: {message}", err=True)
