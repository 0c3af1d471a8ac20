"""Lepage's adaptive map: on each axis, bins that are narrow where the integrand is large."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ulam.arrays import Flags, Floats
from ulam.integration.bins import EVEN, graded, importance_of, refined, valleys, weights_of
from ulam.integration.kernel import BINS, Grid, multiply_by_jacobians
from ulam.integration.run import Job
from ulam.integration.sampler import Points

_FEWEST_HITS = 16
# Relative to its place, a narrower bin would hold too few floats.
_FINEST = 1e-13
_MAX_STEPS = 25
_MAX_KEPT_COORDINATES = 2**23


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
        return cls(Grid(np.tile(EVEN, (axes, 1))), size)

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
            weights, effective, is_tempered = weights_of(points)
            if not self._refine(points, weights):
                return
            previous, efficiency = efficiency, 0.0 if is_tempered else effective / self.size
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
            refined(edges, points.bins[is_in], weights[is_in]) if weights[is_in].any() else edges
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
            totals = np.mean([np.interp(knots, e, EVEN) for e in edges], axis=0)
            axes.append(graded(np.interp(EVEN, totals, knots)))
        return replace(self, grid=Grid(np.array(axes)))

    def forked(self, job: Job) -> Map | None:
        """With a branch for each peak along one axis, if several axes show more than one.

        Unforked, k peaks on a diagonal would leave only one point in k^(d − 1) of any use.
        """
        by_axis = list(map(valleys, self.grid.edges))
        if sum(map(bool, by_axis)) < 2:
            return None
        if not len((points := job.points(self.grid, self.size)).bins):
            return None
        axis = max(range(len(by_axis)), key=lambda k: sum(by_axis[k].values()))
        peaks = np.searchsorted(list(by_axis[axis]), points.units[:, axis])
        heights = importance_of(points)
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
