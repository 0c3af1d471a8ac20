"""A user's function of a point: its graph where it has one, checked against the real thing."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.errors import InputError
from ulam.functions.derivatives import differentiate, is_linear
from ulam.functions.graph import Program, Untraceable
from ulam.functions.interpreter import ALL_ROWS, GraphMismatch, agrees, evaluate
from ulam.functions.traced import Traced
from ulam.functions.tracer import Trace, replay, trace


@dataclass(frozen=True, eq=False)
class Function:
    """Maps a point, with an entry for each name, to `rows` values."""

    call: Callable[[Any], Any]
    names: Sequence[str]
    rows: int
    role: str
    """What messages call it, such as "the model"."""
    trace: Trace | None = None
    obstacle: str | None = None
    """Why it has no graph, if one was wanted."""
    is_exact: bool = False
    """Whether the graph needs no checking, as a formula's does not."""
    batch: Callable[[Floats], Floats] | None = None
    """The real function at many points at once, if it can do that."""
    is_fast: bool = False
    """Whether the user has vectorized or compiled it, so that it needs no graph for speed."""

    def traced(self, call: Callable[[Any], Any] | None = None) -> Function:
        """With a graph if it can have one, traced from `call` if that is given."""
        try:
            found = trace(call or self.call, len(self.names))
        except Untraceable as obstacle:
            return self.untraced(str(obstacle))
        if found.graph.nodes[found.output].length not in (None, self.rows):
            return self.untraced("it returned the wrong number of values when traced")
        return dataclasses.replace(self, trace=found)

    def untraced(self, obstacle: str) -> Function:
        return dataclasses.replace(self, trace=None, obstacle=obstacle)

    def at_rows(self, kept: Integers) -> Function:
        """The same function, keeping only these of its values."""
        call = functools.partial(_select, self.untraced(""), kept)
        found = self.trace and self.trace.at_rows(kept, self.rows)
        return dataclasses.replace(self, call=call, rows=len(kept), trace=found)

    @property
    def notes(self) -> list[str]:
        """Why this function runs in a slow tier."""
        role = self.role.capitalize()
        if self.obstacle and not self.is_fast:
            return [f"{role} runs as plain Python, which is slow: {self.obstacle}."]
        program = vars(self).get("with_derivatives") or self.program  # Whichever is in use.
        if program is not None and program.uncompiled:
            name = program.uncompiled[0]
            return [f"{role} runs through NumPy, which is slower: {name} has no compiled form."]
        if program is not None and not program.can_compile:
            return [
                f"{role} runs through NumPy, which is slower: its {len(program.nodes):,} "
                "operations are too many to compile. Use whole arrays in place of loops."
            ]
        return []

    @functools.cached_property
    def program(self) -> Program | None:
        return None if self.trace is None else self.trace.program(self.rows)

    @functools.cached_property
    def with_derivatives(self) -> Program | None:
        """The program for the values and then each derivative, if the graph has them."""
        if self.trace is None:
            return None
        try:
            derivatives = differentiate(self.trace, len(self.names))
        except Untraceable:
            return None
        return None if derivatives is None else self.trace.program(self.rows, derivatives)

    def is_linear(self, inputs: Sequence[int]) -> bool:
        return self.trace is not None and is_linear(self.trace, inputs)

    def values(self, points: Floats, rows: slice = ALL_ROWS, *, exploring: bool = False) -> Floats:
        """Values of shape (points, rows). Where an exploring point raises, they are NaN."""
        if self.program is not None:
            return evaluate(self.program, points, rows, guarded=not exploring)[0]
        return self.real_values(points, exploring=exploring)

    def real_values(self, points: Floats, *, exploring: bool = False) -> Floats:
        with np.errstate(all="ignore"):
            if self.batch is not None:
                return self._real(self.batch(points)).astype(float, copy=False)
            returned = []
            for point, copy in zip(points, points.copy(), strict=True):
                value = self.at(copy, point, exploring=exploring)
                # A copy, since the function may return the same array each time.
                returned.append(value if isinstance(value, float) else self._checked(value).copy())
        values = np.empty((len(points), self.rows))
        if self.rows == 1 and all(isinstance(value, float) for value in returned):
            values[:, 0] = returned
        else:
            for row, value in zip(values, returned, strict=True):
                row[...] = value
        return values

    def within(self, point: Any) -> Any:
        """Its values inside another function, whose point may be traced."""
        if isinstance(point[0], Traced):
            if self.program is None:
                point[0].recorder.refuse(self.obstacle or "it was not to be traced")
            return replay(self.program, point)
        return np.broadcast_to(self._checked(self.call(np.array(point))), self.rows)

    def at(self, argument: Any, point: Floats, *, exploring: bool = False) -> Any:
        """One call of the real function. Its exception says at which point it was raised."""
        try:
            return self.call(argument)
        except Exception as error:
            if exploring:
                return np.nan
            self.blame(error, point)
            raise

    def blame(self, error: Exception, point: Floats) -> None:
        error.add_note(f"Raised by {self.role} at {self.describe(point)}.")

    def _real(self, returned: Any) -> Any:
        try:
            array = np.asarray(returned)
        except ValueError:
            raise InputError(
                f"{self.role.capitalize()} must return one array of numbers."
            ) from None
        if array.dtype.kind not in "biuf":
            kind = "None" if returned is None else f"values of type {array.dtype}"
            raise InputError(f"{self.role.capitalize()} must return real numbers, not {kind}.")
        return array

    def _checked(self, returned: Any) -> Any:
        array = self._real(returned)
        if array.ndim == 0 or array.size == self.rows:
            return array.ravel()
        raise InputError(
            f"{self.role.capitalize()} must return {self.rows} value(s) each time, but returned "
            f"shape {array.shape}."
        )

    def describe(self, point: Floats) -> str:
        return ", ".join(f"{n} = {v:.10g}" for n, v in zip(self.names, point, strict=True))

    def verify(self, points: Floats) -> None:
        """Raise `GraphMismatch` unless the graph gives the real function's values here."""
        if self.program is None or self.is_exact:
            return
        if not agrees(self.program, points, self.real_values(points, exploring=True)):
            raise GraphMismatch

    def checked(self, points: Floats) -> Function:
        """Itself, without its graph if that fails `verify`."""
        try:
            self.verify(points)
        except GraphMismatch as mismatch:
            return self.untraced(str(mismatch))
        return self


def _select(function: Function, kept: Integers, point: Floats) -> Floats:
    return function.within(point)[kept]
