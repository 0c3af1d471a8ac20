"""From the user's numbers to a matrix whose rows sum to 1."""

from enum import IntEnum
from typing import Any

import numpy as np
from scipy import sparse

from ulam.arrays import Floats
from ulam.engine.memory import require_memory
from ulam.errors import InputError, require_choice
from ulam.markov import matrices
from ulam.markov.matrices import Matrix, entries, rows_of
from ulam.markov.states import States
from ulam.tables import as_column
from ulam.tables.cells import option

_EPSILON = float(np.finfo(float).eps)
_SINGLE_PRECISION = 1e-6
_MOST_ROUNDING = 0.025
_NUMBERS_PER_STATE = 8
# 0.3 is taken to mean 0.30, or any sum from 0.9 to 1.1 would pass as rounded.
_DIGITS = range(2, 7)
_NORMALIZE = "normalize=True (--normalize)"


class _Fit(IntEnum):
    """How well some sums match 1."""

    NONE = 0
    ROUNDED = 1
    EXACT = 2


def square_matrix(data: Any) -> Matrix:
    """A float64 copy, which stays sparse if it was."""
    if sparse.issparse(data):
        if data.dtype.kind not in "biuf":
            raise InputError(f"The matrix holds {data.dtype} entries. Give real numbers.")
        require_memory("The chain", _NUMBERS_PER_STATE * data.shape[0], "Leave out unused states.")
        matrix = sparse.csr_array(data, dtype=float, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    else:
        if isinstance(data, list | tuple) and all(isinstance(row, list | tuple) for row in data):
            for at, row in enumerate(data):
                if len(row) != len(data[0]):
                    raise InputError(
                        f"Row {at} of the matrix has {len(row)} entries, but row 0 has "
                        f"{len(data[0])}. Give every row an entry for each state."
                    )
        matrix = as_column("matrix", data).values
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        raise InputError(
            f"The matrix must be square, but its shape is {matrix.shape}. "
            "Give it a row and a column for each state."
        )
    return matrix


def non_negative(matrix: Matrix, states: States) -> Matrix:
    """Refuse any entry that is negative or not finite, but for the residue of 1 − 0.9 − 0.1."""
    values = entries(matrix)
    if not values.size or (values.min() >= 0 and values.max() < np.inf):
        return matrix
    residue = 4 * _EPSILON * np.minimum(values.max(), 1)
    if not (bad := ~np.isfinite(values) | (values < -residue)).any():
        return matrices.with_entries(matrix, np.maximum(values, 0))
    at = int(bad.argmax())
    row = rows_of(matrix)[at]
    column = matrix.indices[at] if sparse.issparse(matrix) else at % len(states)
    remedy = "Every entry must be a finite number from 0 up."
    if row == column and values[at] < 0:
        remedy += " If these are rates Q, pass the matrix exp(Q·t) for a time step t."
    raise InputError(
        f"The entry in row {states.labels[row]!r}, column {states.labels[column]!r} is "
        f"{values[at]:g}. {remedy}"
    )


def stochastic(
    matrix: Matrix, states: States, orientation: str, normalize: bool | None
) -> tuple[Matrix, list[str]]:
    """The matrix by rows, and notes on how it was read."""
    require_choice("orientation", orientation, ("auto", "rows", "columns"))
    matrix, notes = non_negative(matrix, states), []
    sums = {"rows": matrix.sum(axis=1), "columns": matrix.sum(axis=0)}
    readings = [sums[side] for side in sums if orientation in ("auto", side)]
    is_percent = any(np.mean(np.abs(side / 100 - 1) < _MOST_ROUNDING) >= 0.5 for side in readings)
    if is_percent:
        matrix = matrices.with_entries(matrix, entries(matrix) / 100)
        sums = {side: totals / 100 for side, totals in sums.items()}
        notes.append("The entries are read as percentages.")

    fits = _fits(matrix, sums, orientation)
    side = orientation
    if orientation == "auto":
        side = _orientation(matrix, sums, fits, notes, bool(normalize))
    if side == "columns":
        matrix = matrices.transposed(matrix)
    if fits[side] == _Fit.EXACT:
        return matrix, notes
    totals = sums[side]
    allowed = normalize or (normalize is None and fits[side] == _Fit.ROUNDED)
    if not (allowed and totals.all()):
        raise _bad_sum(matrix, states, sums, side, normalize, is_percent)
    if not normalize:
        notes.append(
            f"The {side} sum to between {totals.min():.12g} and {totals.max():.12g}, which "
            "rounding explains. Each is divided by its sum."
        )
    return matrices.normalised(matrix), notes


def _fits(matrix: Matrix, sums: dict[str, Floats], orientation: str) -> dict[str, _Fit]:
    """Rounding is slow to judge, so it is looked into only if no exact reading is to be had."""
    terms = np.diff(matrix.indptr).max() if sparse.issparse(matrix) else len(matrix)
    misses = {side: np.abs(sums[side] - 1) for side in sums if orientation in ("auto", side)}
    exact = {side: miss.max() <= 8 * _EPSILON * np.sqrt(terms) for side, miss in misses.items()}
    if any(exact.values()):
        return {side: _Fit.EXACT if exact[side] else _Fit.NONE for side in exact}
    return {
        side: _Fit.ROUNDED
        if miss.max() < _MOST_ROUNDING
        and (miss < _rounding(matrix if side == "rows" else matrices.transposed(matrix))).all()
        else _Fit.NONE
        for side, miss in misses.items()
    }


def _rounding(matrix: Matrix) -> Floats:
    """How far each row's sum may be off, to judge by the digits that the entries have."""
    matrix = matrices.as_sparse(matrix)
    decades = 10 ** np.ceil(np.log10(matrix.data).clip(-300, 0))
    # Entries are rounded either to decimal places or to significant digits.
    place = _last_place(matrix.data)
    units = np.maximum(place, decades * _last_place(matrix.data / decades))
    has_zeros = np.diff(matrix.indptr) < matrix.shape[1]
    bounds = (matrices.with_entries(matrix, units).sum(axis=1) + place * has_zeros) / 2
    return np.clip(0.999 * bounds, _SINGLE_PRECISION, _MOST_ROUNDING)


def _last_place(values: Floats) -> float:
    for digits in _DIGITS:
        if np.allclose(values, values.round(digits), rtol=2e-7, atol=0):
            return 10.0**-digits
    return 0.0


def _orientation(
    matrix: Matrix, sums: dict[str, Floats], fits: dict[str, _Fit], notes: list[str], weights: bool
) -> str:
    columns = option("orientation", "columns")
    if fits["columns"] > fits["rows"]:
        notes.append("The columns sum to 1, so each column is read as the moves from its state.")
        return "columns"
    if fits["rows"] > fits["columns"]:
        return "rows"
    if fits["rows"] == _Fit.NONE and not weights:  # The error will name the likelier side.
        return min(sums, key=lambda side: np.mean(np.abs(sums[side] - 1) > _MOST_ROUNDING))
    if not entries(abs(matrix - matrix.T) > 8 * _EPSILON * matrix).any():
        return "rows"
    # Moves of 1e-17 vanish from both sums, although the matrix is not doubly stochastic.
    moves = matrices.without_diagonal(matrix)
    is_balanced = np.allclose(moves.sum(axis=1), moves.sum(axis=0), rtol=1e-6, atol=0)
    if fits["rows"] == _Fit.ROUNDED or (fits["rows"] == _Fit.EXACT and is_balanced):
        raise InputError(
            "Both the rows and the columns sum to 1, and the two readings are different chains. "
            f"Pass {option('orientation', 'rows')} if a row holds the moves from its state, "
            f"or {columns}."
        )
    notes.append(f"Each row is read as the moves from its state. If columns are, pass {columns}.")
    return "rows"


def _bad_sum(
    matrix: Matrix,
    states: States,
    sums: dict[str, Floats],
    side: str,
    normalize: bool | None,
    is_percent: bool,
) -> InputError:
    totals, other = sums[side], "columns" if side == "rows" else "rows"
    full, unit = (100, "%") if is_percent else (1, "")
    slack = _rounding(matrix) if normalize is None else 0
    at = int(np.argmax(totals == 0 if normalize else np.abs(totals - 1) - slack))
    remedy = f"Correct it, or pass {_NORMALIZE} to divide each by its sum."
    if np.allclose(sums[other], 1):
        remedy = f"The {other} do sum to 1: pass {option('orientation', other)}."
    elif totals[at] == 0:
        remedy = "A state that is never left needs a 1 on the diagonal."
    elif np.allclose(written := entries(matrix) * full, written.round(), 1e-12, 0):
        remedy = (
            "If these are counts of transitions, MarkovChain.estimate(counts=...) (--counts) "
            f"gives error bars. If they are weights, pass {_NORMALIZE}."
        )
    place = f"{side[:-1].capitalize()} {states.labels[at]!r}"
    return InputError(f"{place} sums to {totals[at] * full:.15g}{unit}, not {full}{unit}. {remedy}")
