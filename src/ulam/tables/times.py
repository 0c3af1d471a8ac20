"""Dates and clock times from the text of a column."""

import math
import re
from datetime import time
from typing import Any

import numpy as np

from ulam.errors import InputError
from ulam.tables.cells import CLOCK, DATE, YEAR_LAST, Cells, is_missing, option
from ulam.tables.columns import Column, Places, as_column, date_column
from ulam.tables.time_scale import TimeScale

HALF_A_DAY = 12 * 3600
LAST_TWO_DIGIT_YEAR = 68  # POSIX: 68 is 2068, and 69 is 1969


def time_column(name: str, cells: Cells, place: Places, order: str | None) -> Column | None:
    """The dates or clock times in stripped cells, if the first entry is one."""
    first = next((cell for cell in cells if not is_missing(cell)), "")
    if DATE.fullmatch(first):
        return _calendar_column(name, cells, place, order)
    return _clock_column(name, cells, place) if CLOCK.fullmatch(first) else None


def new_times(name: str, values: Any, order: str | None) -> Column:
    """One date, time or number or an array of them, in any form, as a column."""
    entries = np.ravel(np.asarray(values))
    if entries.dtype.kind not in "OUT" or not any(isinstance(e, str | time) for e in entries):
        return as_column(name, values if np.ndim(values) else entries)
    cells = np.array([str(entry).strip() for entry in entries], np.dtypes.StringDType())
    if (column := time_column(name, cells, Places(), order)) is None:
        raise InputError(
            f"{name!r} holds {cells[0]!r}. Write a date as 2024-01-31, a time as 13:30."
        )
    return column


def _calendar_column(name: str, cells: Cells, place: Places, order: str | None) -> Column:
    """Dates, with or without a time of day. Those that give a zone are converted to UTC."""
    import pandas as pd

    texts = ["" if is_missing(cell) else cell for cell in cells.tolist()]
    order = order or _evident_order(name, texts, place)
    # What is not a date is blanked: pandas would make one out of "3" or "now".
    standard = pd.Series([_year_first(t, order) if DATE.fullmatch(t) else "" for t in texts])
    dates = pd.to_datetime(standard, format="ISO8601", utc=True, errors="coerce")
    if dates[standard != ""].isna().any():
        dates = pd.to_datetime(standard, format="mixed", utc=True, errors="coerce")
    moments = dates.dt.tz_localize(None).to_numpy()
    for row in np.flatnonzero(np.isnat(moments)).tolist():
        if texts[row]:
            raise _unreadable(name, texts[row], place(row), "date")
    return date_column(name, moments, place, order)


def _clock_column(name: str, cells: Cells, place: Places) -> Column:
    """Times of day or durations, in seconds."""
    values = np.full(len(cells), math.nan)
    for row, cell in enumerate(cells.tolist()):
        if match := CLOCK.fullmatch(cell):
            values[row] = _seconds(match)
        elif not is_missing(cell):
            raise _unreadable(name, cell, place(row), "time")
    known = np.flatnonzero(~np.isnan(values))
    note = (
        f"{name!r} is in seconds since 0:00:00, so {cells[known[0]]!r} is {values[known[0]]:.10g}."
    )
    if (falls := known[1:][np.diff(values[known]) < -HALF_A_DAY]).size:
        note += f" It falls back at {place(falls[0])}; if midnight passed there, add the dates."
    return Column(name, values, np.isnan(values), place, (note,), time_scale=TimeScale())


def _evident_order(name: str, texts: list[str], place: Places) -> str | None:
    """Whether the day or the month comes first, judged by a day that cannot be a month."""
    doubtful = None
    for row, text in enumerate(texts):
        if match := YEAR_LAST.match(text):
            first, second = int(match[1]), int(match[3])
            if max(first, second) > 12 or match[2] == ".":  # nobody writes month.day.year
                return "mdy" if second > 12 else "dmy"
            if doubtful is None and first != second:
                doubtful = row
    if doubtful is not None:
        raise InputError(
            f"The date {texts[doubtful]!r} ({name!r}, {place(doubtful)}) could start with the day "
            f"or the month. Pass {option('dates', 'dmy')} or {option('dates', 'mdy')}."
        )
    return None


def _year_first(text: str, order: str | None) -> str:
    if not (match := YEAR_LAST.match(text)):
        return text
    day, month = (match[1], match[3]) if order == "dmy" else (match[3], match[1])
    year = int(match[4])
    if year < 100:
        year += 2000 if year <= LAST_TWO_DIGIT_YEAR else 1900
    # Left as it is, pandas would swap an impossible month with the day.
    return f"{year}-{month:0>2}-{day:0>2}{text[match.end() :]}" if int(month) <= 12 else ""


def _seconds(match: re.Match[str]) -> float:
    hours, minutes, seconds, fraction, half = match.groups(default="")
    if fraction and not seconds:  # a stopwatch's 1:23.4
        hours, minutes, seconds = "0", hours, minutes
    hour = int(hours) % 12 + 12 * (half.upper() == "P") if half else int(hours)
    return float(f"{3600 * hour + 60 * int(minutes) + int(seconds or 0)}.{fraction[1:]}")


def _unreadable(name: str, cell: str, place: str, kind: str) -> InputError:
    return InputError(
        f"{name!r} holds {cell!r} at {place}, which is not a {kind} like the others. "
        "Correct it, or empty the cell to leave the row out."
    )
