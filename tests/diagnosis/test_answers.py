import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from labelnoise import (
    World,
    corrupt,
    diagnose_matrix,
    diagnose_predictions,
    diagnose_table,
    diagnose_votes,
    ece,
    exact_bridge,
    predict,
)
from labelnoise.diagnosis.answers.correction import assess_correction


def covers(found, T):
    return np.mean((found.transition_low <= T) & (found.transition_high >= T)) > 0.75


def test_a_matrix_gives_the_map_and_its_gain_and_loss():
    found = diagnose_matrix([[0.3, 0.7, 0], [0, 0.6, 0.4], [0, 0, 1]])
    assert found.overfitted_map == [0, 0, 2]
    assert found.correction.gain == pytest.approx([0.7, 0, 0])
    assert found.correction.loss == pytest.approx([0, 0.6, 0])
    assert found.correction.ideal.nc.accuracy == pytest.approx(2 / 3)
    assert found.answers["Will forward correction help?"].startswith("Yes")


def test_symmetric_noise_moves_no_boundary_and_lopsided_noise_does():
    assert "calibration only" in str(diagnose_matrix([[0.8, 0.2], [0.2, 0.8]]))
    T = np.array([[0.9, 0.1], [0.3, 0.7]])
    boundary = diagnose_matrix(T).correction.boundary
    assert boundary.loser == 1
    assert [1 - boundary.threshold, boundary.threshold] @ T == pytest.approx([0.5, 0.5])


def test_a_singular_matrix_leaves_ideal_fc_undefined():
    found = diagnose_matrix([[0.5, 0.5], [0.5, 0.5]]).to_dict()
    assert found["correction"]["ideal"]["fc"]["accuracy"] is None
    assert "singular" in " ".join(found["notes"])
    assert "tie" in " ".join(found["notes"])


def test_errors_on_hard_rows_move_the_estimate_and_stay_inside_the_interval(news):
    # Without their floor, which would hide that the overlap fades.
    found = diagnose_predictions((news.probabilities - 0.015) / 0.94, news.labels)
    assert found.noise_rate.covers(news.rate)
    assert not found.if_random.covers(news.rate)
    assert abs(found.noise_rate.estimate - news.rate) < abs(found.if_random.estimate - news.rate)
    assert "upper limit holds if" in found.answers["How noisy are the labels?"]


def test_errors_that_the_model_has_learned_get_no_all_clear_and_no_advice(news):
    found = diagnose_predictions(news.learned, news.systematic)
    truth = np.mean(news.systematic != news.clean)
    assert found.verdict != "no_noise_found"
    assert found.bound.high < truth < found.noise_rate.high
    assert found.model.clean_accuracy.covers(np.mean(news.learned.argmax(axis=1) == news.clean))
    assert "--sample" in found.answers["What next?"]
    assert "more rows" not in found.answers["What next?"]


def test_random_flips_leave_the_estimate_to_the_anchor_sets(pets):
    found = diagnose_predictions(pets.frame, "label")
    assert found.noise_rate.estimate == pytest.approx(found.if_random.estimate)
    assert found.noise_rate.low == found.if_random.low


def test_even_flips_on_overlapping_classes_are_not_taken_for_peoples_errors():
    rng = np.random.default_rng(0)
    clean, T = rng.integers(4, size=6000), 0.72 * np.eye(4) + 0.07
    eta = softmax(2 * (rng.standard_normal((6000, 4)) + 2 * np.eye(4)[clean]), axis=1)
    found = diagnose_predictions(eta, corrupt(clean, T, rng))
    assert found.noise_rate.estimate == pytest.approx(found.if_random.estimate)
    assert found.other_estimates["confident-joint"] > found.noise_rate.estimate + 0.03


def test_clean_and_separate_classes_still_get_the_all_clear():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2000)
    margins = 5 * (rng.standard_normal(2000) + 5 * labels - 2.5)
    found = diagnose_predictions(expit(np.outer(margins, [-1, 1])), labels)
    assert (found.verdict, found.relabelled) == ("no_noise_found", 0)


def test_in_sample_probabilities_are_called_so(pets):
    seen = 0.5 * pets.eta + 0.5 * np.eye(3)[pets.labels]
    found = diagnose_predictions(seen, pets.labels)
    assert "look in-sample" in " ".join(found.notes)
    assert found.noise_rate.covers(np.mean(pets.labels != pets.clean))
    assert "in-sample" not in str(diagnose_predictions(pets.frame, "label"))
    timid = 0.7 * np.eye(3)[pets.clean] + 0.1
    assert diagnose_predictions(timid, pets.clean).verdict == "no_noise_found"


def test_every_row_gets_its_best_label_which_is_the_given_one_unless_another_is_likelier(pets):
    frame = pets.frame.set_axis(pets.frame.index + 10_000)
    labels = diagnose_predictions(frame, "label").labels
    assert labels.index.equals(frame.index)
    assert labels["given"].tolist() == frame["label"].tolist()
    changed = labels["best"] != labels["given"]
    assert (labels["chance_wrong"][changed] > 0.5).all()
    assert changed[labels["chance_wrong"] > 2 / 3].all()
    right = (labels[["given", "best"]].to_numpy() == pets.names[pets.clean, None]).mean(axis=0)
    assert right[1] > right[0] + 0.1


def test_counts_give_shares_and_intervals():
    found = diagnose_matrix([[810, 90], [30, 70]])
    assert found.class_shares == pytest.approx([0.9, 0.1])
    assert found.noise_rate.estimate == pytest.approx(0.12)
    assert found.transition_high[1, 0] - 0.3 == pytest.approx(1.96 * (0.21 / 100) ** 0.5, abs=0.01)


def test_the_ideal_scores_are_the_theorys_and_the_right_t_is_best(pets):
    eta = pets.eta[:500]
    ours = assess_correction(pets.T, eta.mean(axis=0), eta)
    theory = predict(World(np.full(500, 1 / 500), eta, pets.T), bins=15)
    assert vars(ours.ideal.nc) == pytest.approx(vars(theory.ideal.nc))
    assert ours.overfitted.fc.accuracy == pytest.approx(theory.overfitted.fc.accuracy)
    assert min(ours.wrong_t, key=lambda each: each.ece).factor == 1
    assert ours.wrong_t[0].accuracy == pytest.approx(ours.ideal.nc.accuracy)


def test_the_worth_of_more_labels_matches_exact_sums():
    T = [[0.8, 0.2], [0.2, 0.8]]
    step = diagnose_matrix(T).next_label
    one, two = (
        exact_bridge(World([1], [[0.5, 0.5]], T), n, "annotators").label_information for n in (1, 2)
    )
    assert step.worth == pytest.approx(two / one - 1, abs=1e-6)
    assert step.break_even == pytest.approx(one / (two - one) - 1, abs=1e-5)
    assert step.accuracy[2] == pytest.approx(0.8**3 + 3 * 0.8**2 * 0.2, abs=0.001)


@pytest.mark.parametrize("predicts", ["noisy", "clean"])
def test_a_models_clean_scores_are_recovered(pets, predicts):
    probabilities = pets.eta @ pets.T if predicts == "noisy" else pets.eta
    found = diagnose_predictions(probabilities, pets.labels)
    assert covers(found, pets.T)
    assert not covers(found, pets.T.T)
    assert found.model.clean_accuracy.covers(np.mean(probabilities.argmax(axis=1) == pets.clean))
    assert not found.model.clean_accuracy.covers(found.model.given_accuracy)
    assert found.model.clean_ece.covers(ece(probabilities, pets.clean))
    assert not found.model.clean_ece.covers(found.model.given_ece)
    assert found.model.given_ece == pytest.approx(ece(probabilities, pets.labels))


def test_suspects_keep_their_index_and_their_chances_are_honest(pets):
    frame = pets.frame.set_axis(pets.frame.index + 10_000)
    found = diagnose_predictions(frame, "label")
    suspects, rate = found.suspects, found.if_random
    wrong = (pets.labels != pets.clean)[suspects.index - 10_000]
    assert wrong[:200].mean() > 0.97
    margin = (rate.high - rate.low) / 2 / rate.estimate
    assert suspects["chance_wrong"].sum() == pytest.approx(wrong.sum(), rel=margin)
    assert suspects["chance_wrong"].round(9).is_monotonic_decreasing


def test_clean_overlapping_classes_in_a_table_are_not_identifiable():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2000)
    found = diagnose_table(rng.standard_normal(2000) + labels - 0.5, labels)
    assert found.verdict == "not_identifiable"
    assert found.noise_rate.low == found.relabelled == 0
    assert found.bound.high == pytest.approx(0.31 + 0.02, abs=0.03)


def test_an_id_that_gives_away_the_label_is_not_a_feature():
    rng = np.random.default_rng(0)
    clean = rng.integers(2, size=1000)
    labels = corrupt(clean, [[0.8, 0.2], [0.2, 0.8]], rng)
    table = pd.DataFrame({"x": rng.standard_normal(1000) + 8 * clean, "y": labels}).sort_values("y")
    table = table.assign(ticket=np.arange(1000) * 3 + 5000, code=[f"A{i}" for i in range(1000)])
    found = diagnose_table(table, "y")
    assert found.noise_rate.estimate == pytest.approx(np.mean(labels != clean), abs=0.015)
    assert list(found.suspects.columns[:2]) == ["ticket", "code"]


@pytest.mark.parametrize("method", ["anchor-points", "confident-joint", "dual-t", "neighbours"])
def test_each_other_method_finds_the_largest_flip_and_owns_up_to_its_limits(pets, method):
    if method == "neighbours":
        found = diagnose_table(pets.x[:900], pets.labels[:900], method=method)
    else:
        found = diagnose_predictions(pets.frame, "label", method=method)
    assert np.argmax(found.transition * (1 - np.eye(3))) == 3
    assert found.noise_rate.low < found.noise_rate.estimate < found.noise_rate.high
    assert "sampling error only" in " ".join(found.notes)


def test_a_class_without_labels_is_not_estimable(pets):
    kept = (pets.clean != 2) & (pets.labels != 2)
    found = diagnose_predictions(pets.frame[kept], "label").to_dict()
    assert found["classes"] == ["bird", "cat", "dog"]
    assert found["transition"][2] is found["overfitted_map"][2] is None
    assert "Not estimable" in " ".join(found["notes"])
    assert found["transition"][1][0] == pytest.approx(0.3 / 0.95, abs=0.05)


def test_votes_give_t_and_a_bound_below_it(pets):
    found = diagnose_votes(pets.votes)
    assert covers(found, pets.T)
    assert not covers(found, pets.T.T)
    assert 0.1 < found.bound.low < np.mean(pets.votes != pets.clean[:, None])


def test_two_votes_bound_the_noise_and_do_not_identify_it(pets):
    found = diagnose_votes(pets.votes[:, :2])
    assert found.verdict == "not_identifiable"
    assert found.noise_rate.covers(np.mean(pets.votes != pets.clean[:, None]))


def test_unanimous_votes_show_no_noise(pets):
    found = diagnose_votes(np.tile(pets.clean[:300, None], 3))
    assert found.verdict == "no_noise_found"
    assert 0 < found.noise_rate.high < 0.01


def test_overconfident_real_probabilities_do_not_look_like_noise(real_data):
    arrays = np.load(real_data("label_errors") / "label_errors/cifar10_test.npz")
    found = diagnose_predictions(arrays["pred_probs"], arrays["given_labels"])
    assert found.verdict == "not_identifiable"
    assert found.noise_rate.low == 0
    assert found.relabelled == 0
