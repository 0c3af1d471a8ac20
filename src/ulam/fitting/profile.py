"""Δχ² intervals: how far each quantity can move, with the others refitted, before χ² objects."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ulam.engine.codec import stored
from ulam.errors import listed
from ulam.fitting.fitted import Fitted
from ulam.fitting.of_fit import OfFit
from ulam.fitting.prediction import Spread
from ulam.fitting.profile_walk import Side, Walk
from ulam.results.estimate import Estimate
from ulam.results.level import DEFAULT_LEVEL, percent
from ulam.results.result import Figures, Problem
from ulam.statistics.intervals import student_multiple

if TYPE_CHECKING:
    from ulam.fitting.result import Fit

# Intervals are traced to this level, and extrapolated beyond it.
_FURTHEST_LEVEL = 0.9999
_MOST_DEVIATES = 100.0
# In units of χ²: a fall that the solver's tolerance cannot explain.
_CLEARLY_BETTER = 0.01


@stored("profile-interval")
@dataclass(frozen=True, eq=False)
class ProfileInterval:
    value: float
    below: Side
    above: Side
    dof: float

    def __call__(self, level: float) -> tuple[float, float]:
        deviate = student_multiple(level, self.dof)
        return self.below.end(self.value, deviate), self.above.end(self.value, deviate)


@stored("fit-profile")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Profile(OfFit):
    """Intervals from the rise of χ². Each `error` is that of the parabola as wide at 68.27%.

    The `covariance`, and the bands of predictions, remain those of the linearised model.
    """

    def spread(self) -> Spread:
        return Spread(self, self.fitted.noise_dof, is_borrowed=True)

    def figures(self) -> Figures:
        from ulam.fitting.plots import draw_profiles

        return {"The rise of χ²": functools.partial(draw_profiles, self), **super().figures()}


def profile_fit(fit: Fit, *, only_at_level: bool = False) -> Profile:
    fitted, noise = fit.fitted, fit.fitted.experiment.noise
    if fitted.solution.problem.function.program is None:
        fitted.solution.require_repeatable()
    levels = {fit.level} if only_at_level else {DEFAULT_LEVEL, fit.level, 0.95}
    marks = sorted(student_multiple(level, fitted.noise_dof) for level in levels)
    reach = min(student_multiple(_FURTHEST_LEVEL, fitted.noise_dof), _MOST_DEVIATES)
    job = _Job(fitted, fit.estimates, marks, marks[-1] if only_at_level else max(reach, marks[-1]))
    # The solver is Python, so threads gain only where the rows take the time.
    is_long = fit.n > 10_000 and fitted.solution.problem.function.program is not None
    found = list(fit.scheduler.run(job, range(len(fit)), label="Profile", threads_help=is_long))
    estimates, problems = [estimate for estimate, _ in found], []
    if (fall := max(fall for _, fall in found)) > _CLEARLY_BETTER:
        cause = f"The profile met a better fit, with {noise.statistic} lower by {fall:.2g}."
        problems.append(Problem("not-converged", cause, "Give another start (p0, --start)."))
    if open_ended := [e.name for e in estimates if not np.isfinite(e.interval()).all()]:
        cause = f"At {percent(fit.level)}, the data limit {listed(open_ended)} on one side at most."
        problems.append(Problem("unbounded", cause, "Quote that limit, or bound or fix it."))
    rule = "" if noise.is_known else f" in units of the scatter; Student's t, {fit.dof} dof"
    return Profile(
        estimates=estimates,
        # Stretched to the new errors, it would undo the cancelling of correlated parameters.
        factor=fit.factor,
        method=f"Profile intervals from the rise of {noise.statistic}{rule}.",
        fitted=fitted,
        **fit.passed_on(problems),
    )


@dataclass(frozen=True, eq=False)
class _Job:
    fitted: Fitted
    estimates: Sequence[Estimate]
    marks: list[float]
    reach: float

    def __call__(self, k: int) -> tuple[Estimate, float]:
        """One quantity's estimate, and how far χ² fell below the best fit's on the way."""
        fitted, original = self.fitted, self.estimates[k]
        solution, parameters = fitted.solution, fitted.experiment.parameters
        is_bounded = np.isfinite([parameters.low, parameters.high]).any()
        is_parabola = solution.optimum.is_linear and original.name in parameters.names
        if (is_parabola and not is_bounded) or fitted.is_exact or original.name in parameters.fixed:
            return original, 0.0
        walks = [Walk(fitted, k, way, original.error) for way in (-1, 1)]
        if not any(walk.heading.any() for walk in walks):
            return original, 0.0  # Derived from constants alone.
        with np.errstate(all="ignore"):
            below, above = (walk.side(self.marks, self.reach) for walk in walks)
        rule = ProfileInterval(original.value, below, above, fitted.noise_dof)
        low, high = rule(DEFAULT_LEVEL)
        error = (high - low) / (2 * student_multiple(DEFAULT_LEVEL, fitted.noise_dof))
        estimate = Estimate(
            original.name, original.value, error, rule, original.level, remark=original.remark
        )
        return estimate, max(walk.fall for walk in walks)
