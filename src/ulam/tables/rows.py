"""The rows that are complete in every column of an analysis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.errors import InputError, listed, require_choice
from ulam.tables.columns import Column, Places, any_in_row
from ulam.tables.time_scale import TimeScale

PLACES_NAMED = 3


@dataclass(frozen=True, eq=False)
class Rows:
    """One finite, C-contiguous array per column, and where each of their rows came from."""

    arrays: list[Floats]
    notes: tuple[str, ...]
    kept: Integers
    """The index of each row in the original columns."""
    source_place: Places
    time_scales: tuple[TimeScale | None, ...]
    """For each array, how it counts dates or times; None if it held plain numbers."""

    def __len__(self) -> int:
        return len(self.kept)

    def place(self, row: int) -> str:
        """Where a kept row came from, such as ``line 7`` or ``index 3``."""
        return self.source_place(int(self.kept[row]))


def complete_rows(columns: Sequence[Column], nan_policy: str = "raise") -> Rows:
    """Leave out rows with a missing entry, and with NaN or inf if ``nan_policy`` is "omit"."""
    require_choice("nan_policy", nan_policy, ("raise", "omit"))
    columns = _on_one_clock(columns)
    first = columns[0]
    left_out = np.zeros(len(first), dtype=bool)
    for column in columns:
        if len(column) != len(first):
            raise InputError(
                f"{first.name!r} has {len(first)} rows, but {column.name!r} has {len(column)}. "
                "Give them the same length."
            )
        left_out |= column.missing
    for column in columns:
        not_finite = any_in_row(~np.isfinite(column.values)) & ~left_out
        if nan_policy == "raise" and not_finite.any():
            raise _not_finite(column, int(not_finite.argmax()))
        left_out |= not_finite

    place = next((c.place for c in columns if c.place.numbers is not None), first.place)
    notes = list(dict.fromkeys(note for column in columns for note in column.notes))
    if left_out.any():
        notes.append(_left_out_note(np.flatnonzero(left_out), len(first), place))
    kept = np.flatnonzero(~left_out)
    arrays = [c.values.take(kept, axis=0) if left_out.any() else c.values for c in columns]
    scales = tuple(column.time_scale for column in columns)
    return Rows(list(map(np.ascontiguousarray, arrays)), tuple(notes), kept, place, scales)


def _on_one_clock(columns: Sequence[Column]) -> Sequence[Column]:
    """Give all dates the same unit and origin, so that ``end - start`` is a duration."""
    dates = {column: column.dates for column in columns if column.dates is not None}
    if len(dates) < 2:
        return columns
    orders = (column.time_scale.order for column in dates if column.time_scale)
    scale = TimeScale.spanning(list(dates.values()), next(filter(None, orders), None))
    note = scale.note([column.name for column in dates])
    recounted = {
        # A column's last note gives its own unit and origin.
        column: replace(
            column, values=scale.count(moments), notes=(*column.notes[:-1], note), time_scale=scale
        )
        for column, moments in dates.items()
    }
    return [recounted.get(column, column) for column in columns]


def _not_finite(column: Column, row: int) -> InputError:
    value = next(value for value in column.values[row].flat if not np.isfinite(value))
    return InputError(
        f"{column.name!r} is {'NaN' if np.isnan(value) else value} at {column.place(row)}. "
        'Correct or remove it, or in Python pass nan_policy="omit".'
    )


def _left_out_note(rows: Integers, total: int, place: Places) -> str:
    places = [place(row) for row in rows[:PLACES_NAMED]]
    if len(rows) > PLACES_NAMED:
        places.append(f"{len(rows) - PLACES_NAMED} more")
    return f"Left out {len(rows)} of {total} rows with a missing entry: {listed(places)}."
