"""Lepage's adaptive map: on each axis, bins that are narrow where the integrand is large."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ulam.arrays import Floats
from ulam.integration.kernel import BINS
from ulam.integration.run import Job
from ulam.integration.sampler import Points

_EVEN = np.linspace(0, 1, BINS + 1)
# Fewer points than this cannot shape a map. Rather than trust them, temper the integrand.
_ENOUGH_POINTS = 100
_FEWEST_HITS = 16
_POWERS = 0.5 ** np.arange(11)
# The share of each axis's bins that ignores the integrand, in case it has parts yet unseen.
_RESERVE = 0.01
_GRADE = 4.0
# Relative to its place, a narrower bin would hold too few floats.
_FINEST = 1e-13
_MAX_STEPS = 25
_MAX_KEPT_COORDINATES = 2**23
_SMOOTHING = np.array([1.0, 2.0, 3.0, 2.0, 1.0]) / 9
_NEIGHBOURS = np.pad(np.arange(BINS), 2, "symmetric")[np.arange(BINS)[:, None] + np.arange(5)]


@dataclass(eq=False)
class Map:
    edges: Floats
    size: int
    """Points in each step of adaptation."""
    telling_points: Floats | None = None
    """Where the integrand mattered most in the last step."""
    first_look: Points | None = None
    """The first step's points, before the map had leanings."""

    @classmethod
    def even(cls, axes: int, size: int) -> Map:
        return cls(np.tile(_EVEN, (axes, 1)), size)

    @classmethod
    def around(cls, unit: Floats, reach: float, size: int) -> Map:
        """Over a box about a point, and not the whole cube."""
        low, high = np.maximum(unit - reach, 0), np.minimum(unit + reach, 1)
        return cls(np.linspace(low, high, BINS + 1).T.copy(), size)

    def adapt(self, job: Job, budget: float) -> None:
        """Refine until that gains little, or until the job has spent `budget` points."""
        efficiency, stalls = 0.0, 0
        for _ in range(_MAX_STEPS):
            if job.spent + self.size > budget:
                return
            points = job.points(self.edges, self.size)
            if len(points.bins) < _FEWEST_HITS:
                self.size *= 4
                continue
            self.first_look = self.first_look or points
            self.telling_points = points.units[points.sizes.argmax(axis=0)]
            weights, effective, is_tempered = _weights(points)
            refined = _refined(self.edges, points, weights, effective)
            if not (np.diff(refined) > _FINEST * refined[:, 1:]).all():
                return
            self.edges = refined
            previous, efficiency = (
                efficiency,
                0.0 if is_tempered else effective / self.size,
            )
            if not is_tempered and not 1.3 * previous <= efficiency <= 0.7:
                return
            stalls += is_tempered
            if is_tempered and stalls % 3 == 0 and points.bins.size < _MAX_KEPT_COORDINATES:
                self.size *= 2
            # Once the map has found a small region, most points hit it.
            while self.size > 2**14 and len(points.bins) * 64 < self.size:
                self.size //= 4


def blended(all_edges: Sequence[Floats]) -> Floats:
    """The map whose density on each axis is the mean of theirs."""
    axes = []
    for edges in zip(*all_edges, strict=True):
        knots = np.unique(np.concatenate(edges))
        totals = np.mean([np.interp(knots, e, _EVEN) for e in edges], axis=0)
        axes.append(_graded(np.interp(_EVEN, totals, knots)))
    return np.array(axes)


def pooled(maps: Sequence[Map]) -> list[Map]:
    """Each with the blend of all their edges, so that a peak known to one is known to all."""
    edges = blended([map_.edges for map_ in maps])
    return [replace(map_, edges=edges) for map_ in maps]


def jacobians_at(edges: Floats, units: Floats) -> Floats:
    bins = [np.searchsorted(e[1:-1], u, side="right") for e, u in zip(edges, units.T, strict=True)]
    return np.prod(BINS * np.take_along_axis(np.diff(edges), np.array(bins), axis=1), axis=0)


def _weights(points: Points) -> tuple[Floats, float, bool]:
    """Each point's importance, their effective number, and whether they had to be tempered.

    Tempering keeps every peak in play, where the one luckiest point would take the whole map.
    """
    peaks = points.sizes.max(axis=0)
    sizes = points.sizes[:, peaks > 0] / peaks[peaks > 0]
    jacobians = points.jacobians / points.jacobians.max()
    importance = (sizes / np.einsum("p,pc->c", jacobians, sizes)).sum(axis=1)
    importance /= importance.max()
    wanted = min(_ENOUGH_POINTS, len(jacobians) / 3)
    for power in _POWERS:
        weights = importance**power * jacobians
        weights /= weights.max()
        effective = float(weights.sum() ** 2 / np.square(weights).sum())
        if effective >= wanted:
            break
    return weights, effective, power < 1 or effective < _ENOUGH_POINTS


def _refined(edges: Floats, points: Points, weights: Floats, effective: float) -> Floats:
    """Move the edges so that each bin holds as much of the integrand's root-mean-square."""
    is_ample = effective > 4 * BINS
    moments = np.square(weights) if is_ample else weights
    totals = np.array([np.bincount(bins, moments, BINS) for bins in points.bins.T])
    masses = np.einsum("abk,k->ab", totals[:, _NEIGHBOURS], _SMOOTHING)
    masses = np.sqrt(masses) if is_ample else masses
    excess = masses / masses.mean(axis=1, keepdims=True) - 1
    # James-Stein: an axis moves only as far as its pattern stands out from noise. In many
    # dimensions, noise on each axis would multiply.
    counted = moments.sum() ** 2 / np.square(moments).sum()
    noise = (
        (BINS / counted - BINS / len(weights) * (counted > len(weights) / 2))
        * np.square(_SMOOTHING).sum()
        / (4 if is_ample else 1)
    )
    trust = np.clip(1 - noise / (np.square(excess).mean(axis=1, keepdims=True) + 1e-300), 0.0, 0.95)
    masses = (1 - _RESERVE) * (1 + trust * excess) / BINS + _RESERVE * np.diff(edges)
    totals = np.pad(masses.cumsum(axis=1), [(0, 0), (1, 0)])
    moved = np.array([np.interp(_EVEN * t[-1], t, e) for t, e in zip(totals, edges, strict=True)])
    widths = np.diff(moved)
    is_abrupt = (widths[:, 1:] > 2 * _GRADE * widths[:, :-1]) | (
        widths[:, :-1] > 2 * _GRADE * widths[:, 1:]
    )
    for axis in np.flatnonzero(is_abrupt.any(axis=1)):
        moved[axis] = _graded(moved[axis])
    return moved


def _graded(edges: Floats) -> Floats:
    """Lead into each wide bin by steps. Otherwise a peak's tail lies in a sliver of it, unseen."""
    widths, knots = np.diff(edges), [edges]
    steps = _GRADE ** np.arange(1, 26)
    for k in range(BINS - 1):
        narrow, wide = sorted(widths[k : k + 2])
        offsets = narrow * steps[narrow * steps < wide / 2]
        knots.append(edges[k + 1] + (offsets if widths[k] < widths[k + 1] else -offsets))
    finer = np.unique(np.concatenate(knots))
    return np.interp(_EVEN * (len(finer) - 1), np.arange(len(finer)), finer)
