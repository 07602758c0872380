"""Every noise that a run can have, behind one interface."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from labelnoise.core.arrays import Array
from labelnoise.core.names import split_name
from labelnoise.core.user_modules import globally_seeded
from labelnoise.simulate.instance_noise import INSTANCE_NOISES, Flips, NoiseInputs
from labelnoise.simulate.noise import NoisyLabels, inject_noise, parse_noise
from labelnoise.simulate.sampling import draw_each
from labelnoise.theory.labels import as_labels

MAX_KEPT_ENTRIES = 20_000_000
"""A T(x) with more entries than this is drawn from, but not kept."""


@dataclass(frozen=True)
class NoiseModel:
    """Turns clean labels into noisy ones. `matrices` in the result is empty if T is unknown.

    Labels that are `given` are looked up and not drawn, so their T can only be counted.
    """

    draw: Callable[[NoiseInputs, Array, np.random.Generator], NoisyLabels]
    given: bool = False

    def __call__(self, inputs: NoiseInputs, labels: Array, rng: np.random.Generator) -> NoisyLabels:
        return self.draw(inputs, labels, rng)


def find_noise_model(noise: Any) -> NoiseModel:
    """From none, human:NAME, NAME:RATE, a matrix, or a function of (features, labels, rng)."""
    if callable(noise):
        return NoiseModel(partial(_by_function, noise))
    if not isinstance(noise, str):
        return NoiseModel(partial(_by_matrix, noise))
    kind, variant = split_name(noise)
    if kind in ("none", "human"):
        return NoiseModel(partial(_as_given, variant if kind == "human" else None), given=True)
    kind, rate = parse_noise(noise)
    if kind in INSTANCE_NOISES:
        return NoiseModel(partial(_by_input, kind, float(rate)))
    return NoiseModel(partial(_by_matrix, noise))


def _by_matrix(
    noise: Any, inputs: NoiseInputs, labels: Array, rng: np.random.Generator
) -> NoisyLabels:
    return inject_noise(labels, noise, inputs.classes, rng, repeats=inputs.repeats)


def _by_input(
    kind: str, rate: float, inputs: NoiseInputs, labels: Array, rng: np.random.Generator
) -> NoisyLabels:
    count, classes = len(labels), inputs.classes
    if rate >= (at_chance := 1 - 1 / classes):
        raise ValueError(
            f"The noise is {kind}:{rate:g}, but with {classes} classes its rate must be under "
            f"{at_chance:.3g}, where the labels would carry no signal."
        )
    flips = INSTANCE_NOISES[kind](inputs, count, rate) if rate else Flips(classes, np.zeros(count))
    destinations = flips.destinations(labels)
    noisy = np.column_stack(
        [
            np.where(rng.random(count) < flips.chances, draw_each(destinations, rng), labels)
            for _ in range(inputs.repeats)
        ]
    )
    kept = count * classes**2 <= MAX_KEPT_ENTRIES
    return NoisyLabels(
        noisy,
        flips.matrices() if kept else np.empty((0, classes, classes)),
        np.arange(count) * kept,
        rate,
        float(flips.chances.mean()),
        float((noisy != labels[:, None]).mean()),
    )


def _as_given(
    name: str | None, inputs: NoiseInputs, labels: Array, rng: np.random.Generator
) -> NoisyLabels:
    if inputs.repeats > 1:
        raise ValueError(
            "labels_per_example needs a noise to draw labels from, and these labels are given."
        )
    if name is not None and name not in inputs.human_labels:
        known = ", ".join(f"human:{each}" for each in inputs.human_labels)
        raise ValueError(
            f"The data have no labels called human:{name}. Use {known or 'the data cifar10n'}."
        )
    return _without_T(labels if name is None else inputs.human_labels[name], labels, inputs.classes)


def _by_function(
    function: Callable[..., Any], inputs: NoiseInputs, labels: Array, rng: np.random.Generator
) -> NoisyLabels:
    features = inputs.features()
    with globally_seeded(inputs.seed):
        draws = [function(features, labels.copy(), rng) for _ in range(inputs.repeats)]
    if isinstance(draws[0], NoisyLabels) and inputs.repeats == 1:
        return draws[0]
    noisy = np.column_stack([as_labels(getattr(d, "labels", d), inputs.classes) for d in draws])
    if len(noisy) != len(labels):
        raise ValueError(
            f"The noise function gave {len(noisy)} labels for {len(labels)} examples. It must give "
            "one for each."
        )
    return _without_T(noisy, labels, inputs.classes)


def _without_T(noisy: Array, clean: Array, classes: int) -> NoisyLabels:
    wrong = float(np.mean(noisy.reshape(len(clean), -1) != clean[:, None]))
    unknown = np.empty((0, classes, classes))
    return NoisyLabels(noisy, unknown, np.zeros_like(clean), None, wrong, wrong)
