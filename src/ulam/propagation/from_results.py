"""How another tool's result, or one estimate of it, is drawn as an input."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ulam.arrays import Floats
from ulam.distributions.base import Distribution
from ulam.distributions.continuous import Normal, StudentT
from ulam.distributions.discrete import Discrete
from ulam.engine.linalg import norms, product
from ulam.errors import InputError, listed
from ulam.propagation.result import Output
from ulam.propagation.shapes import Shapes, widened
from ulam.propagation.sources import Drawn, Elliptical, Replicates, Reshaped, Source
from ulam.results.comparison import Comparison
from ulam.results.estimate import Estimate, Interval
from ulam.results.level import percent
from ulam.results.result import Problem, Result
from ulam.statistics.intervals import Clipped, Percentile, Student
from ulam.statistics.quantiles import Quantiles

_MOST_QUANTILES = 2**16
_LEVEL_WITH_ENDS = 0.95
# Intervals that were found numerically cannot place a ridge narrower than this angle.
_NARROW_RIDGE = 1e-4
_NO_BOUNDS = (-math.inf, math.inf)


def law_of(estimate: Estimate) -> Distribution:
    rule, bounds = _unclipped(estimate.interval_rule)
    if isinstance(rule, Student) and bounds == _NO_BOUNDS:
        if rule.dof < math.inf and estimate.error:
            return StudentT(rule.dof, estimate.value, estimate.error)
        return Normal(estimate.value, estimate.error)
    if (sample := _sample_behind(rule)) is None:
        sample = Shapes.of([estimate]).sample()
    return Discrete(np.ones(len(sample)), sample.clip(*bounds))


def describe_single(name: str, estimate: Estimate, drawn: Drawn) -> None:
    drawn.notes.append(
        f"The input {name} is a single estimate, which does not know its result's problems. Pass "
        "the result itself to carry them."
    )
    if (sample := _sample_behind(_unclipped(estimate.interval_rule)[0])) is not None:
        drawn.notes.append(_stored_note([name], len(sample)))
    drawn.problems += _open_ends({name: estimate})
    if isinstance(estimate, Output) and not estimate.has_variance:
        cause = f"The input {name} seems to have no finite variance."
        drawn.problems.append(
            Problem("infinite-variance", cause, "Quote the median and the interval.")
        )


def source_of(whole: Result, places: Mapping[str, int], number: int, drawn: Drawn) -> Source:
    """For these of its quantities. What there is to say of them is added to `drawn`."""
    names, rows = list(places), list(places.values())
    drawn.problems += [
        Problem(problem.code, f"In the input {listed(names)}: {problem.cause}", problem.remedy)
        for problem in whole.problems
    ]
    result = whole.methods[whole.recommended] if isinstance(whole, Comparison) else whole
    estimates = [result[row] for row in rows]
    rules, bounds = zip(*(_unclipped(e.interval_rule) for e in estimates), strict=True)
    stored = _stored_draws(result, rows)
    # One quantity alone can follow its own intervals exactly.
    if stored is not None and (rows[1:] or isinstance(rules[0], Percentile | Quantiles)):
        drawn.notes.append(_stored_note(names, stored.shape[1]))
        is_bootstrap = hasattr(result, "replicates")
        return Replicates(names, number, widened(estimates, stored) if is_bootstrap else stored)
    values, factor = result.values[rows], result.factor[rows].copy()
    if not (np.isfinite(values).all() and np.isfinite(factor).all()):
        raise InputError(
            f"The result that gives {listed(names)} has no finite errors to draw from."
        )
    if not all(isinstance(rule, Student) for rule in rules):
        drawn.problems += _open_ends(dict(zip(names, estimates, strict=True)))
        shapes = Shapes.of(estimates)
        factor *= shapes.scale_over(norms(factor))
        if rows[1:] and shapes.are_lopsided:
            drawn.notes.append(
                f"The joint law of {listed(names)} is an approximation from their separate "
                "intervals. A bootstrap or a posterior has it whole."
            )
        drawn.problems += _blurred(names, values, factor, shapes)
        return Reshaped(names, number, values, factor, shapes.dof, shapes.ends[:, [0, -1]], shapes)
    if (dof := min(rule.dof for rule in rules)) < math.inf:
        drawn.notes.append(
            f"The errors of {listed(names)} come from the scatter, so the draws are Student's t "
            f"with {dof:.3g} dof, whose deviation exceeds the standard error."
        )
    return Elliptical(names, number, values, factor, float(dof), np.array(bounds))


def _unclipped(rule: Interval) -> tuple[Interval, tuple[float, float]]:
    if isinstance(rule, Clipped):
        return rule.rule, (rule.low, rule.high)
    return rule, _NO_BOUNDS


def _sample_behind(rule: Interval) -> Floats | None:
    """The sorted draws, if the interval is simply a range of them."""
    if isinstance(rule, Quantiles):
        count = min(rule.size, _MOST_QUANTILES)
        return np.asarray(rule.at((np.arange(count) + 1) / (count + 1)))
    return (
        rule.ordered if isinstance(rule, Percentile) and np.isfinite(rule.ordered).all() else None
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


def _open_ends(estimates: Mapping[str, Estimate]) -> Iterator[Problem]:
    ends = {name: estimate.interval(_LEVEL_WITH_ENDS) for name, estimate in estimates.items()}
    if names := [name for name, pair in ends.items() if not np.isfinite(pair).all()]:
        yield Problem(
            "unbounded",
            f"At {percent(_LEVEL_WITH_ENDS)}, the interval of the input {listed(names)} is open, "
            "so its draws stop short.",
            "Quote only an interval at a lower level, or bound the input.",
        )


def _blurred(
    names: Sequence[str], values: Floats, factor: Floats, shapes: Shapes
) -> Iterator[Problem]:
    """If two inputs move almost as one, and their shapes differ by more than they do."""
    errors = norms(factor)[:, None]
    units = np.where(errors > 0, errors, 1.0)
    directions, bends = factor / units, (shapes.ends - values[:, None]) / units
    cosines = np.triu(product(directions, directions.T), 1)
    for i, j in np.argwhere(abs(cosines) > 1 - _NARROW_RIDGE**2 / 2):
        way = int(np.sign(cosines[i, j]))
        gap = np.median(abs(bends[i] - way * bends[j, ::way]))
        if gap > max(norms(directions[i] - way * directions[j]), 1e-11):
            yield Problem(
                "rounding",
                f"{names[i]} and {names[j]} are so tightly correlated that their separate "
                "intervals lose the error of a combination of them.",
                "Pass the fit itself or its bootstrap, or measure x from the middle of the data.",
            )
            return
