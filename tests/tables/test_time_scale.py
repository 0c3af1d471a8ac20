import json
from dataclasses import asdict
from datetime import date, time, timedelta

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from ulam.errors import InputError
from ulam.tables import TimeScale, complete_rows, read_table

DAYS = TimeScale("days", "2024-01-30", "dmy")


def test_rows_say_how_each_array_counts_time(tmp_path):
    (path := tmp_path / "t.csv").write_text("a,b,clock,y\n31/01/2024,2024-01-30,1:30,5\n")
    table = read_table(path)
    rows = complete_rows([table.column(name) for name in table.names])
    assert rows.time_scales == (DAYS, DAYS, TimeScale(), None)
    assert TimeScale(**json.loads(json.dumps(asdict(DAYS)))) == DAYS


@pytest.mark.parametrize(
    ("values", "numbers"),
    [
        ("2024-02-01", 2),
        (["01/02/2024", None, "2024-01-29 12:00"], [2, np.nan, -0.5]),
        (date(2024, 2, 1), 2),
        (np.datetime64("2024-02"), 2),
        (np.array([["2024-02-01"]], "M8[ns]"), [[2]]),
        (pd.Timestamp("2024-02-01 06:00+06:00"), 2),
        (pd.date_range("2024-02-01", periods=2), [2, 3]),
        (pd.Series(["1 Feb 2024", None]), [2, np.nan]),
        ([1.5, 2], [1.5, 2]),
    ],
)
def test_new_dates_keep_the_origin_and_unit(values, numbers):
    assert_array_equal(DAYS.to_numbers(values), np.array(numbers, float), strict=True)


@pytest.mark.parametrize("value", ["1:30", time(1, 30), timedelta(minutes=90)])
def test_new_times_are_not_dates(value):
    assert TimeScale().to_numbers(value) == 5400
    with pytest.raises(InputError, match="takes dates"):
        DAYS.to_numbers(value)


def test_numbers_turn_back_into_dates():
    assert_array_equal(DAYS.to_dates([2.5, np.nan]), np.array(["2024-02-01T12", "NaT"], "M8[us]"))
    assert TimeScale().to_dates(90) == np.timedelta64(90, "s")
