"""The graph of a function of one point. Its values are scalars and one-dimensional arrays.

Besides the elementwise operations and the reductions, a node is one of:

=============  ===============================================================
input          entries of the point, from position `attribute`
data           an array that follows the point in the inputs; `attribute` is (point's size, index)
constant       captured number or array `attribute`, supplied at run time
literal        the number `attribute`, which is part of the structure
take           an array's entries at constant indices
scatter        the reverse: values added up at constant indices, in an array of zeros
concatenate    scalars and arrays, end to end
cumsum         running totals
matvec         a constant matrix times an array
quantile       of an array, at probability `attribute`; not compiled
ufunc          the ufunc `attribute`, elementwise; not compiled
=============  ===============================================================
"""

from __future__ import annotations

import functools
import hashlib
import marshal
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ulam.functions.operations import FUNCTION_NAMES, OPERATIONS, REDUCTIONS

MAX_NODES = 100_000
# Each use of an array keeps a copy. Past this many numbers, only so many copies are allowed.
MAX_CAPTURED, MAX_COPIES = 2**27, 32
OPAQUE_OPS = ("ufunc", "quantile")
# In additions. A function such as exp is written out in full each time, and a sum is a loop.
MAX_COMPILING_WORK = 12_000
_COMPILING_WORK = {**dict.fromkeys(FUNCTION_NAMES, 20), **dict.fromkeys(REDUCTIONS, 5)}
_COMPILING_WORK |= dict.fromkeys(("absolute", "sqrt", "maximum", "minimum", "where"), 1)
_MADE_WHOLE = ("concatenate", "cumsum", "matvec", "scatter")


class Untraceable(Exception):
    """The function does something that a graph cannot hold. The message says what to change."""


class Node(NamedTuple):
    op: str
    args: tuple[int, ...] = ()
    """Positions of earlier nodes."""
    length: int | None = None
    """None for a scalar."""
    attribute: Any = None

    @property
    def is_elementwise(self) -> bool:
        return self.op in OPERATIONS or self.op == "ufunc"


def ancestors(nodes: Sequence[Node], positions: Iterable[int]) -> list[int]:
    """These nodes and all that they need, in order."""
    needed = set(positions)
    for position in range(max(needed), -1, -1):
        if position in needed:
            needed.update(nodes[position].args)
    return sorted(needed)


class Graph:
    """Nodes in the order they were made, each stored once."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.constants: list[NDArray[Any]] = []
        self._positions: dict[Node, int] = {}
        self._captured = self._largest = 0

    def add(self, node: Node) -> int:
        position = self._positions.setdefault(node, len(self.nodes))
        if position == len(self.nodes):
            if position == MAX_NODES:
                raise Untraceable(
                    f"it takes over {MAX_NODES:,} operations. Use whole arrays in place of loops"
                )
            self.nodes.append(node)
        return position

    def add_constant(self, value: NDArray[Any]) -> int:
        self._captured, self._largest = self._captured + value.size, max(self._largest, value.size)
        if self._captured > max(MAX_CAPTURED, MAX_COPIES * self._largest):
            raise Untraceable(
                f"it reads large arrays over {MAX_COPIES} times. Combine them outside it"
            )
        self.constants.append(np.asarray(value, order="C"))
        length = len(value) if value.ndim else None
        return self.add(Node("constant", (), length, len(self.constants) - 1))

    def extract(self, outputs: Sequence[int], guard: int | None, rows: int) -> Program:
        kept = ancestors(self.nodes, [*outputs] if guard is None else [*outputs, guard])
        moved = {old: new for new, old in enumerate(kept)}
        nodes: list[Node] = []
        constants: list[NDArray[Any]] = []
        for op, args, length, attribute in map(self.nodes.__getitem__, kept):
            if op == "constant":
                constants.append(self.constants[attribute])
                attribute = len(constants) - 1
            nodes.append(Node(op, tuple(map(moved.__getitem__, args)), length, attribute))
        new_guard = None if guard is None else moved[guard]
        return Program(nodes, constants, [moved[output] for output in outputs], new_guard, rows)


@dataclass(frozen=True, eq=False)
class Program:
    """The part of a graph that computes some outputs, each broadcast to `rows` values."""

    nodes: list[Node]
    constants: list[NDArray[Any]]
    outputs: list[int]
    guard: int | None
    """A node that is true where the real function took a branch that raised."""
    rows: int

    def with_outputs(self, slots: Sequence[int]) -> Program:
        """The part that computes these of its outputs."""
        graph = Graph()
        graph.nodes, graph.constants = self.nodes, self.constants
        return graph.extract([self.outputs[slot] for slot in slots], self.guard, self.rows)

    @functools.cached_property
    def is_row_wise(self) -> bool:
        """Whether a range of rows can be computed without the others."""
        return all(
            node.is_elementwise
            or node.op in ("constant", "data")
            or (node.length is None and not node.args)
            for node in self.nodes
        )

    @functools.cached_property
    def uncompiled(self) -> list[str]:
        """The names of its operations that have no compiled form and no derivative."""
        opaque = (node for node in self.nodes if node.op in OPAQUE_OPS)
        return [getattr(node.attribute, "__name__", node.op) for node in opaque]

    @functools.cached_property
    def can_compile(self) -> bool:
        """Whether it has a compiled form, which takes at most some seconds to make."""
        work = sum([_COMPILING_WORK.get(node.op, 1) for node in self.nodes])
        return work <= MAX_COMPILING_WORK and not self.uncompiled

    @functools.cached_property
    def stored(self) -> list[int]:
        """The arrays that compiled code keeps in memory, since it cannot make them as it goes."""
        nodes = self.nodes
        stored = {k for k, node in enumerate(nodes) if node.op in _MADE_WHOLE}
        stored |= {node.args[1] for node in nodes if node.op == "matvec"}
        picked = {node.args[0] for node in nodes if node.op == "take"}
        stored |= {k for k in picked if not self._is_light(k)}
        return sorted(k for k in stored if nodes[k].args)

    def _is_light(self, position: int, depth: int = 2) -> bool:
        """Whether an entry costs no more to work out again than to store, as in a + b·x."""
        op, args, length, _ = self.nodes[position]
        if length is None or not args:
            return True
        is_cheap = depth > 0 and op in ("add", "subtract", "multiply")
        return is_cheap and all(self._is_light(arg, depth - 1) for arg in args)

    @functools.cached_property
    def spent(self) -> list[list[int]]:
        """For each node, those whose values nothing needs after it."""
        last_uses = {arg: k for k, node in enumerate(self.nodes) for arg in node.args}
        spent: list[list[int]] = [[] for _ in self.nodes]
        for position in last_uses.keys() - {*self.outputs, self.guard}:
            spent[last_uses[position]].append(position)
        return spent

    @functools.cached_property
    def lengths(self) -> list[int]:
        """The distinct array lengths, which compiled code reads at run time."""
        return list(dict.fromkeys(n.length for n in self.nodes if n.length is not None))

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the structure, blind to the constants' values and the arrays' lengths."""
        slots = {length: slot for slot, length in enumerate(self.lengths)}
        structure = [
            (op, args, slots.get(length or 0), repr(attribute) if op == "ufunc" else attribute)
            for op, args, length, attribute in self.nodes
        ]
        # Version 2 writes equal values alike, whether or not they are one object.
        written = marshal.dumps((structure, self.outputs, self.guard, self.rows > 1), 2)
        return hashlib.sha256(written).hexdigest()
