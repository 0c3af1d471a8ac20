"""The usual noise, independent and normal, and what any other kind has to say differently.

Each kind states the fit as least squares on residuals that are independent and of unit size. So one
solver, one refit kernel, one profile and one posterior serve them all.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.functions.function import Function
from ulam.results.result import Problem

if TYPE_CHECKING:
    from ulam.fitting.experiment import Experiment
    from ulam.fitting.fitted import Fitted


@stored("normal-noise")
@dataclass(frozen=True, eq=False)
class Noise:
    sigma: Floats | None = None
    """The response's standard deviations, if they are known beforehand."""

    source: ClassVar[str] = "the error bars"
    statistic: ClassVar[str] = "χ²"
    shortfall: ClassVar[str] = "The error bars don't explain the scatter"
    excuse: ClassVar[str] = "they are too small"
    refusals: ClassVar[dict[str, str]] = {}
    """Why a way of resampling does not respect this noise."""

    @property
    def is_known(self) -> bool:
        """Whether its size is given, and not taken from the scatter."""
        return self.sigma is not None

    @property
    def arrays(self) -> list[Floats | None]:
        """All that the user gave of it."""
        return [self.sigma]

    def first_sigma(self, y: Floats) -> Floats | None:
        """For the weighted fit that finds the neighbourhood of the answer."""
        return self.sigma

    def restated(
        self, experiment: Experiment, function: Function, point: Floats
    ) -> tuple[Function, Floats] | None:
        """A model and data that differ by unit residuals, unless that first fit is the answer."""
        return None

    def basis(self, fitted: Fitted) -> tuple[Floats, bool]:
        """A root of the parameters' covariance, and whether the noise itself pins the fit."""
        return fitted.solution.optimum.basis, False

    def p_value(self, fitted: Fitted) -> float | None:
        """The chance of this much scatter."""
        from scipy.special import chdtrc

        return float(chdtrc(fitted.solution.dof, fitted.solution.chi2))

    def problems(self, fitted: Fitted) -> list[Problem]:
        """Those that only this kind of noise can have."""
        return []

    def standardised(self, fitted: Fitted) -> Floats:
        """Residuals that are independent and alike if the model is right."""
        return fitted.solution.optimum.residuals

    def coloured(self, white: Floats) -> Floats:
        """From weighted residuals to the response's scale."""
        return white if self.sigma is None else white * self.sigma


@dataclass(frozen=True, eq=False)
class Misfit:
    """Minus each row's unit residual, for noise that is not simply added to the model.

    Such noise is resampled by simulating the `data` anew, which a kernel passes after the point.
    """

    residuals: Callable[[Any, Sequence[Any]], Any]
    """Of the free parameters and the data, either of which may be traced."""
    data: Sequence[Floats]

    def __call__(self, point: Any) -> Any:
        return -self.residuals(point, self.data)

    def of_simulated(self, point: Any) -> Any:
        rows, emit = len(self.data[0]), point.recorder.emit
        data = [emit("data", (), rows, (len(point), k)) for k in range(len(self.data))]
        return -self.residuals(point, data)

    def in_place_of(self, function: Function) -> tuple[Function, Floats]:
        return built_on(function, self), np.zeros(function.rows)


def built_on(function: Function, call: Callable[[Any], Any]) -> Function:
    """A function of the same point that uses `function`, traced if that one is."""
    built = Function(
        call,
        function.names,
        function.rows,
        function.role,
        obstacle=function.obstacle,
        is_exact=function.is_exact,
    )
    return built if function.trace is None else built.traced()
