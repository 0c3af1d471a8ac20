"""The data of a fit, and its error bars."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.errors import InputError
from ulam.tables import Column, Rows, as_column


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
        if sigma is not None:
            sigma = np.broadcast_to(sigma, y.shape)
            if (bad := np.flatnonzero(~((sigma > 0) & np.isfinite(sigma)))).size:
                raise InputError(
                    f"sigma is {sigma[bad[0]]:g} at {rows.place(bad[0])}, but an error bar must be "
                    "positive and finite. Correct or remove that row."
                )
        return cls(y, sigma, predictors, rows.place, [*rows.notes, *notes])


def one_per_row(column: Column) -> Column:
    """The column, with any axes of length one dropped."""
    if column.values.size != len(column):
        raise InputError(
            f"{column.name!r} has shape {column.values.shape}, but must hold one number a row."
        )
    return replace(column, values=column.values.reshape(-1))


def sigma_column(sigma: Any, length: int) -> Column:
    """A number or an array of standard deviations, as a column."""
    if np.isscalar(sigma) or getattr(sigma, "ndim", None) == 0:
        sigma = np.full(length, sigma)
    return one_per_row(as_column("sigma", sigma))
