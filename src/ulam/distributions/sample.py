"""A summary of draws, beside the distribution that they came from."""

import math

import numpy as np

from ulam.arrays import Floats
from ulam.distributions.base import Distribution
from ulam.distributions.multivariate import MultivariateNormal
from ulam.distributions.reading import Drawable
from ulam.engine.accumulators import Moments
from ulam.engine.linalg import norms
from ulam.functions.formula import default_names
from ulam.results.estimate import Estimate
from ulam.results.result import Result
from ulam.statistics.intervals import Percentile


def marginals(law: Drawable) -> list[Distribution]:
    if isinstance(law, Distribution):
        return [law]
    assert isinstance(law, MultivariateNormal), "Text describes no other vector."
    return [*law.marginals]


def _exact_moments(law: Distribution) -> str:
    if not math.isfinite(law.mean):
        return "the median, since the distribution has no finite mean or sd"
    return f"exact mean {law.mean:.6g}, sd {law.sd:.6g}"


def describe(law: Drawable, draws: Floats, level: float, seed: int) -> Result:
    """The mean, deviation and central interval of each column."""
    count, width = draws.shape
    with np.errstate(all="ignore"):
        moments = Moments.of(draws.astype(float, copy=False))
        factor = moments.factor if count > 1 else np.full((width, width), np.nan)
    estimates = []
    for k, (name, exact) in enumerate(zip(default_names(width), marginals(law), strict=True)):
        rule, error = Percentile(np.sort(draws[:, k])), float(norms(factor[k]))
        median, has_mean = rule(0)[0], math.isfinite(exact.mean)
        estimates.append(
            Estimate(
                name,
                float(moments.mean[k]) if has_mean else median,
                error,
                rule,
                level,
                mc_error=error / math.sqrt(count) if has_mean else 0.0,
                median=median,
                remark=_exact_moments(exact),
            )
        )
    method = f"{count:,} draw{'s' * (count > 1)}, seed {seed}."
    return Result(
        estimates=estimates,
        factor=factor,
        level=level,
        n=count,
        heading=[repr(law)],
        method=method,
        seed=seed,
    )
