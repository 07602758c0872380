from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from labelnoise import corrupt


@pytest.fixture(scope="session")
def pets():
    """Three classes that overlap a little, with lopsided noise and the exact clean posterior."""
    rng = np.random.default_rng(0)
    names = np.array(["bird", "cat", "dog"])
    T = np.array([[0.9, 0.1, 0], [0.3, 0.65, 0.05], [0, 0.1, 0.9]])
    clean = rng.integers(3, size=3000)
    x = rng.standard_normal((3000, 3)) + 3 * np.eye(3)[clean]
    labels, eta = corrupt(clean, T, rng), softmax(3 * x, axis=1)
    frame = pd.DataFrame(eta @ T, columns=[f"p_{name}" for name in names]).assign(
        label=names[labels]
    )
    votes = np.transpose([corrupt(clean, T, rng) for _ in range(3)])
    return SimpleNamespace(
        names=names, T=T, clean=clean, x=x, labels=labels, eta=eta, frame=frame, votes=votes
    )


@pytest.fixture(scope="session")
def news():
    """Four classes, labelled as people do: errors fall on hard rows, and go to the runner-up.

    Under the `systematic` labels, part of class 0 is also given to class 1, which a model learns.
    """
    rng = np.random.default_rng(0)
    x = rng.standard_normal((4000, 4)) + 3 * np.eye(4)[rng.integers(4, size=4000)]
    clean = x.argmax(axis=1)

    def labelled(logits):
        chances = 0.94 * softmax(logits, axis=1) + 0.015
        return chances, rng.multinomial(1, chances).argmax(axis=1)

    probabilities, labels = labelled(2 * x)
    bias = 5 * (clean == 0) * (x[:, 2] > 0.7)
    learned, systematic = labelled(2.5 * (x + np.outer(bias, [0, 1, 0, 0])))
    return SimpleNamespace(
        clean=clean,
        probabilities=probabilities,
        labels=labels,
        rate=np.mean(labels != clean),
        learned=learned,
        systematic=systematic,
    )


@pytest.fixture
def undrawn(monkeypatch, tmp_path):
    """Drawing takes most of a command's time, so the tests that ignore the page skip it."""
    monkeypatch.setattr("labelnoise.figures.report.render_page", lambda *_: {"report.html": b""})
    monkeypatch.chdir(tmp_path)
