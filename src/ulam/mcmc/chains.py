"""A set of chains that can be advanced, in groups of eight that run apart."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.engine.lanes import empty_lanes
from ulam.engine.progress import progress_bar
from ulam.engine.scheduler import Scheduler, split, stacked
from ulam.engine.vector import LANES
from ulam.functions.tiles import TileFunction
from ulam.mcmc.kernel import ACCEPTED, DIVERGED, EVALUATED, UNDEFINED, Span, State, Tuning, driver
from ulam.mcmc.samplers import SAMPLERS
from ulam.mcmc.target import Target

# In operations on one chain: some tens of milliseconds, and what a second thread needs to gain.
_WORK_PER_BLOCK, _WORK_WORTH_A_THREAD = 3e7, 1e5
# A round must outlast its trip to the workers, and repay the evaluation with which it starts.
_SECONDS_A_LONG_ROUND, _FEWEST_STEPS = 0.5, 64


class Stretch(NamedTuple):
    """Some consecutive draws of every chain."""

    draws: Floats
    """In free coordinates, of shape (parameters, chains, draws)."""
    steps: int
    counts: Floats

    @property
    def moves(self) -> int:
        return self.steps * self.draws.shape[1]

    @property
    def acceptance(self) -> float:
        return float(self.counts[ACCEPTED]) / self.moves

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


@stored("chains-progress", lasting=False)
class _Progress(NamedTuple):
    points: Floats
    sizes: Floats
    draws: tuple[Floats, ...]
    counts: Floats

    def stretch(self, thin: int) -> Stretch:
        draws = np.concatenate(self.draws, axis=2) if self.draws[1:] else self.draws[0]
        return Stretch(draws, draws.shape[2] * thin, self.counts)


class _Round(NamedTuple):
    sampler: str
    tuning: Tuning
    span: Span
    draws: int


@dataclass(eq=False)
class Chains:
    target: Target
    points: Floats
    """(rungs, parameters, chains)"""
    key: int
    scheduler: Scheduler
    evaluations: int = 0
    steps_taken: int = 0
    _seconds_a_unit: float = math.inf
    _jobs: dict[int, Callable[[Any], Any]] = field(default_factory=dict)
    """With the gradient and without. They are kept so that each travels to a worker once."""

    @property
    def count(self) -> int:
        return self.points.shape[2]

    def advance(
        self,
        sampler: str,
        tuning: Tuning,
        steps: Floats,
        draws: int,
        thin: int = 1,
        partial: Callable[[Stretch], Any] | None = None,
    ) -> tuple[Stretch, Floats]:
        """Take so many draws, from these step sizes by rung. Also gives the adapted step sizes.

        How the draws are cut into rounds, and the chains into groups, changes no bit.
        """
        gradient, spent = SAMPLERS[sampler].uses_gradient, self.evaluations
        function = self.target.for_kernels(gradient=gradient)
        work = self.target.cost(gradient=gradient) * thin * tuning.evaluations
        helps = not function.calls_users_code and work * draws > _WORK_WORTH_A_THREAD
        step = self.scheduler.step(
            f"{draws} draws by {sampler}, one in {thin}",
            _Progress(self.points, np.repeat(steps[:, None], self.count, axis=1), (), np.zeros(4)),
            None if partial is None else lambda progress: partial(progress.stretch(thin)),
        )
        wanted = False if tuning.aim or step.done == draws else self.scheduler.progress
        with progress_bar("Sampling", draws, wanted, step.done) as tick:
            while step.done < draws:
                count, start = min(self._round(work, thin), draws - step.done), time.perf_counter()
                taken = step.done * thin
                span = Span(self.key, self.steps_taken + taken, taken, thin)
                round_ = _Round(sampler, tuning, span, count)
                progress = self._after(function, round_, step.state, helps)
                self._seconds_a_unit = (time.perf_counter() - start) / (count * work)
                self.evaluations = spent + int(progress.counts[EVALUATED])
                step.advance(progress, count)
                tick(count)
        stretch = step.state.stretch(thin)
        self.points, self.evaluations = step.state.points, spent + stretch.evaluations
        self.steps_taken += stretch.steps
        return stretch, np.exp(np.log(step.state.sizes).mean(axis=1)) if tuning.aim else steps

    def _round(self, work: float, thin: int) -> int:
        """The draws to take at a time, given the work of one."""
        usual = math.ceil(_WORK_PER_BLOCK / work)
        if not self.scheduler.is_for_long_run:
            return usual
        timely = int(_SECONDS_A_LONG_ROUND / (self._seconds_a_unit * work))
        return max(timely, min(usual, -(-_FEWEST_STEPS // thin)))

    def _after(
        self, function: TileFunction, round_: _Round, progress: _Progress, threads_help: bool
    ) -> _Progress:
        size = LANES
        is_slow = function.calls_users_code and self.target.users.batch is None
        if is_slow and self.scheduler.executor is not None:
            size = min(-(-self.count // self.scheduler.width), LANES)
        job = self._jobs.setdefault(function.rows, functools.partial(_advance, function))
        blocks = [
            (round_, g, progress.points[..., g.start : g.stop], progress.sizes[:, g.start : g.stop])
            for g in split(self.count, size, size)
        ]
        results = self.scheduler.run(job, blocks, label="", threads_help=threads_help)
        points, sizes, draws, counts = zip(*results, strict=True)
        return _Progress(
            np.concatenate(points, axis=2),
            np.hstack(sizes),
            stacked(progress.draws, np.concatenate(draws, axis=1), axis=2),
            progress.counts + np.sum(counts, axis=0),
        )


def _advance(
    function: TileFunction, block: tuple[_Round, range, Floats, Floats]
) -> tuple[Floats, Floats, Floats, Floats]:
    (sampler, tuning, span, count), chains, points, steps = block
    rungs, size, used = points.shape
    state = State(empty_lanes(rungs, size), empty_lanes(rungs, function.rows), empty_lanes(rungs))
    # Spare lanes copy real ones, so that they visit nowhere stranger.
    lanes = np.arange(LANES) % used
    state.points[...], state.steps[...] = points[..., lanes], steps[..., lanes]
    room = empty_lanes(1, size), empty_lanes(1, function.rows), empty_lanes(2, size)
    room[1].fill(-math.inf)
    draws, counts = np.empty((size, used, count)), np.zeros((4, LANES))
    advance = driver(sampler, len(tuning.modes.shares) > 1)
    with function.pointer() as (pointer, failure), np.errstate(all="ignore"):
        if not advance(pointer, tuning, state, span, (chains.start, used), room, draws, counts):
            raise failure.error
    return state.points[..., :used], state.steps[..., :used], draws, counts[:, :used].sum(axis=1)
