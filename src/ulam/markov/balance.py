"""Detailed balance: solving it where it holds, and finding where it fails."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.engine.jit import kernel
from ulam.markov import matrices
from ulam.markov.matrices import Matrix, rows_of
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
