"""The model as a function of its predictors: at the rows that were fitted, or at any others."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.engine.codec import stored
from ulam.errors import InputError
from ulam.fitting.parameters import Parameters
from ulam.functions.differences import CentralDifferences
from ulam.functions.formula import Formula
from ulam.functions.function import Function
from ulam.functions.interpreter import evaluate
from ulam.functions.matrices import TracedMatrix
from ulam.functions.traced import Traced
from ulam.tables import TimeScale
from ulam.tables.views import Columns


@dataclass(frozen=True, eq=False)
class PythonModel:
    """Calls `model(x, a, b, ...)` with x in the form that the user gave it."""

    model: Callable[..., Any]
    defaults: Mapping[int, Any]
    """The arguments that are not parameters, by position after x."""
    form: Literal["array", "stack", "table"]

    def __call__(self, columns: Mapping[str, Any], values: Sequence[Any]) -> Any:
        # A copy for each call, since the model may write to it.
        arrays = list(columns.values())
        if self.form == "table":
            x = Columns(lambda name: columns[name].copy(), len(arrays[0]) if arrays else 0)
            return self.on(x, values)
        if self.form == "array":
            return self.on(arrays[0].copy(), values)
        is_traced = any(isinstance(array, Traced) for array in arrays)
        return self.on(TracedMatrix(arrays, row_axis=1) if is_traced else np.array(arrays), values)

    def on(self, x: Any, values: Sequence[Any]) -> Any:
        arguments = list(values)
        for position, default in self.defaults.items():
            arguments.insert(position, default)
        if any(isinstance(value, Traced) for value in values):
            # Numba keeps the Python function that it compiled.
            return getattr(self.model, "py_func", self.model)(x, *arguments)
        return self.model(x, *arguments)


@stored("fit-curve", omit=["python"])
@dataclass(frozen=True, eq=False)
class Curve:
    formula: str | None
    columns: Mapping[str, Floats]
    """The predictors, by their names in the model. It always sees the whole of them, in order."""
    rows: int
    kept: Integers | None = None
    """The rows that have a response, if a Python model sees others too."""
    titles: Mapping[str, str] = field(default_factory=dict)
    """The predictors' names in the table."""
    time_scales: Mapping[str, TimeScale] = field(default_factory=dict)
    compile: bool = True
    python: PythonModel | None = None

    @property
    def is_callable(self) -> bool:
        """False only for a Python model that was saved and loaded."""
        return self.formula is not None or self.python is not None

    @functools.cached_property
    def predictors(self) -> dict[str, Floats]:
        """At the rows that were fitted."""
        kept = self.kept
        return {name: x if kept is None else x[kept] for name, x in self.columns.items()}

    @property
    def only_predictor(self) -> str | None:
        names = list(self.columns)
        return names[0] if len(names) == 1 and self.columns[names[0]].ndim == 1 else None

    @functools.cached_property
    def _parsed(self) -> Formula:
        return Formula(str(self.formula))

    def evaluate(
        self, parameters: Parameters, columns: Mapping[str, Any] | None, point: Any
    ) -> Any:
        """At the free parameters in `point`. Those, and any other `columns`, may be traced."""
        values = parameters.complete(point)
        if self.python is not None:
            return self.python(self.columns if columns is None else columns, values)
        variables = {**self.columns, **dict(zip(parameters.names, values, strict=True))}
        if columns is None:
            return self._parsed.evaluate(variables)
        return self._parsed.evaluate_beyond(variables, columns)

    def function(
        self, parameters: Parameters, columns: Mapping[str, Floats] | None = None
    ) -> Function:
        """From the free parameters to a value for each row that was fitted, or of `columns`."""
        if not self.is_callable:
            raise InputError(
                "A saved fit cannot hold a Python function, which this needs. Fit the data again."
            )
        rows = self.rows if columns is None else max(map(len, columns.values()), default=1)
        call = functools.partial(self.evaluate, parameters, columns)
        function = Function(call, parameters.free, rows, "the model", is_exact=self.python is None)
        function = function.traced() if self.compile else function
        return function if self.kept is None or columns is not None else function.at_rows(self.kept)

    def agrees_at(
        self,
        parameters: Parameters,
        point: Floats,
        columns: Mapping[str, Floats],
        rows: Integers | slice,
        expected: Floats,
        tolerance: float,
    ) -> bool:
        """Whether a call with other `columns` succeeds, and has the expected values at `rows`."""
        try:
            with np.errstate(all="ignore"):
                found = self.evaluate(parameters, columns, point)
            found = np.ravel(found)[rows] if np.ndim(found) else found
            return bool(np.allclose(found, expected, rtol=1e-13, atol=tolerance))
        except Exception:  # As from a model that holds an array with an entry for each row.
            return False

    def mixes_rows(
        self, parameters: Parameters, point: Floats, values: Floats, tolerance: float
    ) -> bool:
        """Whether the value at one x depends on the others, as through x[0] or a running sum."""
        if self.python is None:
            return False
        some = slice(len(values) // 3, None, 2)
        columns = {name: x[some] for name, x in self.predictors.items()}
        return not self.agrees_at(parameters, point, columns, slice(None), values[some], tolerance)

    def without_gaps(self) -> Curve:
        rows = self.rows if self.kept is None else len(self.kept)
        return dataclasses.replace(self, columns=self.predictors, rows=rows, kept=None)


def linearised(function: Function, parameters: Parameters, point: Floats) -> Floats:
    """The values and then each derivative, of shape (1 + free parameters, rows)."""
    if program := function.with_derivatives:
        return evaluate(program, point[None], guarded=False)[:, 0]
    return CentralDifferences(function.values, parameters.low, parameters.high)(point)
