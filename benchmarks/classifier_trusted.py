"""NoiseRobustClassifier with 200 checked rows, beside the checks alone and the noisy labels alone.

The texts are NoisyAG-News's (see diagnosis_cases.py), reduced to 3,000 for training and 4,000
others for testing. The labels are its people's, or those of a keyword rule.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from harness import Measurement
from labelnoise import NoiseRobustClassifier
from labelnoise.datasets.folders import DataFolders

TRAINING, TEST, CHECKS = 3000, 4000, 200
# For the classes world, sport, business and science. A text with no keyword gets the first.
KEYWORDS = (
    "election|government|troops|police|leader",
    "win|cup|league|player|champion",
    "market|shares|bank|sales|dollar",
    "web|space|research|online|technology",
)


def trial(news: pd.DataFrame, labels: str, seed: int) -> dict[str, float]:
    news = news.sample(TRAINING + TEST, random_state=seed)
    train, test = news[:TRAINING], news[TRAINING:]
    trusted = np.arange(TRAINING) < CHECKS

    def accuracy(rows: pd.DataFrame, y: np.ndarray, **options: np.ndarray) -> float:
        model = NoiseRobustClassifier(random_state=seed).fit(rows[["text"]], y, **options)
        return 100 * model.score(test[["text"]], test["gold"])

    return {
        "wrong": 100 * np.mean(train[labels] != train["gold"]),
        "noisy alone": accuracy(train, train[labels]),
        "checks alone": accuracy(train[trusted], train["gold"][trusted]),
        "both": accuracy(train, np.where(trusted, train["gold"], train[labels]), trusted=trusted),
    }


def run_all(seeds: int) -> pd.DataFrame:
    if not (path := DataFolders().find("noisyag/noisy.csv.gz")):
        return pd.DataFrame()
    news = pd.read_csv(path)
    hits = [news["text"].str.lower().str.count(words) for words in KEYWORDS]
    news["rule"] = np.argmax(hits, axis=0)
    cases = [(labels, seed) for labels in ("label", "rule") for seed in range(seeds)]
    return pd.DataFrame([trial(news, *case) for case in cases], pd.MultiIndex.from_tuples(cases))


def measure() -> Iterator[Measurement]:
    for (labels, _), scores in run_all(seeds=1).iterrows():
        lead = scores["both"] - max(scores["noisy alone"], scores["checks alone"])
        yield Measurement(f"Lead with checked rows, column {labels}", lead, "points", 0)


if __name__ == "__main__":
    print(run_all(seeds=1).round(1).to_string())
