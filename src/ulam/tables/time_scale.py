"""How dates and times are counted, so that a model can use them as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.errors import InputError, listed

Dates: TypeAlias = NDArray[np.datetime64]

STEPS = {"days": np.timedelta64(1, "D"), "seconds": np.timedelta64(1, "s")}


@stored("time-scale")
@dataclass(frozen=True)
class TimeScale:
    """The unit and origin of a column of dates or times. Its fields are plain text."""

    unit: str = "seconds"
    """Either "days" or "seconds"."""
    origin: str | None = None
    """The date that counts as 0, in ISO 8601 and UTC. None for clock times and durations."""
    order: str | None = None
    """How the source wrote a date such as 01/02/2024, if it is known: "dmy", "mdy" or "ymd"."""

    @classmethod
    def spanning(cls, columns: Sequence[Dates], order: str | None = None) -> "TimeScale":
        """From the earliest of the dates, in days if all are whole, else in seconds."""
        known = np.concatenate([dates[~np.isnat(dates)] for dates in columns])
        unit = "days" if (known == known.astype("M8[D]")).all() else "seconds"
        # Adding zero days turns months and years, which have no fixed length, into days.
        origin = (known.min() if known.size else np.datetime64(0, "D")) + np.timedelta64(0, "D")
        return cls(unit, str(np.datetime_as_string(origin, unit="auto")), order)

    def __str__(self) -> str:
        return f"{self.unit} since {self.origin}" if self.origin else self.unit

    def note(self, names: Sequence[str]) -> str:
        return f"{listed(map(repr, names))} {'is' if len(names) == 1 else 'are'} in {self}."

    def count(self, dates: Dates) -> Floats:
        return np.asarray((dates - np.datetime64(self.origin)) / STEPS[self.unit])

    def to_numbers(self, values: Any, name: str = "dates") -> Floats:
        """Count text, or Python's, NumPy's or pandas' dates or times, keeping their shape.

        A missing entry gives NaN. Numbers are taken to be on this scale already.
        """
        from ulam.tables.times import new_times  # which builds on this module

        column = new_times(name, values, self.order)
        if column.time_scale and (column.dates is None) != (self.origin is None):
            kind = "dates" if self.origin else "clock times or durations"
            raise InputError(f"{name!r} takes {kind} like those in the data, or {self}.")
        counts = column.values if column.dates is None else self.count(column.dates)
        return counts.reshape(np.shape(values))

    def to_dates(self, numbers: ArrayLike) -> NDArray[Any]:
        """The datetime64 for each number, to a microsecond; timedelta64 if there is no origin."""
        microseconds = STEPS[self.unit] / np.timedelta64(1, "us")
        spans = np.rint(np.asarray(numbers, float) * microseconds).astype("m8[us]")
        return np.asarray(np.datetime64(self.origin, "us") + spans if self.origin else spans)
