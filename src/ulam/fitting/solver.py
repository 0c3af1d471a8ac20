"""Levenberg-Marquardt in a trust region (Moré 1978), within bounds.

Parameters are measured by their effect on the residuals, and residuals by the current misfit, so
no tolerance here depends on units.
"""

import math
from typing import NamedTuple

import numpy as np

from ulam.arrays import Flags, Floats
from ulam.engine.linalg import norms, product, svd
from ulam.fitting.least_squares import EPSILON, LONG_TABLE, LeastSquares

MAX_STEPS = 2000

# In standard errors: the step at which to stop; the same where each pass over the rows is dear;
# and the one that a kink or noise may leave.
_TOLERANCE = 1e-8
_LONG_TOLERANCE = 1e-5
_STALLED_TOLERANCE = 1.0
# Columns of unit length count as dependent below this. NIST's Filip, at 2e-10, must pass.
_RANK_TOLERANCE = 1e-13


class Descent(NamedTuple):
    point: Floats
    triangle: Floats
    converged: bool

    @property
    def misfit(self) -> float:
        return float(norms(self.triangle[:, -1]))

    @property
    def effects(self) -> Floats:
        return norms(self.triangle[:, :-1], axis=0)

    def rounding(self, problem: LeastSquares) -> float:
        return problem.rounding(self.point, self.effects)


class _Quadratic:
    """The local model of the misfit over the free parameters, in its principal axes."""

    def __init__(self, jacobian: Floats, residuals: Floats, free: Flags) -> None:
        left, singular, right = svd(jacobian * free)
        rank = np.count_nonzero(singular > len(singular) * EPSILON * singular[0])
        self.axes: Floats = right[:rank].T * free[:, None]
        self.singular: list[float] = singular[:rank].tolist()
        self.slopes: list[float] = product(residuals, left[:, :rank]).tolist()
        self.reach = math.hypot(*self.slopes)
        """How much of the misfit a full Gauss-Newton step would remove."""

    def step(self, radius: float) -> Floats:
        """The best step no longer than about `radius`, by Hebden's iteration for the damping."""
        damping = 0.0
        for _ in range(50):
            parts = [
                s * g / (s * s + damping) for s, g in zip(self.singular, self.slopes, strict=True)
            ]
            length = math.hypot(*parts)
            if length <= 1.1 * radius:
                break
            pairs = zip(parts, self.singular, strict=True)
            damping += (length / radius - 1) / sum(
                (z / length) ** 2 / (s * s + damping) for z, s in pairs
            )
        return product(self.axes, np.array(parts))


def minimise(
    problem: LeastSquares,
    start: Floats,
    max_steps: int = MAX_STEPS,
    *,
    boldness: float = 1.0,
    tolerance: float | None = None,
) -> Descent:
    """Descend from `start`, by a first step no longer than `boldness` times its own size."""
    point, triangle = start, problem.triangle(start)
    standard_errors_per_misfit = math.sqrt(max(len(problem.y) - len(start), 1))
    tolerance = tolerance or (_LONG_TOLERANCE if len(problem.y) >= LONG_TABLE else _TOLERANCE)
    scales, radius, last_reach = np.zeros(len(start)), 0.0, math.inf
    for _ in range(max_steps):
        lengths = norms(triangle, axis=0)
        column_norms, misfit = lengths[:-1], float(lengths[-1])
        if not (misfit and np.isfinite(lengths).all()):
            return Descent(point, triangle, converged=misfit == 0)
        # Remembering a larger effect stops a parameter from running off as its effect fades.
        scales = np.maximum(np.minimum(scales, 1e6 * column_norms), column_norms)
        scales[scales == 0] = np.finfo(float).tiny
        radius = radius or boldness * (float(norms(point * scales)) or misfit)
        jacobian, residuals = triangle[:-1, :-1] / scales, triangle[:-1, -1] / misfit
        quadratic = _within_bounds(problem, point, jacobian, residuals, radius / misfit)
        rounding = problem.rounding(point, column_norms) / misfit
        noise = 4 * (rounding / standard_errors_per_misfit + EPSILON)
        reach = quadratic.reach
        is_stuck_in_noise = last_reach <= reach and reach**2 < noise
        if reach < tolerance / standard_errors_per_misfit + rounding or is_stuck_in_noise:
            return Descent(point, triangle, converged=True)
        last_reach = reach

        step = quadratic.step(radius / misfit)
        trial = (point + step * (misfit / scales)).clip(problem.low, problem.high)
        change = product(jacobian, (trial - point) * (scales / misfit))
        predicted = float(product(change, 2 * residuals - change))
        remaining, at_trial = problem.attempt(trial, to_beat=misfit * (1 + noise))
        gained = (1 - remaining / misfit) * (1 + remaining / misfit)
        length = math.hypot(*step) * misfit
        # A gain too small to measure is taken on trust.
        quality = 1.0 if abs(predicted) < noise and gained > -noise else _ratio(gained, predicted)
        if quality < 0.25:
            radius, last_reach = length / 4, math.inf
        elif quality > 0.75:
            radius = max(radius, 3 * length)
        if quality > 1e-4 and at_trial is not None:
            point, triangle = trial, at_trial
        if length < misfit * (rounding + _TOLERANCE**1.5):
            is_close = reach * standard_errors_per_misfit < _STALLED_TOLERANCE
            return Descent(point, triangle, is_close)
    return Descent(point, triangle, converged=False)


def _ratio(gained: float, predicted: float) -> float:
    return gained / predicted if predicted > 0 and math.isfinite(gained) else 0.0


def _within_bounds(
    problem: LeastSquares, point: Floats, jacobian: Floats, residuals: Floats, radius: float
) -> _Quadratic:
    """Hold each parameter that the gradient, or else the step, would take across its bound."""
    outward = (point == problem.high).astype(float) - (point == problem.low)
    if not outward.any():
        return _Quadratic(jacobian, residuals, outward == 0)
    free = outward * product(residuals, jacobian) <= 0
    while True:
        quadratic = _Quadratic(jacobian, residuals, free)
        crossing = outward * quadratic.step(radius) > 0
        if not crossing.any():
            return quadratic
        free &= ~crossing


def is_sound(problem: LeastSquares, descent: Descent) -> bool:
    """Whether it ended at an optimum that determines every parameter."""
    upper = descent.triangle[:-1, :-1]
    return descent.converged and not dependent_columns(upper, derivative_noise(problem)).any()


def derivative_noise(problem: LeastSquares) -> Floats:
    return 10 * np.minimum(problem.differences.noise, 0.01)


def dependent_columns(upper: Floats, noise: Floats | float) -> Flags:
    """The parameters in any combination whose effect is lost in their columns' relative noise."""
    lengths = norms(upper, axis=0)
    if not np.isfinite(lengths).all():
        return ~np.isfinite(lengths)
    _, singular, combinations = svd(upper / np.where(lengths > 1e-300, lengths, np.inf))
    is_lost = singular <= _RANK_TOLERANCE + (np.abs(combinations) * noise).sum(axis=1)
    return (np.abs(combinations[is_lost]) > 1e-3).any(axis=0)
