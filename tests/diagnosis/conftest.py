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
