"""Where a chain ends up, and how long it takes to get somewhere."""

import numpy as np
from scipy.sparse import csr_array, issparse

from ulam.arrays import Flags, Floats
from ulam.markov import matrices, wide
from ulam.markov.balance import balancing_weights
from ulam.markov.limits import require_room
from ulam.markov.matrices import Matrix
from ulam.markov.structure import Structure, distances, leading_to
from ulam.markov.systems import Excursion

# Flows that balance this closely differ by rounding alone.
_BALANCED = 1e-12
_SWEEPS = 10


def class_laws(structure: Structure) -> Floats:
    """Each closed class's stationary law, on its own states of one vector."""
    if structure.is_irreducible:
        return _stationary(structure.matrix)
    laws = structure.recurrent.astype(float)
    for states in structure.members(structure.closed & (np.bincount(structure.class_of) > 1)):
        laws[states] = _stationary(matrices.among(structure.matrix, states))
    return laws


def _stationary(matrix: Matrix) -> Floats:
    """Of an irreducible chain: the visits to each state between two visits to a root."""
    size = matrix.shape[0]
    if size == 1:
        return np.ones(1)
    if not issparse(matrix):
        excursion, root, inflow = Excursion(matrix[1:, 1:], matrix[1:, 0]), 0, matrix[0, 1:]
    elif (weights := balancing_weights(matrix, _BALANCED)) is not None:
        return wide.shares(weights)
    else:
        # Iteration's error grows with the time between visits, so the root should be popular.
        law = np.ones(size)
        for _ in range(_SWEEPS):
            law += law @ matrix
        root = int(law.argmax())
        others = np.arange(size) != root
        excursion, inflow = Excursion.within(matrix, others), (~others @ matrix)[others]
    return wide.shares(np.insert(excursion.visits(inflow), root, 1))


def hitting_times(structure: Structure, targets: Flags) -> Floats:
    """Infinite from any state with a chance of never arriving."""
    unsure = np.zeros(structure.size, bool)
    if not structure.is_irreducible:
        graph = structure.graph
        stopped = matrices.with_entries(graph, graph.data * ~targets[matrices.rows_of(graph)])
        unsure = leading_to(stopped, ~leading_to(stopped, targets))
    times, inside = np.where(unsure, np.inf, 0.0), ~(unsure | targets)
    if inside.any():
        excursion = Excursion.within(structure.matrix, inside)
        times[inside] = excursion.totals(np.ones((inside.sum(), 1)))[:, 0]
    return times


def absorption_probabilities(structure: Structure) -> Floats:
    recurrent, count = np.flatnonzero(structure.recurrent), len(structure.periods)
    require_room(
        "The absorption probabilities", structure.size, count, "Merge some closed classes."
    )
    if count == 1:
        return np.ones((structure.size, 1))
    ranks = (np.cumsum(structure.closed) - 1)[structure.class_of[recurrent]]
    ends = csr_array((np.ones(len(ranks)), (recurrent, ranks)), (structure.size, count))
    chances, transient = ends.toarray(), ~structure.recurrent
    if transient.any():
        arrivals = matrices.as_dense(structure.matrix[transient] @ ends)
        chances[transient] = Excursion.within(structure.matrix, transient).totals(arrivals)
    return np.minimum(chances, 1.0, out=chances)


def _transient_visits(structure: Structure, start: Floats) -> Floats:
    """Expected visits to each transient state, and 0 for the others."""
    visits, transient = np.zeros(structure.size), ~structure.recurrent
    if start[transient].any():
        excursion = Excursion.within(structure.matrix, transient)
        visits[transient] = wide.narrow(excursion.visits(start[transient]))
    return visits


def expected_visits(structure: Structure, start: Floats) -> Floats:
    is_endless = structure.recurrent & np.isfinite(distances(structure.graph, start > 0))
    return np.where(is_endless, np.inf, _transient_visits(structure, start))


def limit(structure: Structure, laws: Floats, start: Floats) -> Floats:
    """The long-run average of the laws that follow `start`, given the `class_laws`."""
    if len(structure.periods) == 1:
        return laws.copy()
    arrivals = start + _transient_visits(structure, start) @ structure.matrix
    return laws * np.bincount(structure.class_of, arrivals)[structure.class_of]
