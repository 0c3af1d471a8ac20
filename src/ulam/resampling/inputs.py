"""Reads the forms in which users give data and a statistic."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.errors import InputError, listed
from ulam.functions.formula import Formula, columns_of, default_names
from ulam.resampling.statistic import Statistic
from ulam.resampling.table_statistic import OfFrame, over_table
from ulam.tables import Column, Table, as_column, as_labels, as_table, complete_rows, is_table

NAMED = ("mean", "median", "std", "var", "sum", "min", "max", "iqr", "corr", "cov")
_OF_TWO_COLUMNS = ("corr", "cov")


class Inputs(NamedTuple):
    statistic: Statistic
    strata: Integers | None
    clusters: Integers | None
    notes: list[str]


@dataclass(frozen=True, eq=False)
class _Formulas:
    formulas: Sequence[Formula]
    variables: Sequence[str]

    def __call__(self, *columns: Any) -> Mapping[str, Any]:
        named = dict(zip(self.variables, columns, strict=True))
        values = {}
        for formula in self.formulas:
            values[formula.text] = formula.evaluate(named)
            if np.ndim(values[formula.text]):
                raise InputError(
                    f"{formula.text!r} has a value for each row. Reduce it to one, as in "
                    f"'mean({formula.text})'."
                )
        return values


def read_inputs(
    data: Any,
    statistic: Any,
    paired: bool | None,
    strata: Any,
    clusters: Any,
    vectorized: bool,
    nan_policy: str,
) -> Inputs:
    texts = [statistic] if isinstance(statistic, str) else statistic
    is_text = isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts)
    if not (callable(statistic) or (is_text and texts)):
        raise InputError(
            "The statistic must be a function, a formula or a name such as 'median', not "
            f"{statistic!r}."
        )
    table = as_table(data) if is_table(data) else None
    labels = {"strata": strata, "clusters": clusters}
    labelled = {k: _labels(k, given, table) for k, given in labels.items() if given is not None}
    function: Callable[..., Any] = statistic
    if table is None:
        columns, owners = _samples(data, paired)
        if is_text:
            function, columns, owners = _formulas_over_arrays(texts, columns, owners)
    else:
        ignored = {column.name for column in labelled.values()}
        numeric = functools.partial(_numeric_columns, table, ignored)
        if is_text:
            formulas = _formulas(texts, lambda: [column.name for column in numeric()])
            used = {n: c for formula in formulas for n, c in columns_of(formula, table).items()}
            function, columns = _Formulas(formulas, list(used)), list(used.values())
        else:
            function, columns = over_table(statistic, data, table, numeric, vectorized)
        owners = [0] * len(columns)
    if not columns:
        raise InputError("The statistic uses no column of the data.")
    if labelled and max(owners):
        raise InputError(f"{listed(labelled)} need one sample: give a table, or paired=True.")
    arguments, codes, notes = _complete(columns, owners, labelled, nan_policy)
    label = listed(texts) if is_text else getattr(statistic, "__name__", "<lambda>")
    label = "statistic" if label == "<lambda>" else label
    bound = Statistic(
        function,
        arguments,
        owners,
        label,
        vectorized and not is_text,
        is_text,
        isinstance(function, OfFrame),
    )
    return Inputs(bound, codes.get("strata"), codes.get("clusters"), notes)


def _labels(option: str, given: Any, table: Table | None) -> Column:
    if not isinstance(given, str):
        return as_labels(option, given)
    if table is None:
        raise InputError(f"{option}={given!r} names a column, but the data are not a table.")
    return table.labels(given)


def _samples(data: Any, paired: bool | None) -> tuple[list[Column], list[int]]:
    is_several = isinstance(data, tuple) and any(hasattr(part, "__len__") for part in data)
    if not is_several:
        return [as_column("data", data)], [0]
    columns = [as_column(f"sample {k + 1}", part) for k, part in enumerate(data)]
    if paired is None and columns[1:] and len(set(map(len, columns))) == 1:
        raise InputError(
            "The samples have equal lengths. Say paired=True if their rows belong together, or "
            "paired=False if they are independent."
        )
    return columns, [0] * len(columns) if paired else list(range(len(columns)))


def _numeric_columns(table: Table, ignored: set[str]) -> list[Column]:
    columns, refusals = [], []
    for position, name in enumerate(table.names):
        try:
            columns += [] if name in ignored or not name else [table.column(position)]
        except InputError as refusal:
            refusals.append(refusal)
    if refusals and not columns:
        raise refusals[0]
    return columns


def _formulas(texts: Sequence[str], names: Callable[[], Sequence[str]]) -> list[Formula]:
    """A statistic's bare name stands for it on each column, or on the two."""
    expanded = []
    for text in texts:
        name = text.strip().lower()
        quoted = [n if n.isidentifier() else f"`{n}`" for n in (names() if name in NAMED else [])]
        if name in _OF_TWO_COLUMNS and len(quoted) != 2:
            raise InputError(
                f"{name} needs two columns, but has {listed(quoted)}. Write {name}(x, y)."
            )
        inners = [", ".join(quoted)] if name in _OF_TWO_COLUMNS else quoted
        expanded += [f"{name}({inner})" for inner in inners] if name in NAMED else [text]
    return list(map(Formula, expanded))


def _formulas_over_arrays(
    texts: Sequence[str], columns: Sequence[Column], owners: Sequence[int]
) -> tuple[_Formulas, list[Column], list[int]]:
    split = [
        (owner, Column(column.name, values, column.missing, column.place, column.notes))
        for owner, column in zip(owners, columns, strict=True)
        for values in (column.values.reshape(len(column), -1).T if len(column) else [column.values])
    ]
    names = default_names(len(split))
    formulas = _formulas(texts, lambda: names)
    if unknown := [name for formula in formulas for name in formula.unknowns(names)]:
        raise InputError(
            f"{unknown[0]!r} is not known. Here the data are called {listed(names)}, and the "
            f"statistics with names are {listed(NAMED)}."
        )
    return _Formulas(formulas, names), [c for _, c in split], [owner for owner, _ in split]


def _complete(
    columns: Sequence[Column],
    owners: Sequence[int],
    labelled: Mapping[str, Column],
    nan_policy: str,
) -> tuple[list[Floats], dict[str, Integers], list[str]]:
    arguments: list[Floats] = []
    notes: list[str] = []
    for sample in range(max(owners) + 1):
        own = [column for column, owner in zip(columns, owners, strict=True) if owner == sample]
        rows = complete_rows([*own, *labelled.values()], nan_policy)
        if len(rows) < 2:
            cause = f"{own[0].name!r} has {len(rows)} usable row(s), but an error needs at least 2."
            raise InputError(" ".join([cause, *rows.notes]))
        arguments += rows.arrays[: len(own)]
        notes += rows.notes
    # Left-out rows can leave gaps among the codes.
    codes = [np.unique(labels, return_inverse=True)[1] for labels in rows.arrays[len(own) :]]
    return arguments, dict(zip(labelled, codes, strict=True)), notes
