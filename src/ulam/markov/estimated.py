"""A chain estimated from data: a `MarkovChain` that is also a `Result`."""

import itertools
from collections.abc import Hashable
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from ulam.arrays import Flags, Floats
from ulam.engine.codec import stored
from ulam.engine.linalg import norms, triangular_factor
from ulam.engine.scheduler import Scheduler
from ulam.errors import InputError
from ulam.markov import posterior
from ulam.markov.algebra import ChainAlgebra
from ulam.markov.chain import MarkovChain
from ulam.markov.dense_elimination import stationary_laws
from ulam.markov.limits import require_room, whole
from ulam.markov.states import States, some
from ulam.results.estimate import Estimate
from ulam.results.fingerprint import Fingerprint
from ulam.results.page import Page
from ulam.results.result import Figures, Problem, Result
from ulam.statistics.intervals import Percentile

_MOST_STATES_LISTED = 20
_FEW = 5


class EstimatedChain(MarkovChain, Result):
    """The maximum-likelihood chain, with error bars. `MarkovChain.estimate` returns it.

    Its estimates are the stationary probabilities, named as the states are, and for up to 20
    states the transitions, named ``"sunny -> rainy"``.

    Attributes
    ----------
    counts
        The observed transitions, from each row's state to each column's.
    matrix_errors
        The standard deviation of each entry of `matrix`.
    """

    def __init__(
        self,
        counts: Floats,
        states: States,
        *,
        notes: list[str],
        problems: list[Problem],
        n_draws: int | None,
        level: float,
        seed: int,
        scheduler: Scheduler,
    ) -> None:
        if not counts.any():
            raise InputError("There are no transitions. A sequence needs two states in a row.")
        if n_draws is None:
            n_draws = 1000 * min(10, max(1, 2000 // counts.size)) - 1
        n_draws, size = whole("n_draws", n_draws, 2), len(counts)
        is_listed = size <= _MOST_STATES_LISTED
        require_room("The draws", n_draws, size + size**2 * is_listed, "Lower n_draws.", copies=4)

        # Nothing is known about a state that was never left, so it gets the prior's even row.
        weights = np.where(counts.any(axis=1, keepdims=True), counts, 1.0)
        chain = MarkovChain(weights, states=states.labels, orientation="rows", normalize=True)
        errors = posterior.transition_errors(counts)
        vars(self).update(vars(chain), counts=counts, matrix_errors=errors, level=level)

        draws = posterior.draw(counts, n_draws, seed, scheduler, is_listed)
        has_law = len(self.closed_classes) == 1
        estimates = self._law_estimates(draws[:, :size]) if has_law else []
        if is_listed:
            estimates += itertools.starmap(
                self.transition, itertools.product(self.states, repeat=2)
            )
        Result.__init__(
            self,
            estimates=estimates,
            factor=_factor(draws[:, 0 if has_law else size :], estimates),
            level=level,
            n=round(counts.sum()),
            heading=[f"A Markov chain estimated from {counts.sum():,.10g} transitions."],
            method=f"Errors from {n_draws} Dirichlet draws of the matrix, seed {seed}.",
            seed=seed,
            problems=[*problems, *self._scarcity()],
            notes=[*notes, *self._caveats(is_listed)],
            fingerprint=Fingerprint(counts),
        )

    counts: Floats
    matrix_errors: Floats

    def transition(self, source: Hashable, target: Hashable) -> Estimate:
        """The probability of one move, with its error."""
        i, j = self.index(source), self.index(target)
        return Estimate(
            f"{self.states[i]} -> {self.states[j]}",
            float(self.matrix[i, j]),
            float(self.matrix_errors[i, j]),
            posterior.Proportion(self.counts[i, j], self.counts[i].sum()),
            self.level,
        )

    def to_dict(self) -> dict[str, Any]:
        return self.summary().to_dict()

    def figures(self) -> Figures:
        return self.summary().figures()

    __repr__, _repr_html_ = Result.__repr__, Result._repr_html_

    def _page(self) -> Page:
        return self.summary()._page()

    def _law_estimates(self, draws: Floats) -> list[Estimate]:
        # Seeded output must not vary with BLAS's threads, so the draws' solver is used here too.
        law, recurrent = np.zeros(len(self.states)), self._structure.recurrent
        law[recurrent] = stationary_laws(self.matrix[np.ix_(recurrent, recurrent)][None])[0]
        return [
            Estimate(
                str(state),
                value,
                float(ordered.std(ddof=1)),
                posterior.Around(Percentile(ordered), value),
                self.level,
            )
            for state, value, ordered in zip(
                self.states, law.tolist(), np.sort(draws.T.copy()), strict=True
            )
        ]

    def _scarcity(self) -> list[Problem]:
        moves = self.counts - np.diag(self.counts.diagonal())
        is_unknown = self.counts.sum(axis=1) == 0
        is_rare = (np.maximum(moves.sum(axis=0), moves.sum(axis=1)) < _FEW) & ~is_unknown
        problems = []
        if is_unknown.any():
            problems.append(
                Problem(
                    "unseen-exits",
                    f"No step from {self._named(is_unknown)} was observed, so every move from "
                    "there is given the same probability.",
                    "If such a state is absorbing, repeat it at the end of its sequences.",
                )
            )
        if is_rare.any():
            problems.append(
                Problem(
                    "few-transitions",
                    f"The chain entered and left {self._named(is_rare)} fewer than {_FEW} times, "
                    "so the errors of the stationary law rest on the prior.",
                    "Observe it for longer, or merge rare states.",
                )
            )
        return problems

    def _caveats(self, is_listed: bool) -> list[str]:
        caveats = []
        if not self.is_irreducible:
            caveats.append(
                "The observed moves do not lead from every state to every other. The errors allow "
                "for moves that were not seen."
            )
        if not is_listed:
            caveats.append("The transitions' errors are in matrix_errors and transition(a, b).")
        return caveats

    def _named(self, flags: Flags) -> str:
        return some(list(map(repr, self._states.among(flags))))


@stored("estimated-chain", stands_for=EstimatedChain)
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SavedChain(Result):
    """An estimated chain as plain data. States without names are None."""

    states: list[Any] | None
    matrix: Floats
    matrix_errors: Floats
    counts: Floats

    @classmethod
    def of(cls, chain: EstimatedChain) -> Self:
        states = None if isinstance(chain.states, range) else list(map(_storable, chain.states))
        entries = {field.name: getattr(chain, field.name) for field in fields(cls)}
        entries["states"] = states
        return cls(**entries)

    def restored(self) -> EstimatedChain:
        size = len(self.counts)
        if not self.matrix.shape == self.matrix_errors.shape == self.counts.shape == (size, size):
            raise ValueError("the chain's matrices differ in shape")
        if not ((self.matrix >= 0).all() and np.allclose(self.matrix.sum(axis=1), 1)):
            raise ValueError("the chain's matrix does not hold probabilities")
        chain, entries = object.__new__(EstimatedChain), dict(vars(self))
        matrix = np.ascontiguousarray(entries.pop("matrix"), float)
        ChainAlgebra.__init__(chain, matrix, States(size, entries.pop("states")))
        vars(chain).update(entries)
        return chain


def _storable(label: Hashable) -> Any:
    """Any other name, such as a date, is saved as its text, by which the original is found too."""

    def is_plain(part: Any) -> bool:
        if type(part) is tuple:
            return all(map(is_plain, part))
        return part is None or type(part) in (str, int, float, bool)

    return label if is_plain(label) else str(label)


def _factor(draws: Floats, estimates: list[Estimate]) -> Floats:
    """The draws' correlations, scaled to the errors, since those of the transitions are exact."""
    factor = triangular_factor(draws - draws.mean(axis=0)).T
    lengths = norms(factor) if factor.size else np.zeros(0)
    errors = np.array([estimate.error for estimate in estimates])
    return factor * (errors / np.where(lengths > 0, lengths, 1))[:, None]
