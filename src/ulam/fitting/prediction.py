"""The fitted curve at new places, with its confidence and prediction bands."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.engine.linalg import norms, product
from ulam.errors import InputError
from ulam.fitting.bands import Band, count_limits
from ulam.fitting.counts import Counts
from ulam.fitting.elsewhere import Tangent, curve_at, read_predictors
from ulam.fitting.fitted import Fitted
from ulam.fitting.x_errors import XErrors, total_sigma
from ulam.functions.function import Function
from ulam.results.digits import Digits
from ulam.results.estimate import Estimate
from ulam.results.level import check_level, percent
from ulam.results.result import Result
from ulam.statistics.intervals import student_multiple
from ulam.tables import TimeScale, as_column

if TYPE_CHECKING:
    from ulam.fitting.of_fit import OfFit

BORROWED = "Linearised, from covariance errors."

_ROWS_SHOWN = 100
# Past this many rows times places, one stretch serves every place.
_STRETCHES_WORTH_FINDING = 10**7


class Spread(NamedTuple):
    """A result's errors, as a band needs them."""

    result: Result
    dof: float
    replicates: Floats | None = None
    """Of every quantity. Without them the model is linearised."""
    stretch: Callable[[Floats], tuple[float, float]] | None = None
    """From a gradient to the degrees of freedom and a factor, in place of `dof`."""
    relies_on_sigma: bool = True
    is_borrowed: bool = False
    """If so the errors are the fit's covariance ones, for want of the result's own."""
    is_posterior: bool = False
    """If so the curve is the mean of the replicates', which priors may draw from the best fit."""
    scatter: float | None = None
    """In place of the fit's own."""


@stored("predicted-points")
@dataclass(frozen=True, eq=False)
class _Points(Sequence[Estimate]):
    """Made as they are asked for, since a curve may have millions."""

    x: Mapping[str, Floats]
    time_scales: Mapping[str, TimeScale]
    band: Band
    level: float

    def __len__(self) -> int:
        return len(self.band.values)

    def __getitem__(self, index: Any) -> Any:
        rows = range(len(self))[index]
        if isinstance(rows, range):
            return [self[row] for row in rows]
        place = ", ".join(f"{name} = {self._written(name, x[rows])}" for name, x in self.x.items())
        value, error = float(self.band.values[rows]), float(self.band.errors[rows])
        return Estimate(place or "prediction", value, error, self.band.at(rows), self.level)

    def _written(self, name: str, x: Any) -> str:
        if (scale := self.time_scales.get(name)) and scale.origin:
            return str(np.datetime_as_string(scale.to_dates(x), unit="auto"))
        return " ".join(f"{number:.12g}" for number in np.ravel(x))


@stored("prediction")
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Prediction(Result):
    """The curve at some places, on the left side's scale.

    `values`, `errors` and the ends of `interval` are arrays, or numbers for a single x.

    Attributes
    ----------
    x
        The places, by the predictor's name.
    noise
        The standard deviation of a new measurement at each; None if that is not known.
    """

    x: Mapping[str, Floats]
    band: Band
    noise: Floats | None
    noise_dof: float
    is_counts: bool
    is_single: bool

    @property
    def values(self) -> Floats:
        return self.band.values

    @property
    def errors(self) -> Floats:
        return self.band.errors

    @property
    def value(self) -> Any:
        return self._shaped(self.values)

    @property
    def error(self) -> Any:
        return self._shaped(self.errors)

    def interval(self, level: float | None = None) -> tuple[Any, Any]:
        """The confidence band: where the true curve lies, at each place by itself."""
        low, high = self.band.ends(self._level(level))
        return self._shaped(low), self._shaped(high)

    def prediction_interval(self, level: float | None = None) -> tuple[Any, Any]:
        """The prediction band: where a new measurement will fall."""
        low, high = self._new_ends(self._level(level), slice(None))
        return self._shaped(low), self._shaped(high)

    def _new_ends(self, level: float, rows: Any) -> tuple[Floats, Floats]:
        values = self.values[rows]
        if self.is_counts:
            return count_limits(values, self.errors[rows], np.square(self._noise()[rows]), level)
        noise = student_multiple(level, self.noise_dof) * self._noise()[rows]
        low, high = self.band.ends(level, rows)
        return values - np.hypot(values - low, noise), values + np.hypot(high - values, noise)

    def _noise(self) -> Floats:
        if self.noise is None:
            raise InputError(
                "The error bars differ from row to row, so give those of the new measurements: "
                "predict(x, sigma=…)."
            )
        return self.noise

    def _level(self, level: float | None) -> float:
        return self.level if level is None else check_level(level)

    def _shaped(self, array: Floats) -> Any:
        return float(array[0]) if self.is_single else array

    def _table(self) -> list[list[str]]:
        rows = np.unique(np.linspace(0, len(self) - 1, _ROWS_SHOWN).round().astype(int))
        shown = [self.estimates[row] for row in rows]
        table = [["", *self._titles()], *([e.name, *self._cells(e)[:2]] for e in shown)]
        if self.noise is not None:
            table[0].append(f"{percent(self.level)} of new measurements")
            ends = zip(*self._new_ends(self.level, rows), strict=True)
            for line, estimate, (low, high) in zip(table[1:], shown, ends, strict=True):
                digits = Digits.following(estimate.value, (high - low) / 2, (low, high))
                write = "{:.0f}".format if self.is_counts else digits.number
                line.append(f"{write(low)} to {write(high)}")
        return table

    def _paragraphs(self) -> list[str]:
        omitted = [f"{_ROWS_SHOWN} of the {len(self):,} places."] * (len(self) > _ROWS_SHOWN)
        return [*omitted, *super()._paragraphs()]


def predict(result: OfFit, x: Any, sigma: Any, level: float) -> Prediction:
    fitted = result.fitted
    columns = None if x is None else read_predictors(fitted.experiment.curve, x)
    function = curve_at(fitted, columns)
    tangent = Tangent.of(fitted, columns, function)
    is_single = x is not None and len(tangent.values) == 1 and not np.ndim(x)
    return along(result, tangent, function, sigma, level, is_single)


def along(
    result: OfFit,
    tangent: Tangent,
    function: Function | None,
    sigma: Any,
    level: float,
    is_single: bool = False,
) -> Prediction:
    """Without the `function`, replicates are of no use: their cloud may curve off the tangent."""
    spread, fitted = result.spread(), result.fitted
    if function is None and spread.replicates is not None:
        spread = Spread(result, fitted.noise_dof, is_borrowed=True)
    experiment, source = fitted.experiment, spread.result
    free = [source.names.index(name) for name in experiment.parameters.free]
    factor = product(tangent.slopes.T, (fitted if spread.is_borrowed else source).factor[free])
    if spread.replicates is None or function is None:
        band = Band.of_errors(tangent.values, norms(factor), spread.dof)
    else:
        stretches = _stretches(spread, tangent.slopes, result.n)
        points = spread.replicates[:, free]
        band = Band.of_draws(function, tangent.values, points, *stretches, spread.is_posterior)
        factor *= (band.errors / np.maximum(norms(factor), np.finfo(float).tiny))[:, None]
    is_measured = not (experiment.noise.is_known and spread.relies_on_sigma)
    noise, scatter = _new_noise(fitted, tangent, band, sigma), spread.scatter or fitted.scatter
    return Prediction(
        estimates=_Points(tangent.x, experiment.curve.time_scales, band, level),
        factor=factor,
        level=level,
        n=result.n,
        heading=[f"Predicted by {result.heading[0]}"],
        method=BORROWED if spread.is_borrowed else source.method,
        seed=result.seed,
        problems=result.problems,
        fingerprint=result.fingerprint,
        x=tangent.x,
        band=band,
        noise=noise * scatter if is_measured and noise is not None else noise,
        noise_dof=fitted.dof if is_measured else math.inf,
        is_counts=isinstance(experiment.noise, Counts),
        is_single=is_single,
    )


def _stretches(spread: Spread, slopes: Floats, rows: int) -> tuple[Floats, Floats]:
    places = slopes.shape[1]
    if spread.stretch is None:
        return np.full(places, spread.dof), np.ones(places)
    step = -(-places * rows // _STRETCHES_WORTH_FINDING)
    found = np.array([spread.stretch(gradient) for gradient in slopes.T[::step]], float)
    dof, factors = np.repeat(found, step, axis=0)[:places].T
    return dof, factors


def _new_noise(fitted: Fitted, tangent: Tangent, band: Band, sigma: Any) -> Floats | None:
    """Its standard deviations, before any rescaling by the scatter."""
    noise, places = fitted.experiment.noise, len(tangent.values)
    if sigma is not None:
        given = as_column("sigma", np.atleast_1d(sigma)).one_per_row().values
        if noise.sigma is None or len(given) not in (1, places) or not (given >= 0).all():
            raise InputError(
                "sigma is for a fit that had error bars, and takes one that is not negative, or "
                "one for each place."
            )
        return np.broadcast_to(given, places).copy()
    if isinstance(noise, Counts):
        return np.sqrt(np.maximum(band.values, 0))
    if noise.sigma is None:
        return np.ones(places)
    bars = [noise.sigma, *(noise.x_sigma.values() if isinstance(noise, XErrors) else ())]
    if not any(map(np.ptp, bars)):
        bars = [np.full(places, sizes[0]) for sizes in bars]
    elif not tangent.is_own:
        return None
    return total_sigma(fitted, tangent.x, bars) if bars[1:] else bars[0]
