"""What a fit reports: its free and fixed parameters, and quantities derived from them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import BuiltinFunctionType
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.errors import InputError, did_you_mean, listed
from ulam.fitting.curve import linearised
from ulam.fitting.parameters import Parameters
from ulam.functions.formula import Formula, normalise
from ulam.functions.function import Function
from ulam.functions.interpreter import evaluate

Definition = Callable[[Mapping[str, Any]], Any]


@dataclass(frozen=True, eq=False)
class _ByArgumentNames:
    function: Callable[..., Any]
    arguments: Sequence[str]

    def __call__(self, known: Mapping[str, Any]) -> Any:
        return self.function(**{name: known[name] for name in self.arguments})


@dataclass(frozen=True, eq=False)
class _LastOf:
    """The last of some definitions, each of which may use the parameters and those before it."""

    parameters: Parameters
    definitions: Mapping[str, Definition]

    def __call__(self, point: Any) -> Any:
        known = dict(zip(self.parameters.names, self.parameters.complete(point), strict=True))
        for name, definition in self.definitions.items():
            known[name] = definition(known)
        return known[name]


@dataclass(frozen=True, eq=False)
class Quantities:
    parameters: Parameters
    derived: Mapping[str, Function]

    @classmethod
    def of(cls, parameters: Parameters, derive: Mapping[str, Any]) -> Quantities:
        definitions: dict[str, Definition] = {}
        derived = {}
        for key, given in derive.items():
            name, known = normalise(str(key)), [*parameters.names, *definitions]
            if name in known:
                raise InputError(
                    f"{name!r} is taken already. Give the derived quantity another name."
                )
            definitions[name] = _definition(name, given, known)
            call = _LastOf(parameters, dict(definitions))
            derived[name] = Function(call, parameters.free, 1, f"the definition of {name}").traced()
        return cls(parameters, derived)

    @property
    def names(self) -> list[str]:
        return [*self.parameters.names, *self.derived]

    def values(self, point: Floats) -> Floats:
        derived = [function.real_values(point[None])[0, 0] for function in self.derived.values()]
        for (name, function), value in zip(self.derived.items(), derived, strict=True):
            if not np.isfinite(value):
                raise InputError(f"{name} is {value} at the best fit, {function.describe(point)}.")
            if not np.isfinite(self._slopes(function, point[None])).all():
                raise InputError(
                    f"{name} has no finite slope at the best fit, {function.describe(point)}."
                )
        return np.array([*self.parameters.complete(point), *derived])

    def gradients(self, points: Floats) -> Floats:
        """Derivatives by the free parameters, of shape (points, quantities, free)."""
        units = self._with_fixed(np.eye(points.shape[1])).T
        slopes = [
            self._slopes(f.checked(points[:1]), points)[:, None] for f in self.derived.values()
        ]
        return np.concatenate(
            [np.broadcast_to(units, (len(points), *units.shape)), *slopes], axis=1
        )

    def value_and_gradient(self, k: int, point: Floats) -> tuple[float, Floats]:
        """Of one quantity that is not fixed."""
        name = self.names[k]
        if name in self.derived:
            raw = linearised(self.derived[name], self.parameters, point)[:, 0]
            return float(raw[0]), raw[1:]
        position = self.parameters.free.index(name)
        return float(point[position]), np.eye(1, len(point), position)[0]

    def shifts(self, point: Floats, moves: Floats) -> Floats:
        """How far each quantity moves when the free parameters do, of shape (moves, quantities)."""
        shifts = self._with_fixed(moves)
        if not self.derived:
            return shifts
        points = np.clip(
            point + np.vstack([0 * point, moves]), self.parameters.low, self.parameters.high
        )
        visited = points[[0, *points.argmin(axis=0), *points.argmax(axis=0)]]
        values = [f.checked(visited).values(points, exploring=True) for f in self.derived.values()]
        return np.hstack([shifts, *(value[1:] - value[0] for value in values)])

    def _with_fixed(self, moves: Floats) -> Floats:
        parameters = self.parameters
        if not parameters.fixed:
            return moves
        widened = np.zeros((len(moves), len(parameters.names)))
        widened[:, [name not in parameters.fixed for name in parameters.names]] = moves
        return widened

    def _slopes(self, function: Function, points: Floats) -> Floats:
        if program := function.with_derivatives:
            return evaluate(program, points, guarded=False)[1:, :, 0].T
        return np.array([linearised(function, self.parameters, point)[1:, 0] for point in points])


def _definition(name: str, given: Any, known: Sequence[str]) -> Definition:
    definition: Definition
    if isinstance(given, str):
        formula = Formula(given)
        unknown, definition = formula.unknowns(known), formula.evaluate
    elif callable(given) and not isinstance(given, np.ufunc | BuiltinFunctionType):
        arguments = inspect.signature(given).parameters.values()
        wanted = [a.name for a in arguments if a.name in known or a.default is a.empty]
        unknown, definition = [n for n in wanted if n not in known], _ByArgumentNames(given, wanted)
    else:
        raise InputError(
            f"Define {name} by a formula, or by a function of parameters by name, not {given!r}."
        )
    if unknown:
        raise InputError(
            f"The definition of {name} uses {unknown[0]!r}, but only {listed(known)} can be used."
            f"{did_you_mean(unknown[0], known)}"
        )
    return definition
