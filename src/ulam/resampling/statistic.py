"""The user's statistic, bound to its data: called on rows, or traced for any number of them."""

from __future__ import annotations

import contextlib
import inspect
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.engine.locks import cached_unlocked
from ulam.errors import InputError
from ulam.functions.graph import Program, Untraceable
from ulam.functions.interpreter import GraphMismatch, agrees
from ulam.functions.matrices import TracedMatrix
from ulam.functions.tracer import trace
from ulam.tables.columns import is_pandas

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
    stand_in: Callable[..., Any] | None = None
    """If the last arguments are row numbers, one a sample: the function of the others alone."""
    _programs: dict[tuple[int, ...], Program] = field(default_factory=dict)

    @cached_unlocked
    def sizes(self) -> tuple[int, ...]:
        """The rows in each sample."""
        return tuple({s: len(a) for s, a in zip(self.owners, self.arguments, strict=True)}.values())

    @cached_unlocked
    def columns(self) -> list[tuple[int, Floats]]:
        """Every column of every argument, with its sample."""
        pairs = zip(self.owners, self.arguments, strict=True)
        return [(owner, column) for owner, a in pairs for column in a.reshape(len(a), -1).T]

    @property
    def data_columns(self) -> list[Floats]:
        """The columns without the row numbers. There are none if it reads a whole DataFrame."""
        return [column for _, column in self.columns[: -self._numbered or None]]

    @property
    def _title(self) -> str:
        return self.label if self.label == "statistic" else f"statistic {self.label}"

    @property
    def _numbered(self) -> int:
        return 0 if self.stand_in is None else len(self.sizes)

    def on_other_data(self, columns: Sequence[Floats]) -> Floats:
        """Its values if these took the place of the `data_columns`."""
        parts, arguments = iter(columns), []
        for argument in self.arguments[: -self._numbered or None]:
            stacked = np.column_stack([next(parts) for _ in range(argument[0].size)])
            arguments.append(stacked.reshape(len(stacked), *argument.shape[1:]))
        returned = self.stand_in(*arguments) if self.stand_in else self._call(arguments, "a probe")
        return self._numbers([self._in_order(returned)])[0]

    def sizes_of(self, batches: Sequence[Floats]) -> tuple[int, ...]:
        return tuple({s: b.shape[1] for s, b in zip(self.owners, batches, strict=True)}.values())

    @cached_unlocked
    def _returned(self) -> Any:
        return self._call([argument.copy() for argument in self.arguments], "the data")

    @cached_unlocked
    def values(self) -> Floats:
        values = self._numbers([self._in_order(self._returned)])[0]
        if not values.size or not np.isfinite(values).all():
            raise InputError(f"The {self._title} is {values.tolist()} for the data itself.")
        return values

    @cached_unlocked
    def _keys(self) -> list[Any] | None:
        is_named = isinstance(self._returned, Mapping) or is_pandas(self._returned, "Series")
        return list(self._returned.keys()) if is_named else None

    def _in_order(self, returned: Any) -> Any:
        """Named values may come in another order from a resample, or be absent from it."""
        if self._keys is None or not hasattr(returned, "get"):
            return returned
        return [returned.get(key, np.nan) for key in self._keys]

    @property
    def names(self) -> list[str]:
        if self._keys is not None:
            return list(map(str, self._keys))
        if (fields := getattr(self._returned, "_fields", ())) and len(fields) == len(self.values):
            return list(fields)
        count = len(self.values)
        return [f"{self.label}[{k}]" for k in range(count)] if count > 1 else [self.label]

    def resampled(self, rows: Integers) -> list[Floats]:
        """Each argument at these rows, of shape (resamples, rows), which come sample by sample."""
        if len(self.sizes) == 1:
            return [argument.take(rows, axis=0) for argument in self.arguments]
        ends = np.cumsum(self.sizes)
        parts = np.split(rows, [np.count_nonzero(rows[0] < end) for end in ends[:-1]], axis=1)
        local = [part - first for part, first in zip(parts, ends - self.sizes, strict=True)]
        return [a.take(local[s], axis=0) for s, a in zip(self.owners, self.arguments, strict=True)]

    def call_on(self, batches: Sequence[Floats]) -> Floats:
        """The real function's values on a batch of each argument, of shape (resamples, values)."""
        if not self.vectorized:
            return self.call_on_each(zip(*batches, strict=True))
        stacked = [np.moveaxis(batch, 0, 1) for batch in batches]
        returned = np.asarray(self._in_order(self._call(stacked, "a batch of resamples", batch=1)))
        if returned.shape[-1:] != batches[0].shape[:1]:
            raise InputError(
                "With vectorized=True the statistic must reduce the last axis and keep the one "
                f"before it, of {len(batches[0])} resamples, but gave shape {returned.shape}."
            )
        return self._like_values(np.moveaxis(returned, -1, 0))

    def call_on_each(self, resamples: Iterable[Sequence[Floats]]) -> Floats:
        """The same, from the arguments of each resample in turn."""
        function, returned = self.function, []
        is_plain = isinstance(self._returned, float)
        with np.errstate(all="ignore"):
            for arguments in resamples:
                try:
                    value = function(*arguments)
                    # A copy, since the function may return the same array each time.
                    returned.append(value if is_plain else np.array(self._in_order(value)))
                except Exception as error:
                    occasion = f"a resample of {len(arguments[0])} rows"
                    error.add_note(f"Raised by the {self._title} on {occasion}.")
                    raise
        return self._like_values(returned)

    def _like_values(self, returned: Any) -> Floats:
        values = self._numbers(returned)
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
            error.add_note(f"Raised by the {self._title} on {occasion}.")
            raise

    def _numbers(self, returned: Any) -> Floats:
        try:
            array = np.asarray(returned)
        except ValueError:
            raise self._changes_shape() from None
        if array.dtype.kind not in "biuf":
            raise InputError(f"The {self._title} must return real numbers, not {array.flat[0]!r}.")
        return array.astype(float).reshape(len(array), -1)

    def _changes_shape(self) -> InputError:
        return InputError(
            f"The {self._title} changes shape. It must return the same number of values "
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
        function = self.stand_in or getattr(self.function, "py_func", self.function)
        del stand_ins[len(stand_ins) - self._numbered :]
        returned = self._in_order(function(*stand_ins, **({"axis": -1} if self.vectorized else {})))
        returned = recorder.lift(returned if hasattr(returned, "recorder") else np.ravel(returned))
        return returned if returned.ndim else recorder.concatenate([returned])

    def verify(self, *, on_all_rows: bool = False) -> None:
        """Raise `GraphMismatch` unless the graph gives the real function's values."""
        if self.is_formula:
            return
        batches = [a[None].copy() for a in self.arguments] if on_all_rows else self._trial()
        program, points = self.program(self.sizes_of(batches)), as_points(batches).copy()
        if not agrees(program, points, self.call_on(batches)):
            raise GraphMismatch

    def _trial(self) -> list[Floats]:
        """Two small resamples, which need no seed."""
        pick = random.Random(0).randbytes
        rows = [
            np.frombuffer(pick(8 * min(n, _VERIFIED_ROWS)), np.uint32).reshape(2, -1) % n
            for n in self.sizes
        ]
        return [a[rows[owner]] for owner, a in zip(self.owners, self.arguments, strict=True)]

    def in_batches(self) -> Statistic | None:
        """Itself, vectorized, if it has an `axis` and gives the same values by it."""
        if self.vectorized or self.stand_in or any(a.ndim > 1 for a in self.arguments):
            return None
        batched = replace(self, vectorized=True, _programs={})
        # It need not work in a way that the user never asked for.
        with contextlib.suppress(Exception):
            if "axis" in inspect.signature(self.function).parameters:
                found = np.vstack([batched.values, batched.call_on(self._trial())])
                wanted = np.vstack([self.values, self.call_on(self._trial())])
                return batched if np.allclose(found, wanted, rtol=1e-10, atol=0) else None
        return None


def as_points(batches: Sequence[Floats]) -> Floats:
    """A batch of each argument, as points for the statistic's program."""
    flat = [
        batch if batch.ndim == 2 else batch.swapaxes(1, 2).reshape(len(batch), -1)
        for batch in batches
    ]
    return np.hstack(flat) if flat[1:] else flat[0]
