"""Rules that give an interval at any level. Each is plain data, kept with its estimate."""

import bisect
import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

import numpy as np

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.results.estimate import Interval

NORMAL = NormalDist()
FURTHEST_READ = 2.6
"""In normal deviates. Beyond it, replicates are too few to read a quantile from."""


def student_multiple(level: float, dof: float) -> float:
    """How many standard errors reach this level by Student's t; the normal for infinite `dof`."""
    if dof == math.inf:
        return -NORMAL.inv_cdf((1 - level) / 2)
    from scipy.special import stdtrit

    return -float(stdtrit(dof, (1 - level) / 2))


def replicate_quantile(ordered: Floats, probability: float) -> float:
    """The (B + 1)·p-th of B sorted replicates, which a further one falls below with chance p."""
    rank = min(max((len(ordered) + 1) * probability - 1, 0), len(ordered) - 1)
    below, above = float(ordered[math.floor(rank)]), float(ordered[math.ceil(rank)])
    if math.isinf(below):
        return below
    return below if below == above else below + (above - below) * (rank % 1)


def _central(ordered: Floats, level: float) -> tuple[float, float]:
    low, high = (replicate_quantile(ordered, (1 + way * level) / 2) for way in (-1, 1))
    return low, high


@stored("student-interval")
@dataclass(frozen=True)
class Student:
    """value ± t·error."""

    value: float
    error: float
    dof: float

    def __call__(self, level: float) -> tuple[float, float]:
        half_width = student_multiple(level, self.dof) * self.error
        return self.value - half_width, self.value + half_width


@stored("skewed-student-interval")
@dataclass(frozen=True)
class SkewedStudent:
    """Student's interval, lengthened on the side to which the data are skewed.

    BCa would move both ends by about acceleration·z² errors. A small sample mostly hides its long
    tail, so here only the far end moves, by more: `SKEW_ALLOWANCE` is set by measured coverage.
    """

    value: float
    error: float
    dof: float
    acceleration: float
    padding: float
    """Half a step of a discrete statistic."""

    SKEW_ALLOWANCE = 2.6

    def __call__(self, level: float) -> tuple[float, float]:
        half_width = student_multiple(level, self.dof) * self.error
        skew = self.SKEW_ALLOWANCE * self.acceleration * student_multiple(level, math.inf) ** 2
        below, above = (half_width * (1 + max(s, 0)) + self.padding for s in (-skew, skew))
        return self.value - below, self.value + above


@stored("percentile-interval")
@dataclass(frozen=True, eq=False)
class Percentile:
    """The central range of the replicates."""

    ordered: Floats

    def __call__(self, level: float) -> tuple[float, float]:
        return _central(self.ordered, level)


@stored("studentized-interval")
@dataclass(frozen=True, eq=False)
class Studentized:
    """The bootstrap-t: each replicate's distance from the value, in its own errors, mirrored.

    With the same error for every replicate, this is the basic interval.
    """

    value: float
    error: float
    ordered_pivots: Floats

    def __call__(self, level: float) -> tuple[float, float]:
        low, high = _central(self.ordered_pivots, level)
        return self.value - high * self.error, self.value - low * self.error


@stored("bca-interval")
@dataclass(frozen=True, eq=False)
class BiasCorrected:
    """Efron's BCa: percentiles moved for the replicates' median bias and the acceleration."""

    ordered: Floats
    bias: float
    acceleration: float

    def __call__(self, level: float) -> tuple[float, float]:
        z = student_multiple(level, math.inf)
        return self._end(self.bias - z), self._end(self.bias + z)

    def _end(self, z: float) -> float:
        shrink = 1 - self.acceleration * z
        tail = NORMAL.cdf(self.bias + z / shrink) if shrink > 0 else float(z > 0)
        return replicate_quantile(self.ordered, tail)


@stored("stretched-percentile-interval")
@dataclass(frozen=True, eq=False)
class StretchedPercentile:
    """Percentiles taken as far out as Student's t would go, since the spread is itself estimated.

    Past `FURTHEST_READ`, their distances from the value are scaled up.
    """

    value: float
    ordered: Floats
    dof: float
    stretch: float = 1.0

    def __call__(self, level: float) -> tuple[float, float]:
        wanted = self.stretch * student_multiple(level, self.dof)
        read = min(wanted, FURTHEST_READ)
        low, high = (end - self.value for end in _central(self.ordered, 2 * NORMAL.cdf(read) - 1))
        return self.value + wanted / read * min(low, 0), self.value + wanted / read * max(high, 0)


def beyond_reach(probability: float, rows: int, level: float) -> tuple[bool, bool]:
    """Whether a quantile lies below all rows, or above them, too often for this level."""
    allowed = (1 - level) / 2 + 0.025
    return (1 - probability) ** rows > allowed, probability**rows > allowed


@stored("order-statistics-interval")
@dataclass(frozen=True, eq=False)
class OrderStatistics:
    """For a quantile of any distribution: Nyblom's (1992) interpolated order statistics."""

    value: float
    ordered: Floats
    """The data themselves."""
    probability: float

    def __call__(self, level: float) -> tuple[float, float]:
        tail = (1 - level) / 2
        low = self._outer_end(self.ordered, self.probability, tail)
        high = self._outer_end(self.ordered[::-1], 1 - self.probability, tail)
        open_below, open_above = beyond_reach(self.probability, len(self.ordered), level)
        low, high = -math.inf if open_below else low, math.inf if open_above else high
        return min(low, self.value), max(high, self.value)

    @staticmethod
    def _outer_end(data: Floats, p: float, tail: float) -> float:
        from scipy.special import betainc

        def chance_of_at_most(count: int) -> float:
            return float(betainc(n - count, count + 1, 1 - p))

        n = len(data)
        r = bisect.bisect_right(range(n), tail, key=chance_of_at_most)
        # Beside a tie the data are discrete, and the end is rounded outwards.
        if r in (0, n) or not np.diff(data[max(r - 2, 0) : r + 2]).all():
            return float(data[max(r - 1, 0)])
        inner = (n - r) * p * (tail - chance_of_at_most(r - 1))
        outer = r * (1 - p) * (chance_of_at_most(r) - tail)
        return float(data[r - 1] + inner / (inner + outer) * (data[r] - data[r - 1]))


@stored("transformed-interval")
@dataclass(frozen=True)
class Transformed:
    """An interval that was formed on the log or the arctanh scale."""

    rule: Interval
    inverse: Literal["exp", "tanh"]

    def __call__(self, level: float) -> tuple[float, float]:
        with np.errstate(over="ignore"):
            low, high = {"exp": np.exp, "tanh": np.tanh}[self.inverse](self.rule(level))
        return low, high


@stored("clipped-interval")
@dataclass(frozen=True)
class Clipped:
    rule: Interval
    low: float
    high: float

    def __call__(self, level: float) -> tuple[float, float]:
        low, high = (min(max(end, self.low), self.high) for end in self.rule(level))
        return low, high


@stored("hull-interval")
@dataclass(frozen=True)
class Hull:
    """The shortest interval that holds two others."""

    first: Interval
    second: Interval

    def __call__(self, level: float) -> tuple[float, float]:
        lows, highs = zip(self.first(level), self.second(level), strict=True)
        return min(lows), max(highs)
