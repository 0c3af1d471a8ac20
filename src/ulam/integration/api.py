"""`ulam.integrate` and `ulam.volume`."""

import dataclasses
import functools
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from ulam.engine.files import FilePath
from ulam.engine.scheduler import ExecutorLike, Scheduler
from ulam.engine.seeds import Rng, key_of
from ulam.errors import InputError, require_choice, require_count
from ulam.functions.interpreter import GraphMismatch
from ulam.functions.tiles import TileFunction
from ulam.integration.integrand import Integrand, component_names
from ulam.integration.result import Integral, heading_of, summarise
from ulam.integration.run import Job
from ulam.integration.sampler import NotFinite
from ulam.integration.strategy import Goal, integrate_by
from ulam.results.level import DEFAULT_LEVEL, check_level
from ulam.results.resumable import resumable

Limits: TypeAlias = Sequence[Any] | Mapping[str, Any]

DEFAULT_RTOL = 1e-3
MAX_POINTS = 10**12

_METHODS = {"auto": 2, "plain": 2, "sobol": 16, "vegas": 1024}
"""With the fewest points that each can use."""
_POINTS_THAT_REPAY_COMPILING = 50_000


def integrate(
    f: str | Sequence[str] | Callable[..., Any],
    limits: Limits,
    *,
    n: int | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    method: str = "auto",
    args: Any = (),
    vectorized: bool = False,
    level: float = DEFAULT_LEVEL,
    compile: bool = True,
    rng: Rng = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: ExecutorLike | None = None,
    checkpoint: FilePath | None = None,
) -> Integral:
    """Integrate a function of one or many variables.

    Parameters
    ----------
    f
        A formula, a list of formulas, or a function ``f(x, *args)`` of one point, of shape (d,),
        that returns a number or an array.
    limits
        A (low, high) pair for each variable, in a list or in a dict by name. A limit may be
        infinite, or a formula or function of other variables.
    n
        The evaluations to spend. Beside a tolerance, it is the most to spend.
    rtol, atol
        Stop once the error is within either. With none of the three, `rtol` is 0.001.
    method
        ``"plain"``, ``"sobol"``, ``"vegas"``, or ``"auto"``, which chooses by pilot runs between
        Sobol points with and without a VEGAS map.
    args
        Further arguments for a function; for a formula, a dict of constants.
    vectorized
        Whether `f` takes many points at once, of shape (d, n).
    level
        The interval's coverage.
    compile
        False calls `f` as it is, without tracing it.
    rng, workers, progress, executor
        The seed; the number of threads; whether to show a bar; an executor in place of threads.
    checkpoint
        A file in which to keep the progress. Repeating the call goes on from it.

    Examples
    --------
    >>> import ulam
    >>> round(ulam.integrate("exp(-x^2)", {"x": ("-inf", "inf")}, rtol=1e-6).value ** 2, 4)
    3.1416
    """
    require_choice("method", method, _METHODS)
    options = {"vectorized": vectorized, "compile": compile, "is_condition": False}
    integrand = Integrand.of(f, limits, args, **options)
    names = component_names(f, integrand.users.rows, "integral")
    request = _Request(integrand, f, names, n, rtol, atol, method, check_level(level))
    scheduler = Scheduler(workers, progress, executor)
    return resumable(request.run, scheduler, checkpoint, rng, request.identity).warned()


def volume(
    condition: str | Callable[..., Any],
    limits: Limits,
    *,
    n: int | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    method: str = "auto",
    args: Any = (),
    vectorized: bool = False,
    level: float = DEFAULT_LEVEL,
    compile: bool = True,
    rng: Rng = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: ExecutorLike | None = None,
    checkpoint: FilePath | None = None,
) -> Integral:
    """The volume of the part of a region in which a condition holds.

    The parameters are those of `integrate`. `method` may also be ``"darts"``: hit or miss in a
    box, with a binomial interval and the count in ``.hits``.

    Examples
    --------
    >>> import ulam
    >>> round(ulam.volume("x^2 + y^2 < 1", {"x": (-1, 1), "y": (-1, 1)}, rtol=1e-4).value, 2)
    3.14
    """
    require_choice("method", method, [*_METHODS, "darts"])
    options = {"vectorized": vectorized, "compile": compile, "is_condition": True}
    integrand = Integrand.of(condition, limits, args, **options)
    if method == "darts" and integrand.domain.volume is None:
        raise InputError("Darts need a box with finite, constant limits. Use method='auto'.")
    request = _Request(integrand, condition, ["volume"], n, rtol, atol, method, check_level(level))
    scheduler = Scheduler(workers, progress, executor)
    return resumable(request.run, scheduler, checkpoint, rng, request.identity).warned()


@dataclass(frozen=True, eq=False)
class _Request:
    integrand: Integrand
    given: Any
    names: Sequence[str]
    n: int | None
    rtol: float | None
    atol: float | None
    method: str
    level: float

    @property
    def goal(self) -> Goal:
        return _goal(self.integrand, self.method, self.n, self.rtol, self.atol)

    def identity(self) -> dict[str, Any]:
        goal = self.goal
        return {
            "the tool": "volume" if self.integrand.is_condition else "integrate",
            **self.integrand.identity(),
            "rtol": goal.rtol,
            "atol": goal.atol,
            "n": goal.budget,
            "method": self.method,
            "level": self.level,
        }

    def run(self, seed: int, scheduler: Scheduler) -> Integral:
        integrand, goal = self.integrand, self.goal
        function = TileFunction.of(
            integrand.on_cube, repays_compiling=goal.budget > _POINTS_THAT_REPAY_COMPILING
        )
        result = functools.partial(
            summarise,
            names=self.names,
            heading=heading_of(self.given, integrand),
            is_darts=self.method == "darts",
            level=self.level,
            seed=seed,
        )
        partial = functools.partial(result, goal=Goal(goal.budget, None, 0.0))
        job = Job(integrand, function, key_of(seed), scheduler, partial)
        try:
            reading, maps = integrate_by(self.method, job, goal)
            if visited := [unit for map_ in maps for unit in map_.telling_points]:
                integrand.on_cube.verify(np.array(visited))
            if integrand.is_condition:
                units, values = reading.run.tallies[0].specimens
                integrand.require_condition(np.vstack([*visited, units[values[:, 0] != 0][:32]]))
            return result(reading, goal)
        except GraphMismatch as mismatch:
            integrand = integrand.untraced(mismatch)
        except NotFinite as failure:
            integrand = integrand.past_overflow_at(*failure.args)
        return dataclasses.replace(self, integrand=integrand).run(seed, scheduler)


def _goal(integrand: Integrand, method: str, n: Any, rtol: Any, atol: Any) -> Goal:
    for name, tolerance in (("rtol", rtol), ("atol", atol)):
        if tolerance is not None and not (
            isinstance(tolerance, numbers.Real) and 0 <= float(tolerance) < math.inf
        ):
            raise InputError(f"{name} must be a number from 0 up, not {tolerance!r}.")
    if integrand.domain.volume == 0:
        return Goal(_METHODS.get(method, 2), None, 0.0)
    if n is None:
        if not (rtol or atol or (rtol is None and atol is None)):
            raise InputError("A tolerance of zero cannot be met. Give a positive one, or n.")
        if not (rtol or atol):
            return Goal(_default_cap(integrand), DEFAULT_RTOL, 0.0, is_default=True)
        return Goal(_default_cap(integrand), rtol or 0.0, atol or 0.0)
    budget = require_count("n", n, _METHODS.get(method, 2), MAX_POINTS)
    return Goal(budget, (rtol or 0.0) if rtol or atol else None, atol or 0.0)


def _default_cap(integrand: Integrand) -> int:
    """Some seconds' worth of evaluations."""
    program = integrand.on_cube.program
    if program is None:
        return 2**22 if integrand.users.batch is None else 2**26
    if program.can_compile:
        return 2**33 // max(integrand.dimensions + program.rows, 4)
    return min(2**26, 2**34 // len(program.nodes))
