"""A run of points that can be lengthened."""

from __future__ import annotations

import copy
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ulam.engine.codec import stored
from ulam.engine.scheduler import LazyBlocks, Scheduler, enlargement
from ulam.engine.vector import LANES
from ulam.functions.tiles import TileFunction
from ulam.integration.integrand import Integrand
from ulam.integration.kernel import Grid, Source
from ulam.integration.reading import Reading
from ulam.integration.sampler import Block, Points, Sampler, Tally
from ulam.integration.sobol import direction_numbers

NO_MAP = Grid(np.empty((0, 0)))

_COMPILED_BLOCK, _POINTS_BLOCK, _PYTHON_BLOCK = 2**21, 2**17, 2**15
"""Coordinates to a block: a millisecond or two."""
_FEWEST_CALLS = 128
_COORDINATES_WORTH_A_THREAD = 2**18
# A checkpoint leaves out the points of larger steps of adaptation, which a resumed run repeats.
_COORDINATES_WORTH_SAVING = 2**16


@dataclass(eq=False)
class Job:
    """One integral's points. Every run gets streams of its own, so that pilots bias nothing."""

    integrand: Integrand
    function: TileFunction
    key: int
    scheduler: Scheduler
    partial: Callable[[Reading], Any]
    """Makes a result of an unfinished run, for a checkpoint."""
    spent: int = 0
    _streams: Iterator[int] = field(default_factory=itertools.count)

    def source(self, grid: Grid, *, is_sobol: bool) -> Source:
        axes = self.integrand.dimensions
        directions = direction_numbers(axes) if is_sobol else np.empty((0, 0), np.int64)
        return Source(self.key, next(self._streams), directions, grid, self.integrand.level)

    def points(self, grid: Grid, count: int) -> Points:
        """From `count` Sobol points under a map, for a power of two."""
        source = self.source(grid, is_sobol=True)
        blocks, options = self.blocks([source], range(count), wants_points=True)
        if self.function.calls_users_code and count * len(grid.edges) <= _COORDINATES_WORTH_SAVING:
            return self.scheduler.fold(self.sampler, blocks, _joined, None, **options)
        return Points.join(*self.scheduler.run(self.sampler, blocks, **options))

    @functools.cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.function, self.integrand.dimensions)

    def blocks(
        self, sources: Sequence[Source], points: range, *, wants_points: bool = False
    ) -> tuple[Sequence[Block], dict[str, Any]]:
        """Blocks in which the sources take turns, and how to run them. They count as spent."""
        axes, count = self.integrand.dimensions, len(points) * len(sources)
        most = _POINTS_BLOCK if wants_points else _COMPILED_BLOCK
        coordinates = most if self.function.is_compiled else _PYTHON_BLOCK
        size = max(LANES, coordinates >> (axes + self.function.rows).bit_length())
        if self.function.calls_users_code and self.integrand.users.batch is None:
            # Each call may be slow, so even a short run has enough blocks to share out.
            size = min(size, max(_FEWEST_CALLS, 4 << (count.bit_length() + 1) // 2))
        if self.function.is_compiled and not wants_points:
            size *= enlargement(count // size)
        self.spent += count

        def block(number: int) -> Block:
            part, source = divmod(number, len(sources))
            return Block(sources[source], points[part * size :][:size], wants_points)

        blocks = LazyBlocks(range(len(sources) * -(-len(points) // size)), block)
        helps = count * axes >= _COORDINATES_WORTH_A_THREAD and not self.function.calls_users_code
        return blocks, {"label": "Integrating", "threads_help": helps}


def _joined(earlier: Any, later: Points) -> Any:
    return later if earlier is None else earlier.join(later)


@stored("integral-progress", lasting=False)
class _Progress(NamedTuple):
    tallies: dict[int, Tally]
    """By source, for equally many points from each."""
    turn: tuple[Tally, ...] = ()
    """Those of a turn that some sources have yet to take."""
    turns: int = 0


class Run:
    """Equally many points from each of a few sources, one for each map."""

    def __init__(self, job: Job, grids: Sequence[Grid], *, is_sobol: bool) -> None:
        self.job, self.is_sobol, self.is_mapped = job, is_sobol, grids[0] is not NO_MAP
        self.sources = [job.source(grid, is_sobol=is_sobol) for grid in grids]
        self.tallies: dict[int, Tally] = {}
        self.each = 0

    def extend(self, each: int) -> Reading:
        job, points, spent = self.job, range(self.each, each), self.job.spent
        blocks, options = job.blocks(self.sources, points)

        def partial(progress: _Progress) -> Any:
            made, run = len(points[: progress.turns * len(blocks[0].points)]), copy.copy(self)
            run.tallies, run.each = progress.tallies, points.start + made
            run.job = dataclasses.replace(job, spent=spent + made * len(self.sources))
            return job.partial(Reading(run)) if run.each else None

        start = _Progress(self.tallies)
        done = job.scheduler.fold(
            job.sampler, blocks, self._with, start, partial=partial, **options
        )
        self.tallies, self.each = done.tallies, each
        return Reading(self)

    def _with(self, progress: _Progress, tally: Tally) -> _Progress:
        tallies, turn = progress.tallies, (*progress.turn, tally)
        if len(turn) < len(self.sources):
            return _Progress(tallies, turn, progress.turns)
        merged = {k: tallies[k].merge(new) if tallies else new for k, new in enumerate(turn)}
        return _Progress(merged, (), progress.turns + 1)
