"""A model with its best fit, checked against the user's real function."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ulam.arrays import Floats
from ulam.engine.linalg import norms
from ulam.errors import InputError
from ulam.fitting.least_squares import LeastSquares
from ulam.fitting.models import Model
from ulam.fitting.optimum import Optimum, find_optimum
from ulam.functions.interpreter import GraphMismatch

T = TypeVar("T")

_ROWS_CHECKED_WIDELY = 100_000


@dataclass(frozen=True, eq=False)
class Solution:
    problem: LeastSquares
    optimum: Optimum

    @classmethod
    def of(cls, model: Model) -> Solution:
        # Trial steps overflow as a matter of course.
        with np.errstate(all="ignore"):
            try:
                return cls._verified(model)
            except GraphMismatch as mismatch:
                return cls._verified(_untraced(model, mismatch))

    @classmethod
    def _verified(cls, model: Model) -> Solution:
        function, parameters = model.function, model.parameters
        start, is_small = parameters.usual_start(), function.rows < _ROWS_CHECKED_WIDELY
        # A start is often 0 or 1, where a faulty graph could pass.
        aside = start + np.where(start, start, 1.0) * np.sin(np.arange(1, len(start) + 1)) / 50
        probes = np.clip([aside, start], parameters.low, parameters.high)
        if is_small:  # On a long table, a check costs as much as a step.
            function.verify(probes)
        problem = LeastSquares(model)
        try:
            solution = cls(problem, optimum := find_optimum(problem))
        except InputError:
            function.verify(probes)  # The fault may be the graph's.
            raise
        if not function.is_exact:
            reach = 3 * solution.scatter * norms(optimum.basis)
            sides = [[0], [-1], [1]] if is_small else [[0]]
            nearby = optimum.point + np.array(sides) * reach
            function.verify(np.clip(nearby, parameters.low, parameters.high))
        return solution

    @property
    def model(self) -> Model:
        return self.problem.model

    @property
    def dof(self) -> int:
        return len(self.problem.y) - len(self.optimum.point)

    @property
    def chi2(self) -> float:
        misfit = float(norms(self.optimum.residuals))
        return misfit * misfit

    @property
    def scatter(self) -> float:
        """The weighted residuals' standard deviation."""
        return float(norms(self.optimum.residuals)) / math.sqrt(max(self.dof, 1))

    @functools.cached_property
    def leverages(self) -> Floats:
        return np.einsum("pr,pr->r", *[self.optimum.directions] * 2)

    def unit(self, noise: float) -> float:
        """A size in which to measure weighted residuals: this, unless it is lost in rounding."""
        return max(noise, self.optimum.rounding / math.sqrt(len(self.problem.y))) or 1.0

    def require_repeatable(self) -> None:
        if not (self.problem.function.is_exact or self.is_repeatable()):
            raise InputError(
                "The model no longer gives the values that it was fitted with. If data that it "
                "reads have changed, fit again; if it draws random numbers, draw them beforehand."
            )

    def is_repeatable(self) -> bool:
        """Whether the real function gives the fitted values again, to a part of their scatter."""
        problem, optimum = self.problem, self.optimum
        values = problem.function.real_values(optimum.point[None])[0]
        drift = norms((problem.y - values) * problem.weights - optimum.residuals)
        return bool(drift <= 0.01 * self.scatter + 100 * optimum.rounding)

    def refitted(self, run: Callable[[Solution], tuple[Floats, T]]) -> tuple[Floats, T]:
        """The shifts that `run` finds, from the real function if its graph fails on the way."""
        function = self.problem.function
        # A graph keeps the numbers that the function held when it was fitted.
        can_check = not function.is_exact and self.is_repeatable()
        if function.program is None and not can_check:
            self.require_repeatable()
        try:
            shifts, extra = run(self)
            if can_check and len(shifts):
                extremes = shifts[[*shifts.argmin(axis=0), *shifts.argmax(axis=0)]]
                bounds = self.problem.low, self.problem.high
                function.verify(np.clip(self.optimum.point + extremes, *bounds))
        except GraphMismatch as mismatch:
            parameters = dataclasses.replace(self.model.parameters, start=self.optimum.point)
            model = dataclasses.replace(_untraced(self.model, mismatch), parameters=parameters)
            return Solution.of(model).refitted(run)
        return shifts, extra


def _untraced(model: Model, mismatch: GraphMismatch) -> Model:
    return dataclasses.replace(model, function=model.function.untraced(str(mismatch)))
