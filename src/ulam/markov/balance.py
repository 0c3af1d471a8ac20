"""Detailed balance: testing it, solving it, and the Metropolis-Hastings rule that imposes it."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse

from ulam.arrays import Floats, Integers
from ulam.engine.jit import kernel
from ulam.errors import InputError
from ulam.markov import matrices
from ulam.markov.matrices import Matrix, entries, rows_of
from ulam.markov.states import States
from ulam.markov.wide import Wides, over, tidy, times

REVERSIBLE = 1e-9
"""The relative difference between opposite flows that still counts as balance."""


class Imbalance(NamedTuple):
    """Two states, and the stationary flows π(i)·P(i → j) between them, the larger first."""

    source: Hashable
    target: Hashable
    forward: float
    backward: float


def balancing_weights(graph: Matrix, tolerance: float = REVERSIBLE) -> Wides | None:
    """Weights under which each flow equals its reverse, if there are any (Kolmogorov's test)."""
    back = matrices.transposed(graph)
    if not np.array_equal(graph.indices, back.indices):
        return None
    weights, queue = np.zeros(graph.shape[0], complex), np.empty(graph.shape[0], np.int64)
    found = _balance(*matrices.layout(graph), graph.data, back.data, tolerance, queue, weights)
    return weights if found else None


@kernel
def _balance(
    starts: Integers,
    columns: Integers,
    forth: Floats,
    back: Floats,
    tolerance: float,
    queue: Integers,
    weights: Wides,
) -> bool:
    """Breadth first: the first move into a state sets its weight, and the rest must agree."""
    head = tail = 0
    for root in range(len(weights)):
        if weights[root].real == 0:
            weights[root], queue[tail] = 1, root
            tail += 1
        while head < tail:
            i = queue[head]
            head += 1
            for at in range(starts[i], starts[i + 1]):
                j = columns[at]
                weight = over(times(weights[i], tidy(forth[at] + 0j)), tidy(back[at] + 0j))
                if weights[j].real == 0:
                    weights[j], queue[tail] = weight, j
                    tail += 1
                elif abs(over(weight, weights[j]) - 1) > tolerance:
                    return False
    return True


def largest_imbalance(graph: Matrix, law: Floats, states: States) -> Imbalance:
    flows = matrices.with_entries(graph, graph.data * law[rows_of(graph)])
    # Without the margin, rounding in a large flow would outweigh a small one that is one-way.
    excess = flows - (1 + REVERSIBLE / 2) * flows.T
    i, j = divmod(int(excess.argmax()), len(law))
    return Imbalance(states.labels[i], states.labels[j], float(flows[i, j]), float(flows[j, i]))


def metropolis_matrix(weights: Floats, proposal: Matrix, log: bool) -> Matrix:
    """P(i → j) = min(q(i → j), q(j → i)·w(j)/w(i)); what is rejected stays at i."""
    if issparse(proposal):
        rows, columns = rows_of(proposal), proposal.indices
        here, there, reverse = weights[rows], weights[columns], proposal[columns, rows]
    else:
        here, there, reverse = weights[:, None], weights, proposal.T
    with np.errstate(all="ignore"):
        limit = reverse * (np.exp(there - here) if log else there / here)
    # 0·∞ comes from a move that cannot be undone, and 0/0 from two states of no weight.
    limit[reverse == 0] = 0
    np.copyto(limit, math.inf, where=here == (-math.inf if log else 0))
    accepted = matrices.with_entries(proposal, np.minimum(entries(proposal), limit.ravel()))
    return matrices.plus_diagonal(accepted, (proposal - accepted).sum(axis=1))


def check_weights(weights: Floats, labels: Sequence[Hashable], log: bool) -> None:
    least = -math.inf if log else 0
    if (bad := ~((weights >= least) & (weights < math.inf))).any():
        at = int(bad.argmax())
        remedy = "" if log else " It must be finite, from 0 up. For logarithms, pass log=True."
        raise InputError(f"The weight of state {labels[at]!r} is {weights[at]:g}.{remedy}")
    if not (weights > least).any():
        raise InputError("Every weight is zero. Give some state a positive one.")
