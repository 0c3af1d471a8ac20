"""Dates and clock times from the text of a column."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import time
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.errors import InputError
from ulam.tables.cells import (
    CLOCK,
    COMPACT_DATE,
    DATE,
    YEAR_LAST,
    Cells,
    is_missing,
    option,
    quoted,
)
from ulam.tables.columns import Column, Places, as_column, date_column
from ulam.tables.iso_dates import LONGEST_ISO_DATE, iso_dates
from ulam.tables.time_scale import TimeScale

DAY = 24 * 3600
ZEROED = str.maketrans("123456789", "0" * 9)
LAST_TWO_DIGIT_YEAR = 68  # POSIX: 68 is 2068, and 69 is 1969


def time_column(name: str, cells: Cells, place: Places, order: str | None) -> Column | None:
    """The dates or clock times in stripped cells, if the first entry is one."""
    first = next((cell for cell in cells if not is_missing(cell)), "")
    if COMPACT_DATE.fullmatch(first) and re.search(r"(?<![a-z])dat(?:e|um)|yyyy", name.lower()):
        dashed = [f"{c[:4]}-{c[4:6]}-{c[6:]}" if COMPACT_DATE.fullmatch(c) else c for c in cells]
        return _calendar_column(name, np.array(dashed, cells.dtype), place, order)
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
    texts = cells.tolist()
    with suppress(ValueError):
        if max(map(len, texts)) <= LONGEST_ISO_DATE:
            return date_column(name, iso_dates(np.array(texts, bytes)), place, order)

    import pandas as pd

    # However long a column is, its cells come in few shapes, such as 0000-00-00.
    shapes = set("\0".join(texts).translate(ZEROED).split("\0")) - {""}
    if strange := {shape for shape in shapes if not DATE.fullmatch(shape)}:
        for row, text in enumerate(texts):  # pandas would make a date out of "3" or "now"
            if is_missing(text):
                texts[row] = ""
            elif text.translate(ZEROED) in strange:
                raise _unreadable(name, text, place(row), "date")
    standard = texts
    if any(map(YEAR_LAST.match, shapes)):
        days = [text.partition(" ")[0] for text in texts]
        distinct = list(dict.fromkeys(days))
        order = order or _evident_order(name, distinct, lambda day: place(days.index(day)))
        turned = {day: _year_first(day, order) for day in distinct}
        standard = [turned[day] + text[len(day) :] for day, text in zip(days, texts, strict=True)]
    dates = pd.to_datetime(standard, format="ISO8601", utc=True, errors="coerce", cache=False)
    if dates.isna().sum() > texts.count(""):
        dates = pd.to_datetime(standard, format="mixed", utc=True, errors="coerce")
    moments = dates.tz_localize(None).to_numpy()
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
    steps = np.diff(values[known])
    if _passes_midnight(steps) and values[known].max() < DAY:
        values[known[1:]] += DAY * np.cumsum(steps < 0)
        note += f" Midnight passes at {place(known[1:][steps < 0][0])}, and the count goes on."
    elif (falls := known[1:][steps < -DAY / 2]).size:
        note += f" It falls back at {place(falls[0])}; if midnight passed there, add the dates."
    return Column(name, values, np.isnan(values), place, (note,), time_scale=TimeScale())


def _passes_midnight(steps: Floats) -> bool:
    """Whether the clock falls, and only where a step like its others would cross midnight."""
    falls = steps[steps < 0]
    return bool(falls.size and (falls + DAY <= min(2 * steps.max(), DAY / 2)).all())


def _evident_order(name: str, days: list[str], place: Callable[[str], str]) -> str | None:
    """Whether the day or the month comes first, judged by a day that cannot be a month."""

    def doubt(day: str, other: str, order: str) -> InputError:
        return InputError(
            f"The date {day!r} ({name!r}, {place(day)}) could start with the day or the {other}. "
            f"Pass {option('dates', 'dmy')} or {option('dates', order)}."
        )

    matches = list(filter(None, map(YEAR_LAST.match, days)))
    if all(len(m[4]) == 2 and int(m[3]) <= 12 and 0 < int(m[4]) <= 31 for m in matches):
        firsts, lasts = ({int(match[at]) for match in matches} for at in (1, 4))
        if len(firsts) < len(lasts) and max(firsts) > 12:  # years change more slowly than days
            raise doubt(matches[0].string, "year", "ymd")
    for match in matches:
        first, second = int(match[1]), int(match[3])
        if max(first, second) > 12 or match[2] == ".":  # nobody writes month.day.year
            return "mdy" if second > 12 else "dmy"
    for match in matches:
        if int(match[1]) != int(match[3]):
            raise doubt(match.string, "month", "mdy")
    return None


def _year_first(text: str, order: str | None) -> str:
    if not (match := YEAR_LAST.match(text)):
        return text
    fields = dict(zip(order or "dmy", map(int, match.group(1, 3, 4)), strict=True))
    year, month, day = (fields[letter] for letter in "ymd")
    if year < 100:
        year += 2000 if year <= LAST_TWO_DIGIT_YEAR else 1900
    # Left as it is, pandas would swap an impossible month with the day.
    return f"{year}-{month:02}-{day:02}{text[match.end() :]}" if month <= 12 else "?"


def _seconds(match: re.Match[str]) -> float:
    hours, minutes, seconds, fraction, half = match.groups(default="")
    if fraction and not seconds:  # a stopwatch's 1:23.4
        hours, minutes, seconds = "0", hours, minutes
    hour = int(hours) % 12 + 12 * (half.upper() == "P") if half else int(hours)
    return float(f"{3600 * hour + 60 * int(minutes) + int(seconds or 0)}.{fraction[1:]}")


def _unreadable(name: str, cell: str, place: str, kind: str) -> InputError:
    return InputError(
        f"{name!r} holds {quoted(cell)} at {place}, which is not a {kind} like the others. "
        "Correct it, or empty the cell to leave the row out."
    )
