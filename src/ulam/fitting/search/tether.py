"""Calls an opaque model at wild points, where it may raise, warn or never return.

An ODE solver given an absurd rate takes steps without end. Its Python calls are counted, which
unlike a clock gives the same verdict every time.
"""

import sys
import warnings
from typing import Any

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.functions.function import Function

# The first evaluation may also import or compile.
_FIRST_CALLS = 5_000_000
_CALLS = 50_000
_CALLS_A_ROW = 100
# Work is counted in evaluations of a small, vectorised model, which cost as much as these.
_CALLS_A_UNIT = 32
_ROWS_A_UNIT = 2048
_BUDGET = 400_000


class _Runaway(Exception):
    pass


class Tether:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.work = 0
        self._limit = _FIRST_CALLS
        self._calls = 0

    @property
    def is_spent(self) -> bool:
        return self.work > _BUDGET

    def is_repeatable(self, point: Floats) -> bool:
        """A model that draws random numbers has no optimum to search for."""
        first, second = self.values(np.array([point, point]), slice(None))
        return not (np.abs(first - second) > 1e-9 * np.abs(first).max()).any()

    def values(self, points: Floats, rows: Integers | slice) -> Floats:
        """Of shape (points, rows), with NaN where the model fails."""
        values = np.full((len(points), len(np.empty(self.function.rows)[rows])), np.nan)
        with warnings.catch_warnings(action="ignore"):
            for k in np.flatnonzero(np.isfinite(points).all(axis=1)):
                values[k] = self._at(points[k], rows)
        return values

    def _at(self, point: Floats, rows: Integers | slice) -> Any:
        self._calls, tracer = 0, sys.gettrace()
        try:
            sys.settrace(self._count)
            try:
                value = self.function.call(point.copy())
            finally:
                sys.settrace(tracer)
            value = np.ravel(value).astype(float, casting="same_kind", copy=False)
            return value if len(value) == 1 else value.reshape(self.function.rows)[rows]
        except Exception:
            return np.nan
        finally:
            if self._limit != _FIRST_CALLS:
                self.work += 1 + self._calls // _CALLS_A_UNIT + self.function.rows // _ROWS_A_UNIT
            self._limit = _CALLS + _CALLS_A_ROW * self.function.rows

    def _count(self, *_: Any) -> None:
        self._calls += 1
        if self._calls > self._limit:
            raise _Runaway
