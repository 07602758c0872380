"""Write the findings pages from the claims and from digest.json, which is what their checks found.

Given the results.json of a `labelnoise verify`, full or partial, it first updates the digest, and
stores any side study that was run again. Those studies and NDX's retrained tables are read from
results/.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

import jinja2

from labelnoise.experiments.suites.stored import open_result
from labelnoise.paper_checks.ndx.results import sensitivity_of
from labelnoise.paper_checks.overview import counts_by_weight
from labelnoise.paper_checks.paper import Paper
from labelnoise.paper_checks.papers import CLAIMS, PAPERS, STUDIES
from labelnoise.paper_checks.results import ClaimResult, Verification
from labelnoise.paper_checks.stored import RESULTS, is_side_study, read_study, replace_studies
from labelnoise.storage.atomic import write_atomically
from labelnoise.storage.documents import Document, as_stored
from labelnoise.storage.results import VERIFICATION

HERE = Path(__file__).parent
DIGEST = HERE / "digest.json"

_STUDY_DIGESTS = {
    "bridge": lambda study: study["annotators_needed"],
    "ndx_calibration": lambda study: study["pairs"],
    "ndx_bias": lambda study: study,
}


def digest_of_claim(found: ClaimResult) -> Document:
    """Its verdict and witness, and the checks that its correction passed."""
    checked = [
        f"{check.name} ({outcome.evidence}: {outcome.scope})"
        for check in found.checks
        if (outcome := check.corrected) and outcome.passed
    ]
    kept = found.model_dump(mode="json", include={"verdict", "evidence", "scope", "witness"})
    return kept | {"correction_checks": checked}


def updated(digest: Document, results: Verification) -> Document:
    claims = digest["claims"] | {each.id: digest_of_claim(each) for each in results.claims}
    studies = {
        name: as_stored(_STUDY_DIGESTS[name](study))
        for name, study in results.studies.items()
        if name in _STUDY_DIGESTS
    }
    origin = results.model_dump(include={"seed", "versions", "hardware"})
    return {
        "claims": {name: claims[name] for name in CLAIMS if name in claims},
        "studies": digest["studies"] | studies,
        "origins": digest["origins"] | dict.fromkeys(studies, origin),
    }


def pages(digest: Document) -> dict[str, str]:
    """The text of each page, by its name under docs/."""
    if missing := [name for name in CLAIMS if name not in digest["claims"]]:
        raise ValueError(
            f"The digest lacks {', '.join(missing)}. Run labelnoise verify --only on them, and "
            "give its results.json to docs/findings/make_pages.py."
        )
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "text": _text,
        "page": _page,
        "anchor": _anchor,
        "sensitivity": sensitivity_of,
    }

    def render(template: str, **values: Any) -> str:
        page = environment.get_template(template).render(found=digest["claims"], **values)
        return re.sub(r"\n{3,}", "\n\n", page).rstrip() + "\n"

    side = {name: read_study(name) for name in STUDIES if is_side_study(name)}
    digest = digest | {
        "studies": digest["studies"]
        | {name: as_stored(each.studies)[name] for name, each in side.items()},
        "origins": digest["origins"] | side,
    }
    counts = {
        paper.name: counts_by_weight(
            [
                ClaimResult.model_construct(**vars(each) | digest["claims"][each.id])
                for each in paper.claims
            ]
        )
        for paper in PAPERS
    }
    runs = {
        path.parent.name: open_result(path.parent) for path in RESULTS.glob("ndx-*/results.json")
    }
    return {
        "findings.md": render("overview.jinja", papers=PAPERS, counts=counts, **digest),
        "ndx-results.md": render("ndx-results.jinja", stored=runs),
        **{_page(paper): render("paper.jinja", paper=paper) for paper in PAPERS},
    }


def _page(paper: Paper) -> str:
    return f"findings-{_anchor(paper.name)}.md"


def _anchor(heading: str) -> str:
    return re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-"))


def _text(value: Any) -> str:
    """Plain text in Markdown, where k* and |h| would otherwise be markup."""
    if isinstance(value, list):
        return f"({', '.join(map(_text, value))})"
    return re.sub(r"([*|_<$])", r"\\\1", str(value))


def main(arguments: list[str]) -> None:
    digest = json.loads(DIGEST.read_text(encoding="utf-8"))
    for argument in arguments:
        results = Verification.from_document(VERIFICATION.read(Path(argument)), Path(argument))
        replace_studies(results)
        digest = updated(digest, results)
    for name, text in pages(digest).items():
        write_atomically(HERE.parent / name, text)
    write_atomically(DIGEST, json.dumps(digest, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
