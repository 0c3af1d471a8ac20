"""Calls an opaque model at wild points, where it may raise, warn or never return.

An ODE solver given an absurd rate takes steps without end. Its Python calls are counted, which
unlike a clock gives the same verdict every time.
"""

import dataclasses
import inspect
import sys
import warnings
from types import FrameType
from typing import Any

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.functions.function import Function
from ulam.functions.interpreter import ALL_ROWS

# Limits on the calls in one evaluation. The first may also import or compile.
_FIRST_CALLS = 5_000_000
_FEWEST_CALLS = 4000
# Work is counted in evaluations of a small, vectorised model, which cost about as much as these.
_CALLS_A_UNIT = 32
_ROWS_A_UNIT = 8192


class _Runaway(BaseException):
    """Passes through the model's own `except Exception`."""


class Tether:
    def __init__(self, function: Function, budget: int) -> None:
        self._function, self._budget = function, budget
        self._limit, self._calls, self._work = _FIRST_CALLS, 0, 0

    @property
    def is_spent(self) -> bool:
        return self._work > self._budget

    @property
    def is_cheap(self) -> bool:
        return self._limit <= _FEWEST_CALLS and self._function.rows < 8 * _ROWS_A_UNIT

    def tolerant(self) -> Function:
        """The function, with NaN wherever it would raise or run away."""
        function = self._function
        if function.trace is None:
            return dataclasses.replace(function, batch=self.values)
        if function.trace.guard is None:
            return function
        return dataclasses.replace(function, trace=dataclasses.replace(function.trace, guard=None))

    def begin(self, point: Floats) -> bool:
        """Set the limit from a first point. False if the model gives other values each time."""
        first = self.values(point[None])
        self._work = 0
        if self._calls > self._limit:
            self._limit = _FEWEST_CALLS
            return True
        second = self.follow(point, slack=2)
        return not (np.abs(first - second) > 1e-9 * np.abs(first).max()).any()

    def follow(self, point: Floats, slack: int = 8) -> Floats:
        """Allow several times the calls that this point takes."""
        values = self.values(point[None])
        if self._calls <= self._limit:
            # A power of two, which a stray call from the garbage collector will hardly change.
            self._limit = max(slack * 2 ** self._calls.bit_length(), _FEWEST_CALLS)
        return values

    def values(self, points: Floats, rows: Integers | slice = ALL_ROWS) -> Floats:
        count = self._function.rows if isinstance(rows, slice) else len(rows)
        values = np.full((len(points), count), np.nan)
        with warnings.catch_warnings(action="ignore"):
            for k in np.flatnonzero(np.isfinite(points).all(axis=1)):
                values[k] = self._at(points[k].copy(), rows)
                self._work += 1 + self._calls // _CALLS_A_UNIT + self._function.rows // _ROWS_A_UNIT
        return values

    def _at(self, point: Floats, rows: Integers | slice) -> Any:
        self._calls, tracer = 0, sys.gettrace()
        try:
            sys.settrace(self._count)
            try:
                value = self._function.call(point)
            finally:
                sys.settrace(tracer)
            value = np.ravel(value).astype(float, casting="same_kind", copy=False)
            return value if len(value) == 1 else value.reshape(self._function.rows)[rows]
        except (Exception, _Runaway):
            return np.nan

    def _count(self, frame: FrameType, *_: Any) -> None:
        self._calls += 1
        if self._calls > self._limit:
            # Clean-up code must finish, and would swallow the exception besides.
            code = frame.f_code
            if not (code.co_flags & inspect.CO_GENERATOR or code.co_name.startswith("__")):
                raise _Runaway
