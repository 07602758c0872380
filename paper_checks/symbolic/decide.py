"""A proof, a counterexample, or the reason for neither, and the scope that a proof has."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Any

import sympy as sp
from sympy.core.assumptions import check_assumptions

from labelnoise.paper_checks.results import Assessment
from labelnoise.paper_checks.symbolic import matrices
from labelnoise.paper_checks.symbolic.scalars import (
    BRIEFLY,
    CONTRADICTORY,
    FULLY,
    decide_scalars,
    follows,
)
from labelnoise.paper_checks.symbolic.statements import (
    Decision,
    Statement,
    definedness,
    in_words,
    kind_of,
)
from labelnoise.paper_checks.symbolic.sums import Classes, prove_for_any_count

_SIZES = (2, 3, 1, *range(4, 11))
_SIZES_TRIED = 3
_MOST_INSTANCES = 100


def assess(statement: Statement) -> Assessment:
    """The claim is made only where it is defined, which its scope then says."""
    try:
        defined = statement.assuming(*definedness(statement.parts))
        finding = _decide(defined)
        scope = _scope(statement, defined.given[len(statement.given) :])
    # sympy raises these for what it cannot compare, invert or rewrite.
    except (NotImplementedError, ArithmeticError, TypeError, ValueError) as error:
        finding, scope = (
            Decision(None, reason=f"It cannot be decided as written: {error}"),
            "nothing",
        )
    if finding.counterexample is None:
        reason = finding.reason and f"{finding.reason.strip().rstrip('.')}."
        return Assessment(finding.holds, "proved", scope, steps=finding.steps, reason=reason)
    values = {str(name): str(value) for name, value in finding.counterexample.items()}
    witness = {"step": in_words(statement.claim), "values": values}
    return Assessment(False, "proved", "a counterexample", witness)


def _decide(statement: Statement) -> Decision:
    for kind in (sp.Product, sp.Integral, sp.Derivative, sp.Limit):
        if statement.parts.has(kind):
            raise NotImplementedError(f"it holds a {kind.__name__}. Work that out first")
    if statement.parts.has(sp.MatrixExpr):
        if statement.parts.has(sp.Sum):
            raise NotImplementedError("it mixes sums and matrices. Use one or the other")
        return _with_matrices(statement)
    if statement.parts.has(sp.Sum):
        return _with_sums(statement)
    return decide_scalars(statement)


def _with_sums(statement: Statement) -> Decision:
    classes = Classes.of(statement)
    if classes.count.is_Integer:
        if classes.count ** max(len(classes.fixed), len(classes.running)) > _MOST_INSTANCES:
            raise NotImplementedError("its sums are too long to write out. Make the count a symbol")
        return _each(classes.written_out(statement, int(classes.count)), FULLY)
    unproved = "neither linearity nor a comparison term by term proves it for every size"
    try:
        if steps := prove_for_any_count(statement, classes):
            return Decision(True, steps)
    except ArithmeticError as error:
        unproved = str(error)
    sizes = _small_sizes(statement, [classes.count])
    return _in_small_sizes({n: classes.written_out(statement, n) for n in sizes}, unproved)


def _with_matrices(statement: Statement) -> Decision:
    if steps := matrices.prove_for_any_size(statement):
        return Decision(True, steps)
    if not (symbols := matrices.sizes_of(statement)):
        return decide_scalars(matrices.entry_by_entry(statement, {}))

    def written_out(size: int) -> Iterable[tuple[Any, Statement]]:
        sizes = dict.fromkeys(symbols, sp.Integer(size))
        yield sizes, matrices.entry_by_entry(statement, sizes)

    unproved = "the algebra of matrices does not prove it for every size"
    return _in_small_sizes({n: written_out(n) for n in _small_sizes(statement, symbols)}, unproved)


def _small_sizes(statement: Statement, symbols: list[Any]) -> list[int]:
    """The first few that the assumptions on the size alone allow."""
    on_size = sp.And(*(each for each in statement.given if each.free_symbols <= set(symbols)))
    allowed = (
        size
        for size in _SIZES
        if all(check_assumptions(sp.Integer(size), each) for each in symbols)
        and on_size.xreplace(dict.fromkeys(symbols, sp.Integer(size))) != sp.false
    )
    return list(islice(allowed, _SIZES_TRIED))


def _in_small_sizes(instances: dict[int, Any], unproved: str) -> Decision:
    findings = {}
    for size, each in instances.items():
        findings[size] = _each(islice(each, _MOST_INSTANCES), 3 * BRIEFLY)
        if findings[size].holds is False:
            return findings[size]
    sizes = ", ".join(map(str, sorted(findings)))
    if not findings:
        return Decision(None, reason=f"No small size meets the assumptions, and {unproved}")
    if all(each.reason == CONTRADICTORY for each in findings.values()):
        return Decision(None, reason=f"{CONTRADICTORY}, at the sizes {sizes}")
    return Decision(
        None, reason=f"No counterexample was found at the sizes {sizes}, but {unproved}"
    )


def _each(instances: Iterable[tuple[Any, Statement]], effort: int) -> Decision:
    """An instance that the assumptions rule out needs no proof."""
    findings = []
    for values, instance in instances:
        finding = decide_scalars(instance, effort)
        if finding.counterexample is not None:
            return replace(finding, counterexample=values | finding.counterexample)
        findings += [finding] * (finding.reason != CONTRADICTORY)
    if findings and all(each.holds for each in findings):
        return Decision(True, tuple(step for each in findings for step in each.steps))
    return next((each for each in findings if not each.holds), Decision(None, reason=CONTRADICTORY))


def _scope(statement: Statement, needed: tuple[Any, ...]) -> str:
    parts = statement.parts
    if statement.claim is sp.true:
        return "what sympy assumed when it reduced the statement to True as it was being written"
    classes = Classes.of(statement) if parts.has(sp.Sum) else None
    sizes = [*matrices.sizes_of(statement), *([classes.count] if classes else ())]
    indices = (*classes.running, *classes.fixed) if classes else ()
    kinds: dict[str, list[str]] = {}
    for each in sorted({*parts.free_symbols, *sizes}, key=str):
        if each.is_number or isinstance(each, sp.Indexed) or each in indices:
            continue
        entries = [entry for entry in parts.atoms(sp.Indexed) if entry.base.label == each]
        kind = "real matrices" if each.is_Matrix else kind_of(entries[0] if entries else each)
        kinds.setdefault(
            f"{kind} sizes".replace("real ", "") if each in sizes else kind, []
        ).append(str(each))
    scope = "all " + ", ".join(f"{kind} {' '.join(names)}" for kind, names in kinds.items())
    if classes and classes.fixed:
        scope += f", any class {' '.join(map(str, classes.fixed))}"

    def shown(condition: Any) -> str:
        free = (
            [str(each) for each in classes.running if each in condition.free_symbols]
            if classes
            else []
        )
        return in_words(condition) + f" for each {' '.join(free)}" * bool(free)

    if not parts.has(sp.MatrixExpr):
        needed = tuple(each for each in needed if not follows(each, statement.given))
    scope = scope if kinds else "the numbers written"
    scope += f" with {'; '.join(map(shown, statement.given))}" * bool(statement.given)
    return scope + f", where it is defined: {'; '.join(map(shown, needed))}" * bool(needed)
