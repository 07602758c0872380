"""Results that the paper does not state, held to the same standard as those that it does."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np
import sympy as sp

from labelnoise.core.intervals import Interval
from labelnoise.paper_checks.claim import Check, Claim, Twin
from labelnoise.paper_checks.context import CONFIDENCE, Context
from labelnoise.paper_checks.evidence import (
    Relation,
    against_estimate,
    against_float,
    by_proof,
    exactly,
    numerically,
)
from labelnoise.paper_checks.forward_correction.derivations import dynamics as proofs
from labelnoise.paper_checks.forward_correction.studies import ESCAPES
from labelnoise.paper_checks.results import Assessment, CrossCheck
from labelnoise.simulate.bridge import simulate_bridge
from labelnoise.theory.bridge import annotators_needed, exact_bridge
from labelnoise.theory.examples import WORLDS
from labelnoise.theory.flow import escape_time, solved_escape_time
from labelnoise.theory.predictions import ideal, information, overfitted, predict
from labelnoise.theory.repeated_labels import SCHEMES, BridgePoint, Scheme

_BRIDGE_WORLD = WORLDS["instance-dependent"]
_TRIALS = 100_000
_MANY_LABELS = 10**6
_OTHER_LOSS = "gce"
# Each trial with many labels needs a descent of its own.
_TRIALS_WITH_MANY_LABELS = 2000


def _added_times(time: Callable[[Any, int, float], float]) -> list[float]:
    """The law is asymptotic, so compare how much the time grows between two large margins."""
    return [time(column, vertex, 24) - time(column, vertex, 20) for _, column, vertex in ESCAPES]


def _solved_times(_: Context) -> list[float]:
    return _added_times(solved_escape_time)


def _by_ode(law: Callable[[Any, int, float], float], context: Context) -> Assessment:
    times = zip(ESCAPES, _added_times(law), context.once(_solved_times), strict=True)
    return numerically(
        (against_float(name, ours, solved, solved / 100) for (name, *_), ours, solved in times),
        "the added time from margin 20 to 24, within 1%",
    )


def _binary_time(a: Any, b: Any, m: Any) -> Any:
    return ((a + b) * m + b * (sp.exp(m) - 1) + a * (1 - sp.exp(-m))) / (2 * (a - b))


def _simulated_bridge(context: Context, labels: int, scheme: Scheme) -> BridgePoint[Interval]:
    trials = _TRIALS if labels < _MANY_LABELS else _TRIALS // 5
    seed = context.rng(f"bridge {labels} {scheme}")
    return simulate_bridge(
        _BRIDGE_WORLD, labels, scheme, trials=trials, seed=seed, confidence=CONFIDENCE
    )


def _by_bridge_simulation(
    exact: Callable[[int, Scheme], BridgePoint[float]], context: Context
) -> Assessment:
    comparisons = []
    for scheme in SCHEMES:
        predicted, simulated = exact(4, scheme), context.once(_simulated_bridge, 4, scheme)
        comparisons += [
            against_estimate(
                f"{scheme}: {name}", getattr(predicted, name), getattr(simulated, name), _TRIALS
            )
            for name in (field.name for field in fields(BridgePoint)[1:])
        ]
    return numerically(comparisons, "4 labels an input, in the instance-dependent world")


def _fewest_annotators(offset: int) -> Callable[[dict[str, Any]], Relation | None]:
    """One annotator fewer than the answer falls short of the share, by the exact sum."""

    def statement(case: dict[str, Any]) -> Relation | None:
        world = WORLDS[case["world"]]
        fewest = annotators_needed(world, about="hypothesis")
        if fewest is None or fewest == 1:
            return None
        needed, target = fewest + offset, 0.95 * (information(world).clean or 0)
        reached = [
            (exact_bridge(world, n, "annotators").information or 0) >= target
            for n in (needed - 1, needed)
        ]
        name = f"95% is reached by ({needed - 1}, {needed}) annotators"
        return Relation(name, reached, "=", "the claim", [False, True])

    return statement


def _by_both_ends(
    regimes: tuple[Callable[..., Any], Callable[..., Any]], context: Context
) -> Assessment:
    one, many = (
        exact_bridge(_BRIDGE_WORLD, 1),
        context.once(_simulated_bridge, _MANY_LABELS, "pairs"),
    )
    comparisons = []
    for method in ("nc", "fc"):
        first, last = (float(getattr(regime(_BRIDGE_WORLD), method).accuracy) for regime in regimes)
        exact, estimate = (getattr(point, f"{method}_accuracy") for point in (one, many))
        comparisons += [
            CrossCheck(
                f"{method} accuracy, 1 label (exact)", first, exact, bool(np.isclose(first, exact))
            ),
            against_estimate(
                f"{method} accuracy, {_MANY_LABELS:,} labels", last, estimate, _TRIALS // 5
            ),
        ]
    return numerically(comparisons, "both ends, in the instance-dependent world")


def _simulated_with_loss(context: Context, labels: int, trials: int) -> BridgePoint[Interval]:
    seed = context.rng(f"bridge {labels} {_OTHER_LOSS}")
    return simulate_bridge(
        _BRIDGE_WORLD, labels, trials=trials, seed=seed, confidence=CONFIDENCE, loss=_OTHER_LOSS
    )


def _by_simulated_loss(loss: str, context: Context) -> Assessment:
    ends: Any = predict(_BRIDGE_WORLD, loss=loss)
    between: Any = exact_bridge(_BRIDGE_WORLD, 4, loss=loss)
    comparisons = []
    for labels, trials, accuracy, ece in (
        (1, _TRIALS, ends.overfitted.loss.accuracy, ends.overfitted.loss.ece),
        (4, _TRIALS, between.loss_accuracy, between.loss_ece),
        (_MANY_LABELS, _TRIALS_WITH_MANY_LABELS, ends.ideal.loss.accuracy, ends.ideal.loss.ece),
    ):
        simulated: Any = context.once(_simulated_with_loss, labels, trials)
        comparisons += [
            against_estimate(
                f"accuracy, n = {labels:,}", accuracy, simulated.loss_accuracy, trials
            ),
            against_estimate(f"ECE, n = {labels:,}", ece, simulated.loss_ece, trials),
        ]
    return numerically(comparisons, "GCE at both ends and between, in the instance-dependent world")


CLAIMS: tuple[Claim, ...] = (
    Claim(
        "beyond.escape-time",
        "extends appendix E",
        "The time to leave a vertex",
        "From a margin m at any vertex i but the optimum, gradient flow needs a time that grows "
        "as κ exp(m). Where T[i, y] is 0, it grows linearly instead.",
        "holds",
        formula=r"t \sim \kappa\, e^m, \qquad \kappa = \int_0^{1 / \max \alpha} \prod_{k} (1 - "
        r"\alpha_k \tau)\, d\tau, \qquad \alpha_k = \frac{T_{k,y}}{T_{i,y}} - 1",
        assumptions="One example has logits of its own, and the other logits start at 0.",
        checks=(
            Check(
                "The law for large margins",
                by_proof(proofs.escape_law),
                Twin("α without its denominator", lambda entry, here: entry - here),
                printed=lambda entry, here: entry / here - 1,
            ),
            Check(
                "The exact time for two classes",
                by_proof(proofs.binary_escape_time),
                Twin("twice that time", lambda *args: 2 * _binary_time(*args)),
                printed=_binary_time,
            ),
            Check(
                "An ODE solver",
                _by_ode,
                Twin("κ = 1", lambda column, vertex, m: np.exp(m)),
                printed=escape_time,
            ),
        ),
        studies=("escape",),
    ),
    Claim(
        "beyond.bridge",
        "joins appendices A and C",
        "The two regimes are the ends of one curve",
        "Give each input n independent (clean, noisy) pairs, fit the noisy labels, and score "
        "against the first clean label. Then n = 1 is the overfitted theorem, and n → ∞ the "
        "ideal one.",
        "holds",
        checks=(
            Check(
                "The two ends",
                _by_both_ends,
                Twin("the ends swapped", (ideal, overfitted)),
                printed=(overfitted, ideal),
            ),
            Check(
                "The exact sum against simulation",
                _by_bridge_simulation,
                Twin(
                    "annotators taken for independent pairs",
                    lambda n, _: exact_bridge(_BRIDGE_WORLD, n),
                ),
                printed=lambda n, scheme: exact_bridge(_BRIDGE_WORLD, n, scheme),
            ),
            Check(
                "Another loss against simulation",
                _by_simulated_loss,
                Twin("cross-entropy's curve taken for GCE's", "cross-entropy"),
                printed=_OTHER_LOSS,
            ),
            Check(
                "The annotators needed",
                exactly(lambda _: [{"world": "pair-flip"}], "simulated"),
                Twin("one more is needed", _fewest_annotators(1)),
                printed=_fewest_annotators(0),
            ),
        ),
        studies=("bridge",),
    ),
)
