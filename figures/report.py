"""From a stored result to its figures and its one self-contained HTML page."""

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
from labelnoise.storage.audit_result import AuditResult
from labelnoise.storage.diagnosis_result import DiagnosisResult
from labelnoise.storage.documents import Document, Format
from labelnoise.storage.records import Record
from labelnoise.storage.results import AUDIT, DIAGNOSIS, VERIFICATION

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


def render_report(results: Any, source: Path) -> dict[str, bytes]:
    """The report of a stored document, which is checked first. `source` names it in errors."""
    name = results.get("format") if isinstance(results, dict) else None
    kind = next((kind for kind in PAGES if kind.name == name), VERIFICATION)
    page, record = PAGES[kind]
    return render_page(page, record.from_document(kind.check(results, source), source))


def render_page(page: Page, results: Any) -> dict[str, bytes]:
    """report.html, any tables, and each figure as PNG and PDF under figures/, by file name."""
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
    return {name: text.encode() for name, text in texts.items()} | files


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
