"""Correlated normal variables, and the checks on a covariance."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ulam.arrays import Floats
from ulam.distributions.base import real_array
from ulam.distributions.continuous import LOG_ROOT_TWO_PI, Normal
from ulam.distributions.recipes import NORMALS, Stream
from ulam.engine.linalg import inverse, norms, svd
from ulam.errors import InputError, listed

_ROUNDING = 1e-10


def correlation_factor(matrix: Floats, names: Sequence[str], what: str) -> Floats:
    """F with F·Fᵀ equal to a correlation matrix, which may be singular; or a refusal."""
    for flaw, is_flawed in {
        "is not symmetric: it gives {0} and {1} a correlation of {2:.6g} and of {3:.6g}": (
            abs(matrix - matrix.T) > 1e-7
        ),
        "gives {0} and {1} a correlation of {2:.6g}, but none lies outside ±1": (
            abs(matrix) > 1 + _ROUNDING
        ),
    }.items():
        if is_flawed.any():
            i, j = np.argwhere(is_flawed)[0]
            raise InputError(
                f"{what} {flaw.format(names[i], names[j], matrix[i, j], matrix[j, i])}."
            )
    # The shift makes every eigenvalue positive, so that the singular vectors are eigenvectors.
    size = len(matrix)
    axes, shifted, _ = svd((matrix + matrix.T) / 2 + size * np.eye(size))
    variances = shifted - size
    if variances[-1] < -_ROUNDING * size:
        culprits = [names[k] for k in np.sort(np.argsort(-abs(axes[:, -1]))[:6])]
        raise InputError(
            f"{what} is not positive semi-definite: no variables can have these correlations "
            f"among {listed(culprits)} at once. Check their signs, or give more digits."
        )
    kept = variances > 16 * size * np.finfo(float).eps
    return np.ascontiguousarray(axes[:, kept] * np.sqrt(variances[kept]))


def fill_correlated(factor: Floats, stream: Stream, out: Floats) -> None:
    """Centred normal vectors of covariance factor·factorᵀ, one in each column of `out`."""
    from ulam.distributions.kernels import in_lanes, mix

    normals = np.empty((factor.shape[1], out.shape[1]))
    for k, row in enumerate(normals):
        NORMALS.fill(stream.part(k), row)
    mix(factor, in_lanes(normals), in_lanes(out))


class Multivariate:
    """Several variables that are drawn together."""

    mean: Floats
    factor: Floats
    dof = math.inf
    is_whole = calls_users_code = False

    def fill(self, stream: Stream, out: Floats) -> None:
        """Write a vector into each column."""
        raise NotImplementedError


class MultivariateNormal(Multivariate):
    """Normal variables with means `mean` and covariance matrix `cov`, which may be singular.

    Attributes
    ----------
    mean, sd, cov
    factor
        A square root F of the covariance, F·Fᵀ.
    marginals
        The distribution of each variable by itself, with its quantiles and moments.
    """

    def __init__(self, mean: ArrayLike, cov: ArrayLike) -> None:
        self.mean, self.cov = real_array(mean, "The mean"), real_array(cov, "The covariance")
        if self.mean.ndim != 1 or not self.mean.size or self.cov.shape != self.mean.shape * 2:
            raise InputError(
                "MultivariateNormal needs a list of means and a square covariance of the same "
                f"size, not shapes {self.mean.shape} and {self.cov.shape}."
            )
        variances = self.cov.diagonal()
        if variances.min() < 0:
            raise InputError(
                f"The covariance gives variable {variances.argmin()} a negative variance, "
                f"{variances.min():g}."
            )
        self.sd = np.sqrt(variances)
        # Judged as correlations, so that units cannot hide a flaw or invent one.
        with np.errstate(all="ignore"):
            self._correlation = np.where(self.cov == 0, 0.0, self.cov / self.sd / self.sd[:, None])
            np.fill_diagonal(self._correlation, 1.0)
            names = [f"variable {k}" for k in range(len(self.sd))]
            root = correlation_factor(self._correlation, names, "The covariance")
        self.factor = root * self.sd[:, None]

    def __repr__(self) -> str:
        return f"MultivariateNormal({len(self.mean)} variables)"

    @property
    def marginals(self) -> list[Normal]:
        return [Normal(mean, sd) for mean, sd in zip(self.mean, self.sd, strict=True)]

    def _scores(self, x: Any) -> Any:
        """Each variable in deviations from its mean, so that units play no part."""
        if not self.sd.all() or self.factor.shape[1] < len(self.sd):
            raise InputError("The covariance is singular, so there is no density. Use .marginals.")
        if (np.shape(x) or (1,))[-1] != len(self.sd):
            raise InputError(f"{self} takes points along the last axis, not shape {np.shape(x)}.")
        return (x - self.mean) / self.sd

    @functools.cached_property
    def _whitening(self) -> tuple[Floats, float]:
        """The matrix that makes scores independent, and the log-density at the mean."""
        root = self.factor / self.sd[:, None]
        log_determinant = np.log(self.sd).sum() + np.log(norms(root, axis=0)).sum()
        return inverse(root).T, -log_determinant - len(root) * LOG_ROOT_TWO_PI

    def logpdf(self, x: ArrayLike) -> Any:
        """The log-density at points along the last axis."""
        scores = self._scores(x)
        whitening, peak = self._whitening
        return peak - 0.5 * np.sum((scores @ whitening) ** 2, axis=-1)

    def pdf(self, x: ArrayLike) -> Any:
        """The density at points along the last axis."""
        return np.exp(self.logpdf(x))

    def cdf(self, x: ArrayLike) -> Any:
        """The chance that no variable exceeds its entry of x."""
        from scipy import stats

        law = stats.multivariate_normal(cov=self._correlation, allow_singular=True, seed=0)
        return law.cdf(self._scores(x))

    def fill(self, stream: Stream, out: Floats) -> None:
        fill_correlated(self.factor, stream, out)
        out += self.mean[:, None]
