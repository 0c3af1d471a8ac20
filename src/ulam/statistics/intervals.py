"""Rules that give an interval at any level. Each is plain data, kept with its estimate."""

import math
from dataclasses import dataclass

from ulam.arrays import Floats


def student_quantile(dof: float, probability: float) -> float:
    """Student's t, which is the normal for infinite `dof`."""
    from scipy.special import ndtri, stdtrit

    return float(ndtri(probability) if dof == math.inf else stdtrit(dof, probability))


def replicate_quantile(ordered: Floats, probability: float) -> float:
    """The (B + 1)·p-th of B sorted replicates, which a further one falls below with chance p."""
    rank = min(max((len(ordered) + 1) * probability - 1, 0), len(ordered) - 1)
    below, above = ordered[math.floor(rank)], ordered[math.ceil(rank)]
    return float(below if below == above else below + (above - below) * (rank % 1))


@dataclass(frozen=True)
class Student:
    """centre ± t·scale, cut off at the bounds."""

    centre: float
    scale: float
    dof: float
    low: float = -math.inf
    high: float = math.inf

    def __call__(self, level: float) -> tuple[float, float]:
        half_width = -student_quantile(self.dof, (1 - level) / 2) * self.scale
        return max(self.centre - half_width, self.low), min(self.centre + half_width, self.high)


@dataclass(frozen=True, eq=False)
class Percentile:
    """The central range of the replicates."""

    ordered: Floats

    def __call__(self, level: float) -> tuple[float, float]:
        tail = (1 - level) / 2
        return replicate_quantile(self.ordered, tail), replicate_quantile(self.ordered, 1 - tail)
