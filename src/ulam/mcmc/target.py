"""The user's log-density, carried onto unbounded coordinates with its Jacobian."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.errors import InputError, listed
from ulam.functions.formula import default_names, normalise
from ulam.functions.function import Function
from ulam.functions.gradients import with_gradient
from ulam.functions.graph import Program, Untraceable
from ulam.functions.points import function_of_point

MAX_DIMENSIONS = 2000


@dataclass(frozen=True, eq=False)
class Bounds:
    """Two bounds are reached by the logistic function, and one by the exponential."""

    low: Floats
    high: Floats

    @functools.cached_property
    def is_boxed(self) -> Any:
        return np.isfinite(self.low) & np.isfinite(self.high)

    @functools.cached_property
    def _one_sided(self) -> tuple[Any, Floats, Floats]:
        """Which have one bound; where it is; and the direction away from it."""
        has_low = np.isfinite(self.low)
        is_one_sided = has_low != np.isfinite(self.high)
        edges = np.where(is_one_sided, np.where(has_low, self.low, self.high), 0.0)
        return is_one_sided, edges, np.where(has_low, 1.0, -1.0)

    def constrain(self, free: Any) -> tuple[Any, Any]:
        """The point and the log-Jacobian, for a traced point or for points along a last axis."""
        point, log_jacobian = free, 0.0
        is_one_sided, edges, directions = self._one_sided
        if is_one_sided.any():
            point = np.where(is_one_sided, edges + directions * np.exp(free), point)
            log_jacobian = np.sum(is_one_sided * free, axis=-1)
        if self.is_boxed.any():
            low, high = (np.where(self.is_boxed, end, 0.0) for end in (self.low, self.high))
            # Measured from the nearer bound, so that digits are kept at both.
            odds = np.exp(np.where(free < 0, free, -free))
            gap = (high - low) * (odds / (1 + odds))
            point = np.where(self.is_boxed, np.where(free < 0, low + gap, high - gap), point)
            slopes = np.where(free < 0, free, -free) - 2 * np.log1p(odds)
            log_jacobian = log_jacobian + np.sum(self.is_boxed * slopes, axis=-1)
        return point, log_jacobian

    def free(self, point: Floats) -> Floats:
        """A point on a bound is moved a little inside, and one not given (NaN) to the middle."""
        is_one_sided, edges, directions = self._one_sided
        with np.errstate(all="ignore"):
            boxed = np.log(point - self.low) - np.log(self.high - point)
            free = np.where(is_one_sided, np.log(directions * (point - edges)), point)
        return np.nan_to_num(np.where(self.is_boxed, boxed, free), posinf=5.0, neginf=-5.0)


@dataclass(frozen=True, eq=False)
class Target:
    users: Function
    bounds: Bounds
    free: Function
    """The log-density in unbounded coordinates."""
    start: Floats

    @classmethod
    def of(
        cls,
        given: Any,
        start: Any,
        bounds: Any,
        names: Any,
        args: Any,
        *,
        vectorized: bool,
        compile: bool,
    ) -> Target:
        labels, point, limits = _read_space(given, start, bounds, names)
        free_start = np.zeros(len(labels)) if point is None else limits.free(point)
        users, traceable = function_of_point(
            given,
            labels,
            limits.constrain(free_start)[0],
            "the log-density",
            args=args,
            vectorized=vectorized,
            takes_scalar=start is not None
            and np.ndim(start) == 0
            and not isinstance(start, Mapping),
        )
        if users.rows != 1:
            raise InputError(
                f"The log-density must return one number, not {users.rows}. Sum its terms."
            )
        free = dataclasses.replace(users, batch=functools.partial(_on_batch, limits, users))
        if compile:
            free = free.traced(functools.partial(_on_traced, limits, traceable))
        return cls(users, limits, free, free_start)

    @property
    def size(self) -> int:
        return len(self.start)

    @functools.cached_property
    def with_gradient(self) -> Program | None:
        try:
            return None if self.free.trace is None else with_gradient(self.free.trace, self.size)
        except Untraceable:
            return None

    def explore(self, points: Floats) -> Floats:
        """Log-densities at points of our own choosing, and −inf wherever there is none."""
        if self.free.program is not None:
            step = max(1, 2**18 // max(self.free.program.lengths, default=1))
            parts = (points[k : k + step] for k in range(0, len(points), step))
            values = np.concatenate([self.free.values(part, exploring=True) for part in parts])
        else:
            values = _on_batch(self.bounds, self.users, points, exploring=True)
        return np.where(values[:, 0] < math.inf, values[:, 0], -math.inf)


def _on_traced(bounds: Bounds, function: Callable[[Any], Any], free: Any) -> Any:
    point, log_jacobian = bounds.constrain(free)
    return free.recorder.reduce("sum", function(point)) + log_jacobian


def _on_batch(bounds: Bounds, users: Function, free: Floats, exploring: bool = False) -> Floats:
    with np.errstate(all="ignore"):
        # In rows, so that a point's sums do not depend on how many come with it.
        points, log_jacobians = bounds.constrain(np.ascontiguousarray(free))
        return users.real_values(points, exploring=exploring) + np.reshape(log_jacobians, (-1, 1))


def _read_space(
    given: Any, start: Any, bounds: Any, names: Any
) -> tuple[list[str], Floats | None, Bounds]:
    if start is None and bounds is None:
        raise InputError("Give a start, or bounds for every parameter.")
    if names is None:
        names = next(
            (list(option) for option in (start, bounds) if isinstance(option, Mapping)), None
        )
    point = (
        None if start is None else _numbers("start", _in_order("start", start, names, None)).ravel()
    )
    size = len(names or ()) or (len(bounds) if point is None else len(point))
    if not 0 < size <= MAX_DIMENSIONS:
        raise InputError(f"There must be from 1 to {MAX_DIMENSIONS:,} parameters, not {size}.")
    unnamed = [f"x[{k}]" for k in range(size)] if callable(given) else default_names(size)
    labels = [normalise(str(name)) for name in names or unnamed]
    pairs = [None] * size if bounds is None else _in_order("bounds", bounds, labels, (None, None))
    ends = _numbers("bounds", [(None, None) if pair is None else pair for pair in pairs])
    if (
        ends.shape != (size, 2)
        or len(set(labels)) != size
        or (point is not None and len(point) != size)
    ):
        lengths = f"{size} distinct names" if names else f"{size} values in start"
        raise InputError(
            f"With {lengths}, start needs a number and bounds a (low, high) pair for each."
        )
    low, high = np.where(np.isnan(ends), [-math.inf, math.inf], ends).T
    for k, name in enumerate(labels):
        if not low[k] < high[k]:
            raise InputError(f"The bounds of {name}, {low[k]:g} to {high[k]:g}, leave no room.")
        if point is None or (isinstance(start, Mapping) and math.isnan(point[k])):
            continue  # A dict may leave some out.
        if not (low[k] <= point[k] <= high[k] and math.isfinite(point[k])):
            raise InputError(
                f"The start {name} = {point[k]:g} lies outside its bounds, {low[k]:g} to "
                f"{high[k]:g}."
            )
    return labels, point, Bounds(low, high)


def _in_order(option: str, given: Any, names: Sequence[str] | None, default: Any) -> Any:
    if not isinstance(given, Mapping):
        return given
    if unknown := [name for name in given if name not in (names or ())]:
        raise InputError(
            f"{option} has {unknown[0]!r}, but the parameters are {listed(names or ())}."
        )
    return [given.get(name, default) for name in names or ()]


def _numbers(option: str, given: Any) -> Floats:
    try:
        return np.array(given, float)
    except (TypeError, ValueError):
        raise InputError(f"{option} must hold numbers, not {given!r}.") from None
