import tracemalloc
from dataclasses import fields
from operator import attrgetter

import numpy as np
import pytest
from hypothesis import given
from scipy.special import expit
from scipy.stats import binom, norm

from labelnoise import (
    ContinuousWorld,
    World,
    exact_bridge,
    gaussian_mixture,
    load_world,
    predict,
    simulate_bridge,
    simulate_world,
)
from labelnoise.strategies import worlds

QUANTITIES = [
    *(f"ideal.{method}.{score}" for method in ("nc", "fc") for score in ("accuracy", "ece")),
    *(
        f"overfitted.{m}.{score}"
        for m in ("nc", "fc")
        for score in ("accuracy", "ece", "fresh_accuracy")
    ),
    "information.clean",
    "information.noisy",
]
CANCELLING = World(["2/3", "1/3"], [["5/9", "4/9"], ["1/9", "8/9"]], [[1, 0], ["1/4", "3/4"]])


def covered(simulation, prediction):
    pairs = {
        name: (attrgetter(name)(simulation), attrgetter(name)(prediction)) for name in QUANTITIES
    }
    assert all((interval is None) == (value is None) for interval, value in pairs.values())
    return {name: interval.covers(value) for name, (interval, value) in pairs.items() if interval}


def assert_coverage(trials):
    """Fails a true 95% interval once in 10,000 times."""
    least = binom.ppf(1e-4, len(trials), 0.95)
    hits = {name: sum(trial[name] for trial in trials) for name in trials[0]}
    assert {name: count for name, count in hits.items() if count < least} == {}


@pytest.mark.parametrize("n", [30, 3000, 10**9])
@pytest.mark.parametrize(
    "world",
    [load_world("bird-dog-cat"), load_world("instance-dependent"), CANCELLING],
    ids=["paper", "idn", "cancelling"],
)
def test_finite_intervals_cover(world, n):
    predicted, floats = predict(world), world.in_floats()
    assert_coverage([covered(simulate_world(floats, n, seed), predicted) for seed in range(200)])


@given(worlds())
def test_any_world_agrees_with_its_prediction(world):
    assert all(
        covered(simulate_world(world, 10**6, 0, confidence=1 - 1e-6), predict(world)).values()
    )


def test_intervals_are_narrow_enough_to_reject_another_world():
    simulation = simulate_world(load_world("instance-dependent"), 10**9, 0)
    assert (
        max(
            attrgetter(name)(simulation).high - attrgetter(name)(simulation).low
            for name in QUANTITIES
        )
        < 2e-3
    )
    missed = [
        name
        for name, hit in covered(simulation, predict(load_world("pair-flip"))).items()
        if not hit
    ]
    assert missed == [name for name in QUANTITIES if name != "ideal.fc.ece"]


def test_confidences_that_look_equal_are_pooled_in_the_estimate():
    assert simulate_world(CANCELLING, 10**8, 0).ideal.nc.ece.estimate < 1e-3


@pytest.mark.parametrize(("scheme", "labels"), [("pairs", 2), ("pairs", 25), ("annotators", 5)])
def test_bridge_intervals_cover(scheme, labels):
    world = load_world("instance-dependent").in_floats()
    exact = exact_bridge(world, labels, scheme)
    points = [simulate_bridge(world, labels, scheme, trials=500, seed=seed) for seed in range(100)]
    names = [field.name for field in fields(exact)[1:]]
    assert_coverage(
        [
            {name: getattr(point, name).covers(getattr(exact, name)) for name in names}
            for point in points
        ]
    )


def noise_near_the_boundary(x):
    flip = 0.45 * np.exp(-(x[:, 0] ** 2))
    return np.stack([np.column_stack([1 - flip, flip]), np.tile([0.05, 0.95], (len(x), 1))], axis=1)


def logistic(x):
    return np.column_stack([expit(-2 * x[:, 0]), expit(2 * x[:, 0])])


def test_continuous_intervals_cover():
    def hypotheses(x):
        return np.stack([logistic(x), logistic(-x)], axis=1)

    world = ContinuousWorld(
        logistic, noise_near_the_boundary, hypotheses=hypotheses, prior=[0.3, 0.7]
    )
    grid = norm.ppf((np.arange(20_000) + 0.5) / 20_000)[:, None]
    finite = World(
        np.full(len(grid), 1 / len(grid)),
        logistic(grid),
        noise_near_the_boundary(grid),
        hypotheses(grid),
        [0.3, 0.7],
    )
    predicted = predict(finite, bins=15)
    assert_coverage([covered(simulate_world(world, 3000, seed), predicted) for seed in range(40)])


def test_a_gaussian_mixture_reaches_its_bayes_accuracy_in_bounded_memory():
    world = gaussian_mixture([[-1], [1]], [[0.6, 0.4], [0.1, 0.9]], covariance=[[4]])

    def run(n):
        tracemalloc.start()
        simulation = simulate_world(world, n, 0, confidence=0.9999)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return simulation.ideal.fc.accuracy, peak

    (_, small), (accuracy, large) = run(600_000), run(1_800_000)
    assert accuracy.covers(norm.cdf(0.5))
    assert accuracy.high - accuracy.low < 0.005
    assert large < 1.3 * small


def test_a_model_that_cannot_equal_eta_is_noted():
    def eta(x):
        return logistic(x**2 - 1)

    def notes(**features):
        return " ".join(simulate_world(ContinuousWorld(eta, np.eye(2), **features), 2000, 0).notes)

    assert "features" in notes()
    assert "features" not in notes(features=np.square)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "n is 0"),
        ({"n": 1e6}, "whole number"),
        ({"seed": -1}, "seed is -1"),
        ({"confidence": 95}, "as 0.95"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        simulate_world(CANCELLING, **options)


def test_a_function_of_the_wrong_shape_is_refused_at_once():
    with pytest.raises(ValueError, match=r"eta\(x\)"):
        ContinuousWorld(lambda x: expit(x[:, 0]), np.eye(2))
