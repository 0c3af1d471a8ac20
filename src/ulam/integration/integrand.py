"""The user's function, carried onto the unit cube with its Jacobian."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.errors import InputError, require_count
from ulam.functions.function import Function
from ulam.functions.identity import identity_of
from ulam.functions.interpreter import GraphMismatch
from ulam.functions.operations import OPERATIONS
from ulam.functions.points import constants_of, function_of_point
from ulam.integration.domain import Domain

MAX_COMPONENTS = 5000

_CHECKED_POINTS = 4
_FAR = 25.0
"""About where exp(x²) overflows."""


@dataclass(frozen=True, eq=False)
class Integrand:
    domain: Domain
    users: Function
    on_cube: Function
    is_condition: bool
    level: Floats
    """A typical value of each component. Sums are taken about it, to keep their digits."""

    @classmethod
    def of(
        cls,
        given: Any,
        limits: Any,
        args: Any,
        *,
        vectorized: bool,
        compile: bool,
        is_condition: bool,
    ) -> Integrand:
        domain = Domain.of(limits, {} if callable(given) else constants_of(args))
        probes = _scattered(_CHECKED_POINTS, len(domain.names))
        role = "the condition" if is_condition else "the integrand"
        users, traceable = function_of_point(
            given,
            domain.names,
            point := domain.point_at(probes[0]),
            role,
            args=args,
            vectorized=vectorized,
            takes_scalar=domain.is_bare_pair,
        )
        require_count("The number of values that are integrated", users.rows, 1, MAX_COMPONENTS)
        first = users.real_values(point[None])[0]
        if is_condition:
            _require_truth_values(first[None])
            domain = dataclasses.replace(domain, is_signed=False)
        batch = functools.partial(_on_batch, domain, users)
        is_exact = users.is_exact and not domain.is_nested
        on_cube = Function(
            users.call, domain.names, users.rows, role, is_exact=is_exact, batch=batch
        )
        if compile:
            on_cube = on_cube.traced(functools.partial(_on_traced, domain, traceable))
        with np.errstate(all="ignore"):
            level = first * domain.place(probes[0][:, None])[1]
        integrand = cls(
            domain, users, on_cube, is_condition, np.where(np.isfinite(level), level, 0.0)
        )
        try:
            on_cube.verify(probes)
        except GraphMismatch as mismatch:
            return integrand.untraced(mismatch)
        return integrand

    def untraced(self, mismatch: GraphMismatch) -> Integrand:
        return dataclasses.replace(self, on_cube=self.on_cube.untraced(str(mismatch)))

    def identity(self) -> dict[str, Any]:
        """What a checkpoint knows it by."""
        probes = _scattered(_CHECKED_POINTS, self.dimensions)
        return {
            "the limits": list(self.domain.limits.values()),
            **identity_of(self.on_cube, probes),
            "vectorized": self.users.batch is None,
        }

    @property
    def dimensions(self) -> int:
        return len(self.domain.limits)

    @property
    def has_steps(self) -> bool:
        """Whether its graph shows a jump."""
        ops = (node.op for node in self.on_cube.program.nodes) if self.on_cube.program else ()
        return self.is_condition or any(
            op in OPERATIONS and None in OPERATIONS[op].partials for op in ops
        )

    def require_condition(self, units: Floats) -> None:
        if len(units):
            _require_truth_values(self.users.real_values(self.domain.place(units.T)[0].T))

    def not_finite_at(self, unit: Floats) -> InputError:
        point = self.domain.point_at(unit)
        where = self.users.describe(point)
        if not np.isfinite(point).all():
            return InputError(f"A limit is not a finite number at {where}. Check the outer limits.")
        kind = "NaN" if np.isnan(self.on_cube.real_values(unit[None])).any() else "infinite"
        if self.domain.volume is None and np.abs(point).max() > _FAR:
            where += ", so far out that a part of it may have overflowed"
        return InputError(
            f"{self.users.role.capitalize()} is {kind} at {where}. Narrow the limits, or give it a "
            "value there with where(test, value, 0)."
        )


def _require_truth_values(values: Floats) -> None:
    if values.shape[1] != 1 or ((values != 0) & (values != 1)).any():
        raise InputError(
            "A volume needs one condition that is true or false, such as 'x^2 + y^2 < 1'. To "
            "integrate a function, use integrate."
        )


def _scattered(count: int, dimensions: int) -> Floats:
    """Points with no special place or symmetry."""
    return (0.137 + np.arange(1, count + 1)[:, None] * np.sqrt(np.arange(dimensions) + np.pi)) % 1


def _on_traced(domain: Domain, function: Callable[[Any], Any], unit: Any) -> Any:
    point, jacobian = domain.place(unit)
    return unit.recorder.lift(function(point)) * jacobian


def _on_batch(domain: Domain, users: Function, units: Floats) -> Floats:
    points, jacobians = domain.place(units.T)
    return users.real_values(points.T) * np.reshape(jacobians, (-1, 1))


def component_names(given: Any, count: int, single: str) -> Sequence[str]:
    if count == 1:
        return [single]
    return [f"{single}[{k}]" for k in range(count)] if callable(given) else list(given)
