"""How a distribution's variates are made: a function of vectors, and the numbers that it needs."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from ulam.arrays import Floats
from ulam.engine.vector import LANES, Vector

BATCH = 2 * LANES
"""Philox gives two words a lane, so variates come in multiples of this."""

_PART_SHIFT = 20


class Stream(NamedTuple):
    """Variate i of a stream depends on the key, the number and i alone."""

    key: int
    number: int = 0
    start: int = 0
    """The first variate wanted: a multiple of `BATCH`."""

    def part(self, k: int) -> Stream:
        """An independent stream, for component k of a vector."""
        return Stream(self.key, self.number + (k << _PART_SHIFT), self.start)


class Random(Protocol):
    """What a recipe draws on. Each call gives a fresh, independent variate in every lane."""

    def uniform(self) -> Vector: ...

    def normal(self) -> Vector: ...

    def gamma(self, shape: Vector) -> Vector:
        """For a shape of 1 or more."""

    def entry(self, index: Vector) -> Vector:
        """The recipe's table at whole-numbered reals."""


class Recipe:
    """`variate(random, *parameters)` is compiled once; the numbers arrive at run time."""

    def __init__(
        self, variate: Callable[..., Vector], *parameters: float, table: Floats | None = None
    ) -> None:
        self.variate = variate
        self.arity = len(parameters)
        self.numbers = np.array(
            parameters if table is None else np.append(parameters, table), float
        )

    def fill(self, stream: Stream, out: Floats) -> None:
        """`out` is contiguous, and a multiple of `BATCH` long."""
        from ulam.distributions.generator import compiled

        fill = compiled(self.variate, self.arity)
        fill(*stream, len(out), self.numbers.ctypes.data, out.ctypes.data)


def _uniform(random: Random) -> Vector:
    return random.uniform()


def _normal(random: Random) -> Vector:
    return random.normal()


UNIFORMS, NORMALS = Recipe(_uniform), Recipe(_normal)


def padded(count: int) -> int:
    return count + -count % BATCH
