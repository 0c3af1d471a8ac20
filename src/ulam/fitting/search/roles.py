"""Draws parameters from the parts they play in the model's graph.

A wanted size is passed down from the output until it reaches a parameter. The argument of `exp`
should change by about 1 between two rows; the terms of a sum should be alike, or cancel at a row;
a sine should turn at a frequency seen in the data. So the draws follow the units of the data and
of any constants in the model.
"""

from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.fitting.search.scales import Pairs, Scales
from ulam.functions.graph import Node, Program
from ulam.functions.interpreter import node_values
from ulam.functions.operations import OPERATIONS

PERIODIC = ("sin", "cos", "tan", "remainder", "ufunc")

_MAX_NODES = 300  # The walk is recursive.
_SUMS = ("add", "subtract", "hypot", "maximum", "minimum")
_INVERSES: dict[str, Any] = {"negative": np.negative, "absolute": np.abs, "sqrt": np.square}
_SCALAR_INVERSES: dict[str, Any] = {"exp": lambda size: np.log(np.abs(size)), **_INVERSES}


class _Goal(NamedTuple):
    """What a node should be, in each draw."""

    size: Floats
    """Its value at the second row of the pair."""
    is_change: bool = False
    """Whether the size is instead its change between the two rows."""
    is_signed: Any = False
    is_response: bool = False


def has_roles(program: Program | None) -> bool:
    return program is not None and program.is_row_wise and len(program.nodes) <= _MAX_NODES


def inputs_of(program: Program) -> list[frozenset[int]]:
    """The parameters that each node depends on."""
    found: list[frozenset[int]] = []
    for node in program.nodes:
        own = [node.attribute] if node.op == "input" else []
        found.append(frozenset(own).union(*(found[arg] for arg in node.args)))
    return found


class Roles:
    """Fills in the `unknown` columns of `points`."""

    def __init__(
        self, program: Program, scales: Scales, bounds: Floats, points: Floats, unknown: set[int]
    ) -> None:
        self.program, self.scales, self.bounds = program, scales, bounds
        self.points, self.unknown, self.count = points, unknown, len(points)
        self.inputs = inputs_of(program)

    def draw(self) -> None:
        pairs = self.scales.pairs(self.count)
        goal = _Goal(self.scales.y[pairs.rows[:, 1]], is_response=True)
        self._aim(self.program.outputs[0], goal, pairs)

    def _aim(self, position: int, goal: _Goal | None, pairs: Pairs) -> None:
        if not self._is_open(position):
            return
        node = self.program.nodes[position]
        inverses = _INVERSES if node.length else _SCALAR_INVERSES
        if node.op == "input":
            self._set(node.attribute, goal or self._near_one())
        elif node.op in ("multiply", "divide"):
            self._product(node, goal, pairs)
        elif node.op == "power":
            self._power(node, goal, pairs)
        elif node.op == "where":
            for arg in node.args:
                self._aim(arg, goal, pairs)
        elif node.op in inverses:
            goal = goal and goal._replace(size=inverses[node.op](goal.size))
            self._aim(node.args[0], goal, pairs)
        elif node.op in _SUMS or (node.op != "ufunc" and OPERATIONS[node.op].is_boolean):
            self._sum(node, goal, pairs)
        else:
            self._function(node)

    def _set(self, k: int, goal: _Goal) -> None:
        size = np.where(
            goal.is_signed, goal.size, np.abs(goal.size) * self.scales.signs(self.count)
        )
        self.points[:, k] = self.scales.within(size, *self.bounds[:, k])
        self.unknown.remove(k)

    def _product(self, node: Node, goal: _Goal | None, pairs: Pairs) -> None:
        left, right = node.args
        if left == right:
            self._aim(left, goal and _Goal(np.sqrt(np.abs(goal.size))), pairs)
            return
        is_quotient = node.op == "divide"
        is_shape = is_quotient and self._varies(right)
        first, second = self._in_order(right, left) if is_shape else self._in_order(left, right)
        if is_shape and (goal is None or goal.is_response):
            pairs = self.scales.pairs(self.count)
        self._aim(first, None, pairs)
        if goal is None and self._varies(first) and not self._varies(second):
            goal = self._near_one()._replace(is_change=True)  # As in (x - m)/s.
        if goal is not None and self._is_open(second):
            ends = self._at(first, pairs) ** (-1.0 if is_quotient and first == right else 1.0)
            is_change = goal.is_change and self._varies(first) and not self._varies(second)
            size = goal.size / (ends[1] - ends[0] if is_change else ends[1])
            goal = goal._replace(
                size=1 / size if is_quotient and second == right else size,
                is_change=goal.is_change and not self._varies(first) and not is_shape,
            )
        self._aim(second, goal, pairs)

    def _power(self, node: Node, goal: _Goal | None, pairs: Pairs) -> None:
        base, exponent = node.args
        if not self._is_open(base) and not self._varies(base):  # As in 10^(a - x).
            self._function(node)
            return
        self._aim(exponent, self._near_one(), pairs)
        if goal is not None and self._is_open(base):
            goal = _Goal(np.abs(goal.size) ** (1 / self._at(exponent, pairs)[1]), is_signed=True)
        self._aim(base, goal, pairs)

    def _sum(self, node: Node, goal: _Goal | None, pairs: Pairs) -> None:
        first, second = self._in_order(node.args[0], node.args[-1])
        if goal is not None and goal.is_response and node.op in _SUMS:
            for arg in (first, second):
                size = goal.size * self.scales.factors(self.count)
                self._aim(arg, goal._replace(size=size), self.scales.pairs(self.count))
            return
        self._aim(first, goal, pairs)
        if not self._is_open(second):
            return
        if goal is not None and goal.is_change and not self._varies(first):
            self._aim(second, goal, pairs)  # An offset plays no part in a change.
            return
        here, there = self._at(first, pairs)
        alike = there * self.scales.factors(self.count)
        if self._varies(second) or not self._varies(first):
            # Beside a zero, as in max(x - k, 0), the size must come from elsewhere.
            self._aim(second, _Goal(alike) if alike.any() else goal, pairs)
            return
        cancels = self.scales.chance(0.4 if node.op in ("add", "hypot") else 0.8, self.count)
        place = here + (there - here) * self.scales.generator.normal(0, 0.2, self.count)
        size = np.where(cancels, -place if node.op == "add" else place, alike)
        self._aim(second, _Goal(size, is_signed=cancels), pairs)

    def _function(self, node: Node) -> None:
        is_periodic = node.op in PERIODIC
        pairs = self.scales.pairs(self.count, anywhere=is_periodic and node.op != "ufunc")
        size = self.scales.factors(self.count)
        if is_periodic:
            turned = self.scales.frequencies(pairs.axis, self.count) * pairs.distances
            size = np.where(self.scales.chance(0.7, self.count), turned, size)
        first, *others = sorted(node.args, key=lambda arg: not self._varies(arg))
        self._aim(first, _Goal(size, is_change=self._varies(first)), pairs)
        for arg in filter(self._is_open, others):
            # Such as a Voigt profile's widths, or a Bessel function's order.
            here, there = self._at(first, pairs)
            unit = np.where(self.scales.chance(0.8, self.count), there - here, 1.0)
            self._aim(arg, _Goal(unit * self.scales.factors(self.count)), pairs)

    def _in_order(self, one: int, other: int) -> list[int]:
        """First the operand that can set the other's scale."""
        return sorted((one, other), key=lambda arg: (self._is_open(arg), not self._varies(arg)))

    def _near_one(self) -> _Goal:
        return _Goal(self.scales.factors(self.count))

    def _is_open(self, position: int) -> bool:
        return not self.unknown.isdisjoint(self.inputs[position])

    def _varies(self, position: int) -> bool:
        return self.program.nodes[position].length is not None

    def _at(self, position: int, pairs: Pairs) -> Floats:
        """A node's values at each pair of rows, of shape (2, draws)."""
        value = node_values(self.program, self.points, pairs.rows, through=position)[position]
        return np.broadcast_to(value, (self.count, 2)).T
