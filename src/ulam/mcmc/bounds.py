"""Bounded parameters, carried onto unbounded coordinates with their Jacobian."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats

# So many floats from a bound, the distance to it still has six digits.
_RESOLVED_FLOATS, _LEAST_GAP = 2.0**20, 1e-290
_WELL_INSIDE = math.log(1e4)


@dataclass(frozen=True, eq=False)
class Bounds:
    """Two bounds are reached by the logistic function, and one by the exponential."""

    low: Floats
    high: Floats
    resolved: tuple[Floats, Floats] | None = None
    """The range of free coordinates beyond which the density is extrapolated, if it must be."""

    @functools.cached_property
    def is_bounded(self) -> Any:
        return np.isfinite(self.low) | np.isfinite(self.high)

    @functools.cached_property
    def is_boxed(self) -> Any:
        return np.isfinite(self.low) & np.isfinite(self.high)

    @functools.cached_property
    def _one_sided(self) -> tuple[Any, Floats, Floats]:
        """Which have one bound; where it is; and the direction away from it."""
        has_low = np.isfinite(self.low)
        is_one_sided = has_low != np.isfinite(self.high)
        edges = np.where(is_one_sided, np.where(has_low, self.low, self.high), 0.0)
        return is_one_sided, edges, np.where(has_low, 1.0, -1.0)

    def constrain(self, free: Any) -> tuple[Any, Any]:
        """The point and the log-Jacobian, for a traced point or for points along a last axis."""
        point, log_jacobian = free, 0.0
        is_one_sided, edges, directions = self._one_sided
        if is_one_sided.any():
            point = np.where(is_one_sided, edges + directions * np.exp(free), point)
            log_jacobian = np.sum(is_one_sided * free, axis=-1)
        if self.is_boxed.any():
            low, high = (np.where(self.is_boxed, end, 0.0) for end in (self.low, self.high))
            # Measured from the nearer bound, so that digits are kept at both.
            odds = np.exp(np.where(free < 0, free, -free))
            gap = (high - low) * (odds / (1 + odds))
            point = np.where(self.is_boxed, np.where(free < 0, low + gap, high - gap), point)
            slopes = np.where(free < 0, free, -free) - 2 * np.log1p(odds)
            log_jacobian = log_jacobian + np.sum(self.is_boxed * slopes, axis=-1)
        return point, log_jacobian

    def free(self, point: Floats) -> Floats:
        """A point on a bound is moved a little inside, and one not given (NaN) to the middle."""
        is_one_sided, edges, directions = self._one_sided
        with np.errstate(all="ignore"):
            boxed = np.log(point - self.low) - np.log(self.high - point)
            free = np.where(is_one_sided, np.log(directions * (point - edges)), point)
        return np.nan_to_num(np.where(self.is_boxed, boxed, free), posinf=5.0, neginf=-5.0)

    def free_density(self, log_density: Callable[[Any], Any], free: Any) -> Any:
        """A log-density of the parameters, as one of the free coordinates."""

        def at(place: Any) -> Any:
            point, log_jacobian = self.constrain(place)
            return log_density(point) + log_jacobian

        if self.resolved is None:
            return at(free)
        # A power of the distance to a bound is a straight line here, and so can be continued.
        edge = np.clip(free, *self.resolved)
        excess = free - edge
        strides = 1 + np.sum(np.abs(excess), axis=-1)
        height, inward = at(edge), at(edge - (excess.T / strides).T)
        return np.where(strides > 1, height + strides * (height - inward), height)

    def continued(self, free: Floats) -> Bounds | None:
        """With `resolved` set, if these draws run from well inside a bound to its last floats.

        They have shape (parameters, chains, draws).
        """
        if self.resolved is not None or not self.is_bounded.any():
            return None
        least, greatest = free.min(axis=(1, 2)), free.max(axis=(1, 2))
        ends = np.where(self.is_boxed, [self.low, self.high], self._one_sided[1])
        gaps = np.maximum(_RESOLVED_FLOATS * np.spacing(np.abs(ends)), _LEAST_GAP)
        below, above = np.log(gaps) - np.log(np.where(self.is_boxed, self.high - self.low, 1.0))
        # Both sides are measured inwards.
        limits, nearest, furthest = np.array(
            [[below, above], [least, -greatest], [greatest, -least]]
        )
        has_bound = np.array([self.is_bounded, self.is_boxed])
        is_crowded = has_bound & (nearest < limits) & (furthest > limits + _WELL_INSIDE)
        if not is_crowded.any():
            return None
        below, above = np.where(is_crowded, limits, -math.inf)
        return dataclasses.replace(self, resolved=(below, -above))

    def points(self, free: Floats) -> Floats:
        """The parameters, kept off any bound that rounding would put them on."""
        points = self.constrain(free)[0]
        if self.resolved is None:
            return points
        return np.clip(points, np.nextafter(self.low, self.high), np.nextafter(self.high, self.low))
