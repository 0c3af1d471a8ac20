"""The components of a density that is written as a mixture, read from its graph.

Far from a narrow component, no value of the density hints at it. Alone, it is easily climbed.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from ulam.functions.graph import Program, Untraceable
from ulam.functions.traced import Recorder
from ulam.functions.tracer import Trace

_MOST_COMPONENTS, _DEEPEST = 16, 32


def components(trace: Trace) -> list[Program]:
    """The log-density of each, with its weight; none if the density is not a small mixture."""
    try:
        found = _Reader(trace).parts(trace.output, 0)
    except Untraceable:
        return []
    return [trace.graph.extract([part.position], None, 1) for part in found if found[1:]]


class _Reader:
    def __init__(self, trace: Trace) -> None:
        self.recorder = Recorder(trace.graph)
        self.parts = self._bounded(self._parts, lambda whole: whole)
        self.logs = self._bounded(self._logs, np.log)

    def _bounded(self, split: Callable[..., Any], unsplit: Callable[[Any], Any]) -> Any:
        @functools.cache
        def bounded(position: int, depth: int) -> list[Any]:
            whole = self.recorder.wrap(position)
            found = split(whole.node, depth + 1) if depth < _DEEPEST else None
            if found and len(found) > _MOST_COMPONENTS:
                raise Untraceable
            return found or [unsplit(whole)]

        return bounded

    def _parts(self, node: Any, depth: int) -> list[Any] | None:
        """Values whose exponentials add up to this one's, or nearly."""
        wrap = self.recorder.wrap
        match node.op, *node.args:
            case "logaddexp" | "maximum", a, b:
                return [*self.parts(a, depth), *self.parts(b, depth)]
            case "log", a:
                return self.logs(a, depth)
            case "add", a, b:
                return _sums(self.parts(a, depth), self.parts(b, depth))
            case "subtract", a, b:
                return [part - wrap(b) for part in self.parts(a, depth)]
            case "where", test, a, b:
                pairs = itertools.product(self.parts(a, depth), self.parts(b, depth))
                return [self.recorder.apply("where", wrap(test), *pair) for pair in pairs]
        return None

    def _logs(self, node: Any, depth: int) -> list[Any] | None:
        """The logarithms of terms that add up to this value, free of underflow."""
        wrap = self.recorder.wrap
        match node.op, *node.args:
            case "exp", a:
                return [wrap(a)]
            case "add", a, b:
                return [*self.logs(a, depth), *self.logs(b, depth)]
            case "multiply", a, b:
                return _sums(self.logs(a, depth), self.logs(b, depth))
            case "divide", a, b:
                return [term - np.log(wrap(b)) for term in self.logs(a, depth)]
            case "sum", a if wrap(a).size <= _MOST_COMPONENTS:
                return [entry for term in self.logs(a, depth) if term.ndim for entry in term]
        return None


def _sums(left: list[Any], right: list[Any]) -> list[Any]:
    return [a + b for a, b in itertools.product(left, right)]
