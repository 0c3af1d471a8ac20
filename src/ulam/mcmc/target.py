"""The user's log-density, read with its start and bounds, in the forms that samplers call."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.engine.jit import kernel
from ulam.engine.lanes import as_lanes, empty_lanes
from ulam.engine.vector import LANES
from ulam.errors import InputError, listed
from ulam.functions.codegen import Compiled, compile_program
from ulam.functions.formula import default_names, normalise
from ulam.functions.function import Function
from ulam.functions.gradients import with_gradient
from ulam.functions.graph import Program, Untraceable
from ulam.functions.interpreter import evaluate
from ulam.functions.points import function_of_point
from ulam.functions.tiles import Pointer, TileFunction, call_tile
from ulam.mcmc.bounds import Bounds

MAX_DIMENSIONS = 2000

# In operations, of which a compiled density does about ten in a nanosecond.
_PYTHON_CALL, _WORK_AT_ONCE = 20_000, 1e8
_NUMPY_SLOWDOWN = 100


@dataclass(frozen=True, eq=False)
class Target:
    users: Function
    traceable: Callable[[Any], Any] | None
    """The form of the user's function to trace, if it is to be."""
    bounds: Bounds
    start: Floats
    obstacle: str | None = None
    """Why its graph was given up."""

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
        labels, point, limits = _read_space(start, bounds, names)
        free_start = np.zeros(len(labels)) if point is None else limits.free(point)
        users, traceable = function_of_point(
            given,
            labels,
            limits.constrain(free_start)[0],
            "the log-density",
            args=args,
            vectorized=vectorized,
            takes_scalar=is_scalar(start),
        )
        if users.rows != 1:
            raise InputError(
                f"The log-density must return one number, not {users.rows}. Sum its terms."
            )
        return cls(users, traceable if compile else None, limits, free_start)

    @property
    def size(self) -> int:
        return len(self.start)

    @functools.cached_property
    def free(self) -> Function:
        """The log-density in unbounded coordinates."""
        batch = functools.partial(_on_batch, self.bounds, self.users)
        free = dataclasses.replace(self.users, batch=batch, obstacle=self.obstacle)
        if self.traceable is None or self.obstacle:
            return free
        return free.traced(functools.partial(_on_traced, self.bounds, self.traceable))

    @functools.cached_property
    def with_gradient(self) -> Program | None:
        try:
            return None if self.free.trace is None else with_gradient(self.free.trace, self.size)
        except Untraceable:
            return None

    def for_kernels(self, *, gradient: bool = False) -> TileFunction:
        if gradient and (program := self.with_gradient):
            return TileFunction(program, 1, program.rows, program.can_compile)
        return TileFunction.of(self.free, repays_compiling=True)

    def cost(self, *, gradient: bool = False) -> float:
        """Operations in one move: counted and not timed, so that a seed gives one answer."""
        program, size = self.with_gradient if gradient else self.free.program, self.size
        if program is None:
            return _PYTHON_CALL
        nodes = program.nodes
        work = sum(
            (n.length or 1) * ((nodes[n.args[1]].length or 1) if n.op == "matvec" else 1)
            for n in nodes
        )
        proposing = size * min(size, 100) + 20 * size + 50
        return (work + proposing) * (1 if program.can_compile else _NUMPY_SLOWDOWN)

    def explore(self, points: Floats) -> Floats:
        """Log-densities at points of our own choosing, and −inf wherever there is none."""
        if (program := self.free.program) is None:
            return _defined(_on_batch(self.bounds, self.users, points, exploring=True)[:, 0])
        if not program.can_compile or program.guard is not None:
            return interpreted(program, points)
        groups = -(-len(points) // LANES)
        inputs, outputs = empty_lanes(groups, self.size), empty_lanes(groups, 1, 1)
        padded = points.take(np.arange(groups * LANES), axis=0, mode="clip")
        inputs[...] = padded.reshape(groups, LANES, self.size).transpose(0, 2, 1)
        code, step = self._compiled
        pointer = Pointer(code.address, code.frame.ctypes.data)
        for first in range(0, groups, step):
            _evaluate(pointer, inputs[first : first + step], outputs[first : first + step])
        return _defined(outputs.ravel()[: len(points)])

    @functools.cached_property
    def _compiled(self) -> tuple[Compiled, int]:
        """With the groups of points to take at once, so that Ctrl-C is prompt."""
        assert self.free.program is not None
        return compile_program(self.free.program), math.ceil(_WORK_AT_ONCE / (LANES * self.cost()))


def is_scalar(start: Any) -> bool:
    """If the start is, so is the argument of the user's functions."""
    return start is not None and not isinstance(start, Mapping) and np.ndim(start) == 0


def interpreted(program: Program, points: Floats) -> Floats:
    """As `Target.explore`, by NumPy."""
    step = max(1, 2**18 // max(program.lengths, default=1))
    parts = (points[k : k + step] for k in range(0, len(points), step))
    return _defined(np.concatenate([evaluate(program, p, guarded=False).ravel() for p in parts]))


def _defined(heights: Floats) -> Floats:
    return np.where(heights < math.inf, heights, -math.inf)


@kernel
def _evaluate(function: Pointer, inputs: Any, outputs: Any) -> None:
    call_tile(function, as_lanes(inputs), as_lanes(outputs), len(inputs) * LANES, (0, 1))


def _on_traced(bounds: Bounds, function: Callable[[Any], Any], free: Any) -> Any:
    return bounds.free_density(lambda point: free.recorder.reduce("sum", function(point)), free)


@np.errstate(all="ignore")
def _on_batch(bounds: Bounds, users: Function, free: Floats, exploring: bool = False) -> Floats:
    def log_density(points: Floats) -> Floats:
        return users.real_values(np.ascontiguousarray(points), exploring=exploring)[:, 0]

    # In rows, so that a point's sums do not depend on how many come with it.
    return bounds.free_density(log_density, np.ascontiguousarray(free))[:, None]


def _read_space(start: Any, bounds: Any, names: Any) -> tuple[list[str], Floats | None, Bounds]:
    if start is None and bounds is None:
        raise InputError("Give a start, or bounds for every parameter.")
    if names is None:
        names = next(
            (list(option) for option in (start, bounds) if isinstance(option, Mapping)), None
        )
    point = None if start is None else _one_point(_in_order("start", start, names, None))
    size = len(names or ()) or (len(bounds) if point is None else len(point))
    if not 0 < size <= MAX_DIMENSIONS:
        raise InputError(f"There must be from 1 to {MAX_DIMENSIONS:,} parameters, not {size}.")
    labels = [normalise(str(name)) for name in names or default_names(size)]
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


def _one_point(start: Any) -> Floats:
    point = _numbers("start", start)
    if point.squeeze().ndim > 1:
        raise InputError(
            f"start has shape {point.shape}, but must be one point. Ulam spreads its chains itself."
        )
    return point.ravel()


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
