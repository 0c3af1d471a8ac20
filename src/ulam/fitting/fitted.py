"""An experiment with its best fit: what every kind of error, and every prediction, starts from."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.engine.linalg import norms, product
from ulam.engine.locks import cached_unlocked
from ulam.errors import InputError
from ulam.fitting.curve import linearised
from ulam.fitting.elsewhere import Tangent, for_drawing
from ulam.fitting.experiment import Experiment
from ulam.fitting.quantities import Quantities
from ulam.fitting.solution import Solution
from ulam.functions.function import Function


@dataclass(frozen=True, eq=False)
class Fitted:
    experiment: Experiment
    derive: Mapping[str, str | Callable[..., Any] | None]
    """None for a function that was lost in saving."""
    function: Function | None = None
    """The curve's, if it has been traced already."""
    answer: Floats | None = None
    """The best fit, if it was found before and saved."""

    @cached_unlocked
    def first(self) -> Solution:
        """A plain weighted fit, which searches for any missing starts."""
        experiment, y = self.experiment, self.experiment.y
        function = self.function or experiment.curve.function(experiment.parameters)
        return Solution.of(
            experiment.as_least_squares(function, y, experiment.noise.first_sigma(y))
        )

    @cached_unlocked
    def solution(self) -> Solution:
        start = self.first.optimum.point if self.answer is None else self.answer
        experiment = self.experiment.starting_at(start)
        restated = experiment.noise.restated(experiment, self.curve, start)
        if restated is None:
            return self.first
        return Solution.of(experiment.as_least_squares(*restated, np.ones(len(experiment.y))))

    @cached_unlocked
    def quantities(self) -> Quantities:
        for name in (name for name, given in self.derive.items() if given is None):
            raise InputError(
                f"A saved fit cannot hold the Python function for {name}. Fit the data again."
            )
        return Quantities.of(self.experiment.parameters, self.derive)

    @property
    def curve(self) -> Function:
        """The model at the rows that were fitted, with a graph only if that passed its checks."""
        return self.first.problem.function

    @property
    def point(self) -> Floats:
        return self.solution.optimum.point if self.answer is None else self.answer

    @cached_unlocked
    def residuals(self) -> Floats:
        """On the response's scale."""
        if self.solution is self.first:
            return self.first.optimum.residuals / self.first.problem.weights
        return self.experiment.y - self.values

    @cached_unlocked
    def values(self) -> Floats:
        return self.curve.values(self.point[None])[0]

    @property
    def slopes(self) -> Floats:
        """Of the model by each free parameter, of shape (parameters, rows)."""
        return linearised(self.curve, self.experiment.parameters, self.point)[1:]

    @cached_unlocked
    def standardised(self) -> Floats:
        return self.experiment.noise.standardised(self)

    @cached_unlocked
    def tolerance(self) -> float:
        """A change in the model's values that would not show beside the scatter."""
        return float(norms(self.residuals)) / len(self.residuals) ** 0.5 / 20

    @property
    def dof(self) -> int:
        return len(self.experiment.y) - len(self.experiment.parameters.free)

    @cached_unlocked
    def scatter(self) -> float:
        """The weighted residuals' standard deviation."""
        return self.solution.scatter

    @property
    def noise_size(self) -> float:
        """That of a weighted residual, as covariance errors take it."""
        return 1.0 if self.experiment.noise.is_known else self.scatter

    @property
    def noise_dof(self) -> float:
        return math.inf if self.experiment.noise.is_known else self.dof

    @property
    def is_exact(self) -> bool:
        """Whether the noise is no more than rounding."""
        return self.noise_size * math.sqrt(self.dof or 1) <= 4 * self.solution.optimum.rounding

    @cached_unlocked
    def _information(self) -> tuple[Floats, bool]:
        return self.experiment.noise.basis(self)

    @property
    def basis(self) -> Floats:
        """A root of the free parameters' covariance, for noise of unit size."""
        return self._information[0]

    @property
    def touches_zero(self) -> bool:
        """Whether counts hold the curve down to zero somewhere, as a bound would."""
        return self._information[1]

    @cached_unlocked
    def factor(self) -> Floats:
        """A root of every quantity's covariance."""
        return product(self.quantities.gradients(self.point[None])[0], self.basis * self.noise_size)

    @property
    def errors(self) -> Floats:
        return norms(self.factor)

    @cached_unlocked
    def outline(self) -> tuple[Tangent, Function | None]:
        """The curve as it is drawn."""
        return for_drawing(self)

    def repeated(self, y: Floats, predictors: Mapping[str, Floats]) -> Fitted:
        """The same analysis of other data, starting from this answer."""
        experiment = dataclasses.replace(self.experiment.starting_at(self.point), y=y)
        if predictors:
            curve = experiment.curve.without_gaps()
            curve = dataclasses.replace(curve, columns={**curve.columns, **predictors})
            experiment = dataclasses.replace(experiment, curve=curve)
        repeat = Fitted(experiment, self.derive, None if predictors else self.curve)
        vars(repeat)["quantities"] = self.quantities
        return repeat


@stored("fit-basis", stands_for=Fitted)
class _Saved(NamedTuple):
    """A formula is solved again from its answer. Of a Python model, only the outline is left."""

    experiment: Experiment
    derive: Mapping[str, str | None]
    residuals: Floats
    scatter: float
    factor: Floats
    outline: Tangent | None

    @classmethod
    def of(cls, fitted: Fitted) -> _Saved:
        experiment, is_formula = fitted.experiment, fitted.experiment.curve.formula is not None
        return cls(
            experiment.starting_at(fitted.point),
            {name: d if isinstance(d, str) else None for name, d in fitted.derive.items()},
            fitted.residuals,
            fitted.scatter,
            fitted.factor,
            None if is_formula else fitted.outline[0],
        )

    def restored(self) -> Fitted:
        fitted = Fitted(self.experiment, self.derive, answer=self.experiment.parameters.start)
        vars(fitted).update(residuals=self.residuals, scatter=self.scatter, factor=self.factor)
        if self.outline is not None:
            vars(fitted).update(outline=(self.outline, None))
        return fitted
