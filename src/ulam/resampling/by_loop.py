"""Any statistic, worked out on each resample in turn."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.engine.scheduler import Scheduler, split
from ulam.engine.vector import LANES
from ulam.functions.graph import Program
from ulam.functions.interpreter import evaluate
from ulam.resampling.statistic import Statistic, as_points
from ulam.resampling.units import Groups, Units

CELLS_PER_BLOCK = 2**17


@dataclass(frozen=True, eq=False)
class ByLoop:
    statistic: Statistic
    units: Units
    is_traced: bool
    """Whether NumPy may run its graph on a batch of resamples at once."""

    def bootstrap(self, key: int, count: int, scheduler: Scheduler) -> Floats:
        """Shifts from the full-data values, of shape (resamples, quantities)."""
        blocks = scheduler.run(
            functools.partial(self._resample, key),
            self.blocks(count),
            label="Bootstrap",
            # Tracing for another size would call the user's code.
            threads_help=self.is_traced and self.units.keep_size,
        )
        return np.concatenate(list(blocks))

    def _resample(self, key: int, resamples: range) -> Floats:
        return self.shifts_of(self.drawn(key, resamples), alike=self.units.keep_size)

    def blocks(self, count: int) -> list[range]:
        cells = sum(argument.size for argument in self.statistic.arguments)
        return split(count, max(1, CELLS_PER_BLOCK // cells), LANES)

    def drawn(self, key: int, resamples: range) -> Integers:
        from ulam.resampling.draws import Pools, draw_indices

        return draw_indices(key, resamples, Pools(self.units.pool_sizes, self.units.pool_draws))

    def shifts_of(self, drawn: Integers, *, alike: bool) -> Floats:
        """For resamples made of these units. `alike` ones have the same rows in each sample."""
        if not alike:
            return np.vstack([self.shifts_of(one[None], alike=True) for one in drawn])
        return self._evaluate(self.statistic.resampled(self.units.rows_of(drawn)))

    def _evaluate(self, batches: list[Floats]) -> Floats:
        statistic = self.statistic
        if self.is_traced and (program := self._program_for(batches)):
            return evaluate(program, as_points(batches))[0] - statistic.values
        return statistic.call_on(batches) - statistic.values

    def _program_for(self, batches: list[Floats]) -> Program | None:
        sizes = self.statistic.sizes_of(batches)
        repays = len(batches[0]) > 1 or sizes == self.statistic.sizes
        return self.statistic.program(sizes) if repays else None

    def leave_out(self, drawn: Integers | None, groups: Groups, scheduler: Scheduler) -> Floats:
        """Shifts of shape (resamples, groups, quantities), without each group of draws in turn.

        None stands for the data themselves.
        """
        if drawn is None and groups.labels is None and self.units.are_plain_rows:
            sizes = self.statistic.sizes
            step = max(1, CELLS_PER_BLOCK // sum(sizes))
            parts = [(sample, rows) for sample, n in enumerate(sizes) for rows in split(n, step)]
            found = scheduler.run(self._without_rows, parts, label="Jackknife", threads_help=False)
            return np.vstack(list(found))[None]
        drawn = np.arange(self.units.count)[None] if drawn is None else drawn
        labels = np.arange(drawn.shape[1]) if groups.labels is None else groups.labels
        blocks = split(labels.max() + 1, max(1, CELLS_PER_BLOCK // drawn.size))
        job = functools.partial(self.without, drawn, labels)
        return np.hstack(list(scheduler.run(job, blocks, label="Jackknife", threads_help=False)))

    def _without_rows(self, block: tuple[int, range]) -> Floats:
        """Copying round each row is several times quicker than gathering the others."""
        (sample, rows), batches = block, []
        for owner, data in zip(self.statistic.owners, self.statistic.arguments, strict=True):
            batch = np.empty((len(rows), len(data) - (owner == sample), *data.shape[1:]))
            for out, row in zip(batch, rows, strict=True):
                gap = row if owner == sample else len(data)
                out[:gap], out[gap:] = data[:gap], data[gap + 1 :]
            batches.append(batch)
        return self._evaluate(batches)

    def without(self, drawn: Integers, labels: Integers, chosen: Iterable[int]) -> Floats:
        kept = [drawn[:, labels != group] for group in chosen]
        is_rows, is_one_sample = self.units.lengths is None, len(self.statistic.sizes) == 1
        if is_rows and is_one_sample and len({part.shape for part in kept}) == 1:
            shifts = self.shifts_of(np.vstack(kept), alike=True)
        else:
            alike = self.units.keep_size or len(drawn) == 1
            shifts = np.vstack([self.shifts_of(part, alike=alike) for part in kept])
        return shifts.reshape(len(kept), len(drawn), -1).swapaxes(0, 1)
