"""The linear system behind stationary laws, hitting times and absorption, and who solves it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.sparse import issparse

from ulam.arrays import Flags, Floats
from ulam.errors import InputError
from ulam.markov import matrices, ordering
from ulam.markov.dense_elimination import DenseFactor
from ulam.markov.iteration import iterate
from ulam.markov.matrices import Matrix
from ulam.markov.sparse_elimination import SparseFactor
from ulam.markov.wide import Wides, narrow

# The proven relative error at which iteration is preferred to a slow elimination, and the one
# that is accepted where there is no choice.
_TIGHT, _LOOSE = 1e-9, 1e-6
# A flow this small may have lost terms to underflow.
_SMALLEST_FLOW = 1e-290


class Excursion:
    """A chain's stay among some states, which it is sure to leave.

    A dense matrix is eliminated in float64, unless that range proves too narrow. A sparse one is
    eliminated in wide numbers, unless iteration is much quicker or the only way.
    """

    def __init__(self, moves: Matrix, leaks: Floats) -> None:
        self._moves, self._leaks = moves, leaks

    @classmethod
    def within(cls, matrix: Matrix, inside: Flags) -> "Excursion":
        return cls(matrices.among(matrix, inside), (matrix @ (~inside).astype(float))[inside])

    def totals(self, rewards: Floats) -> Floats:
        """From each state, the expected sum of the rewards of the states visited.

        Each column of `rewards` is one problem.
        """
        if (found := self._in_floats(lambda factor: factor.totals(rewards))) is not None:
            return found
        return np.column_stack([narrow(self._solve(column, False)) for column in rewards.T])

    def visits(self, inflow: Floats) -> Wides:
        """The expected visits to each state, after entering by `inflow`."""
        found = self._in_floats(lambda factor: factor.visits(inflow))
        return self._solve(inflow, True) if found is None else found + 0j

    def _in_floats(self, solve: Callable[[DenseFactor], Floats]) -> Floats | None:
        if issparse(self._moves):
            return None
        with np.errstate(all="ignore"):
            factor = DenseFactor(self._moves, self._leaks)
            x = solve(factor)
            # One tiny absorption probability harms no other, but visits feed each other.
            spread = x.min() / max(x.max(), 1) if x.ndim == 1 else 1
            is_sound = np.isfinite(x).all() and spread / factor.most_visits > _SMALLEST_FLOW
        return x if is_sound else None

    @cached_property
    def _graph(self) -> Matrix:
        return matrices.without_diagonal(matrices.as_sparse(self._moves))

    @cached_property
    def plan(self) -> ordering.Plan:
        return ordering.Plan(self._graph)

    @cached_property
    def _factor(self) -> SparseFactor:
        return SparseFactor(self._graph, self._leaks, self.plan)

    def _solve(self, given: Floats, forwards: bool) -> Wides:
        if self.plan.work > ordering.QUICK_WORK and "_factor" not in vars(self):
            moves = matrices.transposed(self._graph) if forwards else self._graph
            x, bound = iterate(moves, self._graph.sum(axis=1) + self._leaks, given)
            can_eliminate = self.plan.work <= ordering.MAX_WORK
            if bound <= (_TIGHT if can_eliminate else _LOOSE):
                return x + 0j
            if not can_eliminate:
                raise InputError(
                    f"These {len(given):,} states are too richly linked to eliminate, and "
                    f"iteration could not prove its answer to {_LOOSE:g} in every entry. That "
                    "happens where parts of a chain barely communicate, or where probabilities "
                    "fall very steeply. Merge or drop states, or use simulate()."
                )
        return self._factor.visits(given) if forwards else self._factor.totals(given)
