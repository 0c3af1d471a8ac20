"""What is wrong with a fit, and what is worth knowing about it."""

from ulam.engine.linalg import norms
from ulam.fitting.search_checks import search_problems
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
    if problems := search_problems(solution):
        return problems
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


def fit_notes(solution: Solution, p_value: float | None) -> list[str]:
    model, optimum = solution.model, solution.optimum
    notes = [*model.observations.notes, *model.function.notes]
    if p_value is not None and p_value > 1 - CHI2_ALARM:
        notes.append("The scatter is far smaller than the error bars, which may be too large.")
    if model.observations.sigma is None and norms(optimum.residuals) <= 4 * optimum.rounding:
        notes.append("The model fits exactly, so the errors reflect only rounding.")
    return notes
