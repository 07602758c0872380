"""The diagnosis, the classifiers and training agree on which labels are one class."""

import numpy as np
import pandas as pd
import pytest

from labelnoise import NoiseRobustClassifier
from labelnoise.core.labels import with_one_spelling
from labelnoise.datasets.arrays import dataset_of
from labelnoise.tables.classes import index_labels

TYPED = ["cat", "cat", "Cat ", "dog", "DOG.", "dog"] * 5
X = np.array([[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]] * 5)


def test_every_reader_finds_the_same_classes():
    assert index_labels(pd.Series(TYPED), [])[0] == ["cat", "dog"]
    with pytest.warns(UserWarning, match="'Cat ' as 'cat'"):
        model = NoiseRobustClassifier(noise="none", random_state=0).fit(X, TYPED)
    assert model.classes_.tolist() == ["cat", "dog"]
    assert model.score(X, TYPED) == 1
    with pytest.warns(UserWarning, match="one class"):
        data = dataset_of((X, TYPED, X[2:4], ["CAT", "Dog"]))
    assert (data.classes, data.test.labels.tolist()) == (("cat", "dog"), [0, 1])


def test_a_class_with_one_spelling_keeps_it():
    labels = np.array([" >50K", "007", "7", "1.1", "1.10"])
    assert with_one_spelling(labels).tolist() == labels.tolist()


def test_a_lone_letter_keeps_its_case():
    letters = np.array(["a", "A", "b", "B", "a"])
    assert with_one_spelling(letters).tolist() == letters.tolist()
