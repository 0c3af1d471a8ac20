"""The weighted residuals of a model, reduced to a small triangle a tile of rows at a time."""

import copy
import functools
from collections.abc import Iterator
from typing import Self

import numpy as np

from ulam.arrays import Floats
from ulam.engine.linalg import norms, svd, tall_factor, triangular_factor
from ulam.fitting.models import Model
from ulam.functions.differences import CentralDifferences
from ulam.functions.function import Function
from ulam.functions.graph import Program
from ulam.functions.interpreter import ALL_ROWS, evaluate

EPSILON = float(np.finfo(float).eps)

LONG_TABLE = 8192
"""From this many rows, a pass over them is dear."""

_TILE_ROWS = 8192
# Columns of unit length that are this far from dependent need only 7 digits.
_WELL_APART = 1e-3


class LeastSquares:
    def __init__(self, model: Model) -> None:
        self.model, self.function = model, model.function
        self.y, sigma = model.observations.y, model.observations.sigma
        self.weights = np.ones(len(self.y)) if sigma is None else 1 / sigma
        self.low, self.high = model.parameters.low, model.parameters.high
        self.differences = CentralDifferences(self.function.values, self.low, self.high)
        self._attempted: tuple[Floats | None, Floats | None] = None, None
        self._response_norm = norms(self.y if sigma is None else self.y * self.weights)

    def with_function(self, function: Function) -> Self:
        """A copy, whose steps for differences are its own."""
        other = copy.copy(self)
        if function is not self.function:
            other.function = function
            vars(other).pop("_slopes_then_values", None)
        other.differences = CentralDifferences(function.values, self.low, self.high)
        return other

    def unweighted(self, point: Floats, rows: slice = ALL_ROWS) -> Floats:
        """The derivatives by each parameter, and then the residuals: shape (size + 1, rows)."""
        if self._slopes_then_values is None:
            (at, values), self._attempted = self._attempted, (None, None)
            columns = self.differences.slopes_then_values(point, values if at is point else None)
        else:
            columns = evaluate(self._slopes_then_values, point[None], rows)[:, 0]
        np.subtract(self.y[rows], columns[-1], out=columns[-1])
        return columns

    @functools.cached_property
    def _slopes_then_values(self) -> Program | None:
        program = self.function.with_derivatives
        return program and program.with_outputs([*range(1, len(program.outputs)), 0])

    def linearised(self, point: Floats, rows: slice = ALL_ROWS) -> Floats:
        """The same, weighted."""
        return self.weighted(self.unweighted(point, rows), rows)

    def weighted(self, columns: Floats, rows: slice = ALL_ROWS) -> Floats:
        """Changes `columns` in place."""
        if self.model.observations.sigma is not None:
            columns *= self.weights[rows]
        return columns

    def residuals(self, point: Floats) -> Floats:
        """Weighted."""
        return self.weighted(self.y - self.function.values(point[None])[0])

    def triangle(self, point: Floats) -> Floats:
        """R of the QR factorisation of [J r]: all that a Gauss-Newton step needs."""
        if self._slopes_then_values is None and len(self.y) >= LONG_TABLE:
            triangle = self._sparing_triangle(point)
        elif len(tiles := list(self.tiles())) == 1:
            triangle = tiled_factor(self.linearised(point))
        else:
            triangle = tall_factor(lambda: (self.linearised(point, rows).T for rows in tiles))
        # With as many rows as parameters, the residual's own row is zero.
        return triangle if len(triangle) > len(point) else np.pad(triangle, [(0, 1), (0, 0)])

    def _sparing_triangle(self, point: Floats) -> Floats:
        """From cheap differences, until the columns prove too alike for those."""
        if self.differences.is_sparing is not False:
            self.differences.is_sparing = True
            triangle = tiled_factor(self.linearised(point))
            upper = triangle[:-1, :-1] / norms(triangle[:-1, :-1], axis=0)
            if np.isfinite(upper).all() and svd(upper)[1][-1] > _WELL_APART:
                return triangle
            self.differences.is_sparing = False
        return tiled_factor(self.linearised(point))

    def attempt(self, point: Floats, to_beat: float) -> tuple[float, Floats | None]:
        """√χ² at a trial point, and its triangle unless that would be dear and is of no use."""
        if self.function.with_derivatives is None:
            values = self.function.values(point[None])[0]
            misfit = float(norms(self.weighted(self.y - values)))
            if not misfit < to_beat:
                return misfit, None
            self._attempted = point, values
            return misfit, self.triangle(point)
        triangle = self.triangle(point)
        return float(norms(triangle[:, -1])), triangle

    def rounding(self, point: Floats, column_norms: Floats) -> float:
        """How much of the misfit could be rounding, in the data and in the parameters."""
        return EPSILON * float(self._response_norm + (np.abs(point) * column_norms).sum())

    def tiles(self) -> Iterator[slice]:
        program = self.function.with_derivatives
        if len(self.y) <= _TILE_ROWS or program is None or not program.is_row_wise:
            yield ALL_ROWS
        else:
            yield from (slice(k, k + _TILE_ROWS) for k in range(0, len(self.y), _TILE_ROWS))


def tiled_factor(columns: Floats) -> Floats:
    """Their triangular factor, from tiles that stay in the cache."""
    starts = range(0, columns.shape[1], _TILE_ROWS)
    if columns.shape[1] <= _TILE_ROWS // 2:
        return triangular_factor(columns.T)
    return tall_factor(lambda: (columns[:, k : k + _TILE_ROWS].T for k in starts))
