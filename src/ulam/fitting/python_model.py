"""A model written as `model(x, a, b, ...)`, as for SciPy's `curve_fit`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.errors import InputError
from ulam.fitting.models import Model, Options, bind
from ulam.fitting.observations import Observations, sigma_column
from ulam.fitting.parameters import Parameters, is_named
from ulam.tables import Column, Table, as_column, as_table, complete_rows, is_table
from ulam.tables.views import Columns


@dataclass(frozen=True, eq=False)
class _OverPredictors:
    model: Callable[..., Any]
    x: Floats | Mapping[str, Floats]
    defaults: Mapping[int, Any]
    """The arguments that are not parameters, by position after x."""

    def __call__(self, values: Sequence[Any]) -> Any:
        # A copy for each call, since the model may write to it.
        if isinstance(x := self.x, Mapping):
            table = Columns(lambda name: x[name].copy(), len(next(iter(x.values()), ())))
            return self.on(table, values)
        return self.on(x.copy(), values)

    def on(self, x: Any, values: Sequence[Any]) -> Any:
        arguments = list(values)
        for position, default in self.defaults.items():
            arguments.insert(position, default)
        return self.model(x, *arguments)


def python_model(model: Callable[..., Any], x: Any, y: Any, options: Options) -> Model:
    if options.sigma_of not in (None, "response", "y"):
        raise InputError("sigma_of is for formulas. With a function, sigma is the error of y.")
    source = getattr(model, "py_func", model)  # Numba keeps the Python function that it compiled.
    names, defaults = _signature(source, options)
    parameters = Parameters.of(names, options.p0, options.bounds, options.fixed)
    response, table = as_column("y", y).one_per_row(), as_table(x) if is_table(x) else None
    if table is None:
        columns, is_stacked = _array_columns(x, len(response))
    else:
        used = _columns_read(_OverPredictors(model, {}, defaults), table, parameters)
        columns = list(used.values())
    extra = [] if options.sigma is None else [sigma_column(options.sigma, len(response), table)]
    rows = complete_rows([*columns, response, *extra], options.nan_policy)
    predictors, (y, *deviations) = rows.arrays[: len(columns)], rows.arrays[len(columns) :]

    # A gap in y must not change x: the model may use x[0], or add up what came before.
    has_gaps = columns and len(rows) < len(response)
    seen = complete_rows(columns, "omit") if has_gaps else rows
    whole = seen.arrays[: len(columns)]
    x = (
        dict(zip(used, whole, strict=True))
        if table is not None
        else np.array(whole)
        if is_stacked
        else whole[0]
    )
    function = bind(_OverPredictors(model, x, defaults), parameters, len(seen))
    if options.compile:
        function = function.traced(bind(_OverPredictors(source, x, defaults), parameters, 0).call)
    if len(seen) > len(rows):
        function = function.at_rows(np.searchsorted(seen.kept, rows.kept))
    flat = [column for array in predictors for column in array.reshape(len(rows) or 1, -1).T]
    listing = ", ".join(names)
    return Model(
        function,
        parameters,
        Observations.of(rows, y, deviations[0] if extra else None, flat, []),
        [
            f"y ~ {getattr(model, '__name__', 'model').strip('<>')}(x, {listing})",
            f"{len(rows)} rows. Parameters: {listing}.",
        ],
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


def _columns_read(
    model: _OverPredictors, table: Table, parameters: Parameters
) -> dict[str, Column]:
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
