"""Dense linear algebra whose bits do not depend on the number of BLAS threads."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from ulam.arrays import Floats
from ulam.engine.locks import fork_safe

T = TypeVar("T")

# No BLAS threads a matrix this small, and setting the limit costs more than the work.
_TOO_SMALL_TO_THREAD = 2000

_SAFE_SQUARES = 1e-280, 1e280

_FEW_COLUMNS = 8
# Cholesky's factor is several times faster than Householder's, but loses the square of the
# condition number. It serves only where that leaves 11 digits.
_WELL_CONDITIONED = 1e-5

_limit_lock = fork_safe(threading.RLock())


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    # The limit is global to the process, so only one thread at a time may set and restore it.
    with _limit_lock, _blas().limit(limits=1):
        yield


def _on_one_thread(routine: Callable[..., T]) -> Callable[..., T]:
    @functools.wraps(routine)
    def limited(*matrices: Floats) -> T:
        if max([matrix.size for matrix in matrices]) < _TOO_SMALL_TO_THREAD:
            return routine(*matrices)
        with _one_thread():
            return routine(*matrices)

    return limited


@_on_one_thread
def product(left: Floats, right: Floats) -> Floats:
    return left @ right


@_on_one_thread
def inverse(matrix: Floats) -> Floats:
    return np.linalg.inv(matrix).astype(float, copy=False)


@_on_one_thread
def cholesky(matrix: Floats) -> Floats:
    return np.linalg.cholesky(matrix).astype(float, copy=False)


@_on_one_thread
def svd(matrix: Floats) -> tuple[Floats, Floats, Floats]:
    return np.linalg.svd(matrix)


@_on_one_thread
def triangular_factor(matrix: Floats) -> Floats:
    """The upper-triangular R with RᵀR = matrixᵀ·matrix, and no more rows than the matrix."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def tall_factor(tiles: Callable[[], Iterable[Floats]]) -> Floats:
    """The triangular factor of a matrix whose tiles of rows are made on demand, perhaps twice."""
    with _one_thread(), np.errstate(all="ignore"):
        gram = np.asarray(sum(map(_gram, tiles())))
        squares = gram.diagonal()
        if ((_SAFE_SQUARES[0] < squares) & (squares < _SAFE_SQUARES[1])).all():
            lengths = np.sqrt(squares)
            if np.linalg.eigvalsh(gram / lengths / lengths[:, None])[0] > _WELL_CONDITIONED:
                return np.linalg.cholesky(gram).T.astype(float, copy=False)
        triangle = np.empty((0, len(gram)))
        for tile in tiles():
            part = np.linalg.qr(tile, mode="r")
            triangle = np.asarray(np.linalg.qr(np.vstack([triangle, part]), mode="r"))
        return triangle


def _gram(matrix: Floats) -> Floats:
    if matrix.shape[1] > _FEW_COLUMNS or matrix.strides[0] != matrix.itemsize:
        return matrix.T @ matrix
    # BLAS spends longer packing a few columns than multiplying them.
    return np.array([matrix.T @ column for column in matrix.T])


def norms(matrix: Floats, axis: int = -1) -> Floats:
    """Euclidean lengths that neither overflow nor underflow on the way."""
    vectors = matrix.swapaxes(axis, -1)
    squares = np.einsum("...i,...i->...", vectors, vectors)
    if squares.ndim == 0 and _SAFE_SQUARES[0] < squares < _SAFE_SQUARES[1]:
        return np.sqrt(squares)
    if squares.size and _SAFE_SQUARES[0] < squares.min() and squares.max() < _SAFE_SQUARES[1]:
        return np.sqrt(squares)
    largest = np.abs(vectors).max(-1, keepdims=True, initial=np.finfo(float).tiny)
    with np.errstate(invalid="ignore", over="ignore"):
        return np.sqrt(np.square(vectors / largest).sum(-1)) * largest[..., 0]
