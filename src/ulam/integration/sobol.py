"""Sobol points, scrambled anew in each lane, so that lanes are independent replicates."""

import functools
import importlib.util
from pathlib import Path
from typing import Any

import numpy as np

from ulam.arrays import Integers
from ulam.engine.jit import helper
from ulam.engine.lanes import Lanes, spread
from ulam.engine.streams import philox

BITS = 40


@functools.cache
def _joe_and_kuo() -> tuple[Any, Any]:
    """Their polynomials and first numbers, from SciPy's file: importing scipy.stats takes 0.4 s."""
    package: Any = importlib.util.find_spec("scipy")
    with np.load(Path(package.origin).parent / "stats" / "_sobol_direction_numbers.npz") as table:
        return table["poly"], table["vinit"]


@functools.cache
def direction_numbers(dimensions: int) -> Integers:
    """Binary fractions in 64 bits, of shape (dimensions, BITS)."""
    polynomials, firsts = _joe_and_kuo()
    rows = [[1] * BITS]
    for polynomial, first in zip(polynomials[1:dimensions].tolist(), firsts[1:], strict=False):
        degree = polynomial.bit_length() - 1
        row = first[:degree].tolist()
        while len(row) < BITS:
            number = row[-degree]
            for lag in range(1, degree + 1):
                number ^= (polynomial >> (degree - lag) & 1) * row[-lag] << lag
            row.append(number)
        rows.append(row)
    return (np.array(rows, np.uint64) << np.arange(63, 63 - BITS, -1, dtype=np.uint64)).view(
        np.int64
    )


@helper
def scramble(
    numbers: Integers, key: int, streams: Lanes, first: int, steps: Lanes, state: Lanes
) -> None:
    """Matoušek's linear scramble and a digital shift, with `state` set to point number `first`.

    From point i to the next, the state changes by steps[trailing zeros of i + 1].
    """
    gray_code = first ^ (first >> 1)
    for axis in range(len(state)):
        state[axis], _ = philox(key, streams, 64 * axis + 63)
        for level in range(len(steps)):
            steps[level, axis] = spread(0)
        for digit in range(len(steps)):
            # Each digit flips itself, and a random choice of the later ones.
            word, _ = philox(key, streams, 64 * axis + digit)
            column = (word | (1 << 63)) >> digit
            for level in range(digit, len(steps)):
                if numbers[axis, level] << digit < 0:
                    steps[level, axis] ^= column
        for level in range(len(steps)):
            if gray_code >> level & 1:
                state[axis] ^= steps[level, axis]
