import json
import runpy
from dataclasses import replace
from pathlib import Path

import pytest

from labelnoise.paper_checks.papers import CLAIMS, PAPERS
from labelnoise.paper_checks.verify import verify

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(DOCS / "findings/make_pages.py"))


@pytest.fixture
def digest():
    return json.loads((DOCS / "findings/digest.json").read_bytes())


def test_the_pages_are_what_the_claims_give(script, digest):
    for name, text in script["pages"](digest).items():
        assert (DOCS / name).read_text(encoding="utf-8") == text, "Run docs/findings/make_pages.py."
    assert {name: found["verdict"] for name, found in digest["claims"].items()} == {
        name: claim.recorded for name, claim in CLAIMS.items()
    }


def test_a_reworded_claim_changes_its_page(script, digest, monkeypatch):
    before = script["pages"](digest)
    first, *rest = PAPERS[0].claims
    paper = replace(PAPERS[0], claims=(replace(first, location="elsewhere"), *rest))
    monkeypatch.setitem(script["pages"].__globals__, "PAPERS", (paper, *PAPERS[1:]))
    changed = [name for name, text in script["pages"](digest).items() if text != before[name]]
    assert changed == ["findings-forward-correction.md"]


def test_a_missing_claim_is_refused_until_a_partial_run_adds_it(script, digest):
    stored = digest["claims"].pop("fc.symmetric-90")
    with pytest.raises(ValueError, match=r"lacks fc\.symmetric-90"):
        script["pages"](digest)
    mended = script["updated"](digest, verify(["fc.symmetric-90"]))
    assert mended["claims"]["fc.symmetric-90"] == stored
    assert mended["studies"] == digest["studies"]
