"""What is wrong with a fit, and what is worth knowing about it."""

import dataclasses

from ulam.engine.linalg import norms
from ulam.fitting.counts import Counts
from ulam.fitting.fitted import Fitted
from ulam.fitting.search_checks import search_problems
from ulam.results.result import Problem
from ulam.statistics.diagnostics import is_sorted, serial_correlation

CHI2_ALARM = 0.001
# Error bars that are a little too small pass the alarm. By measured coverage, they are relied on
# only above this.
CHI2_TRUST = 0.1


def fit_problems(fitted: Fitted, p_value: float | None) -> list[Problem]:
    """Every kind of error inherits these, unless it overcomes one."""
    if fitted.curve.program is None and not fitted.first.is_repeatable():
        cause = "The model gives other values each time it is called, so it has no best fit."
        return [Problem("unrepeatable-model", cause, "Draw any random numbers once, outside it.")]
    problems = [*_search_problems(fitted), *fitted.experiment.noise.problems(fitted)]
    if fitted.solution.optimum.converged and (correlation := _residual_correlation(fitted)):
        cause = (
            f"Neighbouring residuals are correlated ({correlation:.2f}), so errors that take the "
            "rows as independent are too small."
        )
        remedy = "Add what the model lacks; or, if the noise drifts, "
        is_allowed = "serial" not in fitted.experiment.noise.refusals
        remedy += "use compare()." if is_allowed else "merge the rows in blocks."
        problems.append(Problem("serial-dependence", cause, remedy))
    if p_value is not None and p_value < CHI2_ALARM:
        noise, solution = fitted.experiment.noise, fitted.solution
        cause = (
            f"{noise.shortfall} ({noise.statistic} = {solution.chi2:.4g} on {solution.dof} degrees "
            f"of freedom, p = {p_value:.1g}): {noise.excuse}, or the model is wrong."
        )
        problems.append(
            Problem("poor-fit", cause, "compare() gives errors from the scatter itself.")
        )
    return problems


def _search_problems(fitted: Fitted) -> list[Problem]:
    """The first fit made the search, and the final one shows how well that turned out."""
    first, final = fitted.first, fitted.solution.optimum
    if fitted.solution is not first:
        length = norms(first.optimum.residuals) / (norms(fitted.standardised) or 1.0)
        outcome = {"residuals": fitted.standardised * length, "converged": final.converged}
        first = dataclasses.replace(first, optimum=dataclasses.replace(first.optimum, **outcome))  # type: ignore[arg-type]
    return search_problems(first)


def _residual_correlation(fitted: Fitted) -> float | None:
    observations, optimum = fitted.first.model.observations, fitted.solution.optimum
    # Sorting a table by its response orders the residuals too.
    is_sorted_by_y = is_sorted(observations.y) and not any(map(is_sorted, observations.predictors))
    if is_sorted_by_y or norms(optimum.residuals) < 1e6 * optimum.rounding:
        return None
    return serial_correlation(fitted.standardised)


def fit_notes(fitted: Fitted, p_value: float | None) -> list[str]:
    noise, solution = fitted.experiment.noise, fitted.solution
    notes = [*fitted.experiment.notes, *solution.problem.function.notes]
    # A few counts often fall as evenly as they can.
    is_coarse = isinstance(noise, Counts) and fitted.experiment.y.sum() < 100
    if p_value is not None and p_value > 1 - CHI2_ALARM and not is_coarse:
        notes.append(f"The scatter is far smaller than {noise.source} would give.")
    if not noise.is_known and fitted.is_exact:
        notes.append("The model fits exactly, so the errors reflect only rounding.")
    return notes
