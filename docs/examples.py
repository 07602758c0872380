"""Run a page's examples in the current folder: its Python, and its commands that start with $."""

import doctest
import re
import shlex
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from labelnoise.cli import main

_BLOCK = re.compile(r"```(pycon|console)\n(.*?)```", re.DOTALL)
_DECIMAL = re.compile(r"([-+]?\d+\.\d+)")
# In units of the last digit shown. An interval over three seeds moves far more than their mean.
_SLACK, _SLACK_OF_AN_END = 15, 100


class Approximately(doctest.OutputChecker):
    """Training rounds differently on each processor, so a decimal's last digit or two may differ.

    Three dots stand for output that the page leaves out.
    """

    def check_output(self, want: str, got: str, optionflags: int) -> bool:
        parts = _DECIMAL.split(want.strip())
        texts = (".*?".join(map(_any_spacing, text.split("..."))) for text in parts[::2])
        found = re.fullmatch(_DECIMAL.pattern.join(texts), got.strip(), re.DOTALL)
        slacks = (
            _SLACK_OF_AN_END if before == " to " or after == " to " else _SLACK
            for before, after in pairwise(parts[::2])
        )
        return found is not None and all(map(_is_close, parts[1::2], found.groups(), slacks))


def _any_spacing(text: str) -> str:
    return r"\s+".join(map(re.escape, re.split(r"\s+", text)))


def _is_close(shown: str, found: str, slack: int) -> bool:
    unit = 10 ** -len(shown.partition(".")[2])
    return abs(float(shown) - float(found)) <= slack * unit


def _run_command(line: str) -> None:
    with suppress(SystemExit):
        main(shlex.split(line)[1:])


def failures(page: Path) -> int:
    """How many examples print something else than the page shows. Each is also printed."""
    sessions = (
        re.sub(r"(?m)^\$ (.*)", lambda line: f">>> _run_command({line[1]!r})", block)
        if language == "console"
        else block
        for language, block in _BLOCK.findall(page.read_text(encoding="utf-8"))
    )
    # A doctest's output ends at an empty line, and a command's may hold one.
    source = "\n".join(re.sub(r"\n\n+(?!>>> )", "\n", each) for each in sessions)
    source = source.replace("\n...\n", "\n ...\n")
    names = {"_run_command": _run_command}
    test = doctest.DocTestParser().get_doctest(source, names, page.name, None, 0)
    checker = Approximately() if page.name.startswith("tutorial") else None
    return doctest.DocTestRunner(checker).run(test).failed
