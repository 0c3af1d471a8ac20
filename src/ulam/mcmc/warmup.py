"""Finds the density's shape and the sampler that suits it, and then freezes both."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ulam.arrays import Floats
from ulam.engine.linalg import norms, product, svd
from ulam.mcmc.chains import Chains, Stretch
from ulam.mcmc.independence import normal_core
from ulam.mcmc.kernel import MAX_LEAPS, Tuning
from ulam.mcmc.laplace import Gaussian, lower_root
from ulam.mcmc.rung import Core
from ulam.mcmc.samplers import SAMPLERS
from ulam.mcmc.tempering import Ladder
from ulam.statistics.convergence import effective_size, split_chains

_MAX_WINDOWS = 40
_RUNAWAY, _RUNAWAY_GROWTH = 1e40, 1e12
# Below this, the independence sampler can stick in a tail for longer than any trial shows.
_SAFE_ACCEPTANCE = 0.35
_CORE_TRIAL_MOVES = 512
_TOLERATED_DIVERGENCES = 2e-4


@dataclass(eq=False)
class Trial:
    """One sampler, with its settings and what it last achieved."""

    name: str
    steps: Floats
    duration: float
    aim: float
    stretch: Stretch = dataclasses.field(
        default_factory=lambda: Stretch(np.empty(0), 0, np.zeros(4))
    )
    ess: float = 0.0
    core: Core = dataclasses.field(default_factory=Core)

    @classmethod
    def of(cls, name: str, size: int, rungs: int) -> Trial:
        sampler = SAMPLERS[name]
        return cls(
            name, np.full(rungs, sampler.first_step(size)), sampler.duration, sampler.aim(size)
        )

    @property
    def uses_gradient(self) -> bool:
        return SAMPLERS[self.name].uses_gradient

    @property
    def memory(self) -> float:
        """Steps to an independent draw."""
        return self.stretch.moves / self.ess


@dataclass(eq=False)
class WarmUp:
    chains: Chains
    shape: Gaussian
    ladder: Ladder
    budget: float
    """In evaluations."""
    wanted: float
    """The effective draws that the run will need."""

    def __post_init__(self) -> None:
        scales = np.maximum(np.abs(self.chains.target.start), 1.0)
        self._widest = np.minimum(
            _RUNAWAY_GROWTH * np.maximum(self.shape.deviations, scales), _RUNAWAY * scales
        )

    @property
    def has_run_away(self) -> bool:
        return not (
            np.maximum(self.shape.deviations, 1e-9 * np.abs(self.shape.centre)) < self._widest
        ).all()

    @property
    def is_hopeless(self) -> bool:
        """Whether the shape has grown without limit, or shrunk below the spacing of floats."""
        has_collapsed = self.shape.deviations < np.maximum(
            1e-16 * np.abs(self.shape.centre), 1e-150
        )
        return self.has_run_away or bool(has_collapsed.any())

    def tuning(self, trial: Trial, *, adapting: bool) -> Tuning:
        ladder = self.ladder
        return Tuning(
            ladder.betas,
            ladder.anchor,
            ladder.spreads**-2,
            self.shape.centre,
            ladder.roots(self.shape),
            np.minimum(trial.duration / trial.steps, MAX_LEAPS),
            trial.aim * adapting,
            trial.core,
            ladder.modes,
        )

    def choose(self, first: str, rival: Callable[[], str] | None, at_least: int = 0) -> Trial:
        """The sampler with most effective draws for its work, in windows `at_least` long."""
        size, rungs = self.chains.target.size, len(self.ladder.betas)
        leader = Trial.of(first, size, rungs)
        length = max(32, (200 + 30 * size) // self.chains.count, at_least)
        if self.is_hopeless:
            return leader
        length = self._learn_shape(leader, length, gives_up=rival is not None)
        # Where the independence sampler is accepted often, nothing else comes close.
        is_unbeatable = leader.stretch.acceptance > _SAFE_ACCEPTANCE and leader.memory < 8
        if first == "independence" and is_unbeatable and not self.is_hopeless:
            return self._with_core(leader)
        if rival is None or self.is_hopeless:
            return self._tuned(leader, length)
        walker = Trial.of(rival(), size, rungs)
        walker = self._tuned(walker, self._learn_shape(walker, length // 4 + 32))
        self._try(leader, length)
        is_safe = leader.stretch.acceptance > _SAFE_ACCEPTANCE / (1 if walker.uses_gradient else 3)
        is_better = self._efficiency(leader) > 2 * self._efficiency(walker)
        return leader if is_safe and is_better else walker

    def cost(self, trial: Trial) -> float:
        """Operations in one evaluation."""
        return self.chains.target.cost(gradient=trial.uses_gradient)

    def _efficiency(self, trial: Trial) -> float:
        return trial.ess / (trial.stretch.evaluations * self.cost(trial))

    def _try(self, trial: Trial, length: int) -> Floats:
        """Run it, adapting its step. Gives the draws in whitened coordinates."""
        tuning = self.tuning(trial, adapting=True)
        per_step = self.chains.count * tuning.evaluations
        length = max(32, min(length, int(self.budget / 4 / per_step)))
        thin = -(-length // 1024)
        trial.stretch, trial.steps = self.chains.advance(
            trial.name, tuning, trial.steps, length // thin, thin
        )
        draws = trial.stretch.draws
        whitened = self.shape.whiten(draws.reshape(len(draws), -1).T).T.reshape(draws.shape)
        widest = np.argsort(-norms(whitened.reshape(len(draws), -1)))[:12]
        series = [
            *whitened[widest],
            np.square(whitened / (np.abs(whitened).max() or 1)).sum(axis=0),
        ]
        sizes = [effective_size(split_chains(values)) for values in series]
        trial.ess = min(size if size == size else 1.0 for size in sizes)
        return whitened

    def _learn_shape(self, trial: Trial, length: int, *, gives_up: bool = False) -> int:
        """Windows of growing length, until one confirms the shape that it ran with."""
        size, is_tempered = self.chains.target.size, len(self.ladder.betas) > 1
        for _ in range(_MAX_WINDOWS):
            whitened = self._try(trial, length).reshape(size, -1)
            # Between modes, the draws' covariance is no guide to a step within one.
            change = 0.0 if is_tempered else self._reshape(whitened, trial.ess)
            is_ample = trial.ess > max(6 * self.chains.count, min(8 * size, 400))
            if (
                self.is_hopeless
                or (is_ample and change < 0.3)
                or self.chains.evaluations > self.budget
            ):
                break
            if gives_up and change < 2 and trial.stretch.acceptance < _SAFE_ACCEPTANCE / 2:
                break
            # While the shape is far off, many short windows mend it sooner than a long one.
            length *= 1 if change > 2 else 2
        return length

    def _reshape(self, whitened: Floats, ess: float) -> float:
        """Move the shape towards the draws', as far as they differ by more than their noise.

        Gives the largest change in a deviation, as a logarithm.
        """
        size, shape = len(whitened), self.shape
        mean = whitened.mean(axis=1)
        centred = (whitened - mean[:, None]) / math.sqrt(whitened.shape[1])
        if shape.root.ndim == 1:
            variances, noise = np.square(norms(centred)), 2 * size / ess
        else:
            directions, variances, _ = svd(product(centred, centred.T))
            noise = size * (size + 1) / ess
        trust = np.clip(
            1 - noise / (np.square(variances - 1).sum() + 1e-300), 0.0, ess / (ess + size / 2)
        )
        factors = np.sqrt(1 + trust * (variances - 1))
        root = (
            shape.root * factors
            if shape.root.ndim == 1
            else lower_root(product(shape.root, directions * factors))
        )
        shift = mean * max(0.0, 1 - size / ess / (float(np.square(mean).sum()) + 1e-300))
        self.shape = Gaussian(shape.place(shift), root)
        return max(float(np.abs(np.log(factors)).max()), float(np.abs(shift).max()) / 2)

    def _with_core(self, trial: Trial) -> Trial:
        """Mostly normal proposals, if the t's own tails caused over half of the rejections.

        A short run would not repay the trial.
        """
        rejected = 1 - trial.stretch.acceptance
        if rejected * trial.memory * self.wanted < 2 * _CORE_TRIAL_MOVES:
            return trial
        cored = dataclasses.replace(trial, core=normal_core(self.chains.target.size))
        self._try(cored, _CORE_TRIAL_MOVES // self.chains.count)
        return cored if 1 - cored.stretch.acceptance < rejected / 2 else trial

    def _tuned(self, trial: Trial, length: int) -> Trial:
        """Shorter steps while there are divergences; then longer trajectories while they pay."""
        if not trial.duration or self.is_hopeless:
            return trial
        for aim in (0.92, 0.98):
            if trial.stretch.divergences <= _TOLERATED_DIVERGENCES * trial.stretch.draws[0].size:
                break
            trial.aim = aim
            self._try(trial, length // 2)
            self._try(trial, length)
        while trial.memory > 3 and self.chains.evaluations < 2 * self.budget:
            longer = dataclasses.replace(trial, duration=2 * trial.duration)
            self._try(longer, length)
            if self._efficiency(longer) < 1.1 * self._efficiency(trial):
                break
            trial = longer
        return trial
