"""New data from the fitted model, with noise as like the experiment's own as the data can show."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.engine.linalg import norms, product
from ulam.errors import InputError
from ulam.fitting.checks import CHI2_ALARM
from ulam.fitting.counts import LEAST_VARIANCE, Counts
from ulam.fitting.fitted import Fitted
from ulam.fitting.influence import spare_shares
from ulam.fitting.noise import Noise
from ulam.fitting.result import Fit
from ulam.fitting.schemes import Resamples, Scheme, SimulatedCounts, scheme_for, simulation
from ulam.fitting.x_errors import XErrors
from ulam.tables import as_column

# Akaike's penalty would see a trend in the noise where there is none once in six times.
_TREND_EVIDENCE = 4.0
_LOG_RATIOS = np.linspace(-5, 5, 41)
_ROWS_EXAMINED = 20_000


@dataclass(frozen=True, eq=False)
class Rehearsal:
    fitted: Fitted
    scheme: Scheme
    key: int
    description: str
    imitated: Sequence[str] = ()
    """The codes of the fit's problems that the new data will have too."""

    @classmethod
    def of(cls, fit: Fit, sigma: Any, key: int) -> Rehearsal:
        fitted, noise = fit.fitted, fit.fitted.experiment.noise
        if sigma is not None:
            sizes = _given(sigma, noise, fit.n)
            return cls(fitted, simulation(fitted, sizes), key, "the noise given", ["poor-fit"])
        if fit.is_drifting:
            scheme, codes = scheme_for("serial", fitted, key), ["poor-fit", "serial-dependence"]
            return cls(fitted, scheme, key, "noise correlated like the residuals", codes)
        is_sound = noise.is_known and (fit.p_value is None or fit.p_value >= CHI2_ALARM)
        if is_sound:
            described = noise.source if isinstance(noise, Counts) else f"noise from {noise.source}"
            return cls(fitted, simulation(fitted, np.ones(fit.n)), key, described)
        if isinstance(noise, Counts):
            means = np.maximum(fitted.values, LEAST_VARIANCE)
            ratio = max(float(norms(fitted.residuals / np.sqrt(means))) ** 2 / fitted.dof, 1.01)
            scheme = _ClumpedCounts(fit.n, 1.0, len(fitted.point), means, ratio)
            described = f"counts of {ratio:.3g} times Poisson's variance"
            return cls(fitted, scheme, key, described, ["poor-fit"])
        if fitted.is_exact:
            raise InputError("The model fits exactly, so give the noise to simulate, as sigma.")
        sizes = _like_the_residuals(fitted)
        ratio = sizes.max() / sizes.min()
        trend = f", whose size varies {ratio:.2g}-fold as theirs does" * int(ratio > 1)
        described = f"normal noise as large as the residuals{trend}"
        return cls(fitted, simulation(fitted, sizes), key, described, ["poor-fit"])

    def repeats(self, trials: range) -> Iterator[Fitted]:
        fitted, noise = self.fitted, self.fitted.experiment.noise
        _, residuals, inputs = self.scheme.draw(self.key, trials)
        drawn = (inputs if residuals is None else residuals).swapaxes(1, 2)
        for lane in drawn.reshape(-1, drawn.shape[2])[: len(trials)]:
            if residuals is None:
                y, *x = lane[len(fitted.point) :].reshape(-1, self.scheme.rows).copy()
                names = noise.x_sigma if isinstance(noise, XErrors) else ()
                yield fitted.repeated(y, dict(zip(names, x, strict=True)))
            else:
                yield fitted.repeated(
                    fitted.values + noise.coloured(lane * self.scheme.typical), {}
                )


@dataclass(frozen=True, eq=False)
class _ClumpedCounts(SimulatedCounts):
    """Negative binomial, with a variance of `ratio` times the mean."""

    ratio: float

    def draw(self, key: int, resamples: range) -> Resamples:
        inputs = super().draw(key, resamples).inputs
        counts, stream = inputs[:, self.parameters :], np.random.default_rng([key, resamples.start])
        sizes = self.means[:, None] / (self.ratio - 1)
        counts[:] = stream.negative_binomial(sizes, 1 / self.ratio, counts.shape)
        return Resamples(inputs=inputs)


def _given(sigma: Any, noise: Noise, rows: int) -> Floats:
    sizes = as_column("sigma", np.atleast_1d(sigma)).one_per_row().values
    if type(noise) is not Noise or len(sizes) not in (1, rows) or not (sizes > 0).all():
        raise InputError(
            "The noise to simulate takes one positive size, or one for each row used, and only "
            "for a fit with independent normal errors in the response."
        )
    return np.broadcast_to(sizes, rows) / (1.0 if noise.sigma is None else noise.sigma)


def _like_the_residuals(fitted: Fitted) -> Floats:
    """Equal sizes, unless the data clearly prefer a trend along a predictor or the curve."""
    solution = fitted.solution
    spare, step = spare_shares(solution), -(-len(fitted.values) // _ROWS_EXAMINED)
    squares = (np.square(solution.optimum.residuals / solution.scatter) / spare)[::step]
    informative = np.isfinite(spare[::step])
    best, shape = _TREND_EVIDENCE, np.zeros(len(spare))
    for along in [fitted.values, *fitted.first.model.observations.predictors]:
        position = (along - along.min()) / (np.ptp(along) or 1.0)
        logs = np.outer(_LOG_RATIOS, position[::step][informative])
        scaled = product(np.exp(-2 * logs), squares[informative]) / squares.sum()
        # Twice the gain in the log-likelihood, with the overall size at its best.
        gains = -informative.sum() * np.log(scaled) - 2 * logs.sum(axis=1)
        if gains.max() > best:
            best, shape = gains.max(), _LOG_RATIOS[gains.argmax()] * position
    sizes = np.exp(shape)
    return sizes * float(norms(solution.optimum.residuals / sizes)) / math.sqrt(solution.dof)
