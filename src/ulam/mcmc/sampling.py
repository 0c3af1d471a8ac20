"""One run of `ulam.sample`: find the modes, warm up, and draw until there are enough."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ulam.arrays import Floats
from ulam.engine.memory import require_memory
from ulam.engine.scheduler import Scheduler
from ulam.engine.seeds import key_of
from ulam.errors import InputError, listed
from ulam.functions.function import Function
from ulam.functions.interpreter import GraphMismatch
from ulam.mcmc.chains import Chains, Stretch
from ulam.mcmc.laplace import Gaussian
from ulam.mcmc.modes import BOX_SPREAD, REACH, find_modes
from ulam.mcmc.result import Samples, constancy_notes, convergence_problems, fields_of
from ulam.mcmc.target import Target
from ulam.mcmc.tempering import ladder
from ulam.mcmc.warmup import Ladder, Sampler, WarmUp
from ulam.results.result import Problem
from ulam.statistics.convergence import Diagnosis, diagnose

FEWEST_DRAWS = 8
MAX_KEPT_VALUES = 2**26
MAX_WORK = 4e10
"""Operations: some seconds when compiled, and two million calls of a Python density."""

_ALARMING_DIVERGENCES = 1e-3
_DISAPPOINTMENT = 5
_SAMPLERS = {
    "metropolis": "Random-walk Metropolis",
    "independence": "Independence sampler",
    "hmc": "Hamiltonian Monte Carlo",
}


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


@np.errstate(all="ignore")  # Chains on an improper density overflow, and say so.
def run_chains(target: Target, request: Request, seed: int, scheduler: Scheduler) -> Samples:
    try:
        return Run(target, request, seed, scheduler).result()
    except GraphMismatch as mismatch:
        target = dataclasses.replace(target, free=target.free.untraced(str(mismatch)))
    plain = {name: function.untraced("") for name, function in request.observers.items()}
    return Run(target, dataclasses.replace(request, observers=plain), seed, scheduler).result()


class Run:
    def __init__(self, target: Target, request: Request, seed: int, scheduler: Scheduler) -> None:
        self.target, self.request, self.explored = target, request, 0
        self.seed, self.scheduler = seed, scheduler
        generator = np.random.Generator(np.random.Philox(seed))
        target.free.verify(
            np.array([target.start, target.start + 0.01 * np.sin(1 + np.arange(target.size))])
        )
        self.modes = find_modes(target, self._explore, generator, request.is_local)
        is_tempered = len(self.modes) > 1 if request.temper is None else request.temper
        rungs = self._ladder(is_tempered)
        starts = self._starts(
            request.chains or (4 if target.free.program is None else 16), generator
        )
        require_memory("The chains", 12 * starts.size * len(rungs.betas), "Use fewer chains.")
        points = np.repeat(starts.T[None], len(rungs.betas), axis=0)
        self.chains = Chains(target, points, key_of(seed), scheduler, self.explored)
        self.names = names = self._candidates(is_tempered, generator)
        self.cap = max(MAX_WORK / self.chains.cost(names[-1]), 200 * request.ess)
        self.warm_up = WarmUp(self.chains, self.modes[0], rungs, self.cap / 12)
        self.sampler = self.warm_up.choose(names)

    def _explore(self, points: Floats) -> Floats:
        self.explored += len(points)
        if self.target.free.program is not None:
            return self.target.explore(points)
        step = self.scheduler.step(f"Exploring {len(points)} points", np.empty(0))
        if not step.done:
            step.advance(self.target.explore(points))
        return step.state.copy()

    def _candidates(self, is_tempered: bool, generator: np.random.Generator) -> list[str]:
        has_gradient = self.target.with_gradient is not None
        if self.request.method == "hmc" and not has_gradient:
            raise InputError(
                " ".join(
                    [
                        "method='hmc' needs a density that can be traced and differentiated.",
                        *self.target.free.notes,
                    ]
                )
            )
        if self.request.method != "auto":
            return [self.request.method]
        # Given a gradient, a random walk would only hide the trouble that HMC reports.
        walker = "hmc" if has_gradient and not self._is_walled(generator) else "metropolis"
        return [walker] if is_tempered else ["independence", walker]

    def _is_walled(self, generator: np.random.Generator) -> bool:
        """Whether the density drops to zero close to its mode, which no gradient foretells."""
        near = self.modes[0].place(generator.normal(size=(32, self.target.size)))
        return bool(np.isinf(self._explore(near)).mean() > 0.25)

    def _ladder(self, is_tempered: bool) -> Ladder:
        main, is_boxed = self.modes[0], self.target.bounds.is_boxed
        if not is_tempered:
            return Ladder(np.ones(1), main.centre, np.ones(self.target.size))
        anchor = np.where(is_boxed, 0.0, main.centre)
        furthest = np.abs([mode.centre - anchor for mode in self.modes]).max(axis=0)
        spreads = np.maximum(np.where(is_boxed, BOX_SPREAD, REACH * main.deviations), furthest)
        return Ladder(
            ladder(self.target.size, float((spreads / main.deviations).max())), anchor, spreads
        )

    def _starts(self, count: int, generator: np.random.Generator) -> Floats:
        """Spread over every mode, so that chains which cannot cross will disagree."""
        homes: list[Gaussian] = [self.modes[k % len(self.modes)] for k in range(count)]
        points = np.array([home.place(generator.normal(size=self.target.size)) for home in homes])
        is_fair = (
            self._explore(points)
            > np.array([home.height for home in homes]) - 10 - 2 * self.target.size
        )
        return np.where(is_fair[:, None], points, [home.centre for home in homes])

    def result(self) -> Samples:
        stretch, series, diagnoses = self._draw(self.sampler, may_retune=True)
        self.target.free.verify(stretch.draws[:, :4, -1].T.copy())
        return self._samples(self.sampler, stretch, series, diagnoses)

    def _partial(self, sampler: Sampler, earlier: Stretch | None, new: Stretch) -> Samples | None:
        stretch = new if earlier is None else earlier.join(new)
        if stretch.draws.shape[2] < FEWEST_DRAWS:
            return None
        return self._samples(sampler, stretch, *self._diagnosed(stretch))

    def _samples(
        self, sampler: Sampler, stretch: Stretch, series: Floats, diagnoses: list[Diagnosis]
    ) -> Samples:
        request, chains = self.request, self.chains
        names, size = [*self.target.users.names, *request.observers], self.target.size
        rungs = len(self.warm_up.ladder.betas)
        method = (
            f"{_SAMPLERS[sampler.name]}{f' at {rungs} temperatures' * (rungs > 1)}; "
            f"{stretch.acceptance:.0%} accepted, seed {self.seed}."
        )
        notes = self.target.free.notes
        if (stretch.undefined and sampler.name != "hmc") or stretch.undefined > stretch.divergences:
            notes.append(
                f"The log-density was NaN or +inf at {stretch.undefined:,} proposals, which were "
                "rejected. Give bounds, or return -inf there."
            )
        samples = Samples(
            **fields_of(names, series, diagnoses, request.level),
            heading=[
                f"{chains.count} chains of {series.shape[2]:,} draws, from {chains.evaluations:,} "
                "evaluations."
            ],
            method=method,
            seed=self.seed,
            problems=self._problems(
                sampler,
                stretch,
                convergence_problems(
                    names,
                    series,
                    diagnoses,
                    request.ess * (request.draws is None),
                    self._remedy(rungs),
                ),
            ),
            notes=notes + constancy_notes(names, diagnoses),
            draws=series[:size].transpose(1, 2, 0),
            observed=dict(zip(request.observers, series[size:], strict=True)),
            acceptance=stretch.acceptance,
            divergences=stretch.divergences * (sampler.name == "hmc"),
            sampler=sampler.name,
            evaluations=chains.evaluations,
        )
        return samples if request.restate is None else request.restate(samples)

    def _draw(
        self, sampler: Sampler, *, may_retune: bool
    ) -> tuple[Stretch, Floats, list[Diagnosis]]:
        request, chains = self.request, self.chains
        tuning = self.warm_up.tuning(sampler, adapting=False)

        def extended(earlier: Stretch | None, draws: int, thin: int = 1) -> Stretch:
            partial = functools.partial(self._partial, sampler, earlier)
            new = chains.advance(tuning, sampler.steps, draws, thin, partial)[0]
            return new if earlier is None else earlier.join(new)

        if request.draws is not None or self.warm_up.is_hopeless:
            stretch = extended(None, request.draws or 64)
            return stretch, *self._diagnosed(stretch)
        assert sampler.stretch is not None
        # Draws closer together than this add little but memory.
        thin = max(1, int(sampler.memory / 4))
        cost = thin * sampler.stretch.evaluations / sampler.stretch.steps
        most = min(
            MAX_KEPT_VALUES / (chains.count * self.target.size),
            (self.cap - chains.evaluations) / cost,
        )
        # A short first stretch measures the pace, so that the whole is diagnosed only twice.
        wanted = (
            min(request.ess * 1.1, max(request.ess / 8, 2200))
            * sampler.memory
            / (thin * chains.count)
        )
        stretch = extended(None, 2 * math.ceil(max(min(wanted, most), 16) / 2), thin)
        while True:
            series, diagnoses = self._diagnosed(stretch)
            least = min(
                (min(d.ess, d.ess_tail) for d in diagnoses if d.ess == d.ess), default=math.inf
            )
            held = series.shape[2]
            if least >= request.ess or held >= most:
                return stretch, series, diagnoses
            if may_retune and held * thin * chains.count / least > _DISAPPOINTMENT * sampler.memory:
                # The warm-up was too short to meet what slows the chains. These draws go with it.
                self.sampler = self.warm_up.choose(self.names, held * thin)
                return self._draw(self.sampler, may_retune=False)
            growth = min(max(1.08 * request.ess / least, 1.15), 10 if least > 200 else 4)
            stretch = extended(stretch, 2 * math.ceil((min(held * growth, most) - held) / 2), thin)

    def _diagnosed(self, stretch: Stretch) -> tuple[Floats, list[Diagnosis]]:
        shape = stretch.draws.shape
        with np.errstate(all="ignore"):
            points = self.target.bounds.constrain(stretch.draws.reshape(shape[0], -1).T)[0]
        observed = [
            _observe(name, function, points) for name, function in self.request.observers.items()
        ]
        series = (np.vstack([points.T, *observed]) if observed else points.T).reshape(
            -1, *shape[1:]
        )
        threads = Scheduler(self.scheduler.workers, progress=False)
        return series, list(
            threads.run(diagnose, list(series), label="", threads_help=series[0].size > 20_000)
        )

    def _remedy(self, rungs: int) -> str:
        modes = "pass temper=True if there are several modes, or " * (rungs == 1)
        return (
            f"Run longer with draws=; or {modes}choose parameters in which the density is nearer "
            "normal."
        )

    def _unresolved(self, stretch: Stretch) -> list[str]:
        """Bounded parameters whose draws span only a few floats in free coordinates."""
        bounds, free = self.target.bounds, stretch.draws
        is_bounded = np.isfinite(bounds.low) | np.isfinite(bounds.high)
        grain = np.spacing(np.maximum(np.abs(free[:, 0, 0]), 1.0))
        spans = np.ptp(free, axis=(1, 2))
        return [
            self.target.users.names[k]
            for k in np.flatnonzero(is_bounded & (spans < 100 * grain)).tolist()
        ]

    def _problems(
        self, sampler: Sampler, stretch: Stretch, problems: list[Problem]
    ) -> list[Problem]:
        if self.warm_up.has_run_away:
            cause = "The chains run off without limit, so the density has no finite total."
            return [Problem("improper", cause, "Add bounds, or a prior that falls away.")]
        if coarse := self._unresolved(stretch):
            cause = f"The bounds of {listed(coarse[:8])} are so wide that rounding hides its law."
            return [Problem("bounds-too-wide", cause, "Narrow them, or give None for no bound.")]
        share = stretch.divergences / (stretch.steps * self.chains.count)
        if sampler.name == "hmc" and share > _ALARMING_DIVERGENCES:
            cause = (
                f"{share:.1%} of trajectories diverged, so the chains miss a narrow part of the "
                "density."
            )
            problems.append(
                Problem(
                    "divergences", cause, "Rescale what a scale parameter governs, as in x = s*z."
                )
            )
        return problems


def _observe(name: str, function: Function, points: Floats) -> Floats:
    function.verify(points[:: -(-len(points) // 3)])
    values = function.values(points)[:, 0]
    if not np.isfinite(values).all():
        raise InputError(
            f"{name} is not finite at {function.describe(points[np.isfinite(values).argmin()])}."
        )
    return values
