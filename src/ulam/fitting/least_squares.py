"""The weighted residuals of a model, reduced to a small triangle a tile of rows at a time."""

from collections.abc import Iterator

import numpy as np

from ulam.arrays import Floats
from ulam.engine.linalg import norms, triangular_factor
from ulam.fitting.models import Model
from ulam.functions.differences import CentralDifferences
from ulam.functions.interpreter import ALL_ROWS, TILE_ROWS, evaluate

EPSILON = float(np.finfo(float).eps)


class LeastSquares:
    def __init__(self, model: Model) -> None:
        self.model, self.function = model, model.function
        self.y, sigma = model.observations.y, model.observations.sigma
        self.weights = np.ones(len(self.y)) if sigma is None else 1 / sigma
        self.low, self.high = model.parameters.low, model.parameters.high
        self.differences = CentralDifferences(self.function.values, self.low, self.high)
        self._response_norm = norms(self.y * self.weights)

    def unweighted(self, point: Floats, rows: slice = ALL_ROWS) -> Floats:
        """The derivatives by each parameter, and then the residuals: shape (size + 1, rows)."""
        program = self.function.with_derivatives
        raw = evaluate(program, point[None], rows)[:, 0] if program else self.differences(point)
        return np.concatenate([raw[1:], self.y[rows] - raw[:1]])

    def linearised(self, point: Floats, rows: slice = ALL_ROWS) -> Floats:
        """The same, weighted."""
        columns = self.unweighted(point, rows)
        if self.model.observations.sigma is not None:
            columns *= self.weights[rows]
        return columns

    def residuals(self, point: Floats) -> Floats:
        """Weighted."""
        return (self.y - self.function.values(point[None])[0]) * self.weights

    def triangle(self, point: Floats) -> Floats:
        """R of the QR factorisation of [J r]: all that a Gauss-Newton step needs."""
        parts = [triangular_factor(self.linearised(point, rows).T) for rows in self.tiles()]
        triangle = triangular_factor(np.vstack(parts)) if parts[1:] else parts[0]
        # With as many rows as parameters, the residual's own row is zero.
        return triangle if len(triangle) > len(point) else np.pad(triangle, [(0, 1), (0, 0)])

    def attempt(self, point: Floats, to_beat: float) -> tuple[float, Floats | None]:
        """√χ² at a trial point, and its triangle unless that would be dear and is of no use."""
        if self.function.with_derivatives is None:
            misfit = float(norms(self.residuals(point)))
            return misfit, self.triangle(point) if misfit < to_beat else None
        triangle = self.triangle(point)
        return float(norms(triangle[:, -1])), triangle

    def rounding(self, point: Floats, column_norms: Floats) -> float:
        """How much of the misfit could be rounding, in the data and in the parameters."""
        return EPSILON * float(self._response_norm + (np.abs(point) * column_norms).sum())

    def tiles(self) -> Iterator[slice]:
        program = self.function.with_derivatives
        if len(self.y) <= TILE_ROWS or program is None or not program.is_row_wise:
            yield ALL_ROWS
        else:
            yield from (slice(k, k + TILE_ROWS) for k in range(0, len(self.y), TILE_ROWS))
