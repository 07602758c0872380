"""NoiseRobustClassifier as its users meet it."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from labelnoise import NoiseRobustClassifier, corrupt
from labelnoise.methods.robust import classifier, trees
from labelnoise.methods.tabular.identifiers import names_rows


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    """These tests are of the interface, and trees take most of a small fit's time."""
    monkeypatch.setattr(trees, "TREES", 10)
    monkeypatch.setattr(trees, "ROUNDS", (3,))


def fit(X, y, **options):
    return NoiseRobustClassifier(random_state=0, **options).fit(X, y)


def blobs(rows=60, classes=2):
    y = np.arange(rows) % classes
    return 8 * np.eye(classes)[y] + np.random.default_rng(0).normal(size=(rows, classes)), y


def customers(rows=400):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.uniform(20, 70, rows), "plan": rng.choice(["a", "b"], rows)})
    clean = np.where(table.plan == "a", 0, np.where(table.age > 45, 1, 2))
    table.loc[:9, "age"], table.loc[10:14, "plan"] = np.nan, None
    noisy = corrupt(clean, 0.7 * np.eye(3) + 0.1, seed=0)
    return table, np.array(["basic", "loyal", "new"])[noisy]


WEIGHTS_ARE_NOT_COPIES = {
    f"check_sample_weight_equivalence_on_{kind}_data": "Copies of a row count as one."
    for kind in ("dense", "sparse")
}


@parametrize_with_checks(
    [NoiseRobustClassifier(random_state=0)], expected_failed_checks=lambda _: WEIGHTS_ARE_NOT_COPIES
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_works_in_a_pipeline_under_grid_search():
    X, y = blobs()
    pipeline = make_pipeline(StandardScaler(), NoiseRobustClassifier(random_state=0))
    grid = {"noiserobustclassifier__noise": ["none", "symmetric", [[0.9, 0.1], [0.2, 0.8]]]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(X, y)
    assert (search.cv_results_["mean_test_score"] == 1).all()


def test_a_frame_with_categories_and_gaps_is_answered_in_its_own_labels():
    model = pickle.loads(pickle.dumps(fit(*customers())))
    new = pd.DataFrame({"age": [np.nan, 65, 25, 30], "plan": ["a", "b", "b", "unseen"]})
    assert model.predict(new)[:3].tolist() == ["basic", "loyal", "new"]
    assert model.predict_proba(new).sum(axis=1) == pytest.approx(1)


def test_id_columns_change_nothing_even_when_they_give_the_label_away():
    table, y = customers()
    rank = np.argsort(np.argsort(y, kind="stable"))
    with_ids = table.assign(number=rank, customer_id=rank * 1e6, code=[f"C{n}" for n in rank])
    model = fit(with_ids, y)
    assert model.ignored_columns_ == ["number", "customer_id", "code"]
    assert "IDs: 'number', 'customer_id', 'code'" in model.explanation_
    assert (model.predict_proba(with_ids) == fit(table, y).predict_proba(table)).all()


@pytest.mark.parametrize(
    ("name", "values", "is_id"),
    [
        ("n", np.random.default_rng(0).permutation(300)[:200], True),
        ("price", np.random.default_rng(0).permutation(1000)[:200], False),
        ("patientId", np.arange(200) // 2, True),
        ("id", [3, 1, 2], True),
        ("email", [f"{n}@example.com" for n in range(50)], True),
        ("store_id", np.arange(200) % 5, False),
        ("paid", np.arange(200.0), False),
        ("income", np.random.default_rng(0).permutation(10**6)[:200], False),
        ("age", np.arange(200) % 60, False),
        ("age", [31, 32, 33], False),
        ("empty", [None] * 50, False),
    ],
)
def test_ids_are_told_from_features(name, values, is_id):
    assert names_rows(pd.Series(values, name=name)) == is_id


@pytest.mark.parametrize(
    "names", [[False, True], [-1, 1], [0.5, 1.5], ["no", "yes"], [7, 30, 500], ["α", "b", "c d"]]
)
@pytest.mark.parametrize("container", [list, pd.Series, lambda y: pd.Series(y, dtype="category")])
def test_any_labels(names, container):
    X, y = blobs(30, len(names))
    labels = [names[index] for index in y]
    assert fit(X, container(labels)).predict(X).tolist() == labels


def test_many_classes_with_few_rows_each():
    X, y = blobs(240, 40)
    model = fit(X, y)
    assert model.score(X, y) == 1
    assert [test["model"] for test in model.noise_tests_] == ["symmetric"]


@pytest.mark.parametrize("common", [1, 2])
def test_a_class_of_one_row_is_kept_and_named(common):
    X, y = blobs(80, common)
    model = fit(X, ["rare", *map(str, y[1:])])
    assert model.predict_proba(X).shape == (80, common + 1)
    assert model.predict(X[1:]).tolist() == list(map(str, y[1:]))
    assert "to learn well: 'rare'" in model.explanation_


def test_a_rare_class_that_stands_apart_is_predicted():
    X, y = blobs(900, 3)
    kept = (y < 2) | (np.arange(900) < 18)
    assert fit(X[kept], y[kept]).score(X[~kept], y[~kept]) > 0.95


def test_two_rows_are_enough_to_fit():
    assert np.isfinite(fit([[0.0], [1.0]], ["a", "b"]).predict_proba([[0.5]])).all()


@pytest.mark.parametrize("rows", [200, 203], ids=["equal folds", "unequal folds"])
def test_constant_features_give_the_class_shares_and_a_caution(rows):
    model = fit(np.ones((rows, 2)), np.arange(rows) < 40)
    # Twice the standard error of a share of 0.2 in 200 rows.
    assert model.predict_proba([[1, 1]])[0, 1] == pytest.approx(0.2, abs=0.056)
    assert "barely predict" in model.explanation_


def test_more_columns_than_rows():
    X, y = blobs(80)
    X = np.hstack([X, np.random.default_rng(1).normal(size=(80, 200))])
    assert fit(X[:50], y[:50]).score(X[50:], y[50:]) == 1


def test_prediction_in_batches_is_the_same(monkeypatch):
    table, y = customers(100)
    model = fit(table, y)
    whole = model.predict_proba(table)
    monkeypatch.setattr(classifier, "PREDICTION_BATCH", 30)
    assert model.predict_proba(table) == pytest.approx(whole)


def test_a_known_matrix_is_used_as_given_and_a_frame_is_read_by_its_names():
    X, y = blobs()
    frame = pd.DataFrame([[0.7, 0.3], [0.1, 0.9]], index=["b", "a"], columns=["b", "a"])
    model = fit(X, np.array(["a", "b"])[y], noise=frame)
    assert (model.noise_, model.noise_tests_) == ("given", [])
    assert model.transition_ == pytest.approx(np.array([[0.9, 0.1], [0.3, 0.7]]))


X4 = np.arange(4.0)[:, None]


@pytest.mark.parametrize(
    ("X", "y", "noise", "message"),
    [
        (X4, ["a", "b", None, "a"], "auto", r"y\[2\] is missing"),
        (X4, ["a", np.nan, "b", "a"], "auto", r"y\[1\] is missing"),
        (X4, ["a"] * 4, "auto", r"one class, \['a'\]"),
        (X4, [0, 1, 0], "auto", "4 rows and y has 3"),
        (X4, [0.1, 0.2, 0.3, 0.4], "auto", "continuous"),
        (np.ones((1001, 1)), np.arange(1001), "auto", "1,001 classes, but the limit"),
        (np.ones((3000, 1)), np.arange(3000) % 1000, "auto", "sample of 2,000 rows"),
        (pd.DataFrame({"id": range(4)}), [0, 1, 0, 1], "auto", "looks like an ID"),
        (X4, [0, 1, 0, 1], "uniform", "noise is 'uniform', but it must be 'auto'"),
        (X4, [0, 1, 0, 1], 0.2, "or a transition matrix"),
        (X4, [0, 1, 0, 1], np.eye(3), "y holds 2 classes"),
        (X4, [0, 1, 0, 1], [[0.9, 0.3], [0.1, 0.7]], "[Tt]ranspose"),
        (X4, [0, 1, 0, 1], [[0.5, 0.5], [0.5, 0.5]], "singular"),
        (X4, [0, 1, 0, 1], pd.DataFrame(np.eye(2), list("ab"), list("ba")), "named"),
    ],
)
def test_bad_input_is_explained(X, y, noise, message):
    with pytest.raises(ValueError, match=message):
        fit(X, y, noise=noise)


def test_a_failed_fit_leaves_no_stale_model():
    X, y = blobs(20)
    model = fit(X, y)
    with pytest.raises(ValueError, match="one class"):
        model.fit(X, np.zeros(20))
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_neither_torch_nor_an_extra_is_imported():
    code = (
        "import sys; from labelnoise import NoiseRobustClassifier;"
        "NoiseRobustClassifier().fit([[0], [1], [2], [3]], [0, 0, 1, 1]);"
        "assert not {'torch', 'lightgbm', 'cleanlab'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_even_weights_change_nothing_and_a_weight_of_zero_drops_its_row():
    X, y = blobs(90, 3)
    weighted = NoiseRobustClassifier(random_state=0).fit(X, y, sample_weight=3.0 * (y < 2))
    assert weighted.classes_.tolist() == [0, 1]
    assert np.array_equal(weighted.predict_proba(X), fit(X[y < 2], y[y < 2]).predict_proba(X))


def test_every_learner_follows_the_heavier_of_two_rules():
    rng = np.random.default_rng(0)
    X, first = rng.normal(size=(400, 2)), np.arange(400) % 2 == 0
    y, new = np.where(first, X[:, 0] > 0, X[:, 0] < 0), np.array([[-1.0, 0], [1, 0]])
    for heavy, expected in ((first, [0, 1]), (~first, [1, 0])):
        model = NoiseRobustClassifier(random_state=0).fit(X, y, np.where(heavy, 9, 1))
        assert model.predict(new).tolist() == expected
        for name, learner in model.model_.learners.items():
            assert learner(model._features(new)).argmax(axis=1).tolist() == expected, name


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1] * 59, "Give one for each"), ([-1] + [1] * 59, r"\[0\] is -1"), ([np.nan] * 60, "NaN")],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        NoiseRobustClassifier().fit(*blobs(), sample_weight=weights)


def test_a_narrow_sparse_matrix_gives_its_arrays_result_and_a_wide_one_is_learned():
    X, y = blobs()
    assert np.allclose(fit(sparse.coo_matrix(X), y).predict_proba(X), fit(X, y).predict_proba(X))
    filler = sparse.random_array((60, 100_000), density=1e-5, rng=0)
    wide = sparse.hstack([filler, sparse.csr_array(X * (X > 4))], "csc")
    assert fit(wide[:40], y[:40]).score(wide[40:], y[40:]) == 1


def test_free_text_is_learned_from_and_not_taken_for_an_id(tickets):
    table = tickets.frame[["id", "text"]]
    model = pickle.loads(pickle.dumps(fit(table[:200], tickets.frame["label"][:200])))
    assert (model.text_columns_, model.ignored_columns_) == (["text"], ["id"])
    assert model.score(table[200:], tickets.clean[200:]) > 0.9
    assert len(model.predict(pd.DataFrame({"id": [1, 2], "text": [None, "unheard of"]}))) == 2
