"""The Metropolis-Hastings rule, which imposes detailed balance on a proposal."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse

from ulam.arrays import Floats
from ulam.errors import InputError
from ulam.markov import matrices
from ulam.markov.matrices import Matrix, entries, rows_of
from ulam.markov.states import States, in_order, is_keyed
from ulam.tables import as_column

_MOST_PROPOSED_TO_ALL = 5000


def named_weights(weights: Any, states: Any) -> tuple[Floats, Any]:
    """The weights in order, and the states' names if any are known."""
    if is_keyed(weights):
        weights = dict(weights.items())
        states = in_order(weights if states is None else states)
        if set(states) != set(weights):
            raise InputError("The weights and states= name different states. Give just one.")
        weights = [weights[state] for state in states]
    weights = as_column("weights", weights).values
    if weights.ndim != 1 or not weights.size:
        raise InputError(f"weights has shape {weights.shape}. Give one number for each state.")
    return weights, states


def even_proposal(size: int) -> Floats:
    if size > _MOST_PROPOSED_TO_ALL:
        raise InputError(f"Over {_MOST_PROPOSED_TO_ALL} states need a sparse proposal.")
    return np.full((size, size), 1 / size)


def hastings(
    weights: Floats, states: Any, proposal: Matrix, proposed: States, log: bool
) -> tuple[Matrix, Sequence[Hashable] | None]:
    """The matrix, and its states' names. Where both sides have names, they are matched."""
    if len(proposed) != len(weights):
        raise InputError(
            f"There are {len(weights)} weights, but the proposal has {len(proposed)} states. "
            "Give one weight for each."
        )
    labels = proposed.labels if states is None else States(len(weights), states).labels
    if states is not None and not isinstance(proposed.labels, range):
        proposal = matrices.among(proposal, np.array(list(map(proposed.index, labels))))
    _check(weights, labels, log)
    return _accept(weights, proposal, log), None if isinstance(labels, range) else labels


def _accept(weights: Floats, proposal: Matrix, log: bool) -> Matrix:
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


def _check(weights: Floats, labels: Sequence[Hashable], log: bool) -> None:
    least = -math.inf if log else 0
    if (bad := ~((weights >= least) & (weights < math.inf))).any():
        at = int(bad.argmax())
        remedy = "" if log else " It must be finite, from 0 up. For logarithms, pass log=True."
        raise InputError(f"The weight of state {labels[at]!r} is {weights[at]:g}.{remedy}")
    if not (weights > least).any():
        raise InputError("Every weight is zero. Give some state a positive one.")
