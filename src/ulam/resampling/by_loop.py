"""Any statistic, worked out on each resample in turn."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.engine.scheduler import Scheduler, split
from ulam.engine.vector import LANES
from ulam.functions.graph import Program
from ulam.functions.interpreter import evaluate
from ulam.resampling.statistic import Statistic, as_points
from ulam.resampling.units import Groups, Units

CELLS_PER_BLOCK = 2**17
_SLOW_BLOCKS, _CALLS_A_BLOCK = 512, 256

Partial: TypeAlias = Callable[[Floats], Any]
"""Makes a result of the first resamples' shifts, for a checkpoint."""


@dataclass(frozen=True, eq=False)
class ByLoop:
    statistic: Statistic
    units: Units
    is_traced: bool
    """Whether NumPy may run its graph on a batch of resamples at once."""

    @property
    def is_slow(self) -> bool:
        """Whether each resample is a call, so that how they are grouped changes no bit."""
        return not (self.is_traced or self.statistic.vectorized)

    def bootstrap(self, key: int, count: int, scheduler: Scheduler, partial: Partial) -> Floats:
        """Shifts from the full-data values, of shape (resamples, quantities)."""
        return scheduler.collect(
            functools.partial(self._resample, key),
            self.blocks(count, self._most_a_block(count, scheduler)),
            label="Bootstrap",
            # Tracing for another size would call the user's code.
            threads_help=self.is_traced and self.units.keep_size,
            partial=partial,
        )

    def _resample(self, key: int, resamples: range) -> Floats:
        return self.shifts_of(self.drawn(key, resamples), alike=self.units.keep_size)

    def _most_a_block(self, count: int, scheduler: Scheduler) -> int:
        return -(-count // _SLOW_BLOCKS) if self.is_slow and scheduler.is_for_long_run else count

    def blocks(self, count: int, most: int = CELLS_PER_BLOCK) -> list[range]:
        cells = sum(argument.size for argument in self.statistic.arguments)
        return split(count, max(1, min(CELLS_PER_BLOCK // cells, most)), LANES)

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

    def leave_out(
        self,
        drawn: Integers | None,
        groups: Groups,
        scheduler: Scheduler,
        partial: Callable[[Integers, Floats], Any] | None = None,
    ) -> Floats:
        """Shifts of shape (resamples, groups, quantities), without each group of draws in turn.

        None stands for the data themselves. In a long run the groups come in random order, so that
        those done so far, which `partial` is given with their shifts, are a fair sample.
        """
        count = int(groups.strata.sum())
        order = np.arange(count)
        is_random = groups.labels is not None or drawn is not None
        # Neighbouring rows in turn are quicker, where the order can change no bit.
        if not is_random and (scheduler.is_for_long_run or not self.is_slow):
            order = np.random.Generator(np.random.Philox(0)).permutation(count)
        most = self._most_a_block(count, scheduler)
        if drawn is None and groups.labels is None and self.units.are_plain_rows:
            job: Callable[[Integers], Floats] = self._without_rows
            size = _CALLS_A_BLOCK if self.is_slow else CELLS_PER_BLOCK // count
        else:
            drawn = np.arange(self.units.count)[None] if drawn is None else drawn
            labels = np.arange(drawn.shape[1]) if groups.labels is None else groups.labels
            job = functools.partial(self.without, drawn, labels)
            size = CELLS_PER_BLOCK // drawn.size
        parts = split(count, max(1, min(size, most)))
        found = scheduler.collect(
            job,
            [order[part.start : part.stop] for part in parts],
            label="Jackknife",
            threads_help=False,
            axis=1,
            partial=lambda found: partial and partial(order[: found.shape[1]], found[0]),
        )
        return found.take(order.argsort(), axis=1)

    def _without_rows(self, rows: Integers) -> Floats:
        """For rows that are numbered through all the samples."""
        shifts, first = np.empty((1, len(rows), len(self.statistic.values))), 0
        for sample, size in enumerate(self.statistic.sizes):
            if (is_own := (first <= rows) & (rows < first + size)).any():
                shifts[0, is_own] = self._without_rows_of(sample, (rows[is_own] - first).tolist())
            first += size
        return shifts

    def _without_rows_of(self, sample: int, rows: list[int]) -> Floats:
        statistic = self.statistic
        copies = [
            _each_without(data, rows) if owner == sample else map(np.copy, [data] * len(rows))
            for owner, data in zip(statistic.owners, statistic.arguments, strict=True)
        ]
        if self.is_slow:  # Each copy is then still in the cache when it is used.
            return statistic.call_on_each(zip(*copies, strict=True)) - statistic.values
        return self._evaluate([np.array(list(each)) for each in copies])

    def without(self, drawn: Integers, labels: Integers, chosen: Iterable[int]) -> Floats:
        kept = [drawn[:, labels != group] for group in chosen]
        shifts = np.empty((len(kept), len(drawn), len(self.statistic.values)))
        if self.units.lengths is None:
            # Those that leave each sample with the same number of rows make one batch.
            ends, batches = np.cumsum(self.statistic.sizes), defaultdict(list)
            for k, part in enumerate(kept):
                batches[part.size, *(np.count_nonzero(part < end) for end in ends[:-1])].append(k)
            for batch in batches.values():
                found = self.shifts_of(np.vstack([kept[k] for k in batch]), alike=True)
                shifts[batch] = found.reshape(len(batch), len(drawn), -1)
        else:
            alike = self.units.keep_size or len(drawn) == 1
            shifts[:] = [self.shifts_of(part, alike=alike) for part in kept]
        return shifts.swapaxes(0, 1)


def _each_without(data: Floats, rows: list[int]) -> Iterator[Floats]:
    """Moves one gap along, which is several times quicker than gathering the other rows."""
    kept, gap = data[1:].copy(), 0
    for row in rows:
        if row == gap + 1:
            kept[gap] = data[gap]
        else:
            kept[:row], kept[row:] = data[:row], data[row + 1 :]
        gap = row
        yield kept.copy()
