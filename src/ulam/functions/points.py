"""A user's function of one point, as integrands and densities are written."""

import contextlib
import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.errors import InputError, did_you_mean, listed
from ulam.functions.formula import Formula, normalise
from ulam.functions.function import Function

# One formula is often integrated again and again, with other limits or constants.
_parsed = functools.lru_cache(maxsize=32)(Formula)


@dataclass(frozen=True, eq=False)
class _WithArguments:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    takes_scalar: bool

    def __call__(self, point: Any) -> Any:
        return self.function(point[0] if self.takes_scalar else point, *self.args)


@dataclass(frozen=True, eq=False)
class _OfFormulas:
    formulas: Sequence[Formula]
    names: Sequence[str]
    constants: Mapping[str, Any]

    def __call__(self, point: Any) -> Any:
        variables = {**self.constants, **dict(zip(self.names, point, strict=True))}
        values = [formula.evaluate(variables) for formula in self.formulas]
        if isinstance(point, np.ndarray):
            return np.array([np.full(point.shape[1:], value) for value in values])
        return values if values[1:] else values[0]


def function_of_point(
    given: Any,
    names: Sequence[str],
    probe: Floats,
    role: str,
    *,
    args: Any = (),
    vectorized: bool = False,
    takes_scalar: bool = False,
) -> tuple[Function, Callable[[Any], Any]]:
    """The function, untraced; and the form of it to trace.

    `given` is a formula, a list of formulas or a callable. One call at `probe` shows how many
    values it returns. A formula's `args` are a dict of constants.
    """
    texts = [given] if isinstance(given, str) else given
    if isinstance(texts, list | tuple) and texts and all(isinstance(text, str) for text in texts):
        call = _OfFormulas(list(map(_parsed, texts)), names, constants_of(args))
        _require_known(call)
        batch = functools.partial(_call_vectorized, call, len(texts), role)
        return Function(call, names, len(texts), role, is_exact=True, batch=batch), call
    if not callable(given):
        raise InputError(f"{role.capitalize()} must be a formula or a function, not {given!r}.")
    args = args if isinstance(args, tuple) else (args,)
    real = _WithArguments(given, args, takes_scalar)
    function = Function(real, names, 1, role)
    try:
        returned = function.at(probe[:, None] if vectorized else probe, probe)
    except TypeError:
        _require_one_point(given, args, role)
        raise
    function = dataclasses.replace(function, rows=max(np.size(np.array(returned, object)), 1))
    source = getattr(given, "py_func", given)  # Numba keeps the Python function that it compiled.
    if vectorized:
        batch = functools.partial(_call_vectorized, real, function.rows, role)
        function = dataclasses.replace(function, batch=batch, is_fast=True)
    elif source is not given:
        batch = functools.partial(_call_compiled, function)
        function = dataclasses.replace(function, batch=batch, is_fast=True)
    return function, _WithArguments(source, args, takes_scalar)


def constants_of(args: Any) -> dict[str, Any]:
    if isinstance(args, tuple) and not args:
        return {}
    try:
        return {normalise(name): np.float64(float(value)) for name, value in args.items()}
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            "For a formula, args must be a dict of numbers, such as {'k': 2}."
        ) from None


def _require_one_point(given: Callable[..., Any], args: tuple[Any, ...], role: str) -> None:
    try:
        inspect.signature(given, follow_wrapped=False).bind(None, *args)
    except ValueError:  # A built-in function need not have a signature.
        return
    except TypeError as mismatch:
        raise InputError(
            f"{role.capitalize()} is called as f(x, *args), with the whole point in x and a tuple "
            f"of {len(args)} args: {mismatch}. Write x[0], x[1], … for the variables."
        ) from None


def _require_known(call: _OfFormulas) -> None:
    if both := [name for name in call.constants if name in call.names]:
        raise InputError(f"{both[0]!r} is both a variable and one of the args. Rename one.")
    known = [*call.names, *call.constants]
    for formula in call.formulas:
        if unknown := formula.unknowns(known):
            raise InputError(
                f"{formula.text!r} uses {unknown[0]!r}, which is not defined. The variables are "
                f"{listed(known[:20])}.{did_you_mean(unknown[0], known)}"
            )


def _call_vectorized(call: Callable[[Any], Any], rows: int, role: str, points: Floats) -> Floats:
    values = np.asarray(call(points.T.copy()))
    if values.size != rows * len(points) or values.shape[-1:] != (len(points),):
        raise InputError(
            f"With vectorized=True, {role} gets points of shape {points.T.shape} and must return "
            f"values along its last axis, but gave shape {values.shape}."
        )
    return values.reshape(rows, -1).T


def _call_compiled(function: Function, points: Floats) -> Floats:
    """A Numba function is called from a compiled loop, at its own speed."""
    call: Any = function.call
    values = np.empty((len(points), function.rows))
    with contextlib.suppress(Exception):
        arguments = points[:, 0].copy() if call.takes_scalar else points.copy()
        _compiled_loop()(call.function, arguments, call.args, values)
        return values
    return function.real_values(points)  # Which finds the point to blame.


@functools.cache
def _compiled_loop() -> Any:
    from numba import njit

    @njit
    def loop(function: Any, points: Any, args: Any, values: Any) -> None:
        for k in range(len(points)):
            values[k] = function(points[k], *args)

    return loop
