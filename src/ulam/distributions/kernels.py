"""The compiled loops behind tables, correlations and the user's functions."""

from typing import Any

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.engine.jit import kernel
from ulam.engine.lanes import Lanes, any_lane, as_lanes, fma, gather, in_kernels, spread, where
from ulam.engine.vecmath.arithmetic import nearest_whole
from ulam.engine.vector import LANES


def in_lanes(array: Floats) -> Any:
    """A view whose last axis is cut into vectors."""
    return array.reshape(*array.shape[:-1], array.shape[-1] // LANES, LANES)


@kernel
def pair_up(odds: Floats, aliases: Integers, stack: Integers) -> None:
    """Vose's alias table. `odds` come in with mean 1, and leave as each cell's chance to stay."""
    size = len(odds)
    poor, rich = 0, size  # The two lists grow from the two ends of `stack`.
    for k in range(size):
        aliases[k] = k
        if odds[k] < 1:
            stack[poor], poor = k, poor + 1
        else:
            stack[rich - 1], rich = k, rich - 1
    while poor > 0 and rich < size:
        taker, giver = stack[poor - 1], stack[rich]
        aliases[taker] = giver
        odds[giver] -= 1 - odds[taker]
        if odds[giver] < 1:
            stack[poor - 1], rich = giver, rich + 1
        else:
            poor -= 1


@in_kernels
def _nearest_cell(place: Lanes) -> tuple[Lanes, Lanes]:
    whole, bits = nearest_whole(place, 1.0)
    return place - whole, bits & 0xFFFFFFFF


@kernel
def interpolate(table: Floats, terms: int, per_unit: float, scores: Any, missed: Integers) -> int:
    """Replace each score by its cell's polynomial. List and count those whose cell has none."""
    vectors, count, last = as_lanes(scores), 0, len(table) // terms - 1
    for group in range(len(vectors)):
        z = vectors[group]
        place = fma(z, per_unit, last / 2)
        offset, cell = _nearest_cell(where(place > 0, where(place < last, place, last), 0))
        first, x = cell * terms, spread(0.0)
        for term in range(terms):
            x = fma(x, offset, gather(table[term:], first))
        vectors[group] = x
        if any_lane(x != x):
            for lane in range(LANES):
                if np.isnan(scores[group, lane]):
                    missed[count], count = group * LANES + lane, count + 1
            vectors[group] = where(x != x, z, x)
    return count


@kernel
def mix(factor: Floats, normals: Any, out: Any) -> None:
    """out = factor·normals, with the same bits on any BLAS."""
    sources, sums = as_lanes(normals), as_lanes(out)
    for start in range(0, sums.shape[1], 32):
        stop = min(start + 32, sums.shape[1])
        for row in range(len(sums)):
            total = sums[row, start:stop]
            for group in range(len(total)):
                total[group] = spread(0.0)
            for column in range(len(sources)):
                weight, source = factor[row, column], sources[column, start:stop]
                if weight != 0:
                    for group in range(len(total)):
                        total[group] = fma(source[group], weight, total[group])
