import csv
import json
import shlex
from itertools import product

import numpy as np
import pytest
from PIL import Image

from labelnoise.experiments.search import Search
from labelnoise.experiments.suites.results import Request, SuiteResult
from labelnoise.experiments.suites.suite import Suite
from labelnoise.experiments.suites.summaries import summarize
from labelnoise.experiments.suites.trials import Trials
from labelnoise.figures.suite_tables import table_files
from labelnoise.paper_checks.ndx import findings
from labelnoise.paper_checks.ndx.findings import NDX, Contrast
from labelnoise.paper_checks.ndx.results import Choices, ChosenPair
from labelnoise.paper_checks.ndx.suites import SUITES, Design
from labelnoise.paper_checks.papers import PAPERS
from labelnoise.paper_checks.reproduce import find_suite

QUICK = ("--workers", 1, "--epochs", 2, "--set", "learning_rates=[0.1]", "--set", "max_settings=1")


@pytest.fixture
def table3(cli, tmp_path, heart_text, without_figures):
    (tmp_path / "heart_kaggle.csv").write_text(heart_text)
    where = ("--data-dir", tmp_path, "--out", tmp_path / "out")

    def run(*options, datasets="heart", methods="Normal,NDX (NN)"):
        chosen = ("--datasets", datasets, "--set", f"methods={methods}")
        return cli("reproduce", "ndx-table3", "--trials", 2, *chosen, *QUICK, *where, *options)

    return run


def break_method(monkeypatch, name):
    candidates = Search.candidates

    def broken(search):
        if search.setup.config.method == name:
            raise ValueError("<b>out of luck</b>")
        return candidates(search)

    monkeypatch.setattr(Search, "candidates", broken)


def test_a_table_gives_each_cell_with_its_interval_and_the_published_number(table3, tmp_path):
    results = table3("--json").json
    normal, ndx, *_ = results["rows"]
    assert (ndx["dataset"], ndx["noise"], ndx["published"]) == ("heart", "xia:0.28", 81.97)
    assert ndx["low"] <= ndx["mean"] == pytest.approx(np.mean(ndx["accuracies"]))
    assert ndx["differences"]["Normal"]["mean"] == pytest.approx(ndx["mean"] - normal["mean"])
    assert all(0 <= each["low"] <= each["high"] <= 100 for each in results["overall"])
    assert ndx["noise_rate"] == normal["noise_rate"]
    assert "epochs = 2" in results["notes"][0]
    with (tmp_path / "out/table.csv").open() as file:
        assert float(list(csv.DictReader(file))[1]["mean"]) == ndx["mean"]
    for name in ("table.tex", "report.html"):
        assert f"{ndx['mean']:.1f}" in (tmp_path / "out" / name).read_text()


def test_a_setting_can_be_changed_for_one_data_set(table3):
    for dataset, tried in (("heart", 3), ("adult", 1)):
        results = table3("--json", "--set", f"{dataset}.max_settings=3").json
        assert results["rows"][1]["tried"] == tried
        assert f"for {dataset} alone: max_settings = 3" in results["notes"][1]


def test_the_command_in_a_report_repeats_its_run(table3, cli, tmp_path):
    first = table3("--json", "--set", "detach_rho=false").json
    _, *arguments = shlex.split(SuiteResult(**first).command)
    where = ("--data-dir", tmp_path, "--out", tmp_path / "again", "--workers", 1)
    again = cli(*arguments, *where, "--json").json
    assert (again["config"], again["overall"]) == (first["config"], first["overall"])


def test_a_stopped_table_resumes_without_recomputing(table3, tmp_path, monkeypatch):
    paused = table3("--max-minutes", 0)
    assert (paused.status, "unfinished" in paused.out) == (0, True)
    first = table3("--json", methods="Normal").json["rows"]
    break_method(monkeypatch, "none")
    resumed = table3("--json").json["rows"]
    assert [row["accuracies"] for row in resumed[::2]] == [row["accuracies"] for row in first]


def test_a_failed_or_missing_cell_is_shown_and_voids_the_mean(table3, tmp_path, monkeypatch):
    break_method(monkeypatch, "ndx")
    ended = table3("--json", datasets="heart,splice")
    results = json.loads(ended.out)
    assert ended.status == 1
    assert [row["status"] for row in results["rows"]] == [
        *["finished", "failed"] * 2,
        *["no data"] * 4,
    ]
    assert [each["mean"] for each in results["overall"]] == [None, None]
    assert "&lt;b&gt;out of luck" in (tmp_path / "out/report.html").read_text()
    assert "failed" in (tmp_path / "out/table.tex").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--datasets hart", "no data set 'hart'"),
        ("--datasets splice", "splice.data was not found"),
        ("--set methods=NDXX", "Unknown method"),
        ("--set lambda=[1]", "Did you mean lambdas"),
        ("--set learning_rates=[]", "at least 1 item"),
        ("--set noises=xia:0.6", "under 0.5"),
    ],
)
def test_bad_options_are_named(table3, options, message):
    ended = table3(*options.split())
    assert (ended.status, message in ended.err) == (2, True), ended.err


def test_table_4_runs_on_a_small_folder_and_says_that_it_is_not_measured(
    cli, tmp_path, without_figures
):
    root, rng = tmp_path / "clothing1m", np.random.default_rng(0)
    (root / "images/0").mkdir(parents=True)
    keys = [f"images/0/{index}.jpg" for index in range(24)]
    for key in keys:
        Image.fromarray(rng.integers(256, size=(70, 70, 3), dtype=np.uint8)).save(root / key)
    for kind, part, listed in (("noisy", "train", keys[:18]), ("clean", "test", keys[18:])):
        labels = (f"{key} {(6, 8, 3)[index % 3]}" for index, key in enumerate(listed))
        (root / f"{kind}_label_kv.txt").write_text("\n".join(labels))
        (root / f"{kind}_{part}_key_list.txt").write_text("\n".join(listed))
    where = ("--data-dir", tmp_path, "--out", tmp_path / "out", "--datasets", "6v8")
    results = cli("reproduce", "ndx-table4", *QUICK, *where, "--json").json
    assert {row["status"] for row in results["rows"]} == {"finished"}
    assert results["rows"][0]["sizes"] == {"train": 11, "validation": 1, "test": 4}
    assert any(note.startswith("Not measured") for note in results["notes"])
    assert results["findings"] == []


@pytest.mark.parametrize("name", [name for paper in PAPERS for name in paper.suites()])
def test_every_cell_of_every_suite_is_valid_and_has_a_name_of_its_own(name):
    suite = find_suite(name, Request())
    jobs = [job.file_name for cell in suite.cells for job in cell.jobs(0)]
    assert len(set(jobs)) == len(jobs)
    assert len({cell.key for cell in suite.cells}) == len(suite.cells)


def test_a_table_takes_any_noise_and_any_method_and_records_curves(table3, tmp_path):
    (tmp_path / "mine.py").write_text('LOSSES = {"squared": "(1 - p)^2"}')
    options = ("--set", "noises=symmetric:0.3", "--load", tmp_path / "mine.py", "--json")
    rows = table3(*options, methods="normal,sce:alpha=1,beta=2,squared").json["rows"]
    assert [row["method"] for row in rows] == ["Normal", "sce:alpha=1,beta=2", "squared"]
    for row in rows:
        assert row["noise_rate"] == pytest.approx(0.3, abs=4 * (0.21 / 484) ** 0.5)
        assert 100 * row["curves"]["test_accuracy"][0][-1] == pytest.approx(
            row["accuracies"][0], 1e-4
        )
        assert row["predictions"][0]["overfitted"]["nc"]["accuracy"] == pytest.approx(0.7)


def test_the_other_papers_suites_take_any_noise_and_method_too():
    changes = {"methods": "none,ndx", "noises": ["xia:0.2", "none"], "epochs": 1}
    suite = find_suite("fc-digits", Request(changes=changes))
    configs = [cell.setups(0)[0].config for cell in suite.cells]
    assert [(config.noise, config.method) for config in configs] == [
        cell.key[1:] for cell in suite.cells
    ]
    assert [cell.key[1:] for cell in suite.cells] == list(
        product(changes["noises"], ("none", "ndx"))
    )


@pytest.mark.parametrize("name", [name for name in SUITES if isinstance(SUITES[name], Design)])
def test_a_suite_compares_only_methods_that_it_runs(name):
    suite = SUITES[name]
    compared = {name for each in suite.contrasts for name in (each.method, *each.against)}
    assert compared | set(suite.references) <= set(suite.methods)


@pytest.mark.parametrize(
    ("gaps", "verdict"),
    [
        ((5, 5), "reproduced"),
        ((5, 0), "inconclusive"),
        ((5, -5), "not reproduced"),
        ((5,), "inconclusive"),
    ],
)
def test_a_claim_against_several_rivals_needs_all_of_them(trials_of, gaps, verdict):
    ours, scatter = np.linspace(50, 90, 10), np.tile([-1, 1], 5)
    rivals = [trials_of(name, ours - gap + scatter) for name, gap in zip("BC", gaps, strict=False)]
    assert (
        findings.judge(Contrast("", "A", ("B", "C")), [trials_of("A", ours), *rivals]).verdict
        == verdict
    )


@pytest.mark.parametrize(
    ("shift", "trials", "verdict"),
    [(0, 10, "reproduced"), (4, 10, "not reproduced"), (4, 2, "inconclusive")],
)
def test_published_numbers_agree_only_if_they_are_like_ours(trials_of, shift, trials, verdict):
    draws = np.random.default_rng(0).normal(70, 2, size=(60, 3 + trials))
    cells = [trials_of(str(index), row[3:]) for index, row in enumerate(draws)]
    printed = {("d", "n", str(index)): row[:3].mean() + shift for index, row in enumerate(draws)}
    assert findings.agreement(cells, printed).verdict == verdict


@pytest.mark.parametrize(("gap", "verdict"), [(20, "reproduced"), (2, "not reproduced")])
def test_three_trials_resolve_only_gaps_larger_than_their_spread(trials_of, gap, verdict):
    cells = [trials_of(NDX, [70, 75, 72, 80]), trials_of("B", [74, 71, 75, 76])]
    printed = {("d", "n", NDX): 80, ("d", "n", "B"): 80 - gap}
    assert findings.power(cells, printed).verdict == verdict


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [([10, 3, 3] + [1] * 14, "reproduced"), ([3] * 3 + [1] * 21, "inconclusive")],
)
def test_chosen_pairs_cluster_only_if_a_lottery_would_not_do_as_much(counts, verdict):
    pairs = [
        ChosenPair(lam=1, beta=1, count=count, published=None)
        for count in counts + [0] * (25 - len(counts))
    ]
    assert (
        findings.clustering(Choices(runs=30, published_runs=30, pairs=pairs), top=3).verdict
        == verdict
    )


def test_text_stays_text_in_csv_and_latex():
    cell = Trials("=SUM(A1)", r"50% \input{x}", "*a_b<", [], "failed", "why")
    files = table_files(summarize(Suite("T", "", ()), [cell]))
    assert "\n'=SUM(A1)," in files["table.csv"]
    assert r"50\% \textbackslash{}input\{x\}" in files["table.tex"]
    assert r"{*}a\_b\textless{} & failed" in files["table.tex"]
