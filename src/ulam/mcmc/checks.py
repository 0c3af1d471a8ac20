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
_PROBES = (1, 4, 3.0), (64, 256, 2.05)
"""Two distances, in spans of the draws, and the power below which a tail between them is slow."""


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


def slow_tails(
    target: Target, stretch: Stretch, explore: Callable[[Floats], Floats]
) -> dict[str, bool]:
    """Whether the density falls too slowly for a finite variance, by parameter, where it says.

    The draws cannot show it, since chains seldom go far enough. So the density is asked, on rays
    from one draw: along each axis, and in all unbounded coordinates at once.
    """
    free, bounds = stretch.draws.reshape(target.size, -1), target.bounds
    base, greatest, is_open = free[:, 0], free.max(axis=1), ~bounds.is_bounded
    spans, axes = greatest - free.min(axis=1), np.eye(target.size, dtype=np.int8)
    rays = np.vstack([axes[~bounds.is_boxed], -axes[is_open], *[is_open] * int(is_open.sum() > 1)])

    def heights(distance: float) -> Floats:
        # With one bound, the free coordinate is itself the logarithm of a distance.
        moves = np.where(is_open, distance * spans, greatest - base + math.log(distance))
        return explore(base + rays * moves)

    for near, far, limit in _PROBES:
        if len(rays):
            falls = (heights(near) - heights(far)) / math.log(far / near)
            rays = rays[falls - np.count_nonzero(rays[:, is_open], axis=1) < limit]
    # Draws from a spike at a bound can pass for a heavy tail, so there a no is final too.
    rows = zip(
        target.users.names,
        np.count_nonzero(rays, axis=0),
        bounds.is_bounded & ~bounds.is_boxed,
        strict=True,
    )
    return {name: bool(is_slow) for name, is_slow, is_one_sided in rows if is_slow or is_one_sided}


def _unresolved(target: Target, stretch: Stretch) -> list[str]:
    """Bounded parameters whose draws span only a few floats in free coordinates."""
    rows = zip(target.users.names, target.bounds.is_bounded, stretch.draws, strict=True)
    return [
        name
        for name, is_bounded, free in rows
        if is_bounded and np.ptp(free) < 100 * np.spacing(max(abs(free[0, 0]), 1.0))
    ]
