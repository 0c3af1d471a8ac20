"""What is done alike to a dense matrix and to a sparse one."""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from ulam.arrays import Flags, Floats, Integers

Matrix: TypeAlias = Any
"""A square float64 ndarray, or a `csr_array` with sorted indices and no stored zeros."""


def entries(matrix: Matrix) -> Floats:
    """The stored numbers, as a flat view."""
    return matrix.data if sparse.issparse(matrix) else matrix.ravel()


def rows_of(matrix: Matrix) -> Integers:
    """The row of each of `entries`."""
    lengths = np.diff(matrix.indptr) if sparse.issparse(matrix) else len(matrix)
    return np.repeat(np.arange(matrix.shape[0]), lengths)


def with_entries(matrix: Matrix, values: Floats) -> Matrix:
    """A matrix like this one, with other `entries`."""
    if not sparse.issparse(matrix):
        return values.reshape(matrix.shape)
    result = sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape, copy=True)
    result.eliminate_zeros()
    return result


def as_sparse(matrix: Matrix) -> Matrix:
    if sparse.issparse(matrix):
        return matrix.tocsr()
    # Several times quicker than SciPy's own conversion.
    places, firsts = np.flatnonzero(matrix != 0), np.arange(len(matrix) + 1) * matrix.shape[1]
    starts = places.searchsorted(firsts)
    columns = places - np.repeat(firsts[:-1], np.diff(starts))
    return sparse.csr_array((matrix.take(places), columns, starts), matrix.shape)


def as_dense(matrix: Matrix) -> Floats:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def transposed(matrix: Matrix) -> Matrix:
    return matrix.T.tocsr() if sparse.issparse(matrix) else np.ascontiguousarray(matrix.T)


def layout(matrix: Matrix) -> tuple[Integers, Integers]:
    """A sparse matrix's row starts and columns, in the one integer type that kernels take."""
    return matrix.indptr.astype(np.int64, copy=False), matrix.indices.astype(np.int64, copy=False)


def without_diagonal(matrix: Matrix) -> Matrix:
    if sparse.issparse(matrix):
        return with_entries(matrix, matrix.data * (matrix.indices != rows_of(matrix)))
    moves = matrix.copy()
    np.fill_diagonal(moves, 0)
    return moves


def plus_diagonal(matrix: Matrix, diagonal: Floats) -> Matrix:
    return matrix + (sparse.diags_array if sparse.issparse(matrix) else np.diag)(diagonal)


def normalised(matrix: Matrix) -> Matrix:
    """Each row over its sum."""
    sums = matrix.sum(axis=1)
    if sparse.issparse(matrix):
        return with_entries(matrix, matrix.data / sums[rows_of(matrix)])
    return matrix / sums[:, None]


def among(matrix: Matrix, states: Flags | Integers) -> Matrix:
    """The rows and columns of some states."""
    if states.dtype == bool and states.all():
        return matrix
    if not sparse.issparse(matrix):
        return matrix[np.ix_(states, states)]
    part = matrix[states][:, states]
    part.sort_indices()
    return part
