"""Draws the inputs, evaluates the function and summarises it, block by block."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ulam.arrays import Floats
from ulam.distributions.columns import values_at
from ulam.distributions.recipes import padded
from ulam.engine.accumulators import Moments
from ulam.engine.lanes import empty_lanes
from ulam.engine.scheduler import LazyBlocks, Scheduler
from ulam.engine.vector import LANES
from ulam.errors import InputError
from ulam.functions.function import Function
from ulam.functions.tiles import TileFunction
from ulam.propagation.sources import Source, fill_all, point_at
from ulam.propagation.summaries import Marginal, Summary
from ulam.statistics.quantiles import Knots

BLOCK = 2**17
_PYTHON_BLOCK = 2**13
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

    def __call__(self, block: range) -> Summary:
        values = self._values(block)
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

    def _values(self, block: range) -> Floats:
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


class Run:
    """The draws so far. It grows by whole blocks, so how it got there changes nothing."""

    def __init__(self, job: Job, function: Function, scheduler: Scheduler, budget: int) -> None:
        calls_python = job.function.calls_users_code
        self.block = _PYTHON_BLOCK if calls_python else BLOCK
        self.threads_help = not (calls_python or any(s.calls_users_code for s in job.sources))
        self.scheduler = scheduler
        first = dataclasses.replace(job, is_alone=budget <= self.block)(
            range(min(budget, self.block))
        )
        if not first.marginals:
            assert first.undefined_at is not None
            raise InputError(
                "The function is NaN or infinite for most draws, as at "
                f"{function.describe(first.undefined_at)}. Keep each input to where the function "
                "is defined, as ulam.TruncatedNormal or ulam.LogNormal can."
            )
        self.summary, self.kept = first, [first.draws]
        self.job = dataclasses.replace(job, frames=[(m.origin, m.knots) for m in first.marginals])

    def extend(self, total: int) -> None:
        starts = range(self.summary.attempts, total, self.block)
        blocks = LazyBlocks(starts, lambda start: range(start, min(start + self.block, total)))
        for summary in self.scheduler.run(
            self.job, blocks, label="Propagating", threads_help=self.threads_help
        ):
            self.summary = self.summary.merge(summary)
            if summary.draws is not None:
                self.kept.append(summary.draws)

    @property
    def draws(self) -> Floats:
        return np.hstack([part for part in self.kept if part is not None]).T
