"""What every distribution of one variable can do."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ulam.arrays import Floats
from ulam.distributions.inversion import ScoreTable, first_true
from ulam.distributions.recipes import NORMALS, Recipe, Stream
from ulam.errors import InputError
from ulam.results.level import DEFAULT_LEVEL, check_level

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Rule(NamedTuple):
    """What a parameter must be."""

    wording: str
    holds: Callable[[float], bool]


FINITE = Rule("a finite number", math.isfinite)
POSITIVE = Rule("finite and above 0", lambda x: 0 < x < math.inf)
NOT_NEGATIVE = Rule("finite and not negative", lambda x: 0 <= x < math.inf)
BOUND = Rule("a number", lambda x: not math.isnan(x))


class Distribution:
    """The law of one random variable.

    Its functions have SciPy's names, and take numbers or arrays.

    Attributes
    ----------
    mean, sd, variance
        Infinite or NaN where the tails are too heavy for them.
    support
        The least and the greatest possible value.
    is_discrete
        If so, `pdf` gives probabilities.
    """

    # A family sets `mean` and `sd`, names its law in SciPy, and gives a recipe for its variates.
    # Without a recipe it is drawn from a table of its quantiles.
    mean: float
    sd: float
    support = (-math.inf, math.inf)
    is_discrete = False
    is_whole = False
    """Whether its variates are integers."""
    calls_users_code = False
    _arguments: tuple[str, ...] = ()

    def _take(self, name: str, value: Any, rule: Rule = FINITE) -> float:
        """Check a parameter, and remember it for the distribution's name."""
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value.item()
        if not (isinstance(value, numbers.Real) and rule.holds(float(value))):
            shown = f"{float(value):.12g}" if isinstance(value, numbers.Real) else repr(value)
            raise InputError(f"{type(self).__name__}'s {name} must be {rule.wording}, not {shown}.")
        self._arguments += (f"{name}={float(value):.12g}",)
        return float(value)

    def _set_support(self, low: float, high: float) -> None:
        if not low < high:
            raise InputError(f"In {self}, low must be below high.")
        self.support = self.low, self.high = low, high

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._arguments)})"

    def _in_scipy(self, stats: Any) -> Any:
        raise NotImplementedError

    @functools.cached_property
    def _law(self) -> Any:
        from scipy import stats

        return self._in_scipy(stats)

    def pdf(self, x: ArrayLike) -> Any:
        """The density; for a discrete variable, the probability."""
        return self._law.pmf(x) if self.is_discrete else self._law.pdf(x)

    def logpdf(self, x: ArrayLike) -> Any:
        """The logarithm of `pdf`, as a prior needs. It is −inf outside the support."""
        self._refuse_tracing(x)
        return self._law.logpmf(x) if self.is_discrete else self._law.logpdf(x)

    def _refuse_tracing(self, x: Any) -> None:
        """Say what keeps a function from compiling, where the tracer could only guess."""
        if hasattr(x, "recorder"):
            x.recorder.refuse(f"the density of {self} has no compiled form")

    def cdf(self, x: ArrayLike) -> Any:
        """The chance of a value up to x."""
        return self._law.cdf(x)

    def sf(self, x: ArrayLike) -> Any:
        """The chance of a value above x, accurate where `cdf` rounds to 1."""
        return self._law.sf(x)

    def ppf(self, probability: ArrayLike) -> Any:
        """The quantile function: the inverse of `cdf`."""
        return self._law.ppf(probability)

    def isf(self, probability: ArrayLike) -> Any:
        """The inverse of `sf`."""
        return self._law.isf(probability)

    def moment(self, order: int) -> float:
        """The mean of x to this power."""
        return float(self._law.moment(order))

    @property
    def variance(self) -> float:
        return self.sd * self.sd

    @property
    def median(self) -> float:
        return float(self.ppf(0.5))

    def interval(self, level: float = DEFAULT_LEVEL) -> tuple[float, float]:
        """The central range that holds this share of the probability."""
        tail = (1 - check_level(level)) / 2
        return float(self.ppf(tail)), float(self.isf(tail))

    def plot(self, draws: ArrayLike | None = None) -> Figure:
        """The density, over a histogram of `draws` if they are given."""
        from ulam.distributions.plots import draw_densities

        return draw_densities([self], [repr(self)], [draws])

    @functools.cached_property
    def recipe(self) -> Recipe | None:
        return None

    def fill(self, stream: Stream, out: Floats) -> None:
        """Write variates into a contiguous array of whole batches, as `ulam.draw` does."""
        if self.recipe is None:
            NORMALS.fill(stream, out)
            self.from_scores(out)
        else:
            self.recipe.fill(stream, out)

    def from_scores(self, scores: Floats) -> None:
        """Replace whole batches of standard normal scores by the quantiles of equal probability."""
        self._score_table.apply(scores)
        if self.support != Distribution.support:
            np.clip(scores, *self.support, out=scores)

    @functools.cached_property
    def _score_table(self) -> ScoreTable:
        return ScoreTable(self._at_scores, is_discrete=self.is_discrete)

    def _at_scores(self, scores: Floats) -> Floats:
        from scipy.special import ndtr

        values, tails, is_low = np.empty_like(scores), ndtr(-abs(scores)), scores <= 0
        values[is_low], values[~is_low] = self.ppf(tails[is_low]), self.isf(tails[~is_low])
        return values


@functools.cache
def score_grid() -> tuple[Floats, Floats]:
    """Normal scores and their weights. Equal steps suit smooth functions and jumps alike."""
    scores = (np.arange(2**14) + 0.5) / 2**10 - 8
    weights = np.exp(-scores * scores / 2)
    return scores, weights / weights.sum()


class Numerical(Distribution):
    """One with no law in SciPy. Its moments come by quadrature, and its quantiles by bisection."""

    def logpdf(self, x: ArrayLike) -> Any:
        self._refuse_tracing(x)
        with np.errstate(divide="ignore"):
            return np.log(self.pdf(x))

    def ppf(self, probability: ArrayLike) -> Any:
        return self._solve(lambda x, p: (self.cdf(x) >= p) & (p < 1), probability, 1)

    def isf(self, probability: ArrayLike) -> Any:
        return self._solve(lambda x, p: (self.sf(x) <= p) & (p > 0), probability, -1)

    def _solve(self, is_past: Callable[..., Any], probability: ArrayLike, way: int) -> Any:
        p = np.asarray(probability, float)
        found, high = self._bracket(p.ravel(), way)
        is_open = found < high
        sought = p.ravel()[is_open]
        found[is_open] = first_true(lambda x: is_past(x, sought), found[is_open], high[is_open])
        return np.where((p >= 0) & (p <= 1), found.reshape(p.shape), np.nan)[()]

    def _bracket(self, p: Floats, way: int) -> tuple[Floats, Floats]:
        """Bounds on where the lower tail (`way` 1) or the upper (−1) has probability p."""
        return np.full(len(p), self.support[0]), np.full(len(p), self.support[1])

    @functools.cached_property
    def _quadrature(self) -> tuple[Floats, Floats]:
        """Values in order, and their probabilities."""
        scores, weights = score_grid()
        values = scores.copy()
        self.from_scores(values)
        return values, weights

    def _average(self, terms: Floats) -> float:
        """Infinite or NaN if the farthest 10⁻¹³ of the probability still adds to it."""
        weights = self._quadrature[1]
        is_far = np.minimum(weights.cumsum(), weights[::-1].cumsum()[::-1]) < 1e-13
        parts = np.where(weights > 0, terms, 0.0) * weights
        if abs(parts[is_far]).sum() < 0.01 * abs(parts).sum() or not parts.any():
            return float(parts.sum())
        far = parts[is_far].sum()
        return math.copysign(math.inf, far) if 2 * abs(far) > abs(parts[is_far]).sum() else math.nan

    def moment(self, order: int) -> float:
        with np.errstate(all="ignore"):
            return self._average(self._quadrature[0] ** order)

    @functools.cached_property
    def mean(self) -> float:  # type: ignore[override]
        return self.moment(1)

    @functools.cached_property
    def sd(self) -> float:  # type: ignore[override]
        if not math.isfinite(self.mean):
            return math.inf
        values, weights = self._quadrature
        scale = float((abs(values - self.mean) * weights).sum()) or 1.0
        with np.errstate(all="ignore"):
            return scale * math.sqrt(self._average(((values - self.mean) / scale) ** 2))


def real_array(given: ArrayLike, what: str) -> Floats:
    """A copy as finite floats."""
    try:
        if np.iscomplexobj(given):
            raise TypeError
        array = np.array(given, float)
    except (TypeError, ValueError):
        raise InputError(f"{what} must be an array of real numbers.") from None
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise InputError(f"{what} must be finite, but entry {place} is not.")
    return array
