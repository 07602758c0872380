"""A user's claims and worlds, made into the same records that the papers' claims are."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any, get_args

import numpy as np
import sympy as sp

from labelnoise.paper_checks.claim import Check, Claim, Twin
from labelnoise.paper_checks.context import CONFIDENCE, Context
from labelnoise.paper_checks.evidence import (
    Relation,
    Test,
    against_estimate,
    exactly,
    numerically,
)
from labelnoise.paper_checks.forward_correction.cases import DRAWS, random_worlds
from labelnoise.paper_checks.paper import Paper
from labelnoise.paper_checks.papers import CLAIMS
from labelnoise.paper_checks.results import Assessment, Verdict
from labelnoise.paper_checks.symbolic.decide import assess
from labelnoise.paper_checks.symbolic.statements import read_statement
from labelnoise.simulate.simulator import simulate_world
from labelnoise.theory.examples import WORLDS
from labelnoise.theory.predictions import predict
from labelnoise.theory.worlds import World

_NAME = re.compile(r"\w[\w.-]{0,79}")
_QUANTITIES = {
    "ideal.nc": ("accuracy", "ece"),
    "ideal.fc": ("accuracy", "ece"),
    "overfitted.nc": ("accuracy", "ece", "fresh_accuracy"),
    "overfitted.fc": ("accuracy", "ece", "fresh_accuracy"),
    "information": ("clean", "noisy"),
}
_TWIN_ERROR = 0.01


def make_claim(
    id: str,
    statement: str,
    test: Any,
    *,
    twin: Any,
    cases: Iterable[Any] | None = None,
    given: Sequence[Any] = (),
    expect: Verdict = "holds",
) -> Claim:
    """A claim of your own, for `verify_claims` or for a module's CLAIMS.

    Args:
        statement: The claim in words.
        test: A function from a case to a `Relation`, or to None where the claim does not apply. Or
            a sympy relation, to be proved for all values. It may hold roots, logarithms, sums
            over the classes or matrices.
        twin: A deliberately wrong variant of `test`. Unless it fails, the claim is undecided.
        cases: Worlds or dicts. By default your exact worlds, the built-in ones and 200 random ones.
        given: For a relation, its assumptions.
        expect: The verdict on record. `labelnoise verify` exits with 1 on any other.
    """
    _check_name("A claim's id", id)
    if expect not in get_args(Verdict):
        raise ValueError(f"expect is {expect!r:.30}, but it must be one of {get_args(Verdict)}.")
    if all(isinstance(each, sp.logic.boolalg.Boolean) for each in (test, twin)) and cases is None:
        claimed, wrong = (read_statement(each, given) for each in (test, twin))
        check = Check("Derivation", lambda each, _: assess(each), Twin(str(twin), wrong), claimed)
    elif callable(test) and callable(twin) and not given:
        described = twin.__doc__ or "the variant given as twin"
        check = Check("Each case", _on_cases(id, cases), Twin(described, twin), test)
    else:
        raise ValueError(
            f"In {id}, test and twin must both be functions of a case, or both be sympy "
            "relations. Write an equation as Eq(a, b), not a == b. Only functions take cases, "
            "and only relations take given."
        )
    return Claim(id, "your own", statement.rstrip("."), "", expect, (check,))


@dataclass(frozen=True)
class OwnWork:
    claims: Sequence[Claim] = ()
    worlds: Mapping[str, World] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for claim in self.claims:
            if not isinstance(claim, Claim):
                raise ValueError(f"{claim!r:.40} is not a claim. Make it with make_claim.")
        for name, world in self.worlds.items():
            _check_name("A world's name", name)
            if not isinstance(world, World):
                raise ValueError(f"The world {name} is a {type(world).__name__}. Make it a World.")
        ids = Counter([*CLAIMS, *(claim.id for claim in self.paper().claims)])
        if repeated := [name for name, count in ids.items() if count > 1]:
            raise ValueError(f"Two claims have the id {repeated[0]}. Rename yours.")

    def paper(self) -> Paper:
        claims = (*self.claims, *(_simulation_agrees(*each) for each in self.worlds.items()))
        return Paper("Your own", "", "", "", claims, ())


def _check_name(what: str, name: Any) -> None:
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise ValueError(f"{what} is {name!r:.40}. Use up to 80 letters, digits, dots and hyphens.")


def _on_cases(id: str, cases: Iterable[Any] | None) -> Test:
    listed = None if cases is None else list(cases)
    if not all(isinstance(case, World | Mapping) for case in listed or ()):
        raise ValueError(f"In {id}, each case must be a World or a dict of named values.")

    def all_cases(context: Context) -> Sequence[Any]:
        exact = [world for world in context.worlds if world.exact]
        return (
            [*exact, *WORLDS.values(), *context.once(random_worlds)] if listed is None else listed
        )

    def test(statement: Callable[[Any], Any], context: Context) -> Assessment:
        relations: list[Relation] = []

        def guarded(case: Any) -> Relation | None:
            try:
                relation = statement(case)
                if not isinstance(relation, Relation | None):
                    raise TypeError(f"it returned {relation!r:.40}, not a Relation or None")
                relations.extend([relation] if relation and relation.holds is not None else [])
            except Exception as error:
                raise ValueError(
                    f"The test of {id} failed on {case!r:.300}. {type(error).__name__}: {error}. "
                    "Return None for a case that the claim does not cover."
                ) from error
            return relation

        outcome = exactly(all_cases)(guarded, context)
        if outcome.passed is None:
            return replace(outcome, reason="The test applied to none of the cases.")
        rounded = any(_has_floats(each.left) or _has_floats(each.right) for each in relations)
        return replace(outcome, evidence="simulated") if rounded else outcome

    return test


def _has_floats(value: Any) -> bool:
    entries = np.asarray(value, dtype=object).flat
    return any(isinstance(entry, float | np.floating | sp.Float) for entry in entries)


def _simulation_agrees(name: str, world: World) -> Claim:
    def test(error: float, context: Context) -> Assessment:
        predicted = predict(world)
        simulated = simulate_world(world, DRAWS, context.rng(name), confidence=CONFIDENCE)
        comparisons = []
        for path in (f"{group}.{each}" for group, names in _QUANTITIES.items() for each in names):
            value, estimate = (_lookup(result, path) for result in (predicted, simulated))
            if value is not None and estimate is not None:
                comparisons.append(against_estimate(path, value + error, estimate, DRAWS))
        return numerically(comparisons, f"{DRAWS:,} draws")

    return Claim(
        f"world.{name}",
        "your own",
        f"In the world {name}, simulation agrees with the closed forms",
        "NC is no correction and FC forward correction. The ideal regime has endless data, and the "
        "overfitted one memorizes one noisy label for each input.",
        "holds",
        (Check("Simulation", test, Twin(f"every value {_TWIN_ERROR} higher", _TWIN_ERROR), 0),),
        remark=" ".join([*world.notes, *world.undefined_quantities()]) or None,
    )


def _lookup(result: Any, path: str) -> Any:
    group, _, name = path.rpartition(".")
    return getattr(attrgetter(group)(result), name, None)
