"""A test of the Markov property: that the present state alone decides the next."""

import numpy as np
from scipy.special import chdtrc

from ulam.arrays import Floats, Integers
from ulam.markov.sequences import Observed
from ulam.results.result import Problem

_ALARM = 1e-3
_LEAST_EXPECTED = 5
_COMMONEST = 8


def memory_problems(observed: Observed) -> list[Problem]:
    """Given the present state, the last and the next must be independent (Anderson & Goodman).

    Pearson's χ² needs well-filled cells, so each state's rarer ways in and out are pooled.
    """
    counts = observed.counts
    size, width = len(counts), _COMMONEST + 1

    def cells(ways: Floats) -> Integers:
        """For each state and neighbour, its row of the state's table. The last is the pool."""
        ranks = np.argsort(np.argsort(-ways, axis=1, kind="stable"), axis=1, kind="stable")
        totals = ways.sum(axis=1, keepdims=True)
        least = np.sqrt(_LEAST_EXPECTED * totals)
        is_common = (ways >= least) & (ranks < _COMMONEST)
        is_pool_common = (ways * ~is_common).sum(axis=1, keepdims=True) >= least
        return np.where(is_common, ranks, _COMMONEST * is_pool_common)

    # The step into a state picks its table and row, and the step out the column. Gaps land beyond.
    beyond = size * width**2
    into, out_of = np.full((2, size + 1, size + 1), beyond)
    into[1:, 1:] = (np.arange(size) * width + cells(counts.T).T) * width
    out_of[1:, 1:] = cells(counts)
    places = into.take(observed.steps[:-1]) + out_of.take(observed.steps[1:])
    tables = np.bincount(places, minlength=beyond)[:beyond].reshape(size, width, width)
    ins, outs = tables.sum(axis=2, keepdims=True), tables.sum(axis=1, keepdims=True)
    expected = ins * (outs / np.maximum(ins.sum(axis=1, keepdims=True), 1))
    chi2 = (np.square(tables - expected)[expected > 0] / expected[expected > 0]).sum()
    free_ins, free_outs = (((side > 0).sum(axis=(1, 2)) - 1).clip(0) for side in (ins, outs))
    dof = int(free_ins @ free_outs)
    if not dof or chdtrc(dof, chi2) >= _ALARM:
        return []
    cause = (
        f"The next state depends on more than the present one (χ² = {chi2:.1f} on {dof} degrees "
        "of freedom), so this is not one Markov chain and the errors may be too small."
    )
    remedy = "Take pairs of successive states as the states, or split the data where they change."
    return [Problem("longer-memory", cause, remedy)]
