import copy
import json
import pickle

import pytest
import sympy as sp

from labelnoise import audit_loss, make_claim, verify_claims

x = sp.Symbol("x")


@pytest.fixture(scope="module")
def found():
    relations = {"yes": x**2 >= 0, "no": x**2 > 0}
    return verify_claims(make_claim(id, "<b>", each) for id, each in relations.items())


def test_verdicts_print_a_line_each_and_make_a_table(found):
    assert repr(found).splitlines() == [
        "yes: holds (proved). For all real x.",
        "no: false (proved). The counterexample has x = 0.",
    ]
    assert found.table.verdict.to_dict() == {"yes": "holds", "no": "false"}
    assert "<td>holds</td>" in found._repr_html_()


def test_they_are_still_the_stored_dict(found):
    assert json.loads(json.dumps(found))["claims"][1]["verdict"] == found.claims[1].verdict
    for twin in (pickle.loads(pickle.dumps(found)), copy.deepcopy(found)):
        assert (twin, twin.claims) == (found, found.claims)


def test_an_audits_words_stay_text_in_a_notebook():
    audit = audit_loss("mae")
    audit["notes"].append("<script>")
    assert "&lt;script&gt;" in audit._repr_html_()
    assert repr(audit).startswith("symmetric: holds (proved). The labels' losses")
