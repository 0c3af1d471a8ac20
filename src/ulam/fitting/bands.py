"""Intervals along a curve, at any level."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.engine.linalg import norms
from ulam.functions.function import Function
from ulam.statistics.intervals import FURTHEST_READ, NORMAL

_DEVIATES = np.linspace(-FURTHEST_READ, FURTHEST_READ, 27)
_CELLS_AT_ONCE = 2**22
_CELLS_IN_ALL = 2 * 10**8
_FEWEST_DRAWS = 999
# In central widths from the median: far enough out to touch only curves that have run away.
_RUNAWAY_CLIP = 3


@stored("band")
@dataclass(frozen=True, eq=False)
class Band:
    values: Floats
    errors: Floats
    distances: Floats
    """From each value to its quantiles, at evenly spaced normal deviates from −2.6 to 2.6."""
    dof: Floats
    stretch: Floats

    @classmethod
    def of_errors(cls, values: Floats, errors: Floats, dof: float) -> Band:
        distances = np.outer(errors, [-FURTHEST_READ, FURTHEST_READ])
        return cls(values, errors, distances, np.full(len(values), dof), np.ones(len(values)))

    @classmethod
    def of_draws(
        cls,
        function: Function,
        values: Floats,
        points: Floats,
        dof: Floats,
        stretch: Floats,
        about_mean: bool,
    ) -> Band:
        """From the curves at many `points`. Those that are not finite at a place are left out."""
        step = min(len(points) * len(values) // _CELLS_IN_ALL, len(points) // _FEWEST_DRAWS)
        points = points[:: step or 1]
        is_row_wise = function.program is not None and function.program.is_row_wise
        width = _CELLS_AT_ONCE // len(points) + 1 if is_row_wise else len(values)
        shares = np.array([NORMAL.cdf(z) for z in _DEVIATES])
        errors, distances = np.empty(len(values)), np.empty((len(values), len(shares)))
        offsets = np.zeros(len(values))
        for rows in (slice(k, k + width) for k in range(0, len(values), width)):
            curves = function.values(points, rows if is_row_wise else slice(None), exploring=True)
            shifts = np.ascontiguousarray(curves.T) - values[rows, None]
            is_finite = np.isfinite(shifts)
            shifts[~is_finite] = np.nan
            shifts.sort(axis=1)
            counts = np.maximum(is_finite.sum(axis=1, keepdims=True), 2)
            distances[rows] = _between(shifts, np.clip((counts + 1) * shares - 1, 0, counts - 1))
            central = _between(shifts, (counts - 1) * [0.15865, 0.5, 0.84135])
            low, middle, high = np.hsplit(central, 3)
            reach = _RUNAWAY_CLIP * (high - low)
            tamed = np.nan_to_num(np.clip(shifts - middle, -reach, reach))
            errors[rows] = norms(tamed) / np.sqrt(counts[:, 0] - 1)
            if about_mean:
                offsets[rows] = middle[:, 0] + tamed.sum(axis=1) / counts[:, 0]
        return cls(values + offsets, errors, distances - offsets[:, None], dof, stretch)

    def ends(self, level: float, rows: Any = slice(None)) -> tuple[Floats, Floats]:
        from scipy.special import stdtrit

        dof, each = np.unique(np.minimum(self.dof[rows], 1e12), return_inverse=True)
        wanted = self.stretch[rows] * -stdtrit(dof, (1 - level) / 2)[each]
        read = np.minimum(wanted, FURTHEST_READ)
        places = (1 + np.outer(read / FURTHEST_READ, [-1, 1])) * (self.distances.shape[1] - 1) / 2
        low, high = _between(self.distances[rows], places).T * wanted / read
        return self.values[rows] + low, self.values[rows] + high

    def at(self, row: int) -> BandAt:
        return BandAt(self, row)


@dataclass(frozen=True, eq=False)
class BandAt:
    band: Band
    row: int

    def __call__(self, level: float) -> tuple[float, float]:
        (low,), (high,) = self.band.ends(level, [self.row])
        return low, high


def _between(table: Floats, places: Floats) -> Floats:
    """Each row of the table, read at its own fractional places."""
    below, above = (
        np.take_along_axis(table, whole(places).astype(int), 1) for whole in (np.floor, np.ceil)
    )
    return below + (above - below) * (places % 1)


def count_limits(
    means: Floats, errors: Floats, variances: Floats, level: float
) -> tuple[Floats, Floats]:
    """For a new count whose mean is uncertain: a negative binomial, covering at least `level`."""
    from scipy.stats import nbinom

    means = np.maximum(means, math.ulp(1.0))
    share = np.minimum(means / np.maximum(variances + errors**2, means), 1 - 1e-9)
    low, high = nbinom.interval(level, means * share / (1 - share), share)
    return low, high
