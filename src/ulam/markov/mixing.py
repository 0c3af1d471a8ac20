"""How many steps a chain takes to come within a total variation distance of its limit."""

import math

import numpy as np

from ulam.arrays import Floats
from ulam.errors import InputError
from ulam.markov import matrices
from ulam.markov.evolution import evolve
from ulam.markov.limits import MAX_DENSE_COPY, require_room
from ulam.markov.structure import Structure

_MOST_DOUBLINGS, _MOST_SPARSE_DOUBLINGS = 1023, 62


def mixing_time(
    structure: Structure, limit: Floats, distance: float, start: Floats | None
) -> float:
    """From `start`, or from the worst state. The distance never grows, so it can be bisected."""

    def is_far(laws: Floats) -> bool:
        return bool(np.abs(laws - limit).sum(axis=-1).max() > 2 * distance * (1 + 1e-12))

    def ahead(laws: Floats, doublings: int) -> Floats:
        if is_large:
            return evolve(structure, laws, np.array([2**doublings]))[0]
        if doublings == len(squares):
            require_room("The powers", doublings, size**2, "Use relaxation_time() for a scale.")
            squares.append(matrices.normalised(squares[-1] @ squares[-1]))
        return laws @ squares[doublings]

    size = structure.size
    is_large = size > MAX_DENSE_COPY
    if is_large and start is None:
        raise InputError(
            f"The worst start is found for up to {MAX_DENSE_COPY} states, and this chain has "
            f"{size:,}. Pass start=, or use relaxation_time()."
        )
    squares = [] if is_large else [matrices.as_dense(structure.matrix)]
    laws = np.eye(size) if start is None else start
    if not is_far(laws):
        return 0
    steps = doublings = 0
    while is_far(later := ahead(laws, doublings)):
        laws, steps, doublings = later, steps + 2**doublings, doublings + 1
        if doublings == _MOST_DOUBLINGS:  # beyond any float
            return math.inf
        if is_large and doublings == _MOST_SPARSE_DOUBLINGS:
            raise InputError("The mixing time is over 4e18 steps. Use relaxation_time().")
    for smaller in reversed(range(doublings)):
        if is_far(later := ahead(laws, smaller)):
            laws, steps = later, steps + 2**smaller
    return steps + 1
