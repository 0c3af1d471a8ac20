"""A square matrix and its states' names, from everything that may hold them."""

import itertools
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np

from ulam.markov.labelled import Labelled, matched
from ulam.markov.matrices import Matrix
from ulam.markov.reading import read_matrix
from ulam.markov.states import States, plain
from ulam.markov.validation import square_matrix
from ulam.tables import Table, as_table, is_table
from ulam.tables.body import Format
from ulam.tables.columns import is_pandas


def labelled_matrix(source: Any, names: Any) -> tuple[Matrix, States, list[str]]:
    """A square matrix from anything that holds one. `names` overrides the source's own."""
    if isinstance(source, str | PathLike):
        source = read_matrix(source, Format(None, None, None, None))
    elif isinstance(source, Mapping) and all(isinstance(row, Mapping) for row in source.values()):
        labels = list(dict.fromkeys(itertools.chain(source, *source.values())))
        rows = [[source.get(i, {}).get(j, 0) for j in labels] for i in labels]
        source = Labelled(rows, labels)
    elif is_pandas(source, "DataFrame") and source.shape[0] == source.shape[1]:
        top, side = (None if is_pandas(a, "RangeIndex") else plain(a) for a in source.axes[::-1])
        source = matched(square_matrix(source), top, side)
    elif is_table(source):
        source = _from_columns(source)
    elif not isinstance(source, Labelled):
        source = Labelled(source, None)
    matrix = square_matrix(source.numbers)
    if names is not None and source.labels is not None:
        names, own = States(len(source.labels), names).labels, list(map(str, source.labels))
        if set(map(str, names)) == set(own):  # The same states in another order are no renaming.
            order = [own.index(str(name)) for name in names]
            matrix = matrix[np.ix_(order, order)]
    states = States(matrix.shape[0], source.labels if names is None else names)
    return matrix, states, list(source.notes)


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
    return matched(matrix, list(table.names[has_side:]), side, table.notes)
