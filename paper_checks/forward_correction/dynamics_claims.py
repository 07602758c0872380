"""Appendices D and E: the gradient, and where its flow goes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp
from scipy.special import softmax

from labelnoise.core.arrays import Array
from labelnoise.paper_checks.claim import Check, Claim, Twin
from labelnoise.paper_checks.context import Context
from labelnoise.paper_checks.evidence import Relation, against_float, by_proof, exactly, numerically
from labelnoise.paper_checks.forward_correction.derivations import dynamics as proofs
from labelnoise.paper_checks.results import Amendment, Assessment, CrossCheck, Evidence
from labelnoise.theory.examples import WORLDS
from labelnoise.theory.flow import logit_gradient, simplex_velocity, trajectory
from labelnoise.theory.probability import argmax, as_numbers

_PAPER_T = WORLDS["bird-dog-cat"].given_T
_TRIALS = 50


def _by_differences(claimed: Callable[[Array, Array], Array], context: Context) -> Assessment:
    def central_differences(logits: Array, T: Array, label: int) -> Array:
        steps = 1e-5 * np.eye(len(logits))
        up, down = (
            -np.log(softmax(logits + each, axis=1) @ T[:, label]) for each in (steps, -steps)
        )
        return (up - down) / 2e-5

    return _gradient_matches(claimed, central_differences, 1e-8, "simulated", context)


def _by_autograd(claimed: Callable[[Array, Array], Array], context: Context) -> Assessment:
    # Imported here so that claims which need no torch do not wait for it.
    from labelnoise.paper_checks.forward_correction.measurements import autograd_gradient

    return _gradient_matches(claimed, autograd_gradient, 1e-12, "measured", context)


def _gradient_matches(
    claimed: Callable[[Array, Array], Array],
    gradient: Callable[[Array, Array, int], Array],
    tolerance: float,
    evidence: Evidence,
    context: Context,
) -> Assessment:
    rng, errors = context.rng("gradients"), []
    for _ in range(_TRIALS):
        classes = int(rng.integers(2, 30))
        T, label = rng.dirichlet(np.ones(classes), classes), int(rng.integers(classes))
        logits = rng.normal(0, 3, classes)
        expected = claimed(softmax(logits), T[:, label])
        errors.append(np.abs(gradient(logits, T, label) - expected).max())
    largest = against_float("largest difference from p − q", 0, max(errors), tolerance)
    return numerically([largest], f"{_TRIALS} random examples, K from 2 to 29", evidence)


def _flow_ends(context: Context) -> list[tuple[Array, int]]:
    rng = context.rng("flows")
    columns = [rng.permutation(np.linspace(0.1, 0.9, rng.integers(2, 7))) for _ in range(_TRIALS)]
    ends = [
        trajectory(column, rng.normal(0, 2, len(column)), np.array([1e9]))[-1] for column in columns
    ]
    return [
        (column, int(end.argmax()) if end.max() > 0.999 else -1)
        for column, end in zip(columns, ends, strict=True)
    ]


def _by_integration(claimed_end: Callable[[Array], Any], context: Context) -> Assessment:
    arrived = [claimed_end(column) == end for column, end in context.once(_flow_ends)]
    share = CrossCheck(
        "share of flows that end at the predicted vertex", 1, float(np.mean(arrived)), all(arrived)
    )
    return numerically([share], f"{_TRIALS} flows from random logits, K from 2 to 6")


def _points(_: Context) -> list[dict[str, Any]]:
    binary = [(["1/4", "3/4"], [f"{i}/10", f"{10 - i}/10"]) for i in range(1, 10)]
    return [
        {"column": as_numbers(column, "column"), "p": as_numbers(p, "p")}
        for column, p in [(_PAPER_T[:, 2], ["1/10", "1/10", "4/5"]), *binary]
    ]


def _moves_to_optimum(
    case: dict[str, Any], most_classes: int = 3, sign: str = ">"
) -> Relation | None:
    if len(case["p"]) > most_classes:
        return None
    velocity = simplex_velocity(case["p"], case["column"])
    return Relation(
        "the rate of change of p(k*)", velocity[argmax(case["column"])], sign, "zero", 0
    )


def _vertices(_: Context) -> list[dict[str, Any]]:
    columns = (["0", "1"], ["0", "3/5", "2/5"], list(map(str, _PAPER_T[:, 1])))
    return [{"column": column, "vertex": i} for column in columns for i in range(len(column))]


def _gradient_dies(
    case: dict[str, Any], needs_positive: bool = False, limit: int = 0
) -> Relation | None:
    if needs_positive and case["column"][case["vertex"]] == "0":
        return None
    norm = proofs.gradient_norm_at_vertex(case["column"], case["vertex"])
    return Relation("the limit of the gradient's norm", norm, "=", "the claimed limit", limit)


def _steps_along_edge(_: Context) -> list[dict[str, Any]]:
    steps = as_numbers(["1/1000000", "1/1000", "1/2", "1"], "steps")
    return [
        {"column": _PAPER_T[:, y], "noisy label": y, "step towards k*": s}
        for y in (1, 2)
        for s in steps
    ]


def _label_likelihood_after_step(sign: str) -> Callable[[dict[str, Any]], Relation]:
    def statement(case: dict[str, Any]) -> Relation:
        column, step = case["column"], case["step towards k*"]
        before = column[case["noisy label"]]
        return Relation(
            "exp(−loss) after the step",
            (1 - step) * before + step * column.max(),
            sign,
            "exp(−loss) at the vertex",
            before,
        )

    return statement


CLAIMS: tuple[Claim, ...] = (
    Claim(
        "fc.gradient",
        "D, equations 31 to 33, and equation 35",
        "The gradient is p − q",
        "The gradient in the logits is the output less the model's own posterior for the clean "
        "label, given the noisy one.",
        "holds",
        weight="main",
        main_result="The gradient",
        formula=r"\frac{\partial \ell_{\mathrm{FC}}}{\partial f_k} = \hat{p}_k - q_k, \qquad q_k ="
        r" \frac{T_{k,y^n}\, \hat{p}_k}{\sum_j T_{j,y^n}\, \hat{p}_j}",
        assumptions="The noisy label can occur, so its column of T is not all zeros.",
        checks=(
            Check(
                "Derivation",
                by_proof(proofs.gradient),
                Twin("q − p", lambda p, q: q - p),
                printed=lambda p, q: p - q,
            ),
            Check(
                "Finite differences",
                _by_differences,
                Twin("q without its normalizer", lambda p, column: p - p * column),
                printed=logit_gradient,
            ),
            Check(
                "torch's autograd",
                _by_autograd,
                Twin("q without its normalizer", lambda p, column: p - p * column),
                printed=logit_gradient,
            ),
        ),
    ),
    Claim(
        "fc.flow-converges",
        "E",
        "Gradient flow converges to k*",
        "Given unlimited time, gradient flow on one example's logits reaches the optimal vertex.",
        "holds",
        weight="side",
        formula=r"\lim_{t \to \infty} \hat{p}(t) = e_{k^*}",
        assumptions="The starting logits are finite, and the column has one maximum.",
        remark="The paper argues this from a picture. The proof here is ours.",
        checks=(
            Check(
                "Derivation",
                by_proof(proofs.flow_converges),
                Twin("the opposite sign", lambda entry, top, Z: (entry - top) / Z),
                printed=lambda entry, top, Z: (top - entry) / Z,
            ),
            Check(
                "An ODE solver",
                _by_integration,
                Twin("the second largest entry", lambda column: column.argsort()[-2]),
                printed=argmax,
            ),
        ),
    ),
    Claim(
        "fc.field-direction",
        "E",
        "The flow moves towards k* at every point",
        "The paper says that the field points towards k* when viewed globally, and the flow does "
        "end there. We ask whether it also nears k* at every point on the way.",
        "false",
        weight="ours",
        correction=Amendment(
            "That is so for two classes. With more, a logit rises whenever its entry of the "
            "column is above the mean under p, so the flow can first move away from k* and "
            "towards another vertex.",
            "The paper's claim is not affected. The detour supports its wider point that the path "
            "matters.",
            formula=r"\frac{d f_k}{dt} > 0 \iff T_{k,y^n} > \sum_j T_{j,y^n}\, \hat{p}_j",
        ),
        checks=(
            Check(
                "The field in fractions",
                exactly(_points),
                Twin(
                    "for two classes it points away", lambda case: _moves_to_optimum(case, 2, "<")
                ),
                printed=_moves_to_optimum,
                corrected=lambda case: _moves_to_optimum(case, most_classes=2),
            ),
            Check(
                "Derivation",
                by_proof(proofs.logit_direction),
                Twin("only the logit of k* rises", lambda entry, _, top: sp.Eq(entry, top)),
                corrected=lambda entry, mean, _: entry > mean,
            ),
        ),
        studies=("simplex",),
    ),
    Claim(
        "fc.dead-zones",
        "E, equation 36",
        "The gradient dies at every vertex",
        "The softmax saturates, so the gradient vanishes near each vertex of the simplex.",
        "holds_if",
        weight="side",
        formula=r"\lim_{\hat{p} \to e_i} \| \nabla_f\, \ell_{\mathrm{FC}} \| = 0",
        correction=Amendment(
            "Where that entry is 0 the loss grows without bound, which cancels the saturation, "
            "and the gradient keeps a norm of at least 1. Pair flips and plain cross-entropy "
            "have such zeros.",
            "The conclusion survives for symmetric noise, and at the noisy and the clean vertex "
            "under any noise that the paper names.",
            condition="the vertex's entry T[i, y] is positive",
        ),
        checks=(
            Check(
                "Limits at each vertex",
                exactly(_vertices),
                Twin("a limit of 1", lambda case: _gradient_dies(case, True, 1)),
                printed=_gradient_dies,
                corrected=lambda case: _gradient_dies(case, needs_positive=True),
            ),
            Check("Derivation", by_proof(proofs.dead_zone), Twin("a limit of 1", 1), corrected=0),
        ),
    ),
    Claim(
        "fc.noisy-vertex-attracts",
        "E and Figure 4",
        "The noisy vertex is a local minimum",
        "When k* is not the noisy label, that label's vertex is a local minimum with a basin of "
        "attraction.",
        "false",
        weight="side",
        correction=Amendment(
            "The loss falls all along the edge from the noisy vertex to k*. The vertex is a "
            "plateau that the flow always leaves, after a time that grows exponentially with the "
            "margin.",
            "The practical conclusion survives: within a finite number of steps, a plateau traps "
            "as well as a minimum does. In a network, whose other examples keep stretching every "
            "margin, it can even trap for good (see beyond.race). The vertex that then holds an "
            "example is the one that the network learned first, which is usually the clean one.",
        ),
        checks=(
            Check(
                "Steps off the vertex",
                exactly(_steps_along_edge),
                Twin("the loss is flat", _label_likelihood_after_step("=")),
                printed=_label_likelihood_after_step("≤"),
                corrected=_label_likelihood_after_step(">"),
            ),
            Check(
                "Derivation",
                by_proof(proofs.edge_slope),
                Twin("a slope below −1", lambda slope: slope < -1),
                corrected=lambda slope: slope < 0,
            ),
        ),
    ),
)
