"""NoiseRobustClassifier against its three goals, beside cleanlab's CleanLearning.

`measure()` is a reduced run. As a script, this prints its tables from the stored
results of the full run, which takes a quarter of an hour if none is stored, or with --run.
"""

import argparse
import time
import warnings
from dataclasses import replace
from importlib.metadata import version
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from classifier_problems import HELD_APART, WORLDS, held_apart_case, table3_case
from harness import Measurement, time_in_turns
from labelnoise import NoiseRobustClassifier, gaussian_mixture
from labelnoise.core.provenance import provenance
from labelnoise.datasets.folders import MissingDataError
from labelnoise.methods.tabular.tables import TableEncoder
from labelnoise.paper_checks.ndx.published import TABULAR
from labelnoise.storage.documents import Format
from labelnoise.theory.probability import pick

FORMAT = Format("labelnoise-classifier-benchmark", 1)
STORED = Path(__file__).parents[1] / "results" / "classifier-benchmark.json"

# In the order of the paper's columns, with the number of seeds.
TABLE3 = {"adult": 3, "diabetes": 10, "heart": 10, "segmentation": 10, "splice": 10}
TABLE3_NOISES = ("xia:0.28", "xia:0.44")
NOISES = ("symmetric:0.2", "symmetric:0.4", "one-way:0.35")
SEEDS = 5
WORLD_ROWS = 1500
PEERS = ("CleanLearning, default", "CleanLearning, extra trees", "Extra trees alone")
STOCK = ("Logistic", "SVM", "Extra trees", "Boosting")


def noisy_peers(seed):
    from cleanlab.classification import CleanLearning

    # CleanLearning's best of four tree ensembles, on the problems that ours was designed on.
    trees = ExtraTreesClassifier(min_samples_leaf=3, max_features=0.4, random_state=seed)
    options = {"seed": seed, "find_label_issues_kwargs": {"n_jobs": 1}}
    models = CleanLearning(**options), CleanLearning(trees, **options), trees
    return dict(zip(PEERS, models, strict=True))


def stock_models(seed):
    trees = ExtraTreesClassifier(random_state=seed), HistGradientBoostingClassifier(random_state=0)
    return dict(zip(STOCK, (LogisticRegression(), SVC(), *trees), strict=True))


def our_scores(case, seed):
    model, started = NoiseRobustClassifier(random_state=seed), time.process_time()
    accuracy = case.accuracy(model)
    return {"ours": accuracy, "chose": model.noise_, "seconds": time.process_time() - started}


def table3_trial(dataset, noise, seed):
    scores = our_scores(table3_case(dataset, noise, seed), seed)
    if dataset == "splice":
        scores["numbered"] = our_scores(table3_case(dataset, noise, seed, True), seed)["ours"]
    return scores


def held_apart_trial(dataset, noise, seed):
    case = held_apart_case(dataset, noise, seed)
    scores = our_scores(case, seed)
    if noise == "clean":
        # Having chosen no correction, it is the model that noise="none" gives.
        plain = NoiseRobustClassifier(noise="none", random_state=seed)
        scores["uncorrected"] = (
            scores["ours"] if scores["chose"] == "none" else case.accuracy(plain)
        )
    encode = TableEncoder(case.train)
    case = replace(case, train=encode(case.train), test=encode(case.test))
    peers = stock_models(seed) if noise == "clean" else noisy_peers(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return scores | {name: case.accuracy(peer) for name, peer in peers.items()}


def calibration_trial(dataset, noise, seed):
    """Against the world's own posterior, so no test label is drawn."""
    distance, T = WORLDS[dataset]
    world = gaussian_mixture(distance / np.sqrt(2) * np.eye(len(T), 5), T)
    draws = world.sample(WORLD_ROWS, seed)
    model = NoiseRobustClassifier(random_state=seed).fit(draws.x, draws.noisy)
    fresh = world.inputs(np.random.default_rng([seed, 1]), 3000)
    clean, stated = world.eta_at(fresh), model.predict_proba(fresh)
    return {
        "chose": model.noise_,
        "error": 50 * np.abs(stated - clean).sum(axis=1).mean(),
        "noisy posterior": 50 * np.abs(clean @ T - clean).sum(axis=1).mean(),
        "overconfidence": 100 * pick(stated - clean, stated.argmax(axis=1)).mean(),
    }


def run(trial, cases):
    keys = ("dataset", "noise", "seed")
    return [dict(zip(keys, case, strict=True)) | trial(*case) for case in cases]


def full_run():
    table3 = [(d, n, s) for d, seeds in TABLE3.items() for n in TABLE3_NOISES for s in range(seeds)]
    studies = {
        "table3": (table3_trial, table3),
        "noisy": (held_apart_trial, product(HELD_APART, NOISES, range(SEEDS))),
        "clean": (held_apart_trial, product(HELD_APART, ["clean"], range(SEEDS))),
        "calibration": (calibration_trial, product(WORLDS, ["its own"], range(SEEDS))),
    }
    origin = provenance()
    origin["versions"]["cleanlab"] = version("cleanlab")
    return origin | {name: run(*study) for name, study in studies.items()}


def mean_and_margin(trials, values):
    """The mean over data sets, and its 95% margin by Welch's rule, with the data sets held fixed.

    A seed's noise levels share a split, so they are averaged first and count as one draw.
    """
    by_dataset = values.groupby([trials.dataset, trials.seed]).mean().groupby(level=0)
    variances = by_dataset.var() / by_dataset.size() / by_dataset.ngroups**2
    if not variances.sum():
        return by_dataset.mean().mean(), 0.0
    freedom = variances.sum() ** 2 / (variances**2 / (by_dataset.size() - 1)).sum()
    return by_dataset.mean().mean(), stdtrit(freedom, 0.975) * np.sqrt(variances.sum())


def cell(trials, values, sign=""):
    mean, margin = mean_and_margin(trials, values)
    return f"{mean:{sign}z.1f} ± {margin:.1f}"


def best_stock(clean):
    """On each data set, the stock model with the best mean. Picking by test labels favours it."""
    best = clean.groupby("dataset")[list(STOCK)].mean().idxmax(axis=1)
    return clean.apply(lambda trial: trial[best[trial.dataset]], axis=1), best


def table3_rows(trials):
    yield "Data", "Noise", "Ours", "NDX (GBM), published", "NDX (NN), published", "Seconds a fit"
    published = np.array([TABULAR["NDX (GBM)"], TABULAR["NDX (NN)"]], dtype=float).T
    cells = trials.groupby(["dataset", "noise"], sort=False)
    for ((dataset, noise), group), theirs in zip(cells, published, strict=True):
        figures = [f"{figure:.1f}" for figure in (*theirs, group.seconds.mean())]
        yield dataset, noise, cell(group, group.ours), *figures
    means = [f"{mean:.1f}" for mean in published.mean(axis=0)]
    yield "**Mean**", "", cell(trials, trials.ours), *means, ""
    numbered = trials.numbered.fillna(trials.ours)
    yield "Mean, with Splice's letters numbered", "", cell(trials, numbered), *means, ""


def noisy_rows(trials):
    yield "", "Ours", *(f"Lead over {peer}" for peer in PEERS)
    groups = [*trials.groupby("dataset", sort=False), *trials.groupby("noise", sort=False)]
    for name, group in [*groups, ("**Mean**", trials)]:
        leads = [cell(group, group.ours - group[peer], "+") for peer in PEERS]
        yield name, cell(group, group.ours), *leads


def clean_rows(trials):
    yield (
        "Data",
        "Ours",
        "Corrected",
        'Lead over `noise="none"`',
        "Best stock model",
        "Lead over it",
    )
    theirs, names = best_stock(trials)
    for name, group in [*trials.groupby("dataset", sort=False), ("**Mean**", trials)]:
        own, stock = group.ours - group.uncorrected, group.ours - theirs[group.index]
        leads = cell(group, own, "+"), names.get(name, ""), cell(group, stock, "+")
        yield name, cell(group, group.ours), corrected(group), *leads


def calibration_rows(trials):
    yield "Classes and noise", "Corrected", "Error", "Noisy posterior's error", "Overconfidence"
    for name, group in trials.groupby("dataset", sort=False):
        errors = cell(group, group.error), f"{group['noisy posterior'].mean():.1f}"
        yield name, corrected(group), *errors, cell(group, group.overconfidence, "+")


def corrected(trials):
    return f"{(trials.chose != 'none').sum()} of {len(trials)}"


def tables(results):
    """Each study as a Markdown table."""
    for study, rows_of in {
        "table3": table3_rows,
        "noisy": noisy_rows,
        "clean": clean_rows,
        "calibration": calibration_rows,
    }.items():
        header, *body = rows_of(pd.DataFrame(results[study]))
        yield "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body))


def measure():
    bundled = ("wine", "breast cancer", "digits")
    noisy = pd.DataFrame(run(held_apart_trial, product(bundled, NOISES, [0])))
    for peer in PEERS[:2]:
        lead = (noisy.ours - noisy[peer]).mean()
        yield Measurement("Lead on noisy labels (reduced)", lead, "points", at_least=2, peer=peer)

    clean = pd.DataFrame(run(held_apart_trial, product(bundled, ["clean"], [0])))
    rivals = {'noise="none"': clean.uncorrected, "the best stock model": best_stock(clean)[0]}
    for peer, theirs in rivals.items():
        loss = (theirs - clean.ours).mean()
        yield Measurement("Loss on clean labels (reduced)", loss, "points", at_most=1, peer=peer)

    draws = gaussian_mixture(np.eye(2, 20), [[0.8, 0.2], [0.2, 0.8]]).sample(3000, 0)
    ours, theirs = time_in_turns(
        lambda: NoiseRobustClassifier(random_state=0).fit(draws.x, draws.noisy),
        lambda: noisy_peers(0)[PEERS[1]].fit(draws.x, draws.noisy),
        repeats=1,
        warm_up=False,
    )
    yield Measurement.cost("Fit 3,000 rows of 20 columns", ours, PEERS[1], theirs)

    try:
        trials = pd.DataFrame(run(table3_trial, product(list(TABLE3)[1:], TABLE3_NOISES, [0])))
    except MissingDataError as error:
        warnings.warn(f"Table 3 is left out. {error}", stacklevel=1)
    else:
        yield Measurement("Table 3's mean (reduced: no Adult, one seed)", trials.ours.mean(), "%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", action="store_true", help="repeat the full run, and store it")
    if parser.parse_args().run or not STORED.exists():
        FORMAT.write(STORED, full_run())
    print(*tables(FORMAT.read(STORED)), sep="\n\n")
