"""What is wrong with a fit, and what is worth knowing about it."""

import math

import numpy as np

from ulam.engine.linalg import norms
from ulam.fitting.solution import Solution
from ulam.results.result import Problem
from ulam.statistics.diagnostics import is_sorted, serial_correlation

CHI2_ALARM = 0.001
# Error bars that are a little too small pass the alarm. By measured coverage, they are relied on
# only above this.
CHI2_TRUST = 0.1


def chi2_p_value(solution: Solution) -> float | None:
    """The chance of a χ² this large, if there are error bars and degrees of freedom."""
    if solution.model.observations.sigma is None or not solution.dof:
        return None
    from scipy.special import chdtrc

    return float(chdtrc(solution.dof, solution.chi2))


def error_bar_problems(solution: Solution, p_value: float | None) -> list[Problem]:
    if p_value is None or p_value >= CHI2_ALARM:
        return []
    cause = (
        f"The error bars don't explain the scatter (χ² = {solution.chi2:.4g} on {solution.dof} "
        f"degrees of freedom, p = {p_value:.1g}): they are too small, or the model is wrong."
    )
    return [Problem("poor-fit", cause, "compare() gives errors from the scatter itself.")]


def optimum_problems(solution: Solution) -> list[Problem]:
    """Doubts about the fit itself, which every kind of error inherits."""
    if solution.problem.function.program is None and not solution.is_repeatable():
        cause = "The model gives other values each time it is called, so it has no best fit."
        return [Problem("unrepeatable-model", cause, "Draw any random numbers once, outside it.")]
    if not solution.optimum.converged:
        remedy = "Give a closer start (p0, --start), or bounds that keep the model defined."
        return [Problem("not-converged", "The search for the best fit did not settle.", remedy)]
    if solution.optimum.is_guessed and _leaves_a_pattern(solution):
        cause = "The start was guessed and the fit is poor, so a better one may exist."
        return [Problem("doubtful-start", cause, "Give a start (p0, --start).")]
    if (correlation := _residual_correlation(solution)) is not None:
        cause = (
            f"Neighbouring residuals are correlated ({correlation:.2f}), so every error here is "
            "too small."
        )
        remedy = "Add what the model lacks; or, if the noise drifts, average the rows in blocks."
        return [Problem("serial-dependence", cause, remedy)]
    return []


def _residual_correlation(solution: Solution) -> float | None:
    observations, optimum = solution.model.observations, solution.optimum
    # Sorting a table by its response orders the residuals too.
    is_sorted_by_y = is_sorted(observations.y) and not any(map(is_sorted, observations.predictors))
    if is_sorted_by_y or norms(optimum.residuals) < 1e6 * optimum.rounding:
        return None
    return serial_correlation(optimum.residuals)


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


def fit_notes(solution: Solution, p_value: float | None) -> list[str]:
    model, optimum = solution.model, solution.optimum
    notes = [*model.observations.notes, *model.function.notes]
    if p_value is not None and p_value > 1 - CHI2_ALARM:
        notes.append("The scatter is far smaller than the error bars, which may be too large.")
    if model.observations.sigma is None and norms(optimum.residuals) <= 4 * optimum.rounding:
        notes.append("The model fits exactly, so the errors reflect only rounding.")
    return notes
