"""Arithmetic on a value and its shifts, which keep their digits beside a large value."""

from typing import Any, NamedTuple

import numpy as np

from ulam.functions.graph import Node
from ulam.functions.interpreter import apply


class Scalar(NamedTuple):
    value: Any
    shift: Any = None
    """For each resample; None if it cannot move."""

    @property
    def moved(self) -> Any:
        return self.value if self.shift is None else self.value + self.shift


def _sum(*parts: Any) -> Any:
    first, *others = [part for part in parts if part is not None] or [None]
    return sum(others, first)


def _times(shift: Any, factor: Any) -> Any:
    return shift if shift is None or (np.ndim(factor) == 0 and factor == 1) else shift * factor


def add(a: Scalar, b: Scalar) -> Scalar:
    return Scalar(a.value + b.value, _sum(a.shift, b.shift))


def multiply(a: Scalar, b: Scalar) -> Scalar:
    from_a = None if a.shift is None else a.shift * b.moved
    return Scalar(a.value * b.value, _sum(from_a, _times(b.shift, a.value)))


def divide(a: Scalar, b: Scalar) -> Scalar:
    value = np.divide(a.value, b.value)
    shift = _sum(a.shift, _times(b.shift, -value))
    return Scalar(value, None if shift is None else shift / b.moved)


def operate(node: Node, args: list[Scalar], value: Any) -> Scalar:
    if all(arg.shift is None for arg in args):
        return Scalar(value)
    match node.op, args:
        case "add", [a, b]:
            shift = _sum(a.shift, b.shift)
        case "subtract", [a, b]:
            shift = _sum(a.shift, _times(b.shift, -1.0))
        case "multiply", [a, b]:
            shift = multiply(a, b).shift
        case "divide", [a, b]:
            shift = divide(a, b).shift
        case "sqrt", [a] if value > 0:
            shift = a.shift / (np.sqrt(a.moved) + value)
        case _:
            shift = apply(node, [np.asarray(arg.moved) for arg in args]) - value
    return Scalar(value, shift)
