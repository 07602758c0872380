from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import classifier as benchmark
from classifier_problems import table3_case, transition

ROOT = Path(__file__).parents[2]


def test_the_first_format_still_opens():
    sample = benchmark.FORMAT.read(ROOT / "tests/storage/samples/1/classifier-benchmark.json")
    assert "| heart | xia:0.28 |" in next(benchmark.tables(sample))


def test_a_seed_counts_once_in_an_interval_however_many_noises_it_has():
    values = np.array([1.0, 4, 2, 8])
    trials = pd.DataFrame({"dataset": "a", "seed": [*range(4)] * 2, "value": [*values, *values]})
    mean, margin = benchmark.mean_and_margin(trials, trials.value)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (mean - margin, mean + margin) == pytest.approx(tuple(expected))


def test_one_way_noise_is_asymmetric_even_for_two_classes():
    assert transition("one-way:0.25", 2).tolist() == [[0.75, 0.25], [0, 1]]


def test_a_table3_frame_holds_the_rows_of_the_reproduction(real_data, monkeypatch):
    monkeypatch.setenv("LABELNOISE_DATA", str(real_data("uci/heart")))
    raw, encoded = (table3_case("heart", "xia:0.28", 0, flag) for flag in (False, True))
    for frame, array in ((raw.train, encoded.train), (raw.test, encoded.test)):
        assert np.corrcoef(frame.iloc[:, 0], array[:, 0])[0, 1] == pytest.approx(1)
