"""Finds a peak that the run would miss: far out, or given up by maps that closed in on another.

A look at points with no leanings gives it away: in the run, one's term would dwarf any seen.
"""

import functools
from collections.abc import Sequence

import numpy as np

from ulam.arrays import Floats
from ulam.integration.kernel import BINS
from ulam.integration.reading import Reading
from ulam.integration.run import Job, Run
from ulam.integration.sampler import Points
from ulam.integration.vegas import Map, pooled

_OUTLIER = 30.0
_FAINT = 1e-6
"""Where the maps send no points, even so small a term may be the foot of a peak."""
_MOST_PEAKS, _MOST_FALSE_ALARMS = 8, 2
_FARTHEST = 1e6
_TOWARDS_ONE = 1 - np.geomspace(1, 1 / _FARTHEST, BINS + 1)
_TOWARDS_BOTH = np.concatenate([1 - _TOWARDS_ONE[:0:-2], 1 + _TOWARDS_ONE[::2]]) / 2


def even_look(job: Job, size: int) -> Points:
    return job.points(Map.even(job.integrand.dimensions, size).grid, size)


def far_look(job: Job, size: int) -> Points:
    """With as many points in each decade of an infinite range."""
    grid = Map.even(job.integrand.dimensions, size).grid
    for axis, side in job.integrand.domain.infinite_faces:
        grid.edges[axis] = _TOWARDS_ONE if side else _TOWARDS_BOTH
    return job.points(grid, size)


def overlooks(unmapped: Reading, look: Points) -> bool:
    return bool((look.sizes > _OUTLIER * unmapped.largest).any())


def with_lost_peaks(
    maps: list[Map], trial: Reading, looks: Sequence[Points], budget: float, negligible: Floats
) -> tuple[list[Map], Reading]:
    """The maps, blended with one for each lost peak that is not negligible, and a trial of them."""
    job, looks = trial.run.job, [*looks, *(m.first_look for m in maps if m.first_look is not None)]
    if not (known := [unit for map_ in maps for unit in map_.telling_points]):
        return maps, trial
    seen = Points.join(*looks)
    by_map = [map_.jacobians_at(seen.units) for map_ in maps]
    jacobians = functools.reduce(np.minimum, by_map)
    worst = _excess(seen, functools.reduce(np.maximum, by_map), trial)
    if (worst > np.maximum(_OUTLIER**2 * _excess(seen, jacobians, trial), _FAINT)).any():
        # One map has kept what the other has lost.
        maps = pooled(maps)
        trial, jacobians = _retried(trial, maps), _least_jacobians(maps, seen)
    found: list[Map] = []
    blends, false_alarms = maps, 0
    searched: list[tuple[Floats, Floats]] = []
    for _ in range(_MOST_PEAKS):
        excess = _excess(seen, jacobians, trial)
        suspects = np.flatnonzero(excess > np.where(jacobians > trial.n, _FAINT, 1))
        for centre, reach in searched:
            suspects = suspects[(np.abs(seen.units[suspects] - centre) > reach).any(axis=1)]
        if not len(suspects) or false_alarms == _MOST_FALSE_ALARMS:
            break
        suspect = seen.units[suspects[excess[suspects].argmax()]]
        searched.append((suspect, reach := _reach(job, suspect, known)))
        local = Map.around(suspect, reach, trial.run.each // 2)
        local.adapt(job, budget)
        if local.telling_points:
            if (_lost_mass(local, blends, trial) <= negligible).all():
                false_alarms += 1
                continue
            known.extend(local.telling_points)
        elif excess[suspects].max() <= 1:
            break
        found.append(local)
        blends = [map_.blended(found) for map_ in maps]
        trial, jacobians = _retried(trial, blends), _least_jacobians(blends, seen)
    return blends, trial


def with_forks(maps: list[Map], trial: Reading, budget: float) -> tuple[list[Map], Reading]:
    """The maps forked between their peaks and a trial of them, if that gains and loses no peak."""
    job = trial.run.job
    if job.spent + 8 * sum(map_.size for map_ in maps) > budget:
        return maps, trial
    if len(forks := [fork for map_ in maps if (fork := map_.forked(job))]) < len(maps):
        return maps, trial
    for fork in forks:
        fork.adapt(job, budget)
    seen = Points.join(*(fork.first_look for fork in forks if fork.first_look))
    retrial = _retried(trial, forks)
    loses = any((_excess(seen, fork.jacobians_at(seen.units), retrial) > 1).any() for fork in forks)
    return (maps, trial) if loses or (retrial.error > trial.error).any() else (forks, retrial)


def _reach(job: Job, suspect: Floats, known: list[Floats]) -> Floats:
    """Half-way to the nearest known peak; and on each axis, at most half-way to infinity."""
    reach = np.full(len(suspect), np.abs(np.array(known) - suspect).max(axis=1).min() / 2)
    for axis, side in job.integrand.domain.infinite_faces:
        reach[axis] = min(reach[axis], abs(side - suspect[axis]) / 2)
    return reach


def _lost_mass(local: Map, maps: list[Map], trial: Reading) -> Floats:
    """The part of the integral under a local map that the others would miss."""
    points = trial.run.job.points(local.grid, local.size)
    is_lost = _excess(points, _least_jacobians(maps, points), trial) > 1
    return np.einsum("p,pc->c", points.jacobians * is_lost, points.sizes) / local.size


def _retried(trial: Reading, maps: list[Map]) -> Reading:
    run = Run(trial.run.job, [map_.grid for map_ in maps], is_sobol=trial.run.is_sobol)
    return run.extend(trial.run.each)


def _least_jacobians(maps: list[Map], points: Points) -> Floats:
    return functools.reduce(np.minimum, [map_.jacobians_at(points.units) for map_ in maps])


def _excess(points: Points, jacobians: Floats, trial: Reading) -> Floats:
    """Above 1 for a point whose term, with this Jacobian, would be an outlier in the trial."""
    with np.errstate(all="ignore"):
        ratios = points.sizes / (_OUTLIER * trial.largest) * jacobians[:, None]
    return np.fmax.reduce(ratios, axis=1, initial=0.0)
