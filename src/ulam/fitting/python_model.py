"""A model written as `model(x, a, b, ...)`, as for SciPy's `curve_fit`."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.errors import InputError
from ulam.fitting.curve import Curve, PythonModel
from ulam.fitting.experiment import Experiment, places_of
from ulam.fitting.options import NoiseReader, Options
from ulam.fitting.parameters import Parameters, is_named
from ulam.tables import Column, Table, as_column, as_table, complete_rows, is_table
from ulam.tables.views import Columns


def python_model(model: Callable[..., Any], x: Any, y: Any, options: Options) -> Experiment:
    if options.sigma_of not in (None, "response", "y"):
        raise InputError("sigma_of is for formulas. With a function, sigma is the error of y.")
    names, defaults = _signature(getattr(model, "py_func", model), options)
    parameters = Parameters.of(names, options.p0, options.bounds, options.fixed)
    response, table = as_column("y", y).one_per_row(), as_table(x) if is_table(x) else None
    if table is None:
        columns, is_stacked = _array_columns(x, len(response))
        call = PythonModel(model, defaults, "stack" if is_stacked else "array")
        used = {column.name: column for column in columns}
    else:
        call = PythonModel(model, defaults, "table")
        used = _columns_read(call, table, parameters)
    reader = NoiseReader(options, [*used], len(response), table)
    rows = complete_rows([*used.values(), response, *reader.columns], options.nan_policy)
    y = rows.arrays[len(used)]

    # A gap in y must not change x: the model may use x[0], or add up what came before.
    has_gaps = used and len(rows) < len(response)
    seen = complete_rows([*used.values()], "omit") if has_gaps else rows
    curve = Curve(
        None,
        dict(zip(used, seen.arrays, strict=False)),
        len(seen),
        np.searchsorted(seen.kept, rows.kept) if len(seen) > len(rows) else None,
        {name: column.name for name, column in used.items()},
        {name: scale for name, scale in zip(used, seen.time_scales, strict=False) if scale},
        options.compile,
        call,
    )
    listing = ", ".join(names)
    return Experiment(
        curve,
        parameters,
        y,
        reader.noise(rows, y, lambda: 1.0, rows.time_scales[len(used)], curve.time_scales),
        "y",
        places_of(rows),
        heading=[
            f"y ~ {getattr(model, '__name__', 'model').strip('<>')}(x, {listing})",
            f"{len(rows)} row{'s' * (len(rows) != 1)}. Parameters: {listing}.",
        ],
        notes=list(rows.notes),
    )


def _array_columns(x: Any, length: int) -> tuple[list[Column], bool]:
    """x as columns, and whether it has `curve_fit`'s shape (predictors, rows)."""
    is_sequence = isinstance(x, tuple | list) or getattr(x, "ndim", 0) > 1
    first = np.shape(x[0]) if is_sequence and len(x) else ()
    if first == (length,):
        return [as_column(f"x[{k}]", predictor) for k, predictor in enumerate(x)], True
    if len(first) > 1 and np.prod(first) == length:
        raise InputError(f"Each predictor has shape {first}, but y is flat. Ravel them too.")
    return [as_column("x", x)], False


def _columns_read(model: PythonModel, table: Table, parameters: Parameters) -> dict[str, Column]:
    """A trial call shows them, so that gaps and text in the others do no harm."""
    used: dict[str, Column] = {}

    def fetch(name: str) -> Floats:
        used[name] = table.column(name)
        return used[name].values.copy()

    with np.errstate(all="ignore"):
        model.on(Columns(fetch, len(table)), parameters.complete(parameters.usual_start()))
    return used


def _signature(model: Callable[..., Any], options: Options) -> tuple[list[str], dict[int, Any]]:
    """The parameters' names, and the defaults that the other arguments keep."""
    try:
        arguments = list(inspect.signature(model).parameters.values())
    except ValueError:
        arguments = [inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)]
    named = [a for a in arguments if a.kind in (a.POSITIONAL_ONLY, a.POSITIONAL_OR_KEYWORD)][1:]
    p0 = options.p0
    starts = 0 if p0 is None or is_named(p0) else np.size(np.array(p0, dtype=object))
    if any(argument.kind == argument.VAR_POSITIONAL for argument in arguments):
        if not starts:
            raise InputError("The model takes *args, so give p0 as a list to say how many.")
        return [a.name for a in named] + [f"p{k}" for k in range(len(named), starts)], {}

    def is_fitted(position: int, argument: inspect.Parameter) -> bool:
        """As in `curve_fit`, a default stands unless p0 reaches it, or there is no p0."""
        is_number = type(argument.default) in (int, float)
        is_chosen = (
            position < starts or argument.name in options.declared or (p0 is None and is_number)
        )
        return argument.default is argument.empty or is_chosen

    defaults = {k: a.default for k, a in enumerate(named) if not is_fitted(k, a)}
    if len(defaults) == len(named):
        raise InputError("The model must take x and then each parameter: model(x, a, b).")
    return [a.name for k, a in enumerate(named) if k not in defaults], defaults
