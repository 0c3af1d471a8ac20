"""The bootstrap of a fit."""

import math
from dataclasses import dataclass

import numpy as np

from ulam.arrays import Flags, Floats
from ulam.engine.linalg import norms, product
from ulam.engine.scheduler import split
from ulam.engine.seeds import key_of
from ulam.engine.vector import LANES
from ulam.errors import InputError, require_choice
from ulam.fitting.jackknife import leave_outs
from ulam.fitting.refits import Refits, Refitted
from ulam.fitting.resampled import result_fields
from ulam.fitting.result import Fit
from ulam.fitting.sandwich import errors_at
from ulam.fitting.schemes import SCHEMES, Influence, Scheme
from ulam.fitting.solution import Solution
from ulam.resampling.results import Bootstrap
from ulam.resampling.summaries import (
    TOLERATED_FAILURES,
    resample_count,
    summarise_bootstrap,
    without_runaways,
)
from ulam.resampling.textbook import INTERVALS, textbook_rule
from ulam.results.estimate import Interval
from ulam.results.result import Problem
from ulam.statistics.intervals import StretchedPercentile

# In standard errors: a hundredth of the Monte Carlo error of an interval's end.
_TOLERANCE = 1e-4
_CELLS_PER_BLOCK = 2**17


@dataclass(frozen=True, eq=False)
class _Block:
    refits: Refits
    scheme: Scheme
    key: int

    def __call__(self, resamples: range) -> Refitted:
        counts, residuals = self.scheme.draw(self.key, resamples, self.refits.unit)
        return self.refits(counts, residuals, len(resamples))


def bootstrap_fit(
    fit: Fit, n_resamples: int | None, scheme: str, interval: str, seed: int
) -> Bootstrap:
    require_choice("scheme", scheme, SCHEMES)
    require_choice("interval", interval, INTERVALS)
    if scheme == "auto":
        scheme = "parametric" if fit.trusts_sigma else "wild"
    if not fit.dof and scheme != "parametric":
        raise InputError(
            f"There is no {scheme} bootstrap, as the fit leaves no degrees of freedom."
        )
    return _Run(fit, resample_count(n_resamples, fit.n), scheme, seed).result(interval)


class _Run:
    def __init__(self, fit: Fit, count: int, scheme: str, seed: int) -> None:
        self.fit, self.count, self.seed = fit, count, seed
        self.scheme = Scheme.of(scheme, fit.solution)
        self.moves, (self.solution, self.solved) = fit.solution.refitted(self._refit)
        optimum = self.solution.optimum
        gradients = product(fit.quantities.gradients(optimum.point[None])[0], optimum.basis)
        self.influence = Influence(self.solution, np.nan_to_num(gradients))

    def _refit(self, solution: Solution) -> tuple[Floats, tuple[Solution, Flags]]:
        typical = float(norms(self.scheme.noise)) / math.sqrt(len(self.scheme.noise))
        refits = Refits.of(solution, self.count, _TOLERANCE, typical)
        blocks = self.fit.scheduler.run(
            _Block(refits, self.scheme, key_of(self.seed)),
            refits.blocks(self.count),
            label="Bootstrap",
            threads_help=refits.threads_help,
        )
        moves, solved = map(np.concatenate, zip(*blocks, strict=True))
        return moves if solved.all() else moves[solved], (solution, solved)

    def result(self, interval: str) -> Bootstrap:
        fit, values, dropped = self.fit, self.fit.values, self.count - len(self.moves)
        failure = f"{dropped} of {self.count} resamples have no unique best fit"
        if len(self.moves) < 2:
            raise InputError(f"{failure}: the bootstrap needs more distinct rows.")
        shifts = fit.quantities.shifts(fit.solution.optimum.point, self.moves)
        rule = (
            self._stretched
            if interval == "auto"
            else textbook_rule(
                interval,
                values,
                shifts,
                acceleration=self._acceleration,
                standard_errors=self._errors,
            )
        )
        is_linear = self.solution.optimum.is_linear and not fit.quantities.derived
        tamed, notes = (shifts, []) if is_linear else without_runaways(fit.names, shifts)
        summary = summarise_bootstrap(fit.names, values, shifts, fit.level, rule, tamed)
        summary.notes += notes
        if dropped > TOLERATED_FAILURES * self.count:
            cause = f"{failure}, and the rest understate the error."
            summary.problems.append(
                Problem("failed-refits", cause, "Add rows, or fix a parameter.")
            )
        elif dropped:
            summary.notes.append(f"{failure}, and were dropped.")
        formed = "stretched percentile" if interval == "auto" else interval
        method = (
            f"{self.scheme.name.capitalize()} bootstrap; {formed} intervals, {self.count} "
            f"resamples, seed {self.seed}."
        )
        return Bootstrap(
            **result_fields(fit, self.solution, summary, method, self.scheme.name == "parametric"),
            seed=self.seed,
            replicates=values + shifts,
            n_resamples=self.count,
            scheme=self.scheme.name,
            interval_method=formed,
        )

    def _stretched(self, k: int, ordered: Floats) -> Interval:
        value, solution = self.fit[k].value, self.solution
        if self.scheme.name == "parametric" and solution.model.observations.sigma is not None:
            return StretchedPercentile(value, ordered, math.inf)
        if self.scheme.name in ("parametric", "residual"):
            return StretchedPercentile(value, ordered, solution.dof)
        # Student's t on these degrees of freedom is too short at 68% and too long at 95%. The
        # two constants balance that, by measured coverage under equal and unequal noise.
        dof = self.influence.dof(k)
        return StretchedPercentile(value, ordered, min(dof + 1.5, solution.dof), 1 + 0.3 / dof)

    def _acceleration(self) -> Floats:
        if self.scheme.name == "pairs":
            return np.nan_to_num(leave_outs(self.fit)[0].acceleration)
        # Normal noise is symmetric; drawn residuals pass on their own skewness.
        noise = self.scheme.noise / (norms(self.scheme.noise) or 1.0)
        skewness = (
            np.sum(noise**3) * math.sqrt(len(noise)) if self.scheme.name == "residual" else 0.0
        )
        return np.array([self.influence.skew(k) for k in range(len(self.fit))]) * skewness / 6

    def _errors(self) -> tuple[Floats, Floats]:
        solution, rows, size = self.solution, self.fit.n, self.moves.shape[1]
        residuals, ones = solution.optimum.residuals[None], np.ones((1, rows))
        if not solution.dof:
            raise InputError(
                "There is no studentized interval, as the fit leaves no degrees of freedom."
            )

        def errors(moves: Floats, counts: Floats, new: Floats) -> Floats:
            equal = self.scheme.name in ("parametric", "residual")
            with np.errstate(all="ignore"):
                return errors_at(
                    solution, self.fit.quantities, moves, counts, new, equal_noise=equal
                )

        parts, done = [], 0
        for block in split(self.count, _CELLS_PER_BLOCK // (rows * size) or 1, LANES):
            counts, new = self.scheme.draw(key_of(self.seed), block, 1.0)
            drawn = (new if counts is None else counts).swapaxes(1, 2).reshape(-1, rows)
            drawn = drawn[: len(block)][self.solved[block.start : block.stop]].astype(float)
            moves, done = self.moves[done : done + len(drawn)], done + len(drawn)
            parts.append(
                errors(moves, ones, drawn) if counts is None else errors(moves, drawn, residuals)
            )
        return errors(np.zeros((1, size)), ones, residuals)[0], np.vstack(parts)
