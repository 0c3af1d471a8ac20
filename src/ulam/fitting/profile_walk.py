"""Follows the floor of χ² away from the best fit, in one direction of one quantity.

The quantity is pulled to each new value by one more row of data. Wherever the fit then settles is
exactly on the profile, so parameters and derived quantities need no different treatment.
"""

from __future__ import annotations

import bisect
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.engine.linalg import norms, product, triangular_factor
from ulam.fitting.fitted import Fitted
from ulam.fitting.least_squares import LeastSquares
from ulam.fitting.models import Model
from ulam.fitting.solver import minimise
from ulam.functions.interpreter import ALL_ROWS

_MAX_SOLVES = 80
_MAX_STEPS_A_SOLVE = 60
# In standard errors. What it leaves of χ² is its square.
_TOLERANCE = 0.01
_LARGE_GRAPH, _ROWS_THAT_HIDE_NUMPY = 60, 4000
# The pulling row's error bar, as a share of the step.
_GIVE = 0.03
# In errors: the distance at which a flat χ² is taken to stay flat.
_FAR = 1e6


@stored("profile-side")
@dataclass(frozen=True, eq=False)
class Side:
    deviates: Floats
    """√Δχ², rising from 0."""
    shifts: Floats
    """From the best value."""
    limit: float | None
    """Where the quantity ends if χ² rises no further: a bound, or infinity."""

    def end(self, value: float, deviate: float) -> float:
        if deviate <= self.deviates[-1]:
            return value + float(self._curve(deviate))
        if self.limit is not None:
            return self.limit
        slope = np.diff(self.shifts[-2:]) / np.diff(self.deviates[-2:])
        return value + float(self.shifts[-1] + slope[0] * (deviate - self.deviates[-1]))

    def curve(self, value: float, deviates: Floats) -> Floats:
        """For drawing: it rises straight up from where the tracing ended."""
        traced = np.minimum(deviates, self.deviates[-1])
        return value + (self._curve(traced) if len(self.deviates) > 1 else traced)

    @functools.cached_property
    def _curve(self) -> Callable[[Any], Any]:
        from scipy.interpolate import PchipInterpolator

        return PchipInterpolator(self.deviates, self.shifts)


class _Node(NamedTuple):
    distance: float
    deviate: float
    point: Floats


class _Pulled(LeastSquares):
    """The fit's problem with one more row: (target − quantity) times a stiffness."""

    def __init__(self, model: Model, row: Callable[[Floats], tuple[float, Floats]]) -> None:
        super().__init__(model)
        self.row = row
        self.target = self.stiffness = 0.0
        self._last: tuple[Floats | None, Floats] = None, np.empty(0)
        self._compiled = None
        program = self.function.with_derivatives
        is_short = len(self.y) <= _ROWS_THAT_HIDE_NUMPY
        if program and is_short and len(program.nodes) > _LARGE_GRAPH and program.can_compile:
            from ulam.functions.tiles import AtOnePoint  # Only now is Numba needed.

            self._compiled = AtOnePoint(program, len(self.low))

    def unweighted(self, point: Floats, rows: slice = ALL_ROWS) -> Floats:
        if self._compiled is None:
            return super().unweighted(point, rows)
        raw = self._compiled(point)
        return np.concatenate([raw[1:], self.y - raw[:1]])

    def triangle(self, point: Floats) -> Floats:
        if point is not self._last[0]:
            self._last = point, super().triangle(point)
        value, gradient = self.row(point)
        row = self.stiffness * np.append(gradient, self.target - value)
        return triangular_factor(np.vstack([self._last[1], row]))

    def attempt(self, point: Floats, to_beat: float) -> tuple[float, Floats | None]:
        try:
            triangle = self.triangle(point)
        except Exception:  # The model is not defined there, which the data need not rule out.
            return math.inf, None
        return float(norms(triangle[:, -1])), triangle


class Walk:
    def __init__(self, fitted: Fitted, k: int, way: int, error: float) -> None:
        self.way, self.unit = way, fitted.noise_size
        self.row = functools.partial(fitted.quantities.value_and_gradient, k)
        self.pulled = _Pulled(fitted.solution.model, self.row)
        self.value, gradient = self.row(fitted.point)
        self.best = float(norms(fitted.solution.optimum.residuals)) / self.unit
        self.nodes, self.fall = [_Node(0.0, 0.0, fitted.point)], 0.0
        name = fitted.quantities.names[k]
        self.bound = fitted.experiment.parameters.bounds_of(name)[way > 0]
        basis = fitted.solution.optimum.basis * self.unit
        along = product(gradient, basis)
        length = float(norms(along))
        self.error = error
        self.heading = way * product(basis, along / length) / length if length else 0 * gradient
        if name in fitted.quantities.derived:
            self._allow_for_a_turn(fitted, k, basis)

    def _allow_for_a_turn(self, fitted: Fitted, k: int, basis: Floats) -> None:
        """Where a quantity is stationary, as a² is at 0, its slope shows neither scale nor way.

        Then moves of a tenth of an error shift it by more than its whole linearised error.
        """
        slants = np.sin(np.outer(np.arange(1, 13), np.arange(1, len(basis) + 1)))
        moves = product(slants / norms(slants)[:, None], basis.T) / 10
        ends = fitted.point + moves
        moves[((ends < self.pulled.low) | (ends > self.pulled.high)).any(axis=1)] = 0
        with np.errstate(all="ignore"):
            shifts = np.nan_to_num(fitted.quantities.shifts(fitted.point, moves)[:, k])
        if np.abs(shifts).max() > self.error:
            self.error = float(np.abs(shifts).max())
            self.heading = moves[(self.way * shifts).argmax()] / self.error

    def side(self, marks: Sequence[float], reach: float) -> Side:
        """Traced as far as the deviate `reach`, and with most care at the `marks`."""
        limit = self._walk(reach)
        for mark in marks:
            for _ in range(4):
                deviates = self._side(limit).deviates
                if mark > deviates[-1] or np.abs(deviates - mark).min() < 0.02 * mark:
                    break
                self._refine(abs(self._side(limit).end(0.0, mark)))
        return self._side(limit)

    def _side(self, limit: float | None) -> Side:
        """Only a new height counts, so an interval spans any dip on the way."""
        distances, deviates = np.array([node[:2] for node in self.nodes]).T
        is_new = np.append(True, deviates[1:] > np.maximum.accumulate(deviates)[:-1] + 1e-9)
        return Side(deviates[is_new], self.way * distances[is_new], limit)

    def _walk(self, reach: float) -> float | None:
        """Add nodes until χ² has risen far enough. Gives the quantity's limit if it never does."""
        step, heading, room = 0.4 * self.error, self.heading, abs(self.bound - self.value)
        for _ in range(_MAX_SOLVES):
            last = self.nodes[-1]
            if last.deviate >= reach:
                return None
            if last.distance >= room * (1 - 1e-9):
                return self.bound
            if last.distance > _FAR * self.error and room == math.inf:
                break
            rise = max(0.8, 0.4 * last.deviate)
            step = min(step, (room - last.distance) * 1.1)
            # Stop just short of zero first: a step over it could leap a pole, as in exp(-t/tau).
            to_zero = -self.way * self.value - last.distance
            if 0.01 * abs(self.value) < to_zero < step:
                step = to_zero * (1 - 1e-6)
            node = self._solve(last.distance + step, step, last.point + step * heading, last.point)
            gained = node.distance - last.distance
            if gained > 1e-6 * step and node.deviate <= last.deviate + 2.5 * rise:
                self.nodes.append(node)
                heading = (node.point - last.point) / gained
                step = max(gained * rise / max(node.deviate - last.deviate, rise / 4), 0.1 * step)
            elif (step := step / 3) < 1e-5 * max(last.distance, 1e-3 * self.error):
                # A wall: the model ends here, or a derived quantity can go no further.
                return self.value + self.way * last.distance
        return self.bound

    def _refine(self, distance: float) -> None:
        place = bisect.bisect(self.nodes, distance, key=lambda node: node.distance)
        before, after = self.nodes[place - 1], self.nodes[min(place, len(self.nodes) - 1)]
        if (gap := after.distance - before.distance) > 0:
            between = (
                before.point + (after.point - before.point) * (distance - before.distance) / gap
            )
            node = self._solve(distance, gap, between, before.point)
            if before.distance < node.distance < after.distance:
                self.nodes.insert(place, node)

    def _solve(self, distance: float, step: float, guess: Floats, fallback: Floats) -> _Node:
        pulled = self.pulled
        pulled.target, pulled.stiffness = self.value + self.way * distance, self.unit / _GIVE / step
        guess = np.clip(guess, pulled.low, pulled.high)
        # Along a curved valley, a straight guess can land somewhere far worse than the last node.
        tolerable = math.hypot(self.best, 2 / _GIVE + 2 * self.nodes[-1].deviate) * self.unit
        start = guess if pulled.attempt(guess, math.inf)[0] < tolerable else fallback
        descent = minimise(pulled, start, _MAX_STEPS_A_SOLVE, tolerance=_TOLERANCE)
        value, misfit = self.row(descent.point)[0], descent.misfit / self.unit
        pull = (pulled.target - value) / _GIVE / step
        rise = (misfit - self.best) * (misfit + self.best) - pull * pull
        self.fall = max(self.fall, -rise)
        return _Node(self.way * (value - self.value), math.sqrt(max(rise, 0)), descent.point)
