"""The half of `MarkovChain` in which nothing is random."""

import math
import numbers
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from ulam.arrays import Flags, Floats
from ulam.errors import InputError
from ulam.markov import balance, evolution, long_run, matrices, mixing, spectrum
from ulam.markov.limits import MAX_DENSE_COPY, require_room, whole
from ulam.markov.matrices import Matrix
from ulam.markov.states import States, some
from ulam.markov.structure import Structure

_DEFAULT_EIGENVALUES = 6


class ChainAlgebra:
    """Exact answers about a chain. Every array is in the order of `states`."""

    def __init__(self, matrix: Matrix, states: States) -> None:
        self._structure, self._states = Structure(matrix), states

    @property
    def matrix(self) -> Matrix:
        """The chance of a move from each row's state to each column's. Sparse if given so."""
        matrix = self._structure.matrix
        if issparse(matrix):
            return matrix.copy()
        view = matrix.view()
        view.flags.writeable = False
        return view

    @property
    def states(self) -> Sequence[Any]:
        """The states' names, or else their indices."""
        return self._states.labels

    def index(self, state: Hashable) -> int:
        """The position of a state in every array."""
        return self._states.index(state)

    @property
    def classes(self) -> list[list[Any]]:
        """The communicating classes: sets of states that all lead to each other."""
        return self._labelled(np.ones_like(self._structure.closed))

    @property
    def closed_classes(self) -> list[list[Any]]:
        """The classes that are never left. An absorbing state is one by itself."""
        return self._labelled(self._structure.closed)

    @property
    def transient_states(self) -> list[Any]:
        """The states that are sooner or later left for good."""
        return self._states.among(~self._structure.recurrent)

    def _labelled(self, classes: Flags) -> list[list[Any]]:
        labels = self.states
        return [[labels[at] for at in part.tolist()] for part in self._structure.members(classes)]

    @property
    def period(self) -> int:
        """1 if aperiodic. With several closed classes, the least common multiple of theirs."""
        return self._structure.period

    @property
    def is_irreducible(self) -> bool:
        """Whether every state leads to every other."""
        return self._structure.is_irreducible

    @property
    def is_ergodic(self) -> bool:
        """Whether the chain is irreducible and aperiodic."""
        return self.is_irreducible and self.period == 1

    @cached_property
    def is_reversible(self) -> bool:
        """Whether every stationary law obeys detailed balance, to a relative 10⁻⁹."""
        recurrent = matrices.among(self._structure.graph, self._structure.recurrent)
        return balance.balancing_weights(recurrent) is not None

    def imbalance(self) -> balance.Imbalance | None:
        """The pair of states that most breaks detailed balance; None if it holds."""
        if self.is_reversible:
            return None
        return balance.largest_imbalance(self._structure.graph, self._class_laws, self._states)

    @cached_property
    def _class_laws(self) -> Floats:
        return long_run.class_laws(self._structure)

    def stationary(self) -> Floats:
        """The law that a step leaves unchanged, with a small relative error in every entry.

        A chain that has several is refused: see `stationary_distributions`.
        """
        if (count := self._structure.closed.sum()) > 1:
            firsts = [repr(members[0]) for members in self.closed_classes]
            raise InputError(
                f"The chain has {count:,} stationary laws, on the closed classes of "
                f"{some(firsts)}, so the long run depends on the start. Use "
                "stationary_distributions(), or give a start."
            )
        return self._class_laws.copy()

    def stationary_distributions(self) -> Floats:
        """A row for each of `closed_classes`. Every stationary law is a mixture of these."""
        closed = np.flatnonzero(self._structure.closed)
        require_room("The laws", len(closed), len(self.states), "Use limit(start) for a mixture.")
        return self._class_laws * (self._structure.class_of == closed[:, None])

    def limit(self, start: Any) -> Floats:
        """The long-run share of time in each state: the limit of `evolve`, if that has one."""
        return long_run.limit(self._structure, self._class_laws, self._states.law(start))

    def evolve(self, start: Any, steps: ArrayLike) -> Floats:
        """Solve the master equation.

        Parameters
        ----------
        start
            A state, a probability for each state, or a mapping of states to probabilities.
        steps
            A number of steps, which may be huge, or a sequence of them.

        Returns
        -------
        The law after `steps`, of shape (states,), or a row for each entry of a sequence.
        """
        law = self._states.law(start)
        if isinstance(steps, range):  # It takes no memory until it is made an array.
            evolution.require_room_for_laws(len(steps[: 2**62]), len(law))
        try:
            counts = np.asarray(steps)
        except ValueError:
            raise InputError("steps must be a whole number, or a flat list of them.") from None
        if counts.dtype.kind != "i" or (counts < 0).any():
            checked = [whole("steps", count) for count in counts.ravel().tolist()]
            counts = np.array(checked, np.int64).reshape(counts.shape)
        evolution.require_room_for_laws(counts.size, len(law))
        laws = evolution.evolve(self._structure, law, counts.ravel())
        return laws.reshape(*counts.shape, len(law))

    def power(self, n: int) -> Matrix:
        """The matrix of `n` steps, by rows. It is sparse if the chain is."""
        return evolution.power(self._structure.matrix, whole("n", n))

    def eigenvalues(self, k: int | None = None) -> spectrum.Numbers:
        """The `k` of largest modulus, in falling order; complex only if some are.

        By default, all of them; or six, for a sparse chain of over 2000 states.
        """
        size = len(self.states)
        if k is None:
            is_large = issparse(self._structure.matrix) and size > MAX_DENSE_COPY
            k = _DEFAULT_EIGENVALUES if is_large else size
        if (k := whole("k", k, 1)) > size:
            raise InputError(f"A chain of {size} states has {size} eigenvalues, not k = {k}.")
        return spectrum.eigenvalues_of(spectrum.leading_shifts(self._structure, k))

    def modes(self, start: Any) -> spectrum.Modes:
        """The law that follows `start`, expanded in eigenvectors. A defective matrix is refused."""
        return spectrum.modes(self._structure, self._states.law(start))

    def relaxation_time(self) -> float:
        """1/(1 − |λ₂|), in steps. It is infinite unless every start has the same limit."""
        if not self._structure.has_limit:
            return math.inf
        shifts = spectrum.leading_shifts(self._structure, 2)
        if spectrum.is_unresolved(self._structure, shifts):
            return spectrum.longest_time(self._structure, self._class_laws)
        gap = float(spectrum.gaps(shifts)[1]) if len(shifts) > 1 else 1.0
        return 1 / gap if gap > 0 else math.inf

    def mixing_time(self, distance: float = 0.25, *, start: Any = None) -> float:
        """The fewest steps that bring the law within `distance` of the stationary one.

        The distance is the total variation, from `start` or by default from the worst state.
        The time is infinite for a periodic chain, or one with several stationary laws.
        """
        if not (isinstance(distance, numbers.Real) and 1e-9 <= distance < 1):
            raise InputError(f"distance must lie between 1e-9 and 1, not {distance!r}.")
        law = None if start is None else self._states.law(start)
        if not self._structure.has_limit:
            return math.inf
        return mixing.mixing_time(self._structure, self._class_laws, distance, law)

    def hitting_times(self, targets: Any) -> Floats:
        """From each state, the mean number of steps to reach a state, or any of a list.

        It is 0 on a target, and inf wherever there is a chance of never arriving. The mean time
        to return to a state is 1 over its stationary probability.
        """
        return long_run.hitting_times(self._structure, self._states.chosen(targets))

    def absorption_times(self) -> Floats:
        """From each state, the mean number of steps to enter a closed class."""
        return long_run.hitting_times(self._structure, self._structure.recurrent)

    def absorption_probabilities(self) -> Floats:
        """From each state (rows), the chance of ending in each of `closed_classes` (columns)."""
        return long_run.absorption_probabilities(self._structure)

    def expected_visits(self, start: Any) -> Floats:
        """The mean number of times in each state, counting the start; inf where it never ends.

        On the transient states, this is a row of the fundamental matrix.
        """
        return long_run.expected_visits(self._structure, self._states.law(start))
