"""A square matrix and its states' names, from everything that may hold them."""

import itertools
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from ulam.markov.labelled import TOTAL, Labelled, has_totals, matched
from ulam.markov.matrices import Matrix
from ulam.markov.reading import read_matrix
from ulam.markov.states import States, plain
from ulam.markov.validation import square_matrix
from ulam.tables import Table, as_column, as_table, is_table
from ulam.tables.body import Format
from ulam.tables.columns import is_pandas

_MOST_DENSE_FROM_MAPPING = 5000


def labelled_matrix(source: Any, names: Any) -> tuple[Matrix, States, list[str]]:
    """A square matrix from anything that holds one. `names` overrides the source's own."""
    if isinstance(source, str | PathLike):
        source = read_matrix(source, Format(None, None, None, None))
    elif isinstance(source, Mapping) and all(isinstance(row, Mapping) for row in source.values()):
        source = _from_mapping(source)
    elif is_pandas(source, "DataFrame"):
        source = _from_frame(source)
    elif is_table(source):
        source = _from_columns(source)
    elif not isinstance(source, Labelled):
        source = Labelled(source, None)
    matrix = square_matrix(source.numbers)
    if names is not None and source.labels is not None:
        names, own = States(len(source.labels), names).labels, list(map(str, source.labels))
        if set(map(str, names)) == set(own):  # The same states in another order are no renaming.
            places = {name: at for at, name in enumerate(own)}
            order = [places[str(name)] for name in names]
            matrix = matrix[np.ix_(order, order)]
    states = States(matrix.shape[0], source.labels if names is None else names)
    return matrix, states, list(source.notes)


def _from_mapping(rows: Mapping[Any, Mapping[Any, Any]]) -> Labelled:
    labels = list(dict.fromkeys(itertools.chain(rows, *rows.values())))
    index = {label: at for at, label in enumerate(labels)}
    places = np.array([(index[i], index[j]) for i, row in rows.items() for j in row], int)
    chances = as_column("matrix", [p for row in rows.values() for p in row.values()]).values
    matrix = coo_array((chances, places.reshape(-1, 2).T), (len(labels),) * 2)
    return Labelled(matrix if len(labels) > _MOST_DENSE_FROM_MAPPING else matrix.toarray(), labels)


def _from_frame(frame: Any) -> Labelled:
    """A cross-tabulation may have margins, and lacks a state that was never left or entered."""
    side, top = (plain(axis) for axis in frame.axes)
    is_crossed = not any(is_pandas(axis, "RangeIndex") or not axis.is_unique for axis in frame.axes)
    if is_crossed and len(side) != len(top):
        rows = [s for s in side if s in top or not TOTAL.fullmatch(str(s))]
        columns = [s for s in top if s in side or not TOTAL.fullmatch(str(s))]
        for names in (rows, columns):
            if set(names) == {*rows, *columns}:
                frame = frame.reindex(index=names, columns=names, fill_value=0)
    if frame.shape[0] != frame.shape[1]:
        return _from_columns(frame)
    above, beside = (None if is_pandas(a, "RangeIndex") else plain(a) for a in frame.axes[::-1])
    found = matched(square_matrix(frame), above, beside)
    if found.labels is None or not has_totals(found):
        return found
    kept = [at for at, name in enumerate(found.labels) if not TOTAL.fullmatch(str(name))]
    return Labelled(found.numbers[np.ix_(kept, kept)], [found.labels[at] for at in kept])


def _from_columns(source: Any) -> Labelled:
    """A column for each state, perhaps after one of the rows' names."""
    table: Table = as_table(
        source.reset_index(drop=True) if is_pandas(source, "DataFrame") else source
    )
    has_side = len(table.names) == len(table) + 1
    numbers = [table.column(at).values for at in range(has_side, len(table.names))]
    side = None
    if has_side:
        names = table.labels(0)
        side = ["" if np.isnan(code) else names.categories[int(code)] for code in names.values]
    matrix = square_matrix([column.tolist() for column in numbers]).T
    notes = list(table.notes)
    if isinstance(source, Mapping) and not has_side:
        notes.append("Each list in the mapping is a column of the matrix, as in a DataFrame.")
    return matched(matrix, list(table.names[has_side:]), side, notes)
