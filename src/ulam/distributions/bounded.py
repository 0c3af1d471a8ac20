"""The continuous families on a range, which measurement work uses for tolerances."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ulam.arrays import Floats
from ulam.distributions.base import BOUND, POSITIVE, Distribution, Numerical
from ulam.distributions.continuous import Continuous, log_gamma_variate, log_of_power
from ulam.distributions.recipes import Random, Recipe
from ulam.engine import vecmath
from ulam.engine.vector import Vector, fma, sqrt, where
from ulam.errors import InputError


class _OnRange(Continuous):
    def _set_support(self, low: float, high: float) -> None:
        super()._set_support(low, high)
        self.width = high - low
        if self.width == math.inf:
            raise InputError(f"{self} is too wide for a float. Use larger units.")
        self.mean = low + self.width / 2


class Uniform(_OnRange):
    """The uniform (rectangular) distribution between `low` and `high`."""

    def __init__(self, low: float = 0, high: float = 1) -> None:
        self._set_support(self._take("low", low), self._take("high", high))
        self.sd = self.width / math.sqrt(12)

    def _in_scipy(self, stats: Any) -> Any:
        return stats.uniform(self.low, self.width)

    def _log_density(self, x: Any) -> Any:
        return 0 * x - math.log(self.width)  # NaN stays NaN.

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(self._variate, self.low, self.width)

    @staticmethod
    def _variate(random: Random, low: Vector, width: Vector) -> Vector:
        return fma(random.uniform(), width, low)


class Triangular(_OnRange):
    """A density that rises in a straight line from `low` to `mode`, and falls to `high`."""

    def __init__(self, low: float, mode: float, high: float) -> None:
        low, self.mode = self._take("low", low), self._take("mode", mode)
        self._set_support(low, self._take("high", high))
        if not self.low <= self.mode <= self.high:
            raise InputError(f"In {self}, the mode must lie between low and high.")
        self._peak = peak = (self.mode - low) / self.width
        self.mean = low + self.width * (1 + peak) / 3
        self.sd = self.width * math.sqrt((1 - peak + peak * peak) / 18)

    def _in_scipy(self, stats: Any) -> Any:
        return stats.triang(self._peak, self.low, self.width)

    def _log_density(self, x: Any) -> Any:
        rise = (x - self.low) / (self.mode - self.low) if self.mode > self.low else 1.0
        fall = (self.high - x) / (self.high - self.mode) if self.mode < self.high else 1.0
        return np.log(np.minimum(rise, fall)) + math.log(2 / self.width)

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(self._variate, self.low, self.high, self._peak)

    @staticmethod
    def _variate(random: Random, low: Vector, high: Vector, peak: Vector) -> Vector:
        u = random.uniform()
        inwards = (high - low) * sqrt(where(u < peak, u * peak, (1 - u) * (1 - peak)))
        return where(u < peak, low + inwards, high - inwards)


class Arcsine(_OnRange):
    """The U-shaped distribution of a sinusoid that swings between `low` and `high`."""

    def __init__(self, low: float = 0, high: float = 1) -> None:
        self._set_support(self._take("low", low), self._take("high", high))
        self.sd = self.width / math.sqrt(8)

    def _in_scipy(self, stats: Any) -> Any:
        return stats.arcsine(self.low, self.width)

    def _log_density(self, x: Any) -> Any:
        return -0.5 * (np.log(x - self.low) + np.log(self.high - x)) - math.log(math.pi)

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(self._variate, self.low, self.high)

    @staticmethod
    def _variate(random: Random, low: Vector, high: Vector) -> Vector:
        # Measured from the nearer end, where the values crowd.
        turn = random.uniform() - 0.5
        sine = vecmath.sin(math.pi / 2 * turn)
        inwards = (high - low) * (sine * sine)
        return where(turn > 0, low + inwards, high - inwards)


class CurvilinearTrapezoid(_OnRange, Numerical):
    """A uniform distribution whose limits `low` and `high` are only known to within ±`d`.

    The midpoint is fixed, and the half-width is itself uniform (JCGM 101:2008, 6.4.3).
    """

    def __init__(self, low: float, high: float, d: float) -> None:
        low, high = self._take("low", low), self._take("high", high)
        self.d = self._take("d", d, POSITIVE)
        self._set_support(low, high)
        if self.d > self.width / 2:
            raise InputError(f"In {self}, d must be at most half of high − low.")
        self.support = low - self.d, high + self.d
        self.sd = math.hypot(self.width / math.sqrt(12), self.d / 3)

    def _depth(self, x: Any) -> tuple[Any, Any]:
        """How far x is inside the support, up to the flat top; and 4d times the density."""
        reach = self.width / 2 + self.d
        depth = np.clip(reach - abs(x - self.mean), 0.0, 2 * self.d)
        return depth, -np.log1p(-depth / reach)

    def _log_density(self, x: Any) -> Any:
        return np.log(self._depth(x)[1] / (4 * self.d))

    def _beyond(self, x: Floats, is_far_side: Any) -> Any:
        with np.errstate(all="ignore"):
            depth, height = self._depth(x)
            tail = (depth - np.nan_to_num(abs(x - self.mean) * height)) / (4 * self.d)
        return np.where(is_far_side, 1 - tail, tail)[()]

    def pdf(self, x: ArrayLike) -> Any:
        return np.exp(self.logpdf(x))

    def cdf(self, x: ArrayLike) -> Any:
        return self._beyond(np.asarray(x, float), np.greater(x, self.mean))

    def sf(self, x: ArrayLike) -> Any:
        return self._beyond(np.asarray(x, float), np.less(x, self.mean))

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(self._variate, self.mean, self.width, 4 * self.d)

    @staticmethod
    def _variate(random: Random, middle: Vector, width: Vector, play: Vector) -> Vector:
        return fma(fma(random.uniform() - 0.5, play, width), random.uniform() - 0.5, middle)


class TruncatedNormal(Continuous, Numerical):
    """The normal of mean `mu` and deviation `sigma`, restricted to lie from `low` to `high`."""

    def __init__(
        self, mu: float, sigma: float, low: float = -math.inf, high: float = math.inf
    ) -> None:
        self.mu, self.sigma = self._take("mu", mu), self._take("sigma", sigma, POSITIVE)
        self._set_support(self._take("low", low, BOUND), self._take("high", high, BOUND))

    # Only the moments are numerical: SciPy's cancel away in a far tail or a narrow range.
    ppf, isf = Distribution.ppf, Distribution.isf

    def _in_scipy(self, stats: Any) -> Any:
        ends = ((end - self.mu) / self.sigma for end in self.support)
        return stats.truncnorm(*ends, self.mu, self.sigma)

    def _log_density(self, x: Any) -> Any:
        at, height = self._anchor
        return height - 0.5 * ((x - at) / self.sigma) * ((x + at - 2 * self.mu) / self.sigma)

    @cached_property
    def _anchor(self) -> tuple[float, float]:
        return self.median, float(self._law.logpdf(self.median))


class Beta(Continuous):
    """The distribution on (0, 1) whose density goes as x^(a − 1)·(1 − x)^(b − 1)."""

    support = (0.0, 1.0)

    def __init__(self, a: float, b: float) -> None:
        self.a, self.b = self._take("a", a, POSITIVE), self._take("b", b, POSITIVE)
        total = self.a + self.b
        self.mean = self.a / total
        self.sd = math.sqrt(self.mean * (self.b / total) / (total + 1))

    def _in_scipy(self, stats: Any) -> Any:
        return stats.beta(self.a, self.b)

    def _log_density(self, x: Any) -> Any:
        from scipy.special import betaln

        falling = (self.b - 1) * np.log1p(-x) if self.b != 1 else 0.0
        return log_of_power(x, self.a - 1) + falling - betaln(self.a, self.b)

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(self._variate if min(self.a, self.b) >= 1 else self._spiked, self.a, self.b)

    @staticmethod
    def _variate(random: Random, a: Vector, b: Vector) -> Vector:
        x = random.gamma(a)
        return x / (x + random.gamma(b))

    @staticmethod
    def _spiked(random: Random, a: Vector, b: Vector) -> Vector:
        log_odds = log_gamma_variate(random, a) - log_gamma_variate(random, b)
        odds = vecmath.exp(-abs(log_odds))
        smaller = odds / (1 + odds)
        return where(log_odds < 0, smaller, 1 - smaller)
