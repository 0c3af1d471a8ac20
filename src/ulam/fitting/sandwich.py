"""Standard errors within each refit, by which the bootstrap-t divides."""

import numpy as np

from ulam.arrays import Floats
from ulam.engine.linalg import norms
from ulam.fitting.quantities import Quantities
from ulam.fitting.solution import Solution
from ulam.functions.interpreter import evaluate


def errors_at(
    solution: Solution,
    quantities: Quantities,
    moves: Floats,
    counts: Floats,
    new_residuals: Floats,
    *,
    equal_noise: bool,
) -> Floats:
    """Each quantity's error in each refit, of shape (refits, quantities).

    `counts` and `new_residuals` (weighted, about the full fit) have shape (refits, rows). The
    errors are leverage-corrected sandwich ones (HC3), or with `equal_noise` the classical ones.
    """
    optimum = solution.optimum
    slopes, changes = _linearised(solution, moves)
    residuals = np.where(counts > 0, new_residuals - changes, 0.0)
    slopes = np.where(counts[:, None] > 0, slopes, 0.0)
    normal = np.einsum("bir,bjr->bij", slopes * counts[:, None], slopes)
    towards = np.einsum("bij,bjr->bir", np.linalg.pinv(normal, hermitian=True), slopes)
    gradients = np.einsum("bqp,pi->bqi", quantities.gradients(optimum.point + moves), optimum.basis)
    responses = np.einsum("bqi,bir->bqr", gradients, towards) * np.sqrt(counts)[:, None]
    if equal_noise:
        return norms(responses) * norms(residuals)[:, None] / np.sqrt(max(solution.dof, 1))
    spare = np.maximum(1 - np.einsum("bir,bir->br", towards, slopes), 1e-8)
    return norms(responses * (residuals / spare)[:, None])


def _linearised(solution: Solution, moves: Floats) -> tuple[Floats, Floats]:
    """The whitened slopes (refits, parameters, rows), and how far the weighted model has moved."""
    problem, optimum = solution.problem, solution.optimum
    if optimum.is_linear:
        steps = np.linalg.solve(optimum.basis, moves[..., None])[..., 0]
        return optimum.directions[None], np.einsum("bp,pr->br", steps, optimum.directions)
    points = np.clip(optimum.point + moves, problem.low, problem.high)
    program = problem.function.with_derivatives
    raw = evaluate(program, points) if program else problem.differences.frozen()(points)
    changes = optimum.residuals - (problem.y - raw[0]) * problem.weights
    return np.einsum("pi,pbr->bir", optimum.basis, raw[1:] * problem.weights), changes
