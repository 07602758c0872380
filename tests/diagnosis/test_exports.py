"""Each labelling tool's export gives the votes that were cast."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from labelnoise import diagnose_votes
from labelnoise.diagnosis.inputs.votes import interpret_votes
from labelnoise.methods.transition.dawid_skene import pool
from labelnoise.tables.classes import index_labels
from labelnoise.tables.columns import split_labels
from labelnoise.tables.files import Hints, read_table
from labelnoise.tables.folders import read_votes

NAMES, USERS = np.array(["bird", "cat", "dog"]), ["ann", "bo", "cy"]


def turk(path, votes, answers, item="HITId"):
    rows = [
        {item: f"H{i}", "WorkerId": user, "Input.batch": "May"} | answers(label, 3 * i + turn)
        for i, labels in enumerate(votes)
        for turn, (user, label) in enumerate(zip(USERS, labels, strict=True))
    ]
    pd.DataFrame(rows).to_csv(path, index=False)


def packed(answer):
    return lambda label, n: {"Answer.taskAnswers": json.dumps([answer(label, n)])}


def argilla(votes, record):
    return [
        {"id": f"r{i}", "status": "completed"} | record(list(each)) for i, each in enumerate(votes)
    ]


def flat(labels):
    return {
        "pet.responses": [*labels, "cat"],
        "pet.responses.users": [*USERS, "di"],
        "pet.responses.status": ["submitted"] * 3 + ["discarded"],
        "pet.suggestion": "dog",
    }


def nested(labels):
    given = [{"value": label, "user_id": user} for label, user in zip(labels, USERS, strict=True)]
    return {"fields": {"text": "a pet"}, "responses": {"pet": given}, "suggestions": {}}


def doccano(path, votes):
    path.mkdir()
    for user, labels in zip(USERS, votes.T, strict=True):
        lines = [
            {"id": i, "text": f"pet {i}", "label": [each], "Comments": []}
            for i, each in enumerate(labels)
        ]
        lines.append({"id": 999, "text": "not labelled", "label": [], "Comments": ["later"]})
        (path / f"{user}.jsonl").write_text("\n".join(map(json.dumps, lines)))


def zipped(path, votes):
    doccano(path.with_name("users"), votes)
    shutil.make_archive(path.with_suffix(""), "zip", path.with_name("users"))


def studio(votes, value, gold=()):
    def annotation(user, label, **more):
        return {
            "completed_by": user,
            "result": [{"from_name": "pet", "value": value(label)}],
        } | more

    return json.dumps(
        [
            {
                "id": i,
                "data": {},
                "annotations": [
                    *(
                        annotation(*each, ground_truth=False)
                        for each in zip(USERS, labels, strict=True)
                    ),
                    *(annotation("boss", label, ground_truth=True) for label in gold[i : i + 1]),
                ],
            }
            for i, labels in enumerate(votes)
        ]
    )


EXPORTS = {
    "packed.csv": lambda path, votes: turk(
        path, votes, packed(lambda label, n: {"pet": {"label": label}, "fun": "ab"[n % 2]})
    ),
    "packed radio.csv": lambda path, votes: turk(
        path, votes, packed(lambda label, _: {"pet": {k: k == label for k in NAMES.tolist()}})
    ),
    "radio.csv": lambda path, votes: turk(
        path, votes, lambda label, _: {f"Answer.pet.{k}": k == label for k in NAMES}
    ),
    "named radio.csv": lambda path, votes: turk(
        path, votes, lambda label, _: {f"Answer.{k}.on": k == label for k in NAMES}
    ),
    "no hit.csv": lambda path, votes: turk(
        path, votes, lambda label, _: {"Answer.pet": label}, item="Input.clip"
    ),
    "flat.parquet": lambda path, votes: pd.DataFrame(argilla(votes, flat)).to_parquet(path),
    "flat.csv": lambda path, votes: pd.DataFrame(argilla(votes.tolist(), flat)).to_csv(path),
    "nested.json": lambda path, votes: path.write_text(json.dumps(argilla(votes, nested))),
    "doccano": doccano,
    "doccano.zip": zipped,
    "taxonomy.json": lambda path, votes: path.write_text(
        studio(votes, lambda label: {"taxonomy": [["animal", label]]})
    ),
}


def read(path):
    return interpret_votes(read_votes(path, Hints(names=True), []), "auto", [])


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_its_votes(tmp_path, pets, name):
    EXPORTS[name](tmp_path / name, NAMES[pets.votes[:60]])
    votes = read(tmp_path / name)
    assert [each.removeprefix("animal > ") for each in votes.classes] == NAMES.tolist()
    assert votes.annotators == USERS
    assert np.array_equal(pool(votes.tally, 3).toarray(), np.eye(3)[pets.votes[:60]].sum(axis=1))


def test_an_annotation_marked_as_ground_truth_is_gold_and_no_vote(tmp_path, pets):
    export = studio(NAMES[pets.votes[:60]], lambda k: {"choices": [k]}, NAMES[pets.clean[:20]])
    (tmp_path / "export.json").write_text(export)
    votes = read(tmp_path / "export.json")
    assert votes.gold.tolist() == [*pets.clean[:20], *[-1] * 40]
    assert votes.tally.sum() == 180


def test_lists_of_one_label_are_labels(tmp_path, pets):
    doccano(tmp_path / "users", NAMES[pets.votes[:60]])
    data = split_labels(read_table(tmp_path / "users/ann.jsonl", Hints("label"), []), "label", [])
    assert data.labels.tolist() == pets.votes[:60, 0].tolist()


@pytest.mark.parametrize(
    ("cell", "message"),
    [('{"pet": "cat", "note": "ok"}', "fields 'pet', 'note'"), (["cat", "dog"], "several labels")],
)
def test_a_structured_cell_is_never_a_class(cell, message):
    with pytest.raises(ValueError, match=message):
        index_labels(pd.Series(["cat", cell, "dog"]), [])


def test_a_named_abstention_shows_that_the_cells_are_votes(pets):
    silent = np.random.default_rng(0).random(pets.votes.shape) < 0.3
    votes = interpret_votes(pd.DataFrame(np.where(silent, 99, pets.votes)), "auto", [], abstain=99)
    assert votes.tally.sum() == (~silent).sum()


def test_votes_without_a_column_of_labels_say_so():
    table = pd.DataFrame({"item": [1, 1, 2], "annotator": list("aba"), "lead_time": [3, 4, 5]})
    with pytest.raises(ValueError, match="No column seems to hold the votes"):
        diagnose_votes(table)


def test_files_that_spell_their_ids_differently_share_their_items(tmp_path):
    (tmp_path / "ann.csv").write_text("id,label\n1,cat\n2,dog\nx,dog\n")
    (tmp_path / "bo.csv").write_text("ID,Label\n2.0,dog\n1.0,dog\n")
    assert pool(read(tmp_path).tally, 2).toarray().tolist() == [[1, 1], [0, 2], [0, 1]]
