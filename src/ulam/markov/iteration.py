"""Solves systems too large to eliminate, and proves how good the answer is.

The matrix B = D − moves has a non-negative inverse. So if x leaves the residual r, any y with
B·y ≥ |r| bounds the error of x, entry by entry. A small residual alone proves nothing: a chain
with two weakly linked halves has one for any split of the probability between them.
"""

import math

import numpy as np
from scipy.sparse import linalg

from ulam.arrays import Floats
from ulam.markov import matrices
from ulam.markov.matrices import Matrix
from ulam.markov.structure import leading_to

_EPSILON = float(np.finfo(float).eps)
_ROUNDS = 40
_MOST_WORK = 3e10
_MOST_PRODUCTS = 20_000
# One round resolves entries down to this part of the largest; smaller ones wait for the next.
_RESOLVED = 1e-7


def iterate(moves: Matrix, exits: Floats, given: Floats) -> tuple[Floats, float]:
    """x with exits·x − moves @ x = given, and a bound on the relative error of every entry."""
    solution, positive = np.zeros(len(given)), leading_to(moves, given > 0)
    if not positive.any():
        return solution, 0.0
    moves, exits = matrices.among(moves, positive), exits[positive]
    steps = matrices.with_entries(moves, moves.data / exits[matrices.rows_of(moves)])
    with np.errstate(all="ignore"):  # A breakdown ends in an infinite bound.
        solution[positive], bound = _Solver(steps).solve(given[positive] / exits)
    return solution, bound


class _Solver:
    """For x = given + steps @ x, where x is positive."""

    def __init__(self, steps: Matrix) -> None:
        self._steps = steps
        self._products_left = min(_MOST_PRODUCTS, _MOST_WORK / (steps.nnz + 10 * steps.shape[0]))
        self._rounding = _EPSILON * (np.diff(steps.indptr) + 4)

    def solve(self, given: Floats) -> tuple[Floats, float]:
        x, scale = np.zeros(len(given)), np.ones(len(given))
        for _ in range(_ROUNDS):
            residual, noise = given + self._steps @ x - x, self._rounding * x
            if x.all() and (np.abs(residual) <= 4 * noise).all():
                return x, self._bound(x, np.abs(residual) + noise)
            ratios = (x + self._correction(residual, scale, 1e-10)) / scale
            x = scale = scale * np.maximum(ratios, _RESOLVED * ratios.max())
            if self._products_left <= 0 or not (x > 0).all():
                break
        return x, math.inf

    def _bound(self, x: Floats, residual: Floats) -> float:
        y = self._correction(2 * residual, x, 0.03 / math.sqrt(len(x)))
        holds = y - self._steps @ y - self._rounding * np.abs(y) >= residual
        return float((y / x).max()) if holds.all() else math.inf

    def _correction(self, residual: Floats, scale: Floats, tolerance: float) -> Floats:
        """Solved in units of `scale`, so that small entries count as much as large ones."""
        steps, rows = self._steps, matrices.rows_of(self._steps)
        scaled = matrices.with_entries(steps, steps.data * (scale[steps.indices] / scale[rows]))

        def apply(z: Floats) -> Floats:
            self._products_left -= 1
            return z - scaled @ z

        system = linalg.LinearOperator(steps.shape, apply, dtype=float)
        # BiCGSTAB breaks down at once on a sparse right side, but not from a start with no zeros.
        size = np.abs(residual / scale).max()
        start = np.cos(np.arange(len(scale))) / math.sqrt(len(scale))
        turns = max(1, int(self._products_left) // 4)
        z, _ = linalg.bicgstab(
            system, residual / scale / size, start, rtol=tolerance, maxiter=turns
        )
        return z * size * scale
