"""What is kept of a block of outputs: enough for moments and quantiles, and no more."""

from __future__ import annotations

import dataclasses
import functools
import math
import sys
from dataclasses import dataclass

import numpy as np

from ulam.arrays import Floats
from ulam.engine.accumulators import Moments
from ulam.engine.codec import stored
from ulam.engine.jit import kernel
from ulam.statistics.quantiles import Knots, Quantiles, Tally

_RUNNING_SUMS = 128
_ORDERS = np.arange(1, 5)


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


def _powers(values: Floats, origin: float, tally: Tally) -> tuple[float, Floats]:
    ends = (*tally.least[:1].tolist(), *tally.greatest[-1:].tolist())
    scale = max([sys.float_info.min, *(abs(end - origin) for end in ends)])
    sums = np.zeros((len(_ORDERS), _RUNNING_SUMS))
    _add_powers(values, origin, 1 / scale, sums)
    return scale, sums.sum(axis=1)


@stored("propagation-marginal", lasting=False)
@dataclass(frozen=True, eq=False)
class Marginal:
    """One output."""

    origin: float
    knots: Knots
    """These two come from the first block, and later blocks are summarised against them."""
    scale: float
    powers: Floats
    """Sums of the first four powers of (value − origin)/scale, which never exceeds 1."""
    tally: Tally
    ordered: Floats | None = None
    """All its values, while there is only the first block."""

    @classmethod
    def first(cls, values: Floats, *, is_alone: bool) -> Marginal:
        ordered = np.sort(values)
        knots = Knots(np.empty(0)) if is_alone else Knots.of(ordered)
        origin, tally = float(ordered[len(ordered) // 2]), Tally.of_ordered(ordered, knots.places)
        return cls(origin, knots, *_powers(values, origin, tally), tally, ordered)

    @classmethod
    def of(cls, values: Floats, origin: float, knots: Knots) -> Marginal:
        tally = Tally.of(values, knots)
        return cls(origin, knots, *_powers(values, origin, tally), tally)

    def merge(self, later: Marginal) -> Marginal:
        scale = max(self.scale, later.scale)
        one, other = (part.powers * (part.scale / scale) ** _ORDERS for part in (self, later))
        return Marginal(self.origin, self.knots, scale, one + other, self.tally.merge(later.tally))

    @functools.cached_property
    def quantiles(self) -> Quantiles:
        return self.tally.quantiles() if self.ordered is None else Quantiles.of(self.ordered)

    @property
    def mean(self) -> float:
        return self.origin + self.scale * float(self.powers[0] / self.tally.size)

    @functools.cached_property
    def _central(self) -> tuple[float, float]:
        """The second and fourth central moments, in units of the scale."""
        a, b, c, d = (self.powers / self.tally.size).tolist()
        return max(b - a * a, 0), d - a * (4 * c - a * (6 * b - 3 * a * a))

    @property
    def sd(self) -> float:
        size = self.tally.size
        return self.scale * math.sqrt(self._central[0] * size / max(size - 1, 1))

    @property
    def error_of_mean(self) -> float:
        return self.sd / math.sqrt(self.tally.size)

    @property
    def error_of_sd(self) -> float:
        second, fourth = self._central
        if not second:
            return 0.0
        return self.sd * math.sqrt(max(fourth / second / second - 1, 0) / self.tally.size) / 2


@stored("propagation-summary", lasting=False)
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
