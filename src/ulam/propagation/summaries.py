"""What is kept of a block of outputs: enough for moments and quantiles, and no more."""

from __future__ import annotations

import dataclasses
import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.engine.accumulators import Moments
from ulam.engine.jit import kernel
from ulam.statistics.quantiles import Quantiles, Tally, place_knots

_RUNNING_SUMS = 128


class Frame(NamedTuple):
    """Where an output lies, from the first block. Later blocks are summarised against it."""

    origin: float
    scale: float
    knots: Floats

    @classmethod
    def of(cls, ordered: Floats, *, wants_knots: bool) -> Frame:
        origin = float(ordered[len(ordered) // 2])
        scale = max(ordered[-1] - origin, origin - ordered[0]) or abs(origin) or 1.0
        knots = place_knots(ordered) if wants_knots else np.empty(0)
        return cls(origin, max(float(scale), np.finfo(float).tiny), knots)


@kernel
def _add_powers(values: Floats, origin: float, inverse_scale: float, sums: Floats) -> None:
    """The first four powers, each in several running sums that can go in parallel."""
    for start in range(0, len(values), sums.shape[1]):
        part = values[start : start + sums.shape[1]]
        for k in range(len(part)):
            x = (part[k] - origin) * inverse_scale
            square = x * x
            sums[0, k] += x
            sums[1, k] += square
            sums[2, k] += square * x
            sums[3, k] += square * square


@dataclass(frozen=True, eq=False)
class Marginal:
    """One output."""

    frame: Frame
    powers: Floats
    tally: Tally
    ordered: Floats | None = None
    """All its values, while there is only the first block."""

    @classmethod
    def of(cls, ordered: Floats, frame: Frame) -> Marginal:
        sums = np.zeros((4, _RUNNING_SUMS))
        _add_powers(ordered, frame.origin, 1 / frame.scale, sums)
        return cls(frame, sums.sum(axis=1), Tally.of(ordered, frame.knots))

    def merge(self, later: Marginal) -> Marginal:
        return Marginal(self.frame, self.powers + later.powers, self.tally.merge(later.tally))

    @functools.cached_property
    def quantiles(self) -> Quantiles:
        return self.tally.quantiles() if self.ordered is None else Quantiles.of(self.ordered)

    @property
    def mean(self) -> float:
        return self.frame.origin + self.frame.scale * float(self.powers[0] / self.tally.size)

    @functools.cached_property
    def _central(self) -> tuple[float, float]:
        """The second and fourth central moments, in the frame's scale."""
        with np.errstate(all="ignore"):
            a, b, c, d = self.powers / self.tally.size
            return max(float(b - a * a), 0), float(d - a * (4 * c - a * (6 * b - 3 * a * a)))

    @property
    def sd(self) -> float:
        size = self.tally.size
        return self.frame.scale * math.sqrt(self._central[0] * size / max(size - 1, 1))

    @property
    def error_of_mean(self) -> float:
        return self.sd / math.sqrt(self.tally.size)

    @property
    def error_of_sd(self) -> float:
        second, fourth = self._central
        if not second:
            return 0.0
        return self.sd * math.sqrt(max(fourth / second / second - 1, 0) / self.tally.size) / 2


@dataclass(frozen=True, eq=False)
class Summary:
    attempts: int
    marginals: list[Marginal]
    joint: Moments | None
    """For the covariance of several outputs."""
    draws: Floats | None
    """Of shape (outputs, draws), in the order drawn, if they are kept."""
    undefined_at: Floats | None
    """The first point at which an output was not finite. Such draws are left out."""
    overflowed: bool

    @property
    def count(self) -> int:
        return self.marginals[0].tally.size

    def merge(self, later: Summary) -> Summary:
        joint = self.joint.merge(later.joint) if self.joint and later.joint else self.joint
        return dataclasses.replace(
            self,
            attempts=self.attempts + later.attempts,
            marginals=[a.merge(b) for a, b in zip(self.marginals, later.marginals, strict=True)],
            joint=joint,
            undefined_at=later.undefined_at if self.undefined_at is None else self.undefined_at,
            overflowed=self.overflowed or later.overflowed,
        )
