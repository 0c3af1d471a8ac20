"""One run of `ulam.sample`: find the modes, warm up, and draw until there are enough."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.engine.memory import require_memory
from ulam.engine.scheduler import Scheduler
from ulam.engine.seeds import key_of
from ulam.errors import InputError
from ulam.functions.function import Function
from ulam.functions.interpreter import GraphMismatch
from ulam.mcmc.bounds import Bounds
from ulam.mcmc.chains import Chains, Stretch
from ulam.mcmc.checks import run_problems, slow_tails
from ulam.mcmc.laplace import Gaussian
from ulam.mcmc.modes import UNLIKE_LOG_VOLUME, find_modes
from ulam.mcmc.result import (
    Samples,
    constancy_notes,
    convergence_problems,
    fields_of,
    undefined_notes,
)
from ulam.mcmc.samplers import SAMPLERS
from ulam.mcmc.target import Target
from ulam.mcmc.tempering import Ladder
from ulam.mcmc.warmup import Trial, WarmUp
from ulam.statistics.convergence import Diagnosis, diagnose_each

FEWEST_DRAWS = 8
MAX_KEPT_VALUES = 2**26
MAX_WORK = 4e10
"""Operations: some seconds when compiled, and two million calls of a Python density."""

_DISAPPOINTMENT = 5
_WORK_TO_DIAGNOSE = 200
"""Operations, for each number that is kept."""


@dataclass(frozen=True, eq=False)
class Request:
    ess: float
    draws: int | None
    chains: int | None
    method: str
    temper: bool | None
    observers: Mapping[str, Function]
    level: float
    is_local: bool = False
    """Whether to keep to the mode at the start, and seek no other."""
    restate: Callable[[Samples], Samples] | None = None
    """Turns the draws, final or partial, into the result that a caller gives."""


class _Draws(NamedTuple):
    stretch: Stretch
    series: Floats
    """Of the parameters and the observed quantities: (quantities, chains, draws)."""
    diagnoses: list[Diagnosis]


class _AtBound(Exception):
    """The draws come within rounding of a bound, so the run must begin again."""

    def __init__(self, continued: Bounds) -> None:
        self.continued = continued


@np.errstate(all="ignore")  # Chains on an improper density overflow, and say so.
def run_chains(target: Target, request: Request, seed: int, scheduler: Scheduler) -> Samples:
    while True:
        try:
            return _Run(target, request, seed, scheduler).result()
        except _AtBound as signal:
            target = dataclasses.replace(target, bounds=signal.continued)
        except GraphMismatch as mismatch:
            if target.obstacle:
                raise
            target = dataclasses.replace(target, obstacle=str(mismatch))
            plain = {name: function.untraced("") for name, function in request.observers.items()}
            request = dataclasses.replace(request, observers=plain)


class _Run:
    def __init__(self, target: Target, request: Request, seed: int, scheduler: Scheduler) -> None:
        self.target, self.request, self.explored = target, request, 0
        self.seed, self.scheduler = seed, scheduler
        generator, is_traced = (
            np.random.Generator(np.random.Philox(seed)),
            bool(target.free.program),
        )
        nearby = target.start + 0.01 * np.sin(1 + np.arange(target.size))
        target.free.verify(np.array([target.start, nearby]))
        modes = find_modes(target, self._explore, generator, request.is_local)
        shape, ladder = modes[0], Ladder.of_one_rung(modes[0])
        if len(modes) > 1 if request.temper is None else request.temper:
            shape = max(modes, key=lambda mode: mode.log_volume)
            ladder = Ladder.over(modes, shape, target.bounds.is_boxed)
        self.rungs = len(ladder.betas)
        starts = self._starts(modes, request.chains or (16 if is_traced else 4), generator)
        require_memory("The chains", 12 * starts.size * self.rungs, "Use fewer chains.")
        self.is_smooth = is_traced and self._is_smooth(modes, generator)
        points = np.repeat(starts.T[None], self.rungs, axis=0)
        self.chains = Chains(target, points, key_of(seed), scheduler, self.explored)
        # A gradient, which may be needed, costs about as much as three values.
        budget = self._most_evaluations(target.cost() * (3 if is_traced else 1)) / 12
        self.warm_up = WarmUp(self.chains, shape, ladder, budget, request.ess)
        self.trial = self._choose()

    def result(self) -> Samples:
        draws = self._draw(may_retune=True)
        self.target.free.verify(draws.stretch.draws[:, :4, -1].T.copy())
        before, is_lost = self.explored, self.warm_up.is_hopeless
        heavy = {} if is_lost else slow_tails(self.target, draws.stretch, self._explore)
        self.chains.evaluations += self.explored - before
        return self._samples(draws, heavy)

    def _explore(self, points: Floats) -> Floats:
        self.explored += len(points)
        if self.target.free.program is not None:
            return self.target.explore(points)
        step = self.scheduler.step(f"Exploring {len(points)} points", np.empty(0))
        if not step.done:
            step.advance(self.target.explore(points))
        return step.state.copy()

    def _starts(self, modes: list[Gaussian], count: int, generator: np.random.Generator) -> Floats:
        """Spread over every mode, so that chains which cannot cross will disagree."""
        size, homes = self.target.size, [modes[k % len(modes)] for k in range(count)]
        points = np.array([home.place(generator.normal(size=size)) for home in homes])
        is_fair = self._explore(points) > np.array([home.height for home in homes]) - 10 - 2 * size
        return np.where(is_fair[:, None], points, [home.centre for home in homes])

    def _is_smooth(self, modes: list[Gaussian], generator: np.random.Generator) -> bool:
        """Whether one step can suit every mode, with no wall nearby that no gradient foretells."""
        near = modes[0].place(generator.normal(size=(32, self.target.size)))
        is_walled = np.isinf(self._explore(near)).mean() > 0.25
        unevenness = np.ptp([mode.log_volume for mode in modes]) if self.rungs > 1 else 0.0
        return not is_walled and unevenness < UNLIKE_LOG_VOLUME

    def _most_evaluations(self, cost: float) -> float:
        return max(MAX_WORK / cost, 200 * self.request.ess)

    def _choose(self, at_least: int = 0) -> Trial:
        def walker() -> str:
            # Given a gradient, a random walk would only hide the trouble that HMC reports.
            return "hmc" if self.is_smooth and self.target.with_gradient else "metropolis"

        method = self.request.method
        if method == "auto" and self.rungs == 1:
            return self.warm_up.choose("independence", walker, at_least)
        method = walker() if method == "auto" else method
        if SAMPLERS[method].uses_gradient and self.target.with_gradient is None:
            cause = f"method={method!r} needs a density that can be traced and differentiated."
            notes = dataclasses.replace(self.target.free, is_fast=False).notes  # They say why.
            raise InputError(" ".join([cause, *notes]))
        return self.warm_up.choose(method, None, at_least)

    def _draw(self, *, may_retune: bool) -> _Draws:
        request, chains, trial = self.request, self.chains, self.trial
        if request.draws is not None or self.warm_up.is_hopeless:
            return self._extended(None, request.draws or 64, 1)
        per_move, cost = trial.stretch.evaluations / trial.stretch.moves, self.warm_up.cost(trial)
        quantities = self.target.size + len(request.observers)
        thin, memory = _thinning(trial.memory, _WORK_TO_DIAGNOSE * quantities / (per_move * cost))
        affordable = (self._most_evaluations(cost) - chains.evaluations) / (thin * per_move)
        most = min(MAX_KEPT_VALUES / self.target.size, affordable) / chains.count
        # A short first stretch measures the pace, so that the whole is diagnosed only twice.
        wanted = min(request.ess * 1.1, max(request.ess / 12, 2200)) * memory / chains.count
        draws = self._extended(None, _even(max(min(wanted, most), 16)), thin)
        while True:
            least = min(
                (d.least_ess for d in draws.diagnoses if not d.is_constant), default=math.inf
            )
            held = draws.series.shape[2]
            if least >= request.ess or held >= most:
                return draws
            if may_retune and held * chains.count / least > _DISAPPOINTMENT * memory:
                # The warm-up was too short to meet what slows the chains. These draws go with it.
                self.trial = self._choose(held * thin)
                return self._draw(may_retune=False)
            growth = min(max(1.08 * request.ess / least, 1.15), 16 if least > 200 else 4)
            draws = self._extended(draws.stretch, _even(min(held * growth, most) - held), thin)

    def _extended(self, earlier: Stretch | None, count: int, thin: int) -> _Draws:
        def joined(new: Stretch) -> Stretch:
            return new if earlier is None else earlier.join(new)

        def partial(new: Stretch) -> Samples | None:
            stretch = joined(new)
            is_enough = stretch.draws.shape[2] >= FEWEST_DRAWS
            return self._samples(self._diagnosed(stretch), {}) if is_enough else None

        trial, bounds = self.trial, self.target.bounds
        tuning = self.warm_up.tuning(trial, adapting=False)
        new, _ = self.chains.advance(trial.name, tuning, trial.steps, count, thin, partial)
        if continued := bounds.continued(new.draws):
            raise _AtBound(continued)
        new = joined(new)  # Which frees its memory for the diagnostics.
        return self._diagnosed(new)

    def _diagnosed(self, stretch: Stretch) -> _Draws:
        size, *shape = stretch.draws.shape
        with np.errstate(all="ignore"):
            points = self.target.bounds.points(stretch.draws.reshape(size, -1).T)
        observed = [_observe(*entry, points) for entry in self.request.observers.items()]
        series = (np.vstack([points.T, *observed]) if observed else points.T).reshape(-1, *shape)
        return _Draws(stretch, series, diagnose_each(series, self.scheduler.workers))

    def _samples(self, draws: _Draws, heavy: dict[str, bool]) -> Samples:
        (stretch, series, diagnoses), request, chains = draws, self.request, self.chains
        names, size = [*self.target.users.names, *request.observers], self.target.size
        sampler, is_tempered = SAMPLERS[self.trial.name], self.rungs > 1
        divergences = stretch.divergences if sampler.duration else 0
        tempering = "" if is_tempered else "pass temper=True if there are several modes, or "
        remedy = f"Run longer with draws=; or {tempering}choose parameters that are nearer normal."
        wanted = request.ess if request.draws is None else 0
        problems = convergence_problems(names, series, diagnoses, wanted, remedy, heavy)
        # A trajectory that diverges often ends where the density is undefined.
        undefined = stretch.undefined if stretch.undefined > divergences else 0
        samples = Samples(
            **fields_of(names, series, diagnoses, request.level),
            heading=[
                f"{chains.count} chain{'s' * (chains.count > 1)} of {series.shape[2]:,} draws, "
                f"from {chains.evaluations:,} evaluations."
            ],
            method=(
                f"{sampler.title}{f' at {self.rungs} temperatures' * is_tempered}; "
                f"{stretch.acceptance:.0%} accepted, seed {self.seed}."
            ),
            seed=self.seed,
            problems=run_problems(self.warm_up, stretch, divergences, problems),
            notes=[
                *self.target.free.notes,
                *undefined_notes("log-density", undefined, "Give bounds, or return -inf there."),
                *constancy_notes(names, diagnoses),
            ],
            draws=series[:size].transpose(1, 2, 0),
            observed=dict(zip(request.observers, series[size:], strict=True)),
            acceptance=stretch.acceptance,
            divergences=divergences,
            sampler=self.trial.name,
            evaluations=chains.evaluations,
        )
        return samples if request.restate is None else request.restate(samples)


def _thinning(memory: float, price: float) -> tuple[int, float]:
    """The cheapest steps to a kept draw, if keeping costs `price` steps; and the memory then.

    Correlations are taken to fall geometrically. A slow chain keeps four draws to its memory.
    """
    thins = max(1, int(memory / 4)) + np.arange(8)
    correlations = max((memory - 1) / (memory + 1), 0.0) ** thins
    memories = (1 + correlations) / (1 - correlations)
    best = np.argmin((thins + price) * memories)
    return int(thins[best]), float(memories[best])


def _even(count: float) -> int:
    return 2 * math.ceil(count / 2)


def _observe(name: str, function: Function, points: Floats) -> Floats:
    function.verify(points[:: -(-len(points) // 3)])
    values = function.values(points)[:, 0]
    if not np.isfinite(values).all():
        raise InputError(
            f"{name} is not finite at {function.describe(points[np.isfinite(values).argmin()])}."
        )
    return values
