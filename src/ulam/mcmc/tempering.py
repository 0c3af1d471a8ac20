"""Parallel tempering: neighbouring rungs of a ladder trade their points, over any sampler."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.engine.jit import helper
from ulam.engine.lanes import Lanes, where
from ulam.engine.linalg import norms
from ulam.mcmc.laplace import Gaussian
from ulam.mcmc.modes import REACH
from ulam.mcmc.rung import Modes, Rung, log_reference

_MAX_RUNGS = 48
_BOX_SPREAD = 1.8
"""The deviation, in free coordinates, of a uniform law between two bounds."""


class Ladder(NamedTuple):
    betas: Floats
    anchor: Floats
    spreads: Floats
    """The reference's centre and deviations."""
    modes: Modes

    @classmethod
    def of_one_rung(cls, mode: Gaussian) -> Ladder:
        return cls(np.ones(1), mode.centre, np.ones(len(mode.centre)), _mixture([mode]))

    @classmethod
    def over(cls, modes: Sequence[Gaussian], widest: Gaussian, is_boxed: Floats) -> Ladder:
        """Down to where the widest mode covers them all. About half of the swaps pass."""
        anchor = np.where(is_boxed, 0.0, widest.centre)
        furthest = np.abs([mode.centre - anchor for mode in modes]).max(axis=0)
        spreads = np.maximum(np.where(is_boxed, _BOX_SPREAD, REACH * widest.deviations), furthest)
        span = 2 * math.log(max((spreads / widest.deviations).max(), 2.0)) + 1
        rungs = min(math.ceil(span * math.sqrt(len(anchor)) / 1.5) + 1, _MAX_RUNGS)
        return cls(np.exp(np.linspace(0, -span, rungs)), anchor, spreads, _mixture(modes))

    def roots(self, shape: Gaussian) -> Floats:
        """The shape, widened for each rung, but never beyond the reference."""
        roots = shape.matrix / np.sqrt(self.betas)[:, None, None]
        if len(self.betas) > 1:
            roots[1:] /= np.hypot(1, norms(roots[1:]) / self.spreads)[..., None]
        return roots


def _mixture(modes: Sequence[Gaussian]) -> Modes:
    masses = np.exp([mode.log_mass - modes[0].log_mass for mode in modes])
    # The masses are rough, so half of the proposals are shared evenly.
    shares = (masses / masses.sum() + 1 / len(modes)) / 2
    centres, roots = np.array([m.centre for m in modes]), np.array([m.matrix for m in modes])
    return Modes(centres, roots, shares, np.log(shares) - [mode.log_volume for mode in modes])


@helper
def trade(rung: Rung, beta: float, point: Lanes, value: Lanes, log_uniform: Lanes) -> None:
    """Offer to swap with the rung at `beta`, whose chains hold this point and value."""
    theirs, ours = (
        value[0] - log_reference(rung, point),
        rung.value[0] - log_reference(rung, rung.point),
    )
    accepted = log_uniform < (rung.beta - beta) * (theirs - ours)
    for own, other in ((rung.point, point), (rung.value, value)):
        for k in range(len(own)):
            own[k], other[k] = where(accepted, other[k], own[k]), where(accepted, own[k], other[k])
