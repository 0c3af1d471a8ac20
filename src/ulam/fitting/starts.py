"""Starting values, for the parameters that the user gave none.

Parameters that enter linearly are solved for. The rest are drawn at the scales of the predictors
(their positions, spans and inverse spans), and the best draws are improved one parameter at a time.
"""

import numpy as np

from ulam.arrays import Floats
from ulam.engine.linalg import norms
from ulam.fitting.least_squares import LeastSquares
from ulam.functions.interpreter import ALL_ROWS

_DRAWS = 400
_MAX_ROWS = 1000
_BATCH_CELLS = 2**17
_KEPT = 6
_ROUNDS = 3


def candidate_starts(problem: LeastSquares, given: Floats) -> list[Floats]:
    """Complete starts, best first. Linear parameters are solved for even where they are given."""
    function = problem.function
    usual = np.where(np.isnan(given), problem.model.parameters.usual_start(), given)
    if function.program is None:
        # Wild values could send an opaque model, such as an ODE solver, on an endless run.
        return [usual]
    linear: list[int] = []
    for k in range(len(given)):
        linear += [k] if function.is_linear([*linear, k]) else []
    searched = [k for k in range(len(given)) if np.isnan(given[k]) and k not in linear]
    # A fixed stream, so that a fit never depends on a seed.
    generator = np.random.Generator(np.random.Philox(0))

    def redrawn(parents: Floats, count: int, everywhere: bool) -> Floats:
        points = parents[np.arange(count) % len(parents)]
        chosen = generator.choice(searched, count)
        for k in searched:
            draws = _draw(problem, k, count, generator)
            points[:, k] = np.where(everywhere | (chosen == k), draws, points[:, k])
        return points

    best = usual[None]
    if searched:
        best = np.vstack([best, redrawn(best, _DRAWS * len(searched), everywhere=True)])
    best = _best(problem, best, linear)
    for _ in range(_ROUNDS if searched[1:] else 0):
        children = redrawn(best, _DRAWS * len(searched), everywhere=False)
        best = _best(problem, np.vstack([best, children]), linear)
    mirrored = np.clip(np.abs(best[:1]), problem.low, problem.high)
    mirrored = _best(problem, np.where(np.isnan(given), mirrored, given), linear)
    return [*best, *(mirrored if searched else [])]


def _draw(problem: LeastSquares, k: int, count: int, generator: np.random.Generator) -> Floats:
    spread = 10 ** generator.uniform(-2.5, 1, count)
    signs = generator.choice([1.0, 1.0, 1.0, -1.0], count)
    kinds = [signs * 10 ** generator.uniform(-1, 1, count)]
    for x in problem.model.observations.predictors:
        span = np.ptp(x) or 1.0
        kinds += [generator.choice(x, count), signs * span * spread, signs / (span * spread)]
    kinds.append(generator.choice(problem.y, count))
    low, high = problem.low[k], problem.high[k]
    fallback = generator.uniform(low, high, count) if np.isfinite(high - low) else None
    draws = np.array(kinds)[generator.integers(len(kinds), size=count), np.arange(count)]
    if fallback is None:
        fallback = low + np.abs(draws) if np.isfinite(low) else high - np.abs(draws)
    return np.where((low < draws) & (draws < high), draws, fallback)


def _best(problem: LeastSquares, points: Floats, linear: list[int]) -> Floats:
    """The few points that fit best once their linear parameters are solved for."""
    program = problem.function.program
    is_thinned = program is not None and program.is_row_wise and len(problem.y) > _MAX_ROWS
    rows = slice(None, None, -(-len(problem.y) // _MAX_ROWS)) if is_thinned else ALL_ROWS
    batches = -(-len(points) * len(problem.y[rows]) * (1 + len(linear)) // _BATCH_CELLS)
    points = points.copy()
    with np.errstate(all="ignore"):
        parts = np.array_split(points, min(batches, len(points)))
        misfits = np.concatenate([_solve(problem, part, linear, rows) for part in parts])
    # Equal misfits are the same curve, as on a plateau.
    distinct, firsts = np.unique(misfits, return_index=True)
    return points[firsts[np.isfinite(distinct)][:_KEPT]] if np.isfinite(distinct[0]) else points[:1]


def _solve(problem: LeastSquares, points: Floats, linear: list[int], rows: slice) -> Floats:
    """Set each point's linear parameters in place, and return its misfit."""
    weights, size = problem.weights[rows], len(linear)
    points[:, linear] = 0.0
    stencil = np.repeat(points[None], 1 + size, axis=0)
    stencil[1 + np.arange(size), :, linear] = 1.0
    values = problem.function.values(stencil.reshape(-1, points.shape[1]), rows, exploring=True)
    values = values.reshape(1 + size, len(points), -1)
    columns, residuals = (values[1:] - values[0]) * weights, (problem.y[rows] - values[0]) * weights
    lengths = norms(columns)
    columns /= lengths[..., None]
    gram = np.einsum("ipr,jpr->pij", columns, columns) + 1e-12 * np.eye(size)
    usable = np.isfinite(gram).all(axis=(1, 2))
    gram[~usable] = np.eye(size)
    solved = np.linalg.solve(gram, np.einsum("ipr,pr->pi", columns, residuals)[..., None])[..., 0]
    solved = np.clip(solved / lengths.T, problem.low[linear], problem.high[linear])
    points[:, linear] = np.nan_to_num(solved, nan=1.0)
    return norms(residuals - np.einsum("ipr,pi->pr", columns, solved * lengths.T))
