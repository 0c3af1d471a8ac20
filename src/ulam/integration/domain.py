"""The region of integration, as the image of the unit cube."""

from __future__ import annotations

import functools
import graphlib
import inspect
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.errors import InputError, did_you_mean, listed
from ulam.functions.formula import Formula, default_names, normalise

MAX_DIMENSIONS = 1000


@dataclass(frozen=True, eq=False)
class _Nested:
    """A limit that depends on other variables."""

    rule: Formula | Callable[..., Any]
    needs: Sequence[str]

    def __call__(self, known: Mapping[str, Any]) -> Any:
        if isinstance(self.rule, Formula):
            return self.rule.evaluate(known)
        arguments = [known[name] for name in self.needs]
        is_batch = any(isinstance(value, np.ndarray) for value in arguments)
        return (np.vectorize(self.rule, [float]) if is_batch else self.rule)(*arguments)


Limit = float | _Nested


@dataclass(frozen=True, eq=False)
class Domain:
    limits: Mapping[str, tuple[Limit, Limit]]
    order: Sequence[str]
    """Outer variables first."""
    constants: Mapping[str, Any]
    is_bare_pair: bool
    is_signed: bool = True
    """Whether reversed limits count as negative."""

    @classmethod
    def of(cls, given: Any, constants: Mapping[str, Any]) -> Domain:
        try:
            is_named = isinstance(given, Mapping)
            pairs = list(given.values() if is_named else given)
        except TypeError:
            pairs = []
        is_bare = not is_named and len(pairs) == 2 and isinstance(pairs[0], numbers.Real | str)
        pairs = [pairs] if is_bare else pairs
        if not 0 < len(pairs) <= MAX_DIMENSIONS:
            raise InputError(
                f"Give limits for 1 to {MAX_DIMENSIONS} variables, as a list of (low, high) pairs "
                "or a dict of them by name."
            )
        names = [normalise(str(name)) for name in given] if is_named else default_names(len(pairs))
        limits = {n: _pair(n, pair, names, constants) for n, pair in zip(names, pairs, strict=True)}
        return cls(limits, _outer_first(limits), constants, is_bare)

    @functools.cached_property
    def names(self) -> list[str]:
        return list(self.limits)

    @functools.cached_property
    def is_nested(self) -> bool:
        return any(isinstance(end, _Nested) for pair in self.limits.values() for end in pair)

    @functools.cached_property
    def _ends(self) -> Floats:
        return np.array(list(self.limits.values())).T

    @functools.cached_property
    def volume(self) -> float | None:
        """Signed, for a finite box; otherwise None."""
        if self.is_nested or not np.isfinite(self._ends).all():
            return None
        widths = self._ends[1] - self._ends[0]
        if not widths.all():
            return 0.0
        if not 1e-300 < abs(volume := math.prod(widths.tolist())) < 1e300:
            raise InputError(
                f"The box's volume, about 1e{np.log10(np.abs(widths)).sum():.0f}, is beyond what "
                "floats can work with. Scale the variables, so that their ranges are nearer 1."
            )
        return volume if self.is_signed else abs(volume)

    @functools.cached_property
    def infinite_faces(self) -> list[tuple[int, int]]:
        """The faces of the cube that lie at infinity, as (axis, 0 or 1)."""
        counts = [_is_infinite(low) + _is_infinite(high) for low, high in self.limits.values()]
        return [(axis, side) for axis, count in enumerate(counts) for side in (1, 0)[:count]]

    def place(self, unit: Any) -> tuple[Any, Any]:
        """The point and the Jacobian, for a traced point of the cube or a batch (variables, n)."""
        is_batch = isinstance(unit, np.ndarray)
        if (volume := self.volume) is not None:
            low, high = self._ends[..., None] if is_batch else self._ends
            return low + (high - low) * unit, volume
        known, jacobian, units = (
            dict(self.constants),
            1.0,
            dict(zip(self.limits, unit, strict=True)),
        )
        for name in self.order:
            low, high = (
                end(known) if isinstance(end, _Nested) else end for end in self.limits[name]
            )
            known[name], stretch = _along(units[name], low, high)
            jacobian = jacobian * (stretch if self.is_signed else abs(stretch))
        point = [known[name] for name in self.limits]
        return np.array(point) if is_batch else unit.recorder.concatenate(point), jacobian

    def at(self, unit: Floats) -> tuple[Floats, Any]:
        """The point and the Jacobian, for one point of the cube."""
        with np.errstate(all="ignore"):
            points, jacobian = self.place(unit[:, None])
        return points[:, 0], jacobian


def _along(u: Any, low: Any, high: Any) -> tuple[Any, Any]:
    """From (0, 1) to (low, high), with the derivative. An infinite end is reached as 1/(1 − u)."""
    low_sign, high_sign = (np.sign(end) if _is_infinite(end) else 0 for end in (low, high))
    if not (low_sign or high_sign):
        return low + (high - low) * u, high - low
    # Floats are dense near 0, so the finite end, where singularities sit, always goes there.
    rest = 1.0 / (1.0 - u)
    if not (low_sign and high_sign):
        start = high if low_sign else low
        return start + (low_sign + high_sign) * u * rest, (high_sign - low_sign) * rest * rest
    other = 1.0 / u
    return 0.5 * (rest - other), 0.25 * (high_sign - low_sign) * (rest * rest + other * other)


def _is_infinite(end: Any) -> bool:
    return isinstance(end, float) and math.isinf(end)


def _pair(
    name: str, pair: Any, names: list[str], constants: Mapping[str, Any]
) -> tuple[Limit, Limit]:
    if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
        raise InputError(f"The limits of {name} must be a (low, high) pair, not {pair!r}.")
    low, high = (_limit(name, end, names, constants) for end in pair)
    return low, high


def _limit(name: str, given: Any, names: list[str], constants: Mapping[str, Any]) -> Limit:
    rule = Formula(given) if isinstance(given, str) else given
    if isinstance(rule, Formula):
        unknown, needs = rule.unknowns([*names, *constants]), [n for n in rule.names if n in names]
        rule = rule if unknown or needs else rule.evaluate(constants)
    elif callable(rule):
        parameters = inspect.signature(rule).parameters.values()
        needs = [p.name for p in parameters if p.default is p.empty]
        unknown = [need for need in needs if need not in names]
    if isinstance(rule, numbers.Real) and not math.isnan(rule):
        return float(rule)
    if not (isinstance(rule, Formula) or callable(rule)):
        raise InputError(f"A limit of {name} is {given!r}, which is not a number.")
    if unknown:
        raise InputError(
            f"A limit of {name} uses {unknown[0]!r}, which is neither a number nor a variable "
            f"({listed(names[:20])}).{did_you_mean(unknown[0], names)}"
        )
    return _Nested(rule, needs)


def _outer_first(limits: Mapping[str, tuple[Limit, Limit]]) -> list[str]:
    needs = {
        name: [need for end in pair if isinstance(end, _Nested) for need in end.needs]
        for name, pair in limits.items()
    }
    if not any(needs.values()):
        return list(limits)
    try:
        return list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as cycle:
        raise InputError(
            f"The limits go round in a circle: {' needs '.join(reversed(cycle.args[1]))}. "
            "Give the outermost variable plain numbers."
        ) from None
