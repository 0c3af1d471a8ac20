"""What the bootstrap and the jackknife of a fit do alike with their summaries."""

import dataclasses
from typing import Any

import numpy as np

from ulam.errors import listed
from ulam.fitting.result import Fit
from ulam.fitting.solution import Solution
from ulam.resampling.summaries import Summary
from ulam.results.result import Problem
from ulam.statistics.intervals import Clipped


def result_fields(
    fit: Fit, solution: Solution, summary: Summary, method: str, relies_on_sigma: bool = False
) -> dict[str, Any]:
    """The fields that every result has."""
    estimates, factor, problems = list(summary.estimates), summary.factor, summary.problems
    pinned = names_on_bounds(fit)
    # Refits that sit on a bound have no spread, and say nothing of the other side.
    stuck = [e.name for e in summary.estimates if pinned and e.error == 0]
    for k, original in enumerate(fit.estimates):
        if original.remark or original.name in stuck:
            estimates[k] = original
            own_axis = np.eye(len(factor))[:, [k]]
            factor = np.hstack([factor * (1 - own_axis), own_axis * original.error])
        else:
            bounds = fit.quantities.parameters.bounds_of(original.name)
            rule = Clipped(estimates[k].interval_rule, *bounds)
            estimates[k] = dataclasses.replace(estimates[k], interval_rule=rule)
    if pinned:
        cause = (
            f"Resampling fails on a bound, so the error of {listed(pinned)} is the covariance one."
        )
        problems = [*problems, Problem("on-bound", cause, "Quote covariance errors throughout.")]
    inherited = [
        problem for problem in fit.problems if relies_on_sigma or problem.code != "poor-fit"
    ]
    return {
        "estimates": estimates,
        "factor": factor,
        "level": fit.level,
        "n": fit.n,
        "heading": fit.heading,
        "method": method,
        "problems": [*inherited, *problems],
        "notes": list(
            dict.fromkeys([*fit.notes, *solution.problem.function.notes, *summary.notes])
        ),
    }


def names_on_bounds(fit: Fit) -> list[str]:
    return [e.name for e in fit if e.value in fit.quantities.parameters.bounds_of(e.name)]
