"""`ulam.metropolis`: the Metropolis-Hastings rule on any state, with the user's own moves."""

import copy
import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.engine.memory import require_memory
from ulam.engine.progress import progress_bar
from ulam.engine.seeds import Rng, choose_seed
from ulam.errors import InputError, require_count
from ulam.mcmc.result import (
    Samples,
    constancy_notes,
    convergence_problems,
    fields_of,
    undefined_notes,
)
from ulam.mcmc.walk import Function, Rules, is_numeric_array, walker
from ulam.results.level import DEFAULT_LEVEL, check_level
from ulam.statistics.convergence import diagnose_each

_MAX_RECORDS, _MAX_OBSERVED = 2**21, 500
_COMPILED_STEPS_PER_BLOCK, _PYTHON_STEPS_PER_BLOCK = 2**16, 2**12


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
        Functions of the state to average, by name. By default, the state's own numbers, as
        `state`, or `state1`, `state2` and so on.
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
    rules = Rules(log_weight, propose, log_hastings, change, apply, observers)
    # Compiled code has no deep copy, without which a rejected move would leave its mark.
    is_compiled = (is_numeric_array(start) or _is_immutable(start) or change is not None) and all(
        hasattr(f, "py_func") for f in (*rules[:-1], *observers) if f is not None
    )
    height = 0.0 if log_weight is None else float(log_weight(copy.deepcopy(start)))
    if not math.isfinite(height):
        raise InputError(f"The log-weight of the start is {height}. Start from an allowed state.")
    if change is None and propose(copy.deepcopy(start), np.random.default_rng(seed)) is None:
        raise InputError("propose must return the new state, but returned None.")

    walk = walker(rules, start, is_compiled=is_compiled)
    plan = _Plan(walk, is_compiled, start, height, warmup, every, thin, seed)
    records = np.empty((chains, steps // stride, len(names)))
    with progress_bar("Sampling", chains * (warmup + steps), progress) as tick:
        counts = np.sum([plan.fill(out, chain, tick) for chain, out in enumerate(records)], axis=0)
    return plan.summary(names, records, counts, level).warned()


@dataclass(frozen=True, eq=False)
class _Plan:
    walk: Function
    is_compiled: bool
    start: Any
    weight: float
    warmup: int
    every: int
    thin: int
    seed: int

    def fill(self, out: Floats, chain: int, tick: Function) -> Any:
        """Run one chain. Gives how many moves after the warm-up were accepted, and undefined."""
        proposals, ours = np.random.Generator(np.random.SFC64([self.seed, chain])).spawn(2)
        # Thinning at a fixed place would see only one phase of a periodic walk.
        places = self.thin * np.arange(len(out)) + ours.integers(self.thin, size=len(out))
        dues = self.every * (places + 1) - 1
        size = _COMPILED_STEPS_PER_BLOCK if self.is_compiled else _PYTHON_STEPS_PER_BLOCK
        state, weight, counts = copy.deepcopy(self.start), self.weight, np.zeros(2, int)
        for begin, end in ((-self.warmup, 0), (0, len(out) * self.every * self.thin)):
            counts.fill(0)
            for first in range(begin, end, size):
                count = min(size, end - first)
                low, high = np.searchsorted(dues, [first, first + count])
                block = -ours.standard_exponential(count), np.append(dues[low:high] - first, -1)
                given = block if self.is_compiled else [array.tolist() for array in block]
                state, weight, *found = self.walk(state, weight, proposals, *given, out[low:high])
                counts += found
                tick(count)
        return counts

    def summary(self, names: list[str], records: Floats, counts: Any, level: float) -> Samples:
        series = np.ascontiguousarray(records.transpose(2, 0, 1))
        if not (finite := np.isfinite(series).all(axis=(1, 2))).all():
            raise InputError(f"{names[finite.argmin()]} is not finite at some state of the walk.")
        chains, steps = len(records), records.shape[1] * self.every * self.thin
        (accepted, undefined), diagnoses = counts.tolist(), diagnose_each(series)
        acceptance, remedy = accepted / (chains * steps), "Take more steps, or propose other moves."
        kind = "Compiled Metropolis" if self.is_compiled else "Metropolis"
        return Samples(
            **fields_of(names, series, diagnoses, level),
            heading=[f"{chains} chain{'s' * (chains > 1)} of {steps:,} steps."],
            method=f"{kind}; {acceptance:.0%} accepted, seed {self.seed}.",
            seed=self.seed,
            problems=convergence_problems(names, series, diagnoses, 0, remedy),
            notes=[
                *undefined_notes("log-weight", undefined, "Return -inf to forbid a state."),
                *constancy_notes(names, diagnoses),
            ],
            draws=records,
            observed={},
            acceptance=acceptance,
            divergences=0,
            sampler="metropolis",
            evaluations=chains * steps,
        )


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
    return [f"state{k + 1}" for k in range(size)] if np.ndim(start) else ["state"], ()
