"""Eigenvalues, and the expansion of the master equation's solution in eigenvectors.

The work is done on P − I, whose diagonal is formed from the other entries. Its eigenvalues, the
"shifts" λ − 1, keep their digits in a chain that hardly ever moves.
"""

import contextlib
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import eigvalsh_tridiagonal, orth
from scipy.sparse import issparse, linalg

from ulam.arrays import Floats
from ulam.errors import InputError
from ulam.markov import matrices, wide
from ulam.markov.balance import balancing_weights
from ulam.markov.limits import MAX_DENSE_COPY
from ulam.markov.matrices import Matrix
from ulam.markov.ordering import MAX_WORK, QUICK_WORK, Plan
from ulam.markov.structure import Structure
from ulam.markov.systems import Excursion

Numbers = NDArray[Any]
"""Real where they can be, else complex."""

_RESOLUTION = 1e-9
_TIE = 1e-14
_ALWAYS_DENSE = 200
_MOST_CANCELLATION = 1e6
_MOST_FOUND = 200
_ARNOLDI_WORK = 2e10


class Modes(NamedTuple):
    """The law after n steps is the sum over k of ``eigenvalues[k]**n * components[k]``."""

    eigenvalues: Numbers
    components: Numbers

    def at(self, steps: ArrayLike) -> Floats:
        """The law after a number of steps, or a row for each of several."""
        return (self.eigenvalues ** np.asarray(steps)[..., None] @ self.components).real


def gaps(shifts: Numbers) -> Floats:
    """1 − |λ|, without cancellation."""
    return -(2 * shifts.real + np.abs(shifts) ** 2) / (1 + np.abs(1 + shifts))


def eigenvalues_of(shifts: Numbers) -> Numbers:
    """Rounding must not carry any outside the unit circle."""
    values = (1 + shifts) / np.maximum(np.abs(1 + shifts), 1)
    return values if np.abs(values.imag).max() > _TIE else values.real


def _ranking(shifts: Numbers) -> NDArray[np.intp]:
    """By falling modulus; among those that differ by rounding, by falling real part."""
    order = np.argsort(gaps(shifts))
    tie = _TIE * np.abs(shifts).max()
    groups = np.cumsum(np.diff(gaps(shifts[order]), prepend=0) > tie)
    return order[np.lexsort((-shifts[order].imag, -shifts[order].real, groups))]


def _generator(structure: Structure) -> Matrix:
    """P − I without the moves between classes."""
    exits = matrices.without_diagonal(structure.graph).sum(axis=1)
    return matrices.plus_diagonal(matrices.without_diagonal(structure.inner), -exits)


def _symmetrised(generator: Matrix) -> Matrix | None:
    """The similar symmetric matrix of a reversible chain. A drift ruins the original's digits."""
    moves = matrices.without_diagonal(generator)
    if balancing_weights(moves) is None:
        return None
    roots = np.sqrt(moves.data) * np.sqrt(matrices.transposed(moves).data)
    return matrices.plus_diagonal(matrices.with_entries(moves, roots), generator.diagonal())


def leading_shifts(structure: Structure, count: int) -> Numbers:
    """λ − 1 for the eigenvalues of largest modulus, found class by class."""
    if structure.closed.sum() >= count:  # Each closed class has an eigenvalue of 1.
        return np.zeros(count)
    generator, is_single = _generator(structure), np.bincount(structure.class_of) == 1
    found = [generator.diagonal()[is_single[structure.class_of]]]
    for states in structure.members(~is_single):
        block = generator if structure.is_irreducible else matrices.among(generator, states)
        shifts = _shifts(block, count, issparse(structure.matrix))
        if structure.recurrent[states[0]]:
            shifts[np.abs(shifts).argmin()] = 0
        found.append(shifts)
    shifts = np.concatenate(found)
    return shifts[_ranking(shifts)[:count]]


def _shifts(generator: Matrix, count: int, is_sparse: bool) -> Numbers:
    size, symmetric = generator.shape[0], _symmetrised(generator)
    if is_sparse and size > _ALWAYS_DENSE and count <= min(_MOST_FOUND, size // 4):
        with contextlib.suppress(linalg.ArpackError):
            if symmetric is not None:
                return _from_both_ends(symmetric, count)
            if size > MAX_DENSE_COPY:
                return _by_arnoldi(generator, count)
    if is_sparse and size > MAX_DENSE_COPY:
        raise InputError(
            f"The {count:,} largest eigenvalues of {size:,} sparse states are out of reach: at "
            f"most {_MOST_FOUND} are sought, and their moduli must stand apart. Ask for fewer, "
            "or use mixing_time(start=...)."
        )
    if symmetric is None:
        return np.linalg.eigvals(generator.toarray())
    return np.linalg.eigvalsh(symmetric.toarray())


def _arpack(matrix: Matrix, count: int, products: int = 1) -> dict[str, Any]:
    """Options with a fixed start, so that calls agree, and a bound on the work."""
    size, vectors = matrix.shape[0], max(2 * count + 2, 30)
    turns = _ARNOLDI_WORK / (vectors * (products * matrix.nnz + vectors * size))
    start = np.random.default_rng(0).random(size)
    return {"k": count, "ncv": vectors, "v0": start, "maxiter": int(np.clip(turns, 20, 1000))}


def _from_both_ends(symmetric: Matrix, count: int) -> Floats:
    size = symmetric.shape[0]
    if np.abs(symmetric.indices - matrices.rows_of(symmetric)).max() == 1:
        bands = symmetric.diagonal(), symmetric.diagonal(1)
        ends = (0, count - 1), (size - count, size - 1)
        return np.concatenate([eigvalsh_tridiagonal(*bands, "i", end, tol=1e-300) for end in ends])
    options = _arpack(symmetric, count) | {"return_eigenvectors": False}
    work = Plan(matrices.without_diagonal(symmetric)).work

    def end(which: str, beyond: float) -> Floats:
        """Inverting about a point just past the end spreads out a slow chain's eigenvalues."""
        if work > QUICK_WORK:
            with contextlib.suppress(*[linalg.ArpackError] * (work <= MAX_WORK)):
                return linalg.eigsh(symmetric, which=which, **options)
        shifted = matrices.plus_diagonal(symmetric, np.full(size, -beyond)).tocsc()
        factor = linalg.splu(shifted, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        inverse = linalg.LinearOperator(shifted.shape, factor.solve, dtype=float)
        return linalg.eigsh(symmetric, sigma=beyond, OPinv=inverse, **options)

    lowest = 2 * symmetric.diagonal().min()  # Gershgorin's bound
    top = end("LA", -1e-9 * lowest)
    # A rough figure usually shows that no negative eigenvalue competes.
    rough = linalg.eigsh(symmetric, which="SA", tol=1e-3, **options | {"k": 1})[0]
    if 2 + max(lowest, 1.01 * rough) >= gaps(top).max():
        return top
    return np.concatenate([top, end("SA", (1 + 1e-9) * lowest)])


def _by_arnoldi(generator: Matrix, count: int) -> Numbers:
    """A power of P has the same eigenvectors, and spreads out the moduli near 1."""
    matrix = matrices.plus_diagonal(generator, np.ones(generator.shape[0]))

    def vectors_of(exponent: int, **limits: int) -> Numbers:
        def apply(vector: Floats) -> Floats:
            for _ in range(exponent):
                vector = matrix @ vector
            return vector

        operator = linalg.LinearOperator(generator.shape, apply, dtype=float)
        # One more than is wanted, so that no conjugate pair is split.
        options = _arpack(generator, count + 1, exponent) | limits
        return linalg.eigs(operator, tol=1e-11, **options)[1]

    try:
        vectors = vectors_of(1, maxiter=5)
    except linalg.ArpackNoConvergence:
        vectors = vectors_of(17)
    basis = orth(np.hstack([vectors.real, vectors.imag]), 1e-8)
    images = generator @ basis
    projected = basis.T @ images
    if np.abs(images - basis @ projected).max() > 1e-9:
        raise linalg.ArpackNoConvergence("not an invariant subspace", [], [])
    return np.linalg.eigvals(projected)


def is_unresolved(structure: Structure, shifts: Numbers) -> bool:
    """Whether λ₂ − 1 is so small beside the likeliest move that few of its digits are right."""
    likeliest = matrices.without_diagonal(structure.graph).max()
    return structure.size > 2 and bool(abs(shifts[1]) < _RESOLUTION * likeliest)


def longest_time(structure: Structure, law: Floats) -> float:
    """1/(1 − λ₂) where λ₂ is too near 1 to tell from it, as between two deep wells.

    It is the largest eigenvalue of the inverse of I − P, which elimination applies accurately.
    """
    others = np.arange(structure.size) != law.argmax()
    excursion = Excursion.within(structure.matrix, others)

    def apply(f: Floats) -> Floats:
        f, totals = f - law @ f, np.zeros(len(law))
        totals[others] = excursion.totals(np.outer(f[others], [1, -1]).clip(0)) @ [1, -1]
        return totals - law @ totals

    with np.errstate(all="ignore"):
        vector = apply(np.random.default_rng(0).random(len(law)))
        scale = np.abs(vector).max()
    if not np.isfinite(scale):
        return math.inf
    operator = linalg.LinearOperator((len(law),) * 2, lambda f: apply(f / scale), dtype=float)
    return float(scale * abs(linalg.eigs(operator, 1, v0=vector / scale, tol=1e-10)[0][0]))


def modes(structure: Structure, start: Floats) -> Modes:
    if issparse(structure.matrix) and structure.size > MAX_DENSE_COPY:
        raise InputError(
            f"The modes of {structure.size:,} states would fill a dense matrix, and the limit for "
            f"a sparse chain is {MAX_DENSE_COPY}. Use evolve() and eigenvalues(k)."
        )
    moves = matrices.without_diagonal(structure.graph)
    generator = matrices.plus_diagonal(moves, -moves.sum(axis=1))
    with np.errstate(all="ignore"):
        weights, symmetric = balancing_weights(moves), _symmetrised(generator)
        if weights is not None and symmetric is not None:
            shifts, vectors = np.linalg.eigh(symmetric.toarray())
            roots = np.sqrt(wide.shares(weights))
            components = (start / roots @ vectors)[:, None] * vectors.T * roots
            cancellation = np.abs(components).max()
        else:
            shifts, vectors = np.linalg.eig(generator.toarray().T)
            amounts, _, _, singular_values = np.linalg.lstsq(vectors, start)
            components = amounts[:, None] * vectors.T
            cancellation = singular_values[0] / singular_values[-1]
        miss = np.abs(components.sum(axis=0) - start).max()
    if not (cancellation < _MOST_CANCELLATION and miss < _RESOLUTION):
        raise InputError(
            "The matrix is defective, or so nearly that its eigenvectors cannot express a law "
            "accurately. Use evolve(), which needs none."
        )
    order = _ranking(shifts)
    shifts[order[0]] = 0
    return Modes(eigenvalues_of(shifts[order]), components[order])
