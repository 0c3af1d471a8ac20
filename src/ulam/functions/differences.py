"""Derivatives by finite differences, with steps found from the function's own scales.

A step in proportion to the value fails for a parameter at 0 and for a narrow peak at 6563, so
each step is tuned until truncation (seen in the second difference) balances rounding.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.engine.linalg import norms

_EPSILON = float(np.finfo(float).eps)
_FIRST_RELATIVE_STEP = _EPSILON ** (1 / 3)
_SMOOTH_TO_ROUNDING = 1e-9
_LARGEST_JUMP = 1e4
_MAX_TRIALS = 24
_FORWARD_ERROR = 1e-8
_STEPS_TO_A_SCALE = 1 / _FIRST_RELATIVE_STEP


class _Trial(NamedTuple):
    step: float
    slope: Floats
    truncation: float
    rounding: float

    @property
    def error(self) -> float:
        return self.truncation + self.rounding


class CentralDifferences:
    """Second-order derivatives within bounds. The steps carry over from one point to the next."""

    def __init__(self, values: Callable[..., Floats], low: Floats, high: Floats) -> None:
        self.values, self.low, self.high = values, low, high
        self.steps = np.zeros(len(low))
        self.tuned_errors = np.zeros(len(low))
        self.errors = np.zeros(len(low))
        """Each derivative's relative error at the last point."""
        self.is_sparing: bool | None = None
        """Whether 7 digits will do, which take far fewer calls. None until someone says."""
        self._smooth_at: Floats | float = np.nan
        self._went_forward = False

    def __call__(self, point: Floats) -> Floats:
        """The values and then each derivative, of shape (1 + size, rows)."""
        return np.roll(self.slopes_then_values(point), 1, axis=0)

    @property
    def noise(self) -> Floats:
        """The same as `errors`, unless the last slopes were one-sided."""
        return np.maximum(self.errors, _FORWARD_ERROR * self._went_forward)

    def slopes_then_values(self, point: Floats, centre: Floats | None = None) -> Floats:
        """`centre` is the values at the point, if they are known."""
        centre = self.values(point[None])[0] if centre is None else centre
        columns = np.empty((len(point) + 1, len(centre)))
        columns[-1] = centre
        self._went_forward = bool(self.is_sparing) and self._go_forward(point, columns)
        if self._went_forward:
            return columns
        for k, coordinate in enumerate(point):
            step = self.steps[k] or _FIRST_RELATIVE_STEP * (abs(coordinate) or 1.0)
            trial = self._try(point, centre, k, step)
            accepted = max(30 * self.tuned_errors[k], _SMOOTH_TO_ROUNDING if self.is_sparing else 0)
            if not trial.error < min(accepted, 100 * _SMOOTH_TO_ROUNDING):
                trial = self._tune(point, centre, k, trial)
                self.tuned_errors[k] = trial.error if trial.error < 1 else 0.0
            self.steps[k] = trial.step if trial.error < 1 else 0.0
            self.errors[k] = trial.error
            columns[k] = trial.slope
        self._smooth_at = point.copy() if (self.errors < _SMOOTH_TO_ROUNDING).all() else np.nan
        return columns

    def _go_forward(self, point: Floats, columns: Floats) -> bool:
        """Near a point where the function proved smooth, one call gives a slope to 7 digits."""
        if not (np.abs(point - self._smooth_at) < _STEPS_TO_A_SCALE * self.steps).all():
            return False
        steps = np.maximum(self.steps / 256, 4 * np.spacing(np.abs(point)))
        moved = point + np.diag(np.where(point + steps > self.high, -steps, steps))
        with np.errstate(all="ignore"):
            for k, slope in enumerate(columns[:-1]):
                np.subtract(self.values(moved[[k]], exploring=True)[0], columns[-1], out=slope)
                slope *= 1 / (moved[k, k] - point[k])
        return bool(np.isfinite(norms(columns)).all())

    def _tune(self, point: Floats, centre: Floats, k: int, trial: _Trial) -> _Trial:
        # Far beyond every scale in sight, a step would only send the function somewhere wild.
        largest = 0.1 * max(abs(point[k]), float(np.abs(centre).max()), 1.0)
        best = trial
        for _ in range(_MAX_TRIALS):
            jump = (trial.rounding / max(trial.truncation, 1e-300)) ** (1 / 3)
            step = min(trial.step * min(max(jump, 1 / _LARGEST_JUMP), _LARGEST_JUMP), largest)
            if 0.5 < step / trial.step < 2:
                break
            trial = self._try(point, centre, k, step)
            if trial.error < best.error:
                best = trial
            elif best.error < 0.1:
                break
        # Noise beyond rounding, as from an ODE solver or float32, looks like truncation but
        # falls as the step grows.
        while best.error > _SMOOTH_TO_ROUNDING and 8 * best.step < largest:
            trial = self._try(point, centre, k, 8 * best.step)
            if not trial.error < best.error:
                break
            best = trial
        return best

    def _try(self, point: Floats, centre: Floats, k: int, step: float) -> _Trial:
        below, above = point[k] - self.low[k], self.high[k] - point[k]
        step = max(min(step, max(below, above) / 2), 4 * math.ulp(point[k]))
        is_central = min(below, above) >= step
        offsets = (-step, step) if is_central else np.copysign((step, 2 * step), above - below)
        points = np.array([point, point])
        points[:, k] += offsets
        first, second = offsets = points[:, k] - point[k]
        with np.errstate(all="ignore"):
            secants = self.values(points, exploring=True) - centre
            secants /= offsets[:, None]
            slope, change = secants
            change -= slope
            bend = float(norms(change))
            change *= first / (first - second)
            slope += change
            size, level = float(norms(slope)), float(norms(centre))
            if not np.isfinite(size) or size < bend:
                return _Trial(step, slope, math.inf, 1.0)
            if size == 0:
                return _Trial(step, slope, 1.0, math.inf)
            return _Trial(step, slope, (bend / size) ** 2, _EPSILON * (1 + level / size / step))

    def frozen(self) -> "ForwardDifferences":
        """Cheaper derivatives, for points near the last one."""
        # The best one-sided step is shorter than the best central one, unless noise set that.
        is_curved = (self.errors > 1e-13) & (self.errors < _SMOOTH_TO_ROUNDING)
        steps = np.where(is_curved, self.steps / 256, self.steps)
        return ForwardDifferences(self.values, steps, self.high)


@dataclass(frozen=True)
class ForwardDifferences:
    values: Callable[[Floats], Floats]
    steps: Floats
    high: Floats

    def __call__(self, points: Floats) -> Floats:
        """The values and then each derivative, of shape (1 + size, points, rows)."""
        count, size = points.shape
        moved = points + np.where(points + self.steps > self.high, -self.steps, self.steps)
        stencil = np.repeat(points[None], 1 + size, axis=0)
        stencil[1 + np.arange(size), :, np.arange(size)] = moved.T
        values = self.values(stencil.reshape(-1, size))
        values = values.reshape(1 + size, count, values.shape[-1])
        with np.errstate(all="ignore"):
            values[1:] -= values[0]
            values[1:] /= (moved - points).T[..., None]
        return values
