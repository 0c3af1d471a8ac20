"""Draws that agree with an estimate's own intervals, whatever rule formed them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.results.estimate import Estimate
from ulam.results.level import DEFAULT_LEVEL
from ulam.statistics.intervals import NORMAL, Percentile, student_multiple

_SCORES = np.linspace(0.001, 4.8, 41)
_LEVELS = [2 * NORMAL.cdf(score) - 1 for score in _SCORES]
_MATCHED_LEVELS = (DEFAULT_LEVEL, 0.95)
_INVERSE_DOFS = np.linspace(1e-9, 1, 201)
_SCATTERS = np.linspace(0, 1, 11)
_SAMPLE = 2**15


class Shapes(NamedTuple):
    """The ends of some estimates' intervals, as functions of one Student's t deviate.

    They are straight lines for Student's own intervals, whose joint law is then kept exactly.
    """

    dof: float
    deviates: Floats
    ends: Floats
    """Of shape (estimates, deviates). An open end stays at its last finite place."""

    @classmethod
    def of(cls, estimates: Sequence[Estimate]) -> Shapes:
        ends = np.array([_ends(estimate) for estimate in estimates])
        dof = _nearest_dof(ends)
        deviates = np.array([student_multiple(level, dof) for level in _LEVELS])
        return cls(dof, np.append(-deviates[::-1], deviates), ends)

    @property
    def are_lopsided(self) -> bool:
        """Whether the two sides of any differ by a tenth, at two deviations."""
        low, middle, high = np.array([np.interp([-2, 0, 2], self.deviates, e) for e in self.ends]).T
        return bool((abs(high + low - 2 * middle) > (high - low) / 20).any())

    def scale_over(self, errors: Floats) -> float:
        """The typical ratio of Student's scale to the estimates' own errors."""
        widths = np.array([np.ptp(np.interp([-1, 1], self.deviates, row)) for row in self.ends])
        varies = (widths > 0) & (errors > 0)
        return float(np.median(widths[varies] / errors[varies])) / 2 if varies.any() else 1.0

    def sample(self) -> Floats:
        """Equally likely values of the first estimate, in order."""
        from scipy.special import stdtrit

        chances = (np.arange(_SAMPLE) + 0.5) / _SAMPLE
        return np.interp(stdtrit(self.dof, chances), self.deviates, self.ends[0])


def _ends(estimate: Estimate) -> Floats:
    lows, highs = np.array([estimate.interval(level) for level in _LEVELS]).T
    ends = np.append(lows[::-1], highs)
    reached = np.append(ends[np.isfinite(ends)], estimate.value)
    return np.sort(np.clip(ends, reached.min(), reached.max()))


def _nearest_dof(ends: Floats) -> float:
    """That of the Student's t whose intervals widen as the fastest of these do."""
    from scipy.special import stdtrit

    chosen = _SCORES.searchsorted([1, 2])
    inner, outer = (ends[:, len(_SCORES) + k] - ends[:, len(_SCORES) - 1 - k] for k in chosen)
    growth = np.max(outer[inner > 0] / inner[inner > 0], initial=1)
    near, far = (stdtrit(1 / _INVERSE_DOFS, (1 + _LEVELS[k]) / 2) for k in chosen)
    return 1 / float(np.interp(growth, far / near, _INVERSE_DOFS))


def widened(estimates: Sequence[Estimate], replicates: Floats) -> Floats:
    """A bootstrap widens its intervals for a small sample, so its replicates must follow.

    Each replicate has one factor for all quantities, which keeps their correlations. The factors
    scatter, as those of Student's t do, by as much as best matches both levels.
    """
    from scipy.special import ndtri

    wanted = np.array([[np.ptp(e.interval(level)) for level in _MATCHED_LEVELS] for e in estimates])
    values = np.array([[estimate.value] for estimate in estimates])
    shifts = replicates - values
    scores = ndtri((np.arange(shifts.shape[1]) + 0.5) / shifts.shape[1])

    def shortfalls(factors: Floats | float) -> Floats:
        """How many times too narrow the worst quantity is, at each level."""
        rules = map(Percentile, np.sort(shifts * factors))
        found = np.array([[np.ptp(rule(level)) for level in _MATCHED_LEVELS] for rule in rules])
        counts = (found > 0) & (wanted < math.inf)
        return np.max(wanted / np.where(counts, found, 1), axis=0, where=counts, initial=1e-9)

    if shortfalls(1.0).max() <= 1.001:
        return replicates
    trials = (np.exp(scatter * scores) for scatter in _SCATTERS)
    factors = min(trials, key=lambda factors: np.ptp(np.log(shortfalls(factors))))
    # No further out than the bootstrap itself would go, which respects any bounds.
    reach = np.hstack([replicates, [estimate.interval(1 - 1e-6) for estimate in estimates]])
    low, high = reach.min(axis=1, keepdims=True), reach.max(axis=1, keepdims=True)
    return np.clip(values + shortfalls(factors).max() * factors * shifts, low, high)
