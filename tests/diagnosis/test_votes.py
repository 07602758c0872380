"""The consensus, the annotators, and votes as labelling tools export them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from labelnoise import corrupt, diagnose_votes
from labelnoise.diagnosis.inputs.vote_columns import NamedColumns
from labelnoise.diagnosis.inputs.votes import interpret_votes
from labelnoise.methods.transition.dawid_skene import pool
from labelnoise.tables.files import Hints, read_table
from labelnoise.theory.transition import symmetric_matrix


@pytest.fixture(scope="module")
def cast(pets):
    """Three votes on each of 200 items, from nine workers."""
    items, turn = np.divmod(np.arange(600), 3)
    labels = pets.names[pets.votes[:200].ravel()]
    return pd.DataFrame({"item": items, "annotator": items % 3 * 3 + turn, "label": labels})


def counts(votes):
    return pool(votes.tally, len(votes.classes)).toarray()


def expected_counts(pets):
    return np.eye(3)[pets.votes[:200]].sum(axis=1)


def accuracy(found, clean):
    return np.mean(found.labels["best"].astype(int) == clean)


def test_an_expert_outweighs_two_poor_annotators_and_each_is_described():
    rng = np.random.default_rng(0)
    clean = rng.integers(3, size=1500)
    lopsided = np.array([[0.9, 0.1, 0], [0.5, 0.5, 0], [0, 0.4, 0.6]])
    matrices = {"ann": symmetric_matrix(3, 0.03), "bo": lopsided, "cy": symmetric_matrix(3, 0.45)}
    votes = pd.DataFrame({name: corrupt(clean, T, rng) for name, T in matrices.items()})
    found = diagnose_votes(votes)
    assert accuracy(found, clean) > np.mean(found.labels["given"].astype(int) == clean) + 0.05
    for each, (name, T) in zip(found.annotators, matrices.items(), strict=True):
        assert (each.name, each.votes) == (name, 1500)
        assert each.error_rate.covers(np.mean(votes[name] != clean))
        assert np.array(each.confusion) == pytest.approx(T, abs=4 * (0.25 / 500) ** 0.5)
    assert found.annotators[0].error_rate.high < found.annotators[2].error_rate.low


@pytest.mark.parametrize("annotators", [100, 3000])
def test_equal_annotators_with_few_votes_each_do_not_drag_the_consensus_down(annotators):
    rng = np.random.default_rng(0)
    clean, items = rng.integers(2, size=1500), np.arange(4500) // 3
    who = (rng.integers(annotators, size=1500)[:, None] + [0, 1, 7]).ravel() % annotators
    labels = corrupt(clean[items], symmetric_matrix(2, 0.3), rng)
    found = diagnose_votes(pd.DataFrame({"item": items, "annotator": who, "label": labels}))
    assert accuracy(found, clean) >= np.mean(found.labels["given"].astype(int) == clean) - 0.01


def test_the_interval_allows_for_people_who_err_together():
    rng = np.random.default_rng(0)
    clean, hard = rng.integers(2, size=1500), rng.random(1500) < 0.4
    wrong = rng.random((1500, 5)) < np.where(hard, 0.47, 0.02)[:, None]
    found = diagnose_votes(clean[:, None] ^ wrong)
    assert found.if_random.high < wrong.mean() < found.noise_rate.high


def test_labels_are_indexed_by_item_and_the_sample_like_the_suspects(cast):
    votes = cast.assign(item="pet" + cast["item"].astype(str))
    found = diagnose_votes(votes)
    assert found.labels.index.tolist() == votes["item"].unique().tolist()
    for frame in (found.suspects, found.to_check(20)):
        assert frame["item"].tolist() == votes["item"][frame.index].tolist()
    fixed = diagnose_votes(votes, checked=pd.Series({"pet7": "bird", "pet8": "dog"}))
    assert fixed.labels["best"][["pet7", "pet8"]].tolist() == ["bird", "dog"]


def mturk(cast):
    table = pd.DataFrame(
        {
            "HITId": "3X" + cast["item"].astype(str),
            "HITTypeId": "T",
            "Reward": "$0.05",
            "AssignmentId": range(600),
            "WorkerId": "A" + cast["annotator"].astype(str),
            "AssignmentStatus": "Approved",
            "WorkTimeInSeconds": np.arange(600) % 7,
            "Input.image_url": cast["item"].astype(str) + ".jpg",
            "Answer.species.label": cast["label"],
        }
    )
    rejected = table[:9].assign(WorkerId="SPAM", AssignmentStatus="Rejected")
    return pd.concat([table, rejected]).to_csv(index=False)


def studio_csv(cast):
    return (
        cast.rename(columns={"item": "id", "label": "species"})
        .assign(annotation_id=range(600), lead_time=np.arange(600) % 5, source=cast["item"] % 2)
        .to_csv(index=False)
    )


def studio_json(cast, choices=lambda label: [label]):
    def annotation(vote):
        result = {"from_name": "species", "value": {"choices": choices(vote.label)}}
        return {"completed_by": {"id": vote.annotator}, "result": [result]}

    skipped = {"completed_by": 99, "was_cancelled": True, "result": []}
    return json.dumps(
        [
            {
                "id": item,
                "data": {"image": f"{item}.jpg", "label": "imported"},
                "annotations": [*map(annotation, votes.itertuples()), skipped],
            }
            for item, votes in cast.groupby("item")
        ]
    )


EXPORTS = {
    "mturk": mturk,
    "label studio csv": studio_csv,
    "label studio json": studio_json,
    "worker first": lambda cast: cast.iloc[:, [1, 0, 2]].to_csv(
        sep="\t", header=False, index=False
    ),
    "items 1.1 and 1.10": lambda cast: cast.assign(item="1." + cast["item"].astype(str)).to_csv(),
    "19 digits": lambda cast: cast.assign(item=cast["item"] + 10**18).to_csv() + "600,,1,cat\n",
    "repeats": lambda cast: pd.concat([cast[:50].assign(label="dog"), cast, cast]).to_csv(),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_exports_are_read_as_they_come(tmp_path, pets, cast, name):
    (tmp_path / "votes").write_text(EXPORTS[name](cast))
    votes = interpret_votes(read_table(tmp_path / "votes", Hints(names=True), []), "auto", [])
    assert np.array_equal(counts(votes), expected_counts(pets))
    assert len(votes.annotators) == 9


def test_several_choices_in_one_annotation_are_refused(tmp_path, cast):
    (tmp_path / "votes").write_text(studio_json(cast, lambda label: [label, "cute"]))
    with pytest.raises(ValueError, match="task 0 gives 'species' several labels"):
        read_table(tmp_path / "votes", Hints(names=True), [])


def test_columns_can_be_named_and_a_doubt_asks_for_that(pets, cast):
    table = cast.set_axis(["photo", "who", "says"], axis=1).assign(mood=np.arange(600) % 2)
    with pytest.raises(ValueError, match="'says', 'mood'. Name their column with --label"):  # noqa: RUF043
        diagnose_votes(table, item="photo", annotator="who")
    votes = interpret_votes(table, "auto", [], NamedColumns("photo", "who", "says"))
    assert np.array_equal(counts(votes), expected_counts(pets))


def test_one_annotator_who_repeats_themselves_is_one_vote(cast):
    with pytest.raises(ValueError, match="repeated votes on an item count as one"):
        diagnose_votes(cast.assign(annotator="me", label=cast["label"][::3].repeat(3).to_numpy()))


@pytest.mark.parametrize("abstain", [None, -1, ["-1", "skip"]])
def test_abstentions_are_no_votes(pets, abstain):
    silent = np.random.default_rng(0).random(pets.votes.shape) < 0.4
    matrix = pd.DataFrame(np.where(silent, -1, pets.votes))
    votes = interpret_votes(matrix, "auto", [], abstain=abstain)
    expected = (np.eye(3)[pets.votes] * ~silent[..., None]).sum(axis=1)
    assert np.array_equal(counts(votes), expected[expected.any(axis=1)])


def test_minus_one_stays_a_class_where_annotators_agree_on_it(pets):
    notes = []
    assert interpret_votes(pd.DataFrame(pets.votes - 1), "auto", notes).classes == ["-1", "0", "1"]
    assert "--abstain=-1" in notes[0]


def test_rules_that_each_name_one_class_or_abstain():
    rng = np.random.default_rng(0)
    clean, names = rng.integers(3, size=1000), np.array([0, 0, 0, 1, 1, 1, 2])
    fires = rng.random((1000, 7)) < np.where(clean[:, None] == names, 0.7, 0.05)
    found = diagnose_votes(np.where(fires, names, -1))
    assert found.classes == ["0", "1", "2"]
    clean = clean[found.labels.index]
    assert accuracy(found, clean) >= np.mean(found.labels["given"].astype(int) == clean) - 0.01


def test_gold_is_no_vote_and_settles_its_own_items(pets, cast):
    gold = pd.Series(pets.names[pets.clean[:200]])
    wide = pd.DataFrame(pets.names[pets.votes[:200]], columns=["a", "b", "c"])
    whole = diagnose_votes(wide.assign(expert=gold), gold="expert")
    truth = np.mean(pets.votes[:200] != pets.clean[:200, None])
    assert [whole.noise_rate.low, whole.noise_rate.high] == pytest.approx([truth, truth])
    assert len(whole.annotators) == 3

    part = diagnose_votes(cast.assign(gold=cast["item"].map(gold[:60])))
    assert (part.checked.chosen, part.checked.settles) == (60, False)
    assert part.labels["best"][:60].tolist() == gold[:60].tolist()
    with pytest.raises(ValueError, match="two different gold labels"):
        diagnose_votes(cast.assign(gold=cast["label"]))
    with pytest.raises(ValueError, match="gold label is 'fish' in row 0"):
        diagnose_votes(cast.assign(gold="fish"))


def test_the_command_takes_the_columns_and_writes_the_annotators(cli, cast, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = cast.set_axis(["photo", "who", "says"], axis=1)
    table.assign(who="<i>" + table["who"].astype(str)).replace("bird", "n/s").to_csv("v.csv")
    options = ("--item", "photo", "--annotator", "who", "--label", "says", "--abstain", "n/s")
    assert cli("diagnose", "votes", "v.csv", *options, "--json").json["classes"] == ["cat", "dog"]
    annotators = pd.read_csv("diagnosis/annotators.csv")
    assert annotators["votes"].sum() == (cast["label"] != "bird").sum()
    assert pd.read_csv("diagnosis/labels.csv").columns[0] == "photo"
    page = Path("diagnosis/report.html").read_text(encoding="utf-8")
    assert "&lt;i&gt;0" in page
    assert "Confusion matrix" in page


def test_counts_in_any_notation_are_counts_and_shares_are_refused(tmp_path, pets):
    def read(values):
        np.savetxt(tmp_path / "counts", values, delimiter=",")
        return interpret_votes(read_table(tmp_path / "counts", Hints(names=True), []), "auto", [])

    assert np.array_equal(counts(read(expected_counts(pets))), expected_counts(pets))
    with pytest.raises(ValueError, match="For shares, multiply"):
        read(expected_counts(pets) / 3)
