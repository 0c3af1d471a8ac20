"""Reads the inputs of a propagation: distributions, text, and other tools' results."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.distributions.base import Distribution
from ulam.distributions.continuous import Normal, StudentT
from ulam.distributions.discrete import Discrete
from ulam.distributions.multivariate import Multivariate
from ulam.distributions.reading import Drawable, as_distribution
from ulam.errors import InputError, listed
from ulam.functions.formula import normalise
from ulam.propagation.copula import copula_roots, correlation_matrix, linked_groups
from ulam.propagation.result import Output
from ulam.propagation.sources import Components, Elliptical, Marginals, Replicates, Source
from ulam.results.comparison import Comparison
from ulam.results.estimate import Estimate, Interval
from ulam.results.result import Problem, Result
from ulam.statistics.intervals import (
    BiasCorrected,
    Clipped,
    Percentile,
    StretchedPercentile,
    Student,
)
from ulam.statistics.quantiles import Quantiles

MAX_INPUTS = 2000

_MOST_QUANTILES = 2**16
_MATCHED_LEVEL = 0.95


class _Member(NamedTuple):
    """One of the quantities of a result or of a multivariate distribution."""

    whole: Result | Multivariate
    place: int


@dataclass
class Drawn:
    """The inputs that a function uses, and what the result should say about them."""

    sources: list[Source] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [name for source in self.sources for name in source.names]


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
                number, _, first = members[0]
                drawn.sources.append(_joint(first.whole, kept, number, drawn))
        for name, estimate in self.singles.items():
            if name in wanted:
                _describe_single(name, estimate, drawn)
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
            law = _of_estimate(value) if isinstance(value, Estimate) else as_distribution(value)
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


def _shape_of(rule: Interval) -> tuple[float, float, float]:
    """The degrees of freedom behind an interval, and the bounds on it."""
    if isinstance(rule, Clipped):
        return _shape_of(rule.rule)[0], rule.low, rule.high
    return rule.dof if isinstance(rule, Student) else math.inf, -math.inf, math.inf


def _sample_behind(rule: Interval) -> Floats | None:
    """The sorted draws that an interval is read from, if it keeps them."""
    if isinstance(rule, Clipped):
        return _sample_behind(rule.rule)
    if isinstance(rule, Quantiles):
        count = min(rule.size, _MOST_QUANTILES)
        return np.asarray(rule.at((np.arange(count) + 1) / (count + 1)))
    if isinstance(rule, Percentile | BiasCorrected | StretchedPercentile):
        return rule.ordered if np.isfinite(rule.ordered).all() else None
    return None


def _describe_single(name: str, estimate: Estimate, drawn: Drawn) -> None:
    if (sample := _sample_behind(estimate.interval_rule)) is not None:
        drawn.notes.append(_stored_note([name], len(sample)))
    if isinstance(estimate, Output) and not estimate.has_variance:
        cause = f"The input {name} seems to have no finite variance."
        drawn.problems.append(
            Problem("infinite-variance", cause, "Quote the median and the interval.")
        )


def _stored_draws(result: Result, rows: Sequence[int]) -> Floats | None:
    """Of shape (quantities, draws), with any chains end to end."""
    # A posterior's `draws` leave out the quantities that it observed.
    if (series := getattr(result, "series", None)) is not None:
        return np.array([np.ravel(series[result.names[row]]) for row in rows], float)
    stored = getattr(result, "replicates", getattr(result, "draws", None))
    if stored is None or max(rows) >= np.shape(stored)[-1]:
        return None
    return np.ascontiguousarray(np.reshape(stored, (-1, np.shape(stored)[-1]))[:, rows].T, float)


def _stored_note(names: Sequence[str], count: int) -> str:
    return (
        f"The draws of {listed(names)} are taken from {count:,} stored ones, whose own "
        "sampling error is not in the Monte Carlo error."
    )


def _widened(estimates: Sequence[Estimate], stored: Floats) -> Floats:
    """A bootstrap widens its intervals for a small sample, so its replicates must follow.

    One factor serves all quantities, so that their correlations are kept.
    """
    ratios = [
        np.ptp(estimate.interval(_MATCHED_LEVEL)) / width
        for estimate, draws in zip(estimates, stored, strict=True)
        if estimate.bias is not None
        if (width := np.ptp(Percentile(np.sort(draws))(_MATCHED_LEVEL))) > 0
    ]
    if (stretch := max(filter(math.isfinite, ratios), default=1)) <= 1:
        return stored
    values = np.array([[estimate.value] for estimate in estimates])
    # No further out than the bootstrap itself would go, which respects any bounds.
    reach = np.hstack([stored, [estimate.interval(1 - 1e-6) for estimate in estimates]])
    low, high = reach.min(axis=1, keepdims=True), reach.max(axis=1, keepdims=True)
    return np.clip(values + stretch * (stored - values), low, high)


def _of_estimate(estimate: Estimate) -> Distribution:
    if (sample := _sample_behind(estimate.interval_rule)) is not None:
        return Discrete(np.ones(len(sample)), _widened([estimate], sample[None])[0])
    dof = _shape_of(estimate.interval_rule)[0]
    if dof < math.inf and estimate.error:
        return StudentT(dof, estimate.value, estimate.error)
    return Normal(estimate.value, estimate.error)


def _joint(
    whole: Result | Multivariate, places: dict[str, int], number: int, drawn: Drawn
) -> Source:
    names, rows = list(places), list(places.values())
    if isinstance(whole, Multivariate):
        return Components(names, number, whole, rows)
    drawn.problems += [
        Problem(problem.code, f"In the input {listed(names)}: {problem.cause}", problem.remedy)
        for problem in whole.problems
    ]
    result = whole.methods[whole.recommended] if isinstance(whole, Comparison) else whole
    if (stored := _stored_draws(result, rows)) is not None:
        drawn.notes.append(_stored_note(names, stored.shape[1]))
        return Replicates(names, number, _widened([result[row] for row in rows], stored))
    values, factor = result.values[rows], np.ascontiguousarray(result.factor[rows])
    if not (np.isfinite(values).all() and np.isfinite(factor).all()):
        raise InputError(
            f"The result that gives {listed(names)} has no finite errors to draw from."
        )
    shapes = np.array([_shape_of(result[row].interval_rule) for row in rows])
    dof = float(shapes[:, 0].min())
    if dof < math.inf:
        drawn.notes.append(
            f"The errors of {listed(names)} come from the scatter, so the draws are Student's t "
            f"with {dof:.3g} dof, whose deviation exceeds the standard error."
        )
    return Elliptical(names, number, values, factor, dof, shapes[:, 1:])
