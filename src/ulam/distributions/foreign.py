"""SciPy's distributions, drawn from our streams."""

import math
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import stats

from ulam.arrays import Floats
from ulam.distributions.base import Distribution, Numerical
from ulam.distributions.custom import FromDensity
from ulam.distributions.discrete import Discrete
from ulam.distributions.multivariate import Multivariate, MultivariateNormal
from ulam.distributions.recipes import Stream
from ulam.errors import InputError

_LONGEST_TABLE = 2**20
_CHUNK = 2048


def from_scipy(given: Any) -> Distribution | Multivariate | None:
    """A frozen distribution, or a random variable such as ``stats.Normal()``, as one of ours."""
    if isinstance(given, type(stats.multivariate_normal())):
        return MultivariateNormal(given.mean, given.cov)
    has_moments = hasattr(given, "cov") or (hasattr(given, "df") and hasattr(given, "loc"))
    if has_moments and hasattr(given, "rvs") and type(given).__name__.endswith("_frozen"):
        return _Vector(given)
    if isinstance(given, stats.rv_continuous | stats.rv_discrete):
        if given.numargs:
            raise InputError(f"SciPy's {given.name} needs its parameters: {given.name}(…).")
        given = given()
    if hasattr(given, "icdf"):
        kinds = [kind.__name__ for kind in type(given).__mro__]
        build = _Counts if "DiscreteDistribution" in kinds else _Frozen
        return build(_with_classic_names(given), str(given))
    family: Any = getattr(given, "dist", None)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        return None
    arguments = [*map(str, given.args), *(f"{key}={value}" for key, value in given.kwds.items())]
    name = f"{family.name}({', '.join(arguments)})"
    if hasattr(family, "xk"):
        return Discrete(family.pk, family.xk + (given.support()[0] - family.xk[0]))
    if isinstance(family, stats.rv_discrete):
        return _Counts(given, name)
    # What a family does not define, SciPy finds one point at a time, in milliseconds each.
    if type(family)._cdf is stats.rv_continuous._cdf:
        return FromDensity(given.pdf, _Frozen(given, name).support, vectorized=True)
    is_searched = type(family)._ppf is stats.rv_continuous._ppf
    return (_Searched if is_searched else _Frozen)(given, name)


def _with_classic_names(variable: Any) -> Any:
    same = ("pdf", "logpdf", "pmf", "logpmf", "cdf", "mean", "moment", "support")
    renamed = {"sf": "ccdf", "ppf": "icdf", "isf": "iccdf", "std": "standard_deviation"}
    names = renamed | dict(zip(same, same, strict=True))
    return SimpleNamespace(**{ours: getattr(variable, its, None) for ours, its in names.items()})


class _Frozen(Distribution):
    def __init__(self, law: Any, name: str) -> None:
        self._law, self._name = law, name
        low, high = law.support()
        if np.ndim(low):
            raise InputError(f"SciPy's {name} has arrays for parameters. Give one distribution.")
        if not low <= high:
            raise InputError(f"SciPy's {name} has parameters that are out of range.")
        self.support = float(low), float(high)

    def __repr__(self) -> str:
        return self._name

    @cached_property
    def mean(self) -> float:  # type: ignore[override]
        return float(self._law.mean())

    @cached_property
    def sd(self) -> float:  # type: ignore[override]
        return float(self._law.std())


class _Searched(_Frozen, Numerical):
    """Its quantiles come from bisecting whole arrays."""

    logpdf, moment = Distribution.logpdf, Distribution.moment


class _Counts(_Frozen):
    is_discrete = True

    def __init__(self, law: Any, name: str) -> None:
        super().__init__(law, name)
        middle, reach = self.median, 64
        self.is_whole = middle % 1 == 0
        self._listed: Discrete | None = None
        while self._listed is None and reach <= _LONGEST_TABLE:
            values = middle + np.arange(-reach, reach + 1)
            chances = self.pdf(values)
            if max(chances[0], chances[-1]) * reach < 1e-17 and math.isclose(chances.sum(), 1):
                self._listed = Discrete(chances, values)
            reach *= 4

    def _at_scores(self, scores: Floats) -> Floats:
        return self._listed._at_scores(scores) if self._listed else super()._at_scores(scores)

    def fill(self, stream: Stream, out: Floats) -> None:
        if self._listed:
            self._listed.fill(stream, out)
        elif hasattr(self._law, "rvs"):
            _fill_by_scipy(self._law, stream, out)
        else:
            super().fill(stream, out)


class _Vector(Multivariate):
    """A multivariate t, or a family with a mean and a covariance, such as Dirichlet's."""

    def __init__(self, law: Any) -> None:
        self._law, self.dof = law, float(getattr(law, "df", math.inf))
        moments = (law.loc, law.shape) if hasattr(law, "df") else (law.mean(), law.cov())
        like = MultivariateNormal(*moments)
        self.mean, self.factor, self.is_whole = like.mean, like.factor, hasattr(law, "logpmf")

    def fill(self, stream: Stream, out: Floats) -> None:
        _fill_by_scipy(self._law, stream, out.T)


def _fill_by_scipy(law: Any, stream: Stream, out: Floats) -> None:
    """SciPy's own sampler fills fixed chunks, each from a seed of its own."""
    first, skipped = divmod(stream.start, _CHUNK)
    chunks = [
        law.rvs(_CHUNK, np.random.default_rng([stream.key % 2**64, stream.number, k]))
        for k in range(first, -(-(stream.start + len(out)) // _CHUNK))
    ]
    out[...] = np.concatenate(chunks)[skipped : skipped + len(out)].reshape(out.shape)
