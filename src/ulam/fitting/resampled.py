"""What the bootstrap and the jackknife of a fit do alike with their summaries."""

import dataclasses
from collections.abc import Collection
from typing import Any

import numpy as np

from ulam.errors import listed
from ulam.fitting.result import Fit
from ulam.fitting.solution import Solution
from ulam.resampling.summaries import Summary
from ulam.results.result import Problem
from ulam.statistics.intervals import Clipped


def result_fields(
    fit: Fit, solution: Solution, summary: Summary, method: str, overcome: Collection[str]
) -> dict[str, Any]:
    """The fields that every result has. `overcome` are the codes of problems that it escapes."""
    estimates, factor, problems = list(summary.estimates), summary.factor, summary.problems
    pinned = fit.names_on_bounds
    # Refits that sit on a bound have no spread, and say nothing of the other side.
    stuck = [e.name for e in summary.estimates if pinned and e.error == 0]
    for k, original in enumerate(fit.estimates):
        if original.remark or original.name in stuck:
            estimates[k] = original
            own_axis = np.eye(len(factor))[:, [k]]
            factor = np.hstack([factor * (1 - own_axis), own_axis * original.error])
        else:
            bounds = fit.fitted.experiment.parameters.bounds_of(original.name)
            rule = Clipped(estimates[k].interval_rule, *bounds)
            estimates[k] = dataclasses.replace(estimates[k], interval_rule=rule)
    if pinned or fit.fitted.touches_zero:
        cause = (
            f"Resampling fails on a bound, so the error of {listed(pinned)} is the covariance one."
            if pinned
            else "Resampling fails where the fitted counts fall to zero."
        )
        problems = [*problems, Problem("on-bound", cause, "Quote profile() intervals.")]
    notes = [*solution.problem.function.notes, *summary.notes]
    own = {"estimates": estimates, "factor": factor, "method": method}
    return own | fit.passed_on(problems, notes, overcome)
