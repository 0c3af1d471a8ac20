"""The one driver under every sampler: propose, accept or stay, adapt the step, trade, record."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ulam.arrays import Floats
from ulam.engine.jit import helper, kernel
from ulam.engine.lanes import Lanes, as_lanes, lane_numbers, spread, where
from ulam.engine.streams import philox, to_uniform
from ulam.functions.tiles import Pointer
from ulam.mcmc.independence import jump
from ulam.mcmc.rung import Core, Dice, Modes, Rung, evaluate, exp, log
from ulam.mcmc.samplers import SAMPLERS
from ulam.mcmc.tempering import trade

ACCEPTED, DIVERGED, UNDEFINED, EVALUATED = range(4)

MAX_LEAPS = 256
_DIVERGENT_ENERGY = 1000.0
_GOLDEN = (math.sqrt(5) - 1) / 2


class Tuning(NamedTuple):
    betas: Floats
    anchor: Floats
    firmness: Floats
    centre: Floats
    roots: Floats
    """One for each rung."""
    leaps: Floats
    """For each rung, the mean number in a trajectory; 0 for a move that has none."""
    aim: float
    """The acceptance rate to which steps are adapted; 0 once they are frozen."""
    core: Core
    modes: Modes
    """If there are several, every other move of the coldest rung is a jump among them."""

    @property
    def evaluations(self) -> float:
        """In one step of one chain."""
        return float(self.leaps.clip(1).sum())


class Span(NamedTuple):
    """The steps that one call takes."""

    key: int
    first: int
    adapted: int
    """How many before them have adapted the step size."""
    thin: int


class State(NamedTuple):
    """Of one group of chains, with a first axis of rungs and a last of lanes."""

    points: Any
    values: Any
    steps: Any


@functools.cache
def driver(sampler: str, has_jumps: bool) -> Callable[..., bool]:
    """The kernel for one sampler, so that only those in use are compiled."""
    move = SAMPLERS[sampler].move

    def advance(
        function: Pointer,
        tuning: Tuning,
        state: State,
        span: Span,
        chains: tuple[int, int],
        room: Any,
        draws: Floats,
        counts: Any,
    ) -> bool:
        """Fill `draws` (parameters, chains, draws) from the coldest rung, and add to `counts`."""
        (first_chain, used), (rungs, size) = chains, state.points.shape[:2]
        streams, tally = lane_numbers(first_chain), as_lanes(counts)
        for level in range(rungs):
            rung = _rung(function, tuning, state, used, room, level, 1)
            _copy(rung.proposal[0], rung.point, spread(True))
            if not evaluate(rung):
                return False
            _copy(rung.value, rung.proposed[0], spread(True))
        for taken in range(draws.shape[2] * span.thin):
            step = span.first + taken
            for level in range(rungs):
                is_jump = level == 0 and step % 2 == 1 if has_jumps else False
                leaps = 1 if is_jump else _jittered(tuning.leaps[level], step)
                rung = _rung(function, tuning, state, used, room, level, leaps)
                dice = Dice(span.key, streams, (step * rungs + level) * (size // 2 + 5))
                if has_jumps and is_jump:
                    has_run, log_chance = jump(rung, dice, tuning.modes)
                else:
                    has_run, log_chance = move(rung, dice)
                if not has_run:
                    return False
                for_move, for_trade = philox(span.key, streams, dice.position)
                height = rung.proposed[0, 0]
                is_defined = height < math.inf
                log_chance = where(is_defined & (log_chance == log_chance), log_chance, -math.inf)
                accepted = log(to_uniform(for_move)) < log_chance
                _copy(rung.point, rung.proposal[0], accepted)
                _copy(rung.value, rung.proposed[0], accepted)
                if tuning.aim and not is_jump:
                    surplus = exp(where(log_chance < 0.0, log_chance, 0.0)) - tuning.aim
                    rate = 1 / math.sqrt(1.0 + span.adapted + taken)
                    as_lanes(state.steps)[level] = rung.step * exp(surplus * rate)
                tally[EVALUATED] += float(leaps)
                if level == 0:
                    has_diverged = (log_chance < -_DIVERGENT_ENERGY) & (height > -math.inf)
                    tally[ACCEPTED] += where(accepted, 1.0, 0.0)
                    tally[UNDEFINED] += where(is_defined, 0.0, 1.0)
                    tally[DIVERGED] += where(has_diverged, 0.0 if is_jump else 1.0, 0.0)
                elif (level + step) & 1:
                    colder = level - 1
                    point, value = as_lanes(state.points)[colder], as_lanes(state.values)[colder]
                    trade(rung, tuning.betas[colder], point, value, log(to_uniform(for_trade)))
            if (taken + 1) % span.thin == 0:
                for k in range(size):
                    for lane in range(used):
                        draws[k, lane, taken // span.thin] = state.points[0, k, lane]
        return True

    advance.__qualname__ = f"advance_{sampler}{'_with_jumps' * has_jumps}"  # Its name in the cache.
    return kernel(advance)


@helper
def _jittered(leaps: float, step: int) -> int:
    """Varying the length keeps a trajectory from returning to its start every time."""
    if leaps == 0:
        return 1
    return min(max(int(leaps * (0.5 + step * _GOLDEN % 1) + 0.5), 1), MAX_LEAPS)


@helper
def _rung(
    function: Pointer, tuning: Tuning, state: State, chains: int, room: Any, level: int, leaps: int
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
        tuning.core,
        as_lanes(state.steps)[level],
        leaps,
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
