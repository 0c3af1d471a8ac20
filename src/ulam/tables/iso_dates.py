"""A shortcut for ISO dates that all have one shape and one zone, as machines write them."""

import re
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulam.tables.time_scale import Dates

ISO_DATE = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(?P<zone>Z|[-+]\d\d:[0-5]\d)?)?"
)
LONGEST_ISO_DATE = len("2024-01-31T13:30:00.000000+01:00")


def iso_dates(cells: NDArray[np.bytes_]) -> Dates:
    """In UTC, and NaT for an empty cell. Any other cell raises ValueError."""
    if (is_empty := cells == b"").any() and not is_empty.all():
        dates = np.full(len(cells), "NaT", "M8[us]")
        dates[~is_empty] = iso_dates(cells[~is_empty])
        return dates
    if not (first := ISO_DATE.fullmatch(cells[0].decode())):
        raise ValueError("the dates are not in ISO 8601")
    length = len(first.string) - len(first["zone"] or "")
    codes = np.ascontiguousarray(cells).view(np.uint8).reshape(len(cells), -1).T.copy()
    for at, code in enumerate(codes):
        is_digit = at < length and first.string[at].isdigit()
        if (code - ord("0") > 9 if is_digit else code != code[0]).any():  # Bytes wrap round.
            raise ValueError("the dates differ in shape")
    offset = datetime.fromisoformat(first.string).utcoffset() or timedelta()
    return _moments(codes[:length] - ord("0")) - np.timedelta64(offset)


def _moments(digits: NDArray[Any]) -> Dates:
    """From a row for each character. NumPy's own cast can crash on a date such as 30 February."""

    def field(start: int, stop: int) -> Any:
        number = np.zeros(digits.shape[1], np.int32)
        for at in range(start, stop):
            number = 10 * number + (digits[at] if at < len(digits) else 0)
        return number

    month, day, hour, minute, second = (field(at, at + 2) for at in range(5, 20, 3))
    months = (12 * (field(0, 4) - 1970) + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1)
    is_real = (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
    if not (is_real & (hour < 24) & (minute < 60) & (second < 60)).all():
        raise ValueError("there is no such date")
    return (
        days + ((hour * 60 + minute) * 60 + second).astype("m8[s]") + field(20, 26).astype("m8[us]")
    )
