"""The discrete families, drawn from alias tables."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ulam.arrays import Floats
from ulam.distributions.base import Distribution, Numerical, Rule, real_array
from ulam.distributions.recipes import Random, Recipe
from ulam.engine.linalg import norms
from ulam.engine.vecmath.arithmetic import polynomial
from ulam.engine.vector import Vector, fma, instruction, where
from ulam.errors import InputError

# Floats hold every whole number some way past this.
_LARGEST_COUNT = 1e15
# From this variance up, the normal expansion's probabilities are right to 10⁻¹⁰.
_NEARLY_NORMAL = 1e6

_MEAN_COUNT = Rule("from 0 to 1e15", lambda x: 0 <= x <= _LARGEST_COUNT)
_COUNT = Rule("a whole number from 0 to 1e15", lambda x: _MEAN_COUNT.holds(x) and x % 1 == 0)
_PROBABILITY = Rule("from 0 to 1", lambda x: 0 <= x <= 1)


def alias_recipe(values: Floats, weights: Floats) -> Recipe:
    """Walker's method: one uniform picks a cell, and then its own value or its alias."""
    from ulam.distributions.kernels import pair_up

    values, weights = values[weights > 0], weights[weights > 0]
    odds, aliases = weights * (len(weights) / weights.sum()), np.empty(len(weights), np.int64)
    pair_up(odds, aliases, np.empty_like(aliases))
    table = np.column_stack([odds, values, values[aliases]])
    return Recipe(_from_aliases, len(odds), table=table)


def _from_aliases(random: Random, size: Vector) -> Vector:
    u = random.uniform()
    cell = instruction("floor", u * size)
    stays = fma(u, size, -cell) < random.entry(3 * cell)
    return random.entry(fma(cell, 3.0, where(stays, 1.0, 2.0)))


class Discrete(Numerical):
    """One of 0, 1, 2, …, or of `values`, with chances in proportion to `weights`.

    Examples
    --------
    >>> Discrete([1, 3], values=[10, 20]).mean
    17.5
    """

    is_discrete = True

    def __init__(self, weights: ArrayLike, values: ArrayLike | None = None) -> None:
        odds = real_array(weights, "Discrete's weights")
        if odds.ndim != 1 or not odds.any():
            raise InputError("Discrete's weights must be a list of numbers, not all of them 0.")
        if odds.min() < 0:
            raise InputError(f"Discrete's weight {odds.argmin()} is negative: {odds.min():g}.")
        given = real_array(np.arange(len(odds)) if values is None else values, "Discrete's values")
        if given.shape != odds.shape:
            raise InputError(f"Discrete needs a value for each of its {len(odds)} weights.")
        self._arguments = (_brief(odds), *([] if values is None else [f"values={_brief(given)}"]))
        self.values, totals = given[odds > 0], odds[odds > 0] / odds.max()
        if not (self.values[1:] > self.values[:-1]).all():
            self.values, places = np.unique(self.values, return_inverse=True)
            totals = np.bincount(places, totals)
        self.probabilities: Floats = totals / totals.sum()
        self.support = float(self.values[0]), float(self.values[-1])
        self.is_whole = np.array_equal(
            self.values, self.values.clip(-_LARGEST_COUNT, _LARGEST_COUNT).round()
        )
        self.mean = self.moment(1)
        self.sd = float(norms((self.values - self.mean) * np.sqrt(self.probabilities)))

    def pdf(self, x: ArrayLike) -> Any:
        at = np.minimum(self.values.searchsorted(x), len(self.values) - 1)
        return np.where(self.values[at] == x, self.probabilities[at], 0.0)[()]

    pmf, logpmf = pdf, Numerical.logpdf

    def cdf(self, x: ArrayLike) -> Any:
        return self._at(self._tails[0], x)

    def sf(self, x: ArrayLike) -> Any:
        return self._at(self._tails[1], x)

    def _at(self, tail: Floats, x: Any) -> Any:
        return np.where(np.isnan(x), np.nan, tail[self.values.searchsorted(x, "right")])[()]

    def ppf(self, probability: ArrayLike) -> Any:
        p = np.asarray(probability, float)
        return self._value(self._tails[0][1:-1].searchsorted(p), p)

    def isf(self, probability: ArrayLike) -> Any:
        p = np.asarray(probability, float)
        return self._value((-self._tails[1][1:-1]).searchsorted(-p), p)

    def moment(self, order: int) -> float:
        return float((self.values**order * self.probabilities).sum())

    def _value(self, index: Any, p: Floats) -> Any:
        return np.where((p >= 0) & (p <= 1), self.values[index], np.nan)[()]

    @cached_property
    def _tails(self) -> tuple[Floats, Floats]:
        below, above = (np.append(0, self.probabilities[::way].cumsum()) for way in (1, -1))
        return below / below[-1], above[::-1] / above[-1]

    @cached_property
    def recipe(self) -> Recipe:
        return alias_recipe(self.values, self.probabilities)


def _brief(numbers: Floats) -> str:
    return f"[{', '.join(f'{x:g}' for x in numbers[:6])}{', …' * (len(numbers) > 6)}]"


class _Count(Distribution):
    is_discrete = is_whole = True
    pmf, logpmf = Distribution.pdf, Distribution.logpdf
    _cumulant_ratios: tuple[float, float]
    """The third and the fourth cumulant, over the variance."""

    def _ratio(self, k: Floats) -> Floats:
        """P(k)/P(k − 1)."""
        raise NotImplementedError

    @cached_property
    def recipe(self) -> Recipe:
        if self.variance >= _NEARLY_NORMAL:
            return Recipe(self._variate, *self._cornish_fisher())
        if self.sd == 0:
            return alias_recipe(np.array([self.mean]), np.ones(1))
        middle, reach = round(self.mean), math.ceil(9 * self.sd) + 25
        low, high = max(middle - reach, 0), min(middle + reach, self.support[1])
        counts = np.arange(low, high + 1, dtype=float)
        with np.errstate(divide="ignore"):
            logs = np.append(0, np.log(self._ratio(counts[1:])).cumsum())
        return alias_recipe(counts, np.exp(logs - logs.max()))

    def _cornish_fisher(self) -> list[float]:
        """A whole number, and a cubic in a normal score whose floor is added to it."""
        sd = math.sqrt(self.variance - 1 / 12)  # Sheppard's correction: rounding adds the rest.
        third, fourth = self._cumulant_ratios
        linear = sd + (5 * third**2 / 36 - fourth / 8) / sd
        cubic = (fourth / 24 - third**2 / 18) / sd
        return [*divmod(self.mean + 0.5 - third / 6, 1), linear, third / 6, cubic]

    @staticmethod
    def _variate(random: Random, whole: Vector, *coefficients: Vector) -> Vector:
        return whole + instruction("floor", polynomial(random.normal(), coefficients))

    def from_scores(self, scores: Floats) -> None:
        if self.variance < _NEARLY_NORMAL:
            super().from_scores(scores)
        else:
            whole, *coefficients = self._cornish_fisher()
            scores[:] = whole + np.floor(np.polyval(coefficients[::-1], scores))

    def _at_scores(self, scores: Floats) -> Floats:
        return self._listed._at_scores(scores)

    @cached_property
    def _listed(self) -> Discrete:
        """Its quantiles are found a hundred times faster than SciPy's."""
        counts = np.arange(-9 * int(self.sd) - 40, 9 * int(self.sd) + 40) + round(self.mean)
        return Discrete(self.pdf(counts), counts)


class Poisson(_Count):
    """The number of independent events, where `mean` are expected."""

    support = (0.0, math.inf)
    _cumulant_ratios = (1.0, 1.0)

    def __init__(self, mean: float) -> None:
        self.mean = self._take("mean", mean, _MEAN_COUNT)
        self.sd = math.sqrt(self.mean)

    def _in_scipy(self, stats: Any) -> Any:
        return stats.poisson(self.mean)

    def _ratio(self, k: Floats) -> Floats:
        return self.mean / k


class Binomial(_Count):
    """The number of successes in `n` independent trials, each with chance `p`."""

    def __init__(self, n: int, p: float) -> None:
        self.n, self.p = int(self._take("n", n, _COUNT)), self._take("p", p, _PROBABILITY)
        self.support = 0.0, float(self.n)
        self.mean, self.sd = self.n * self.p, math.sqrt(self.n * self.p * (1 - self.p))
        self._cumulant_ratios = 1 - 2 * self.p, 1 - 6 * self.p * (1 - self.p)

    def _in_scipy(self, stats: Any) -> Any:
        return stats.binom(self.n, self.p)

    def _ratio(self, k: Floats) -> Floats:
        return (self.n - k + 1) / k * (self.p / (1 - self.p))
