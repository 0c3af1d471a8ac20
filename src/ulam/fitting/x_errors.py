"""Errors in x as well as y: each residual is the distance to the curve, in error bars.

That is orthogonal distance regression, and for a straight line York's fit. Fuller's (1987) term
removes the bias that a curved model would have.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, cast

import numpy as np

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.engine.linalg import norms
from ulam.errors import InputError
from ulam.fitting.noise import Misfit, Noise
from ulam.functions.function import Function
from ulam.results.result import Problem

if TYPE_CHECKING:
    from ulam.fitting.experiment import Experiment
    from ulam.fitting.fitted import Fitted

# In error bars: the step that gives the slope, and the change at which the distances are settled.
_STEP = 1 / 128
_SETTLED = 1e-3
_MAX_ROUNDS = 5
# Fuller's term is of first order. Unchecked at a sharp crest, it would flatten the fitted curve.
_MOST_BIAS = 0.6
# The drop of a crest over one error bar in x, in those of y, past which intervals run short.
_SHARP = 4.0


@stored("errors-in-x")
@dataclass(frozen=True, eq=False)
class XErrors(Noise):
    sigma: Floats
    x_sigma: Mapping[str, Floats] = field(default_factory=dict)

    source: ClassVar[str] = "the error bars in x and y"
    refusals: ClassVar[dict[str, str]] = dict.fromkeys(
        ["residual", "serial"], "it would put all the noise in the response, and none in x"
    )

    @property
    def arrays(self) -> list[Floats | None]:
        return [self.sigma, *self.x_sigma.values()]

    def first_sigma(self, y: Floats) -> Floats | None:
        # Tiny errors in y say little about a row whose error lies in x.
        return np.hypot(self.sigma, np.median(self.sigma)) if np.median(self.sigma) else None

    def restated(
        self, experiment: Experiment, function: Function, point: Floats
    ) -> tuple[Function, Floats]:
        curve, parameters, y = experiment.curve, experiment.parameters, experiment.y
        values = function.values(point[None])[0]
        scatter = float(norms(y - values)) / len(y) ** 0.5
        if any(curve.columns[name].ndim > 1 for name in self.x_sigma):
            raise InputError("With x_sigma, give several predictors as a tuple or a table.")
        if curve.mixes_rows(parameters, point, values, scatter / 20):
            raise InputError(
                "With x_sigma, the model's value at each x must not depend on the others, as it "
                "does through x[0], a mean, a running sum or an array with an entry for each row."
            )
        data = [y, *(curve.predictors[name] for name in self.x_sigma)]
        evaluate = functools.partial(curve.without_gaps().evaluate, parameters)
        # Errors are squared in this unit, which neither overflows nor underflows.
        unit = max(scatter, float(self.sigma.max())) or 1.0
        distances = Distances(evaluate, curve.predictors, self, unit, rounds=1)
        with np.errstate(all="ignore"):
            while distances.rounds < _MAX_ROUNDS:
                further = dataclasses.replace(distances, rounds=distances.rounds + 1)
                if np.abs(further(point, data) - distances(point, data)).max() < _SETTLED:
                    break
                distances = further
        return Misfit(distances, data).in_place_of(function)

    def problems(self, fitted: Fitted) -> list[Problem]:
        distances, data = _distances_of(fitted)
        with np.errstate(all="ignore"):
            foot = dataclasses.replace(distances, rounds=1).foot(fitted.point, data)
            bend = np.abs(distances.bend(fitted.point, foot, [1.0] * len(foot.x)))
        is_sharp = (bend > foot.deviation) & (bend > 2 * _SHARP * self.sigma)
        if not is_sharp.any():
            return []
        cause = (
            f"The curve turns sharply within the error bar in x at "
            f"{fitted.experiment.places(int(is_sharp.argmax()))}, so the errors may be too small."
        )
        return [Problem("sharp-turn", cause, "See check_coverage() (--check-coverage).")]


def _distances_of(fitted: Fitted) -> tuple[Distances, Sequence[Floats]]:
    misfit: Any = fitted.solution.problem.function.call
    return misfit.residuals, misfit.data


def truth_of(fitted: Fitted) -> list[Floats]:
    """Where on the fitted curve each row most likely came from: y, and then each x."""
    distances, data = _distances_of(fitted)
    with np.errstate(all="ignore"):
        foot = distances.foot(fitted.point, data)
        x = distances.true_x(foot, data)
        nearest = np.array(np.broadcast_arrays(distances.values(fitted.point, x), *x))
    is_defined = np.isfinite(nearest).all(axis=0)
    return list(np.where(is_defined, nearest, np.broadcast_arrays(foot.value, *foot.x)))


def total_sigma(fitted: Fitted, x: Mapping[str, Floats], bars: Sequence[Floats]) -> Floats | None:
    """The response's deviation at these places, with what the errors in x add along the slope."""
    experiment = fitted.experiment
    if not experiment.curve.is_callable:
        return None
    names = cast(XErrors, experiment.noise).x_sigma
    noise = XErrors(bars[0], dict(zip(names, bars[1:], strict=True)))
    evaluate = functools.partial(experiment.curve.evaluate, experiment.parameters)
    distances = Distances(evaluate, x, noise, max(fitted.tolerance, bars[0].max()) or 1.0, rounds=1)
    with np.errstate(all="ignore"):
        total = distances.foot(fitted.point, [0.0, *(x[name] for name in names)]).deviation
    return np.where(np.isfinite(total), total, bars[0])


class Foot(NamedTuple):
    """Where on the curve each row most likely came from, as a tangent there shows it."""

    x: Sequence[Any]
    value: Any
    residual: Any
    pulls: Sequence[Any]
    """The share of the residual that lies along each predictor, as a direction cosine."""
    deviation: Any


@dataclass(frozen=True, eq=False)
class Distances:
    """A fixed number of Newton rounds in x, which keeps the result smooth and traceable."""

    evaluate: Callable[[Mapping[str, Any], Any], Any]
    predictors: Mapping[str, Floats]
    noise: XErrors
    unit: float
    rounds: int

    def __call__(self, point: Any, data: Sequence[Any]) -> Any:
        foot = self.foot(point, data)
        if self.rounds == 1:
            return foot.residual
        # Fuller's term: the curve's bend over what each row leaves uncertain of its true x.
        shares = [np.sqrt(np.maximum(1 - pull * pull, 1e-4)) for pull in foot.pulls]
        bias = self.bend(point, foot, shares) / (2 * foot.deviation)
        return foot.residual + bias / np.sqrt(1 + np.square(bias / _MOST_BIAS))

    def bend(self, point: Any, foot: Foot, shares: Sequence[Any]) -> Any:
        """The sum of the second differences over these shares of the error bars."""
        bend: Any = 0.0
        for k, (sigma, share) in enumerate(zip(self._sigmas, shares, strict=True)):
            up, down = (self._at(point, foot.x, k, way * sigma * share) for way in (1, -1))
            bend = bend + ((up - foot.value) + (down - foot.value))
        return np.where(np.isfinite(bend), bend, 0.0)

    def foot(self, point: Any, data: Sequence[Any]) -> Foot:
        foot = self._tangent(point, data, data[1:])
        bend = self.bend(point, foot, [1.0] * len(foot.x)) if self.rounds > 1 else 0.0
        for _ in range(self.rounds - 1):
            # Newton's step. Without the bend, a row above a crest would leap from side to side.
            away = (foot.value - data[0]) / foot.deviation * (bend / foot.deviation)
            share, ends = 1 / (1 + np.maximum(away, 0.0)), self.true_x(foot, data)
            moved = [x + share * (end - x) for x, end in zip(foot.x, ends, strict=True)]
            new = self._tangent(point, data, moved)
            # A step may leave the model's domain, as from x = 0.1 ± 0.2 under a root.
            keep = functools.partial(np.where, np.isfinite(new.residual))
            foot = Foot(
                *(
                    list(map(keep, a, b)) if isinstance(a, list) else keep(a, b)
                    for a, b in zip(new, foot, strict=True)
                )
            )
        return foot

    def true_x(self, foot: Foot, data: Sequence[Any]) -> list[Any]:
        parts = zip(data[1:], self._sigmas, foot.pulls, strict=True)
        return [x + sigma * (pull * foot.residual) for x, sigma, pull in parts]

    def values(self, point: Any, x: Sequence[Any]) -> Any:
        moved = dict(zip(self.noise.x_sigma, x, strict=True))
        return self.evaluate({**self.predictors, **moved}, point)

    @property
    def _sigmas(self) -> list[Floats]:
        return list(self.noise.x_sigma.values())

    def _at(self, point: Any, x: Sequence[Any], k: int, shift: Any) -> Any:
        return self.values(point, [*x[:k], x[k] + shift, *x[k + 1 :]])

    def _tangent(self, point: Any, data: Sequence[Any], x: Sequence[Any]) -> Foot:
        value = self.values(point, x)
        gap, variance, effects = data[0] - value, np.square(self.noise.sigma / self.unit), []
        for k, (name, sigma) in enumerate(self.noise.x_sigma.items()):
            # A power of two well above x's last bit is added exactly, to timestamps too.
            least = np.maximum(4 * np.spacing(np.abs(self.predictors[name])), 1e-300)
            step = np.exp2(np.ceil(np.log2(np.maximum(sigma * _STEP, least))))
            slope = (self._at(point, x, k, step) - value) / step
            gap = gap + slope * (x[k] - data[1 + k])
            effects.append(slope * sigma / self.unit)
            variance = variance + effects[-1] * effects[-1]
        deviation = np.sqrt(variance)
        pulls = [effect / deviation for effect in effects]
        return Foot(list(x), value, gap / (deviation * self.unit), pulls, deviation * self.unit)
