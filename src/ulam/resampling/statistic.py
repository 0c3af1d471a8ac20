"""The user's statistic, bound to its data: called on rows, or traced for any number of them."""

from __future__ import annotations

import functools
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.errors import InputError
from ulam.functions.graph import Program, Untraceable
from ulam.functions.interpreter import GraphMismatch, agrees
from ulam.functions.matrices import TracedMatrix
from ulam.functions.tracer import trace

_MAX_TRACED_COLUMNS = 32
_VERIFIED_ROWS = 256


@dataclass(eq=False)
class Statistic:
    function: Callable[..., Any]
    arguments: Sequence[Floats]
    """The data, with rows along axis 0."""
    owners: Sequence[int]
    """The sample that each argument belongs to. A sample's rows stay together."""
    label: str
    vectorized: bool = False
    is_formula: bool = False
    takes_row_numbers: bool = False
    """Whether the first argument only tells it which rows of a DataFrame to take."""
    _programs: dict[tuple[int, ...], Program] = field(default_factory=dict)

    @functools.cached_property
    def sizes(self) -> tuple[int, ...]:
        """The rows in each sample."""
        return tuple({s: len(a) for s, a in zip(self.owners, self.arguments, strict=True)}.values())

    @functools.cached_property
    def columns(self) -> list[tuple[int, Floats]]:
        """Every column of every argument, with its sample."""
        pairs = zip(self.owners, self.arguments, strict=True)
        return [(owner, column) for owner, a in pairs for column in a.reshape(len(a), -1).T]

    @property
    def data_columns(self) -> list[Floats]:
        return [column for _, column in self.columns[self.takes_row_numbers :] or self.columns]

    def sizes_of(self, batches: Sequence[Floats]) -> tuple[int, ...]:
        return tuple({s: b.shape[1] for s, b in zip(self.owners, batches, strict=True)}.values())

    @functools.cached_property
    def _returned(self) -> Any:
        return self._call([argument.copy() for argument in self.arguments], "the data")

    @functools.cached_property
    def values(self) -> Floats:
        values = self._numbers([_unpacked(self._returned)])[0]
        if not values.size or not np.isfinite(values).all():
            raise InputError(
                f"The statistic {self.label} is {values.tolist()} for the data itself."
            )
        return values

    @property
    def names(self) -> list[str]:
        if isinstance(self._returned, Mapping):
            return list(map(str, self._returned))
        if (fields := getattr(self._returned, "_fields", ())) and len(fields) == len(self.values):
            return list(fields)
        count = len(self.values)
        return [f"{self.label}[{k}]" for k in range(count)] if count > 1 else [self.label]

    def resampled(self, rows: Integers) -> list[Floats]:
        """Each argument at these rows, of shape (resamples, rows), which come sample by sample."""
        if len(self.sizes) == 1:
            return [argument[rows] for argument in self.arguments]
        ends = np.cumsum(self.sizes)
        parts = np.split(rows, [np.count_nonzero(rows[0] < end) for end in ends[:-1]], axis=1)
        local = [part - first for part, first in zip(parts, ends - self.sizes, strict=True)]
        return [a[local[owner]] for owner, a in zip(self.owners, self.arguments, strict=True)]

    def call_on(self, batches: Sequence[Floats]) -> Floats:
        """The real function's values on a batch of each argument, of shape (resamples, values)."""
        if self.vectorized:
            stacked = [np.moveaxis(batch, 0, 1) for batch in batches]
            returned = np.asarray(_unpacked(self._call(stacked, "a batch of resamples", batch=1)))
            if returned.shape[-1:] != batches[0].shape[:1]:
                raise InputError(
                    f"With vectorized=True the statistic must reduce the last axis and keep the "
                    f"one before it, of {len(batches[0])} resamples, but gave shape "
                    f"{returned.shape}."
                )
            values = self._numbers(np.moveaxis(returned, -1, 0))
        else:
            values = self._numbers(self._call_each(batches))
        if values.shape[1] != len(self.values):
            raise self._changes_shape()
        return values

    def _call(self, arguments: Sequence[Any], occasion: str, batch: int = 0) -> Any:
        try:
            with np.errstate(all="ignore"):
                if not self.vectorized:
                    return self.function(*arguments)
                # As in SciPy: rows go last, and resamples before them.
                moved = [
                    np.moveaxis(a, [0, 1][: 1 + batch], [-1, -2][: 1 + batch]) for a in arguments
                ]
                return self.function(*moved, axis=-1)
        except Exception as error:
            error.add_note(f"Raised by the statistic {self.label} on {occasion}.")
            raise

    def _call_each(self, batches: Sequence[Floats]) -> list[Any]:
        function, returned = self.function, []
        is_plain = isinstance(self._returned, float)
        try:
            with np.errstate(all="ignore"):
                for arguments in zip(*batches, strict=True):
                    value = function(*arguments)
                    # A copy, since the function may return the same array each time.
                    returned.append(value if is_plain else np.array(_unpacked(value)))
        except Exception as error:
            rows = len(batches[0][0])
            error.add_note(f"Raised by the statistic {self.label} on a resample of {rows} rows.")
            raise
        return returned

    def _numbers(self, returned: Any) -> Floats:
        try:
            array = np.asarray(returned)
        except ValueError:
            raise self._changes_shape() from None
        if array.dtype.kind not in "biuf":
            raise InputError(
                f"The statistic {self.label} must return real numbers, not {array.flat[0]!r}."
            )
        return array.astype(float).reshape(len(array), -1)

    def _changes_shape(self) -> InputError:
        return InputError(
            f"The statistic {self.label} changes shape. It must return the same number of values "
            "for every resample, however many rows that has."
        )

    def program(self, sizes: tuple[int, ...]) -> Program:
        """The graph for samples of these sizes. Its point is the `columns`, end to end."""
        if sizes not in self._programs:
            if len(self.columns) > _MAX_TRACED_COLUMNS or max(a.ndim for a in self.arguments) > 2:
                raise Untraceable(
                    f"the data have over {_MAX_TRACED_COLUMNS} columns, or three axes"
                )
            found = trace(lambda point: self._on_stand_ins(point.recorder, sizes), 1)
            self._programs[sizes] = found.program(len(self.values))
            if found.graph.nodes[found.output].length != len(self.values):
                raise Untraceable("it returns another number of values when traced")
        return self._programs[sizes]

    def _on_stand_ins(self, recorder: Any, sizes: tuple[int, ...]) -> Any:
        stand_ins, offset = [], 0
        for owner, argument in zip(self.owners, self.arguments, strict=True):
            starts = range(offset, offset + sizes[owner] * argument[0].size, sizes[owner])
            columns = [recorder.emit("input", (), sizes[owner], start) for start in starts]
            matrix = TracedMatrix(columns, row_axis=int(self.vectorized))
            stand_ins.append(matrix if argument.ndim == 2 else columns[0])
            offset = starts.stop
        function = getattr(self.function, "py_func", self.function)
        returned = _unpacked(function(*stand_ins, **({"axis": -1} if self.vectorized else {})))
        returned = recorder.lift(returned if hasattr(returned, "recorder") else np.ravel(returned))
        return returned if returned.ndim else recorder.concatenate([returned])

    def verify(self, *, on_all_rows: bool = False) -> None:
        """Raise `GraphMismatch` unless the graph gives the real function's values."""
        if self.is_formula:
            return
        if on_all_rows:
            batches = [argument[None].copy() for argument in self.arguments]
        else:
            pick = random.Random(0).randbytes  # Two resamples, which need no seed.
            rows = [
                np.frombuffer(pick(8 * min(n, _VERIFIED_ROWS)), np.uint32).reshape(2, -1) % n
                for n in self.sizes
            ]
            batches = [a[rows[owner]] for owner, a in zip(self.owners, self.arguments, strict=True)]
        program, points = self.program(self.sizes_of(batches)), as_points(batches).copy()
        if not agrees(program, points, self.call_on(batches)):
            raise GraphMismatch


def as_points(batches: Sequence[Floats]) -> Floats:
    """A batch of each argument, as points for the statistic's program."""
    flat = [
        batch if batch.ndim == 2 else batch.swapaxes(1, 2).reshape(len(batch), -1)
        for batch in batches
    ]
    return np.hstack(flat) if flat[1:] else flat[0]


def _unpacked(returned: Any) -> Any:
    return list(returned.values()) if isinstance(returned, Mapping) else returned
