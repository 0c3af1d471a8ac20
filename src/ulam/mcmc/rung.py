"""What a sampler sees: eight chains at one temperature, their tuning, and room for a proposal."""

import math
from typing import NamedTuple

from ulam.arrays import Floats
from ulam.engine import vecmath
from ulam.engine.jit import helper
from ulam.engine.lanes import Lanes, fma, in_kernels, spread
from ulam.engine.streams import philox, to_normals
from ulam.functions.tiles import Pointer, call_tile

exp = in_kernels(vecmath.exp)
log = in_kernels(vecmath.log)
logaddexp = in_kernels(vecmath.logaddexp)


class Core(NamedTuple):
    """The part of the independence sampler's proposals that is normal, in place of Student's t."""

    share: float = 0.0
    log_odds: float = -math.inf
    """Of the normal part's density to the other's, at their centre."""


class Rung(NamedTuple):
    """Its chains follow density^beta · reference^(1 − beta), for a broad normal reference."""

    function: Pointer
    chains: int
    beta: float
    anchor: Floats
    firmness: Floats
    """The reference's centre, and the inverses of its variances."""
    centre: Floats
    root: Floats
    """The density's own shape: lower triangular, or a single column if it is diagonal."""
    core: Core
    step: Lanes
    leaps: int
    """For a move that follows a trajectory."""
    point: Lanes
    value: Lanes
    """The log-density at the point, and then its gradient if that is in use."""
    proposal: Lanes
    proposed: Lanes
    """Those two again, each with a first axis of length one."""
    noise: Lanes
    scratch: Lanes


class Modes(NamedTuple):
    """A mixture of their shapes, along each first axis."""

    centres: Floats
    roots: Floats
    shares: Floats
    log_peaks: Floats
    """Of each share over the determinant of its root."""


class Dice(NamedTuple):
    key: int
    streams: Lanes
    position: int
    """The first of half as many as there are parameters, and four more, that a move may use."""


@helper
def evaluate(rung: Rung) -> bool:
    return call_tile(rung.function, rung.proposal, rung.proposed, rung.chains, (0, len(rung.value)))


@helper
def log_reference(rung: Rung, point: Lanes) -> Lanes:
    total = spread(0.0)
    for k in range(len(point)):
        offset = point[k] - rung.anchor[k]
        total = fma(offset * rung.firmness[k], offset, total)
    return -0.5 * total


@helper
def tempered_gain(rung: Rung) -> Lanes:
    """The log-ratio of the rung's density at the proposal to that at the point."""
    gain = rung.proposed[0, 0] - rung.value[0]
    if rung.beta == 1:
        return gain
    eased = log_reference(rung, rung.proposal[0]) - log_reference(rung, rung.point)
    return rung.beta * gain + (1 - rung.beta) * eased


@helper
def draw_noise(noise: Lanes, dice: Dice) -> None:
    for k in range(0, len(noise), 2):
        left, right = philox(dice.key, dice.streams, dice.position + 4 + (k >> 1))
        noise[min(k + 1, len(noise) - 1)], noise[k] = to_normals(left, right)


@helper
def squared_length(vector: Lanes) -> Lanes:
    total = spread(0.0)
    for k in range(len(vector)):
        total = fma(vector[k], vector[k], total)
    return total


@helper
def shaped(root: Floats, whitened: Lanes, k: int) -> Lanes:
    """Entry k of root·whitened."""
    if root.shape[1] == 1:
        return root[k, 0] * whitened[k]
    total = spread(0.0)
    for j in range(k + 1):
        total = fma(whitened[j], root[k, j], total)
    return total
