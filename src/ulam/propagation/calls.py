"""Calls a Python function whose parameters are the inputs."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import numbers
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.functions.function import Function


@dataclass(eq=False)
class Unpacked:
    function: Callable[..., Any]
    places: Mapping[str, int]
    by_keyword: bool
    keys: Sequence[Any] = ()
    """Those of the first dict that it returned."""
    gave_number: bool = False

    def __call__(self, point: Any) -> Any:
        if self.by_keyword:
            returned = self.function(**{name: point[k] for name, k in self.places.items()})
        else:
            returned = self.function(*[point[k] for k in self.places.values()])
        self.gave_number = isinstance(returned, float)
        if isinstance(returned, dict):
            self.keys = self.keys or list(returned)
            return [returned[key] for key in self.keys]
        return returned

    def listing(self, *inputs: float) -> Sequence[Any]:
        """Its outputs in a sequence of their own, from just the inputs that it uses."""
        if self.by_keyword:
            returned = self.function(**dict(zip(self.places, inputs)))  # noqa: B905
        else:
            returned = self.function(*inputs)
        if isinstance(returned, float):
            return (returned,)
        if isinstance(returned, dict):
            return [returned[key] for key in self.keys]
        return [*returned] if isinstance(returned, list | tuple) else np.ravel(returned).tolist()


@dataclass(frozen=True)
class Loop:
    """Calls a plain function with little or nothing in between, which is several times faster."""

    call: Unpacked
    general: Function
    is_direct: bool
    """Whether it takes its inputs in order and returns one number."""
    takes_floats: bool = False
    """Python's own, whose arithmetic is twice as fast as NumPy's. Where they raise, or give a
    complex power, NumPy's give the inf or NaN that the traced function would."""

    def fastest(self, probes: Floats) -> Loop:
        """With Python's floats, if it answers to them just as to NumPy's."""
        with warnings.catch_warnings(action="error"), contextlib.suppress(Exception):
            found = self._with_floats(probes)
            if found is not None and np.array_equal(found, self(probes), equal_nan=True):
                return dataclasses.replace(self, takes_floats=True)
        return self

    @np.errstate(all="ignore")
    def __call__(self, points: Floats) -> Floats:
        with contextlib.suppress(Exception):
            if self.takes_floats and (values := self._with_floats(points)) is not None:
                return values
        returned: list[Any] = []
        try:
            returned.extend(map(self._each, *self._columns(points)))
        except Exception as error:
            self.general.blame(error, points[len(returned)])
            raise
        values = self._if_real(returned)
        return self.general.real_values(points)[None] if values is None else values

    @property
    def _each(self) -> Callable[..., Any]:
        return self.call.function if self.is_direct else self.call.listing

    def _columns(self, points: Floats) -> Floats:
        return points.T[list(self.call.places.values())]

    def _with_floats(self, points: Floats) -> Floats | None:
        return self._if_real(list(map(self._each, *(row.data for row in self._columns(points)))))

    def _if_real(self, returned: list[Any]) -> Floats | None:
        """Of shape (1, points, outputs), unless something else was returned."""
        if not self.is_direct:
            if set(map(len, returned)) != {self.general.rows}:
                return None
            returned = list(itertools.chain.from_iterable(returned))
        if not all(issubclass(kind, numbers.Real | np.bool_) for kind in set(map(type, returned))):
            return None
        return np.fromiter(returned, float, len(returned)).reshape(1, -1, self.general.rows)
