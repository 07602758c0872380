"""What mkdocs adds to docs/: the files at the top of the repository, and the commands' help."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer
from mkdocs.structure.files import File, Files

from labelnoise.cli import app

ROOT = Path(__file__).parents[1]
COMMANDS = "<!-- The help of every command -->"


def on_files(files: Files, config: Any) -> Files:
    for name in ("README.md", "CHANGELOG.md", "CITATION.cff"):
        files.append(File.generated(config, name, abs_src_path=str(ROOT / name)))
    return files


def on_page_markdown(markdown: str, **_: Any) -> str:
    """Links are written for the repository. On the site, all the pages are in one folder."""
    markdown = markdown.replace("](docs/", "](").replace("](../", "](")
    if COMMANDS in markdown:
        markdown = markdown.replace(COMMANDS, "".join(_helps(typer.main.get_command(app))))
    return markdown


def _helps(command: Any, name: str = "labelnoise", parent: Any = None) -> Iterator[str]:
    context = typer.Context(command, parent, name, terminal_width=88)
    if below := getattr(command, "commands", None):
        for each_name, each in below.items():
            yield from _helps(each, each_name, context)
    else:
        yield f"### {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n\n"
