"""The order in which to eliminate the states of a sparse chain, and what that will cost."""

import math

import numpy as np
from scipy.sparse import csgraph, linalg

from ulam.arrays import Flags, Integers
from ulam.engine.jit import helper, kernel
from ulam.markov import matrices
from ulam.markov.matrices import Matrix

MAX_FILL = 5 * 10**7
"""Entries in a triangular factor. The two factors take 36 bytes for each."""
QUICK_WORK = 2e9
MAX_WORK = 5e10
"""Multiplications, of which a second has about a billion."""

# A graph that is wide in every direction fills in under any order, and is slow to order too.
_WIDEST_ORDERED = 2500


class Plan:
    """The shape of the factors.

    Attributes
    ----------
    order
        The states, in the order of elimination.
    links
        The row starts and columns of the graph in that order, with every move made two-way.
    parents
        The elimination tree.
    counts
        The entries in each row of the upper factor.
    work
        The multiplications needed; inf if the factors would not fit.
    """

    def __init__(self, moves: Matrix) -> None:
        size = moves.shape[0]
        graph = matrices.plus_diagonal(moves + moves.T, np.ones(size)).tocsr()
        self.order = _order(graph)
        self.links = matrices.layout(matrices.among(graph, self.order))
        self.parents, self.counts = np.full(size, -1), np.zeros(size, np.int64)
        fits = _count(self.links, self.parents, scratch(size), self.counts, MAX_FILL)
        self.work = float(np.square(self.counts, dtype=float).sum()) if fits else math.inf


def _order(graph: Matrix) -> Integers:
    """A narrow band if there is one, else minimum degree. Hubs, which link all, come last."""
    is_hub: Flags = np.diff(graph.indptr) > 10 * math.sqrt(graph.shape[0])
    if is_hub.all():
        return np.flatnonzero(is_hub)
    graph = matrices.among(graph, ~is_hub)
    size = graph.shape[0]
    order = csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True)
    firsts = np.minimum.reduceat(np.argsort(order)[graph.indices], graph.indptr[:-1])
    widths = np.cumsum(np.bincount(firsts, minlength=size) - 1.0)
    is_cheap = np.square(widths).sum() < 100 * graph.nnz + 1e6
    is_treelike = graph.nnz < 3.05 * size
    if not is_cheap and (widths.mean() < _WIDEST_ORDERED or is_treelike):
        order = _minimum_degree(graph)
    return np.concatenate([np.flatnonzero(~is_hub)[order], np.flatnonzero(is_hub)])


def _minimum_degree(graph: Matrix) -> Integers:
    """SciPy offers SuperLU's ordering only with a factorisation, so ask for an empty one."""
    pattern = matrices.with_entries(graph, np.full(graph.nnz, 1e-9))
    dominant = matrices.plus_diagonal(pattern, np.ones(graph.shape[0])).tocsc()
    dominant.indices, dominant.indptr = (
        index.astype(np.intc) for index in (dominant.indices, dominant.indptr)
    )
    factor = linalg.spilu(
        dominant,
        drop_tol=0.5,
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        options={"SymmetricMode": True},
    )
    return np.argsort(factor.perm_c)


def scratch(size: int) -> Integers:
    """Working space for one pass of `earlier` over the rows."""
    return np.full((2, size), -1)


@helper
def earlier(i: int, links: tuple[Integers, Integers], parents: Integers, space: Integers) -> int:
    """Put the columns of row i of the lower factor in `space[1, returned:]`, in a workable order.

    They are the paths up the elimination tree from i's neighbours (Liu 1986). The first pass
    over the rows builds that tree.
    """
    (starts, columns), seen, stack = links, space[0], space[1]
    seen[i], top = i, len(stack)
    for at in range(starts[i], starts[i + 1]):
        k, length = columns[at], 0
        while k < i and seen[k] != i:
            if parents[k] < 0:
                parents[k] = i
            seen[k], stack[length] = i, k
            k, length = parents[k], length + 1
        while length:
            top, length = top - 1, length - 1
            stack[top] = stack[length]
    return top


@kernel
def _count(
    links: tuple[Integers, Integers],
    parents: Integers,
    space: Integers,
    counts: Integers,
    room: int,
) -> bool:
    for i in range(len(counts)):
        for k in space[1, earlier(i, links, parents, space) :]:
            counts[k] += 1
            room -= 1
        if room < 0:
            return False
    return True
