"""The master equation p(n + 1) = p(n)·P, for any number of steps."""

import contextlib
import math
from functools import cached_property

import numpy as np
from scipy.sparse import diags_array, eye_array, issparse

from ulam.arrays import Floats, Integers
from ulam.errors import InputError
from ulam.markov import long_run, matrices
from ulam.markov.balance import balancing_weights
from ulam.markov.limits import MAX_DENSE_COPY, require_room
from ulam.markov.matrices import Matrix
from ulam.markov.slow_modes import leap
from ulam.markov.structure import Structure

# Work is counted in the multiplications of a sparse product, about a nanosecond each.
_CALL = 4000
_QUICK_WORK, _MAX_WORK = 3e8, 3e10
_MAX_PRODUCT = 10**8
_DENSE_SPEED, _BLAS_SPEED = 5, 30
_STEPS_BETWEEN_CHECKS = 64
_SETTLED = 1e-11


def require_room_for_laws(count: int, size: int) -> None:
    require_room("The laws", count, size, "Ask for fewer step counts at a time.", copies=4)


def evolve(structure: Structure, start: Floats, steps: Integers) -> Floats:
    """The law after each number of steps."""
    matrix, size, last = structure.matrix, structure.size, int(steps.max(initial=0))
    squaring = last.bit_length() * (5 * _CALL + size**2 * (size + len(steps)) / _BLAS_SPEED)
    may_square = not issparse(matrix) or size <= MAX_DENSE_COPY
    if may_square and squaring < last * _step_work(matrix):
        return _by_squaring(matrices.as_dense(matrix), start, steps)
    laws, law, now = np.empty((len(steps), size)), start, 0
    stepper = _Stepper(structure, math.inf if may_square else _QUICK_WORK)
    for row in np.argsort(steps).tolist():
        laws[row] = law = stepper.advance(law, int(steps[row]) - now)
        now = int(steps[row])
    return laws


def _step_work(matrix: Matrix) -> float:
    return _CALL + (matrix.nnz if issparse(matrix) else matrix.size / _DENSE_SPEED)


def _product(left: Matrix, right: Matrix) -> Matrix:
    """Left alone, the error in the row sums would double with every squaring."""
    if issparse(left):
        terms = int(np.diff(right.indptr)[left.indices].sum())
        if min(terms, left.shape[0] ** 2) > _MAX_PRODUCT:
            raise InputError(
                f"This power of the sparse matrix may have over {_MAX_PRODUCT:,} entries. "
                "Use evolve(start, steps) for few enough steps to take them one by one."
            )
    return matrices.normalised(left @ right)


def _by_squaring(matrix: Floats, start: Floats, steps: Integers) -> Floats:
    laws = np.tile(start, (len(steps), 1))
    for bit in range(int(steps.max()).bit_length()):
        matrix = _product(matrix, matrix) if bit else matrix
        due = (steps >> bit) & 1 == 1
        laws[due] = _product(laws[due], matrix)
    return laws


def power(matrix: Matrix, exponent: int) -> Matrix:
    if exponent == 0:
        size = matrix.shape[0]
        return eye_array(size, format="csr") if issparse(matrix) else np.eye(size)
    result = matrix.copy()
    for bit in f"{exponent:b}"[1:]:
        result = _product(result, result)
        result = _product(result, matrix) if bit == "1" else result
    return result.sorted_indices() if issparse(result) else result


class _Stepper:
    """Takes steps one by one, and looks for a shortcut once they would cost over `patience`."""

    def __init__(self, structure: Structure, patience: float) -> None:
        self._structure, self._patience = structure, patience
        self._work, backwards = _step_work(structure.matrix), structure.matrix.T
        self._backwards = backwards.tocsr() if issparse(backwards) else backwards

    def advance(self, law: Floats, steps: int) -> Floats:
        if steps * self._work <= self._patience:
            return self._plod(law, steps)
        strides, rest = divmod(steps, self._stride)
        law = self._plod(law, rest) if rest < 2 else law @ power(self._structure.matrix, rest)
        if self._may_leap and (found := leap(self._strided.matrix, law, strides)) is not None:
            return found
        return self._settle(law, strides)

    @cached_property
    def _may_leap(self) -> bool:
        """The eigenvalues must be real, and the square of the matrix still sparse."""
        is_thin = np.square(np.diff(self._structure.graph.indptr), dtype=float).sum() < _MAX_PRODUCT
        return bool(is_thin) and balancing_weights(self._structure.inner) is not None

    @property
    def _stride(self) -> int:
        """Steps that make the chain aperiodic. Two also make real eigenvalues non-negative."""
        return 2 if self._may_leap else self._structure.period

    @cached_property
    def _strided(self) -> Structure:
        return Structure(power(self._structure.matrix, self._stride))

    def _plod(self, law: Floats, steps: int) -> Floats:
        for _ in range(steps):
            law = self._backwards @ law
        return law / law.sum()

    def _settle(self, law: Floats, strides: int) -> Floats:
        """The distance to the limit never grows, so once it is negligible the rest is known."""
        limit, spent = long_run.limit(self._strided, self._strided_laws, law), 0.0
        moved = 2.0
        while strides and (distance := np.abs(law - limit).sum()) > _SETTLED:
            taken = min(strides, _STEPS_BETWEEN_CHECKS)
            spent += taken * self._stride * self._work
            if spent > 3 * _QUICK_WORK and strides > self._forgetting_time:
                break
            # Nor does the law ever move faster, which bounds the work still to come.
            needed = min(strides - taken, taken * ((distance - _SETTLED) / moved - 1))
            if spent + max(needed, 0) * self._stride * self._work > _MAX_WORK:
                if strides > self._forgetting_time:
                    break
                raise InputError(
                    f"This chain cannot reach its limit in the {_MAX_WORK / self._work:.2g} steps "
                    "that can be taken one by one, and there is no shortcut. Ask for fewer steps."
                )
            before, law, strides = law, self._plod(law, taken * self._stride), strides - taken
            moved = max(np.abs(law - before).sum(), 1e-16)
        return limit if strides else law

    @cached_property
    def _strided_laws(self) -> Floats:
        return long_run.class_laws(self._strided)

    @cached_property
    def _forgetting_time(self) -> float:
        """Strides after which any start is provably at its limit, or inf.

        A step shrinks the χ² distance as much as the reversible chain "one step on, one step
        back" relaxes (Fill 1991), and its relaxation time is below its longest hitting time.
        """
        chain, recurrent = self._strided, self._strided.recurrent
        law, onward = self._strided_laws[recurrent], matrices.among(chain.matrix, recurrent)
        roots = np.zeros(len(law), bool)
        roots[np.unique(chain.class_of[recurrent], return_index=True)[1]] = True
        if law.min() > 1e-300:
            with contextlib.suppress(InputError):
                back = matrices.normalised(matrices.transposed(diags_array(law) @ onward))
                there_and_back = Structure(_product(onward, back).sorted_indices())
                relaxation = long_run.hitting_times(there_and_back, roots).max() + 1
                absorption = long_run.hitting_times(chain, recurrent).max()
                # By Markov's inequality, e times the mean absorbs all but 1/e.
                folds = -math.log(_SETTLED)
                return math.e * absorption * folds + relaxation * (2 * folds - math.log(law.min()))
        return math.inf
