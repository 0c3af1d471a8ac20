"""Draws the inputs, evaluates the function and summarises it, block by block."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.distributions.columns import values_at
from ulam.distributions.recipes import BATCH, padded
from ulam.engine.accumulators import Moments
from ulam.engine.codec import stored
from ulam.engine.lanes import empty_lanes
from ulam.engine.scheduler import LazyBlocks, Scheduler, enlargement, stacked
from ulam.engine.vector import LANES
from ulam.errors import InputError
from ulam.functions.function import Function
from ulam.functions.tiles import TileFunction
from ulam.propagation.fused import fused_values
from ulam.propagation.sources import Source, fill_all, point_at
from ulam.propagation.summaries import Marginal, Summary
from ulam.statistics.quantiles import Knots

BLOCK = 2**17
_PYTHON_BLOCK = 2**13
_SLOW_PIECES = 512
_MOST_INPUT_VALUES = 2**22

_spare = threading.local()


@contextlib.contextmanager
def _workspace(size: int) -> Iterator[Floats]:
    """Memory that is reused, since fresh pages cost more than drawing into them.

    It is taken until it is given back, so the user's function may itself propagate.
    """
    memory, _spare.memory = getattr(_spare, "memory", None), None
    if memory is None or memory.size < size:
        memory = empty_lanes(size // LANES).reshape(-1)
    yield memory
    _spare.memory = memory


@dataclass(frozen=True, eq=False)
class Job:
    sources: Sequence[Source]
    function: TileFunction
    key: int
    keep: bool
    frames: list[tuple[float, Knots]] | None = None
    """Each output's origin and knots. None for the first block, which sets them."""
    is_alone: bool = False
    """Whether the first block is the only one."""

    def __call__(self, draws: range) -> Summary:
        summaries = (self.summary(block, self.values(block)) for block in _ranges(draws, BLOCK))
        return functools.reduce(Summary.merge, summaries)

    def summary(self, block: range, values: Floats) -> Summary:
        undefined_at, overflowed = None, False
        if not np.isfinite(values).all():
            is_defined = np.isfinite(values).all(axis=0)
            undefined_at = point_at(self.sources, self.key, block.start + int(is_defined.argmin()))
            overflowed = bool(np.isinf(values).any())
            values = np.ascontiguousarray(values[:, is_defined])
        if self.frames is not None:
            marginals = [Marginal.of(row, *f) for row, f in zip(values, self.frames, strict=True)]
        elif 2 * values.shape[1] > len(block):
            marginals = [Marginal.first(row, is_alone=self.is_alone) for row in values]
        else:
            marginals = []
        joint = Moments.of(values.T) if len(values) > 1 and values.size else None
        kept = values if self.keep or self.frames is None else None
        return Summary(len(block), marginals, joint, kept, undefined_at, overflowed)

    def values(self, block: range) -> Floats:
        recipes = {source.number: recipe for source in self.sources if (recipe := source.recipe)}
        if self.function.is_compiled and len(recipes) == len(self.sources):
            return fused_values(self.function, recipes, self.key, block)
        size = sum(len(source.names) for source in self.sources)
        step = min(padded(len(block)), padded(_MOST_INPUT_VALUES // size))
        parts = []
        with _workspace(size * step) as memory:
            for start in range(block.start, block.stop, step):
                count = min(step, block.stop - start)
                points = memory[: size * padded(count)].reshape(size, -1)
                fill_all(self.sources, self.key, start, points)
                parts.append(values_at(self.function, points, count))
        return np.hstack(parts) if parts[1:] else parts[0]


@stored("propagation-progress", lasting=False)
class Progress(NamedTuple):
    summary: Summary
    kept: tuple[Floats, ...]
    pieces: tuple[Floats, ...] = ()
    """The values of a block that is not yet whole."""

    @property
    def draws(self) -> Floats:
        return np.hstack(self.kept).T


class Run:
    """The draws so far. It grows by whole blocks.

    A slow function's values may be gathered in smaller pieces, and then summarised here.
    """

    def __init__(
        self,
        job: Job,
        function: Function,
        scheduler: Scheduler,
        budget: int,
        partial: Callable[[Progress], Any],
    ) -> None:
        calls_python = job.function.calls_users_code
        self.block = self.piece = _PYTHON_BLOCK if calls_python else BLOCK
        if calls_python and function.batch is None and scheduler.is_for_long_run:
            self.piece = min(max(1 << (budget // _SLOW_PIECES).bit_length(), BATCH), self.block)
        self.threads_help = not (calls_python or any(s.calls_users_code for s in job.sources))
        self.scheduler, self.function, self.partial = scheduler, function, partial
        self.values = job.values  # Always the same object, so that it travels to a worker once.
        first = range(min(budget, self.block))
        if self.threads_help:
            values = job.values(first)
        else:
            values = scheduler.collect(
                self.values,
                _ranges(first, self.piece),
                label="Propagating" * (self.piece < self.block),
                threads_help=False,
                axis=1,
                partial=lambda values: partial(self._started(job, values, is_alone=True)),
            )
        self.progress = self._started(job, values, is_alone=budget <= self.block)
        frames = [(marginal.origin, marginal.knots) for marginal in self.summary.marginals]
        self.job = dataclasses.replace(job, frames=frames)

    @property
    def summary(self) -> Summary:
        return self.progress.summary

    def _started(self, job: Job, values: Floats, *, is_alone: bool) -> Progress:
        first = dataclasses.replace(job, is_alone=is_alone).summary(range(values.shape[1]), values)
        if not first.marginals:
            assert first.undefined_at is not None
            raise InputError(
                "The function is NaN or infinite for most draws, as at "
                f"{self.function.describe(first.undefined_at)}. Keep each input to where the "
                "function is defined, as ulam.TruncatedNormal or ulam.LogNormal can."
            )
        assert first.draws is not None
        return Progress(first, (first.draws,))

    def extend(self, total: int) -> None:
        def with_piece(progress: Progress, values: Floats) -> Progress:
            pieces = stacked(progress.pieces, values, axis=1)
            block = range(progress.summary.attempts, total)[: self.block]
            if sum(piece.shape[1] for piece in pieces) < len(block):
                return progress._replace(pieces=pieces)
            return _with_block(progress, self.job.summary(block, np.hstack(pieces)))

        draws, size = range(self.summary.attempts, total), self.piece
        if self.job.function.is_compiled and self.threads_help and not self.job.keep:
            size *= enlargement(len(draws) // size)
        is_in_pieces = size < self.block
        job: Callable[[range], Any] = self.values if is_in_pieces else self.job
        self.progress = self.scheduler.fold(
            job,
            _ranges(draws, size),
            with_piece if is_in_pieces else _with_block,
            self.progress,
            label="Propagating",
            threads_help=self.threads_help,
            partial=self.partial,
        )


def _with_block(progress: Progress, block: Summary) -> Progress:
    kept = progress.kept if block.draws is None else stacked(progress.kept, block.draws, axis=1)
    return Progress(progress.summary.merge(block), kept)


def _ranges(draws: range, size: int) -> Sequence[range]:
    return LazyBlocks(range(0, len(draws), size), lambda start: draws[start : start + size])
