"""Parallel tempering: neighbouring rungs of a ladder trade their points, over any sampler."""

import math

import numpy as np

from ulam.arrays import Floats
from ulam.engine.jit import helper
from ulam.engine.lanes import Lanes, where
from ulam.mcmc.rung import Rung, log_reference

_MAX_RUNGS = 48


def ladder(size: int, widening: float) -> Floats:
    """Betas from 1 down to where a mode is `widening` times as wide. About half of swaps pass."""
    span = 2 * math.log(max(widening, 2.0)) + 1
    rungs = min(math.ceil(span * math.sqrt(size) / 1.5) + 1, _MAX_RUNGS)
    return np.exp(np.linspace(0, -span, rungs))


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
