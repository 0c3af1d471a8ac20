"""Hamiltonian Monte Carlo, on the graph's exact gradient. All lanes take equally many leaps."""

from ulam.engine.jit import helper
from ulam.engine.lanes import Lanes, fma, spread
from ulam.mcmc.rung import Dice, Rung, draw_noise, evaluate, shaped, squared_length, tempered_gain


@helper
def hamiltonian(rung: Rung, dice: Dice) -> tuple[bool, Lanes]:
    momentum, position, leaps = rung.noise, rung.proposal[0], rung.leaps
    draw_noise(momentum, dice)
    kinetic = 0.5 * squared_length(momentum)
    _kick(rung, rung.point, rung.value, 0.5 * rung.step)
    for leap in range(leaps):
        for k in range(len(position)):
            before = position[k] if leap else rung.point[k]
            position[k] = fma(rung.step, shaped(rung.root, momentum, k), before)
        if not evaluate(rung):
            return False, kinetic
        _kick(rung, position, rung.proposed[0], rung.step * (1.0 if leap < leaps - 1 else 0.5))
    return True, tempered_gain(rung) + kinetic - 0.5 * squared_length(momentum)


@helper
def _kick(rung: Rung, position: Lanes, value: Lanes, time: Lanes) -> None:
    """Add the force, in whitened coordinates, to the momentum."""
    force, root, size = rung.scratch, rung.root, len(position)
    for k in range(size):
        pull = (1 - rung.beta) * rung.firmness[k] * (rung.anchor[k] - position[k])
        force[k] = time * fma(value[1 + k], rung.beta, pull)
    for k in range(size):
        total = root[k, 0] * force[k] if root.shape[1] == 1 else spread(0.0)
        for j in range(k, size if root.shape[1] > 1 else k):
            total = fma(force[j], root[j, k], total)
        rung.noise[k] += total
