"""A column of numbers, and its conversion from whatever array-like the user holds."""

import math
import sys
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulam.arrays import Flags, Floats, Integers
from ulam.engine.codec import stored
from ulam.errors import InputError
from ulam.tables.time_scale import Dates, TimeScale

LARGEST_EXACT_INTEGER = 2**53


@stored("places")
@dataclass(frozen=True)
class Places:
    """Where rows came from: the lines of a file, the rows of a sheet, or else array indices."""

    noun: str = "index"
    numbers: Integers | None = None

    def __call__(self, row: int) -> str:
        return f"{self.noun} {row if self.numbers is None else self.numbers[row]}"


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers with rows along axis 0. ``values`` is NaN where an entry is missing."""

    name: str
    values: Floats
    missing: Flags
    place: Places = field(default_factory=Places)
    notes: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    """For group labels, the label that each code stands for."""
    time_scale: TimeScale | None = None
    dates: Dates | None = None
    """For dates, the moments that ``values`` counts."""

    def __len__(self) -> int:
        return len(self.values)

    def one_per_row(self) -> "Column":
        """Itself, with any axes of length one dropped."""
        if self.values.size != len(self):
            raise InputError(
                f"{self.name!r} has shape {self.values.shape}, but must hold one number a row."
            )
        return self if self.values.ndim == 1 else replace(self, values=self.values.reshape(-1))


def as_column(name: str, data: object) -> Column:
    """Copy an array-like into a column. None, masked entries and pandas' NaN are missing."""
    entries, absent = _entries(name, data)
    if entries.dtype.kind in "OUST":
        entries = _from_objects(name, entries, absent)
    if entries.dtype.kind == "M":
        return date_column(
            name, np.where(absent, np.array("NaT", entries.dtype), entries), Places()
        )
    notes: tuple[str, ...] = ()
    scale = TimeScale() if entries.dtype.kind == "m" else None
    if scale:
        absent = absent | np.isnat(entries)
        entries = entries / np.timedelta64(1, "s")
        notes = (scale.note([name]),)
    if entries.dtype.kind not in "biufO":
        raise InputError(
            f"{name!r} holds {entries.dtype} entries, but must hold real numbers. "
            "Pass one real part or field at a time."
        )
    values = np.array(entries, dtype=np.float64, order="C")
    values[absent] = np.nan
    if entries.dtype.kind in "iuO" and (large := np.abs(values) >= LARGEST_EXACT_INTEGER).any():
        notes += check_integers(name, entries[large].tolist())
    return Column(name, values, any_in_row(absent), notes=notes, time_scale=scale)


def as_labels(name: str, data: object) -> Column:
    """Code an array-like of group labels as 0, 1, ... in order of first appearance."""
    entries, absent = _entries(name, data)
    if entries.ndim != 1:
        raise InputError(f"{name!r} has shape {entries.shape}, but must hold one label per row.")
    entries = entries.astype(str) if entries.dtype.kind == "S" else entries
    labels = np.where(absent, "", entries.astype(object))
    labels[(labels != labels) | np.equal(labels, np.array(None))] = ""  # NaN and NaT
    return label_column(name, labels.tolist(), Places())


def label_column(name: str, labels: Sequence[Hashable], place: Places) -> Column:
    """Code labels in order of first appearance. An empty label is missing."""
    categories = [label for label in dict.fromkeys(labels) if label != ""]
    codes: dict[Hashable, int] = {label: code for code, label in enumerate(categories)}
    values = np.fromiter(map(codes.get, labels, repeat(math.nan)), np.float64, len(labels))
    return Column(name, values, np.isnan(values), place, categories=tuple(map(str, categories)))


def date_column(name: str, dates: Dates, place: Places, order: str | None = None) -> Column:
    """Dates as the time since the earliest of them."""
    scale = TimeScale.spanning([dates], order)
    missing, notes = any_in_row(np.isnat(dates)), (scale.note([name]),)
    return Column(name, scale.count(dates), missing, place, notes, time_scale=scale, dates=dates)


def check_integers(name: str, large: Iterable[object]) -> tuple[str, ...]:
    """Refuse integers that float64 cannot tell apart; note those that it merely rounds."""
    integers = {int(entry) for entry in large if isinstance(entry, int | np.integer)}
    remedy = f"Subtract an origin, such as {min(integers, default=0)}, to keep every digit."
    if len(set(map(float, integers))) < len(integers):
        raise InputError(f"{name!r} holds integers too large for float64 to tell apart. {remedy}")
    if any(float(integer) != integer for integer in integers):
        return (f"The integers in {name!r} are rounded to about 16 digits. {remedy}",)
    return ()


def any_in_row(flags: Flags) -> Flags:
    """One flag per row, whatever the number of dimensions."""
    return flags if flags.ndim == 1 else np.asarray(flags.any(axis=tuple(range(1, flags.ndim))))


def is_pandas(data: object, *classes: str) -> bool:
    """Test for pandas types without importing it: whoever holds one has done that already."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, tuple(getattr(pandas, c) for c in classes))


def _entries(name: str, data: Any) -> tuple[NDArray[Any], Flags]:
    """The data as an array of any type, and which of its entries are absent."""
    if is_pandas(data, "Series", "DataFrame", "Index"):
        absent = np.asarray(data.isna())
        # Nullable integers would pass through float64, hiding any loss of digits.
        nullable = hasattr(getattr(data, "dtype", None), "numpy_dtype") and absent.any()
        return data.to_numpy(dtype=object if nullable else None), absent
    try:
        entries = np.asarray(data)
    except ValueError:
        raise InputError(f"The rows of {name!r} differ in length. Make them equal.") from None
    if entries.ndim == 0:
        raise InputError(f"{name!r} must be a list or an array, not {type(data).__name__}.")
    if entries.dtype.kind == "U" and not isinstance(data, np.ndarray):
        entries = np.array(data, dtype=object)  # one string has turned every number into text
    absent = np.zeros(entries.shape, dtype=bool)
    if hasattr(data, "mask") and isinstance(data, np.ma.MaskedArray) and not data.dtype.names:
        absent |= data.mask
    if entries.dtype.kind == "O":
        absent |= np.vectorize(_is_absent, otypes=[bool])(entries)
        entries = np.where(absent, np.array(None), entries)
    return entries, absent


def _is_absent(entry: object) -> bool:
    return entry is None or type(entry).__name__ in ("NAType", "NaTType")


def _from_objects(name: str, entries: NDArray[Any], absent: Flags) -> NDArray[Any]:
    """Check Python objects one by one, and give dates and durations their NumPy type."""
    present = entries[~absent].tolist()
    if present and all(isinstance(entry, date | np.datetime64) for entry in present):
        converted = np.array([_without_zone(entry) for entry in present], dtype="M8[us]")
    elif present and all(isinstance(entry, timedelta) for entry in present):
        converted = np.array(present, dtype="m8[us]")
    else:
        for row, entry in zip(np.nonzero(~absent)[0], present, strict=True):
            if not isinstance(entry, Real | Decimal | np.bool_):
                raise InputError(
                    f"{name!r} holds {entry!r} at index {row}, which is not a real number. "
                    "Convert it to one, or use None for a missing entry."
                )
        converted = np.array(present, dtype=object)
    filled = np.zeros(entries.shape, dtype=converted.dtype)
    filled[~absent] = converted
    return filled


def _without_zone(moment: object) -> object:
    if isinstance(moment, datetime) and moment.tzinfo:
        return moment.astimezone(UTC).replace(tzinfo=None)
    return moment
