"""The fitted model at other places than those of the data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ulam.arrays import Floats
from ulam.engine.codec import stored
from ulam.errors import InputError, listed
from ulam.fitting.curve import Curve, linearised
from ulam.functions.function import Function
from ulam.tables import Column, as_column, as_table, is_table

if TYPE_CHECKING:
    from ulam.fitting.fitted import Fitted

_PLACES_DRAWN = 400


@stored("fit-tangent")
@dataclass(frozen=True, eq=False)
class Tangent:
    """The curve at some places, with its derivative by each free parameter."""

    x: Mapping[str, Floats]
    values: Floats
    slopes: Floats
    is_own: bool
    """Whether the places are the rows that were fitted."""

    @classmethod
    def of(
        cls, fitted: Fitted, columns: Mapping[str, Floats] | None, function: Function
    ) -> Tangent:
        raw = linearised(function, fitted.experiment.parameters, fitted.point)
        x = fitted.experiment.curve.predictors if columns is None else columns
        if not (is_finite := np.isfinite(raw).all(axis=0)).all():
            place = listed(f"{name} = {array[is_finite.argmin()]}" for name, array in x.items())
            raise InputError(f"The model or its slope is not finite at {place}.")
        return cls(x, raw[0], raw[1:], columns is None)


def read_predictors(curve: Curve, x: Any) -> dict[str, Floats]:
    names = list(curve.columns)
    is_date = isinstance(x, str) and len(names) == len(curve.time_scales) == 1
    if is_table(x) and not is_date:
        given = [_cells(x, name, curve.titles[name]) for name in names]
    elif len(names) <= 1:
        given = [x] * len(names)
    elif hasattr(x, "__len__") and len(x) == len(names):
        given = list(x)
    else:
        raise InputError(f"The predictors are {listed(names)}. Give a table or a dict of them.")
    arrays = [_numbers(curve, name, cells) for name, cells in zip(names, given, strict=True)]
    length = max(map(len, arrays), default=1)
    if not length or any(len(array) not in (1, length) for array in arrays):
        raise InputError(f"Give {listed(names)} one value, or the same number of values each.")
    return {n: a.repeat(length // len(a), axis=0) for n, a in zip(names, arrays, strict=True)}


def _cells(table: Any, name: str, title: str) -> Any:
    if isinstance(table, Mapping) and (key := next((k for k in (name, title) if k in table), None)):
        return table[key]
    table = as_table(table)
    return table.column(title if table.find(title) else name)


def _numbers(curve: Curve, name: str, cells: Any) -> Floats:
    scale, shape = curve.time_scales.get(name), curve.columns[name].shape[1:]
    if isinstance(cells, Column):
        cells = cells.values if cells.dates is None else cells.dates
    if scale:
        values = np.ravel(scale.to_numbers(cells, name))
    elif (
        column := as_column(name, cells if isinstance(cells, list) else np.atleast_1d(cells))
    ).dates is None:
        values = column.values
    else:
        raise InputError(f"{name} was fitted as plain numbers, so it cannot take dates.")
    if shape and values.shape[-len(shape) :] != shape:
        raise InputError(f"Each row of {name} needs shape {shape}, as in the data.")
    if not np.isfinite(values).all():
        raise InputError(f"{name} is missing or not finite at some place to predict.")
    return values.reshape(-1, *shape)


def curve_at(fitted: Fitted, columns: Mapping[str, Floats] | None) -> Function:
    """At these places; by default, at the rows that were fitted."""
    curve, parameters, point = fitted.experiment.curve, fitted.experiment.parameters, fitted.point
    if columns is None:
        return fitted.curve
    if curve.python is not None:
        fitted.first.require_repeatable()
    if not curve.mixes_rows(parameters, point, fitted.values, fitted.tolerance):
        return curve.function(parameters, columns).checked(point[None])
    # A model that integrates from x[0], say, can still be run through old and new places at once.
    if (name := curve.only_predictor) is not None:
        merged = {name: np.union1d(curve.columns[name], columns[name])}
        old, new = (merged[name].searchsorted(x[name]) for x in (curve.predictors, columns))
        if curve.agrees_at(parameters, point, merged, old, fitted.values, fitted.tolerance):
            return curve.function(parameters, merged).at_rows(new).checked(point[None])
    raise InputError(
        "The model's value at one x depends on the others, as through x[0] or x.mean(), so other "
        "places would change the curve. Use constants for those, or predict() at the data's own."
    )


def for_drawing(fitted: Fitted) -> tuple[Tangent, Function]:
    """Along a smooth line if there is one predictor and the model allows; else at the data."""
    if (name := fitted.experiment.curve.only_predictor) is not None:
        x = fitted.experiment.curve.predictors[name]
        # Both even steps and the data's own, so that a narrow feature among dense rows shows.
        steps = np.linspace(0, 1, _PLACES_DRAWN)
        grid = {name: np.union1d(x.min() + np.ptp(x) * steps, np.quantile(x, steps))}
        try:
            function = curve_at(fitted, grid)
            return Tangent.of(fitted, grid, function), function
        except Exception:  # A model of whole numbers, say, is still worth drawing at its rows.
            pass
    return Tangent.of(fitted, None, fitted.curve), fitted.curve
