"""A checked sample measures the noise, whatever it is, and only a random one may."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import binom, chi2

from labelnoise import diagnose_matrix, diagnose_predictions, diagnose_table, diagnose_votes
from labelnoise.diagnosis.checks.stratified import Stratum, stratified_mean
from labelnoise.methods.transition.published import confusion_rates


@pytest.fixture(scope="module")
def found(news):
    return diagnose_predictions(news.learned, news.systematic)


@pytest.fixture(scope="module")
def sample(news, found):
    return filled(found.to_check(200), news.clean)


@pytest.fixture(scope="module")
def settled(news, sample):
    return again(news, sample)


def filled(frame, clean):
    return frame.assign(correct_label=clean[frame.index])


def again(news, checked, **options):
    return diagnose_predictions(news.learned, news.systematic, checked=checked, **options)


@pytest.mark.parametrize("hits", [0, 3, 25])
def test_one_stratum_gives_the_binomial_likelihood_ratio_interval(hits):
    def excess(p):
        deviance = 2 * (binom.logpmf(hits, 50, hits / 50) - binom.logpmf(hits, 50, p))
        return deviance - chi2.ppf(0.95, 1)

    mean = stratified_mean([Stratum(10**9, 1.0 * (np.arange(50) < hits), 0, 1)])
    assert mean.high == pytest.approx(brentq(excess, hits / 50 + 1e-9, 1 - 1e-9), abs=1e-5)
    assert mean.low == pytest.approx(hits and brentq(excess, 1e-9, hits / 50), abs=1e-5)


def test_the_interval_covers_rare_errors_in_a_large_stratum_where_a_normal_one_fails():
    rng = np.random.default_rng(0)
    sizes, rates = np.array([200, 9800]), np.array([0.7, 0.02])
    truth, ours, normal = sizes @ rates / 10_000, [], []
    for _ in range(150):
        draws = 1.0 * (rng.random((2, 40)) < rates[:, None])
        mean = stratified_mean([Stratum(*each, 0, 1) for each in zip(sizes, draws, strict=True)])
        error = np.sqrt((sizes / 10_000) ** 2 @ draws.var(axis=1, ddof=1) / 40)
        ours.append(mean.covers(truth))
        normal.append(abs(mean.estimate - truth) < 1.96 * error)
    assert np.mean(normal) < 0.7 < 0.95 - 3 * (0.05 * 0.95 / 150) ** 0.5 < np.mean(ours)


@given(st.lists(st.lists(st.sampled_from([-1.0, 0, 1]), max_size=9), min_size=1, max_size=4))
def test_an_interval_holds_its_estimate_and_a_census_is_exact(samples):
    strata = [Stratum(len(each) + 5, np.array(each), -1, 1) for each in samples]
    mean = stratified_mean(strata)
    assert -1 - 1e-9 <= mean.low <= mean.estimate + 1e-9 <= mean.high + 2e-9 <= 1 + 3e-9
    if values := sum(samples, []):  # noqa: RUF017
        census = stratified_mean([Stratum(len(each), np.array(each), -1, 1) for each in samples])
        assert [census.low, census.high] == pytest.approx([np.mean(values)] * 2)


def test_the_sample_is_seeded_blank_and_leans_toward_doubtful_rows(found):
    drawn = found.to_check(200)
    assert drawn.index.nunique() == 200
    assert drawn["correct_label"].isna().all()
    assert drawn.equals(found.to_check(200, seed=0))
    assert not drawn.index.equals(found.to_check(200, seed=1).index)
    chances = found.labels["chance_wrong"]
    assert chances[drawn.index].mean() > 1.3 * chances.mean()
    assert len(found.to_check(10**6)) == 4000


def test_checks_find_the_errors_that_the_model_learned(news, found, settled):
    wrong, T = news.systematic != news.clean, confusion_rates(news.clean, news.systematic, 4)
    assert settled.noise_rate.covers(wrong.mean())
    assert settled.noise_rate.low > found.noise_rate.low
    assert np.mean((settled.transition_low <= T) & (settled.transition_high >= T)) > 0.85
    assert np.abs(settled.transition - T).sum() < np.abs(np.eye(4) - T).sum() / 2
    assert settled.model.clean_accuracy.covers(np.mean(news.learned.argmax(axis=1) == news.clean))
    assert settled.model.clean_accuracy.high < found.model.clean_accuracy.high
    assert settled.model.clean_accuracy.low > found.model.clean_accuracy.low
    errors = [np.mean((each.labels["chance_wrong"] - wrong) ** 2) for each in (settled, found)]
    assert errors[0] < errors[1]


def test_checked_rows_get_their_checked_label(sample, settled):
    labels = settled.labels.loc[sample.index]
    assert labels["best"].tolist() == sample["correct_label"].astype(str).tolist()
    assert labels["chance_wrong"].tolist() == (labels["best"] != labels["given"]).tolist()
    assert settled.suspects.index.intersection(sample.index).empty


def test_with_a_good_model_the_interval_is_narrower_than_a_simple_samples(pets):
    drawn = diagnose_predictions(pets.frame, "label").to_check(200)
    checked = filled(drawn, pets.names[pets.clean])
    rate = diagnose_predictions(pets.frame, "label", checked=checked).noise_rate
    truth = np.mean(pets.labels != pets.clean)
    assert rate.covers(truth)
    assert rate.high - rate.low < 0.7 * 2 * 1.96 * (truth * (1 - truth) / 200) ** 0.5


def test_a_second_sample_extends_the_first_to_the_promised_margin(news, sample, settled):
    step = settled.checked.more_checks[0]
    more = filled(settled.to_check(step.checks), news.clean)
    assert more.index.intersection(sample.index).empty
    both = again(news, [sample, more])
    assert both.checked.sampled == 200 + step.checks
    assert (both.noise_rate.high - both.noise_rate.low) / 2 == pytest.approx(step.margin, rel=0.2)


def test_chosen_rows_are_fixed_and_do_not_move_the_rate(news, found, sample, settled):
    chosen = filled(found.suspects[:150], news.clean)
    alone, beside = again(news, chosen), again(news, pd.concat([sample, chosen]))
    assert not alone.checked.settles
    assert alone["noise_rate"]["estimate"] == found["noise_rate"]["estimate"]
    assert beside.noise_rate == settled.noise_rate
    for each in (alone, beside):
        assert (each.labels["best"][chosen.index].astype(int) == chosen["correct_label"]).all()


def test_a_tag_that_is_copied_to_another_row_does_not_put_it_in_the_sample(news, found, sample):
    others = found.suspects.drop(sample.index, errors="ignore")[:30]
    copied = filled(others, news.clean).assign(drawn_from=sample["drawn_from"].iloc[0])
    result = again(news, pd.concat([sample, copied]))
    assert (result.checked.sampled, result.checked.chosen) == (200, 30)
    assert "copied" in " ".join(result.notes)


def test_a_file_filled_halfway_is_a_smaller_sample_and_says_so(news, sample, settled):
    half = again(news, sample.assign(correct_label=sample["correct_label"][:100]))
    assert (half.checked.sampled, half.checked.blank) == (100, 100)
    assert "100 of the 200 drawn rows" in " ".join(half.notes)
    assert half.noise_rate.covers(np.mean(news.systematic != news.clean))
    widths = [each.noise_rate.high - each.noise_rate.low for each in (half, settled)]
    assert widths[0] / widths[1] == pytest.approx(2**0.5, rel=0.25)


def test_a_stratum_that_nobody_checked_may_hold_anything(news, sample):
    last = sample["drawn_from"].str.contains("to 4000 of")
    start = int(sample["drawn_from"][last].iloc[0].split()[1])
    rate = again(news, sample[~last]).noise_rate
    assert rate.high - rate.low > (4001 - start) / 4000


def test_filling_in_only_the_wrong_labels_is_no_sample(news, found, sample):
    answers = sample["correct_label"]
    only_wrong = sample.assign(correct_label=answers.where(answers != sample["given"].astype(int)))
    result = again(news, only_wrong)
    assert result["noise_rate"]["estimate"] == found["noise_rate"]["estimate"]
    assert "where the given label is right, too" in " ".join(result.notes)


def test_a_sample_holds_beside_another_model_but_cannot_grow_there(news, sample, settled):
    other = diagnose_predictions(news.probabilities, news.systematic, checked=sample)
    assert other.noise_rate == settled.noise_rate
    with pytest.raises(ValueError, match="another ranking"):
        other.to_check(50)
    unrelated = diagnose_predictions(news.probabilities, news.systematic).to_check(50)
    with pytest.raises(ValueError, match="cannot be pooled"):
        again(news, [sample, filled(unrelated, news.clean)])


def test_checking_every_row_gives_the_exact_noise(news):
    result = again(news, pd.Series(news.clean))
    rate = np.mean(news.systematic != news.clean)
    assert [result.noise_rate.low, result.noise_rate.high] == pytest.approx([rate, rate])
    assert result.transition == pytest.approx(confusion_rates(news.clean, news.systematic, 4))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="correct_label"), "no column correct_label"),
        (lambda frame: frame.assign(correct_label=None), "is empty"),
        (lambda frame: frame.assign(correct_label="sport"), "'sport' in checked row"),
        (lambda frame: frame.assign(given=frame["correct_label"]), "Corrections go in"),
        (lambda frame: frame.reset_index(drop=True), "None of the drawn rows"),
        (lambda frame: pd.Series([0], [9999]), "matches checked row 9999"),
        (lambda frame: pd.Series([0, 1], [7, 7]), "checked twice"),
        (lambda frame: "to_check.csv", "must be a data frame"),
    ],
)
def test_bad_checks_are_refused_with_the_cause(news, sample, change, message):
    with pytest.raises(ValueError, match=message):
        again(news, change(sample))


def test_a_sample_of_other_data_or_of_no_rows_is_refused(news, found, sample):
    with pytest.raises(ValueError, match="drawn from 4,000 rows, but the data has 3,000"):
        diagnose_predictions(news.learned[:3000], news.systematic[:3000], checked=sample)
    with pytest.raises(ValueError, match="from 16 up"):
        found.to_check(3)
    with pytest.raises(ValueError, match="no rows to check"):
        diagnose_matrix(np.eye(2)).to_check(50)


def test_a_tables_sample_shows_its_rows_and_is_read_back_by_id(pets):
    table = pd.DataFrame(pets.x[:400], columns=["a", "b", "c"]).assign(
        id=[f"pet{i}" for i in range(400)], label=pets.names[pets.labels[:400]]
    )
    drawn = filled(diagnose_table(table, "label").to_check(80), pets.names[pets.clean])
    assert list(drawn.columns) == ["id", "a", "b", "c", "drawn_from", "given", "correct_label"]
    result = diagnose_table(table, "label", checked=drawn.reset_index(drop=True))
    assert result.checked.sampled == 80
    assert result.noise_rate.covers(np.mean(pets.labels[:400] != pets.clean[:400]))


def test_a_sample_is_read_back_where_the_index_repeats(pets):
    frame = pets.frame[:300].set_axis(np.arange(300) // 2)
    drawn = diagnose_predictions(frame, "label").to_check(30)
    drawn["correct_label"] = pets.names[pets.clean[drawn["position"]]]
    assert diagnose_predictions(frame, "label", checked=drawn).checked.sampled == 30


def test_checks_show_errors_that_all_the_annotators_share(pets):
    clean = pets.clean[:1500]
    votes = np.where((clean == 2)[:, None] & (pets.x[:1500, :1] > 0), 1, pets.votes[:1500])
    before = diagnose_votes(votes)
    after = diagnose_votes(votes, checked=filled(before.to_check(300), clean))
    truth = np.mean(votes != clean[:, None])
    assert after.noise_rate.covers(truth)
    assert after.noise_rate.low > before.if_random.high
    assert all(each.error_rate.covers(truth) for each in after.annotators)
