"""Draws points, carries them through the map, evaluates them and adds them up, a tile at a time.

Points come eight to a group. Totals are kept by lane, and by level: the bit length of the group's
number. So they also give the estimate as it stood at every power of two.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from ulam.arrays import Floats, Integers
from ulam.engine.jit import helper, kernel
from ulam.engine.lanes import (
    Lanes,
    any_lane,
    as_lanes,
    fma,
    gather_pairs,
    lane_numbers,
    larger,
    spread,
    where,
)
from ulam.engine.streams import philox, take_index, to_uniform
from ulam.engine.vector import LANES
from ulam.functions.tiles import Pointer, call_tile
from ulam.integration.sobol import scramble

BIN_BITS = 6
BINS = 2**BIN_BITS

SUM, SIZE, NONZERO, SQUARES = range(4)
SQUARE_SCALES = (2.0**600, 1.0, 2.0**-600)
"""Squares of tiny, ordinary and huge values are summed apart, so that none overflows."""
TOTALS = SQUARES + len(SQUARE_SCALES)

FINISHED, CALL_FAILED = -1, -2

_BELOW_ONE = 1 - 2.0**-53


class Grid(NamedTuple):
    """A map's bins. It may fork into branches, each for the points nearest to one centre."""

    edges: Floats
    """(axes, BINS + 1) for each branch, side by side; empty for no map."""
    centres: Floats = np.empty((0, 0))


class Source(NamedTuple):
    key: int
    stream: int
    directions: Integers
    """Sobol's; empty for random points."""
    grid: Grid
    level: Floats


class Room(NamedTuple):
    words: Lanes
    """(tile groups, axes): the points before the map."""
    points: Lanes
    jacobians: Lanes
    values: Lanes
    """(tile groups, components)"""
    sobol: Lanes
    """(1 + levels, axes): the state, then its steps."""


@kernel
def sample(
    source: Source, function: Pointer, first: int, count: int, room: Room, totals: Any, largest: Any
) -> int:
    """Add `count` points from group `first` on to totals (levels, components, TOTALS).

    `largest` (components, kept) holds each lane's largest sizes. Gives `FINISHED`, `CALL_FAILED`,
    or the number of points in a tile that holds a value that is not finite.
    """
    work = Room(
        as_lanes(room.words),
        as_lanes(room.points),
        as_lanes(room.jacobians),
        as_lanes(room.values),
        as_lanes(room.sobol),
    )
    streams = lane_numbers(source.stream * LANES)
    if len(source.directions):
        scramble(source.directions, source.key, streams, first, work.sobol[1:], work.sobol[0])
    while count > 0:
        taken = min(count, LANES * len(work.points))
        groups = (taken + LANES - 1) // LANES
        _fill(source, streams, first, groups, work)
        if not call_tile(function, work.points, work.values, taken, (0, len(source.level))):
            return CALL_FAILED
        for k in range(len(source.level)):
            values, done = work.values[:groups, k], 0
            if len(source.grid.edges):
                for group in range(groups):
                    values[group] *= work.jacobians[group]
            while done < groups:
                level = 64 - leading_zeros(first + done)
                part = values[done : (1 << level) - first]
                into = as_lanes(totals)[level, k]
                if not _add(
                    part, taken - done * LANES, source.level[k], into, as_lanes(largest)[k]
                ):
                    return taken
                done += len(part)
        first, count = first + groups, count - taken
    return FINISHED


@helper
def _fill(source: Source, streams: Lanes, first: int, groups: int, work: Room) -> None:
    axes, is_mapped = work.points.shape[1], len(source.grid.edges) > 0
    words, points = work.words, work.points
    if len(source.directions):
        state = work.sobol[0]
        for group in range(groups):
            step = work.sobol[1 + trailing_zeros(first + group + 1)]
            for axis in range(axes):
                words[group, axis] = word = state[axis]
                points[group, axis], state[axis] = to_uniform(word), word ^ step[axis]
    else:
        pairs = (axes + 1) >> 1
        for pair in range(pairs):
            axis, partner = 2 * pair, min(2 * pair + 1, axes - 1)
            for group in range(groups):
                left, right = philox(source.key, streams, (first + group) * pairs + pair)
                points[group, partner], points[group, axis] = to_uniform(right), to_uniform(left)
                if is_mapped:
                    words[group, partner], words[group, axis] = right, left
    if is_mapped:
        for group in range(groups):
            work.jacobians[group] = _through_map(source.grid, words[group], points[group])


@helper
def _through_map(grid: Grid, words: Lanes, point: Lanes) -> Lanes:
    """A word's leading bits pick a bin, and the rest a place in it. Gives the Jacobian."""
    jacobian, branch, branches = spread(1.0), spread(0), len(grid.centres)
    if branches:
        branch, words[0] = take_index(words[0], branches)
    first_bin = (branch << BIN_BITS) + branch
    for axis in range(len(words)):
        left, right = gather_pairs(grid.edges[axis], first_bin + (words[axis] >> (64 - BIN_BITS)))
        width = right - left
        place = fma(to_uniform(words[axis] << BIN_BITS), width, left)
        point[axis] = where(place < _BELOW_ONE, place, _BELOW_ONE)
        jacobian *= BINS * width
    if branches:
        return where(_nearest(grid.centres, point) == branch, branches * jacobian, 0.0)
    return jacobian


@helper
def _nearest(centres: Floats, point: Lanes) -> Lanes:
    nearest, least = spread(0), spread(np.inf)
    for k in range(len(centres)):
        squares = spread(0.0)
        for axis in range(len(point)):
            gap = point[axis] - centres[k, axis]
            squares = fma(gap, gap, squares)
        nearest, least = (
            where(squares < least, spread(k), nearest),
            where(squares < least, squares, least),
        )
    return nearest


@kernel
def multiply_by_jacobians(edges: Floats, units: Floats, products: Floats) -> None:
    """The map's Jacobians where it gives these points, of shape (axes, points)."""
    for axis in range(len(units)):
        for point in range(len(products)):
            found = 0
            for bit in range(BIN_BITS):
                step = BINS >> (bit + 1)
                found += step * (edges[axis, np.uint64(found + step)] <= units[axis, point])
            products[point] *= BINS * (edges[axis, found + 1] - edges[axis, found])


@helper
def _add(values: Lanes, count: int, level: float, totals: Lanes, largest: Lanes) -> bool:
    """False if a value is not finite."""
    last = len(values) - 1
    is_wanted = lane_numbers(last * LANES) < count
    values[last] = where(is_wanted, values[last], 0.0)
    size = nonzero = peak = total = squares = spread(0.0)
    for group in range(len(values)):
        magnitude = abs(values[group])
        size, peak = size + magnitude, larger(magnitude, peak)
        nonzero += where(magnitude > 0.0, 1.0, 0.0)
        if group < last:
            offset = values[group] - level
            total, squares = total + offset, fma(offset, offset, squares)
    if any_lane(size - size != 0.0):
        return False
    if any_lane(peak > largest[-1]):
        for group in range(len(values)):
            _keep_largest(largest, abs(values[group]))

    peak = larger(peak, abs(level))
    slot = 2 if any_lane(peak > 1e135) else 1 if any_lane(peak > 1e-120) else 0
    scale = SQUARE_SCALES[slot]
    if slot != 1 and any_lane(peak > 0.0):
        squares = spread(0.0)
        for group in range(last):
            offset = (values[group] - level) * scale
            squares = fma(offset, offset, squares)
    offset = where(is_wanted, values[last] - level, 0.0)
    totals[SUM] += total + offset
    totals[SIZE] += size
    totals[NONZERO] += nonzero
    totals[SQUARES + slot] += fma(offset * scale, offset * scale, squares)
    return True


@helper
def _keep_largest(largest: Lanes, size: Lanes) -> None:
    if any_lane(size > largest[-1]):
        for rank in range(len(largest)):
            kept = largest[rank]
            largest[rank], size = larger(kept, size), where(kept > size, size, kept)
