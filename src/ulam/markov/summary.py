"""One page about a chain: what `ulam markov` prints."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.errors import InputError
from ulam.markov.matrices import Matrix, as_dense
from ulam.markov.states import some
from ulam.results.estimate import Estimate, finite_or_none
from ulam.results.fingerprint import Fingerprint
from ulam.results.page import Page
from ulam.results.result import Figures, Result
from ulam.statistics.intervals import Student

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ulam.markov.chain import MarkovChain

_MOST_ROWS, _MOST_CLASSES = 50, 6
# Above this, eigenvalues and mixing times take long enough that they should be asked for.
_MOST_STATES_IN_FULL = 500
_MOST_STATES = 10**5


@stored("chain-summary")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Summary(Result):
    """A chain's structure and long-run behaviour. Its estimates are the stationary law.

    Attributes
    ----------
    states
        The states' names, as text.
    facts
        The classes, period, time scales and so on, as plain data.
    columns
        By title, quantities that have a value for each state.
    """

    states: Sequence[str]
    facts: Mapping[str, Any]
    columns: Mapping[str, Floats]
    sentences: Sequence[str]

    def to_dict(self) -> dict[str, Any]:
        columns = {title: list(map(finite_or_none, v)) for title, v in self.columns.items()}
        return super().to_dict() | {"states": list(self.states), **self.facts, "columns": columns}

    def figures(self) -> Figures:
        return {"The long run": self.plot}

    def plot(self) -> Figure:
        """The stationary law, beside the transition diagram if there are at most ten states."""
        from ulam.markov.plots import overview

        closed = self.facts["closed_classes"]
        if len(closed) == 1:
            law = self.values[: len(self.states)]
        else:  # The column is left out if every class is one absorbing state.
            is_absorbing = np.isin(self.states, [members[0] for members in closed])
            law = self.columns.get("stationary in its class", is_absorbing.astype(float))
        estimates = self.estimates if self.errors.any() else []
        return overview(
            np.array(self.facts.get("matrix")), self.states, law, len(closed), estimates
        )

    def _page(self) -> Page:
        law = self.estimates[: len(self.states)] if self.states[0] in self else []
        rows = [["state"], *([state] for state in self.states[:_MOST_ROWS])]
        if any(self.errors):
            for row, estimate in zip(rows[1:], law, strict=False):
                row += self._cells(estimate)[:2]
            rows[0] += ["stationary", self._titles()[1]] if law else []
        for title, values in self.columns.items():
            for row, cell in zip(rows, [title, *map(_brief, values[:_MOST_ROWS])], strict=True):
                row.append(cell)
        if len(self.states) > _MOST_ROWS:
            rows.append([f"({len(self.states) - _MOST_ROWS:,} more)"])
        moves = [[move.name, *self._cells(move)] for move in self.estimates[len(law) :]]
        tables = [rows] * (len(rows[0]) > 1)
        tables += [[["transition", *self._titles()], *moves]] * bool(moves)
        return Page([*self.heading, self.method], tables, self.sentences, self.problems, self.notes)


def _brief(number: float) -> str:
    return f"{number:.6g}"


def summarise(
    chain: MarkovChain, columns: dict[str, Floats], notes: list[str], seed: int | None, level: float
) -> Summary:
    """`columns` and `notes` answer the user's own questions."""
    size, closed = len(chain.states), chain.closed_classes
    if size > _MOST_STATES:
        raise InputError(
            f"A summary covers up to {_MOST_STATES:,} states, and this chain has {size:,}. "
            "Ask for what you need, such as stationary()."
        )
    columns = _long_run(chain) | columns
    if isinstance(chain, Result):
        base = {field.name: getattr(chain, field.name) for field in fields(Result)}
        base |= {"level": level, "estimates": [replace(e, level=level) for e in chain.estimates]}
        columns.pop("stationary", None)
        notes = [
            *notes,
            "Whatever has no error bar, reversibility too, describes the best fit only.",
        ]
    else:
        law = zip(chain.states, columns.get("stationary", np.empty(0)).tolist(), strict=False)
        estimates = [Estimate(str(s), p, 0.0, Student(p, 0.0, math.inf), level) for s, p in law]
        base = {
            "estimates": estimates,
            "factor": np.zeros((len(estimates), 1)),
            "level": level,
            "n": size,
            "heading": [f"A Markov chain of {size:,} state{'s' * (size > 1)}."],
            "method": "Exact answers, to rounding."
            if seed is None
            else f"Exact but for the simulation, seed {seed}.",
            "seed": seed,
            "fingerprint": _fingerprint(chain._structure.matrix),
        }
    facts, sentences = _facts(chain)
    if len(closed) > 1:
        sentences.append(f"There are {len(closed)} stationary laws, one on each closed class.")
    states = list(map(str, chain.states))
    base["notes"] = [*chain.notes, *notes]
    return Summary(**base, states=states, facts=facts, columns=columns, sentences=sentences)


def _fingerprint(matrix: Matrix) -> Fingerprint:
    if isinstance(matrix, np.ndarray):
        return Fingerprint(matrix)
    return Fingerprint(matrix.data, matrix.indices, matrix.indptr)


def _long_run(chain: MarkovChain) -> dict[str, Floats]:
    closed, columns = chain.closed_classes, {}
    if len(closed) == 1:
        columns["stationary"] = chain.stationary()
    elif any(len(members) > 1 for members in closed):
        columns["stationary in its class"] = chain._class_laws
    if chain.transient_states:
        columns["steps to absorption"] = chain.absorption_times()
        if 1 < len(closed) <= _MOST_CLASSES:
            for members, chances in zip(closed, chain.absorption_probabilities().T, strict=True):
                columns[f"ends in {members[0]}{', ...' * (len(members) > 1)}"] = chances
    return columns


def _facts(chain: MarkovChain) -> tuple[dict[str, Any], list[str]]:
    facts: dict[str, Any] = {
        "classes": [list(map(str, members)) for members in chain.classes],
        "closed_classes": [list(map(str, members)) for members in chain.closed_classes],
        "period": chain.period,
        "is_ergodic": chain.is_ergodic,
        "is_reversible": chain.is_reversible,
    }
    is_small = len(chain.states) <= _MOST_STATES_IN_FULL
    if is_small:
        facts["matrix"] = as_dense(chain.matrix).tolist()
    sentences = []
    if chain.is_ergodic:
        sentences.append("Ergodic: every start tends to the stationary law.")
    if not chain.is_irreducible:
        closed = some([f"{{{some(members)}}}" for members in facts["closed_classes"]])
        transient = f" Transient: {some(chain.transient_states)}." * bool(chain.transient_states)
        sentences.append(f"Reducible. Closed classes: {closed}.{transient}")
    if chain.period > 1:
        sentences.append(f"Period {chain.period}: the law can cycle for ever, with no limit.")
    if (pair := chain.imbalance()) is not None:
        sentences.append(
            f"Not reversible: the flow from {pair.source} to {pair.target} is "
            f"{_brief(pair.forward)}, and back {_brief(pair.backward)}."
        )
    elif chain.is_irreducible:
        sentences.append("Reversible: detailed balance holds.")
    if is_small and len(chain.states) > 1 and chain._structure.has_limit:
        second, relaxation = chain.eigenvalues(2)[1], chain.relaxation_time()
        mixing = chain.mixing_time()
        facts |= {
            "second_eigenvalue": [float(second.real), float(second.imag)],
            "relaxation_time": finite_or_none(relaxation),
            "mixing_time": mixing if mixing < math.inf else None,
        }
        sentences.append(
            f"Second eigenvalue {np.round(second, 12) + 0:.6g}; relaxation time "
            f"{_brief(relaxation)}; mixing time (to within 0.25) {mixing:,.9g}."
        )
    return facts, sentences
