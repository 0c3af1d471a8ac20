"""A set of chains that can be advanced, in groups of eight that run apart."""

from __future__ import annotations

import dataclasses
import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.engine.lanes import empty_lanes
from ulam.engine.progress import progress_bar
from ulam.engine.scheduler import Scheduler, split
from ulam.engine.vector import LANES
from ulam.functions.graph import Program
from ulam.functions.tiles import TileFunction
from ulam.mcmc.kernel import (
    ACCEPTED,
    DIVERGED,
    EVALUATED,
    SAMPLERS,
    UNDEFINED,
    State,
    Tuning,
    advance,
)
from ulam.mcmc.target import Target

# In operations on one chain: some tens of milliseconds, and what a second thread needs to gain.
_WORK_PER_BLOCK, _WORK_WORTH_A_THREAD = 3e7, 1e5
_PYTHON_CALL = 20_000


class Stretch(NamedTuple):
    """Some consecutive draws of every chain."""

    draws: Floats
    """In free coordinates, of shape (parameters, chains, draws)."""
    steps: int
    counts: Floats

    @property
    def acceptance(self) -> float:
        return float(self.counts[ACCEPTED]) / (self.steps * self.draws.shape[1])

    @property
    def divergences(self) -> int:
        return int(self.counts[DIVERGED])

    @property
    def undefined(self) -> int:
        return int(self.counts[UNDEFINED])

    @property
    def evaluations(self) -> int:
        return int(self.counts[EVALUATED])

    def join(self, *later: Stretch) -> Stretch:
        draws, steps, counts = zip(self, *later, strict=True)
        return (
            Stretch(np.concatenate(draws, axis=2), sum(steps), np.sum(counts, axis=0))
            if later
            else self
        )


@dataclass(eq=False)
class Chains:
    target: Target
    points: Floats
    """(rungs, parameters, chains)"""
    key: int
    scheduler: Scheduler
    evaluations: int = 0
    steps_taken: int = 0

    @property
    def count(self) -> int:
        return self.points.shape[2]

    def function(self, sampler: str) -> TileFunction:
        if sampler == "hmc" and (program := self.target.with_gradient):
            return TileFunction(program, 1, program.rows, not program.uncompiled)
        return TileFunction.of(self.target.free, repays_compiling=True)

    def cost(self, sampler: str) -> float:
        """Operations in one evaluation: counted and not timed, so that a seed gives one answer."""
        function, size = self.function(sampler), self.target.size
        if not isinstance(program := function.source, Program):
            return _PYTHON_CALL
        nodes = program.nodes
        work = sum(
            (n.length or 1) * ((nodes[n.args[1]].length or 1) if n.op == "matvec" else 1)
            for n in nodes
        )
        return (work + size * min(size, 100) + 20 * size + 50) * (
            1 if function.is_compiled else 100
        )

    def advance(
        self, tuning: Tuning, steps: Floats, draws: int, thin: int = 1
    ) -> tuple[Stretch, Floats]:
        """Take so many draws, from these step sizes by rung. Also gives the adapted step sizes."""
        sampler = SAMPLERS[tuning.sampler]
        function, groups = self.function(sampler), split(self.count, LANES, LANES)
        work = self.cost(sampler) * thin * (tuning.leaps.sum() if sampler == "hmc" else len(steps))
        helps = not function.calls_users_code and work * draws > _WORK_WORTH_A_THREAD
        quiet = dataclasses.replace(self.scheduler, progress=False)
        parts, rounds = [], split(draws, math.ceil(_WORK_PER_BLOCK / work))
        sizes = np.repeat(steps[:, None], self.count, axis=1)
        with progress_bar(
            "Sampling", len(rounds), False if tuning.aim else self.scheduler.progress
        ) as tick:
            for round_ in rounds:
                job = functools.partial(
                    _advance, function, tuning, self.key, self.steps_taken, len(round_), thin
                )
                blocks = [
                    (g, self.points[..., g.start : g.stop], sizes[:, g.start : g.stop])
                    for g in groups
                ]
                results = quiet.run(job, blocks, label="", threads_help=helps)
                points, adapted, found, counts = zip(*results, strict=True)
                self.points, sizes = np.concatenate(points, axis=2), np.hstack(adapted)
                self.steps_taken += len(round_) * thin
                parts.append(
                    Stretch(
                        np.concatenate(found, axis=1), len(round_) * thin, np.sum(counts, axis=0)
                    )
                )
                tick()
        stretch = Stretch.join(*parts)
        self.evaluations += stretch.evaluations
        return stretch, np.exp(np.log(sizes).mean(axis=1)) if tuning.aim else steps


def _advance(
    function: TileFunction,
    tuning: Tuning,
    key: int,
    first_step: int,
    count: int,
    thin: int,
    block: tuple[range, Floats, Floats],
) -> tuple[Floats, Floats, Floats, Floats]:
    chains, points, steps = block
    rungs, size, used = points.shape
    state = State(empty_lanes(rungs, size), empty_lanes(rungs, function.rows), empty_lanes(rungs))
    # Spare lanes copy real ones, so that they visit nowhere stranger.
    lanes = np.arange(LANES) % used
    state.points[...], state.steps[...] = points[..., lanes], steps[..., lanes]
    room = empty_lanes(1, size), empty_lanes(1, function.rows), empty_lanes(2, size)
    room[1].fill(-math.inf)
    draws, counts = np.empty((size, used, count)), np.zeros((4, LANES))
    with function.pointer() as (pointer, failure):
        if not advance(
            pointer, tuning, state, key, (chains.start, used), first_step, thin, room, draws, counts
        ):
            raise failure.error
    return state.points[..., :used], state.steps[..., :used], draws, counts[:, :used].sum(axis=1)
