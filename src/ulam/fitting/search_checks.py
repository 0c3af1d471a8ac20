"""Doubts that the search found the best fit."""

import math

import numpy as np

from ulam.engine.linalg import norms
from ulam.fitting.solution import Solution
from ulam.results.result import Problem


def search_problems(solution: Solution) -> list[Problem]:
    if not solution.optimum.converged:
        remedy = "Give a closer start (p0, --start), or bounds that keep the model defined."
        return [Problem("not-converged", "The search for the best fit did not settle.", remedy)]
    if solution.optimum.is_guessed and _leaves_a_pattern(solution):
        cause = "The start was guessed and the fit is poor, so a better one may exist."
        return [Problem("doubtful-start", cause, "Give a start (p0, --start).")]
    return []


def _leaves_a_pattern(solution: Solution) -> bool:
    """Whether neighbours along a predictor have like residuals, at about 1 false alarm in 10⁴.

    A start that was not even searched for must also explain most of the data.
    """
    problem, residuals = solution.problem, solution.optimum.residuals
    length, threshold = norms(residuals), max(3.7 / math.sqrt(len(residuals)), 0.3)
    if length < 1e6 * solution.optimum.rounding:
        return False
    if problem.function.program is None:
        threshold = min(threshold, 0.45)
        if 2 * length > norms((problem.y - np.median(problem.y)) * problem.weights):
            return True
    for x in solution.model.observations.predictors:
        ordered = residuals[np.argsort(x, kind="stable")] / length
        if (ordered[1:] * ordered[:-1]).sum() > threshold:
            return True
    return False
