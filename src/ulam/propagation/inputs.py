"""Reads the inputs of a propagation: distributions, text, and other tools' results."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ulam.distributions.base import Distribution
from ulam.distributions.multivariate import Multivariate
from ulam.distributions.reading import Drawable, as_distribution
from ulam.errors import InputError, listed
from ulam.functions.formula import normalise
from ulam.propagation.copula import copula_roots, correlation_matrix, linked_groups
from ulam.propagation.from_results import describe_single, law_of, source_of
from ulam.propagation.sources import Components, Drawn, Marginals, Source
from ulam.results.estimate import Estimate
from ulam.results.result import Result

MAX_INPUTS = 2000


class _Member(NamedTuple):
    """One of the quantities of a result or of a multivariate distribution."""

    whole: Result | Multivariate
    place: int


class Inputs:
    def __init__(self, given: Any, correlation: Any) -> None:
        self.entries: dict[str, Distribution | _Member] = {}
        self.singles: dict[str, Estimate] = {}
        for key, value in _items(given):
            for name, entry in _entries(key, value):
                if normalise(name) in self.entries:
                    raise InputError(
                        f"The input {name!r} is given twice. Rename a result's quantities with a "
                        "tuple, as in {('a2', 'b2'): fit}."
                    )
                self.entries[normalise(name)] = entry
                if isinstance(value, Estimate):
                    self.singles[normalise(name)] = value
            if len(self.entries) > MAX_INPUTS:
                raise InputError(f"There are over {MAX_INPUTS} inputs, which is the limit.")
        if not self.entries:
            raise InputError("There are no inputs. Give them as in {'x': '5 +- 0.5'}.")
        if len(self.singles) > 1 and correlation is None:
            raise InputError(
                f"{listed(self.singles)} are single estimates, which have lost their correlations. "
                "If they come from one result, pass that result; if they are independent, say "
                "correlation={}."
            )
        self.names = list(self.entries)
        self.pearson = None if correlation is None else correlation_matrix(correlation, self.names)

    def drawn(self, used: Sequence[str]) -> Drawn:
        drawn, wanted = Drawn(), set(used)
        if not wanted:
            raise InputError(f"The function uses none of its inputs, {listed(self.names[:20])}.")
        drawn.sources = [s for s in self._correlated() if wanted.intersection(s.names)]
        placed = set(drawn.names)
        wholes: dict[int, list[tuple[int, str, _Member]]] = {}
        for number, (name, entry) in enumerate(self.entries.items()):
            if isinstance(entry, _Member):
                wholes.setdefault(id(entry.whole), []).append((number, name, entry))
            elif name in wanted and name not in placed:
                drawn.sources.append(Marginals([name], number, [entry]))
        for members in wholes.values():
            if kept := {name: member.place for _, name, member in members if name in wanted}:
                number, _, (whole, _) = members[0]
                drawn.sources.append(
                    source_of(whole, kept, number, drawn)
                    if isinstance(whole, Result)
                    else Components(list(kept), number, whole, list(kept.values()))
                )
        for name, estimate in self.singles.items():
            if name in wanted:
                describe_single(name, estimate, drawn)
        drawn.sources.sort(key=lambda source: source.number)
        idle = [
            n for n, e in self.entries.items() if n not in wanted and not isinstance(e, _Member)
        ]
        if idle:
            drawn.notes.append(f"Nothing uses the input{'s' * bool(idle[1:])} {listed(idle)}.")
        return drawn

    def _correlated(self) -> Iterator[Source]:
        if self.pearson is None:
            return
        matrix, entries = self.pearson.copy(), list(self.entries.values())
        for k in np.flatnonzero(np.count_nonzero(matrix, axis=1) > 1):
            entry = entries[k]
            if isinstance(entry, _Member):
                raise InputError(
                    f"{self.names[k]} brings its own correlations, so correlation= cannot name it."
                )
            if entry.sd == 0:
                matrix[k], matrix[:, k] = 0, 0
        for group in linked_groups(matrix):
            names = [self.names[k] for k in group]
            laws: list[Any] = [entries[k] for k in group]
            roots = copula_roots(names, laws, matrix[np.ix_(group, group)])
            yield Marginals(names, group[0], laws, *roots)


def _items(given: Any) -> Iterator[tuple[Any, Any]]:
    for part in given if isinstance(given, list | tuple) else [given]:
        if isinstance(part, Result):
            yield tuple(part.names), part
        elif isinstance(part, Mapping):
            yield from part.items()
        else:
            raise InputError(
                "The inputs must be a dict such as {'x': '5 +- 0.5'}, a result such as a fit, or a "
                f"list of those, not a value of type {type(part).__name__}."
            )


def _entries(key: Any, value: Any) -> list[tuple[str, Distribution | _Member]]:
    names = list(key) if isinstance(key, tuple) else [key]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"An input's name must be text, not {key!r}.")
    law: Result | Drawable
    if isinstance(value, Result):
        if all(name in value for name in names):
            return [(name, _Member(value, value.names.index(name))) for name in names]
        law, size = value, len(value)
    else:
        try:
            law = law_of(value) if isinstance(value, Estimate) else as_distribution(value)
        except InputError as error:
            raise InputError(f"Input {listed(names)}: {error}") from None
        size = len(law.mean) if isinstance(law, Multivariate) else 1
    if len(names) != size:
        held = f" ({listed(value.names[:20])})" if isinstance(value, Result) else ""
        raise InputError(
            f"Input {listed(names)} holds {size} quantities{held}, and needs a name for each, as "
            "in {('a', 'b'): ...}."
        )
    if isinstance(law, Distribution):
        return [(names[0], law)]
    return [(name, _Member(law, place)) for place, name in enumerate(names)]
