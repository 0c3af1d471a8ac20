"""The options of `ulam.fit`, and the noise that they describe."""

from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.errors import InputError, did_you_mean, listed, require_choice
from ulam.fitting.correlated import Correlated
from ulam.fitting.counts import Counts
from ulam.fitting.noise import Noise
from ulam.fitting.parameters import is_named
from ulam.fitting.x_errors import XErrors
from ulam.functions.formula import Formula, columns_of, normalise
from ulam.tables import Column, Rows, Table, TimeScale, as_column
from ulam.tables.time_scale import STEPS


class Options(NamedTuple):
    sigma: Any
    sigma_of: str | None
    x_sigma: Any
    covariance: Any
    noise: str
    p0: Any
    bounds: Any
    fixed: Any
    nan_policy: str
    compile: bool

    @property
    def declared(self) -> set[str]:
        """The names that a start, a bound or a fixed value shows to be parameters."""
        named = filter(is_named, (self.p0, self.bounds, self.fixed))
        return {normalise(str(name)) for option in named for name in dict(option)}

    def check_noise(self) -> None:
        require_choice("noise", self.noise, ["normal", "poisson"])
        given = [n for n in ("sigma", "x_sigma", "covariance") if getattr(self, n) is not None]
        if self.noise == "poisson" and given:
            raise InputError(f"Poisson counts set their own errors, so leave out {listed(given)}.")
        if "covariance" in given[1:]:
            raise InputError(
                f"covariance holds all the errors, so it cannot go with {listed(given[:-1])}."
            )
        if given == ["x_sigma"]:
            raise InputError(
                "With errors in x, give the response's too: sigma (--sigma), or 0 if it is exact."
            )
        if self.sigma_of is not None and not given:
            raise InputError("sigma_of says whose error sigma is, but no sigma is given.")


class ErrorBars:
    """Standard deviations given as a number, an array, a column's name or a formula."""

    def __init__(self, option: str, given: Any, length: int, table: Table | None) -> None:
        self.option, self.formula = option, None
        if isinstance(given, str) and table is not None:
            if table.find(given, ignore_case=True):
                self.columns = {given: table.column(given).one_per_row()}
            else:
                self.formula = Formula(given)
                self.columns = columns_of(self.formula, table)
        else:
            is_number = np.isscalar(given) or isinstance(given, timedelta)
            is_number |= getattr(given, "ndim", None) == 0
            if option == "sigma" and np.shape(given) == (length, length) and length > 1:
                raise InputError("sigma holds standard deviations. Give a matrix as covariance=.")
            column = as_column(option, np.full(length, given) if is_number else given)
            self.columns = {option: column.one_per_row()}

    def at(
        self,
        rows: Rows,
        arrays: Mapping[Column, Floats],
        scale: TimeScale | None,
        *,
        allow_zero: bool,
    ) -> Floats:
        """Durations, which are read as seconds, are put on the `scale` of what they belong to."""
        unit = STEPS[scale.unit] / STEPS["seconds"] if scale else 1.0
        named = {
            name: arrays[column] / unit if column.time_scale else arrays[column]
            for name, column in self.columns.items()
        }
        found = self.formula.evaluate(named) if self.formula else next(iter(named.values()))
        sigma = np.broadcast_to(found, len(rows))
        is_valid = (sigma >= 0 if allow_zero else sigma > 0) & np.isfinite(sigma)
        if not is_valid.all():
            bad = int(is_valid.argmin())
            raise InputError(
                f"{self.option} is {sigma[bad]:g} at {rows.place(bad)}, but an error bar must be "
                f"{'zero or ' * allow_zero}positive and finite. Correct it, or remove that row."
            )
        return sigma


class NoiseReader:
    """Says which columns the noise needs, and builds it once the complete rows are known."""

    def __init__(
        self, options: Options, predictors: Sequence[str], length: int, table: Table | None
    ) -> None:
        self.options, self.length = options, length
        self.y = None if options.sigma is None else ErrorBars("sigma", options.sigma, length, table)
        self.x = {
            name: ErrorBars("x_sigma", given, length, table)
            for name, given in _by_predictor(options.x_sigma, predictors).items()
        }
        bars = filter(None, [self.y, *self.x.values()])
        self.columns = [column for bar in bars for column in bar.columns.values()]

    def noise(
        self,
        rows: Rows,
        y: Floats,
        slopes: Callable[[], Floats | float],
        y_scale: TimeScale | None,
        x_scales: Mapping[str, TimeScale],
    ) -> Noise:
        """`rows` ends with `self.columns`. `slopes` carries errors onto the left side's scale."""
        if self.options.noise == "poisson":
            return Counts.of(y, rows.place)
        if self.options.covariance is not None:
            return Correlated.of(self.options.covariance, self.length, rows, slopes())
        if self.y is None:
            return Noise()
        arrays = dict(zip(self.columns[::-1], rows.arrays[::-1], strict=False))
        sigma = self.y.at(rows, arrays, y_scale, allow_zero=bool(self.x)) * np.abs(slopes())
        x_sigma = {
            name: bars.at(rows, arrays, x_scales.get(name), allow_zero=True)
            for name, bars in self.x.items()
        }
        x_sigma = {name: np.array(bars) for name, bars in x_sigma.items() if bars.any()}
        is_valid = np.isfinite(sigma) & np.any([sigma, *x_sigma.values()], axis=0)
        if not is_valid.all():
            bad = int(is_valid.argmin())
            raise InputError(
                f"The error of the left side is {sigma[bad]:g} at {rows.place(bad)}, but each row "
                "needs a positive and finite error bar. Correct it, or remove that row."
            )
        return XErrors(sigma, x_sigma) if x_sigma else Noise(sigma)


def _by_predictor(x_sigma: Any, predictors: Sequence[str]) -> dict[str, Any]:
    if x_sigma is None:
        return {}
    if not predictors:
        raise InputError("x_sigma is given, but the model has no predictor.")
    if not isinstance(x_sigma, Mapping):
        if predictors[1:]:
            raise InputError(
                f"Say which of {listed(predictors)} x_sigma belongs to, as in "
                f"x_sigma={{{predictors[0]!r}: 0.1}} (--x-sigma {predictors[0]}=0.1)."
            )
        return {predictors[0]: x_sigma}
    given = {normalise(str(name)): bars for name, bars in x_sigma.items()}
    for name in given.keys() - set(predictors):
        raise InputError(
            f"x_sigma is given for {name!r}, but the predictors are {listed(predictors)}."
            f"{did_you_mean(name, predictors)}"
        )
    return given
