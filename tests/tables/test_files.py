"""A file as people save it gives the tidy file's result, or a message that names the doubt."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from labelnoise.diagnosis.inputs.matrix import interpret_matrix
from labelnoise.diagnosis.inputs.probabilities import interpret_predictions
from labelnoise.tables import files as tables
from labelnoise.tables import limits
from labelnoise.tables.cells import parse_numbers
from labelnoise.tables.columns import split_labels
from labelnoise.tables.delimited import parse_delimited
from labelnoise.tables.files import Hints, read_table

T = np.array([[0.9, 0.1], [0.3, 0.7]])
NAMED, NUMBERED = ["dog", "cat"], ["0", "1"]


def saved(tmp_path, text):
    path = tmp_path / "file.txt"
    path.write_text(text, encoding="utf-8")
    return path


def matrix(path, **hints):
    return interpret_matrix(read_table(path, Hints(square=True, **hints), []), [])


@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("0.9,0.1\n0.3,0.7", NUMBERED),
        ("0,9;0,1\r\n0,3;0,7\r\n", NUMBERED),
        ('"0,9","0,1"\n"0,3","0,7"\n', NUMBERED),
        ("# T\n9.0e-01  1.0e-01\n3.0e-01  7.0e-01\n", NUMBERED),
        ("90%\t10%\n30 %\t70 %\n", NUMBERED),
        ("9/10, 1/10\n3/10, 7/10\n", NUMBERED),
        ("0,1\n0.9,0.1\n0.3,0.7\n", NUMBERED),
        ("0,1\n9,1\n3,7\n", NUMBERED),
        (",0,1\n0,0.9,0.1\n1,0.3,0.7\n", NUMBERED),
        ("0,0.9,0.1\n1,0.3,0.7\n", NUMBERED),
        ("truth,1,0\n0,10,90\n1,70,30\n", NUMBERED),
        ("truth,0,1,All\n0,9,1,10\n1,3,7,10\nAll,12,8,20\n", NUMBERED),
        ("dog,cat\n0.9,0.1\n0.3,0.7\n", NAMED),
        ("dog,0.9,0.1\ncat,0.3,0.7\n", NAMED),
        (",cat,dog\ndog,0.1,0.9\ncat,0.7,0.3\n", NAMED),
        ("clean, CAT , Dog\ndog ,0.1,0.9\n cat,0.7,0.3\n", NAMED),
        ('"dog" "cat"\n"dog" 0.9 0.1\n"cat" 0.3 0.7\n', NAMED),
        (",given cat,given dog\ntrue dog,1,9\ntrue cat,7,3\n", NAMED),
        (",name,dog,cat\n0,dog,0.9,0.1\n1,cat,0.3,0.7\n", NAMED),
        ("sep=;\nAudit, May;;\n;;\n;dog;cat\ndog;90,0;10,0\n\ncat;30,0;70,0\nBy hand;;\n", NAMED),
        (',dog,cat,Total\ndog,"9,000","1,000","10,000"\ncat,30,70,100\n', NAMED),
        ("[[0.9, 0.1], [0.3, 0.7]]", NUMBERED),
        ('{"classes": ["dog", "cat"], "transition": [["9/10", "1/10"], [0.3, 0.7]]}', NAMED),
        ('{"dog": {"cat": 0.1, "dog": 0.9}, "cat": {"dog": 0.3, "cat": 0.7}}', NAMED),
        ('{"dog": [0.9, 0.1], "cat": [0.3, 0.7]}', NAMED),
    ],
)
def test_matrices(tmp_path, text, classes):
    found = matrix(saved(tmp_path, text))
    assert found.classes == classes
    assert np.allclose(found.T, T)


@pytest.mark.parametrize("text", ["0,1\n1,0\n", "0,1,0\n1,0,0\n0,0,1\n", "0,1,2\n1,5,1\n2,1,9\n"])
def test_a_first_row_or_column_that_counts_up_is_data_if_the_matrix_is_square(tmp_path, text):
    assert len(matrix(saved(tmp_path, text)).classes) == text.count("\n")


FRAME = pd.DataFrame(
    {
        "label": ["café", "tea", "tea"] * 10,
        "p_café": [0.75, 0.125, 0.5] * 10,
        "p_tea": [0.25, 0.875, 0.5] * 10,
    }
)


def with_titles(path):
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"About this file": []}).to_excel(book, sheet_name="About", index=False)
        pd.DataFrame({"Drinks, 2026": []}).to_excel(book, sheet_name="Data", index=False)
        FRAME.to_excel(book, sheet_name="Data", startrow=3, startcol=1, index=False)


WRITERS = {
    "index.csv": lambda path: FRAME.to_csv(path),
    "german.csv": lambda path: FRAME.to_csv(
        path, sep=";", decimal=",", encoding="cp1252", index=False
    ),
    "bom.csv": lambda path: FRAME.to_csv(
        path, encoding="utf-8-sig", index=False, lineterminator="\r\n\r\n"
    ),
    "unicode.txt": lambda path: FRAME.to_csv(path, sep="\t", encoding="utf-16", index=False),
    "joined.csv": lambda path: [
        part.to_csv(path, mode="a", index=False) for part in (FRAME[:9], FRAME[9:])
    ],
    "titles.xlsx": with_titles,
    "plain.parquet": lambda path: FRAME.to_parquet(path),
    "lists.parquet": lambda path: (
        FRAME[["label"]].assign(p=FRAME.iloc[:, 1:].to_numpy().tolist()).to_parquet(path)
    ),
    "records.json": lambda path: FRAME.to_json(path, orient="records"),
    "columns.json": lambda path: FRAME.to_json(path),
    "index.json": lambda path: FRAME.to_json(path, orient="index"),
    "split.json": lambda path: FRAME.to_json(path, orient="split"),
    "lines.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "rows.json": lambda path: path.write_text(
        json.dumps([list(FRAME), *FRAME.to_numpy().tolist()])
    ),
    "arrays.npz": lambda path: np.savez(
        path, label=FRAME.label.to_numpy(str), p=FRAME.iloc[:, 1:].to_numpy()
    ),
    "fields.npy": lambda path: np.save(
        path, FRAME.to_records(index=False, column_dtypes={"label": "U4"})
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_predictions(tmp_path, name):
    WRITERS[name](tmp_path / name)
    found = interpret_predictions(
        split_labels(read_table(tmp_path / name, Hints("label"), []), "label", []), []
    )
    assert [found.classes[k] for k in found.labels] == FRAME.label.tolist()
    assert np.array_equal(found.probabilities, FRAME.iloc[:, 1:])


def test_a_file_without_a_header_loses_no_row_and_takes_a_column_number(tmp_path):
    path = saved(tmp_path, FRAME.to_csv(header=False, index=False))
    assert len(split_labels(read_table(path, Hints("0"), []), "0", []).labels) == 30
    with pytest.raises(ValueError, match="no header"):
        split_labels(read_table(path, Hints("label"), []), "label", [])


@pytest.mark.parametrize(
    "text",
    [
        "cat,cat,cat\ndog,dog,cat\ncat,dog,dog\n",
        "a1,cat,,\na2,cat,dog,cat\na3,dog,dog,dog\n",
        "0,1\n1,1\n0,0\n",
    ],
)
def test_votes_without_a_header_lose_no_row(tmp_path, text):
    assert len(read_table(saved(tmp_path, text), Hints(), [])) == 3


def test_a_missing_label_is_named_by_row_and_line_and_names_stay_text(tmp_path):
    text = "A title\n\nid,x,label\n" + "007,1.5,1.10\n008,2.5,1.1\n" * 10 + "\n009,3.5,\n"
    notes = []
    data = split_labels(read_table(saved(tmp_path, text), Hints("label"), notes), "label", notes)
    assert data.classes == ["1.1", "1.10"]
    assert data.identifiers.iloc[0, 0] == "007"
    assert notes == [
        "Skipped above the table: 'A title'.",
        "Left out because the label is missing: row 21 (line 25).",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"a,b\n", "no rows"),
        (b"a\tb\n1,200\t3\n4\t5\n", "'1,200' may set off decimals or thousands"),
        (b"a,b\n1,2\n3,4,5\n6,7\n", "line 3 has more cells"),
        (b"a,b\n" + b"1,2\n" * 300 + b"3,4,5\n", "line 302 has more cells"),
        (b'a,b\n1,2\n"3,4\n', "quote"),
        (b"\x89PNG\r\n\0\0\0", "not text"),
        (b"\xd0\xcf\x11\xe0", "old or encrypted Excel"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b'{"p": [[1, 0], [1]], "y": [0, 1]}', "row 2 of 'p' has 1 entries"),
    ],
)
def test_unreadable_files_are_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_table(tmp_path / "file", Hints(), [])


def test_the_decimal_mark_and_the_sheet_can_be_given(tmp_path):
    path = saved(tmp_path, "1.800;200\n30;70\n")
    assert np.allclose(matrix(path, decimal=",").T, T)
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        pd.DataFrame(np.eye(2)).to_excel(book, sheet_name="Before")
        pd.DataFrame(T).to_excel(book, sheet_name="After")
    with pytest.raises(ValueError, match="'Before', 'After' with --sheet"):
        matrix(tmp_path / "two.xlsx")
    assert np.allclose(matrix(tmp_path / "two.xlsx", sheet="after").T, T)


def test_pickled_arrays_are_not_loaded(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}, {}]))
    with pytest.raises(ValueError, match="Python objects"):
        read_table(tmp_path / "objects.npy", Hints(), [])


@pytest.mark.parametrize(
    "name", ["index.csv", "titles.xlsx", "plain.parquet", "records.json", "fields.npy"]
)
def test_limits_on_rows_and_bytes(tmp_path, monkeypatch, name):
    WRITERS[name](tmp_path / name)
    monkeypatch.setattr(limits, "MAX_ROWS", 25)
    with pytest.raises(ValueError, match="rows, and the limit is 25"):
        read_table(tmp_path / name, Hints("label"), [])
    monkeypatch.setattr(tables, "MAX_FILE_BYTES", 100)
    with pytest.raises(ValueError, match="MiB"):
        read_table(tmp_path / name, Hints("label"), [])


@given(st.integers(-(10**11), 10**11), st.sampled_from([".,", ",.", ", ", ".'"]))
def test_a_number_reads_back_in_any_convention(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(".,", marks))
    assert parse_numbers(pd.Series([text]), marks[0])[0][0] == pytest.approx(cents / 100)


@given(st.text('01.,;\t\n" ab%-', max_size=40), st.booleans())
def test_any_text_is_read_or_refused_with_a_value_error(text, square):
    try:
        frame = parse_delimited(text, Hints(square=square), [])
    except ValueError:
        return
    assert len(frame) <= text.count("\n") + 1


def _names_in(tmp_path, names, saved_as, **hints):
    path = tmp_path / "names.csv"
    path.write_bytes("\n".join(["x,label", *(f"1,{n}" for n in names * 20)]).encode(saved_as))
    return list(read_table(path, Hints(label="label", **hints), [])["label"].unique())


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("names", ["élevé été déjà", "não sim ação", "hyvä pää", "µg °C", "5€ –"])
def test_western_names_read_however_many_accents_they_have(tmp_path, names, encoding):
    assert _names_in(tmp_path, names.split(), encoding) == names.split()


def test_unusual_utf8_is_still_utf8(tmp_path):
    assert _names_in(tmp_path, ["①", "②"], "utf-8") == ["①", "②"]


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("кот dog", "cp1251"),
        ("γάτα σκύλος", "cp1253"),
        ("猫 犬", "shift_jis"),
        ("良品 不良、傷", "shift_jis"),
        ("猫 狗", "gbk"),
        ("貓 狗", "big5"),
        ("고양이 개", "cp949"),
    ],
)
def test_another_alphabet_needs_its_encoding_named(tmp_path, names, encoding):
    with pytest.raises(ValueError, match="--encoding"):
        _names_in(tmp_path, names.split(), encoding)
    assert _names_in(tmp_path, names.split(), encoding, encoding=encoding) == names.split()
