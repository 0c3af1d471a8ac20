"""Doubts that the search found the best fit."""

import numpy as np

from ulam.arrays import Floats
from ulam.engine.linalg import norms
from ulam.fitting.search.patterns import leaves_a_pattern
from ulam.fitting.solution import Solution
from ulam.fitting.solver import Descent
from ulam.fitting.starts import better_than
from ulam.results.result import Problem
from ulam.statistics.diagnostics import serial_correlation

_CLOSE = 0.2


def search_problems(solution: Solution) -> list[Problem]:
    problem, optimum = solution.problem, solution.optimum
    if not optimum.converged:
        remedy = "Give a closer start (p0, --start), or bounds that keep the model defined."
        return [Problem("not-converged", "The search for the best fit did not settle.", remedy)]
    if optimum.rivals:
        rival, *others = optimum.rivals
        cause = (
            f"Other values fit about as well (χ² is higher by {max(rival.excess, 0):.2g}), far "
            f"outside these errors: {_describe(solution, rival.point)}."
        ) + (" So do others." if others else "")
        remedy = "Choose with bounds or a start (p0, --start), or add data that tell them apart."
        return [Problem("rival-optimum", cause, remedy)]
    if optimum.is_linear or not leaves_a_pattern(problem, optimum.residuals, optimum.rounding):
        return []
    variation = norms((problem.y - problem.y.mean()) * problem.weights)
    is_close = norms(optimum.residuals) < _CLOSE * variation
    # Drifting noise is then the likelier cause, and has a problem of its own.
    drifts = is_close and serial_correlation(optimum.residuals) is not None
    if drifts and (optimum.is_guessed or problem.function.program is None):
        return []
    if not optimum.is_guessed:
        return _better_elsewhere(solution)
    cause = (
        "The start was guessed and the residuals follow a pattern, so the model lacks something "
        "or a better fit exists."
    )
    return [Problem("doubtful-start", cause, "Check the model, or give a start (p0, --start).")]


def _better_elsewhere(solution: Solution) -> list[Problem]:
    """The fit stays where its start led, since the user may have meant that peak or branch."""
    problem, point = solution.problem, solution.optimum.point
    with np.errstate(all="ignore"):
        given = Descent(point, problem.triangle(point), converged=True)
        if not (found := better_than(problem, given)):
            return []
    best = found.best
    cause = (
        f"The start led to a local optimum. The residuals are {given.misfit / best.misfit:.3g} "
        f"times smaller at {_describe(solution, best.point)}."
    )
    return [Problem("local-optimum", cause, "Start from there, or give no start.")]


def _describe(solution: Solution, point: Floats) -> str:
    """With enough digits to start from."""
    optimum = solution.optimum
    with np.errstate(all="ignore"):
        digits = np.log10(np.abs(point) * optimum.effects / norms(optimum.residuals)) + 4
    digits = np.nan_to_num(digits).clip(4, 16).astype(int)
    values = zip(solution.problem.function.names, point, digits, strict=True)
    return ", ".join(f"{name} = {value:.{count}g}" for name, value, count in values)
