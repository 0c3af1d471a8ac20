"""Numbers in a column that are not measurements: totals with no label, and codes for "missing"."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ulam.tables.columns import Column

# A mean shown with few digits is this close, in standard deviations; under 1% of data are.
CLOSE = 0.01
CODES = (-9999.0, -999.0, -999.9, -999.25, -99.99, 9.9e37, 9.91e37)


def without_summary(column: Column, apart: int, others: Iterable[Column]) -> Column:
    """Leave out the last rows, if they stand ``apart`` and start with the others' sum or mean.

    The other columns that have an entry in that row must agree.
    """
    row = len(column) - max(apart, 1)
    kind = _summary(column, row, bool(apart))
    if not kind or not all(c.missing[row] or _summary(c, row, bool(apart)) for c in others):
        return column
    note = f"{column.name!r} at {column.place(row)} is the {kind} of the rows above"
    if not apart:  # as the last of 1, 1, 2, 4, 8 is
        return replace(column, notes=(*column.notes, f"{note}. If it is a total, remove it."))
    values = np.concatenate([column.values[:row], np.full(apart, np.nan)])
    notes = (*column.notes, f"{note}, so the data are taken to end before it.")
    return replace(column, values=values, missing=np.isnan(values), notes=notes)


def _summary(column: Column, row: int, is_apart: bool) -> str | None:
    """Whether an entry is the "sum" or the "mean" of those above it."""
    value, above, missing = column.values[row], column.values[:row], column.missing[:row]
    above = above[~missing] if missing.any() else above
    if len(above) < (3 if is_apart else 4) or column.time_scale:
        return None
    with np.errstate(all="ignore"):
        total, spread = above.sum(), above.std() if is_apart else 0
    if not (math.isfinite(total) and math.isfinite(spread)):
        return None
    if value and math.isclose(value, total, abs_tol=CLOSE * spread):
        return "sum"
    is_mean = spread and math.isclose(value, total / len(above), rel_tol=0, abs_tol=CLOSE * spread)
    return "mean" if is_mean else None


def with_codes_noted(column: Column) -> Column:
    """Point out a logger's -999 or a meter's 9.9E37."""
    for extreme in (np.fmin.reduce(column.values), np.fmax.reduce(column.values)):
        if extreme in CODES:
            place = column.place(int((column.values == extreme).argmax()))
            note = f"{column.name!r} is {extreme:g} at {place}. If that means no reading, write NA."
            return replace(column, notes=(*column.notes, note))
    return column
