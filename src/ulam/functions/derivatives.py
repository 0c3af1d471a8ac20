"""Exact derivatives, built on the graph in forward mode, and which inputs enter linearly."""

import functools
import operator
from collections.abc import Collection
from typing import Any

import numpy as np

from ulam.functions.graph import OPAQUE_OPS, Node, ancestors
from ulam.functions.operations import OPERATIONS
from ulam.functions.traced import Recorder, Traced, is_boolean
from ulam.functions.tracer import Trace

Tangents = dict[int, Any]
"""A node's derivative with respect to each input that it depends on."""

_LINEAR_MAPS = {"sum", "cumsum", "take", "concatenate", "matvec"}


def differentiate(trace: Trace, size: int) -> list[int] | None:
    """Add the output's derivative by each input to the graph; None if it has none."""
    recorder = Recorder(trace.graph)
    tangents: dict[int, Tangents] = {}
    for position in ancestors(trace.graph.nodes, [trace.output]):
        value = recorder.wrap(position)
        if value.node.op in OPAQUE_OPS:
            return None
        tangents[position] = _tangents(value, [tangents[arg] for arg in value.node.args])
    return [recorder.lift(tangents[trace.output].get(k, 0.0)).position for k in range(size)]


def _tangents(value: Traced, of_args: list[Tangents]) -> Tangents:
    recorder, node = value.recorder, value.node
    if node.op == "input":
        units = [1.0] if node.length is None else np.eye(node.length)
        return {node.attribute + k: recorder.lift(unit) for k, unit in enumerate(units)}
    args = [recorder.wrap(arg) for arg in node.args]
    inputs = sorted({k for tangents in of_args for k in tangents})
    if not inputs:
        return {}
    if node.op in _LINEAR_MAPS:
        return {k: _map_linearly(value, args, [t.get(k) for t in of_args]) for k in inputs}
    if node.op in OPERATIONS:
        terms = _elementwise_terms(value, args, of_args)
        return {k: functools.reduce(operator.add, parts) for k, parts in terms.items()}
    partial = reduction_partial(value, args[0])
    return {k: recorder.reduce("sum", chained(partial, of_args[0][k])) for k in inputs}


def _elementwise_terms(
    value: Traced, args: list[Traced], of_args: list[Tangents]
) -> dict[int, list[Traced]]:
    terms: dict[int, list[Traced]] = {}
    for rule, tangents in zip(OPERATIONS[value.node.op].partials, of_args, strict=True):
        if rule is not None and tangents:
            partial = value.recorder.lift(rule(*args, value) if callable(rule) else rule)
            for k, tangent in tangents.items():
                terms.setdefault(k, []).append(chained(partial, tangent))
    return terms


def chained(partial: Traced, tangent: Traced) -> Traced:
    for unit, other in ((partial, tangent), (tangent, partial)):
        if unit.node.op != "literal" or abs(unit.node.attribute) != 1:
            continue
        # A partial that is a product may hold 0·∞; and `+` would treat truth values as `or`.
        if not (is_boolean(other) or (other is partial and other.node.op == "multiply")):
            return other if unit.node.attribute == 1 else partial.recorder.apply("negative", other)
    return partial.recorder.apply("chain", partial, tangent)


def _map_linearly(value: Traced, args: list[Traced], tangents: list[Traced | None]) -> Traced:
    """The node's own operation, on its arguments' tangents."""
    recorder, node = value.recorder, value.node
    fixed = {"take": 1, "matvec": 0}.get(node.op)
    mapped = [
        arg if slot == fixed else shaped_like(arg, tangent)
        for slot, (arg, tangent) in enumerate(zip(args, tangents, strict=True))
    ]
    return recorder.emit(node.op, mapped, node.length)


def shaped_like(value: Traced, tangent: Traced | None) -> Traced:
    if tangent is None:
        return value.recorder.lift(np.zeros(value.shape))
    return tangent if tangent.shape == value.shape else tangent * np.ones(value.shape)


def reduction_partial(value: Any, array: Any) -> Traced:
    """The derivative of a product or an extreme by each entry."""
    if value.node.op == "prod":
        # Dividing the product by each factor would fail where one is zero.
        is_zero = array == 0
        zeros, safe = np.sum(is_zero), np.where(is_zero, 1.0, array)
        partial = np.where(zeros - is_zero == 0, np.prod(safe) / safe, 0.0)
    else:
        is_extreme = array == value
        partial = is_extreme / np.sum(is_extreme)
    return value.recorder.lift(partial)


def is_linear(trace: Trace, inputs: Collection[int]) -> bool:
    """Whether the output is a linear function of these inputs jointly, the others held fixed."""
    degrees: dict[int, int] = {}
    for position in ancestors(trace.graph.nodes, [trace.output]):
        node = trace.graph.nodes[position]
        degrees[position] = min(2, _degree(node, [degrees[arg] for arg in node.args], inputs))
    return degrees[trace.output] <= 1


def _degree(node: Node, of_args: list[int], inputs: Collection[int]) -> int:
    """0 for a constant, 1 for a linear function, more for anything else."""
    if node.op == "input":
        return any(node.attribute + k in inputs for k in range(node.length or 1))
    if node.op == "multiply":
        return sum(of_args)
    keeps_degree = (
        node.op in ("add", "subtract", "negative", *_LINEAR_MAPS)
        or (node.op == "divide" and not of_args[1])
        or (node.op == "where" and not of_args[0])
    )
    return max(of_args) if keeps_degree else 2 * any(of_args)
