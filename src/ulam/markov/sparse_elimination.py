"""GTH elimination of a sparse matrix, a row at a time, in numbers that cannot underflow."""

from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.engine.jit import helper, kernel
from ulam.markov import matrices
from ulam.markov.matrices import Matrix
from ulam.markov.ordering import Plan, earlier, scratch
from ulam.markov.wide import Wides, over, plus, tidy, times

_WORK_PER_CALL = 10**8  # Between calls, Ctrl-C is heard.


class _Factors(NamedTuple):
    """For each state k, at the moment when it goes: its moves to and from the `later` states."""

    starts: Integers
    later: Any
    outward: Wides
    inward: Wides
    leaks: Wides
    pivots: Wides


class SparseFactor:
    """LU factors of D − moves, where D holds each state's moves and leak added up.

    The diagonal of `moves` is ignored.
    """

    def __init__(self, moves: Matrix, leaks: Floats, plan: Plan) -> None:
        size, self._order = len(leaks), plan.order
        starts = np.append(0, np.cumsum(plan.counts))
        outward, inward = np.empty((2, starts[-1]), complex)
        later, pivots = np.empty(starts[-1], np.uint32), np.empty(size, complex)
        self._factors = _Factors(starts, later, outward, inward, leaks[plan.order] + 0j, pivots)
        _list_later(plan.links, plan.parents, scratch(size), starts.copy(), later)

        moves = matrices.among(moves, plan.order)
        rows = *matrices.layout(moves), moves.data
        tree = plan.links, plan.parents, scratch(size)
        done, free, row = 0, starts.copy(), np.zeros(size, complex)
        while done < size:
            done = _eliminate(done, rows, tree, free, row, self._factors)

    def totals(self, rewards: Floats) -> Wides:
        """x with (D − moves)·x = rewards."""
        return self._solve(rewards, self._factors.inward, self._factors.outward)

    def visits(self, inflow: Floats) -> Wides:
        """x with x·(D − moves) = inflow."""
        return self._solve(inflow, self._factors.outward, self._factors.inward)

    def _solve(self, given: Floats, down: Wides, up: Wides) -> Wides:
        x, solution = given[self._order] + 0j, np.empty(len(given), complex)
        _substitute(self._factors, down, up, x)
        solution[self._order] = x
        return solution


@kernel
def _list_later(links: Any, parents: Integers, space: Integers, free: Integers, later: Any) -> None:
    for i in range(len(parents)):
        for k in space[1, earlier(i, links, parents, space) :]:
            later[free[k]] = i
            free[k] += 1


@helper
def _add_multiple(x: Wides, weight: complex, positions: Any, values: Wides) -> None:
    for at in range(len(positions)):
        x[positions[at]] = plus(x[positions[at]], times(weight, values[at]))


@kernel
def _eliminate(first: int, rows: Any, tree: Any, free: Integers, row: Wides, f: _Factors) -> int:
    """Reroute each row's moves through the states that have gone. Returns the next row to do."""
    (starts, columns, moves), (links, parents, space), work = rows, tree, 0
    for i in range(first, len(row)):
        if work > _WORK_PER_CALL:
            return i
        for at in range(starts[i], starts[i + 1]):
            row[columns[at]] = tidy(moves[at] + 0j)
        leak = tidy(f.leaks[i])
        for k in space[1, earlier(i, links, parents, space) :]:
            f.inward[free[k]] = tidy(row[k])
            weight = over(f.inward[free[k]], f.pivots[k])
            free[k] += 1
            row[k] = 0
            if weight.real != 0:
                a, b = f.starts[k], f.starts[k + 1]
                _add_multiple(row, weight, f.later[a:b], f.outward[a:b])
                leak = plus(leak, times(weight, f.leaks[k]))
                work += b - a
        f.leaks[i] = pivot = tidy(leak)
        for at in range(f.starts[i], f.starts[i + 1]):
            f.outward[at] = tidy(row[f.later[at]])
            pivot = plus(pivot, f.outward[at])
            row[f.later[at]] = 0
        f.pivots[i], row[i] = tidy(pivot), 0
    return len(row)


@kernel
def _substitute(f: _Factors, down: Wides, up: Wides, x: Wides) -> None:
    for k in range(len(x)):
        x[k] = tidy(x[k])
    for k in range(len(x)):
        a, b = f.starts[k], f.starts[k + 1]
        _add_multiple(x, over(x[k], f.pivots[k]), f.later[a:b], down[a:b])
    for k in range(len(x) - 1, -1, -1):
        total = x[k]
        for at in range(f.starts[k], f.starts[k + 1]):
            total = plus(total, times(up[at], x[f.later[at]]))
        x[k] = over(total, f.pivots[k])
