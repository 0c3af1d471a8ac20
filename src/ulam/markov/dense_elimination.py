"""GTH elimination (Grassmann, Taksar & Heyman 1985) of a dense matrix, in blocks.

A pivot is the sum of the ways out of its state, never 1 minus the chance to stay. Nothing is
subtracted, so every entry of an answer has a small relative error. Matrix products do the work.
"""

import numpy as np

from ulam.arrays import Floats
from ulam.engine.jit import kernel

_BLOCK = 128


class DenseFactor:
    """Block LU factors of D − moves, where D holds each state's moves and leak added up.

    The diagonal of `moves` is ignored. A diagonal block is stored as its inverse.
    """

    def __init__(self, moves: Floats, leaks: Floats) -> None:
        size = len(leaks)
        self._spans = [(a, min(a + _BLOCK, size)) for a in range(0, size, _BLOCK)]
        self._table = table = np.column_stack([moves, leaks])
        self.most_visits = 0.0
        """The largest entry of an inverted block: the reciprocal of the smallest pivot."""
        for a, b in self._spans:
            if a:
                table[a:b, a:] += table[a:b, :a] @ table[:a, a:]
                table[b:, a:b] += table[b:, :a] @ table[:a, a:b]
            inverse = table[a:b, a:b].copy()
            _invert(inverse, table[a:b, b:].sum(axis=1))
            table[a:b, a:b] = inverse
            table[b:, a:b] = table[b:, a:b] @ inverse
            self.most_visits = np.maximum(self.most_visits, inverse.max())

    def totals(self, rewards: Floats) -> Floats:
        """x with (D − moves)·x = rewards."""
        table, x = self._table[:, :-1], rewards.copy()
        for a, b in self._spans:
            x[a:b] += table[a:b, :a] @ x[:a]
        for a, b in reversed(self._spans):
            x[a:b] = table[a:b, a:b] @ (x[a:b] + table[a:b, b:] @ x[b:])
        return x

    def visits(self, inflow: Floats) -> Floats:
        """x with x·(D − moves) = inflow."""
        table, x = self._table, inflow.copy()
        for a, b in self._spans:
            x[a:b] = (x[a:b] + x[:a] @ table[:a, a:b]) @ table[a:b, a:b]
        for a, b in reversed(self._spans):
            x[a:b] += x[b:] @ table[b:, a:b]
        return x


def stationary_laws(stack: Floats) -> Floats:
    """Of many small matrices with no tiny entries. No BLAS is used, so the bits never vary."""
    laws = np.zeros(stack.shape[:2])
    _solve_each(stack.copy(), laws)
    return laws / laws.sum(axis=1, keepdims=True)


@kernel
def _invert(block: Floats, leaks: Floats) -> None:
    """Gauss-Jordan in place, which leaves the expected visits to each state from each."""
    size = len(block)
    for k in range(size):
        source, pivot = block[k], leaks[k]
        for j in range(k + 1, size):
            pivot += source[j]
        source[k] = 1.0
        for j in range(size):
            source[j] /= pivot
        leaks[k] /= pivot
        for i in range(size):
            row, weight = block[i], block[i, k]
            if i != k and weight != 0:
                row[k] = 0.0
                for j in range(size):
                    row[j] += weight * source[j]
                leaks[i] += weight * leaks[k]


@kernel
def _solve_each(stack: Floats, laws: Floats) -> None:
    """Eliminate the states from the last down, then weigh each by the flow from those before it."""
    for m in range(len(laws)):
        moves, law = stack[m], laws[m]
        for k in range(len(law) - 1, 0, -1):
            source = moves[k, :k]
            pivot = source.sum()
            for i in range(k):
                row = moves[i]
                row[k] = weight = row[k] / pivot
                for j in range(k):
                    row[j] += weight * source[j]
        law[0] = 1.0
        for i in range(len(law)):
            for k in range(i + 1, len(law)):
                law[k] += law[i] * moves[i, k]
