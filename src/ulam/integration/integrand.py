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
from ulam.integration.overflow import Margins, nan_on_overflow, wider_margins, zeroed

MAX_COMPONENTS = 5000

_CHECKED_POINTS, _LINES = 4, 16
_FAR = 25.0
"""About where exp(x²) overflows."""


@dataclass(frozen=True, eq=False)
class Integrand:
    domain: Domain
    users: Function
    traceable: Callable[[Any], Any]
    on_cube: Function
    is_condition: bool
    level: Floats
    """A typical value of each component. Sums are taken about it, to keep their digits."""
    margins: Margins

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
        probes = _scattered(_CHECKED_POINTS, len(domain.limits))
        point, jacobian = domain.at(probes[0])
        role = "the condition" if is_condition else "the integrand"
        users, traceable = function_of_point(
            given,
            domain.names,
            point,
            role,
            args=args,
            vectorized=vectorized,
            takes_scalar=domain.is_bare_pair,
        )
        require_count("The number of values that are integrated", users.rows, 1, MAX_COMPONENTS)
        first = users.real_values(point[None])[0]
        if is_condition:
            _require_truth_values(first[None])
            domain, jacobian = dataclasses.replace(domain, is_signed=False), abs(jacobian)
        with np.errstate(all="ignore"):
            level = first * jacobian
        on_cube = _on_cube(domain, users, traceable if compile else None, {})
        level = np.where(np.isfinite(level), level, 0.0)
        return cls(domain, users, traceable, on_cube.checked(probes), is_condition, level, {})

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

    @functools.cached_property
    def has_steps(self) -> bool:
        """Whether its graph shows a jump."""
        ops = {node.op for node in self.on_cube.program.nodes} if self.on_cube.program else ()
        return self.is_condition or any(
            op in OPERATIONS and None in OPERATIONS[op].partials for op in ops
        )

    def require_condition(self, units: Floats) -> None:
        if len(units):
            _require_truth_values(self.users.real_values(self.domain.place(units.T)[0].T))

    def past_overflow_at(self, unit: Floats) -> Integrand:
        """Itself, taken as zero at such points as this. Refuses if it has not died away there."""
        starts, faces = _scattered(_LINES, self.dimensions), self.domain.infinite_faces
        new = wider_margins(self.on_cube.real_values, faces, unit, starts)
        if not new.keys() - self.margins.keys():
            raise self._not_finite_at(unit) from None
        margins, traceable = {**new, **self.margins}, self.traceable if self.on_cube.trace else None
        on_cube = _on_cube(self.domain, self.users, traceable, margins)
        on_cube = on_cube if traceable else dataclasses.replace(self.on_cube, batch=on_cube.batch)
        return dataclasses.replace(self, on_cube=on_cube, margins=margins)

    @property
    def notes(self) -> list[str]:
        notes = self.on_cube.notes
        if self.margins:
            notes.append(
                f"Far out, where it has died away, {self.users.role} is not finite, "
                "and was taken as zero."
            )
        return notes

    def _not_finite_at(self, unit: Floats) -> InputError:
        point, _ = self.domain.at(unit)
        where = self.users.describe(point)
        if not np.isfinite(point).all():
            return InputError(f"A limit is not a finite number at {where}. Check the outer limits.")
        kind = "NaN" if np.isnan(self.users.real_values(point[None])).any() else "infinite"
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


def _on_cube(
    domain: Domain, users: Function, traceable: Callable[[Any], Any] | None, margins: Margins
) -> Function:
    real = users
    if domain.infinite_faces and users.batch is None:
        real = dataclasses.replace(users, call=functools.partial(nan_on_overflow, users.call))
    function = Function(
        users.call,
        users.names,
        users.rows,
        users.role,
        is_exact=users.is_exact and not domain.is_nested,
        batch=functools.partial(_on_batch, domain, real, margins),
        is_fast=users.is_fast,
    )
    if traceable is None:
        return function
    return function.traced(functools.partial(_on_traced, domain, traceable, margins))


def _on_traced(domain: Domain, function: Callable[[Any], Any], margins: Margins, unit: Any) -> Any:
    point, jacobian = domain.place(unit)
    return zeroed(unit.recorder.lift(function(point)) * jacobian, unit, margins)


def _on_batch(domain: Domain, users: Function, margins: Margins, units: Floats) -> Floats:
    points, jacobians = domain.place(units.T)
    return zeroed(users.real_values(points.T).T * jacobians, units.T, margins).T


def component_names(given: Any, count: int, single: str) -> Sequence[str]:
    if count == 1:
        return [single]
    return [f"{single}[{k}]" for k in range(count)] if callable(given) else list(given)
