"""The bootstrap of a fit."""

import functools
from dataclasses import dataclass

import numpy as np

from ulam.arrays import Floats
from ulam.engine.scheduler import split
from ulam.engine.seeds import key_of
from ulam.engine.vector import LANES
from ulam.errors import InputError, require_choice
from ulam.fitting.bootstrap_result import FitBootstrap, is_recentred
from ulam.fitting.influence import Influence
from ulam.fitting.jackknife import leave_outs
from ulam.fitting.noise import Misfit
from ulam.fitting.refits import Refits
from ulam.fitting.resampled import result_fields
from ulam.fitting.result import Fit
from ulam.fitting.sandwich import errors_at
from ulam.fitting.schemes import SCHEMES, DriftingResiduals, Scheme, scheme_for
from ulam.fitting.solution import Solution
from ulam.resampling.summaries import (
    FEWEST_FOR_A_PARTIAL_RESULT,
    TOLERATED_FAILURES,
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
# The residuals of a series shorter than this cannot show how long its memory is.
_MEMORIES_NEEDED = 12


@dataclass(frozen=True, eq=False)
class _Block:
    refits: Refits
    scheme: Scheme
    key: int

    def __call__(self, resamples: range) -> Floats:
        return self.refits(*self.scheme.draw(self.key, resamples), wanted=len(resamples))


def bootstrap_fit(
    fit: Fit, n_resamples: int | None, scheme: str, interval: str, seed: int
) -> FitBootstrap:
    require_choice("scheme", scheme, SCHEMES)
    require_choice("interval", interval, INTERVALS)
    if scheme == "auto":
        from_scatter = "pairs" if "wild" in fit.fitted.experiment.noise.refusals else "wild"
        scheme = "serial" if fit.is_drifting else "parametric" if fit.trusts_sigma else from_scatter
    is_simulated = scheme != "pairs" and isinstance(
        fit.fitted.solution.problem.function.call, Misfit
    )
    if interval == "studentized" and (is_simulated or scheme == "serial"):
        raise InputError(
            f"There is no studentized interval for the {scheme} bootstrap of this noise, whose "
            "resamples have no simple errors of their own. Use interval='auto'."
        )
    count, key = fit.resample_count(n_resamples), key_of(seed)
    drawing = scheme_for(scheme, fit.fitted, key)

    def so_far(solution: Solution, moves: Floats) -> FitBootstrap | None:
        """The other intervals would need further refits."""
        if len(moves) < FEWEST_FOR_A_PARTIAL_RESULT:
            return None
        replicates = _Replicates(fit, scheme, drawing, seed, solution, moves)
        return replicates.result("auto" if interval == "auto" else "percentile")

    def refit(solution: Solution) -> tuple[Floats, _Replicates]:
        refits = Refits.of(solution, count, _TOLERANCE, drawing.typical, simulated=is_simulated)
        moves = fit.scheduler.collect(
            _Block(refits, drawing, key),
            refits.blocks(count, fit.scheduler),
            label="Bootstrap",
            threads_help=refits.threads_help,
            partial=functools.partial(so_far, solution),
        )
        replicates = _Replicates(fit, scheme, drawing, seed, solution, moves)
        return replicates.moves, replicates

    return fit.fitted.solution.refitted(refit)[1].result(interval)


class _Replicates:
    def __init__(
        self, fit: Fit, name: str, scheme: Scheme, seed: int, solution: Solution, moves: Floats
    ) -> None:
        self.fit, self.fitted, self.solution = fit, fit.fitted, solution
        self.name, self.scheme, self.seed = name, scheme, seed
        self.count, self.solved = len(moves), ~np.isnan(moves[:, 0])
        self.moves = np.asfortranarray(moves if self.solved.all() else moves[self.solved])
        self.gradients = self.fitted.quantities.gradients(solution.optimum.point[None])[0]
        self.influence = Influence(solution)

    def result(self, interval: str) -> FitBootstrap:
        fit, values, dropped = self.fit, self.fit.values, self.count - len(self.moves)
        failure = f"{dropped} of {self.count} resamples have no unique best fit"
        if len(self.moves) < 2:
            raise InputError(f"{failure}: the bootstrap needs more distinct rows.")
        shifts = self.fitted.quantities.shifts(self.fitted.point, self.moves)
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
        is_linear = self.solution.optimum.is_linear and not self.fitted.derive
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
        if isinstance(self.scheme, DriftingResiduals):
            summary.problems += _short_series(self.scheme.drift.memory, fit.n)
        overcome = {"parametric": [], "serial": ["poor-fit", "serial-dependence"]}
        formed = "stretched percentile" if interval == "auto" else interval
        method = (
            f"{self.name.capitalize()} bootstrap; {formed} intervals, {self.count} "
            f"resamples, seed {self.seed}."
        )
        return FitBootstrap(
            **result_fields(
                fit, self.solution, summary, method, overcome.get(self.name, ["poor-fit"])
            ),
            seed=self.seed,
            fitted=self.fitted,
            replicates=values + shifts,
            n_resamples=self.count,
            scheme=self.name,
            interval_method=formed,
        )

    def _stretched(self, k: int, ordered: Floats) -> Interval:
        is_known = self.fitted.experiment.noise.is_known
        stretch = self.influence.stretch(self.name, is_known, self.gradients[k])
        if is_recentred(self.fitted, self.name):
            ordered = ordered + (self.fit[k].value - ordered[len(ordered) // 2])
        return StretchedPercentile(self.fit[k].value, ordered, *stretch)

    def _acceleration(self) -> Floats:
        if self.name == "pairs":
            return np.nan_to_num(leave_outs(self.fit)[0].acceleration)
        skewness = self.scheme.skewness()
        return np.array([np.sum(self.influence.on(g) ** 3 * skewness) for g in self.gradients]) / 6

    def _errors(self) -> tuple[Floats, Floats]:
        solution, rows, size = self.solution, self.fit.n, self.moves.shape[1]
        residuals, ones = solution.optimum.residuals[None], np.ones((1, rows))
        if not solution.dof:
            raise InputError(
                "There is no studentized interval, as the fit leaves no degrees of freedom."
            )

        def errors(moves: Floats, counts: Floats, new: Floats) -> Floats:
            equal = self.name in ("parametric", "residual")
            with np.errstate(all="ignore"):
                return errors_at(
                    solution, self.fitted.quantities, moves, counts, new, equal_noise=equal
                )

        parts, done = [], 0
        for block in split(self.count, _CELLS_PER_BLOCK // (rows * size) or 1, LANES):
            counts, new, _ = self.scheme.draw(key_of(self.seed), block)
            drawn = (
                (new * self.scheme.typical if counts is None else counts)
                .swapaxes(1, 2)
                .reshape(-1, rows)
            )
            drawn = drawn[: len(block)][self.solved[block.start : block.stop]].astype(float)
            moves, done = self.moves[done : done + len(drawn)], done + len(drawn)
            parts.append(
                errors(moves, ones, drawn) if counts is None else errors(moves, drawn, residuals)
            )
        return errors(np.zeros((1, size)), ones, residuals)[0], np.vstack(parts)


def _short_series(memory: float, rows: int) -> list[Problem]:
    if memory * _MEMORIES_NEEDED <= rows:
        return []
    cause = (
        f"The residuals wander over about {memory:.0f} of the {rows} rows, so the model lacks "
        "something, or the noise drifts too slowly for its size to show."
    )
    return [Problem("short-series", cause, "Look at the residuals, and mend the model.")]
