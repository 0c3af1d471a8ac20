import subprocess
import sys
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from ulam.errors import InputError
from ulam.tables import as_column, as_table, complete_rows, is_table

NAN = np.nan


@pytest.mark.parametrize(
    ("data", "values"),
    [
        ([1, None, Decimal("2.5")], [1, NAN, 2.5]),
        (range(2), [0, 1]),
        ([], []),
        (np.float32([0.5, 2]), [0.5, 2]),
        ([True, False], [1, 0]),
        (np.ma.array([1, 2], mask=[0, 1]), [1, NAN]),
        (pd.Series([1.0, NAN]), [1, NAN]),
        (pd.Series([1, None], dtype="Int64"), [1, NAN]),
        (pd.Series([True, None], dtype="boolean"), [1, NAN]),
        (pd.Series([3, None], dtype="category"), [3, NAN]),
        (np.array(["2024-03", "NaT", "2024-02"], dtype="M8[M]"), [29, NAN, 0]),
        (np.array([1, 3], dtype="M8[ns]") + np.timedelta64(20000, "D"), [0, 2e-9]),
        ([date(2024, 1, 3), None, date(2024, 1, 1)], [2, NAN, 0]),
        (pd.Series(pd.to_datetime(["2024-01-01 00:00Z", None, "2024-01-01 00:01Z"])), [0, NAN, 60]),
        (pd.Series(pd.to_timedelta(["1min", None])), [60, NAN]),
    ],
)
def test_array_likes(data, values):
    column = as_column("x", data)
    assert column.values.dtype == np.float64
    assert_array_equal(column.values, values)
    assert_array_equal(column.missing, np.isnan(values))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([1j], "complex"),
        ([1, "2"], "'2' at index 1"),
        (pd.Series(["a"]), "'a' at index 0"),
        ([[1], [2, 3]], "differ in length"),
        (3.0, "list or an array"),
        (np.array([1, 2]) + 2**60, "Subtract an origin"),
        ([2**70, 2**70 + 1], "Subtract an origin"),
        (pd.Series([2**60, 2**60 + 1, None], dtype="Int64"), "Subtract an origin"),
    ],
)
def test_refusals(data, message):
    with pytest.raises(InputError, match=message):
        as_column("x", data)


def test_rounded_integers_are_noted():
    assert "rounded" in as_column("x", [2**60 + 1, 2**61]).notes[0]


def test_a_column_is_a_copy():
    data = np.ones(2)
    column = as_column("x", data)
    data[0] = 5
    assert column.values.tolist() == [1, 1]


def test_rows_with_a_missing_entry_are_left_out():
    matrix = np.ma.masked_equal(np.asfortranarray([[1, 2], [3, 0], [5, 6], [7, 8]]), 0)
    rows = complete_rows([as_column("x", matrix), as_column("y", [None, NAN, 2, 3])])
    assert [array.tolist() for array in rows.arrays] == [[[5, 6], [7, 8]], [2, 3]]
    assert all(array.flags.c_contiguous for array in rows.arrays)
    assert (len(rows), rows.place(0)) == (2, "index 2")
    assert rows.notes == ("Left out 2 of 4 rows with a missing entry: index 0 and index 1.",)


@pytest.mark.parametrize("value", [NAN, np.inf])
def test_nan_policy(value):
    columns = [as_column("x", [1, value])]
    with pytest.raises(InputError, match=r"'x' is (NaN|inf) at index 1.*nan_policy"):
        complete_rows(columns)
    assert complete_rows(columns, "omit").arrays[0].tolist() == [1]


def test_lengths_must_agree():
    with pytest.raises(InputError, match="'x' has 2 rows, but 'y' has 1"):
        complete_rows([as_column("x", [1, 2]), as_column("y", [1])])


def test_dates_used_together_share_an_origin():
    table = as_table({"start": [date(2024, 1, 1)], "end": [date(2024, 1, 4)]})
    rows = complete_rows([table.column("start"), table.column("end")])
    assert [array.tolist() for array in rows.arrays] == [[0], [3]]
    assert rows.notes == ("'start' and 'end' are in days since 2024-01-01.",)


@pytest.mark.parametrize(
    "source",
    [
        {"x": [1, None], "g": ["b", "a"]},
        pd.DataFrame({"x": [1, NAN], "g": ["b", "a"]}).set_index("g"),
        np.ma.array([(1, "b"), (2, "a")], mask=[(0, 0), (1, 0)], dtype=[("x", int), ("g", "U1")]),
    ],
)
def test_sources(source):
    assert is_table(source)
    table = as_table(source)
    assert (table.names, len(table)) == (("x", "g"), 2)
    assert table.column("x").missing.tolist() == [False, True]
    assert table.labels("g").categories == ("b", "a")


def test_a_plain_array_is_not_a_table():
    with pytest.raises(InputError, match="not ndarray"):
        as_table(np.ones((2, 2)))


@pytest.mark.parametrize(
    "labels",
    [["b", None, "a", "b"], [7, NAN, 3, 7], pd.Series(["b", None, "a", "b"], dtype="string")],
)
def test_labels(labels):
    assert_array_equal(as_table({"g": labels}).labels("g").values, [0, NAN, 1, 0])


def test_finding_names():
    table = as_table(dict.fromkeys(["t (s)", "T/K", "µ", "v", "v [m/s]", "a (1)", "a (2)"], (1,)))
    found = [table.find(name) for name in ("t", "T", "μ", "v", "V")]
    assert found == ["t (s)", "T/K", "µ", "v", None]
    assert table.column("V").name == "v"
    with pytest.raises(InputError, match=r"'a \(1\)' or 'a \(2\)'"):
        table.find("a")
    with pytest.raises(InputError, match="Did you mean 'speed'"):
        as_table({"speed": [1]}).column("sped")


def test_arrays_need_no_readers():
    script = (
        "import sys; from ulam.tables import as_table, complete_rows;"
        "complete_rows([as_table({'x': [1, None]}).column('x')]);"
        "assert not {'pandas', 'python_calamine', 'charset_normalizer'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_small_file_needs_no_pandas(tmp_path):
    (path := tmp_path / "data.csv").write_text("g,x\na,1\nb,2\n")
    script = (
        "import sys; from ulam.tables import read_table;"
        "table = read_table(sys.argv[1]); table.labels('g'); table.column('x');"
        "assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)
