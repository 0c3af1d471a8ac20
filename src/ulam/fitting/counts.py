"""Poisson counts, fitted by maximum likelihood: least squares on the deviance residuals."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.engine.linalg import inverse, norms, product, triangular_factor
from ulam.errors import InputError
from ulam.fitting.noise import Misfit, Noise
from ulam.functions.function import Function
from ulam.results.result import Problem

if TYPE_CHECKING:
    from ulam.fitting.experiment import Experiment
    from ulam.fitting.fitted import Fitted

LEAST_VARIANCE = 1e-6
"""Below this mean the variance stops falling, so the likelihood goes on smoothly through zero."""

_SERIES_REACH = 2e-3
_NEGLIGIBLE_LEVERAGE = 0.02
_MAX_REWEIGHTINGS = 20


@stored("poisson-noise")
@dataclass(frozen=True, eq=False)
class Counts(Noise):
    source: ClassVar[str] = "Poisson noise"
    statistic: ClassVar[str] = "deviance"
    shortfall: ClassVar[str] = "Poisson noise doesn't explain the scatter"
    excuse: ClassVar[str] = "the counts are not independent"
    refusals: ClassVar[dict[str, str]] = dict.fromkeys(
        ["residual", "wild", "serial"], "it would give negative and fractional counts"
    )

    @classmethod
    def of(cls, y: Floats, place: Callable[[int], str]) -> Counts:
        is_count = (y >= 0) & (np.abs(y - np.rint(y)) <= 1e-9 * np.maximum(y, 1))
        if not is_count.all():
            bad = int(is_count.argmin())
            raise InputError(
                f"Poisson noise needs counts, but the response is {y[bad]:g} at {place(bad)}. Fit "
                "the raw counts, with any exposure and background in the model."
            )
        return cls()

    @property
    def is_known(self) -> bool:
        return True

    def first_sigma(self, y: Floats) -> Floats:
        return np.sqrt(y + 1)

    def restated(
        self, experiment: Experiment, function: Function, point: Floats
    ) -> tuple[Function, Floats]:
        return Misfit(functools.partial(_residuals, function), [experiment.y]).in_place_of(function)

    def basis(self, fitted: Fitted) -> tuple[Floats, bool]:
        """From Fisher's information, with no row's variance below the error of its own mean.

        A fit that touches zero would otherwise claim to know its value there exactly.
        """
        slopes, variances = fitted.slopes, np.maximum(fitted.values, LEAST_VARIANCE)
        is_pinned = False
        for attempt in range(_MAX_REWEIGHTINGS):
            basis = inverse(triangular_factor((slopes / np.sqrt(variances)).T))
            errors = norms(product(basis.T, slopes), axis=0)
            leverages = np.square(errors) / variances
            if not attempt:
                is_pinned = leverages[fitted.values < 10 * LEAST_VARIANCE].sum() > 0.1
            if leverages[errors > 1.01 * variances].sum() < _NEGLIGIBLE_LEVERAGE:
                break
            variances = np.maximum(variances, errors)
        return basis, bool(is_pinned)

    def p_value(self, fitted: Fitted) -> float | None:
        """Dean and Lawless's test of dispersion, which at large counts is Pearson's χ².

        The deviance does not follow χ² at small counts. This has known cumulants at any, and
        three of them set the χ² that it is compared with.
        """
        from scipy.special import chdtrc

        y, means = fitted.experiment.y, np.maximum(fitted.values, LEAST_VARIANCE)
        spare = np.maximum(1 - fitted.solution.leverages, 0)
        weights, shares = 1 / (means + 1), means / (means + 1)
        excess = float((weights * (np.square(y - means) - y) + (1 - spare) * shares).sum())
        variance = float((2 * spare * shares**2).sum())
        third = float((spare * shares**2 * (8 * shares + 4 * weights)).sum())
        if not third or y.sum() < 2:  # One count can fall only one way.
            return None
        dof = 8 * variance**3 / third**2
        return float(chdtrc(dof, max(dof + excess * math.sqrt(2 * dof / variance), 0)))

    def problems(self, fitted: Fitted) -> list[Problem]:
        """The fit all but ignores such a count, where the exact likelihood would bend to it."""
        y = fitted.experiment.y
        if not (is_stray := (y > 0) & (fitted.values < LEAST_VARIANCE)).any():
            return []
        row = int(is_stray.argmax())
        cause = (
            f"The count is {y[row]:g} at {fitted.experiment.places(row)}, where the model expects "
            "less than one in a million."
        )
        return [Problem("stray-count", cause, "Add a background, or leave out such rows.")]

    def standardised(self, fitted: Fitted) -> Floats:
        """Dunn and Smyth's quantile residuals. Any others are smooth along a run of zeros."""
        from scipy.special import ndtri, pdtr

        y, means = np.rint(fitted.experiment.y), np.maximum(fitted.values, LEAST_VARIANCE)
        residuals, is_small = fitted.solution.optimum.residuals.copy(), means < 30
        y, means = y[is_small], means[is_small]
        below = np.where(y > 0, pdtr(np.maximum(y - 1, 0), means), 0.0)
        # A fixed stream, so that a fit never depends on a seed.
        jitter = np.random.Generator(np.random.Philox(0)).random(len(y))
        residuals[is_small] = np.clip(ndtri(below + jitter * (pdtr(y, means) - below)), -8, 8)
        return residuals


def _residuals(function: Function, point: Any, data: Sequence[Any]) -> Any:
    return deviance_residuals(function.within(point), data[0])


def deviance_residuals(mean: Any, y: Any) -> Any:
    """The signed root of 2∫(y − t)/max(t, LEAST_VARIANCE) dt, from the mean to y."""
    floor = LEAST_VARIANCE
    rate = np.maximum(mean, floor)
    ratio = rate / np.maximum(y, 1.0)
    excess = ratio - 1
    below_floor = (rate - mean) * (2 * y - rate - mean) * (1 / floor)
    twice = np.where(y == 0, 2 * rate - floor, 2 * y * (excess - np.log(ratio)) + below_floor)
    far = np.sqrt(twice) * np.where(rate < y, 1.0, -1.0)
    # The root has no digits left, and no slope, where the mean meets the count.
    near = np.sqrt(y) * excess * (-1 + excess * (1 / 3 + excess * (-7 / 36 + excess * (73 / 540))))
    of_counts = np.where(np.abs(excess) < _SERIES_REACH, near, far)
    return np.where(y == 0, np.where(mean > floor, far, mean * -(floor**-0.5)), of_counts)
