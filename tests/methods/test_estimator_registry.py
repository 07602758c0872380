"""Every registered estimator of T serves both the diagnosis and training."""

import numpy as np
import pytest

from labelnoise import train
from labelnoise.experiments.run_records import read_run
from labelnoise.methods.transition.registry import estimator_names

T = [[0.95, 0.05], [0.3, 0.7]]


@pytest.mark.parametrize("name", estimator_names())
def test_training_corrects_with_a_named_estimator(name, tmp_path):
    rng = np.random.default_rng(0)
    clean = rng.integers(2, size=2500)
    x = rng.normal(size=(2500, 2)) / 4 + 2 * np.eye(2)[clean]
    settings = {"model": "linear", "noise": T, "epochs": 1, "estimation_epochs": 6}
    train((x, clean), method="forward", transition=name, out=tmp_path, **settings)
    # Dual T multiplies two matrices, each of which holds the noise of a calibrated model.
    expected = np.linalg.matrix_power(T, 2 if name == "dual-t" else 1)
    found = read_run(tmp_path).record.estimated_transition
    assert found == pytest.approx(expected, abs=4 * (0.21 / 300) ** 0.5)


@pytest.mark.parametrize("name", ["anchor-set", "neighbours"])
def test_another_name_is_refused_with_the_choices(name):
    with pytest.raises(ValueError, match=f"transition is '{name}'.*anchor-sets"):
        train("digits", method="forward", transition=name)
