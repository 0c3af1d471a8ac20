"""A model written as `model(x, a, b, ...)`, as for SciPy's `curve_fit`."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.errors import InputError
from ulam.fitting.models import Model, bind
from ulam.fitting.observations import Observations, one_per_row, sigma_column
from ulam.fitting.parameters import Parameters, is_named
from ulam.tables import Column, as_column, as_table, complete_rows, is_table


@dataclass(frozen=True, eq=False)
class _OverPredictors:
    model: Callable[..., Any]
    x: Any

    def __call__(self, values: Sequence[Any]) -> Any:
        # A copy for each call, since the model may write to it.
        x = {k: v.copy() for k, v in self.x.items()} if isinstance(self.x, dict) else self.x.copy()
        return self.model(x, *values)


def python_model(
    model: Callable[..., Any],
    x: Any,
    y: Any,
    *,
    sigma: Any,
    p0: Any,
    bounds: Any,
    fixed: Any,
    nan_policy: str,
    compile: bool,
) -> Model:
    source = getattr(model, "py_func", model)  # Numba keeps the Python function that it compiled.
    parameters = Parameters.of(_parameter_names(source, p0, fixed), p0, bounds, fixed)
    response = one_per_row(as_column("y", y))
    columns, assemble = _predictor_columns(x, len(response))
    extra = [] if sigma is None else [sigma_column(sigma, len(response))]
    rows = complete_rows([*columns, response, *extra], nan_policy)
    predictors, (y, *deviations) = rows.arrays[: len(columns)], rows.arrays[len(columns) :]
    x = assemble(predictors)
    function = bind(_OverPredictors(model, x), parameters, len(rows))
    if compile:
        function = function.traced(bind(_OverPredictors(source, x), parameters, len(rows)).call)
    flat = [column for array in predictors for column in array.reshape(len(rows) or 1, -1).T]
    names = ", ".join(parameters.names)
    return Model(
        function,
        parameters,
        Observations.of(rows, y, deviations[0] if extra else None, flat, []),
        [
            f"y ~ {getattr(model, '__name__', 'model').strip('<>')}(x, {names})",
            f"{len(rows)} rows. Parameters: {names}.",
        ],
    )


def _predictor_columns(x: Any, length: int) -> tuple[list[Column], Callable[[Any], Any]]:
    """x as columns, and how to put their complete rows back in the form the model expects."""
    if is_table(x):
        table = as_table(x)
        columns = [table.column(name) for name in table.names]
        return columns, lambda arrays: dict(zip(table.names, arrays, strict=True))
    if isinstance(x, tuple | list | np.ndarray) and _has_a_predictor_per_entry(x, length):
        return [as_column(f"x[{k}]", predictor) for k, predictor in enumerate(x)], np.array
    return [as_column("x", x)], lambda arrays: arrays[0]


def _has_a_predictor_per_entry(x: Any, length: int) -> bool:
    """Whether x has `curve_fit`'s shape (predictors, rows)."""
    return getattr(x, "ndim", 1) > 0 and len(x) > 0 and np.shape(x[0]) == (length,)


def _parameter_names(model: Callable[..., Any], p0: Any, fixed: Any) -> list[str]:
    try:
        arguments = list(inspect.signature(model).parameters.values())
    except ValueError:
        arguments = [inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)]
    named = [a for a in arguments if a.kind in (a.POSITIONAL_ONLY, a.POSITIONAL_OR_KEYWORD)][1:]
    names = [argument.name for argument in named]
    starts = 0 if p0 is None or is_named(p0) else np.size(np.array(p0, dtype=object))
    if any(argument.kind == argument.VAR_POSITIONAL for argument in arguments):
        if not starts:
            raise InputError("The model takes *args, so give p0 as a list to say how many.")
        return names + [f"p{k}" for k in range(len(names), starts)]
    if not names:
        raise InputError("The model must take x and then each parameter: model(x, a, b).")
    # As in curve_fit, arguments with defaults keep them when p0 stops short of them.
    required = sum(argument.default is argument.empty for argument in named)
    return names[:starts] if starts >= max(required, 1) and not fixed else names
