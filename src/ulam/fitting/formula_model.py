"""A model written as `response ~ expression` over the columns of a table."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ulam.arrays import Floats
from ulam.errors import InputError, listed
from ulam.fitting.curve import Curve
from ulam.fitting.experiment import Experiment, places_of
from ulam.fitting.options import NoiseReader, Options
from ulam.fitting.parameters import Parameters
from ulam.functions.formula import Formula, columns_of, normalise
from ulam.functions.function import Function
from ulam.functions.interpreter import evaluate
from ulam.functions.vocabulary import CONSTANTS
from ulam.tables import Column, Rows, Table, complete_rows

_TILDE_OR_QUOTED = re.compile(r"`[^`]*`|(~|(?<![<>=!])=(?!=))")


def formula_model(text: str, table: Table, options: Options) -> Experiment:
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
    if options.noise == "poisson" and not left.bare_name:
        raise InputError(
            f"Poisson noise needs the counts themselves on the left, not {left.text!r}. Move the "
            "transformation into the model."
        )

    used, reader = response | predictors, NoiseReader(options, [*predictors], len(table), table)
    if both := reader.x.keys() & response.keys():
        raise InputError(f"{listed(both)} has an x_sigma, so it cannot be on the left side too.")
    rows = complete_rows([*used.values(), *reader.columns], options.nan_policy)
    columns = dict(zip(used, rows.arrays, strict=False))
    scales = dict(zip(used, rows.time_scales, strict=False))
    y = _response(left, columns, rows)
    curve = Curve(
        right.text,
        {name: columns[name] for name in predictors},
        len(rows),
        titles={name: column.name for name, column in predictors.items()},
        time_scales={name: scale for name in predictors if (scale := scales[name])},
        compile=options.compile,
    )
    taken = [n if n == normalise(c.name) else f"{n} = {c.name!r}" for n, c in used.items()]
    return Experiment(
        curve,
        parameters,
        y,
        reader.noise(
            rows,
            y,
            lambda: _slopes(left, options.sigma_of, response, columns, len(rows)),
            scales[next(iter(response))],
            curve.time_scales,
        ),
        response[left.bare_name].name if left.bare_name else left.text,
        places_of(rows),
        heading=[
            f"{left.text} ~ {right.text}",
            f"{len(rows)} row{'s' * (len(rows) != 1)}. Columns: {', '.join(taken)}. "
            f"Parameters: {', '.join(names)}.",
        ],
        notes=[*rows.notes, *_near_misses(names, table, used)],
        naming_hint=(
            f" Each name that is not a column ({', '.join(table.names[:20])}) is a parameter."
        ),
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


def _response(left: Formula, columns: Mapping[str, Floats], rows: Rows) -> Floats:
    y = np.array(np.broadcast_to(left.evaluate(columns), len(rows)), float)
    if (bad := np.flatnonzero(~np.isfinite(y))).size:
        values = listed(f"{n} = {columns[n][bad[0]]:g}" for n in left.names if n in columns)
        raise InputError(
            f"{left.text} is not finite at {rows.place(bad[0])}, where {values}. "
            "Remove that row, or fit without the transformation."
        )
    return y


def _slopes(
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
    return evaluate(program, np.zeros((1, 1)))[1, 0]
