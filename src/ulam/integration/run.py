"""A run of points that can be lengthened, and what its tallies say."""

from __future__ import annotations

import copy
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.engine.linalg import norms
from ulam.engine.scheduler import LazyBlocks, Scheduler, enlargement
from ulam.engine.vector import LANES
from ulam.functions.tiles import TileFunction
from ulam.integration.integrand import Integrand
from ulam.integration.kernel import NONZERO, SIZE, SQUARE_SCALES, SQUARES, SUM, Source
from ulam.integration.sampler import Block, Points, Sampler, Tally
from ulam.integration.sobol import direction_numbers
from ulam.statistics.tails import tail_exponent

NO_MAP = np.empty((0, 0))

_EPSILON = float(np.finfo(float).eps)
_COMPILED_BLOCK, _POINTS_BLOCK, _PYTHON_BLOCK = 2**21, 2**18, 2**15
"""Coordinates to a block: a millisecond or two."""
_FEWEST_CALLS = 128
_COORDINATES_WORTH_A_THREAD = 2**18
# A checkpoint leaves out the points of larger steps of adaptation, which a resumed run repeats.
_COORDINATES_WORTH_SAVING = 2**16
_FASTEST_RATE = 1.5
_LEVELS_REMEMBERED = 3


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

    def source(self, edges: Floats, *, is_sobol: bool) -> Source:
        axes = self.integrand.dimensions
        directions = direction_numbers(axes) if is_sobol else np.empty((0, 0), np.int64)
        return Source(self.key, next(self._streams), directions, edges, self.integrand.level)

    def points(self, edges: Floats, count: int) -> Points:
        """From `count` Sobol points under a map, for a power of two."""
        source = self.source(edges, is_sobol=True)
        blocks, options = self.blocks([source], range(count), wants_points=True)
        if self.function.calls_users_code and count * len(edges) <= _COORDINATES_WORTH_SAVING:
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

    def __init__(self, job: Job, maps: Sequence[Floats], *, is_sobol: bool) -> None:
        self.job, self.is_sobol, self.is_mapped = job, is_sobol, maps[0] is not NO_MAP
        self.sources = [job.source(edges, is_sobol=is_sobol) for edges in maps]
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


class Reading:
    """A run's estimate as it stood after each level, and signs of whether to believe it.

    Arrays have a last axis of components, unless they are by lane.
    """

    def __init__(self, run: Run) -> None:
        self.run, self.n = run, run.each * len(run.tallies)
        integrand, tallies = run.job.integrand, run.tallies.values()
        groups = -(-run.each // LANES)
        levels = (groups - 1).bit_length() + 1
        self._by_lane = np.concatenate([t.totals[:levels] for t in tallies], axis=-1).cumsum(axis=0)
        self._largest = np.concatenate([tally.largest for tally in tallies], axis=-1)
        totals = self._by_lane.sum(axis=-1)
        self.counts = np.minimum(LANES << np.arange(levels), run.each) * len(run.tallies)
        counts = self.counts[:, None].astype(float)
        offsets = totals[..., SUM] / counts
        self.values = integrand.level + offsets
        self.size, self.hits = totals[-1, :, SIZE] / self.n, totals[-1, :, NONZERO]
        self.values[-1, self.hits == 0] = 0.0
        self._root_squares = norms(
            np.sqrt(totals[..., SQUARES:] / counts[..., None]) / SQUARE_SCALES
        )
        with np.errstate(all="ignore"):
            explained = np.nan_to_num(offsets / self._root_squares)
            self._deviations = self._root_squares * np.sqrt(np.maximum(1 - explained**2, 0))
        if run.is_sobol:
            lanes = self._by_lane.shape[-1]
            self.dof = float(lanes - 1)
            centred = self._by_lane[:, :, SUM] - totals[..., SUM, None] / lanes
            self.errors = norms(centred) * math.sqrt(lanes / self.dof) / counts
        else:
            self.dof = float(self.n - 1)
            self.errors = self._deviations / np.sqrt(np.maximum(counts - 1, 1))
        self.value, self.error = self.values[-1], np.maximum(self.errors[-1], self._least_error)

    @functools.cached_property
    def _least_error(self) -> Floats:
        rounding = _EPSILON * np.maximum(
            self.size, np.abs(self.run.job.integrand.level) * (self.hits > 0)
        )
        has_steps = self.run.job.integrand.has_steps
        # If no point has crossed a jump, its height is a guess.
        height = np.where(self._deviations[-1] > 0, self._deviations[-1], has_steps * self.size)
        if not self.run.is_sobol:
            return np.maximum(rounding, height / self.n)
        # Replicates can agree by luck, and stopping would seize on that. No error truly falls
        # faster than this rate; and none is below a point or so where the integrand jumps.
        recent = self.errors[-1 - _LEVELS_REMEMBERED :]
        falls = 2 ** (-_FASTEST_RATE * np.arange(len(recent)))[::-1, None]
        jump = (has_steps | (self.errors[-1] < 16 * rounding)) * height / self.n
        # A heavy tail hides this much beyond the largest term that a run can expect to see.
        exponent = np.minimum(self._exponent, 0.8)
        typical = np.sort(self._largest[:, 0])[:, self._largest.shape[-1] // 2]
        unseen = typical * self._largest.shape[-1] ** exponent / self.n * exponent / (1 - exponent)
        return np.max(
            np.broadcast_arrays((recent * falls).max(axis=0), jump, unseen, rounding), axis=0
        )

    @functools.cached_property
    def _exponent(self) -> Floats:
        # With few points to a lane, the largest are the bulk and not the tail.
        is_tail = self.n >= 4 * self._largest[0].size
        return is_tail * tail_exponent(self._largest.swapaxes(0, 1))

    @property
    def largest(self) -> Floats:
        return self._largest[:, 0].max(axis=-1)

    @property
    def is_featureless(self) -> bool:
        """Whether a component has shown only zeros, or only one side of its jumps."""
        is_flat = self.run.job.integrand.has_steps and not self._deviations[-1].all()
        return is_flat or not self.hits.all()

    @property
    def rate(self) -> float:
        """The power of N by which the error is falling."""
        if not self.run.is_sobol or len(self.errors) < 5 or not self.errors[-5:].all():
            return 0.5
        return float(np.clip(np.log2(self.errors[-5] / self.errors[-1]).min() / 4, 0.5, 1.0))

    @functools.cached_property
    def effective_points(self) -> Floats:
        """How many equal terms would make a sum as even: (Σ|w|)²/Σw²."""
        spread = np.hypot(self._deviations[-1], self.value)
        return self.n * (self.size / np.where(spread > 0, spread, np.inf)) ** 2

    @functools.cached_property
    def tail(self) -> Floats:
        """The terms' tail exponent; 0 where even the largest is small beside the error."""
        matters = self.largest / self.n > 0.2 * self.errors[-1]
        return matters * self._exponent

    @property
    def disagreement(self) -> float:
        """Student's t between the first two sources."""
        if len(self.run.tallies) < 2:
            return 0.0
        first, second = (
            self._by_lane[-1, :, SUM, :LANES],
            self._by_lane[-1, :, SUM, LANES : 2 * LANES],
        )
        spread = norms(
            np.hstack([part - part.mean(axis=1, keepdims=True) for part in (first, second)])
        )
        floor = self._least_error * self.n / LANES
        gap = np.abs(first.mean(axis=1) - second.mean(axis=1))
        error = np.maximum(spread / math.sqrt(LANES * (LANES - 1)), floor)
        return float((gap / np.where(error > 0, error, np.inf)).max())

    def factor(self) -> Floats:
        """The components' correlations come from the replicates, or from batches of points."""
        sums = self._by_lane[:, :, SUM]
        if not self.run.is_sobol:
            sizes = np.diff(self.counts, prepend=0)[:, None, None] / sums.shape[-1]
            mean = (self.value - self.run.job.integrand.level)[:, None]
            batches = np.hstack(
                list((np.diff(sums, axis=0, prepend=0) - sizes * mean) / np.sqrt(sizes))
            )
        else:
            batches = sums[-1] - sums[-1].mean(axis=1, keepdims=True)
        lengths = norms(batches)[:, None]
        directions = np.where(
            lengths > 0, batches / np.where(lengths > 0, lengths, 1), batches.shape[1] ** -0.5
        )
        return directions * self.error[:, None]
