"""The independence sampler: each proposal is a fresh draw from a Student's t fitted to the density.

Its heavy tails keep the chain from sticking far out, where a normal would seldom propose.
Where the density proves to be nearly normal, most proposals are normal, and more are accepted.
"""

import math

from ulam.arrays import Floats
from ulam.engine.jit import helper
from ulam.engine.lanes import Lanes, spread, sqrt, where
from ulam.engine.streams import philox, to_uniform
from ulam.mcmc.rung import (
    Core,
    Dice,
    Modes,
    Rung,
    draw_noise,
    evaluate,
    log,
    logaddexp,
    shaped,
    squared_length,
    tempered_gain,
)

_DOF, _NORMAL_SHARE = 8, 0.8


def normal_core(size: int) -> Core:
    peak_of_t = (
        math.lgamma((_DOF + size) / 2) - math.lgamma(_DOF / 2) - size / 2 * math.log(_DOF / 2)
    )
    return Core(_NORMAL_SHARE, math.log(_NORMAL_SHARE / (1 - _NORMAL_SHARE)) - peak_of_t)


@helper
def independence(rung: Rung, dice: Dice) -> tuple[bool, Lanes]:
    _draw_noise(rung, dice)
    for k in range(len(rung.point)):
        rung.proposal[0, k] = rung.centre[k] + shaped(rung.root, rung.noise, k)
    _whiten(rung.point, rung.centre, rung.root, rung.scratch)
    hastings = _log_noise(rung.scratch, rung.core) - _log_noise(rung.noise, rung.core)
    return evaluate(rung), tempered_gain(rung) + hastings


@helper
def jump(rung: Rung, dice: Dice, modes: Modes) -> tuple[bool, Lanes]:
    """The same from a mixture with a t for each mode, which crosses where tempering cannot."""
    lot, proposal = _draw_noise(rung, dice), rung.proposal[0]
    for mode in range(len(modes.shares)):
        is_reached = lot >= 0.0
        for k in range(len(proposal)):
            there = modes.centres[mode, k] + shaped(modes.roots[mode], rung.noise, k)
            proposal[k] = where(is_reached, there, proposal[k])
        lot -= modes.shares[mode]
    hastings = _log_mixture(rung.point, modes, rung) - _log_mixture(proposal, modes, rung)
    return evaluate(rung), tempered_gain(rung) + hastings


@helper
def _draw_noise(rung: Rung, dice: Dice) -> Lanes:
    """Also gives a spare uniform."""
    a, b = philox(dice.key, dice.streams, dice.position + 1)
    c, d = philox(dice.key, dice.streams, dice.position + 2)
    for_core, spare = philox(dice.key, dice.streams, dice.position + 3)
    chi_square = -2 * log(to_uniform(a) * to_uniform(b) * to_uniform(c) * to_uniform(d))
    stretch = where(to_uniform(for_core) < rung.core.share, 1.0, sqrt(_DOF / chi_square))
    draw_noise(rung.noise, dice)
    for k in range(len(rung.noise)):
        rung.noise[k] *= stretch
    return to_uniform(spare)


@helper
def _log_noise(whitened: Lanes, core: Core) -> Lanes:
    """Its log-density, up to a constant."""
    square = squared_length(whitened)
    student = -0.5 * (_DOF + len(whitened)) * log(1 + square / _DOF)
    return logaddexp(student, core.log_odds - 0.5 * square) if core.share else student


@helper
def _log_mixture(point: Lanes, modes: Modes, rung: Rung) -> Lanes:
    total = spread(-math.inf)
    for mode in range(len(modes.shares)):
        _whiten(point, modes.centres[mode], modes.roots[mode], rung.scratch)
        total = logaddexp(total, modes.log_peaks[mode] + _log_noise(rung.scratch, rung.core))
    return total


@helper
def _whiten(point: Lanes, centre: Floats, root: Floats, whitened: Lanes) -> None:
    """By forward substitution."""
    for k in range(len(point)):
        whitened[k] = spread(0.0)
        rest = point[k] - centre[k] - shaped(root, whitened, k)
        whitened[k] = rest * (1 / root[k, min(k, root.shape[1] - 1)])
