"""The rules. Each tests its own side conditions, and has the search prove its premises."""

from collections.abc import Iterable, Sequence
from fractions import Fraction

from labelnoise.theory.prover.kernel.facts import Facts, Prove, Theorem, shown
from labelnoise.theory.prover.kernel.formulas import (
    FALSE,
    TRUE,
    All,
    Each,
    Formula,
    Range,
    Sign,
    Some,
    all_of,
    any_of,
    conjuncts,
    flipped,
    for_each,
    has_sign,
)
from labelnoise.theory.prover.kernel.functions import (
    Exp,
    Function,
    Log,
    arguments_of,
    choice,
    defined,
    derivative,
    is_opaque,
    parts_of,
    replaced,
)
from labelnoise.theory.prover.kernel.rewriting import Rewriter, as_equation
from labelnoise.theory.prover.kernel.solver import Model, Query
from labelnoise.theory.prover.kernel.sums import length, total
from labelnoise.theory.prover.kernel.terms import (
    NONNEGATIVE,
    NONPOSITIVE,
    POSITIVE,
    ZERO,
    Atom,
    Term,
    as_term,
    over_one_denominator,
    sum_of,
    times,
)


def at_a_glance(facts: Facts, goal: Formula) -> Theorem | None:
    """The goal is one of the facts, or cancels, or the signs of its parts settle it."""

    def is_plain(part: Formula) -> bool:
        if isinstance(part, Sign):
            cancels = part.signs == ZERO and not over_one_denominator(part.term)[0].monomials
            return cancels or facts.signs(part.term) <= part.signs
        if isinstance(part, All | Some):
            joined = all if isinstance(part, All) else any
            return part in facts.formulas or joined(map(is_plain, part.parts))
        return False

    return Theorem(facts, goal, "signs") if FALSE in facts.formulas or is_plain(goal) else None


def by_solver(
    facts: Facts, goal: Formula, level: int, pins: Sequence[Term] = (), patience: int = 1
) -> tuple[Theorem | Model | None, Query]:
    """z3 finds that the facts leave the goal no room to be false."""
    query = Query(_connected(~goal, _bearing_on(goal, facts)), level, pins)
    found = query.solve(facts.work, patience)
    if found is False:
        return Theorem(facts, goal, "solver", about=(level and query.logarithms,)), query
    return found if isinstance(found, Model) else None, query


def _bearing_on(goal: Formula, facts: Facts) -> list[Formula]:
    """Inside a lemma, what is known of other sums' logarithms would only slow z3 down."""

    def atoms(formula: Formula) -> set[Atom]:
        return {atom for term in formula.terms() for atom in parts_of(term)}

    def is_aside(parts: set[Atom]) -> bool:
        foreign = parts - wanted
        return any(x.height for x in foreign) and any(isinstance(x, Log | Exp) for x in foreign)

    wanted = atoms(goal)
    return [x for x in facts.ground(goal) if not (facts.depth and x.height and is_aside(atoms(x)))]


def _connected(first: Formula, others: list[Formula]) -> list[Formula]:
    """Those that share a variable with it, or with one that does."""
    found, reached = dict.fromkeys(conjuncts(first)), set(first.variables)
    while more := [
        each
        for each in others
        if each not in found
        and (reached & each.variables or not (each.variables and first.variables))
    ]:
        found |= dict.fromkeys(more)
        reached = reached.union(*(each.variables for each in more))
    return list(found)


def in_normal_form(
    facts: Facts,
    goal: Formula,
    conditions: Prove,
    prove: Prove,
    preferred: Sequence[str] = (),
    again: bool = False,
) -> Theorem | None:
    """Rewrite the facts and the goal. `conditions` proves the signs and ranges that this needs."""
    normal = facts.once(
        ("normal form", again), lambda: _normal(facts, conditions, preferred, again)
    )
    simpler = Rewriter(normal, conditions).formula(goal)
    found = shown(prove, normal, simpler)
    return found and Theorem(facts, goal, "normal form", (found,))


def _normal(facts: Facts, conditions: Prove, preferred: Sequence[str], again: bool) -> Facts:
    start = 0 if again else facts.settled
    if start == len(facts.formulas):
        return facts
    current, sources = facts, {each.source for each in facts.equations}
    equal = [x for x in facts.formulas[start:] if x not in sources and _is_equation(x)]
    for formula in sorted(equal, key=lambda each: each.height > 0 and not _defines(each)):
        if equation := as_equation(Rewriter(current, conditions).formula(formula), preferred):
            kept = [equation.source if each == formula else each for each in current.formulas]
            current = current.changed(
                formulas=tuple(kept), equations=(*current.equations, equation)
            )
            sources.add(equation.source)
            start = 0
    rewriter = Rewriter(current, conditions)
    rest = [
        each if each in sources else rewriter.formula(each) for each in current.formulas[start:]
    ]
    # A fact may settle its own kinks, and would then say less than it did.
    kinked = [each for each in current.formulas[start:] if _has_kinks(each) and not each.height]
    formulas = conjuncts(all_of([*current.formulas[:start], *rest, *kinked]))
    return current.changed(formulas=formulas, settled=len(formulas))


def _has_kinks(formula: Formula) -> bool:
    parts = (atom for term in formula.terms() for atom in parts_of(term))
    return any(isinstance(atom, Function) and atom.kink() is not None for atom in parts)


def _is_equation(formula: Formula) -> bool:
    if isinstance(formula, Each):
        return _is_equation(formula.body)
    return isinstance(formula, Sign) and formula.signs == ZERO


def _defines(formula: Formula) -> bool:
    equation = as_equation(formula, ())
    return bool(equation and not equation.subject.height)


def by_parts(facts: Facts, goal: Formula, prove: Prove) -> Theorem | None:
    """Each part of a conjunction, or both sides of an equation."""
    parts = conjuncts(goal)
    if isinstance(goal, Sign) and goal.signs == ZERO:
        parts = Sign(goal.term, NONNEGATIVE), Sign(goal.term, NONPOSITIVE)
    found = _all_shown(prove, ((facts, each) for each in parts))
    return None if found is None else Theorem(facts, goal, "parts", found)


def by_one_part(facts: Facts, goal: Formula, part: Formula, prove: Prove) -> Theorem | None:
    """One alternative of the goal, where the others are false."""
    parts = goal.parts if isinstance(goal, Some) else ()
    if isinstance(goal, Sign):
        parts = tuple(Sign(goal.term, frozenset([each])) for each in sorted(goal.signs))
    if part not in parts:
        return None
    found = shown(prove, facts.assuming(*(~each for each in parts if each != part)), part)
    return found and Theorem(facts, goal, "parts", (found,))


def by_cases(
    facts: Facts, goal: Formula, condition: Formula, conditions: Prove, prove: Prove
) -> Theorem | None:
    """The condition must be defined wherever the goal is false."""
    failing = facts.assuming(~goal)
    if not all(is_defined(failing, each, conditions) for each in condition.terms()):
        return None
    found = _all_shown(prove, ((facts.assuming(each), goal) for each in (condition, ~condition)))
    return None if found is None else Theorem(facts, goal, "cases", found, about=(condition,))


def using(facts: Facts, goal: Formula, lemmas: Sequence[Theorem], prove: Prove) -> Theorem | None:
    if not all(each.is_defined and each.facts in facts.lineage for each in lemmas):
        return None
    if not lemmas:
        return shown(prove, facts, goal)
    richer = facts.assuming(*(each.goal for each in lemmas))
    found = shown(prove, richer.changed(lemmas=(*facts.lemmas, *lemmas)), goal)
    return found and Theorem(facts, goal, "lemmas", (*lemmas, found))


def is_defined(facts: Facts, term: Term, prove: Prove) -> bool:
    return _is_true(facts, defined(term), prove)


def _is_true(facts: Facts, conditions: Formula, prove: Prove) -> bool:
    """Conditions for being defined, in an order in which each is itself defined by those before."""
    for part in conjuncts(conditions):
        if isinstance(part, Each):
            inner, (index,) = facts.within(part.ranges)
            if not _is_true(inner, part.at(index.term), prove):
                return False
        elif isinstance(part, Some) and (wide := [x for x in part.parts if _has_quantifier(x)]):
            others = ~any_of(each for each in part.parts if each not in wide)
            if not _is_true(facts.assuming(others), wide[0], prove):
                return False
        elif not shown(prove, facts, part):
            return False
    return True


def _has_quantifier(formula: Formula) -> bool:
    parts = formula.parts if isinstance(formula, All | Some) else ()
    return isinstance(formula, Each) or any(map(_has_quantifier, parts))


def summed(
    facts: Facts,
    ranges: Sequence[Range],
    term: Term,
    conditions: Prove,
    prove: Prove,
    strict: bool = False,
    free: int = 0,
    classes: Sequence[Term] = (),
) -> Theorem | None:
    """A sum of terms that are not negative is at least 0, and at least any distinct ones of them.

    `term` is in the indices of `facts.within(ranges)`. The first `free` are not summed, and the
    result holds at each of their values. With one range, `classes` are taken out together.
    """
    inner, indices = facts.within(ranges)
    limits, rewriter = list(zip(indices, ranges, strict=True)), Rewriter(facts, conditions)
    if not all(end.is_whole and defined(end) == TRUE for each in ranges for end in each):
        return None
    if not (_is_closed(term, inner) and all(_is_closed(x, facts) for each in ranges for x in each)):
        return None
    if not rewriter.has_terms(ranges[free:]):
        counts = all_of(has_sign(length(each), NONNEGATIVE) for each in ranges[free:])
        if strict or defined(term) != TRUE or not rewriter.shows(counts):
            return None
    listed = all(defined(x) == TRUE and rewriter.contains(x, ranges) for x in classes)
    if classes and not (len(ranges) == 1 and listed):
        return None
    signs = POSITIVE if strict else NONNEGATIVE
    found = is_defined(inner, term, conditions) and shown(prove, inner, has_sign(term, signs))
    if not found:
        return None
    whole = total(term, limits[free:])
    each_term = has_sign(whole - term, NONNEGATIVE) & has_sign(term, signs)
    for index, each in limits[free:][::-1]:
        each_term = for_each(index, [each], each_term)
    together = sum_of(
        term.substituted({indices[0]: value}) * times(_differ(value, x) for x in classes[:place])
        for place, value in enumerate(classes)
    )
    conclusion = has_sign(whole, signs) & each_term & has_sign(whole - together, NONNEGATIVE)
    for index, each in limits[:free][::-1]:
        conclusion = for_each(index, [each], conclusion)
    return Theorem(facts, conclusion, "sum", (found,), True, (term, limits[free:], strict))


def _differ(first: Term, second: Term) -> Term:
    return choice(has_sign(first - second, ZERO), as_term(0), as_term(1))


def _is_closed(term: Term, facts: Facts) -> bool:
    """It names no variable that a deeper step or a binder will take for its own."""
    names = (x.name.split() for x in term.variables if "own" in getattr(x, "traits", ()))  # type: ignore[attr-defined]
    return all(kind == "place" or (kind == "any" and int(n) < facts.depth) for kind, n in names)


def telescoped(facts: Facts, each: Range, term: Term, conditions: Prove) -> Theorem | None:
    """The sum of F(k + 1) − F(k). `term` is F, in the index of `facts.within([each])`."""
    low, high = each
    longer, (index,) = facts.within([(low, high + 1)])
    if not all(end.is_whole and defined(end) == TRUE and _is_closed(end, facts) for end in each):
        return None
    counted = Rewriter(facts, conditions).shows(has_sign(length(each), NONNEGATIVE))
    if not (counted and _is_closed(term, longer) and is_defined(longer, term, conditions)):
        return None
    later, first, last = (term.substituted({index: x}) for x in (index.term + 1, low, high + 1))
    gap = total(later - term, [(index, each)]) - (last - first)
    return Theorem(facts, has_sign(gap, ZERO), "telescope", (), True, (gap,))


def by_mean_value(
    facts: Facts, goal: Formula, x: Atom, start: Term, conditions: Prove, prove: Prove
) -> Theorem | None:
    """The goal holds at x = `start`, and the slope in x keeps it so on the way from there to x."""
    if not (isinstance(goal, Sign) and _is_closed(start, facts)):
        return None
    signs, function = (
        (goal.signs, goal.term) if 1 in goal.signs else (flipped(goal.signs), -goal.term)
    )
    between, t = facts.with_new(whole=False)
    curve = replaced(function, {x: t.term})
    if signs not in (POSITIVE, NONNEGATIVE) or not (not x.args or is_opaque(x)):
        return None
    moving = [atom for atom in parts_of(curve) if t in atom.variables]
    if any(isinstance(atom, Function) and atom.kink() is not None for atom in moving):
        return None
    # The conditions come first, since putting in a number can cancel what is undefined.
    at_start = defined(curve).substituted({t: start})
    if not (is_defined(facts, start, conditions) and _is_true(facts, at_start, conditions)):
        return None
    first, slope = curve.substituted({t: start}), derivative(curve, t)
    goals = [(facts.assuming(has_sign(x.term - start, ZERO)), has_sign(first, signs))]
    strict = signs == POSITIVE and not shown(conditions, facts, has_sign(first, POSITIVE))
    for side in (1, -1):
        beyond = has_sign((x.term - start) * side, POSITIVE)
        if shown(conditions, facts, ~beyond):
            continue
        inside = between.assuming(
            beyond, *(has_sign(gap * side, POSITIVE) for gap in (t.term - start, x.term - t.term))
        )
        if not _is_true(inside, defined(curve) & _away_from_roots(curve, t), conditions):
            return None
        goals.append((facts.assuming(beyond), has_sign(first, NONNEGATIVE)))
        goals.append((inside, has_sign(slope * side, POSITIVE if strict else NONNEGATIVE)))
    found = _all_shown(prove, goals)
    about = (function, x, start, replaced(slope, {t: x.term}))
    return None if found is None else Theorem(facts, goal, "mean value", found, about=about)


def _away_from_roots(term: Term, t: Atom) -> Formula:
    """A root has no slope at 0."""
    terms = [term, *(each for atom in parts_of(term) for each in arguments_of(atom))]
    roots = (atom for each in terms for atom, n in each.powers() if isinstance(n, Fraction))
    return all_of(has_sign(atom.term, POSITIVE) for atom in roots if t in atom.variables)


def _all_shown(prove: Prove, goals: Iterable[tuple[Facts, Formula]]) -> tuple[Theorem, ...] | None:
    found = []
    for facts, goal in goals:
        if not (theorem := shown(prove, facts, goal)):
            return None
        found.append(theorem)
    return tuple(found)
