"""Recovers a peak that the maps gave up while they closed in on a broader or heavier one.

A point from before the maps had leanings gives it away: under them, its term would dwarf any seen.
"""

import dataclasses

import numpy as np

from ulam.arrays import Floats
from ulam.integration.run import Job, Reading, Run
from ulam.integration.sampler import Points
from ulam.integration.vegas import Map, blended, jacobians_at, pooled

_OUTLIER = 30.0
_FAINT = 1e-6
"""Where the maps send no points, even so small a term may be the foot of a peak."""
_MOST_PEAKS, _MOST_FALSE_ALARMS = 8, 2


def with_lost_peaks(
    job: Job, maps: list[Map], trial: Reading, budget: float, negligible: Floats
) -> tuple[list[Map], Reading]:
    """The maps, blended with one for each lost peak that is not negligible, and a trial of them."""
    looks = [map_.first_look for map_ in maps if map_.first_look is not None]
    if not looks:
        return maps, trial
    seen = Points(*map(np.concatenate, zip(*looks, strict=True)))
    by_map = np.array([_excess(seen, [map_], trial)[0] for map_ in maps])
    if (by_map.max(axis=0) > np.maximum(_OUTLIER**2 * by_map.min(axis=0), _FAINT)).any():
        # One map has kept what the other has lost.
        maps = pooled(maps)
        trial = _retried(trial, maps)
    known = np.vstack([m.telling_points for m in maps if m.telling_points is not None])
    found: list[Floats] = []
    blends, is_open, false_alarms = maps, np.ones(len(seen.units), bool), 0
    for _ in range(_MOST_PEAKS):
        excess, jacobians = _excess(seen, blends, trial)
        is_suspect = is_open & (excess > np.where(jacobians > trial.n, _FAINT, 1))
        if not is_suspect.any() or false_alarms == _MOST_FALSE_ALARMS:
            break
        suspect = seen.units[np.argmax(is_suspect * excess)]
        reach = np.abs(known - suspect).max(axis=1).min() / 2
        is_open &= np.abs(seen.units - suspect).max(axis=1) > reach
        local = Map.around(suspect, reach, trial.run.each // 2)
        local.adapt(job, budget)
        if local.telling_points is not None:
            points = job.points(local.edges, local.size)
            lost = np.einsum(
                "p,pc->c", points.jacobians * (_excess(points, blends, trial)[0] > 1), points.sizes
            )
            if (lost / local.size <= negligible).all():
                false_alarms += 1
                continue
            known = np.vstack([known, local.telling_points])
        elif excess[is_suspect].max() <= 1:
            break
        found.append(local.edges)
        blends = [dataclasses.replace(m, edges=blended([m.edges, *found])) for m in maps]
        trial = _retried(trial, blends)
    return blends, trial


def _retried(trial: Reading, maps: list[Map]) -> Reading:
    run = Run(trial.run.job, [map_.edges for map_ in maps], is_sobol=trial.run.is_sobol)
    return run.extend(trial.run.each)


def _excess(points: Points, maps: list[Map], trial: Reading) -> tuple[Floats, Floats]:
    """Above 1 for a point whose term would be an outlier under every map; and its Jacobian."""
    jacobians = np.min([jacobians_at(map_.edges, points.units) for map_ in maps], axis=0)
    with np.errstate(all="ignore"):
        ratios = points.sizes / (_OUTLIER * trial.largest) * jacobians[:, None]
    return np.nan_to_num(ratios).max(axis=1), jacobians
