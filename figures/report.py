"""From a folder's results.json to its figures and its one self-contained HTML page."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import matplotlib

from labelnoise.figures.audit import audit_plots
from labelnoise.figures.diagnosis import diagnosis_plots
from labelnoise.figures.style import RC, Plot
from labelnoise.figures.suite import suite_plots
from labelnoise.figures.suite_tables import table_files
from labelnoise.figures.typeset import data_url, typeset
from labelnoise.figures.verification import verification_plots
from labelnoise.paper_checks.results import Verification
from labelnoise.storage.atomic import write_atomically
from labelnoise.storage.audit_result import AuditResult
from labelnoise.storage.diagnosis_result import DiagnosisResult
from labelnoise.storage.documents import Document, Format
from labelnoise.storage.records import Record
from labelnoise.storage.results import (
    AUDIT,
    DIAGNOSIS,
    RESULTS_FILE,
    VERIFICATION,
)
from labelnoise.storage.text import read_json

REPORT_FILE = "report.html"


@dataclass(frozen=True)
class Page:
    """How one kind of result is shown. The template gets `results`, and `plots` in named groups.

    `exports` gives further text files, by name.
    """

    template: str
    plots: Callable[[Any], Mapping[str, Iterable[Plot]]]
    exports: Callable[[Any], dict[str, str]] | None = None


SUITE_PAGE = Page("suite.html", suite_plots, table_files)
PAGES: dict[Format, tuple[Page, type[Record]]] = {
    VERIFICATION: (Page("verification.html", verification_plots), Verification),
    AUDIT: (Page("audit.html", audit_plots), AuditResult),
    DIAGNOSIS: (Page("diagnosis.html", diagnosis_plots), DiagnosisResult),
}
"""A file is checked against its record as it is read. An error after that is not the file's."""


def draw_report(folder: Path) -> list[Path]:
    """Write report.html, and each figure as PNG and PDF under figures/. Returns the files."""
    source = folder / RESULTS_FILE
    results = read_json(source)
    name = results.get("format") if isinstance(results, dict) else None
    kind = next((kind for kind in PAGES if kind.name == name), VERIFICATION)
    page, record = PAGES[kind]
    typed = record.from_document(kind.check(results, source), source)
    return draw_page(page, results if kind == DIAGNOSIS else typed, folder)


def draw_page(page: Page, results: Any, folder: Path) -> list[Path]:
    """Everything is rendered before anything is written, so a failure leaves the old report."""
    files: dict[str, bytes] = {}

    def embed(plot: Plot) -> Document:
        png = files[f"figures/{plot.name}.png"] = plot.render("png")
        # The layout takes most of a rendering's time, and the first has settled it.
        plot.figure.set_layout_engine(None)
        files[f"figures/{plot.name}.pdf"] = plot.render("pdf")
        return {"url": data_url("image/png", png), "caption": plot.caption}

    with matplotlib.rc_context(RC):
        plots = {group: list(map(embed, each)) for group, each in page.plots(results).items()}
        html = _templates().get_template(page.template).render(results=results, plots=plots)
    texts = {REPORT_FILE: html} | (page.exports(results) if page.exports else {})
    files = {name: text.encode() for name, text in texts.items()} | files
    for name, content in files.items():
        write_atomically(folder / name, content)
    return [folder / name for name in files]


def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("labelnoise.figures"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "typeset": typeset,
        "listed": _listed,
        "number": _number,
    }
    return environment


def _listed(value: Any) -> str:
    """Nested lists without the quotes around their fractions."""
    return f"({', '.join(map(_listed, value))})" if isinstance(value, list) else str(value)


def _number(value: float) -> str:
    return f"{value:.5f}" if value == 0 or 1e-4 <= abs(value) < 1e3 else f"{value:.4g}"
