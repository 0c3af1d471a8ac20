"""Random-walk Metropolis: a normal step of the density's own shape."""

from ulam.engine.jit import helper
from ulam.engine.lanes import Lanes, fma
from ulam.mcmc.rung import Dice, Rung, draw_noise, evaluate, shaped, tempered_gain


@helper
def random_walk(rung: Rung, dice: Dice) -> tuple[bool, Lanes]:
    draw_noise(rung.noise, dice)
    for k in range(len(rung.point)):
        rung.proposal[0, k] = fma(rung.step, shaped(rung.root, rung.noise, k), rung.point[k])
    return evaluate(rung), tempered_gain(rung)
