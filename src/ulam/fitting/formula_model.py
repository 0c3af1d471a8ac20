"""A model written as `response ~ expression` over the columns of a table."""

import dataclasses
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulam.arrays import Floats
from ulam.errors import InputError, listed
from ulam.fitting.models import Model, Options, bind
from ulam.fitting.observations import Observations, checked_sigma, sigma_column
from ulam.fitting.parameters import Parameters
from ulam.functions.formula import Formula, columns_of, normalise
from ulam.functions.function import Function
from ulam.functions.interpreter import evaluate
from ulam.functions.vocabulary import CONSTANTS
from ulam.tables import Column, Rows, Table, complete_rows

_TILDE_OR_QUOTED = re.compile(r"`[^`]*`|(~|(?<![<>=!])=(?!=))")


@dataclass(frozen=True, eq=False)
class _OverColumns:
    formula: Formula
    columns: Mapping[str, Floats]
    names: Sequence[str]

    def __call__(self, values: Sequence[Any]) -> Any:
        return self.formula.evaluate({**self.columns, **dict(zip(self.names, values, strict=True))})


def formula_model(text: str, table: Table, options: Options) -> Model:
    left, right = map(Formula, split_sides(text))
    declared = options.declared
    response = columns_of(left, table)
    if not response:
        raise InputError(f"The left side, {left.text!r}, must use a column of the table.")
    predictors = _predictors(right, table, declared, response)
    right.unknowns({*predictors, *declared})
    names = [n for n in right.names if n in declared or n not in (*predictors, *CONSTANTS)]
    if not names:
        raise InputError(
            f"{right.text!r} has no parameter to fit, since every name in it is a column. "
            "Write the parameters out, as in 'y ~ a + b*x'."
        )
    parameters = Parameters.of(names, options.p0, options.bounds, options.fixed)

    used = response | predictors
    rows, columns, deviations = _read(used, table, options.sigma, options.nan_policy)
    y = _response(left, columns, rows)
    if deviations is not None:
        deviations = checked_sigma(deviations, rows) * _sigma_scale(
            left, options.sigma_of, response, columns, len(rows)
        )
    x = {name: columns[name] for name in predictors}
    observations = Observations.of(
        rows, y, deviations, [*x.values()], _near_misses(names, table, used)
    )
    function = bind(_OverColumns(right, x, names), parameters, len(rows))
    taken = [n if n == normalise(c.name) else f"{n} = {c.name!r}" for n, c in used.items()]
    return Model(
        dataclasses.replace(function, is_exact=True).traced() if options.compile else function,
        parameters,
        observations,
        [
            f"{left.text} ~ {right.text}",
            f"{len(rows)} rows. Columns: {', '.join(taken)}. Parameters: {', '.join(names)}.",
        ],
        f" Each name that is not a column ({', '.join(table.names[:20])}) is a parameter.",
    )


def has_two_sides(text: str) -> bool:
    return any(match[1] for match in _TILDE_OR_QUOTED.finditer(text))


def split_sides(text: str) -> tuple[str, str]:
    marks = [match.start() for match in _TILDE_OR_QUOTED.finditer(text) if match[1]]
    if len(marks) != 1 or not (text[: marks[0]].strip() and text[marks[0] + 1 :].strip()):
        raise InputError(
            "A model needs a response and an expression with one ~ between them, as in "
            f"'y ~ a + b*x', not {text[:200]!r}."
        )
    return text[: marks[0]], text[marks[0] + 1 :]


def _predictors(
    right: Formula, table: Table, declared: Collection[str], response: Mapping[str, Column]
) -> dict[str, Column]:
    names = [name for name in right.names if name not in declared]
    found = [name for name in names if table.find(name)]
    if not found:
        # Only now may case differ: A beside a column a is usually a parameter.
        others = (None, *(column.name for column in response.values()))
        found = [name for name in names if table.find(name, ignore_case=True) not in others]
    return {name: table.column(name).one_per_row() for name in found}


def _near_misses(names: Sequence[str], table: Table, used: Mapping[str, Column]) -> list[str]:
    unused = {normalise(name).casefold(): name for name in table.names}
    for column in used.values():
        unused.pop(normalise(column.name).casefold(), None)
    return [
        f"{name} is a parameter here, not the column {unused[name.casefold()]!r}."
        for name in names
        if name.casefold() in unused
    ]


def _read(
    used: Mapping[str, Column], table: Table, sigma: Any, nan_policy: str
) -> tuple[Rows, dict[str, Floats], Any]:
    """The complete rows, the columns by their names in the formulas, and sigma."""
    extra, formula = [], None
    if isinstance(sigma, str) and not table.find(sigma, ignore_case=True):
        formula = Formula(sigma)
        used = {**columns_of(formula, table), **used}
    elif sigma is not None:
        extra = [sigma_column(sigma, len(table), table)]
    rows = complete_rows([*used.values(), *extra], nan_policy)
    columns = dict(zip(used, rows.arrays, strict=False))
    deviations = rows.arrays[-1] if extra else formula and formula.evaluate(columns)
    return rows, columns, deviations


def _response(left: Formula, columns: Mapping[str, Floats], rows: Rows) -> Floats:
    y = np.array(np.broadcast_to(left.evaluate(columns), len(rows)), float)
    if (bad := np.flatnonzero(~np.isfinite(y))).size:
        values = listed(f"{n} = {columns[n][bad[0]]:g}" for n in left.names if n in columns)
        raise InputError(
            f"{left.text} is not finite at {rows.place(bad[0])}, where {values}. "
            "Remove that row, or fit without the transformation."
        )
    return y


def _sigma_scale(
    left: Formula,
    sigma_of: str | None,
    response: Mapping[str, Column],
    columns: Mapping[str, Floats],
    rows: int,
) -> Floats | float:
    """What turns sigma into the left side's error: the derivative by the column it belongs to."""
    if sigma_of == "response" or (sigma_of is None and left.bare_name):
        return 1.0
    owners = [n for n, c in response.items() if normalise(str(sigma_of)) in (n, c.name)]
    if not owners:
        raise InputError(
            f"Say whose error sigma is, with sigma_of (--sigma-of): 'response' if it is the error "
            f"of {left.text}, or {listed(map(repr, response), 'or')} if it is that column's."
        )
    (name,) = owners
    shifted = Function(
        lambda shift: left.evaluate({**columns, name: columns[name] + shift[0]}), [name], rows, ""
    )
    program = shifted.traced().with_derivatives
    if program is None or not program.is_row_wise:
        raise InputError(
            f"{left.text} mixes rows, so their errors in {name} cannot be carried one by one. "
            "Give the error of the left side itself, with sigma_of='response'."
        )
    return np.abs(evaluate(program, np.zeros((1, 1)))[1, 0])
