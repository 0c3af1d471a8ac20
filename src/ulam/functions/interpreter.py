"""Runs a program with NumPy, at a batch of points.

A scalar has shape (points, 1) and an array (points, length); constants broadcast against both.
"""

import math
from typing import Any

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.functions.graph import MAX_NODES, Node, Program
from ulam.functions.operations import OPERATIONS, REDUCTIONS

ALL_ROWS = slice(None)
TILE_ROWS = 16384
GUARD_REASON = "it reached a branch that raised an exception when traced"

# Room for NumPy's other order of summation and its own last bits.
_ROUNDING_ALLOWANCE = 64
_EPSILON = float(np.finfo(float).eps)


class GraphMismatch(Exception):
    """The graph does not describe the real function at some point, which must then be called."""

    def __str__(self) -> str:
        return super().__str__() or (
            "its traced form gives other values. It may keep state, draw random numbers, write to "
            "a slice or catch exceptions"
        )


def evaluate(
    program: Program, points: Floats, rows: slice = ALL_ROWS, *, guarded: bool = True
) -> Floats:
    """The outputs, of shape (outputs, points, rows). Only a row-wise program takes some rows."""
    wanted = range(program.rows)[rows]
    outputs = np.empty((len(program.outputs), len(points), len(wanted)))
    is_tiled = len(wanted) > TILE_ROWS and program.is_row_wise
    for start in range(0, len(wanted), TILE_ROWS) if is_tiled else [0]:
        part = slice(start, start + TILE_ROWS) if is_tiled else ALL_ROWS
        tile = slice(wanted[part].start, wanted[part].stop, wanted.step) if is_tiled else rows
        values = node_values(program, points, tile, keep=False)
        if guarded and program.guard is not None and np.any(values[program.guard]):
            raise GraphMismatch(GUARD_REASON)
        for slot, position in enumerate(program.outputs):
            outputs[slot, :, part] = values[position]
    return outputs


def agrees(program: Program, points: Floats, expected: Floats) -> bool:
    """Whether the first output has the expected values, to rounding."""
    outputs = evaluate(program, points, guarded=False)[0]
    with np.errstate(all="ignore"):  # The bound is never less than this, and costs far more.
        if (np.abs(outputs - expected) < _ROUNDING_ALLOWANCE * _EPSILON * np.abs(outputs)).all():
            return True
    for point, real, found in zip(points, expected, outputs, strict=True):
        differs = real != found
        if differs.any() and (differs := differs & ~(np.isnan(real) & np.isnan(found))).any():
            allowed = _ROUNDING_ALLOWANCE * rounding_bound(program, point)
            with np.errstate(invalid="ignore"):
                if not (np.isfinite(found) & (np.abs(real - found) <= allowed))[differs].all():
                    return False
    return True


def rounding_bound(program: Program, point: Floats) -> Floats:
    """How far rounding can move the first output: a running first-order error analysis."""
    values = node_values(program, point[None])
    bounds: list[Any] = []
    with np.errstate(all="ignore"):
        for node, value in zip(program.nodes, values, strict=True):
            args, of_args = [values[k] for k in node.args], [bounds[k] for k in node.args]
            inherited = _inherited_error(node, value, args, of_args) if args else 0.0
            bounds.append(inherited + _EPSILON * np.abs(value))
    return np.ravel(bounds[program.outputs[0]])


def _inherited_error(node: Node, value: Any, args: list[Any], errors: list[Any]) -> Any:
    if node.op in OPERATIONS:
        rules = OPERATIONS[node.op].partials
        partials = [rule(*args, value) if callable(rule) else rule or 0.0 for rule in rules]
        chain = OPERATIONS["chain"].on_arrays
        return sum(chain(np.abs(p), e) for p, e in zip(partials, errors, strict=True))
    if node.op in ("ufunc", "prod"):
        nudged = [arg + np.sign(arg) * error for arg, error in zip(args, errors, strict=True)]
        return np.abs(apply(node, nudged) - value)
    if node.op == "take":
        return apply(node, [errors[0], args[1]])
    if node.op == "matvec":
        return apply(node, [np.abs(args[0]), errors[1]])
    return apply(node._replace(op="max") if node.op in ("min", "quantile") else node, errors)


def node_values(
    program: Program,
    points: Floats,
    rows: slice | Integers = ALL_ROWS,
    through: int = MAX_NODES,
    *,
    keep: bool = True,
) -> list[Any]:
    """The nodes' values, as far as position `through`. Each point may have rows of its own."""
    values: list[Any] = []
    with np.errstate(all="ignore"):
        for node in program.nodes[: through + 1]:
            if node.args:
                value = apply(node, [values[arg] for arg in node.args])
            elif node.op == "input":
                value = points[:, node.attribute : node.attribute + (node.length or 1)]
            elif node.op == "data":
                size, index = node.attribute
                value = points[:, size:].reshape(len(points), -1, program.rows)[:, index, rows]
            elif node.op == "constant":
                value = program.constants[node.attribute]
                value = value if node.length is None else value[rows]
            else:
                value = np.float64(node.attribute)
            values.append(value)
            for position in () if keep else program.spent[len(values) - 1]:
                values[position] = None  # Or memory would grow with the graph.
    return values


def apply(node: Node, args: list[Any]) -> Any:
    if operation := OPERATIONS.get(node.op):
        value = operation.on_arrays(*args)
        return value.astype(float) if operation.is_boolean else value
    match node.op:
        case "ufunc":
            return node.attribute(*args).astype(float, copy=False)
        case "take":
            return args[0][..., np.atleast_1d(args[1])]
        case "scatter":
            values = np.atleast_2d(args[0])
            totals = np.zeros((len(values), node.length or 1))
            np.add.at(totals.T, np.atleast_1d(args[1]), values.T)
            return totals
        case "quantile":
            return _quantile(args[0], node.attribute)
        case "cumsum":
            return np.cumsum(args[0], axis=-1)
        case "matvec":
            # Unlike `@`, einsum uses no BLAS threads.
            return np.einsum("ij,...j->...i", *args)
        case "concatenate":
            parts = [np.atleast_2d(arg) for arg in args]
            points = max(len(part) for part in parts)
            return np.hstack([np.broadcast_to(part, (points, part.shape[1])) for part in parts])
    ufunc: Any = OPERATIONS[REDUCTIONS[node.op][0]].on_arrays
    return ufunc.reduce(args[0], axis=-1, keepdims=True)


def quantile_ranks(probability: float, size: int) -> tuple[int, int, float]:
    """The ranks, from zero, between which NumPy interpolates, and the weight of the upper."""
    rank = probability * (size - 1)
    return math.floor(rank), math.ceil(rank), rank % 1


def _quantile(array: Floats, probability: float) -> Floats:
    """As `np.quantile`, by a vectorised sort, which is several times faster."""
    ordered = np.sort(array, axis=-1)
    lower, upper, weight = quantile_ranks(probability, array.shape[-1])
    below, above, last = (ordered[..., [rank]] for rank in (lower, upper, -1))
    return np.where(np.isnan(last), np.nan, below + weight * (above - below) if weight else below)
