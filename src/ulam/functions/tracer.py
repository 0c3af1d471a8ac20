"""Runs a Python function on stand-ins, down each of its branches, to get its graph."""

import textwrap
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ulam.arrays import Integers
from ulam.functions.graph import Graph, Program, Untraceable
from ulam.functions.traced import Recorder, Traced

MAX_PATHS = 64

_LIBRARIES = ("ulam.", "numpy.", "scipy.", "pandas.")


@dataclass(frozen=True)
class Trace:
    graph: Graph
    output: int
    guard: int | None

    def program(self, rows: int, further_outputs: list[int] | None = None) -> Program:
        return self.graph.extract([self.output, *(further_outputs or [])], self.guard, rows)

    def at_rows(self, kept: Integers, rows: int) -> "Trace":
        """With only these of the output's values. Rows that are independent stay so."""
        program = self.program(rows)
        if not program.is_row_wise:
            recorder = Recorder(self.graph)
            output = recorder.wrap(self.output)
            return Trace(
                self.graph,
                (recorder.take(output, kept) if output.ndim else output).position,
                self.guard,
            )
        graph = Graph()
        graph.constants = [
            constant[kept] if constant.ndim else constant for constant in program.constants
        ]
        for node in program.nodes:
            graph.add(node._replace(length=node.length and len(kept)))
        return Trace(graph, program.outputs[0], program.guard)


def trace(function: Callable[[Any], Any], size: int) -> Trace:
    """The graph of `function(point)`, for a point of `size` entries.

    Raises `Untraceable`, with the line to blame, if there is none.
    """
    explorer = _Explorer(function, size)
    with np.errstate(all="ignore"):
        value, guard = explorer.explore([])
    if value is None:
        raise Untraceable(_blame(explorer.errors[0]))
    return Trace(explorer.graph, value.position, None if guard is None else guard.position)


def replay(program: Program, point: Sequence[Traced]) -> Traced:
    """A program's first output, recorded in the graph of a function that is being traced."""
    recorder, values = point[0].recorder, []
    for op, args, length, attribute in program.nodes:
        if op == "input":
            entries = [point[attribute + k] for k in range(length or 1)]
            values.append(entries[0] if length is None else recorder.concatenate(entries))
        elif op == "constant":
            values.append(recorder.capture(program.constants[attribute]))
        else:
            values.append(recorder.emit(op, [values[arg] for arg in args], length, attribute))
    if program.guard is not None and values[program.guard]:
        raise Untraceable("it reached a branch that raised")
    return values[program.outputs[0]]


class _Explorer(Recorder):
    """A recorder for the user's code: every number it meets is data, and every `if` a fork."""

    def __init__(self, function: Callable[[Any], Any], size: int) -> None:
        super().__init__(Graph())
        self.function = function
        self.size = size
        self.paths = 0
        self.errors: list[Exception] = []
        self.refusal: Untraceable | None = None
        self.script: list[bool] = []
        self.decisions: dict[int, bool] = {}
        self.captures = 0
        self.captured: dict[tuple[Any, ...], int] = {}

    def explore(self, script: list[bool]) -> tuple[Traced | None, Traced | None]:
        """The value and the guard, merged over all paths that start with these decisions."""
        value = self._run(script)
        guard = self._literal(1.0) if value is None else None
        conditions, taken = list(self.decisions), list(self.decisions.values())
        for fork in reversed(range(len(script), len(taken))):
            condition = self.wrap(conditions[fork])
            other_value, other_guard = self.explore([*taken[:fork], False])
            value = self._merge(condition, value, other_value, absent=np.nan)
            guard = self._merge(condition, guard, other_guard, absent=0.0)
        return value, guard

    def _run(self, script: list[bool]) -> Traced | None:
        """One path's value, or None if it raised."""
        self.script, self.decisions, self.captures, self.selections = script, {}, 0, 0
        self.paths += 1
        value = None
        try:
            value = self.lift(self.function(self.emit("input", (), self.size, 0)))
        except Exception as error:
            self.errors.append(error)
        # Kept apart from the errors, since the function may have caught it and carried on.
        if self.refusal is not None:
            raise Untraceable(_blame(self.refusal))
        return value

    def _merge(
        self, condition: Traced, if_true: Traced | None, if_false: Traced | None, absent: float
    ) -> Traced | None:
        if if_true is None and if_false is None:
            return None
        choices = (self._literal(absent) if c is None else c for c in (if_true, if_false))
        return self.apply("where", condition, *choices)

    def _literal(self, number: float) -> Traced:
        return self.emit("literal", attribute=number)

    def decide(self, condition: Traced) -> bool:
        if condition.position not in self.decisions:
            fork = len(self.decisions)
            if max(fork, self.paths) > MAX_PATHS:
                self.refuse(
                    f"it has over {MAX_PATHS} paths through its ifs and loops. Use np.where"
                )
            self.decisions[condition.position] = fork >= len(self.script) or self.script[fork]
        return self.decisions[condition.position]

    def capture(self, value: NDArray[Any]) -> Traced:
        """Paths that have not parted yet share their constants, and so all their nodes."""
        self.captures += 1
        moment = (self.captures, *self.decisions.items())
        if moment not in self.captured:
            self.captured[moment] = self.graph.add_constant(value)
            return self.wrap(self.captured[moment])
        constant = self.wrap(self.captured[moment])
        if not np.array_equal(self.graph.constants[constant.node.attribute], value, equal_nan=True):
            self.refuse("its numbers change from one call to the next")
        return constant

    def refuse(self, reason: str) -> NoReturn:
        refusal = Untraceable(reason)
        self.refusal = self.refusal or refusal
        raise refusal


def _blame(error: Exception) -> str:
    """Why tracing failed, at the deepest line of the user's own code."""
    reason = str(error) if isinstance(error, Untraceable) else "it needs plain numbers there"
    frames = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not str(frame.f_globals.get("__name__")).startswith(_LIBRARIES)
    ]
    if not frames:
        return reason
    (place,) = traceback.StackSummary.extract(frames[-1:])
    quoted = f" ({textwrap.shorten(place.line, 70, placeholder=' …')})" if place.line else ""
    return f"at {Path(place.filename).name}, line {place.lineno}{quoted}, {reason}"
