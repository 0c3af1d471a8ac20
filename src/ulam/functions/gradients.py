"""The gradient of a scalar, built on the graph in reverse mode, at a few times the value's cost.

A node's adjoint is the output's derivative by it. An array's may be one scalar, for each entry.
"""

import functools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ulam.functions.derivatives import chained, reduction_partial, shaped_like
from ulam.functions.graph import OPAQUE_OPS, Program, ancestors
from ulam.functions.operations import OPERATIONS
from ulam.functions.traced import Recorder, Traced
from ulam.functions.tracer import Trace


def with_gradient(trace: Trace, size: int) -> Program | None:
    """A program whose rows are the value and then the gradient; None if the graph has none."""
    recorder, nodes = Recorder(trace.graph), trace.graph.nodes
    recorder.selections = -len(nodes)  # Its own are as many as the function made.
    order, varying = ancestors(nodes, [trace.output]), set[int]()
    for position in order:
        if nodes[position].op == "input" or varying.intersection(nodes[position].args):
            varying.add(position)
    parts: dict[int, list[Traced]] = defaultdict(list, {trace.output: [recorder.lift(1.0)]})
    whole, entries = [recorder.lift(np.zeros(size))], [recorder.lift(0.0)] * size
    for position in reversed(order):
        if position not in varying or not parts[position]:
            continue
        value, adjoint = recorder.wrap(position), _total(parts[position])
        if value.node.op in OPAQUE_OPS:
            return None
        if value.node.op == "input" and value.ndim:
            whole.append(adjoint)
        elif value.node.op == "input":
            entries[value.node.attribute] = adjoint
        for arg, part in _passed_back(value, adjoint, varying):
            parts[arg.position].append(part)
    has_entries = any(entry.node.op != "literal" or entry.node.attribute for entry in entries)
    gradient = _total([*whole, recorder.concatenate(entries)] if has_entries else whole)
    output = recorder.concatenate([recorder.wrap(trace.output), gradient])
    return trace.graph.extract([output.position], trace.guard, 1 + size)


def _total(parts: list[Traced]) -> Traced:
    return functools.reduce(functools.partial(parts[0].recorder.apply, "add"), parts)


def _passed_back(
    value: Traced, adjoint: Traced, varying: set[int]
) -> Iterator[tuple[Traced, Traced]]:
    recorder, node = value.recorder, value.node
    args = [recorder.wrap(arg) for arg in node.args]
    if node.op in OPERATIONS:
        for arg, rule in zip(args, OPERATIONS[node.op].partials, strict=True):
            if rule is not None and arg.position in varying:
                part = chained(
                    recorder.lift(rule(*args, value) if callable(rule) else rule), adjoint
                )
                yield arg, part if arg.ndim else recorder.reduce("sum", shaped_like(value, part))
        return
    match node.op:
        case "sum":
            yield args[0], adjoint
        case "prod" | "max" | "min":
            yield args[0], chained(reduction_partial(value, args[0]), adjoint)
        case "take":
            yield (
                args[0],
                recorder.emit("scatter", [shaped_like(value, adjoint), args[1]], args[0].size),
            )
        case "matvec":
            matrix = recorder.graph.constants[args[0].node.attribute]
            yield args[1], recorder.matvec(matrix.T, shaped_like(value, adjoint))
        case "cumsum":
            backwards = recorder.take(shaped_like(value, adjoint), slice(None, None, -1))
            totals = recorder.emit("cumsum", [backwards], value.size)
            yield args[0], recorder.take(totals, slice(None, None, -1))
        case "concatenate":
            start = 0
            for arg in args:
                place, start = (
                    slice(start, start + arg.size) if arg.ndim else start,
                    start + arg.size,
                )
                yield arg, recorder.take(adjoint, place) if adjoint.ndim else adjoint
