import pytest
import sympy as sp
from sympy import Eq, Ne, Symbol, log

from labelnoise import make_claim, verify_claims
from prover_statements import SOFTMAX, A, P, c, k, n, p, prime, total, x


def finding(test, twin=x > x**2, given=()):
    return verify_claims([make_claim("a", "A", test, twin=twin, given=given)])["claims"][0]


def test_a_claim_needs_no_twin(tmp_path):
    claims = [make_claim("a", "A", x**2 >= 0), make_claim("b", "B", x**2 > 0)]
    found = verify_claims(claims, out=tmp_path)["claims"]
    assert [each["verdict"] for each in found] == ["holds", "false"]
    assert "wrong twin, “" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_counterexample_meets_the_symbols_assumptions():
    assert finding(Ne(prime**2, 49), twin=prime > 2)["witness"]["values"] == {"r": "7"}
    assert finding(Ne(prime**2, 16), twin=prime > 2)["verdict"] == "undecided"
    assert finding(n**2 >= 2 * n)["witness"]["values"] == {"n": "1"}


def test_a_proof_shows_its_scope():
    assert finding(n**2 >= n, given=[n < 9])["scope"] == "all integer n with n < 9"
    assert finding(log(x) <= x - 1)["scope"] == "all real x, where it is defined: x > 0"
    assert "p[k] >= 0 for each k" in finding(p[c] <= 1, given=P)["scope"]
    assert "K >= 2" in finding(p[0] + p[1] <= 1, given=P)["scope"]


@pytest.mark.parametrize(
    ("test", "twin", "given", "reason"),
    [
        (x > 5, x > 6, [x > 1, x**3 < 0], "contradict"),
        (total(p[k]) > 5, x > 6, [*P, p[k] < 0], "contradict"),
        (Eq(A.I * A.T, A), x > 1, [Eq(sp.Determinant(A), 0)], "contradict"),
        (sp.sin(x) <= x**2 + 1, x > 1, [], "know nothing of sin(x)"),
        (x**2 >= 0, x**4 >= 0, [], "twin"),
        (sp.Integral(x**2, (x, 0, n)) > n, x > 1, [], "no rule for Integral"),
        (p[c] <= 1, x > 1, [Eq(p[k], SOFTMAX)], "hold for every k"),
    ],
)
def test_undecided_gives_its_reason(test, twin, given, reason):
    found = finding(test, twin, given)
    assert found["verdict"] == "undecided"
    assert reason in found["reason"]


@pytest.mark.parametrize(
    ("test", "given", "message"),
    [
        (Eq(Symbol("c", complex=True) ** 2, x), [], "need not be a real"),
        (Eq(Symbol("c", commutative=False), x), [], "need not be a real"),
        (Symbol("x", positive=True) > x, [], "Two symbols are named x"),
        (x > 0, [sp.Q.positive(x)], "not understood"),
        (x > 0, [x == 1], "Eq\\(a, b\\)"),
        (x > 0, ["x > 1"], "no sympy relation"),
    ],
)
def test_what_cannot_be_honoured_is_refused(test, given, message):
    with pytest.raises(ValueError, match=message):
        make_claim("a", "A", test, twin=x > 1, given=given)


def test_the_command_prints_scopes_and_reasons_and_keeps_a_name_as_text(cli, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from labelnoise import make_claim\nfrom sympy import Symbol\nx = Symbol('R&D')\n"
        "CLAIMS = [make_claim('c', 'C', x * x >= 0, twin=x * x > 1),\n"
        "          make_claim('d', 'D', x * x >= 0, twin=x * x > -1, expect='undecided')]"
    )
    finished = cli("verify", "--load", tmp_path / "mine.py", "--out", tmp_path / "report")
    assert finished.status == 0
    assert "c holds for all real R&D." in finished.out
    assert "d is undecided. The wrong twin" in finished.out
    page = (tmp_path / "report/report.html").read_text(encoding="utf-8")
    assert "Why it is undecided" in page
    assert "all real R&amp;D" in page
