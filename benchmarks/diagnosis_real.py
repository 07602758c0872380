"""`diagnose` on labels that people made, beside cleanlab, majority vote and crowd-kit.

Run it directly for the full tables, with a number to draw fewer than 200 checked samples a set.
diagnosis_cases.py lists the data. CIFAR-10N's single labels
are reduced to its first 5,000 images, whose features take about four minutes on one core the first
time, and are then cached. In a checked sample, the gold labels play the person who checks.
"""

import sys
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from cleanlab.count import estimate_py_and_noise_matrices_from_probabilities
from cleanlab.filter import find_label_issues
from crowdkit.aggregation import DawidSkene
from scipy import sparse
from scipy.stats import binomtest

from diagnosis_cases import FOLDERS, Crowd, Labels, cifar10_test, crowds, label_sets
from diagnosis_scoring import beside_cleanlab, error, score
from harness import Measurement, cpu_seconds
from labelnoise import corrupt, diagnose_predictions, diagnose_votes, noise_matrix
from labelnoise.diagnosis.checks.reading import interpret_checked
from labelnoise.diagnosis.checks.settling import checked_mean
from labelnoise.diagnosis.result import Diagnosis
from labelnoise.diagnosis.rows import Rows
from labelnoise.methods.transition.published import confusion_rates

CHECKS = 200

Record = dict[str, Any]


def with_cost(work: Callable[[], Any]) -> tuple[Any, float, float]:
    """The result, the processor seconds, and from a second run, the most megabytes allocated."""
    started = cpu_seconds()
    result = work()
    seconds = cpu_seconds() - started
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, seconds, peak / 1e6


def rate_record(found: Diagnosis, truth: float) -> Record:
    rate = found.noise_rate
    shares = {"true": truth, "estimate": rate.estimate, "low": rate.low, "high": rate.high}
    return {key: 100 * share for key, share in shares.items()} | {
        "covers": rate.covers(truth),
        "flips cover": bool(found.if_random and found.if_random.covers(truth)),
    }


def cleanlab(case: Labels) -> tuple[np.ndarray, np.ndarray]:
    """Its T, and the labels with each one that it flags replaced by the model's prediction."""
    T = estimate_py_and_noise_matrices_from_probabilities(case.given, case.probabilities)[1].T
    flagged = find_label_issues(case.given, case.probabilities, n_jobs=1)
    return T, np.where(flagged, case.probabilities.argmax(axis=1), case.given)


def score_labels(case: Labels, draws: int) -> tuple[Record, Record]:
    diagnose = partial(diagnose_predictions, case.probabilities, case.given)
    found, seconds, megabytes = with_cost(diagnose)
    (their_T, theirs), their_seconds, their_megabytes = with_cost(partial(cleanlab, case))
    T = confusion_rates(case.clean, case.given, len(their_T))
    accuracy = np.mean(case.probabilities.argmax(axis=1) == case.clean)
    unchecked = rate_record(found, np.mean(case.given != case.clean)) | {
        "T": error(found.transition, T),
        "cleanlab's T": error(their_T, T),
        "best right": 100 * np.mean(found.labels["best"].astype(int) == case.clean),
        "cleanlab's right": 100 * np.mean(theirs == case.clean),
        "accuracy covered": found.model.clean_accuracy.covers(accuracy),
        "s": seconds,
        "MB": megabytes,
        "cleanlab's s": their_seconds,
        "cleanlab's MB": their_megabytes,
    }
    counts = np.eye(len(T))[case.given]
    checked = score_samples(found, diagnose, counts, pd.Series(case.clean), draws, accuracy)
    return unchecked, checked


def score_crowd(case: Crowd, draws: int) -> tuple[Record, Record]:
    """The consensus is from all the votes, and the noise rate from those on the gold items."""
    found, seconds, megabytes = with_cost(partial(diagnose_votes, case.votes))
    gold, votes = case.gold.astype(str), case.with_gold
    counts = pd.crosstab(votes["item"], votes["label"].astype(str)).loc[votes["item"].unique()]
    gold = gold[counts.index]
    is_gold = counts.columns.to_numpy() == gold.to_numpy()[:, None]
    tops = counts.eq(counts.max(axis=1), axis=0).to_numpy()
    record = {
        "best right": 100 * np.mean(found.labels["best"][gold.index] == gold),
        # A tie counts as a draw among the tied classes.
        "majority": 100 * np.mean((tops & is_gold).sum(axis=1) / tops.sum(axis=1)),
        "s": seconds,
        "MB": megabytes,
    }
    if "annotator" in votes:
        table = case.votes.rename(columns={"item": "task", "annotator": "worker"})
        with warnings.catch_warnings(action="ignore"):
            theirs, their_seconds, their_megabytes = with_cost(
                lambda: DawidSkene(n_iter=100).fit_predict(table)
            )
        record |= {
            "crowd-kit": 100 * np.mean(theirs[gold.index].astype(str) == gold),
            "crowd-kit's s": their_seconds,
            "crowd-kit's MB": their_megabytes,
        }
    diagnose = partial(diagnose_votes, votes)
    found = diagnose()
    wrong = votes["label"].astype(str).to_numpy() != gold[votes["item"]].to_numpy()
    if found.annotators:
        rates = pd.Series(wrong).groupby(votes["annotator"].astype(str).to_numpy()).mean()
        covered = [each.error_rate.covers(rates[each.name]) for each in found.annotators]
        record["annotators covered"] = 100 * np.mean(covered)
    clean = pd.Series(pd.Index(found.classes).get_indexer(gold), gold.index)
    checked = score_samples(found, diagnose, counts[found.classes].to_numpy(), clean, draws)
    return rate_record(found, wrong.mean()) | record, checked


def score_samples(
    found: Diagnosis,
    diagnose: Callable[..., Diagnosis],
    counts: np.ndarray,
    clean: pd.Series,
    draws: int,
    accuracy: float | None = None,
) -> Record:
    """The rate's interval on every draw, and a whole diagnosis on one draw in twenty.

    `counts` has each row's votes by class, and `clean` its class, under the index of `labels`.
    """
    names, size = np.array(found.classes), min(CHECKS, len(clean) // 2)
    votes = counts.sum(axis=1)
    by_class = (votes[:, None] - counts) / votes.mean()
    wrong = by_class[np.arange(len(clean)), clean]
    joint = np.eye(len(names))[clean].T @ counts
    T = joint / joint.sum(axis=1, keepdims=True)
    given = counts.argmax(axis=1)
    rows = Rows(
        found.sampler.content, found.classes, given, sparse.csr_array(counts), counts, counts
    )

    def brier(diagnosis: Diagnosis, unchecked: np.ndarray) -> float:
        misses = diagnosis.labels["chance_wrong"].to_numpy() - (given != clean.to_numpy())
        return 100 * np.mean(misses[unchecked] ** 2)

    rng, rates, simple, whole = np.random.default_rng(0), [], [], []
    for draw in range(draws):
        sample = found.to_check(size, seed=draw)
        drawn = sample.get("item", sample.index)
        sample["correct_label"] = names[clean[drawn]]
        rates.append(checked_mean(by_class, rows, interpret_checked(sample, rows, []), None))
        simple.append(simple_width(rng.choice(wrong, size, replace=False), votes.max() == 1))
        if draw % 20 == 0:
            settled, unchecked = diagnose(checked=sample), ~clean.index.isin(drawn)
            assert np.isclose(settled.noise_rate.low, rates[-1].low)
            inside = (settled.transition_low <= T + 1e-9) & (settled.transition_high >= T - 1e-9)
            record = {
                "T": error(settled.transition, T),
                "T before": error(found.transition, T),
                "T covered": 100 * inside.mean(),
                "Brier": brier(settled, unchecked),
                "Brier before": brier(found, unchecked),
            }
            if accuracy is not None:
                record["accuracy covered"] = 100 * settled.model.clean_accuracy.covers(accuracy)
            whole.append(record)
    width = np.mean([each.high - each.low for each in rates])
    return {
        "checks": size,
        "covered": 100 * np.mean([each.covers(wrong.mean()) for each in rates]),
        "width": 100 * width,
        "simple sample's": 100 * np.mean(simple),
    } | pd.DataFrame(whole).mean().to_dict()


def simple_width(values: np.ndarray, binary: bool) -> float:
    """The width of Wilson's interval for single labels, and of the normal one for votes."""
    if not binary:
        return 2 * 1.96 * values.std(ddof=1) / len(values) ** 0.5
    return np.ptp(binomtest(int(values.sum()), len(values)).proportion_ci(method="wilson"))


def score_flips() -> pd.DataFrame:
    """Random flips on a real model's probabilities."""
    case, records = cifar10_test(), []
    for noise in ("symmetric:0.2", "cifar10-pairs:0.3"):
        T = noise_matrix(noise, 10).astype(float)
        records.append(score(case.probabilities, corrupt(case.clean, T, seed=0), case.clean, T))
    return pd.DataFrame(records)


def run_all(draws: int) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The scores of single labels, of votes, and of checked samples of both."""
    labels = {case.name: score_labels(case, draws) for case in label_sets()}
    votes = {f"{case.name} votes": score_crowd(case, draws) for case in crowds()}

    def table(scores: dict[str, tuple[Record, Record]], part: int) -> pd.DataFrame:
        return pd.DataFrame([each[part] for each in scores.values()], list(scores))

    return table(labels, 0), table(votes, 0), table(labels | votes, 1)


def summarize(
    labels: pd.DataFrame, votes: pd.DataFrame, samples: pd.DataFrame
) -> Iterator[Measurement]:
    if len(samples):
        covers = pd.concat([each["covers"] for each in (labels, votes) if len(each)])
        yield Measurement(
            f"Rate inside the interval ({len(covers)} sets)", 100 * covers.mean(), "%", 80
        )
        yield Measurement("With checks, mean coverage", samples["covered"].mean(), "%", 90)
        widths = samples["width"] / samples["simple sample's"]
        yield Measurement(
            "With checks, widest interval", widths.max(), "× a simple sample's", at_most=1
        )
    if len(labels):
        ratio = labels["T"].mean() / labels["cleanlab's T"][labels["T"].notna()].mean()
        yield Measurement(
            "Error in T, people's labels", ratio, "× as large", at_most=1, peer="cleanlab"
        )
        yield Measurement.cost(
            "Single labels", labels["s"].sum(), "cleanlab", labels["cleanlab's s"].sum()
        )
    if len(votes):
        lead = votes["best right"] - votes["majority"]
        yield Measurement("Consensus, least lead", lead.min(), "points", -1, peer="majority vote")
    if "crowd-kit" in votes:
        both = votes.dropna(subset="crowd-kit")
        lead = (both["best right"] - both["crowd-kit"]).mean()
        yield Measurement("Consensus, mean lead", lead, "points", 0, peer="crowd-kit")
        yield Measurement.cost("Votes", both["s"].sum(), "crowd-kit", both["crowd-kit's s"].sum())
    if FOLDERS.find("label_errors"):
        yield beside_cleanlab("flips on CIFAR-10's test set", score_flips(), at_most=0.5)


def measure() -> Iterator[Measurement]:
    return summarize(*run_all(draws=20))


if __name__ == "__main__":
    tables = run_all(draws=int(sys.argv[1]) if sys.argv[1:] else 200)
    for scores in tables:
        print(scores.round(2).to_string(), end="\n\n")
    for each in summarize(*tables):
        print(f"{each.what}: {each.result:.3g} {each.unit}")
    print(f"Processor time: {cpu_seconds() / 60:.0f} minutes")
