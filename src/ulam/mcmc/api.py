"""`ulam.sample`."""

import contextlib
import dataclasses
import functools
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ulam.arrays import Floats
from ulam.engine.files import FilePath
from ulam.engine.memory import require_memory
from ulam.engine.scheduler import ExecutorLike, Scheduler
from ulam.engine.seeds import Rng
from ulam.errors import InputError, require_choice, require_count
from ulam.functions.function import Function
from ulam.functions.identity import identity_of
from ulam.functions.points import function_of_point
from ulam.mcmc.result import Samples
from ulam.mcmc.samplers import SAMPLERS
from ulam.mcmc.sampling import FEWEST_DRAWS, MAX_KEPT_VALUES, Request, run_chains
from ulam.mcmc.target import Target, is_scalar
from ulam.results.fingerprint import Fingerprint
from ulam.results.level import DEFAULT_LEVEL, check_level
from ulam.results.resumable import resumable


def sample(
    log_density: str | Callable[..., Any],
    start: ArrayLike | Mapping[str, float] | None = None,
    *,
    bounds: Sequence[Any] | Mapping[str, Any] | None = None,
    names: Sequence[str] | None = None,
    args: Any = (),
    ess: float = 2000,
    draws: int | None = None,
    chains: int | None = None,
    method: str = "auto",
    temper: bool | None = None,
    observe: Mapping[str, str | Callable[..., Any]] | None = None,
    vectorized: bool = False,
    level: float = DEFAULT_LEVEL,
    compile: bool = True,
    rng: Rng = None,
    workers: int | None = None,
    progress: bool | None = None,
    executor: ExecutorLike | None = None,
    checkpoint: FilePath | None = None,
) -> Samples:
    """Draw from a density that is known up to a constant. There is nothing to tune.

    Parameters
    ----------
    log_density
        A formula, or a function ``log_density(x, *args)`` of one point. It may return -inf.
    start
        Any point where the density is not zero, as a list or a dict by name. With `bounds` it
        may be left out.
    bounds
        A (low, high) pair for each parameter, in a list or a dict. None is no bound.
    names, args
        The parameters' names, by default x, y and z, or x1, x2, … if there are more. Further
        arguments, or for a formula a dict of constants; `data_hash` covers their numbers.
    ess, draws
        Go on until every quantity has this many effective draws, in its bulk and its tails; or
        take exactly `draws` in each chain.
    chains
        By default 16, or 4 for a density that runs as plain Python.
    method
        ``"metropolis"``, ``"independence"``, ``"hmc"``, or ``"auto"`` for the one that gives most
        effective draws for its work.
    temper
        Whether to use parallel tempering. By default it is used if several modes are found.
    observe
        Further quantities by name: formulas, or functions of a point.
    vectorized
        Whether the density takes many points at once, of shape (d, n).
    level
        The intervals' coverage.
    compile
        False calls the density as it is, without tracing it.
    rng, workers, progress, executor
        The seed; the number of threads; whether to show a bar; an executor in place of threads.
    checkpoint
        A file in which to keep the progress. Repeating the call goes on from it.

    Examples
    --------
    >>> import ulam
    >>> run = ulam.sample("2*log(x) - x", bounds={"x": (0, None)}, ess=20_000)
    >>> round(run.value), round(run.error**2)
    (3, 3)
    """
    require_choice("method", method, ["auto", *SAMPLERS])
    target = Target.of(
        log_density, start, bounds, names, args, vectorized=vectorized, compile=compile
    )
    chains = None if chains is None else require_count("chains", chains, 1, 1024)
    most = MAX_KEPT_VALUES // (target.size * (chains or 16))
    request = Request(
        ess=require_count("ess", ess, 1, MAX_KEPT_VALUES // target.size),
        draws=None if draws is None else require_count("draws", draws, FEWEST_DRAWS, most),
        chains=chains,
        method=method,
        temper=temper,
        observers={
            name: _observer(name, given, target, start, args, compile)
            for name, given in (observe or {}).items()
        },
        level=check_level(level),
        restate=functools.partial(dataclasses.replace, fingerprint=_fingerprint(args)),
    )
    kept = request.draws * (chains or 16) if request.draws else request.ess
    copies = 5 * (target.size + len(request.observers)) + 8  # With those of the diagnostics.
    require_memory("The draws", copies * kept, "Lower draws or ess.")
    run = functools.partial(run_chains, target, request)
    identity = functools.partial(_identity, target, request)
    return resumable(
        run, Scheduler(workers, progress, executor), checkpoint, rng, identity
    ).warned()


def _fingerprint(args: Any) -> Fingerprint | None:
    return Fingerprint(*arrays) if (arrays := list(_numbers_in(args))) else None


def _numbers_in(given: Any) -> Iterator[Floats]:
    """Copies of the numbers and arrays in any nest of tuples, lists, dicts and frames."""
    if not isinstance(given, tuple | Mapping | None):
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            if np.iscomplexobj(given):
                given = [np.real(given), np.imag(given)]
            yield np.array(given, float)
            return
    if isinstance(given, Mapping) or hasattr(given, "iterrows"):
        given = [given[key] for key in given]
    for part in given if isinstance(given, tuple | list) else ():
        yield from _numbers_in(part)


def _identity(target: Target, request: Request) -> dict[str, Any]:
    probes = target.start + 0.1 * np.sin(np.arange(3)[:, None] * (1 + np.arange(target.size)))
    points = target.bounds.constrain(probes)[0]
    return {
        "the tool": "sample",
        "the bounds": target.bounds,
        "the start": target.start,
        **identity_of(target.free, probes),
        "vectorized": target.users.batch is None,
        "the observed quantities": [identity_of(f, points) for f in request.observers.values()],
        **{
            name: value
            for name, value in vars(request).items()
            if name not in ("observers", "restate")
        },
    }


def _observer(
    name: str, given: Any, target: Target, start: Any, args: Any, compile: bool
) -> Function:
    names, probe = target.users.names, target.bounds.constrain(target.start)[0]
    constants = args if isinstance(given, str) and _are_constants(args) else ()
    function, traceable = function_of_point(
        given, names, probe, name, args=constants, takes_scalar=is_scalar(start)
    )
    if name in names or function.rows != 1:
        raise InputError(
            f"To be observed, {name} needs a name of its own and one value at each point."
        )
    return function.traced(traceable) if compile else function


def _are_constants(args: Any) -> bool:
    return isinstance(args, Mapping) and all(isinstance(v, numbers.Real) for v in args.values())
