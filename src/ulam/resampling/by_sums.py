"""A function of sums over rows: resampled by counts, and left out by subtraction."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.engine.scheduler import Scheduler, split
from ulam.engine.vector import LANES
from ulam.resampling.by_loop import ByLoop, Partial
from ulam.resampling.expansion import Expansion, Term
from ulam.resampling.units import Groups, Units

_UNITS_PER_BLOCK = 2**21


@dataclass(frozen=True, eq=False)
class BySums:
    loop: ByLoop
    """For the resamples in which the sums lose their digits."""
    expansion: Expansion

    def bootstrap(self, key: int, count: int, scheduler: Scheduler, partial: Partial) -> Floats:
        units = self.loop.units
        # Only clusters can change the number of rows, which is the sum of the empty product.
        terms = {t: row for t, row in self._terms.items() if t.factors or not units.keep_size}
        # Centring saves digits only far from zero; near it, it would blur an exact sum of 0.
        levels = {
            term: row.mean() if term.factors and row.min() * np.sign(row.max()) > 0 else 0.0
            for term, row in terms.items()
        }
        centred = {term: row - levels[term] for term, row in terms.items()}
        job = functools.partial(_resampled_sums, key, units, self._by_unit(centred))
        blocks = split(count, max(1, _UNITS_PER_BLOCK // units.count), LANES)

        def shifts_from(sums: Floats) -> Floats:
            pairs = zip(centred.items(), sums, strict=True)
            moves = {term: total - row.sum() for (term, row), total in pairs}
            if not units.keep_size:
                moves = {t: move + levels[t] * moves[Term(0, ())] for t, move in moves.items()}
            return self._mended(key, self._shifts(moves, sums.shape[1:]))

        sums = scheduler.collect(
            job, blocks, label="Bootstrap", axis=1, partial=lambda sums: partial(shifts_from(sums))
        )
        return shifts_from(sums)

    def _mended(self, key: int, shifts: Floats) -> Floats:
        """With those that the sums could not give worked out from their rows."""
        lost = np.flatnonzero(np.isnan(shifts).any(axis=1))
        for block in self.loop.blocks(len(shifts)) if lost.size else ():
            if (chosen := lost[(block.start <= lost) & (lost < block.stop)]).size:
                drawn = self.loop.drawn(key, block)[chosen - block.start]
                shifts[chosen] = self.loop.shifts_of(drawn, alike=self.loop.units.keep_size)
        return shifts

    def leave_out(self, drawn: Integers | None, groups: Groups, scheduler: Scheduler) -> Floats:
        """As `ByLoop.leave_out`, in time linear in the rows."""
        units = self.loop.units
        is_one_sample = units.are_plain_rows and len(units.strata) == 1
        if drawn is None and groups.labels is None and is_one_sample:
            moves = {term: -row if term.factors else -1.0 for term, row in self._terms.items()}
        else:
            moves = dict(zip(self._terms, self._moves_without(drawn, groups), strict=True))
        shifts = self._shifts(moves, (1 if drawn is None else len(drawn), groups.strata.sum()))
        if np.isnan(shifts).any():
            drawn = np.arange(units.count)[None] if drawn is None else drawn
            labels = np.arange(drawn.shape[1]) if groups.labels is None else groups.labels
            lost: Any = np.isnan(shifts).any(axis=2)
            for group in np.flatnonzero(lost.any(axis=0)).tolist():
                chosen = lost[:, group]
                shifts[chosen, group] = self.loop.without(drawn[chosen], labels, [group])[:, 0]
        return shifts

    def _moves_without(self, drawn: Integers | None, groups: Groups) -> Floats:
        totals = self._unit_totals
        parts = totals[:, None] if drawn is None else totals[:, drawn]
        if groups.labels is not None:
            order = np.argsort(groups.labels, kind="stable")
            firsts = np.flatnonzero(np.diff(groups.labels[order], prepend=-1))
            parts = np.add.reduceat(parts[..., order], firsts, axis=2)
        if drawn is None:
            return -parts
        full = np.array([row.sum() for row in self._terms.values()])
        return (parts.sum(axis=2) - full[:, None])[..., None] - parts

    def _shifts(self, moves: Mapping[Term, Any], shape: Sequence[int]) -> Floats:
        samples = range(len(self.loop.statistic.sizes))
        return self.expansion.shifts(moves, [moves.get(Term(s, ()), 0) for s in samples], shape)

    @functools.cached_property
    def _terms(self) -> dict[Term, Floats]:
        """Each term's value in each row of its sample, with the terms that count rows."""
        counts = [Term(sample, ()) for sample in range(len(self.loop.statistic.sizes))]
        needed = [need for need in self.expansion.needs if isinstance(need, Term)]
        return {term: self.expansion.term_values(term) for term in (*needed, *counts)}

    @functools.cached_property
    def _unit_totals(self) -> Floats:
        return self._by_unit(self._terms)

    def _by_unit(self, terms: Mapping[Term, Floats]) -> Floats:
        """Each unit's totals. A term is zero outside its own sample."""
        ends = np.cumsum(self.loop.statistic.sizes)
        table = np.zeros((len(terms), ends[-1]))
        for out, (term, row) in zip(table, terms.items(), strict=True):
            out[ends[term.sample] - len(row) : ends[term.sample]] = row
        return self.loop.units.totals(table)


def _resampled_sums(key: int, units: Units, terms: Floats, resamples: range) -> Floats:
    from ulam.resampling.draws import Pools, draw_counts
    from ulam.resampling.sums import by_resample, weighted_sums

    counts = draw_counts(key, resamples, Pools(units.pool_sizes, units.pool_draws))
    return by_resample(weighted_sums(counts, terms), len(resamples))
