"""A random table, written in each format, reads back with the same labels and IDs."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from labelnoise.diagnosis.rows import with_identifiers
from labelnoise.tables.columns import split_labels
from labelnoise.tables.files import Hints, read_table

NAMES = st.one_of(
    st.text("0019", min_size=1, max_size=20),
    st.text("0019.,e+-", min_size=1, max_size=5),
    st.sampled_from(["NA", "null", "None", "TRUE", "-", "all", "5%", "1/2", "2024-01-02", "(3)"]),
    st.text("ab01 ,;|\"'#é猫к", min_size=1, max_size=6).map(lambda text: " ".join(text.split())),
).filter(bool)

WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "german.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False),
    "tsv": lambda frame, path: frame.to_csv(path, sep="\t", encoding="utf-16", index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "json": lambda frame, path: frame.to_json(path, orient="records"),
    "columns.json": lambda frame, path: path.write_text(json.dumps(frame.to_dict("list"))),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "npz": lambda frame, path: np.savez(path, **frame.to_dict("list")),
    "npy": lambda frame, path: np.save(
        path, frame.to_records(index=False, column_dtypes={"id": "U30", "label": "U30"})
    ),
}


@pytest.mark.parametrize("kind", WRITERS)
@settings(max_examples=4, deadline=None, derandomize=True)
@given(
    st.lists(NAMES, min_size=6, max_size=6), st.lists(NAMES, min_size=2, max_size=3, unique=True)
)
@example(["1.1", "1.10", "2.0", "2", "007", "1e3"], ["1.1", "1.10", "1.0"])
@example([str(10**18 + i) for i in range(5)] + ["all"], ["NA", "na", "all"])
def test_labels_and_ids_read_back_as_typed(tmp_path_factory, kind, ids, classes):
    frame = pd.DataFrame({"id": ids, "x": np.arange(6) + 0.25, "label": (classes * 3)[:6]})
    path = tmp_path_factory.mktemp("table") / f"table.{kind}"
    WRITERS[kind](frame, path)
    data = split_labels(read_table(path, Hints("label"), []), "label", [], keep="label")
    assert [data.classes[k] for k in data.labels] == frame["label"].tolist()
    assert list(map(str, with_identifiers(data.identifiers)["id"])) == ids
    assert data.table["x"].tolist() == frame["x"].tolist()


@pytest.mark.parametrize("kind", ["csv", "parquet", "json", "columns.json", "jsonl"])
def test_long_whole_numbers_survive_a_gap(tmp_path, kind):
    ids = [2**62 + 1, None, 2**62 + 3, 2**62 + 4]
    frame = pd.DataFrame({"id": pd.Series(ids, dtype=object), "label": list("abab")})
    WRITERS[kind](frame, tmp_path / f"table.{kind}")
    found = read_table(tmp_path / f"table.{kind}", Hints("label"), [])["id"].dropna()
    assert list(map(str, found)) == [str(each) for each in ids if each]
