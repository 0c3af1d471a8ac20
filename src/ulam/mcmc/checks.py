"""What can go wrong in a run of `ulam.sample`, besides chains that have not converged."""

import math
from collections.abc import Callable

import numpy as np

from ulam.arrays import Floats
from ulam.errors import listed
from ulam.mcmc.chains import Stretch
from ulam.mcmc.target import Target
from ulam.mcmc.warmup import WarmUp
from ulam.results.result import Problem

_ALARMING_DIVERGENCES = 1e-3
_LEAST_TAIL_POWER = 2.05
_FACTORS = (2, 8), (128, 512)
"""Of the draws' reach. Only a ray that is still high at the first two is followed further."""


def run_problems(
    warm_up: WarmUp, stretch: Stretch, divergences: int, of_convergence: list[Problem]
) -> list[Problem]:
    """A fault that explains the lack of convergence is given in its place."""
    if warm_up.has_run_away:
        cause = "The chains run off without limit, so the density has no finite total."
        return [Problem("improper", cause, "Add bounds, or a prior that falls away.")]
    if coarse := _unresolved(warm_up.chains.target, stretch):
        cause = f"The bounds of {listed(coarse[:8])} are so wide that rounding hides its law."
        return [Problem("bounds-too-wide", cause, "Narrow them, or give None for no bound.")]
    if (share := divergences / stretch.moves) <= _ALARMING_DIVERGENCES:
        return of_convergence
    cause = (
        f"{share:.1%} of trajectories diverged, so the chains miss a narrow part of the density."
    )
    remedy = "Rescale what a scale parameter governs, as in x = s*z."
    return [*of_convergence, Problem("divergences", cause, remedy)]


def slow_tails(target: Target, stretch: Stretch, explore: Callable[[Floats], Floats]) -> list[str]:
    """Parameters along which the density falls too slowly for a finite variance.

    The draws cannot show it, since chains seldom go far enough. So the density is asked, on rays
    beyond them: along each axis, and through one draw in all unbounded coordinates at once.
    """
    free, bounds = stretch.draws.reshape(target.size, -1), target.bounds
    base, least, greatest = free[:, 0], free.min(axis=1), free.max(axis=1)
    axes, is_open = np.eye(target.size, dtype=bool), ~bounds.is_bounded
    rays = [(axes[k], greatest) for k in np.flatnonzero(~bounds.is_boxed)]
    rays += [(axes[k], least) for k in np.flatnonzero(is_open)]
    rays += [(is_open, greatest)] * int(is_open.sum() > 1)
    for factors in _FACTORS:
        if not rays:
            break
        moved, ends = map(np.array, zip(*rays, strict=True))
        # With one bound, the free coordinate is the logarithm of a distance.
        beyond = (np.where(is_open, base + t * (ends - base), ends + math.log(t)) for t in factors)
        near, far = (explore(np.where(moved, points, base)) for points in beyond)
        powers = (near - far) / math.log(factors[1] / factors[0]) - (moved & is_open).sum(axis=1)
        rays = [ray for ray, power in zip(rays, powers, strict=True) if power < _LEAST_TAIL_POWER]
    return [name for k, name in enumerate(target.users.names) if any(ray[0][k] for ray in rays)]


def _unresolved(target: Target, stretch: Stretch) -> list[str]:
    """Bounded parameters whose draws span only a few floats in free coordinates."""
    rows = zip(target.users.names, target.bounds.is_bounded, stretch.draws, strict=True)
    return [
        name
        for name, is_bounded, free in rows
        if is_bounded and np.ptp(free) < 100 * np.spacing(max(abs(free[0, 0]), 1.0))
    ]
