"""A function of quantiles: a resample's order statistics are drawn without drawing the resample.

The k-th smallest of n uniform numbers is the k-th of n + 1 running totals of exponentials, over the
last. The sorted data at that fraction of their length is the resample's k-th smallest value.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.engine.scheduler import Scheduler
from ulam.functions.interpreter import quantile_ranks
from ulam.resampling.by_loop import ByLoop, Partial
from ulam.resampling.expansion import Expansion, Quantile
from ulam.resampling.units import Groups


@dataclass(frozen=True, eq=False)
class ByOrder:
    """For plain rows, where each sample's quantiles are all of one array."""

    loop: ByLoop
    expansion: Expansion

    @property
    def quantiles(self) -> list[Quantile]:
        return [need for need in self.expansion.needs if isinstance(need, Quantile)]

    @property
    def ordered(self) -> dict[int, Floats]:
        return {q.sample: self.expansion.ordered(q.array) for q in self.quantiles}

    def bootstrap(self, key: int, count: int, scheduler: Scheduler, partial: Partial) -> Floats:
        """A few variates a resample: too quick to be worth sharing out or saving."""
        moves: dict[Quantile, Any] = {}
        for sample, ordered in self.ordered.items():
            own, n = [q for q in self.quantiles if q.sample == sample], len(ordered)
            ranks = sorted({rank for q in own for rank in quantile_ranks(q.probability, n)[:2]})
            generator = np.random.Generator(np.random.Philox([key % 2**64, sample]))
            gaps = np.diff([-1, *ranks, n])
            totals = generator.standard_gamma(gaps, (count, len(gaps))).cumsum(axis=1)
            picks = np.minimum((totals[:, :-1] * (n / totals[:, -1:])).astype(np.int64), n - 1)
            drawn = dict(zip(ranks, ordered[picks].T, strict=True))
            moves |= {q: self._move(q, n, drawn.__getitem__) for q in own}
        return self.expansion.shifts(moves, [0] * len(self.loop.statistic.sizes), [count])

    def leave_out(self, drawn: Integers | None, groups: Groups, scheduler: Scheduler) -> Floats:
        if drawn is not None or groups.labels is not None:
            return self.loop.leave_out(drawn, groups, scheduler)
        sizes, parts = self.loop.statistic.sizes, []
        for sample, n in enumerate(sizes):
            own = [q for q in self.quantiles if q.sample == sample]
            moves = {q: self._move(q, n - 1, functools.partial(self._without_each, q)) for q in own}
            added = [-(k == sample) for k in range(len(sizes))]
            parts.append(self.expansion.shifts(moves, added, [n]))
        return np.vstack(parts)[None]

    def _without_each(self, quantile: Quantile, rank: int) -> Floats:
        """Leaving out a value at or below this rank brings the next one down to it."""
        ordered = self.ordered[quantile.sample]
        return np.where(
            self.expansion.full[quantile.array] <= ordered[rank], ordered[rank + 1], ordered[rank]
        )

    def _move(self, quantile: Quantile, n: int, at_rank: Callable[[int], Any]) -> Any:
        ordered = self.ordered[quantile.sample]
        return _interpolate(quantile, n, at_rank) - _interpolate(
            quantile, len(ordered), ordered.__getitem__
        )


def _interpolate(quantile: Quantile, n: int, at_rank: Callable[[int], Any]) -> Any:
    lower, upper, weight = quantile_ranks(quantile.probability, n)
    below = at_rank(lower)
    return below + weight * (at_rank(upper) - below) if weight else below
