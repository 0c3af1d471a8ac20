"""The continuous families.

Each writes its own log-density in NumPy's terms, so that a posterior with it as a prior compiles.
"""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ulam.arrays import Floats
from ulam.distributions.base import NOT_NEGATIVE, POSITIVE, Distribution
from ulam.distributions.discrete import Discrete
from ulam.distributions.recipes import Random, Recipe
from ulam.engine import vecmath
from ulam.engine.vector import Vector, fma, sqrt

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class Continuous(Distribution):
    def _log_density(self, x: Any) -> Any:
        """Within the support."""
        raise NotImplementedError

    def logpdf(self, x: ArrayLike) -> Any:
        at: Any = np.asarray(x, float) if isinstance(x, list | tuple | int | float) else x
        low, high = self.support
        with np.errstate(all="ignore"):
            is_outside = (at < low) | (at > high) | (abs(at) == math.inf)
            found = np.where(is_outside, -math.inf, self._log_density(at))
        return found[()] if isinstance(found, np.ndarray) else found


def log_of_power(x: Any, exponent: float) -> Any:
    return exponent * np.log(x) if exponent else 0.0


def log_gamma_variate(random: Random, shape: Vector) -> Vector:
    """For any shape, from G(a) = G(a + 1)·U^(1/a), which itself may underflow."""
    return vecmath.log(random.gamma(shape + 1)) + vecmath.log(random.uniform()) / shape


class Normal(Continuous):
    """The normal (Gaussian) distribution. With an `sd` of 0 it is an exact value.

    Examples
    --------
    >>> Normal(1, 2).variance
    4.0
    """

    def __init__(self, mean: float = 0, sd: float = 1) -> None:
        self.mean, self.sd = self._take("mean", mean), self._take("sd", sd, NOT_NEGATIVE)
        if self.sd == 0:
            self.support, self.is_discrete = (self.mean, self.mean), True

    def _in_scipy(self, stats: Any) -> Any:
        return stats.norm(self.mean, self.sd) if self.sd else Discrete([1], [self.mean])

    def _log_density(self, x: Any) -> Any:
        if self.sd == 0:
            return 0.0
        return -0.5 * ((x - self.mean) / self.sd) ** 2 - (math.log(self.sd) + LOG_ROOT_TWO_PI)

    def from_scores(self, scores: Floats) -> None:
        scores *= self.sd
        scores += self.mean

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(self._variate, self.mean, self.sd)

    @staticmethod
    def _variate(random: Random, mean: Vector, sd: Vector) -> Vector:
        return fma(random.normal(), sd, mean)


class LogNormal(Continuous):
    """A variable whose natural logarithm is normal, with mean `mu` and deviation `sigma`."""

    support = (0.0, math.inf)

    def __init__(self, mu: float = 0, sigma: float = 1) -> None:
        self.mu, self.sigma = self._take("mu", mu), self._take("sigma", sigma, POSITIVE)
        with np.errstate(over="ignore"):
            square = np.square(self.sigma)
            self.mean = float(np.exp(self.mu + square / 2))
            self.sd = self.mean * math.sqrt(np.expm1(square))

    def _in_scipy(self, stats: Any) -> Any:
        return stats.lognorm(self.sigma, scale=np.exp(self.mu))

    def _log_density(self, x: Any) -> Any:
        return np.where(
            x == 0, -math.inf, Normal(self.mu, self.sigma).logpdf(np.log(x)) - np.log(x)
        )

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(self._variate, self.mu, self.sigma)

    @staticmethod
    def _variate(random: Random, mu: Vector, sigma: Vector) -> Vector:
        return vecmath.exp(fma(random.normal(), sigma, mu))


class Exponential(Continuous):
    """The waiting time for an event that happens at this `rate`. Its mean is 1/rate."""

    support = (0.0, math.inf)

    def __init__(self, rate: float = 1) -> None:
        self.rate = self._take("rate", rate, POSITIVE)
        self.mean = self.sd = 1 / self.rate

    def _in_scipy(self, stats: Any) -> Any:
        return stats.expon(scale=self.mean)

    def _log_density(self, x: Any) -> Any:
        return math.log(self.rate) - self.rate * x

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(self._variate, -self.mean)

    @staticmethod
    def _variate(random: Random, minus_mean: Vector) -> Vector:
        return vecmath.log(random.uniform()) * minus_mean


class Gamma(Continuous):
    """The gamma distribution, of mean shape·scale. χ² with k dof is ``Gamma(k/2, 2)``."""

    support = (0.0, math.inf)

    def __init__(self, shape: float, scale: float = 1) -> None:
        self.shape = self._take("shape", shape, POSITIVE)
        self.scale = self._take("scale", scale, POSITIVE)
        self.mean, self.sd = self.shape * self.scale, math.sqrt(self.shape) * self.scale

    def _in_scipy(self, stats: Any) -> Any:
        return stats.gamma(self.shape, scale=self.scale)

    def _log_density(self, x: Any) -> Any:
        constant = math.lgamma(self.shape) + math.log(self.scale)
        return log_of_power(x / self.scale, self.shape - 1) - x / self.scale - constant

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(self._variate if self.shape >= 1 else self._spiked, self.shape, self.scale)

    @staticmethod
    def _variate(random: Random, shape: Vector, scale: Vector) -> Vector:
        return random.gamma(shape) * scale

    @staticmethod
    def _spiked(random: Random, shape: Vector, scale: Vector) -> Vector:
        return vecmath.exp(log_gamma_variate(random, shape) + vecmath.log(scale))


class StudentT(Continuous):
    """loc + scale·t, where t has Student's distribution with `dof` degrees of freedom.

    It describes a mean of dof + 1 readings whose standard error is `scale`.
    """

    def __init__(self, dof: float, loc: float = 0, scale: float = 1) -> None:
        self.dof, self.loc = self._take("dof", dof, POSITIVE), self._take("loc", loc)
        self.scale = self._take("scale", scale, POSITIVE)
        self.mean = self.loc if self.dof > 1 else math.nan
        self.sd = self.scale * math.sqrt(self.dof / (self.dof - 2)) if self.dof > 2 else math.inf

    def _in_scipy(self, stats: Any) -> Any:
        return stats.t(self.dof, self.loc, self.scale)

    def _log_density(self, x: Any) -> Any:
        t = (x - self.loc) / self.scale
        return self._log_peak - (self.dof + 1) / 2 * np.log1p(t * t / self.dof)

    @cached_property
    def _log_peak(self) -> float:
        return float(self._law.logpdf(self.loc))

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(self._variate, self.dof, self.loc, self.scale)

    @staticmethod
    def _variate(random: Random, dof: Vector, loc: Vector, scale: Vector) -> Vector:
        """Bailey's (1994) analogue of Box and Muller's transform, which rejects nothing."""
        exponent = vecmath.log(random.uniform()) * (-1 / dof)
        # √(e^2y − 1), in a form that overflows no sooner than the variate does.
        radius = vecmath.exp(exponent) * sqrt(-dof * vecmath.expm1(-2 * exponent))
        return fma(radius * vecmath.cos(math.pi * random.uniform()), scale, loc)
