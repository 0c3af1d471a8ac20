"""The independence sampler: each proposal is a fresh draw from a Student's t fitted to the density.

Its heavy tails keep the chain from sticking far out, where a normal would seldom propose.
"""

import math

from ulam.arrays import Floats
from ulam.engine.jit import helper
from ulam.engine.lanes import Lanes, spread, sqrt, where
from ulam.engine.streams import philox, to_uniform
from ulam.mcmc.rung import (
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

_DOF = 8


@helper
def independence(rung: Rung, dice: Dice) -> tuple[bool, Lanes]:
    _draw_student(rung.noise, dice)
    for k in range(len(rung.point)):
        rung.proposal[0, k] = rung.centre[k] + shaped(rung.root, rung.noise, k)
    _whiten(rung.point, rung.centre, rung.root, rung.scratch)
    hastings = _log_student(rung.scratch) - _log_student(rung.noise)
    return evaluate(rung), tempered_gain(rung) + hastings


@helper
def jump(rung: Rung, dice: Dice, modes: Modes) -> tuple[bool, Lanes]:
    """The same from a mixture with a t for each mode, which crosses where tempering cannot."""
    _draw_student(rung.noise, dice)
    lot, proposal = (
        to_uniform(philox(dice.key, dice.streams, dice.position + 3)[0]),
        rung.proposal[0],
    )
    for mode in range(len(modes.shares)):
        is_reached = lot >= 0.0
        for k in range(len(proposal)):
            there = modes.centres[mode, k] + shaped(modes.roots[mode], rung.noise, k)
            proposal[k] = where(is_reached, there, proposal[k])
        lot -= modes.shares[mode]
    hastings = _log_mixture(rung.point, modes, rung) - _log_mixture(proposal, modes, rung)
    return evaluate(rung), tempered_gain(rung) + hastings


@helper
def _draw_student(noise: Lanes, dice: Dice) -> None:
    a, b = philox(dice.key, dice.streams, dice.position + 1)
    c, d = philox(dice.key, dice.streams, dice.position + 2)
    chi_square = -2 * log(to_uniform(a) * to_uniform(b) * to_uniform(c) * to_uniform(d))
    draw_noise(noise, dice)
    stretch = sqrt(_DOF / chi_square)
    for k in range(len(noise)):
        noise[k] *= stretch


@helper
def _log_student(whitened: Lanes) -> Lanes:
    return -0.5 * (_DOF + len(whitened)) * log(1 + squared_length(whitened) / _DOF)


@helper
def _log_mixture(point: Lanes, modes: Modes, rung: Rung) -> Lanes:
    total = spread(-math.inf)
    for mode in range(len(modes.shares)):
        _whiten(point, modes.centres[mode], modes.roots[mode], rung.scratch)
        total = logaddexp(total, modes.log_peaks[mode] + _log_student(rung.scratch))
    return total


@helper
def _whiten(point: Lanes, centre: Floats, root: Floats, whitened: Lanes) -> None:
    """By forward substitution."""
    for k in range(len(point)):
        whitened[k] = spread(0.0)
        rest = point[k] - centre[k] - shaped(root, whitened, k)
        whitened[k] = rest * (1 / root[k, min(k, root.shape[1] - 1)])
