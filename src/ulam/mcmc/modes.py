"""Where to begin: a valid start, the Gaussian around it, and any other modes in sight."""

import functools
import math
from collections.abc import Callable, Iterator

import numpy as np

from ulam.arrays import Floats
from ulam.engine.linalg import product
from ulam.errors import InputError
from ulam.mcmc.laplace import MAX_DENSE, Gaussian, laplace
from ulam.mcmc.mixtures import components
from ulam.mcmc.target import Target, interpreted

REACH = 30
"""In local deviations: how far to look where there is no second bound."""

UNLIKE_LOG_VOLUME = 4.0
"""A chain seldom passes between a mode and one so much narrower, even if they overlap."""

_SEARCH_WORK = 6e5
_MAX_OTHER_MODES = 3
_NEGLIGIBLE_LOG_MASS = 7.0
_BARRIER = 2.0
_CLIMBERS, _CLIMBS = 4, 2
_STRIDES = np.array([0.0, 0.1, 0.3, 1.0, 3.0])


def find_modes(
    target: Target,
    log_density: Callable[[Floats], Floats],
    generator: np.random.Generator,
    is_local: bool,
) -> list[Gaussian]:
    """Those that hold a part of the mass worth counting, heaviest first."""
    modes = [laplace(log_density, *_valid_start(target, log_density, generator))]
    if is_local:
        return modes
    for part in _components(target, modes[0].centre):
        top = log_density(part.centre[None])
        if all(
            abs(part.log_volume - mode.log_volume) > UNLIKE_LOG_VOLUME
            or _are_apart(log_density, mode, part.centre[None], top)
            for mode in modes
        ):
            modes.append(part)
    fewest = min(24 + 24 * target.size, 192) if target.free.program is None else 192
    count = max(fewest, min(int(_SEARCH_WORK / target.cost()), 200 * target.size**2))
    wide = modes[0].place(
        generator.normal(size=(count, target.size)) * REACH * generator.random((count, 1))
    )
    points = np.where(target.bounds.is_boxed, generator.logistic(size=wide.shape), wide)
    heights = log_density(points)
    if target.size <= MAX_DENSE:
        _climb_the_unexpected(log_density, modes[0], points, heights)
    best = np.argsort(-heights)[: count // 3]
    points, heights = points[best], heights[best]
    for _ in range(_MAX_OTHER_MODES):
        beyond = np.isfinite(heights)
        for mode in modes:
            beyond[beyond] = _are_apart(log_density, mode, points[beyond], heights[beyond])
        if not beyond.any():
            break
        found = laplace(log_density, points[beyond][0], heights[beyond][0])
        if all(
            _are_apart(log_density, m, found.centre[None], np.array([found.height])) for m in modes
        ):
            modes.append(found)
        points, heights = points[beyond][1:], heights[beyond][1:]
    modes.sort(key=lambda mode: -mode.log_mass)
    return [mode for mode in modes if mode.log_mass >= modes[0].log_mass - _NEGLIGIBLE_LOG_MASS]


def _components(target: Target, start: Floats) -> Iterator[Gaussian]:
    for program in components(target.free.trace) if target.free.trace else ():
        log_density = functools.partial(interpreted, program)
        if math.isfinite(height := float(log_density(start[None])[0])):
            yield laplace(log_density, start, height)


def _climb_the_unexpected(
    log_density: Callable[[Floats], Floats], mode: Gaussian, points: Floats, heights: Floats
) -> None:
    """Move uphill, in place, the points that stand furthest above the mode's own Gaussian.

    In several dimensions no random point falls near another mode, but many fall on its slopes.
    """
    size = len(mode.centre)
    expected = 0.5 * np.square(mode.whiten(points)).sum(axis=1)
    shares = (mode.height - heights + 10 + size) / expected
    chosen = np.argsort(shares)[:_CLIMBERS]
    chosen = chosen[shares[chosen] < 0.95]
    axes, each = mode.root.T, np.arange(len(chosen))
    for _ in range(_CLIMBS if len(chosen) else 0):
        around = points[chosen, None] + np.vstack([axes, -axes])
        up, down = np.split(log_density(around.reshape(-1, size)).reshape(-1, 2 * size), 2, axis=1)
        # Newton's step, if the other mode is shaped like this one.
        steps = product(np.where(np.isfinite(up - down), (up - down) / 2, 0.0), axes)
        tried = points[chosen, None] + _STRIDES[:, None] * steps[:, None]
        found = log_density(tried.reshape(-1, size)).reshape(len(chosen), -1)
        points[chosen], heights[chosen] = tried[each, found.argmax(axis=1)], found.max(axis=1)


def _are_apart(
    log_density: Callable[[Floats], Floats], mode: Gaussian, points: Floats, heights: Floats
) -> np.ndarray:
    """Whether the straight way from the mode to each point dips well below both ends."""
    if not len(points):
        return np.zeros(0, bool)
    dips = [log_density(mode.centre + share * (points - mode.centre)) for share in (0.3, 0.6)]
    return np.minimum(*dips) < np.minimum(heights, mode.height) - _BARRIER


def _valid_start(
    target: Target, log_density: Callable[[Floats], Floats], generator: np.random.Generator
) -> tuple[Floats, float]:
    height = float(log_density(target.start[None])[0])
    if math.isfinite(height):
        return target.start, height
    scales = np.where(target.start, np.abs(target.start), 1.0) * 10 ** generator.uniform(
        -2, 1, (1000, 1)
    )
    near = target.start + scales * generator.normal(size=scales.shape)
    points = np.where(target.bounds.is_boxed, generator.logistic(size=near.shape), near)
    heights = log_density(points)
    if not np.isfinite(heights.max()):
        where = target.users.describe(target.bounds.constrain(target.start)[0])
        raise InputError(
            f"The log-density is not finite at {where}, nor at 1000 points around it. Give a start "
            "at which it is, or narrower bounds."
        )
    return points[heights.argmax()], float(heights.max())
