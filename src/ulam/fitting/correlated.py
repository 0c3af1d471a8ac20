"""Noise with a full covariance matrix. The model and the data are whitened by its Cholesky root."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.engine.linalg import cholesky, inverse, product
from ulam.errors import InputError
from ulam.fitting.noise import Noise, built_on
from ulam.functions.function import Function
from ulam.tables import Rows, as_column

if TYPE_CHECKING:
    from ulam.fitting.experiment import Experiment

# Room for a matrix that was printed with few digits.
_ASYMMETRY_ALLOWED = 1e-4
# A row's own share of its deviation, below which the matrix is singular but for rounding.
_SMALLEST_PIVOT = 1e-7


@stored("correlated-noise")
@dataclass(frozen=True, eq=False, kw_only=True)
class Correlated(Noise):
    root: Floats
    """Lower triangular, with root·rootᵀ the covariance."""

    source: ClassVar[str] = "the covariance matrix"
    refusals: ClassVar[dict[str, str]] = dict.fromkeys(
        ["pairs", "jackknife"], "the covariance matrix says that the rows are not independent"
    )

    @classmethod
    def of(cls, given: Any, length: int, rows: Rows, slopes: Floats | float) -> Correlated:
        matrix = as_column("covariance", given).values
        if matrix.shape != (length, length):
            raise InputError(
                f"covariance has shape {matrix.shape}, but needs a row and a column for each of "
                f"the {length} rows of data."
            )
        matrix = matrix[np.ix_(rows.kept, rows.kept)]
        is_valid = np.isfinite(matrix).all(axis=1) & (matrix.diagonal() > 0)
        is_valid &= np.isfinite(slopes) & np.not_equal(slopes, 0)
        if not is_valid.all():
            raise InputError(
                "The covariance must be finite, with a positive variance, but is not at "
                f"{rows.place(int(is_valid.argmin()))}."
            )
        deviations = np.sqrt(matrix.diagonal())
        correlation = matrix / deviations / deviations[:, None]
        if (gaps := np.abs(correlation - correlation.T)).max(initial=0) > _ASYMMETRY_ALLOWED:
            first, second = map(rows.place, divmod(int(gaps.argmax()), len(gaps)))
            raise InputError(f"The covariance of {first} and {second} differs by their order.")
        try:
            root = cholesky((correlation + correlation.T) / 2)
        except np.linalg.LinAlgError:
            root = np.zeros_like(correlation)
        if (root.diagonal() < _SMALLEST_PIVOT).any():
            raise InputError(
                "The covariance is not positive definite: some combination of the rows has no "
                "variance, or a negative one. Check it, or leave out a row that the others fix."
            )
        return cls(np.abs(deviations * slopes), root=root * (deviations * slopes)[:, None])

    @property
    def arrays(self) -> list[Floats | None]:
        return [self.root]

    @functools.cached_property
    def _whitener(self) -> Floats:
        scales = np.abs(self.root).max(axis=1)
        return inverse(self.root / scales[:, None]) / scales

    def restated(
        self, experiment: Experiment, function: Function, point: Floats
    ) -> tuple[Function, Floats]:
        whitened = built_on(function, functools.partial(_whitened, self._whitener, function))
        return whitened, product(self._whitener, experiment.y)

    def coloured(self, white: Floats) -> Floats:
        return product(self.root, white)


def _whitened(whitener: Floats, function: Function, point: Any) -> Any:
    values = function.within(point)
    if isinstance(values, np.ndarray):
        return product(whitener, values)
    return whitener @ values if values.ndim else whitener.sum(axis=1) * values
