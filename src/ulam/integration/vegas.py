"""Lepage's adaptive map: on each axis, bins that are narrow where the integrand is large."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ulam.arrays import Flags, Floats, Integers
from ulam.integration.kernel import BINS, Grid, multiply_by_jacobians
from ulam.integration.run import Job
from ulam.integration.sampler import Points

_EVEN = np.linspace(0, 1, BINS + 1)
# Fewer points than this cannot shape a map. Rather than trust them, temper the integrand.
_ENOUGH_POINTS, _ENOUGH_AN_AXIS = 100, 8
_FEWEST_HITS = 16
_MOST_HALVINGS = 10
_TINY = 1e-300
# The share of each axis's bins that ignores the integrand, in case it has parts yet unseen.
_RESERVE = 0.01
_VALLEY = 3.0
_GRADE = 4.0
_GRADES = _GRADE ** np.arange(1, 26)
# Relative to its place, a narrower bin would hold too few floats.
_FINEST = 1e-13
_MAX_STEPS = 25
_MAX_KEPT_COORDINATES = 2**23
_SMOOTHING = np.array([1.0, 2.0, 3.0, 2.0, 1.0]) / 9
_NEIGHBOURS = np.pad(np.arange(BINS), 2, "symmetric")[np.arange(BINS)[:, None] + np.arange(5)]


@dataclass(eq=False)
class Map:
    grid: Grid
    size: int
    """Points in each step of adaptation."""
    first_look: Points | None = None
    """The first step's points, before the map had leanings."""
    last_look: Points | None = None

    @property
    def telling_points(self) -> list[Floats]:
        """Where each component was largest in the last step."""
        look = self.last_look
        return [] if look is None else list(look.units[look.sizes.argmax(axis=0)])

    @classmethod
    def even(cls, axes: int, size: int) -> Map:
        return cls(Grid(np.tile(_EVEN, (axes, 1))), size)

    @classmethod
    def around(cls, unit: Floats, reach: Floats, size: int) -> Map:
        """Over a box about a point, and not the whole cube."""
        low, high = np.maximum(unit - reach, 0), np.minimum(unit + reach, 1)
        return cls(Grid(np.linspace(low, high, BINS + 1).T.copy()), size)

    def adapt(self, job: Job, budget: float) -> None:
        """Refine until that gains little, or until the job has spent `budget` points."""
        efficiency, stalls = 0.0, 0
        for _ in range(_MAX_STEPS):
            if job.spent + self.size > budget:
                return
            points = job.points(self.grid, self.size)
            if len(points.bins) < _FEWEST_HITS:
                self.size *= 4
                continue
            self.first_look, self.last_look = self.first_look or points, points
            weights, effective, is_tempered = _weights(points)
            if not self._refine(points, weights):
                return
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

    def _refine(self, points: Points, weights: Floats) -> bool:
        """False if the bins can be no finer."""
        parts = [
            _refined(edges, points.bins[is_in], weights[is_in]) if weights[is_in].any() else edges
            for edges, is_in in _branches(self.grid, points.units)
        ]
        if not all((np.diff(part) > _FINEST * part[:, 1:]).all() for part in parts):
            return False
        self.grid = self.grid._replace(edges=np.hstack(parts))
        return True

    def jacobians_at(self, units: Floats) -> Floats:
        jacobians = np.empty(len(units))
        for edges, is_in in (branches := _branches(self.grid, units)):
            columns = np.ascontiguousarray(units[is_in].T)
            products = np.full(columns.shape[1], float(len(branches)))
            multiply_by_jacobians(edges, columns, products)
            jacobians[is_in] = products
        return jacobians

    def blended(self, others: Sequence[Map]) -> Map:
        """With the mean of its own density and theirs, on each axis. None of them may fork."""
        axes = []
        for edges in zip(*(map_.grid.edges for map_ in (self, *others)), strict=True):
            knots = np.unique(np.concatenate(edges))
            totals = np.mean([np.interp(knots, e, _EVEN) for e in edges], axis=0)
            axes.append(_graded(np.interp(_EVEN, totals, knots)))
        return replace(self, grid=Grid(np.array(axes)))

    def forked(self, job: Job) -> Map | None:
        """With a branch for each peak along one axis, if several axes show more than one.

        Unforked, k peaks on a diagonal would leave only one point in k^(d − 1) of any use.
        """
        valleys = list(map(_valleys, self.grid.edges))
        if sum(map(bool, valleys)) < 2 or not len(
            (points := job.points(self.grid, self.size)).bins
        ):
            return None
        axis = max(range(len(valleys)), key=lambda k: sum(valleys[k].values()))
        peaks = np.searchsorted(list(valleys[axis]), points.units[:, axis])
        heights = _importance(points)
        centres = points.units[[(heights * (peaks == k)).argmax() for k in np.unique(peaks)]]
        grid = Grid(np.tile(self.grid.edges, len(centres)), centres.copy("C"))
        return Map(grid, self.size, first_look=points)


def pooled(maps: Sequence[Map]) -> list[Map]:
    """Each with the blend of all their bins, so that a peak known to one is known to all."""
    grid = maps[0].blended(maps[1:]).grid
    return [replace(map_, grid=grid) for map_ in maps]


def _branches(grid: Grid, units: Floats) -> list[tuple[Floats, Flags | slice]]:
    """Each branch's edges, and which points are its own."""
    if not len(grid.centres):
        return [(grid.edges, slice(None))]
    # Distances squared, less the point's own square.
    gaps = [centre @ centre - 2 * np.einsum("pa,a->p", units, centre) for centre in grid.centres]
    nearest = np.argmin(gaps, axis=0)
    parts = np.hsplit(grid.edges, len(grid.centres))
    return [(edges.copy(), nearest == k) for k, edges in enumerate(parts)]


def _valleys(edges: Floats) -> dict[float, float]:
    """The widest bin's middle between each two peaks, and the log of its width over theirs."""
    widths = np.diff(edges)
    sides = np.minimum.accumulate(widths), np.minimum.accumulate(widths[::-1])[::-1]
    depths = widths / np.maximum(*sides)
    deep = np.flatnonzero(depths > _VALLEY)
    runs = np.split(deep, np.flatnonzero(np.diff(deep) > 1) + 1) if len(deep) else []
    bottoms = [int(run[widths[run].argmax()]) for run in runs]
    return {edges[k] + widths[k] / 2: math.log(depths[k]) for k in bottoms}


def _importance(points: Points) -> Floats:
    """The integrand's size, up to 1, with each component counting alike."""
    peaks = points.sizes.max(axis=0)
    sizes = points.sizes[:, peaks > 0] / peaks[peaks > 0]
    totals = np.einsum("p,pc->c", points.jacobians / points.jacobians.max(), sizes)
    importance = (sizes / totals).sum(axis=1)
    return importance / importance.max()


def _weights(points: Points) -> tuple[Floats, float, bool]:
    """Each point's weight, their effective number, and whether they had to be tempered.

    Tempering keeps every peak in play, where the one luckiest point would take the whole map.
    """
    importance, jacobians = _importance(points), points.jacobians / points.jacobians.max()
    enough = max(_ENOUGH_POINTS, _ENOUGH_AN_AXIS * points.bins.shape[1])
    wanted, weights = min(enough, len(jacobians) / 3), importance * jacobians
    if (effective := _effective(weights)) >= wanted:
        return weights, effective, effective < _ENOUGH_POINTS
    # Step on from the power of the integrand that the map now follows. In many dimensions, a
    # lower power would give weights as wild as a higher one.
    logs = np.log(np.maximum(importance, _TINY))
    centred = logs - logs.mean()
    slope = np.mean(centred * np.log(np.maximum(jacobians, _TINY))) / (centred.var() + _TINY)
    followed = min(max(-slope, 0.0), 1.0)
    base, step = np.exp(followed * logs) * jacobians, np.exp((1 - followed) * logs)
    for _ in range(_MOST_HALVINGS):
        weights = base * np.sqrt(step, out=step)
        if (effective := _effective(weights)) >= wanted:
            break
    return weights, effective, True


def _effective(weights: Floats) -> float:
    scaled = weights / weights.max()
    return float(scaled.sum() ** 2 / np.einsum("p,p", scaled, scaled))


def _refined(edges: Floats, bins: Integers, weights: Floats) -> Floats:
    """Move the edges so that each bin holds as much of the integrand's root-mean-square."""
    weights = weights / weights.max()
    squares = np.square(weights)
    is_ample = _effective(weights) > 4 * BINS and _effective(squares) > _ENOUGH_AN_AXIS * len(edges)
    moments = squares if is_ample else weights
    totals = np.array([np.bincount(column, moments, BINS) for column in bins.T])
    masses = np.einsum("abk,k->ab", totals[:, _NEIGHBOURS], _SMOOTHING)
    masses = np.sqrt(masses) if is_ample else masses
    excess = masses / masses.mean(axis=1, keepdims=True) - 1
    # James-Stein: an axis moves only as far as its pattern stands out from noise. In many
    # dimensions, noise on each axis would multiply.
    counted = _effective(moments)
    noise = (
        (BINS / counted - BINS / len(weights) * (counted > len(weights) / 2))
        * np.square(_SMOOTHING).sum()
        / (4 if is_ample else 1)
    )
    trust = np.clip(1 - noise / (np.square(excess).mean(axis=1, keepdims=True) + _TINY), 0.0, 0.95)
    masses = (1 - _RESERVE) * (1 + trust * excess) / BINS + _RESERVE * np.diff(edges)
    totals = np.zeros(edges.shape)
    masses.cumsum(axis=1, out=totals[:, 1:])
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
    before, after = (widths := np.diff(edges))[:-1, None], widths[1:, None]
    offsets = np.minimum(before, after) * _GRADES
    knots = edges[1:-1, None] + np.where(before < after, offsets, -offsets)
    finer = np.unique(np.concatenate([edges, knots[offsets < np.maximum(before, after) / 2]]))
    return np.interp(_EVEN * (len(finer) - 1), np.arange(len(finer)), finer)
