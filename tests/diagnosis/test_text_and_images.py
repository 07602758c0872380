"""`diagnose table` on free text, sparse matrices and folders of images."""

import base64
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

from labelnoise import diagnose_table
from labelnoise.methods.tabular.text import is_free_text


@pytest.fixture(scope="module")
def tiny_sentence_model(tickets, tmp_path_factory):
    """A folder with a very small, untrained BERT that knows the tickets' words."""
    transformers = pytest.importorskip("transformers")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *sorted({*" ".join(tickets.frame.text).split()})]
    folder = tmp_path_factory.mktemp("sentences")
    (folder / "vocab.txt").write_text("\n".join(words))
    config = transformers.BertConfig(
        vocab_size=len(words) + 1,
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=8,
    )
    transformers.set_seed(0)
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(
    ("name", "cell", "expected"),
    [
        ("note", "the parcel {} never came", True),
        ("note", "荷物{}が届きません", True),
        ("note", "Ann Lee{}", False),
        ("note", "2024-01-01 10:00:{} +01:00", False),
        ("note", "images/of/cats/{}.jpg", False),
        ("ticket id", "the parcel {} never came", False),
        ("note", "one of few categories", False),
    ],
)
def test_free_text_is_told_from_names_dates_and_categories(name, cell, expected):
    assert is_free_text(pd.Series([cell.format(i) for i in range(60)], name=name)) == expected


def test_a_column_of_text_is_diagnosed_and_the_report_shows_it(cli, tickets, tmp_path):
    frame = tickets.frame.assign(text="<u>" + tickets.frame["text"] + "\nbye")
    frame.to_csv(tmp_path / "t.csv", index=False)
    options = ("--label", "label", "--out", tmp_path / "out", "--sample", 20, "--json")
    found = cli("diagnose", "table", tmp_path / "t.csv", *options).json
    assert found["noise_rate"]["estimate"] == pytest.approx(tickets.rate, abs=0.05)
    labels = pd.read_csv(tmp_path / "out/labels.csv")
    assert np.mean(labels["best"] == tickets.clean) > 0.95
    assert (labels["line"] == 2 * labels["row"]).all()
    assert pd.read_csv(tmp_path / "out/to_check.csv")["text"].isin(frame["text"]).all()
    first = found["suspects"]["first"][0]
    assert first["text"] == frame["text"][int(first["row"]) - 1]
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert first["text"].replace("<u>", "&lt;u&gt;") in page


def test_short_texts_can_be_named(tickets):
    frame = tickets.frame.assign(
        text=[f"{t.split()[0]} {i}" for i, t in enumerate(tickets.frame.text)]
    )
    with pytest.raises(ValueError, match="--text"):
        diagnose_table(frame, "label")
    with pytest.raises(ValueError, match="no column holds free text"):
        diagnose_table(frame, "label", encoder="any")
    assert np.mean(diagnose_table(frame, "label", text="text").labels.best == tickets.clean) > 0.95


def test_a_sentence_model_encodes_once(tickets, tiny_sentence_model, monkeypatch):
    found = diagnose_table(tickets.frame, "label", encoder=tiny_sentence_model)
    assert np.mean(found.labels["best"] == tickets.clean) > 1 - tickets.rate / 2
    monkeypatch.setattr("labelnoise.diagnosis.inputs.sentences._encode", None)
    assert found.labels.equals(
        diagnose_table(tickets.frame, "label", encoder=tiny_sentence_model).labels
    )


@pytest.mark.usefixtures("undrawn")
def test_a_sparse_matrix_of_a_million_columns(cli, tickets):
    sparse.save_npz("x.npz", HashingVectorizer().transform(tickets.frame["text"]))
    tickets.frame[["id", "label"]].mask(tickets.frame["id"] == 500).to_csv("y.csv")
    assert "--labels" in cli("diagnose", "table", "x.npz", "--label", "label").err
    assert cli("diagnose", "table", "x.npz", "--labels", "y.csv", "--label", "label").status == 0
    assert np.mean(pd.read_csv("diagnosis/labels.csv")["best"] == tickets.clean[1:]) > 0.95


def test_a_narrow_sparse_matrix_gives_its_arrays_result(pets):
    x, y = pets.x[:100].clip(min=0), pets.labels[:100]
    assert diagnose_table(sparse.csc_matrix(x), y).labels.equals(diagnose_table(x, y).labels)


@pytest.mark.usefixtures("undrawn")
def test_misfiled_images_lead_the_suspects_with_their_pictures(cli, tiny_encoder):
    rng = np.random.default_rng(0)
    for i in range(120):
        pixels = rng.integers(40, size=(12, 12, 3)) + 200 * np.eye(3, dtype=int)[i % 2]
        path = Path("photos", ["red", "green"][(i + (i < 12)) % 2], f"{i}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(path)
    found = cli("diagnose", "table", "photos", "--encoder", tiny_encoder, "--json").json
    assert (found["rows"], found["classes"]) == (120, ["green", "red"])
    first = found["suspects"]["first"][:12]
    assert sorted(int(Path(each["name"]).stem) for each in first) == list(range(12))
    for each in first:
        picture = np.asarray(Image.open(io.BytesIO(base64.b64decode(each["picture"]))))
        assert ["red", "green"][picture.mean(axis=(0, 1)).argmax()] == each["suggested"]
    assert "Name no column" in cli("diagnose", "table", "photos", "--label", "y").err
