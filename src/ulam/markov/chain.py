"""`MarkovChain`: building one, simulating it and showing it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.engine.scheduler import Scheduler
from ulam.engine.seeds import Rng, choose_seed
from ulam.errors import InputError, require_choice
from ulam.markov import matrices, metropolis, sequences, simulation
from ulam.markov.algebra import ChainAlgebra
from ulam.markov.limits import require_room, whole
from ulam.markov.memory import memory_problems
from ulam.markov.sources import labelled_matrix
from ulam.markov.states import some
from ulam.markov.summary import Summary, summarise
from ulam.markov.validation import non_negative, stochastic
from ulam.results.level import DEFAULT_LEVEL, check_level
from ulam.results.page import Page
from ulam.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ulam.markov.estimated import EstimatedChain

_MOST_STATES_TABULATED = 20


class MarkovChain(ChainAlgebra):
    """A Markov chain on finitely many states, in discrete time.

    Parameters
    ----------
    matrix
        The transition probabilities: an array, a SciPy sparse matrix, a file or other table, or
        a mapping such as ``{"sunny": {"sunny": 0.6, "rainy": 0.4}, ...}``.
    states
        The states' names. By default, the table's own, or else 0, 1, ...
    orientation
        Whether ``"rows"`` or ``"columns"`` hold the moves from a state. ``"auto"`` takes
        whichever sum to 1, and refuses to guess if both do and it matters.
    normalize
        By default, sums are mended if rounding explains them. True divides any weights by their
        sums, and False mends nothing.

    Attributes
    ----------
    notes
        What is worth knowing about how the matrix was read.

    Examples
    --------
    >>> chain = MarkovChain([[0.6, 0.4], [0.5, 0.5]], states=["sunny", "rainy"])
    >>> chain.evolve("sunny", 2)
    array([0.56, 0.44])
    >>> 9 * chain.stationary()
    array([5., 4.])
    """

    notes: list[str]

    def __init__(
        self,
        matrix: Any,
        states: Iterable[Hashable] | None = None,
        *,
        orientation: str = "auto",
        normalize: bool | None = None,
    ) -> None:
        numbers, names, read_notes = labelled_matrix(matrix, states)
        numbers, notes = stochastic(numbers, names, orientation, normalize)
        super().__init__(numbers, names)
        self.notes = read_notes + notes

    def __repr__(self) -> str:
        return f"<MarkovChain on {some(self.states)}>" + "".join(f"\nNote: {n}" for n in self.notes)

    def _repr_html_(self) -> str | None:
        """The matrix, if it is small enough to read."""
        from ulam.results.html import as_view

        if len(self.states) > _MOST_STATES_TABULATED:
            return None
        names, matrix = list(map(str, self.states)), matrices.as_dense(self.matrix)
        rows = [[n, *(f"{p:.4g}" for p in row)] for n, row in zip(names, matrix, strict=True)]
        heading = "A Markov chain: the chance of a move from each row's state to each column's."
        return as_view(Page([heading], [[["", *names], *rows]], [], [], self.notes))

    @staticmethod
    def estimate(
        sequence: Any = None,
        *,
        column: str | None = None,
        by: str | None = None,
        counts: Any = None,
        orientation: str = "rows",
        states: Iterable[Hashable] | None = None,
        n_draws: int | None = None,
        level: float = DEFAULT_LEVEL,
        rng: Rng = None,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> EstimatedChain:
        """Estimate a chain of up to 500 states from observations, with error bars.

        Parameters
        ----------
        sequence
            A list of states, a list of such lists, or a table. A missing entry is a break.
        column, by
            For a table: the column of states, and one that tells several sequences apart.
        counts, orientation
            In place of a sequence, a matrix of counts of transitions, and whether its
            ``"rows"`` or ``"columns"`` are the states left.
        states
            All the states, in order. By default, those seen, sorted.
        n_draws
            Dirichlet draws of the matrix: 9999 by default, falling to 999 with many states.
        level, rng, workers, progress
            As in every tool.
        """
        from ulam.markov.estimated import EstimatedChain

        if (sequence is None) == (counts is None):
            raise InputError("Give either a sequence of states or counts=, and not both.")
        if by is not None and column is None:
            raise InputError("by= splits a table into sequences, so column= must name the states.")
        require_choice("orientation", orientation, ("rows", "columns"))
        options: dict[str, Any] = {"level": check_level(level), "seed": choose_seed(rng)}
        options |= {"n_draws": n_draws, "scheduler": Scheduler(workers, progress)}
        if counts is not None:
            counts, names, notes = labelled_matrix(counts, states)
            counts, problems = sequences.checked_counts(non_negative(counts, names), names), []
            counts = counts if orientation == "rows" else matrices.transposed(counts)
        else:
            if column is None:
                observed = sequences.from_lists(sequence, states)
            else:
                observed = sequences.from_table(sequence, column, by, states)
            counts, names, notes = observed.counts, observed.states, observed.notes
            problems = memory_problems(observed) if counts.any() else []
        return EstimatedChain(counts, names, notes=notes, problems=problems, **options).warned()

    @staticmethod
    def metropolis(
        weights: Any,
        proposal: Any = None,
        *,
        states: Iterable[Hashable] | None = None,
        log: bool = False,
    ) -> MarkovChain:
        """The exact Metropolis-Hastings chain, which is in detailed balance with `weights`.

        Parameters
        ----------
        weights
            One for each state, in any unit, or a mapping of states to weights.
        proposal
            A `MarkovChain`, or a dense or sparse matrix whose rows hold the chances of
            proposing each state. By default all states, the present one too, are equally likely.
        states
            The states' names. By default, those of the weights or of the proposal.
        log
            Whether the weights are logarithms, such as −E/kT.
        """
        weights, states = metropolis.named_weights(weights, states)
        if not isinstance(proposal, MarkovChain):
            moves = metropolis.even_proposal(len(weights)) if proposal is None else proposal
            try:
                proposal = MarkovChain(moves, orientation="rows")
            except InputError as error:
                hint = " Options go in MarkovChain(proposal, ...)." * ("=" in str(error))
                raise InputError(f"In the proposal: {error}{hint}") from None
        moves, names = proposal._structure.matrix, proposal._states
        chain = MarkovChain(
            *metropolis.hastings(weights, states, moves, names, log), orientation="rows"
        )
        chain.notes += proposal.notes
        if chain._structure.closed.sum() > 1:
            chain.notes.append("The accepted moves do not link all states, so the start matters.")
        # In exact arithmetic, only a state of no weight can be left for good.
        if (weights > (-np.inf if log else 0))[~chain._structure.recurrent].any():
            chain.notes.append(
                "Some moves are too unlikely for float64 and count as impossible, so the "
                "stationary law may differ from the weights."
            )
        return chain

    def simulate(
        self,
        steps: int,
        *,
        start: Any = None,
        paths: int = 1,
        rng: Rng = None,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> Integers:
        """Random paths as indices into `states`, of shape (paths, steps).

        The first column is drawn from `start`: a state or a law, by default the stationary law.
        With one seed, more steps or more paths leave the earlier ones as they were.
        """
        steps, paths = whole("steps", steps, 1), whole("paths", paths, 1)
        require_room("The paths", paths, steps, "Simulate in parts, or use ensemble().")
        walkers = simulation.Walkers(self._aliases, self._start(start), choose_seed(rng))
        return walkers.paths(paths, steps, Scheduler(workers, progress))

    def ensemble(
        self,
        size: int,
        steps: int,
        *,
        start: Any = None,
        rng: Rng = None,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> Floats:
        """The fraction of `size` independent walkers in each state, of shape (steps + 1, states).

        An entry scatters about its probability p by √(p(1 − p)/size). `start` is as in `simulate`.
        """
        size, rows = whole("size", size, 1), whole("steps", steps) + 1
        remedy = "Take fewer steps, or use evolve()."
        require_room("The fractions", rows, len(self.states), remedy, copies=2)
        law, seed, scheduler = self._start(start), choose_seed(rng), Scheduler(workers, progress)
        graph = self._structure.graph
        if simulation.is_crowd(graph, size):
            return simulation.crowd_occupation(graph, law, size, rows, seed, scheduler) / size
        return simulation.Walkers(self._aliases, law, seed).occupation(size, rows, scheduler) / size

    def _start(self, start: Any) -> Floats:
        if start is not None:
            return self._states.law(start)
        # The last bits vary with BLAS's threads, and must not reach a seeded path.
        law = self.stationary().astype(np.float32).astype(float)
        return law / law.sum()

    @cached_property
    def _aliases(self) -> simulation.Aliases:
        graph = self._structure.graph
        return simulation.Aliases.of(*matrices.layout(graph), graph.data)

    def summary(
        self,
        *,
        start: Any = None,
        steps: int | None = None,
        size: int | None = None,
        targets: Any = None,
        level: float | None = None,
        rng: Rng = None,
        workers: int | None = None,
    ) -> Summary:
        """The stationary law, classes, absorption and time scales, as a result to print or save.

        With `start` and `steps` it adds the law after those steps, and with `size` that of a
        simulated ensemble. With `targets` it adds the hitting times. An estimated chain keeps its
        own `level` by default.
        """
        if (start is None) != (steps is None) or (size is not None and steps is None):
            raise InputError(
                "To follow the chain in time, give both start and steps (--start, --steps)."
            )
        columns, notes, seed = {}, [], None
        if steps is not None:
            columns[f"step {whole('steps', steps)}"] = law = self.evolve(start, steps)
            if size is not None:
                seed = choose_seed(rng)
                simulated = self.ensemble(size, steps, start=start, rng=seed, workers=workers)
                columns["simulated"] = simulated[-1]
                columns["its sd"] = np.sqrt(law * (1 - law).clip(0) / size)
                notes.append(f"The ensemble has {int(size):,} walkers.")
        if targets is not None:
            chosen = self._states.among(self._states.chosen(targets))
            columns[f"steps to {' or '.join(map(str, chosen))}"] = self.hitting_times(targets)
        if level is None:
            level = self.level if isinstance(self, Result) else DEFAULT_LEVEL
        return summarise(self, columns, notes, seed, check_level(level))

    def plot(self) -> Figure:
        """The stationary law, beside the transition diagram if there are at most ten states."""
        from ulam.markov import plots

        structure, estimates = self._structure, self.estimates if isinstance(self, Result) else []
        closed = int(structure.closed.sum())
        return plots.overview(structure.matrix, self.states, self._class_laws, closed, estimates)

    def plot_ensemble(self, size: int, steps: int, *, start: Any = None, rng: Rng = None) -> Figure:
        """A simulated `ensemble` over the master equation's curves, for up to eight states."""
        from ulam.markov import plots

        simulated = self.ensemble(size, steps, start=start, rng=rng)
        exact = self.evolve(self._start(start), np.arange(len(simulated)))
        return plots.occupation(self.states, exact, simulated, int(size))
