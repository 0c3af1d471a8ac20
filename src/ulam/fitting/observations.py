"""The data of a fit, and its error bars."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.errors import InputError
from ulam.tables import Column, Rows, Table, as_column


@dataclass(frozen=True, eq=False)
class Observations:
    """The response, on the left side's scale, and its standard deviations if they are known."""

    y: Floats
    sigma: Floats | None
    predictors: Sequence[Floats]
    place: Callable[[int], str]
    """Where a row came from, for messages."""
    notes: Sequence[str]

    @classmethod
    def of(
        cls, rows: Rows, y: Floats, sigma: Any, predictors: Sequence[Floats], notes: Sequence[str]
    ) -> Observations:
        sigma = None if sigma is None else checked_sigma(sigma, rows)
        return cls(y, sigma, predictors, rows.place, [*rows.notes, *notes])


def checked_sigma(sigma: Any, rows: Rows) -> Floats:
    sigma = np.broadcast_to(sigma, len(rows))
    if (bad := np.flatnonzero(~((sigma > 0) & np.isfinite(sigma)))).size:
        raise InputError(
            f"sigma is {sigma[bad[0]]:g} at {rows.place(bad[0])}, but an error bar must be "
            "positive and finite. Correct it, or remove that row."
        )
    return sigma


def sigma_column(sigma: Any, length: int, table: Table | None) -> Column:
    """A number, an array or a column's name, as a column."""
    if isinstance(sigma, str) and table is not None:
        return table.column(sigma).one_per_row()
    if np.isscalar(sigma) or getattr(sigma, "ndim", None) == 0:
        sigma = np.full(length, sigma)
    return as_column("sigma", sigma).one_per_row()
