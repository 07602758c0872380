"""The computations behind the report's figures. Each returns a record, to be stored."""

from dataclasses import asdict, replace
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from labelnoise.experiments.suites.results import Request, SuiteResult
from labelnoise.paper_checks.context import Context
from labelnoise.paper_checks.forward_correction.results import (
    AnnotatorsNeeded,
    BridgeCurve,
    BridgeStudy,
    EscapeCurve,
    EscapeStudy,
    FlowPanel,
    GainLossStudy,
    NoiseRateStudy,
    RatePanel,
    SimplexStudy,
)
from labelnoise.paper_checks.paper import Study
from labelnoise.simulate.bridge import TRIALS, simulate_bridge
from labelnoise.simulate.simulator import simulate_world
from labelnoise.storage.documents import as_stored
from labelnoise.theory import flow
from labelnoise.theory.bridge import annotators_needed, exact_bridge, is_short_sum
from labelnoise.theory.examples import WORLDS
from labelnoise.theory.memorization import gain_and_loss, overfitted_map, recovery_rates
from labelnoise.theory.predictions import predict
from labelnoise.theory.repeated_labels import SCHEMES
from labelnoise.theory.transition import pair_flip_matrix, symmetric_matrix

_PAPER = WORLDS["bird-dog-cat"]

ESCAPES = (
    ("noisy vertex, label Cat", _PAPER.given_T[:, 2], 2),
    ("noisy vertex, label Dog", _PAPER.given_T[:, 1], 1),
    ("clean vertex, 50% symmetric, K = 10", symmetric_matrix(10, Fraction(1, 2))[:, 0], 1),
    ("two classes, column (0.7, 0.1)", ("0.7", "0.1"), 1),
    ("zero entry, column (0, 0.6, 0.4)", ("0", "0.6", "0.4"), 0),
)


def simplex(_: Context) -> SimplexStudy:
    """The flow for the worked example's labels Dog and Cat, whose optimum is another class."""
    steps = 60
    grid = np.array([(a, b, steps - a - b) for a in range(steps + 1) for b in range(steps + 1 - a)])
    points = (grid + 0.02) / (grid + 0.02).sum(axis=1, keepdims=True)
    arrows = points[(grid % 5 == 0).all(axis=1) & (grid > 0).all(axis=1)]
    starts = np.log(
        [
            [0.34, 0.33, 0.33],
            [0.05, 0.15, 0.8],
            [0.3, 0.02, 0.68],
            [0.7, 0.05, 0.25],
            [0.02, 0.7, 0.28],
        ]
    )
    times = np.append(0, np.geomspace(0.1, 1e6, 120))
    panels = []
    for label in (1, 2):
        column = _PAPER.given_T[:, label].astype(float)
        panels.append(
            FlowPanel(
                noisy=label,
                optimum=overfitted_map(_PAPER.given_T)[label],
                column=column.tolist(),
                gradient_norm=np.linalg.norm(flow.logit_gradient(points, column), axis=1)
                .round(6)
                .tolist(),
                velocity=flow.simplex_velocity(arrows, column).round(7).tolist(),
                trajectories=[
                    flow.trajectory(column, start, times).round(4).tolist() for start in starts
                ],
            )
        )
    return SimplexStudy(
        classes=list(_PAPER.classes),
        points=points.round(4).tolist(),
        arrows=arrows.round(4).tolist(),
        panels=panels,
    )


def gain_loss(_: Context) -> GainLossStudy:
    T = _PAPER.given_T
    return GainLossStudy(
        **asdict(gain_and_loss(T)),
        classes=list(_PAPER.classes),
        T=T.tolist(),
        map=overfitted_map(T).tolist(),
        recovered=recovery_rates(T).tolist(),
    )


def noise_rates(context: Context) -> NoiseRateStudy:
    """Predictions on a fine grid of rates, and simulations at a few, under two kinds of noise."""
    world, draws = WORLDS["symmetric"].in_floats(), 10**7
    noises = {
        "Symmetric noise": (0.64, lambda rate: symmetric_matrix(3, rate)),
        "Class 0 flips to class 1": (0.9, lambda rate: pair_flip_matrix(3, rate, {0: 1})),
    }
    panels = []
    for name, (highest, matrix) in noises.items():
        rates, tried = np.linspace(0, highest, 129), np.linspace(0.03, highest - 0.05, 7)
        predicted = [predict(world.with_noise(matrix(rate))) for rate in rates]
        simulated = [
            simulate_world(world.with_noise(matrix(rate)), draws, context.rng(f"{name} {rate}"))
            for rate in tried
        ]
        panels.append(
            RatePanel(
                noise=name,
                rates=rates.tolist(),
                predicted=as_stored(predicted),
                simulated_rates=tried.tolist(),
                simulated=as_stored(simulated),
            )
        )
    return NoiseRateStudy(draws=draws, panels=panels)


def bridge(context: Context) -> BridgeStudy:
    name = "instance-dependent"
    world = WORLDS[name]
    counts = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256, 1024, 4096)
    curves = {
        scheme: BridgeCurve(
            exact=[exact_bridge(world, n, scheme) for n in counts if is_short_sum(world, n)],
            simulated=[
                simulate_bridge(world, n, scheme, seed=context.rng(f"{scheme} {n}"))
                for n in counts
                if not is_short_sum(world, n)
            ],
        )
        for scheme in SCHEMES
    }
    needed = {
        other: AnnotatorsNeeded(
            label=annotators_needed(each, about="label"),
            hypothesis=annotators_needed(each, about="hypothesis"),
        )
        for other, each in WORLDS.items()
    }
    limits = as_stored(predict(world))
    return BridgeStudy(
        world=name, trials=TRIALS, limits=limits, curves=curves, annotators_needed=needed
    )


def escape(_: Context) -> EscapeStudy:
    margins, solved_at = np.linspace(0.5, 14, 55).tolist(), np.arange(1.0, 15).tolist()
    curves = [
        EscapeCurve(
            name=name,
            law=[flow.escape_time(column, vertex, m) for m in margins],
            solved=[flow.solved_escape_time(column, vertex, m) for m in solved_at],
        )
        for name, column, vertex in ESCAPES
    ]
    return EscapeStudy(margins=margins, solved_margins=solved_at, curves=curves)


def digits(context: Context) -> SuiteResult:
    # Imported here so that the other studies do not wait for torch.
    from labelnoise.experiments.suites.changes import apply_request
    from labelnoise.experiments.suites.runner import run_suite
    from labelnoise.paper_checks.forward_correction.suites import SUITES

    suite = replace(apply_request(SUITES["fc-digits"](), Request(), context.seed), name="fc-digits")
    with TemporaryDirectory() as folder:
        return run_suite(suite, Path(folder), context.execution)


STUDIES = {
    "noise_rates": Study(
        "Endless data against memorizing, as the noise grows", noise_rates, NoiseRateStudy
    ),
    "gain_loss": Study("What a memorizing model gains and loses", gain_loss, GainLossStudy),
    "simplex": Study("Where the gradient leads", simplex, SimplexStudy),
    "escape": Study("Why the collapse is slow", escape, EscapeStudy),
    "digits": Study("A network on handwritten digits", digits, SuiteResult),
    "bridge": Study("From one label for each input to many", bridge, BridgeStudy),
}
