import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from scipy import sparse

from labelnoise.core.arrays import (
    as_array,
    as_floats,
    as_frame,
    as_series,
    as_tensor,
    is_reordered,
    standardized,
)

LONG_ID = 1234567890123456789
COLUMNS = {"id": [LONG_ID, None], "class": ["b", "a"], "x": [0.5, None]}


@pytest.mark.parametrize("make", [pl.DataFrame, pl.LazyFrame, pa.table])
def test_a_foreign_frame_keeps_its_names_its_gaps_and_its_long_ids(make):
    frame = as_frame(make(COLUMNS), "table")
    assert frame.columns.tolist() == list(COLUMNS)
    assert int(frame["id"][0]) == LONG_ID
    assert frame["class"].tolist() == ["b", "a"]
    assert frame.isna().sum().tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    "values",
    [
        pl.Series([1, None]),
        pl.Series([True, None]),
        pa.array([1, None]),
        pd.Series([1, None], dtype="Int8"),
        pd.Series([True, None], dtype="boolean"),
        pd.Series([1, None], dtype="double[pyarrow]"),
        pd.Series([1, None], dtype="category"),
        pd.array([1, None]),
        np.ma.array([1, 7], mask=[False, True]),
    ],
)
def test_a_missing_number_is_nan(values):
    np.testing.assert_array_equal(as_floats(values, "x"), [1, np.nan])


def test_a_sparse_tensor_stays_sparse_until_an_array_is_asked_for():
    tensor = torch.eye(3, dtype=torch.bfloat16).to_sparse().requires_grad_()
    assert sparse.issparse(standardized(tensor))
    np.testing.assert_array_equal(as_frame(tensor, "x"), np.eye(3))
    assert as_tensor(tensor, "x").requires_grad


def test_rows_may_be_tensors_or_cells():
    rows = [[0.5, 0.25], [1.0, 0.0]]
    tensors = list(torch.tensor(rows, dtype=torch.float8_e4m3fn).requires_grad_())
    for values in (tensors, pl.Series(rows), pd.Series(rows)):
        assert as_array(values).tolist() == rows


def test_a_series_keeps_text_names_and_its_index():
    assert as_series(["1", 2], "y").tolist() == ["1", 2]
    assert as_series(pl.DataFrame({"y": ["a"]}), "y").name == "y"
    assert as_series(pd.DataFrame({"y": [3]}, index=[7]), "y").to_dict() == {7: 3}
    assert as_series(torch.tensor([[1], [2]]), "y").tolist() == [1, 2]
    with pytest.raises(ValueError, match=r"y has shape \(2, 2\)"):
        as_series(np.eye(2), "y")


@pytest.mark.parametrize("values", [torch.empty(2, device="meta"), [1j], ["a"], [{}]])
def test_what_holds_no_real_numbers_is_refused(values):
    with pytest.raises(ValueError, match=r"meta device|x must hold real numbers"):
        as_floats(values, "x")


def test_only_the_same_index_in_another_order_is_reordered():
    series = pd.Series([1, 2, 3])
    assert is_reordered(series, series[::-1])
    assert not is_reordered(series, series)
    assert not is_reordered(series, series.set_axis([7, 8, 9]))


def test_a_list_loads_no_other_library():
    program = (
        "import sys; from labelnoise.core.arrays import as_array; as_array([1]);"
        "sys.exit(bool({'torch', 'polars', 'pandas', 'narwhals'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
