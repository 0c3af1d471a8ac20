"""The user's `p0=`, `bounds=` and `fixed=`, checked against the model's parameters."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.errors import InputError, did_you_mean, listed
from ulam.functions.formula import normalise

MAX_PARAMETERS = 1000


@stored("fit-parameters")
@dataclass(frozen=True, eq=False)
class Parameters:
    names: Sequence[str]
    """All of the model's, in its own order."""
    fixed: Mapping[str, float]
    free: Sequence[str]
    start: Floats
    """For each free parameter; NaN where none was given."""
    low: Floats
    high: Floats

    @classmethod
    def of(cls, names: Sequence[str], p0: Any, bounds: Any, fixed: Any) -> Parameters:
        if len(names) > MAX_PARAMETERS:
            raise InputError(
                f"The model has {len(names)} parameters; the limit is {MAX_PARAMETERS}."
            )
        held = {n: _finite(f"The fixed {n}", v) for n, v in _by_name("fixed", fixed, names).items()}
        free = [name for name in names if name not in held]
        if not free:
            raise InputError("Every parameter is fixed, so nothing is left to fit.")
        if p0 is not None and not is_named(p0):
            p0 = _in_order(p0, names, free)
        starts = {n: _finite(f"The start of {n}", v) for n, v in _by_name("p0", p0, names).items()}
        ranges = {n: _range(n, pair) for n, pair in _by_name("bounds", bounds, names).items()}
        for name, (low, high) in ranges.items():
            value = held.get(name, starts.get(name, low))
            if not low <= value <= high:
                raise InputError(
                    f"{name} = {value:g} lies outside its bounds, {low:g} to {high:g}."
                )
        lows, highs = np.array([ranges.get(name, (-math.inf, math.inf)) for name in free]).T.copy()
        return cls(names, held, free, np.array([starts.get(n, np.nan) for n in free]), lows, highs)

    def usual_start(self) -> Floats:
        """The user's start; where there is none, 1 or else a point well inside the bounds."""
        guesses = list(map(_inside, self.low.tolist(), self.high.tolist()))
        return np.where(np.isnan(self.start), guesses, self.start)

    def bounds_of(self, name: str) -> tuple[float, float]:
        if name not in self.free:
            return -math.inf, math.inf
        return self.low[self.free.index(name)], self.high[self.free.index(name)]

    def remark_on(self, name: str, value: float) -> str:
        low, high = self.bounds_of(name)
        if value in (low, high):
            return f"on its {'lower' if value == low else 'upper'} bound, so one-sided"
        return "fixed" if name in self.fixed else ""

    def complete(self, point: Any) -> list[Any]:
        """Every parameter's value, given the free ones'."""
        free = iter(point)
        return [np.float64(self.fixed[n]) if n in self.fixed else next(free) for n in self.names]


def _inside(low: float, high: float) -> float:
    if low >= 1:
        return min(2 * low, (low + high) / 2)
    return 1.0 if high > 1 else max(high - max(abs(high), 1), (low + high) / 2)


def is_named(option: Any) -> bool:
    return hasattr(option, "keys")


def _by_name(option: str, given: Any, names: Sequence[str]) -> dict[str, Any]:
    if given is None:
        return {}
    if not is_named(given):
        example = "(0, 10)" if option == "bounds" else "1.0"
        raise InputError(f"{option} must be a dict, such as {{{names[0]!r}: {example}}}.")
    entries = {normalise(str(name)): value for name, value in dict(given).items()}
    for name in entries:
        if name not in names:
            raise InputError(
                f"{name!r} is given a {'start' if option == 'p0' else option.rstrip('s')} value, "
                f"but the parameters are {listed(names)}.{did_you_mean(name, names)}"
            )
    return entries


def _in_order(p0: Any, names: Sequence[str], free: Sequence[str]) -> dict[str, Any]:
    values = np.ravel(np.array(p0, dtype=object))
    if len(values) not in (len(names), len(free)):
        raise InputError(
            f"p0 has {len(values)} value(s), but the parameters are {listed(names)}. "
            "Give one for each, in that order, or a dict."
        )
    return dict(zip(names if len(values) == len(names) else free, values, strict=True))


def _finite(subject: str, value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{subject} must be a finite number, not {value!r}.")
    return number


def _range(name: str, pair: Any) -> tuple[float, float]:
    try:
        low, high = pair
        low, high = (
            float(-math.inf if low is None else low),
            float(math.inf if high is None else high),
        )
    except (TypeError, ValueError):
        raise InputError(f"The bounds of {name} must be (low, high), not {pair!r}.") from None
    if not low < high:
        raise InputError(
            f"The bounds of {name}, {low:g} to {high:g}, leave no room. "
            "Give the lower one first, or fix the parameter."
        )
    return low, high
