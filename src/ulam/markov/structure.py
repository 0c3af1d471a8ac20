"""What follows from which moves are possible, whatever their probabilities."""

import math
from functools import cached_property

import numpy as np
from scipy.sparse import csgraph, issparse

from ulam.arrays import Flags, Floats, Integers
from ulam.markov import matrices
from ulam.markov.matrices import Matrix, rows_of


def distances(graph: Matrix, sources: Flags | Integers) -> Floats:
    """The fewest moves from any source to each state; inf where there is no way."""
    indices = np.flatnonzero(sources) if sources.dtype == bool else sources
    if not indices.size:
        return np.full(graph.shape[0], np.inf)
    return csgraph.dijkstra(graph, indices=indices, unweighted=True, min_only=True)


def leading_to(graph: Matrix, targets: Flags) -> Flags:
    """The states from which some target can be reached, the targets among them."""
    return np.isfinite(distances(matrices.transposed(graph), targets))


def _soon_covers(matrix: Floats) -> bool:
    """Whether a few moves lead from the first state to all, which spares building the graph."""
    reached = np.arange(len(matrix)) == 0
    for _ in range(4):
        reached |= reached @ matrix > 0
    return bool(reached.all())


class Structure:
    """A matrix by rows and its communicating classes, numbered in order of their first states."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.size = matrix, matrix.shape[0]

    @cached_property
    def graph(self) -> Matrix:
        """SciPy's graph routines take small entries of a dense matrix for zeros, so use this."""
        return matrices.as_sparse(self.matrix)

    @cached_property
    def class_of(self) -> Integers:
        if not issparse(self.matrix) and _soon_covers(self.matrix) and _soon_covers(self.matrix.T):
            return np.zeros(self.size, np.int64)
        _, labels = csgraph.connected_components(self.graph, connection="strong")
        _, firsts = np.unique(labels, return_index=True)
        return np.argsort(np.argsort(firsts))[labels]

    @cached_property
    def is_irreducible(self) -> bool:
        return not self.class_of.any()

    def members(self, classes: Flags) -> list[Integers]:
        """The states of each flagged class."""
        states = np.flatnonzero(classes[self.class_of])
        states = states[np.argsort(self.class_of[states], kind="stable")]
        return np.split(states, np.cumsum(np.bincount(self.class_of)[classes]))[:-1]

    @cached_property
    def _is_inner(self) -> Flags:
        """For each move in the graph, whether it stays in its class."""
        return self.class_of[rows_of(self.graph)] == self.class_of[self.graph.indices]

    @cached_property
    def inner(self) -> Matrix:
        """The graph without the moves between classes. It has the same eigenvalues."""
        if self.is_irreducible:
            return self.graph
        return matrices.with_entries(self.graph, self.graph.data * self._is_inner)

    @cached_property
    def closed(self) -> Flags:
        """For each class, whether it is never left."""
        closed = np.ones(self.class_of.max() + 1, bool)
        if not self.is_irreducible:
            closed[self.class_of[rows_of(self.graph)[~self._is_inner]]] = False
        return closed

    @cached_property
    def recurrent(self) -> Flags:
        return self.closed[self.class_of]

    @cached_property
    def periods(self) -> Integers:
        """Of each closed class: the greatest common divisor of the lengths of its cycles."""
        periods = np.zeros(len(self.closed), np.int64)
        periods[self.class_of[self.matrix.diagonal() > 0]] = 1
        if not periods[self.closed].all():
            _, firsts = np.unique(self.class_of, return_index=True)
            depth = distances(self.inner, firsts).astype(np.int64)
            rows, columns = rows_of(self.inner), self.inner.indices
            np.gcd.at(periods, self.class_of[rows], depth[rows] + 1 - depth[columns])
        return periods[self.closed]

    @cached_property
    def period(self) -> int:
        return math.lcm(*np.unique(self.periods).tolist())

    @property
    def has_limit(self) -> bool:
        """Whether every start tends to one and the same law."""
        return len(self.periods) == 1 and self.period == 1
