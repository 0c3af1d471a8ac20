"""Finds the density's shape and the sampler that suits it, and then freezes both."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from ulam.arrays import Floats
from ulam.engine.linalg import norms, product, svd
from ulam.mcmc.chains import Chains, Stretch
from ulam.mcmc.kernel import MAX_LEAPS, SAMPLERS, Tuning
from ulam.mcmc.laplace import Gaussian, lower_root
from ulam.statistics.convergence import effective_size, split_chains

_MAX_WINDOWS = 40
_RUNAWAY, _RUNAWAY_GROWTH = 1e40, 1e12
# Below this, the independence sampler can stick in a tail for longer than any trial shows.
_SAFE_ACCEPTANCE = 0.35
_TOLERATED_DIVERGENCES = 2e-4


@dataclass(frozen=True, eq=False)
class Ladder:
    betas: Floats
    anchor: Floats
    spreads: Floats
    """The reference's centre and deviations."""


@dataclass(eq=False)
class Sampler:
    """One kind of move, with its settings and what it last achieved."""

    name: str
    steps: Floats
    duration: float = math.pi / 2
    aim: float = 0.0
    stretch: Stretch | None = None
    ess: float = 0.0

    @classmethod
    def named(cls, name: str, size: int, rungs: int) -> Sampler:
        if name == "hmc":
            return cls(name, np.full(rungs, size**-0.25), aim=0.8)
        aim = 0.0 if name == "independence" else 0.234 + 0.2 / size
        return cls(name, np.full(rungs, 2.38 / math.sqrt(size)), aim=aim)

    @property
    def acceptance(self) -> float:
        assert self.stretch is not None
        return self.stretch.acceptance

    @property
    def memory(self) -> float:
        """Steps to an independent draw."""
        assert self.stretch is not None
        return self.stretch.steps * self.stretch.draws.shape[1] / self.ess


@dataclass(eq=False)
class WarmUp:
    chains: Chains
    shape: Gaussian
    ladder: Ladder
    budget: float
    """In evaluations."""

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

    def tuning(self, sampler: Sampler, *, adapting: bool) -> Tuning:
        ladder, root = self.ladder, self.shape.root
        roots = (root[:, None] if root.ndim == 1 else root) / np.sqrt(ladder.betas)[:, None, None]
        if len(ladder.betas) > 1:  # No rung is wider than the reference.
            roots = (
                roots
                / np.hypot(1, norms(roots) / ladder.spreads * (ladder.betas[:, None] < 1))[
                    ..., None
                ]
            )
        leaps = np.minimum(sampler.duration / sampler.steps, MAX_LEAPS)
        fixed = ladder.betas, ladder.anchor, ladder.spreads**-2, self.shape.centre
        return Tuning(SAMPLERS.index(sampler.name), *fixed, roots, leaps, sampler.aim * adapting)

    def choose(self, names: list[str], at_least: int = 0) -> Sampler:
        """The sampler with most effective draws for its work, in windows `at_least` long."""
        size, rungs = self.chains.target.size, len(self.ladder.betas)
        leader, *others = (Sampler.named(name, size, rungs) for name in names)
        length = max(32, (200 + 30 * size) // self.chains.count, at_least)
        if self.is_hopeless:
            return leader
        length = self._learn_shape(leader, length, gives_up=bool(others))
        # Where the independence sampler is accepted often, nothing else comes close.
        if (
            not others
            or self.is_hopeless
            or (leader.acceptance > _SAFE_ACCEPTANCE and leader.memory < 8)
        ):
            return self._tuned(leader, length)
        walker = others[0]
        walker = self._tuned(walker, self._learn_shape(walker, length // 4 + 32))
        self._try(leader, length)
        is_safe = leader.acceptance > _SAFE_ACCEPTANCE / (1 if walker.name == "hmc" else 3)
        return (
            leader
            if is_safe and self._efficiency(leader) > 2 * self._efficiency(walker)
            else walker
        )

    def _efficiency(self, sampler: Sampler) -> float:
        assert sampler.stretch is not None
        return sampler.ess / (sampler.stretch.evaluations * self.chains.cost(sampler.name))

    def _try(self, sampler: Sampler, length: int) -> Floats:
        """Run it, adapting its step. Gives the draws in whitened coordinates."""
        tuning = self.tuning(sampler, adapting=True)
        per_step = self.chains.count * (
            tuning.leaps.sum() if sampler.name == "hmc" else len(tuning.leaps)
        )
        length = max(32, min(length, int(self.budget / 4 / per_step)))
        thin = -(-length // 1024)
        sampler.stretch, sampler.steps = self.chains.advance(
            tuning, sampler.steps, length // thin, thin
        )
        draws = sampler.stretch.draws
        whitened = self.shape.whiten(draws.reshape(len(draws), -1).T).T.reshape(draws.shape)
        widest = np.argsort(-norms(whitened.reshape(len(draws), -1)))[:12]
        series = [
            *whitened[widest],
            np.square(whitened / (np.abs(whitened).max() or 1)).sum(axis=0),
        ]
        sizes = [
            effective_size(split_chains(values / (np.abs(values).max() or 1))) for values in series
        ]
        sampler.ess = min(size if size == size else 1.0 for size in sizes)
        return whitened

    def _learn_shape(self, sampler: Sampler, length: int, *, gives_up: bool = False) -> int:
        """Windows of growing length, until one confirms the shape that it ran with."""
        size, is_tempered = self.chains.target.size, len(self.ladder.betas) > 1
        for _ in range(_MAX_WINDOWS):
            whitened = self._try(sampler, length).reshape(size, -1)
            # Between modes, the draws' covariance is no guide to a step within one.
            change = 0.0 if is_tempered else self._reshape(whitened, sampler.ess)
            is_ample = sampler.ess > max(6 * self.chains.count, min(8 * size, 400))
            if (
                self.is_hopeless
                or (is_ample and change < 0.3)
                or self.chains.evaluations > self.budget
            ):
                break
            if gives_up and change < 2 and sampler.acceptance < _SAFE_ACCEPTANCE / 2:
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

    def _tuned(self, sampler: Sampler, length: int) -> Sampler:
        """Shorter steps while there are divergences; then longer trajectories while they pay."""
        if sampler.name != "hmc" or self.is_hopeless:
            return sampler
        for aim in (0.92, 0.98):
            assert sampler.stretch is not None
            if (
                sampler.stretch.divergences
                <= _TOLERATED_DIVERGENCES * sampler.stretch.draws[0].size
            ):
                break
            sampler.aim = aim
            self._try(sampler, length // 2)
            self._try(sampler, length)
        while sampler.memory > 3 and self.chains.evaluations < 2 * self.budget:
            longer = dataclasses.replace(sampler, duration=2 * sampler.duration)
            self._try(longer, length)
            if self._efficiency(longer) < 1.1 * self._efficiency(sampler):
                break
            sampler = longer
        return sampler
