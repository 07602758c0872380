"""Each rule on random input: whatever it concludes must survive brute force."""

from contextlib import suppress
from fractions import Fraction

import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

import prover_oracle
from labelnoise.theory.prover.kernel import rules
from labelnoise.theory.prover.kernel.facts import Facts, Theorem
from labelnoise.theory.prover.kernel.formulas import FALSE, Each, conjuncts
from labelnoise.theory.prover.kernel.matrices import Products
from labelnoise.theory.prover.kernel.rewriting import Rewriter
from labelnoise.theory.prover.kernel.solver import OutOfWorkError, Work
from labelnoise.theory.prover.kernel.translation import Translation
from labelnoise.theory.prover.search.strategy import Search
from labelnoise.theory.prover.statement import Statement
from labelnoise.theory.prover.wording import Speller
from prover_statements import A, B, K, T, above, c, f, j, k, p, same, total, x, y

SEARCH = Search()
UNARY = [sp.exp, sp.log, sp.sqrt, sp.Abs, above, lambda u: u**2, lambda u: 1 / u, lambda u: 1 - u]


def built_from(*leaves):
    def apply(function, *parts):
        with suppress(TypeError):
            if not (value := function(*parts)).has(sp.zoo, sp.nan, sp.I):
                return value
        return parts[0]

    return st.recursive(
        st.sampled_from([*leaves, sp.S.Half]),
        lambda parts: (
            st.builds(apply, st.sampled_from(UNARY), parts)
            | st.builds(apply, st.sampled_from([sp.Add, sp.Mul]), parts, parts)
        ),
        max_leaves=3,
    )


numbers, summands = built_from(x, y), built_from(p[k], f[k], x)
assumptions = st.lists(st.sampled_from([x > 0, x <= 1, y >= 0, y < x]), max_size=2)
of_classes = st.lists(st.sampled_from([p[k] >= 0, p[k] > 0, sp.Eq(total(p[k]), 1), K >= 0]))
relations = st.sampled_from([sp.Ge, sp.Gt, sp.Le, sp.Eq])


def set_up(claim, given=()):
    statement = Statement(claim, tuple(given))
    translation = Translation(statement)
    (way,) = translation.ways
    facts = Facts(translation.assumptions & way.needs, translation.classes, Work(10**7, 50_000))
    return statement, translation, facts, way.goal


def assert_survives(statement):
    assert prover_oracle.counterexample(statement, 0, trials=12) is None


def assert_equal(term, written, statement):
    spelled = Speller(statement)(term)
    spelled = spelled.xreplace({sp.Symbol(str(each)): each for each in (K, c)})
    assert_survives(Statement(sp.Eq(written, spelled, evaluate=False), statement.given))


@given(numbers, assumptions)
def test_the_normal_form_keeps_a_value(expression, given):
    statement, translation, facts, _ = set_up(sp.Ge(expression, 0, evaluate=False), given)
    term = Rewriter(facts, SEARCH.glance).term(translation.term(expression, {}, []))
    assert_equal(term, expression, statement)


@given(summands, st.sampled_from([1, same(k, c), T[k, j], same(k, j), p[j]]), of_classes)
def test_the_normal_form_keeps_the_value_of_a_sum(summand, factor, given):
    written = total(total(summand * factor), j)
    statement, translation, facts, _ = set_up(sp.Ge(written, 0, evaluate=False), given)

    def compare(facts, _):
        term = Rewriter(facts, SEARCH.glance).term(translation.term(written, {}, []))
        assert_equal(term, written, statement)

    rules.in_normal_form(facts, FALSE, SEARCH.glance, compare)


@given(numbers, relations, numbers, assumptions, st.integers(0, 2))
def test_z3_is_told_only_what_is_true(left, relation, right, given, level):
    statement, _, facts, goal = set_up(relation(left, right, evaluate=False), given)
    with suppress(OutOfWorkError):
        found = rules.at_a_glance(facts, goal) or rules.by_solver(facts, goal, level)[0]
        if isinstance(found, Theorem):
            assert_survives(statement)


@given(numbers, relations, assumptions, st.sampled_from([0, 1, y]))
def test_the_mean_value_rule(expression, relation, given, start):
    at_start = expression.subs(x, start)
    level = 0 if at_start.has(sp.zoo, sp.nan, sp.I) else at_start
    statement, translation, facts, goal = set_up(relation(expression, level, evaluate=False), given)
    variable, anchor = (translation.term(sp.S(each), {}, []) for each in (x, start))
    if rules.by_mean_value(facts, goal, variable.atom, anchor, SEARCH.glance, SEARCH.glance):
        assert_survives(statement)


@given(numbers, relations, numbers, assumptions)
def test_splitting_into_cases_and_parts(expression, relation, kink, given):
    statement, translation, facts, goal = set_up(relation(expression, y, evaluate=False), given)
    condition = translation.formula(sp.Gt(kink, 1, evaluate=False), True, {}, plain=True)
    if rules.by_cases(facts, goal, condition, SEARCH.glance, SEARCH.glance) or rules.by_parts(
        facts, goal, SEARCH.glance
    ):
        assert_survives(statement)


def at_new_index(summand, translation, facts, longer=0):
    ((low, high),) = translation.ranges(((sp.S.Zero, K - 1),))
    (index,) = facts.within([(low, high + longer)])[1]
    return (low, high), translation.term(summand, {k: index.term}, [])


@given(summands, of_classes, st.booleans())
def test_the_rule_for_sums(summand, given, strict):
    statement, translation, facts, _ = set_up(total(f[k]) >= f[c], given)
    each, term = at_new_index(summand, translation, facts)
    if rules.summed(facts, [each], term, SEARCH.glance, SEARCH.glance, strict):
        floor = (sp.Gt if strict else sp.Ge)(total(summand), 0, evaluate=False)
        for claim in (
            floor,
            sp.Ge(total(summand) + f[c], summand.subs(k, c) + f[c], evaluate=False),
        ):
            assert_survives(Statement(claim, statement.given))


@given(built_from(p[k], k))
def test_the_rule_for_telescopes(summand):
    statement, translation, facts, _ = set_up(total(f[k]) >= 0)
    each, term = at_new_index(summand, translation, facts, longer=1)
    if found := rules.telescoped(facts, each, term, SEARCH.glance):
        assert_equal(found.about[0], sp.S.Zero, statement)


words = st.lists(st.sampled_from([A, B, A.T, A.I]), min_size=1, max_size=3).map(
    lambda letters: sp.MatMul(*letters)
)


@given(words, words, st.sampled_from([sp.Eq(A, A.T), sp.Eq(A * B, B), sp.Eq(A * B, B * A)]))
def test_the_rule_for_matrices(left, right, assumption):
    statement = Statement(sp.Eq(left, right, evaluate=False), (assumption,))
    known, goal = Products(Translation(statement)).entries()
    if SEARCH.glance(Facts(known, {}, Work(10**7, 50_000)), goal):
        assert_survives(statement)


def trusting(facts, goal):
    """A search that answers every question with the proof of another."""
    return Theorem(facts, FALSE, "made up", is_defined=True)


def test_a_rule_takes_only_a_proof_of_what_it_asked_for():
    _, translation, facts, goal = set_up(total(f[k]) >= 1)
    each, term = at_new_index(f[k], translation, facts)
    elsewhere = Theorem(facts.assuming(goal), goal, "made up", is_defined=True)
    assert rules.by_parts(facts, goal, trusting) is None
    assert rules.summed(facts, [each], term, trusting, trusting) is None
    assert rules.using(facts, goal, [elsewhere], SEARCH.glance) is None


@pytest.mark.parametrize(
    ("claim", "start", "given", "is_proved"),
    [
        (sp.exp(x) >= 1 + x, 0, [], True),
        (-1 / x >= 1, -1, [x >= -1], False),  # A pole on the way.
        (x - 2 * above(x, 1) >= 0, 0, [x >= 0], False),  # A step on the way.
        (x * sp.log(x) <= 0, 0, [x > 0, x < Fraction(1, 3)], False),  # No value at the start.
    ],
)
def test_the_mean_value_rule_tests_its_conditions(claim, start, given, is_proved):
    _, translation, facts, goal = set_up(claim, given)
    variable, anchor = (translation.term(sp.S(each), {}, []) for each in (x, start))
    found = rules.by_mean_value(facts, goal, variable.atom, anchor, SEARCH.glance, SEARCH.glance)
    assert bool(found) == is_proved


def test_a_sum_of_positive_terms_is_positive_only_if_it_has_one():
    def conclusions(*given):
        _, translation, facts, _ = set_up(total(f[k]) >= 0, (f[k] > 0, *given))
        each, term = at_new_index(f[k], translation, facts)
        found = rules.summed(facts, [each], term, SEARCH.glance, SEARCH.glance, strict=True)
        return found and [each for each in conjuncts(found.goal) if not isinstance(each, Each)]

    assert conclusions(K >= 1)
    assert conclusions(K >= 0) is None
