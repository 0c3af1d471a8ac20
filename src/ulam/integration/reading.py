"""What a run's tallies say."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ulam.arrays import Floats
from ulam.engine.linalg import norms
from ulam.engine.vector import LANES
from ulam.integration.estimates import Figures, Sums, estimate
from ulam.integration.kernel import BINS, SUM
from ulam.statistics.tails import tail_exponent

if TYPE_CHECKING:
    from ulam.integration.run import Run

_NARROWEST_END = 1e-9


class Reading:
    """A run's estimate as it stood after each level, and signs of whether to believe it.

    Arrays have a last axis of components, unless they are by lane.
    """

    def __init__(self, run: Run) -> None:
        self.run, self.n = run, run.each * len(run.tallies)
        integrand, tallies = run.job.integrand, run.tallies.values()
        groups = -(-run.each // LANES)
        levels = (groups - 1).bit_length() + 1
        self._by_lane = np.concatenate([tally.totals[:levels] for tally in tallies], axis=-1)
        largest = np.concatenate([tally.largest for tally in tallies], axis=-1)
        replicates = largest.shape[-1]
        self.dof = float((replicates if run.is_sobol else self.n) - 1)
        self.counts = np.array([min(replicates << level, self.n) for level in range(levels)])
        tops = np.sort(largest[:, 0])
        self.largest, typical = tops[:, -1], tops[:, replicates // 2].copy()
        # With few points to a lane, the largest are the bulk and not the tail.
        exponents = tail_exponent(largest.swapaxes(0, 1)) * (self.n >= 4 * largest[0].size)
        sums = Sums(
            self._by_lane,
            self.counts.astype(float),
            integrand.level,
            typical,
            exponents,
            run.is_sobol,
            integrand.has_steps,
        )
        self.values, self.errors = np.empty((2, levels, len(tops)))
        figures = np.empty((len(tops), len(Figures._fields)))
        estimate(sums, self.values, self.errors, figures)
        self._figures = found = Figures(*figures.T)
        self.value, self.error, self.size = self.values[-1], found.error, found.size
        self.hits, self.effective_points = found.hits, found.effective_points
        self.rate = min(found.rate.tolist())
        self.tail = exponents * (
            self.largest > np.maximum(0.2 * self.n * self.errors[-1], 1.5 * typical)
        )
        """The terms' tail exponent; 0 where even the largest is small beside the error, or where
        most replicates have reached the same top."""

    @property
    def is_featureless(self) -> bool:
        """Whether a component has shown only zeros, or only one side of its jumps."""
        is_flat = self.run.job.integrand.has_steps and not self._figures.deviation.all()
        return is_flat or not self.hits.all()

    @property
    def outruns_floats(self) -> bool:
        """Whether a map has chased a singularity to 1, where floats are too sparse to follow it."""
        for source in self.run.sources if self.run.is_mapped else ():
            before, last = np.diff(source.grid.edges.reshape(-1, BINS + 1)[:, -3:]).T
            if (last < np.minimum(_NARROWEST_END, 1.5 * before)).any():
                return True
        return False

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
        floor = self._figures.least_error * self.n / LANES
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
