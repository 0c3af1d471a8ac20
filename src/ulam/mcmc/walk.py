"""The loop of `ulam.metropolis`: plain Python, or compiled with functions that are all Numba's."""

import copy
import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np

Function = Callable[..., Any]

_ATOMS = frozenset([int, float, bool, str, np.int64, np.float64])


class Rules(NamedTuple):
    log_weight: Any
    propose: Function
    log_hastings: Any
    change: Any
    apply: Any
    observers: tuple[Function, ...]
    """Empty, to record the state's own numbers."""


def walker(rules: Rules, start: Any, *, is_compiled: bool) -> Function:
    is_array, is_flat = is_numeric_array(start), bool(rules.observers) or np.ndim(start) < 2
    if is_compiled:
        return _compiled_walker(rules, is_array, is_flat)
    return _walker(
        rules, lambda f: f, operator.methodcaller("copy", "K") if is_array else _copied, is_flat
    )


def is_numeric_array(state: Any) -> bool:
    return type(state) is np.ndarray and state.dtype != object


@functools.lru_cache(maxsize=8)
def _compiled_walker(rules: Rules, is_array: bool, is_flat: bool) -> Function:
    jit = functools.partial(numba.njit, forceinline=True)
    duplicate = jit((lambda state: state.copy()) if is_array else lambda state: state)
    return _walker(rules, jit, duplicate, is_flat)


def _walker(rules: Rules, jit: Function, duplicate: Function, is_flat: bool) -> Function:
    log_weight, propose, log_hastings, change, apply, observers = rules
    # Numba drops the branches that these rule out.
    is_in_place, is_asymmetric = change is not None, log_hastings is not None
    record = None if observers else jit(_record_state if is_flat else _record_ravelled)
    for place, observer in enumerate(observers):
        record = jit(_recording(place, observer, record))

    def walk(
        state: Any, weight: float, generator: Any, hurdles: Any, dues: Any, out: Any
    ) -> tuple[Any, float, int, int]:
        """A step for each hurdle, which is a log-uniform. Records the steps in `dues`."""
        accepted = undefined = row = 0
        for step, hurdle in enumerate(hurdles):
            if is_in_place:
                proposed = propose(state, generator)
                gain = change(state, proposed)
            else:
                proposed = propose(duplicate(state), generator)
                new_weight = float(log_weight(proposed))
                gain = new_weight - weight if new_weight != math.inf else math.nan
            if is_asymmetric:  # noqa: SIM102
                if gain > -math.inf:
                    gain = gain + log_hastings(state, proposed)
            if gain > hurdle:
                accepted += 1
                if is_in_place:
                    apply(state, proposed)
                else:
                    state, weight = proposed, new_weight
            elif gain != gain:
                undefined += 1
            if step == dues[row]:  # A rejected move counts the current state again.
                record(state, out, row)  # type: ignore[misc]
                row += 1
        return state, weight, accepted, undefined

    return jit(walk)


def _copied(state: Any) -> Any:
    """A deep copy, which the usual states get faster than from `copy`."""
    kind = type(state)
    if kind in _ATOMS:
        return state
    if kind in (list, tuple, set) and _ATOMS.issuperset(map(type, state)):
        return kind(state)
    return copy.deepcopy(state)


def _record_state(state: Any, out: Any, row: int) -> None:
    out[row] = state


def _record_ravelled(state: Any, out: Any, row: int) -> None:
    out[row] = np.asarray(state).ravel()


def _recording(place: int, observer: Function, earlier: Any) -> Function:
    """Closures in a chain, since compiled code cannot loop over functions of different types."""

    def record(state: Any, out: Any, row: int) -> None:
        if place:
            earlier(state, out, row)
        out[row, place] = observer(state)

    return record
