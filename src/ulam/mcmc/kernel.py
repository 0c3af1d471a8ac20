"""The one driver under every sampler: propose, accept or stay, adapt the step, trade, record."""

import math
from typing import Any, NamedTuple

from ulam.arrays import Floats
from ulam.engine import vecmath
from ulam.engine.jit import helper, kernel
from ulam.engine.lanes import Lanes, as_lanes, in_kernels, lane_numbers, spread, where
from ulam.engine.streams import philox, to_uniform
from ulam.engine.vector import LANES
from ulam.functions.tiles import Pointer
from ulam.mcmc.hamiltonian import hamiltonian
from ulam.mcmc.independence import independence, log
from ulam.mcmc.random_walk import random_walk
from ulam.mcmc.rung import Dice, Rung, evaluate
from ulam.mcmc.tempering import trade

SAMPLERS = ("metropolis", "independence", "hmc")
ACCEPTED, DIVERGED, UNDEFINED, EVALUATED = range(4)

MAX_LEAPS = 256
_DIVERGENT_ENERGY = 1000.0
_GOLDEN = (math.sqrt(5) - 1) / 2

exp = in_kernels(vecmath.exp)


class Tuning(NamedTuple):
    sampler: int
    betas: Floats
    anchor: Floats
    firmness: Floats
    centre: Floats
    roots: Floats
    """One for each rung."""
    leaps: Floats
    """For each rung, the mean number in a trajectory."""
    aim: float
    """The acceptance rate to which steps are adapted; 0 once they are frozen."""


class State(NamedTuple):
    """Of one group of chains, with a first axis of rungs and a last of lanes."""

    points: Any
    values: Any
    steps: Any


@kernel
def advance(
    function: Pointer,
    tuning: Tuning,
    state: State,
    key: int,
    chains: tuple[int, int],
    first_step: int,
    steps_adapted: int,
    thin: int,
    room: Any,
    draws: Floats,
    counts: Any,
) -> bool:
    """Fill `draws` (parameters, chains, draws) from the coldest rung, and add to its `counts`."""
    rungs, size = state.points.shape[:2]
    streams, tally = lane_numbers(chains[0]), as_lanes(counts)
    for level in range(rungs):
        rung = _rung(function, tuning, state, chains[1], room, level)
        _copy(rung.proposal[0], rung.point, spread(True))
        if not evaluate(rung):
            return False
        _copy(rung.value, rung.proposed[0], spread(True))
    for taken in range(draws.shape[2] * thin):
        step = first_step + taken
        for level in range(rungs):
            rung = _rung(function, tuning, state, chains[1], room, level)
            dice, leaps = Dice(key, streams, (step * rungs + level) * (size // 2 + 5)), 1
            if tuning.sampler == 0:
                has_run, log_chance = random_walk(rung, dice)
            elif tuning.sampler == 1:
                has_run, log_chance = independence(rung, dice)
            else:
                # Varying the length keeps a trajectory from returning to its start every time.
                jitter = 0.5 + step * _GOLDEN % 1
                leaps = min(max(int(tuning.leaps[level] * jitter + 0.5), 1), MAX_LEAPS)
                has_run, log_chance = hamiltonian(rung, dice, leaps)
            if not has_run:
                return False
            for_move, for_trade = philox(key, streams, dice.position)
            height = rung.proposed[0, 0]
            log_chance = where(
                (height < math.inf) & (log_chance == log_chance), log_chance, -math.inf
            )
            accepted = log(to_uniform(for_move)) < log_chance
            _copy(rung.point, rung.proposal[0], accepted)
            _copy(rung.value, rung.proposed[0], accepted)
            if tuning.aim:
                chance = exp(where(log_chance < 0.0, log_chance, 0.0))
                as_lanes(state.steps)[level] = rung.step * exp(
                    (chance - tuning.aim) / math.sqrt(1.0 + steps_adapted + taken)
                )
            tally[EVALUATED] += float(leaps)
            if level == 0:
                tally[ACCEPTED] += where(accepted, 1.0, 0.0)
                tally[UNDEFINED] += where(height < math.inf, 0.0, 1.0)
                tally[DIVERGED] += where(
                    (log_chance < -_DIVERGENT_ENERGY) & (height > -math.inf), 1.0, 0.0
                )
            elif (level + step) & 1:
                colder = level - 1
                point, value = as_lanes(state.points)[colder], as_lanes(state.values)[colder]
                trade(rung, tuning.betas[colder], point, value, log(to_uniform(for_trade)))
        if (taken + 1) % thin == 0:
            for k in range(size):
                for lane in range(min(chains[1], LANES)):
                    draws[k, lane, taken // thin] = state.points[0, k, lane]
    return True


@helper
def _rung(
    function: Pointer, tuning: Tuning, state: State, chains: int, room: Any, level: int
) -> Rung:
    proposal, proposed, spare = room
    return Rung(
        function,
        chains,
        tuning.betas[level],
        tuning.anchor,
        tuning.firmness,
        tuning.centre,
        tuning.roots[level],
        as_lanes(state.steps)[level],
        as_lanes(state.points)[level],
        as_lanes(state.values)[level],
        as_lanes(proposal),
        as_lanes(proposed),
        as_lanes(spare)[0],
        as_lanes(spare)[1],
    )


@helper
def _copy(target: Lanes, source: Lanes, chosen: Lanes) -> None:
    for k in range(len(target)):
        target[k] = where(chosen, source[k], target[k])
