"""Blocks of points from one source, and the tallies that they return."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.engine.codec import stored
from ulam.engine.lanes import empty_lanes
from ulam.engine.vector import LANES
from ulam.functions.tiles import TileFunction
from ulam.integration.kernel import BIN_BITS, CALL_FAILED, FINISHED, TOTALS, Room, Source, sample

LARGEST_KEPT = 8

# Vectors to a tile: compiled code wants the first-level cache, and Python few calls.
_COMPILED_TILE, _PYTHON_TILE = 384, 8192
_NO_TILE = np.empty((0, 0, LANES)), np.empty((0, 0, LANES)), 0


class NotFinite(Exception):
    """Its argument is a point of the unit cube at which the integrand is not finite."""


@stored("integral-tally", lasting=False)
class Tally(NamedTuple):
    totals: Floats
    """(levels, components, TOTALS, LANES)"""
    largest: Floats
    """(components, LARGEST_KEPT, LANES), in falling order."""
    last_tile: tuple[Floats, Floats, int]
    """The first block's last points and values, by lane, and how many there are."""

    @property
    def specimens(self) -> tuple[Floats, Floats]:
        *arrays, count = self.last_tile
        points, values = (_by_column(array).T[:count] for array in arrays)
        return points, values

    def merge(self, later: Tally) -> Tally:
        totals = later.totals.copy()
        totals[: len(self.totals)] += self.totals
        both = np.sort(np.concatenate([self.largest, later.largest], axis=1), axis=1)
        return Tally(totals, both[:, : -LARGEST_KEPT - 1 : -1], self.last_tile)


@stored("integral-points", lasting=False)
class Points(NamedTuple):
    """The points of a block at which the integrand is not zero."""

    bins: Integers
    """(points, axes)"""
    units: Floats
    jacobians: Floats
    sizes: Floats
    """(points, components): the integrand's absolute values, without the map's Jacobian."""

    def join(self, *later: Points) -> Points:
        return Points(*map(np.concatenate, zip(self, *later, strict=True))) if later else self


class Block(NamedTuple):
    source: Source
    points: range
    """Starting at a multiple of `LANES`."""
    wants_points: bool


@dataclass(frozen=True, eq=False)
class Sampler:
    function: TileFunction
    axes: int

    def __call__(self, block: Block) -> Any:
        return self._points(block) if block.wants_points else self._tally(block)

    def _tally(self, block: Block) -> Tally:
        vectors = _COMPILED_TILE if self.function.is_compiled else _PYTHON_TILE
        tally = self._run(block, max(4, vectors // (self.axes + self.function.rows)))[0]
        return tally._replace(last_tile=_NO_TILE) if block.points.start else tally

    def _points(self, block: Block) -> Points:
        """For a mapped block, which is taken as one tile."""
        room = self._run(block, len(block.points) // LANES)[1]
        bins = np.empty((self.axes, len(room.words), LANES), np.uint8)
        words = room.words.view(np.uint64).swapaxes(0, 1)
        np.right_shift(words, 64 - BIN_BITS, out=bins, casting="unsafe")
        units, values = _by_column(room.points), _by_column(room.values)
        columns: list[Any] = [bins.reshape(units.shape), units, room.jacobians.ravel(), values]
        if not (is_hit := values.any(axis=0)).all():
            columns = [column.compress(is_hit, axis=-1) for column in columns]
        bins, units, jacobians, values = columns
        return Points(bins.T, units.T, jacobians, np.abs(values.T, order="C") / jacobians[:, None])

    def _run(self, block: Block, tile: int) -> tuple[Tally, Room]:
        axes, components = self.axes, self.function.rows
        levels = (-(-block.points.stop // LANES)).bit_length() + 1
        tile = min(tile, -(-len(block.points) // LANES))
        room = Room(
            words=empty_lanes(tile, axes, dtype=np.int64),
            points=empty_lanes(tile, axes),
            jacobians=empty_lanes(tile),
            values=empty_lanes(tile, components),
            sobol=empty_lanes(1 + levels, axes, dtype=np.int64),
        )
        tally = Tally(
            np.zeros((levels, components, TOTALS, LANES)),
            np.zeros((components, LARGEST_KEPT, LANES)),
            (room.points, room.values, (len(block.points) - 1) % (tile * LANES) + 1),
        )
        with self.function.pointer() as (pointer, failure):
            first, count = block.points.start // LANES, len(block.points)
            status = sample(block.source, pointer, first, count, room, *tally[:2])
        if status == CALL_FAILED:
            raise failure.error
        if status != FINISHED:
            sizes = np.abs(room.values).sum(axis=1).ravel()[:status]
            group, lane = divmod(int(sizes.argmax()), LANES)  # A NaN counts as the largest.
            raise NotFinite(room.points[group, :, lane].copy())
        return tally, room


def _by_column(tile: Any) -> Any:
    """From (groups, columns, LANES) to (columns, points)."""
    return tile.swapaxes(0, 1).reshape(tile.shape[1], -1)
