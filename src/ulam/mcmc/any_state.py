"""`ulam.metropolis`: the Metropolis-Hastings rule on any state, with the user's own moves.

One loop serves two ways: as plain Python, or compiled with the user's functions if all are Numba's.
"""

import copy
import functools
import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ulam.engine.memory import require_memory
from ulam.engine.progress import progress_bar
from ulam.engine.scheduler import split
from ulam.engine.seeds import Rng, choose_seed
from ulam.errors import InputError, require_count
from ulam.mcmc.result import Samples, constancy_notes, convergence_problems, fields_of
from ulam.results.level import DEFAULT_LEVEL, check_level
from ulam.statistics.convergence import diagnose

Function = Callable[..., Any]

_MAX_RECORDS, _MAX_OBSERVED = 2**21, 500
_COMPILED_STEPS_PER_BLOCK, _PYTHON_STEPS_PER_BLOCK = 2**20, 2**13


class _Rules(NamedTuple):
    log_weight: Function | None
    propose: Function
    log_hastings: Function | None
    change: Function | None
    apply: Function | None
    observers: tuple[Function, ...]


def metropolis(
    log_weight: Function | None,
    start: Any,
    propose: Function,
    *,
    steps: int = 100_000,
    observe: Mapping[str, Function] | Function | None = None,
    log_hastings: Function | None = None,
    change: Function | None = None,
    apply: Function | None = None,
    every: int = 1,
    warmup: int | None = None,
    chains: int = 1,
    level: float = DEFAULT_LEVEL,
    rng: Rng = None,
    progress: bool | None = None,
) -> Samples:
    """Walk over states of any kind, such as lattices or permutations, and average along the way.

    Parameters
    ----------
    log_weight
        ``log_weight(state)``, up to a constant; -inf forbids a state. None if `change` is given.
    start
        The first state. It is never changed.
    propose
        ``propose(state, generator)`` returns a new state, or with `change` a move. It must take its
        random numbers from the NumPy generator. It gets a copy of the state, except with `change`.
    steps, warmup, chains
        The steps in each chain; and how many more are discarded first, by default a tenth.
    observe
        Functions of the state to average, by name. By default, the state's own numbers.
    log_hastings
        For an asymmetric proposal, ``log_hastings(state, proposed)`` gives
        log q(proposed → state) − log q(state → proposed). With `change` it gets the move.
    change, apply
        For large states: ``change(state, move)`` gives the change in log-weight, and
        ``apply(state, move)`` makes the move in place. Nothing is copied.
    every
        Observe after every so many steps, such as a sweep of a lattice.
    level, rng, progress
        The intervals' coverage; the seed; whether to show a bar.

    Examples
    --------
    >>> import math, ulam
    >>> run = ulam.metropolis(lambda k: math.log(k + 1), 0, lambda k, rng: rng.integers(3))
    >>> round(run.value, 1)
    1.3
    """
    if (log_weight is None) == (change is None) or (change is None) != (apply is None):
        raise InputError("Give either log_weight, or None for it and both change and apply.")
    if apply is not None and _is_immutable(start):
        raise InputError("apply changes the state in place, so start from an array or a list.")
    steps = require_count("steps", steps, 16, 10**13)
    level, seed = check_level(level), choose_seed(rng)
    chains = require_count("chains", chains, 1, 1024)
    most = max(steps, 10**10)
    warmup = steps // 10 if warmup is None else require_count("warmup", warmup, 0, most)
    every = require_count("every", every, 1, steps // 8)
    thin = math.ceil(steps // every * chains / _MAX_RECORDS)
    stride = every * thin
    names, observers = _observers(observe, start)
    require_count("The number of observed quantities", len(names), 1, _MAX_OBSERVED)
    require_memory("The records", 5 * chains * (steps // stride) * len(names), "Raise every.")
    rules = _Rules(log_weight, propose, log_hastings, change, apply, observers)
    is_array = isinstance(start, np.ndarray) and start.dtype != object
    # Compiled code has no deep copy, without which a rejected move would leave its mark.
    is_compiled = (is_array or _is_immutable(start) or change is not None) and all(
        hasattr(f, "py_func") for f in (*rules[:-1], *observers) if f is not None
    )
    walk = (_remembered_walker if is_compiled else _walker)(rules, is_compiled, is_array)
    height = 0.0 if log_weight is None else float(log_weight(copy.deepcopy(start)))
    if not math.isfinite(height):
        raise InputError(f"The log-weight of the start is {height}. Start from an allowed state.")
    if change is None and propose(copy.deepcopy(start), np.random.default_rng(seed)) is None:
        raise InputError("propose must return the new state, but returned None.")

    size = max(1, (_COMPILED_STEPS_PER_BLOCK if is_compiled else _PYTHON_STEPS_PER_BLOCK) // stride)
    records, counts = np.empty((chains, steps // stride, len(names))), np.zeros(2)
    blocks = [
        *((False, b) for b in split(math.ceil(warmup / stride), size)),
        *((True, b) for b in split(steps // stride, size)),
    ]
    with progress_bar("Sampling", chains * len(blocks), progress) as tick:
        for chain, kept in enumerate(records):
            generator = np.random.Generator(np.random.Philox([seed, chain]))
            state, weight = copy.deepcopy(start), height
            for is_kept, block in blocks:
                out = (
                    kept[block.start : block.stop]
                    if is_kept
                    else np.empty((len(block), len(names)))
                )
                state, weight, *found = walk(state, weight, generator, out, every, thin)
                counts += np.multiply(found, is_kept)
                tick()
    return _summarise(names, records, counts, stride, is_compiled, level, seed).warned()


def _is_immutable(state: Any) -> bool:
    if isinstance(state, tuple):
        return all(map(_is_immutable, state))
    return isinstance(state, numbers.Number | str | np.bool_)


def _observers(observe: Any, start: Any) -> tuple[list[str], tuple[Function, ...]]:
    if observe is not None:
        own = getattr(observe, "__name__", "")
        named = (
            {own if own.isidentifier() else "observed": observe} if callable(observe) else observe
        )
        if not (isinstance(named, Mapping) and named and all(map(callable, named.values()))):
            raise InputError("observe must be a function of the state, or a dict of them by name.")
        for name, function in named.items():
            value = np.asarray(function(copy.deepcopy(start)))
            if value.ndim or value.dtype.kind in "cSU" or value.item() is None:
                raise InputError(f"To be observed, {name} must give one number, not {value}.")
        return list(named), tuple(named.values())
    try:
        size = np.asarray(start, float).size
    except (TypeError, ValueError):
        size = 0
    if not 0 < size <= 64:
        raise InputError("Say what to average, with observe={'name': function_of_the_state}.")
    return [f"state[{k}]" for k in range(size)] if np.ndim(start) else ["state"], ()


def _walker(rules: _Rules, is_compiled: bool, is_array: bool) -> Function:
    jit: Function = lambda function: function  # noqa: E731
    duplicate: Function = copy.copy if is_array else copy.deepcopy
    if is_compiled:
        import numba

        jit = numba.njit
        duplicate = jit(lambda state: state.copy()) if is_array else jit(lambda state: state)
    log_weight, propose, log_hastings, change, apply, observers = rules
    hastings = log_hastings or jit(lambda state, proposed: 0.0)
    record = functools.reduce(
        functools.partial(_also_recording, jit),
        enumerate(observers),
        jit(_record_nothing if observers else _record_state),
    )

    def step_by_state(state: Any, weight: float, generator: Any) -> tuple[Any, float, float]:
        proposed = propose(duplicate(state), generator)
        new_weight = float(log_weight(proposed))  # type: ignore[misc]
        if new_weight == -math.inf:
            return state, weight, 0.0
        if new_weight == math.inf:
            return state, weight, math.nan
        gain = new_weight - weight + hastings(state, proposed)
        if gain >= 0 or generator.random() < math.exp(gain):
            return proposed, new_weight, 1.0
        return state, weight, 0.0 if gain == gain else math.nan

    def step_by_move(state: Any, weight: float, generator: Any) -> tuple[Any, float, float]:
        move = propose(state, generator)
        gain = change(state, move) + hastings(state, move)  # type: ignore[misc]
        if gain >= 0 or generator.random() < math.exp(gain):
            apply(state, move)  # type: ignore[misc]
            return state, weight, 1.0
        return state, weight, 0.0 if gain == gain else math.nan

    step = jit(step_by_move if change else step_by_state)

    def walk(
        state: Any, weight: float, generator: Any, out: Any, every: int, thin: int
    ) -> tuple[Any, ...]:
        accepted = undefined = 0
        for row in range(len(out)):
            # Thinning at a fixed place would see only one phase of a periodic walk.
            recorded = every * (1 + int(generator.random() * thin)) if thin > 1 else every
            for taken in range(1, every * thin + 1):
                # A rejected move counts the current state again.
                state, weight, outcome = step(state, weight, generator)
                accepted, undefined = accepted + (outcome == 1), undefined + (outcome != outcome)
                if taken == recorded:
                    record(state, out[row])
        return state, weight, accepted, undefined

    return jit(walk)


_remembered_walker = functools.lru_cache(maxsize=8)(_walker)


def _record_nothing(state: Any, row: Any) -> None:
    return None


def _record_state(state: Any, row: Any) -> None:
    row[:] = np.asarray(state).ravel()


def _also_recording(jit: Function, earlier: Function, entry: tuple[int, Function]) -> Function:
    place, observer = entry

    def record(state: Any, row: Any) -> None:
        earlier(state, row)
        row[place] = observer(state)

    return jit(record)


def _summarise(
    names: list[str],
    records: Any,
    counts: Any,
    stride: int,
    is_compiled: bool,
    level: float,
    seed: int,
) -> Samples:
    series, moves = np.ascontiguousarray(records.transpose(2, 0, 1)), records[..., 0].size * stride
    if not (finite := np.isfinite(series).all(axis=(1, 2))).all():
        raise InputError(f"{names[finite.argmin()]} is not finite at some state of the walk.")
    diagnoses = list(map(diagnose, series))
    kind = "Compiled Metropolis" if is_compiled else "Metropolis"
    problems = convergence_problems(
        names, series, diagnoses, 0, "Take more steps, or propose other moves."
    )
    notes = []
    if counts[1]:
        notes.append(
            f"The log-weight was NaN or +inf at {counts[1]:,.0f} proposals, which were rejected."
        )
    return Samples(
        **fields_of(names, series, diagnoses, level),
        heading=[
            f"{len(records)} chain{'s' * (len(records) > 1)} of {moves // len(records):,} steps."
        ],
        method=f"{kind}; {counts[0] / moves:.0%} accepted, seed {seed}.",
        seed=seed,
        problems=problems,
        notes=notes + constancy_notes(names, diagnoses),
        draws=records,
        observed={},
        acceptance=float(counts[0] / moves),
        divergences=0,
        sampler="metropolis",
        evaluations=moves,
    )
