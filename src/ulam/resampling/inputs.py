"""Reads the forms in which users give data and a statistic."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.errors import InputError, listed
from ulam.functions.formula import Formula, columns_of, default_names
from ulam.resampling.kinds import Binding, over_samples, over_table
from ulam.resampling.statistic import Statistic
from ulam.tables import Column, Table, as_column, as_labels, as_table, complete_rows, is_table

NAMED = ("mean", "median", "std", "var", "sum", "min", "max", "iqr", "corr", "cov")
_OF_TWO_COLUMNS = ("corr", "cov")
_NUMBER = re.compile(r"[-+\d.,eE]+")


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
    notes: list[str] = []
    if table is None:
        samples, columns, owners = _samples(data, paired)
        if is_text:
            bound = _formulas_over_arrays(texts, columns, owners)
        else:
            plain = [np.ma.getdata(sample) for sample in samples] if vectorized else samples
            bound = over_samples(statistic, plain, columns, owners)
    elif is_text:
        ignored = {column.name for column in labelled.values()}
        formulas = _formulas(texts, lambda: _numeric_names(table, ignored, notes))
        used = {n: c for formula in formulas for n, c in columns_of(formula, table).items()}
        bound = Binding(_Formulas(formulas, list(used)), list(used.values()), [0] * len(used))
    else:
        bound = over_table(statistic, None if vectorized else data, table, vectorized)
    if not bound.columns:
        raise InputError("The statistic uses no column of the data.")
    if labelled and max(bound.owners):
        raise InputError(f"{listed(labelled)} need one sample: give a table, or paired=True.")
    arguments, codes = _complete(bound, labelled, nan_policy, notes)
    label = listed(texts) if is_text else getattr(statistic, "__name__", "<lambda>")
    ready = Statistic(
        bound.function,
        arguments,
        bound.owners,
        "statistic" if label == "<lambda>" else label,
        vectorized=vectorized and not is_text,
        is_formula=is_text,
        stand_in=bound.stand_in,
    )
    return Inputs(ready, codes.get("strata"), codes.get("clusters"), list(dict.fromkeys(notes)))


def _labels(option: str, given: Any, table: Table | None) -> Column:
    if not isinstance(given, str):
        return as_labels(option, given)
    if table is None:
        raise InputError(f"{option}={given!r} names a column, but the data are not a table.")
    return table.labels(given)


def _samples(data: Any, paired: bool | None) -> tuple[list[Any], list[Column], list[int]]:
    if isinstance(data, list) and data and len(data) < min(np.size(part) for part in data[:4]):
        raise InputError(
            f"Is this list {len(data)} rows, or {len(data)} samples? Pass rows as an array, and "
            "samples as a tuple."
        )
    if not (isinstance(data, tuple) and any(hasattr(part, "__len__") for part in data)):
        return [data], [as_column("data", data)], [0]
    columns = [as_column(f"sample {k + 1}", part) for k, part in enumerate(data)]
    if paired is None and columns[1:] and len(set(map(len, columns))) == 1:
        raise InputError(
            "The samples have equal lengths. Say paired=True if their rows belong together, or "
            "paired=False if they are independent."
        )
    return list(data), columns, [0] * len(columns) if paired else list(range(len(columns)))


def _numeric_names(table: Table, ignored: set[str], notes: list[str]) -> list[str]:
    """Columns of text are passed over, but not a column of numbers with a slip in it."""
    names = []
    for position, name in enumerate(table.names):
        try:
            names += [] if name in ignored or not name else [table.column(position).name]
        except InputError:
            cells = table.labels(position).categories
            if 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > len(cells):
                raise
            notes.append(f"Passed over {name!r}, which holds text.")
    return names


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
) -> Binding:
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
    return Binding(_Formulas(formulas, names), [c for _, c in split], [s for s, _ in split])


def _complete(
    bound: Binding, labelled: Mapping[str, Column], nan_policy: str, notes: list[str]
) -> tuple[list[Floats], dict[str, Integers]]:
    arguments: dict[int, Floats] = {}
    for sample in range(max(bound.owners) + 1):
        own = [k for k, owner in enumerate(bound.owners) if owner == sample]
        rows = complete_rows([*(bound.columns[k] for k in own), *labelled.values()], nan_policy)
        if len(rows) < 2:
            name = bound.columns[own[0]].name
            cause = f"{name!r} has {len(rows)} usable row(s), but an error needs at least 2."
            raise InputError(" ".join([cause, *rows.notes]))
        arguments.update(zip(own, rows.arrays, strict=False))
        notes += rows.notes
    # Left-out rows can leave gaps among the codes.
    codes = [np.unique(labels, return_inverse=True)[1] for labels in rows.arrays[len(own) :]]
    return [arguments[k] for k in sorted(arguments)], dict(zip(labelled, codes, strict=True))
