"""The independence sampler: each proposal is a fresh draw from a Student's t fitted to the density.

Its heavy tails keep the chain from sticking far out, where a normal would seldom propose.
"""

from ulam.engine import vecmath
from ulam.engine.jit import helper
from ulam.engine.lanes import Lanes, in_kernels, sqrt
from ulam.engine.streams import philox, to_uniform
from ulam.mcmc.rung import Dice, Rung, draw_noise, evaluate, shaped, squared_length, tempered_gain

_DOF = 8
log = in_kernels(vecmath.log)


@helper
def independence(rung: Rung, dice: Dice) -> tuple[bool, Lanes]:
    """Fill the proposal. Gives whether the density ran, and the log-chance of accepting."""
    size, whitened = len(rung.point), rung.scratch
    a, b = philox(dice.key, dice.streams, dice.position + 1)
    c, d = philox(dice.key, dice.streams, dice.position + 2)
    chi_square = -2 * log(to_uniform(a) * to_uniform(b) * to_uniform(c) * to_uniform(d))
    draw_noise(rung.noise, dice)
    stretch = sqrt(_DOF / chi_square)
    for k in range(size):
        rung.proposal[0, k] = rung.centre[k] + stretch * shaped(rung.root, rung.noise, k)
        # Forward substitution, for where the chain now stands.
        whitened[k] = 0.0 * stretch
        rest = rung.point[k] - rung.centre[k] - shaped(rung.root, whitened, k)
        whitened[k] = rest / rung.root[k, min(k, rung.root.shape[1] - 1)]
    there, here = 1 + squared_length(rung.noise) / chi_square, 1 + squared_length(whitened) / _DOF
    hastings = 0.5 * (_DOF + size) * log(there / here)
    return evaluate(rung), tempered_gain(rung) + hastings
