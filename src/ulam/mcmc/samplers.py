"""Every sampler, described once. The driver, the warm-up and `method=` all read this table."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ulam.engine.lanes import Lanes
from ulam.mcmc.hamiltonian import hamiltonian
from ulam.mcmc.independence import independence
from ulam.mcmc.random_walk import random_walk
from ulam.mcmc.rung import Dice, Rung


class Sampler(NamedTuple):
    title: str
    move: Callable[[Rung, Dice], tuple[bool, Lanes]]
    """Fills the proposal. Gives whether the density ran, and the log-chance of accepting."""
    first_step: Callable[[int], float] = lambda size: 1.0
    aim: Callable[[int], float] = lambda size: 0.0
    """The acceptance rate to which the step is adapted, or 0 if there is no step."""
    uses_gradient: bool = False
    duration: float = 0.0
    """The first length of a trajectory, for a move that takes `rung.leaps` steps."""


SAMPLERS = {
    "metropolis": Sampler(
        "Random-walk Metropolis",
        random_walk,
        first_step=lambda size: 2.38 / math.sqrt(size),
        aim=lambda size: 0.234 + 0.2 / size,
    ),
    "independence": Sampler("Independence sampler", independence),
    "hmc": Sampler(
        "Hamiltonian Monte Carlo",
        hamiltonian,
        first_step=lambda size: size**-0.25,
        aim=lambda size: 0.8,
        uses_gradient=True,
        duration=math.pi / 2,
    ),
}
