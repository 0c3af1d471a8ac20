"""Finds the best fit, and the basis in which its errors are independent."""

from dataclasses import dataclass

import numpy as np

from ulam.arrays import Flags, Floats
from ulam.engine.linalg import inverse, norms, product
from ulam.errors import InputError, listed
from ulam.fitting.least_squares import EPSILON, LeastSquares, tiled_factor
from ulam.fitting.search.patterns import leaves_a_pattern
from ulam.fitting.solver import Descent, dependent_columns, derivative_noise, is_sound, minimise
from ulam.fitting.starts import Rival, better_than, search, with_linear_solved


@dataclass(frozen=True, eq=False)
class Optimum:
    """With J the weighted Jacobian, J·basis = directionsᵀ, whose columns are orthonormal."""

    point: Floats
    basis: Floats
    directions: Floats
    residuals: Floats
    """Weighted."""
    effects: Floats
    """The lengths of J's columns."""
    rounding: float
    is_linear: bool
    converged: bool = True
    is_guessed: bool = False
    """Whether the user left any of the start to be searched for."""
    rivals: tuple[Rival, ...] = ()
    """Other optima that the search found to fit as well."""


def find_optimum(problem: LeastSquares) -> Optimum:
    start = problem.model.parameters.start
    if problem.function.is_linear(range(len(start))):
        return _solve_linear(problem)
    if np.isnan(start).any():
        best, rivals, _ = search(problem, start)
        return _linearise(problem, best, rivals)
    descent = minimise(problem, start)
    if not is_sound(problem, descent):
        _require_finite(problem, start)
        # A start can be right in shape and far off in the amplitudes. Solve for those if the
        # graph shows them, and keep the first steps from throwing the rest onto a plateau.
        retry = minimise(problem, with_linear_solved(problem, start), boldness=0.01)
        descent = retry if retry.misfit < descent.misfit else descent
        is_lost = not is_sound(problem, descent) and _is_poor(problem, descent)
        if is_lost and (found := better_than(problem, descent)):
            return _linearise(problem, found.best, found.rivals)
    return _linearise(problem, descent)


def _is_poor(problem: LeastSquares, descent: Descent) -> bool:
    rounding = descent.rounding(problem)
    return leaves_a_pattern(problem, problem.residuals(descent.point), rounding)


def _require_finite(problem: LeastSquares, point: Floats) -> Floats:
    """The linearised problem, unless a row of it is not finite."""
    linearised = problem.linearised(point)
    if not np.isfinite(linearised).all():
        bad = np.flatnonzero(~np.isfinite(linearised).all(axis=0))
        raise InputError(
            f"The model or its slope is not finite at {problem.model.observations.place(bad[0])}, "
            f"with {problem.function.describe(point)}. Remove that row, or give a start "
            "(p0, --start) and bounds at which the model is defined."
        )
    return linearised


def _linearise(problem: LeastSquares, descent: Descent, rivals: tuple[Rival, ...] = ()) -> Optimum:
    point, upper = descent.point, descent.triangle[:-1, :-1]
    linearised = _require_finite(problem, point)
    if (dependent := dependent_columns(upper, derivative_noise(problem))).any():
        raise _inseparable(problem, upper, dependent, point)
    basis = inverse(upper)
    return Optimum(
        point,
        basis,
        product(basis.T, linearised[:-1]),
        linearised[-1].copy(),
        effects := norms(upper, axis=0),
        problem.rounding(point, effects),
        is_linear=False,
        converged=descent.converged,
        is_guessed=bool(np.isnan(problem.model.parameters.start).any()),
        rivals=rivals,
    )


def _solve_linear(problem: LeastSquares) -> Optimum:
    size = len(problem.low)
    columns = problem.unweighted(np.zeros(size))
    recentre, offset = _centre(columns)
    triangle = tiled_factor(problem.weighted(columns))
    if not np.isfinite(triangle).all():
        _require_finite(problem, np.zeros(size))
    upper = triangle[:size, :size]
    # The columns as they were: recentre differs from the identity by a matrix whose square is 0.
    column_norms = norms(product(upper, 2 * np.eye(size) - recentre), axis=0)
    noise = np.minimum(EPSILON * column_norms / np.maximum(norms(upper, axis=0), 1e-300), 0.1)
    if (dependent := dependent_columns(upper, noise)).any():
        # Centring can hide the intercept's part in it.
        upper = problem.triangle(np.zeros(size))[:-1, :-1]
        raise _inseparable(problem, upper, dependent | dependent_columns(upper, 0.0), None)
    basis = inverse(upper)
    directions = product(basis.T, columns[:-1])
    centred = product(basis, triangle[:size, -1])
    residuals = product(np.append(-centred, 1), columns)
    # Refinement recovers the digits that the conditioning took.
    centred += product(basis, product(directions, residuals))
    residuals = product(np.append(-centred, 1), columns)
    point, basis = offset + product(recentre, centred), product(recentre, basis)
    inside = np.clip(point, problem.low, problem.high)
    if (inside != point).any():
        point = minimise(problem, inside).point
        residuals = problem.linearised(point)[-1]
    rounding = EPSILON * float(norms(triangle[:, -1]))
    return Optimum(point, basis, directions, residuals, column_norms, rounding, is_linear=True)


def _centre(columns: Floats) -> tuple[Floats, Floats]:
    """Let an intercept absorb the other columns' levels, which keeps every digit of timestamps.

    Changes `columns` in place. The user's parameters are then offset + matrix·(centred ones).
    """
    size = len(columns) - 1
    matrix, offset = np.eye(size), np.zeros(size)
    for k, column in enumerate(columns[:-1]):
        if column[0] and (column == column[0]).all():
            levels = columns.mean(axis=1)
            levels[k] = 0.0
            columns -= levels[:, None]
            matrix[k] -= levels[:-1] / column[0]
            offset[k] = levels[-1] / column[0]
            break
    return matrix, offset


def _inseparable(
    problem: LeastSquares, upper: Floats, dependent: Flags, at: Floats | None
) -> InputError:
    names = [name for name, is_in in zip(problem.function.names, dependent, strict=True) if is_in]
    if names[1:] and norms(upper[:, dependent], axis=0).any():
        cause = f"The data cannot separate {listed(names)}: a change in one is undone by the rest"
    else:
        cause = (
            f"The data cannot determine {listed(names)}, with no effect on the model, or none but "
            "in steps"
        )
    where = "" if at is None else f" near {problem.function.describe(at)}"
    remedy = "" if at is None else ", or give another start (p0, --start)"
    return InputError(f"{cause}{where}. Fix or remove one{remedy}.{problem.model.naming_hint}")
