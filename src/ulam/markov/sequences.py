"""Observed sequences of states, and their counts of transitions."""

import itertools
import math
import numbers
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ulam.arrays import Floats, Integers
from ulam.errors import InputError
from ulam.markov import matrices
from ulam.markov.matrices import Matrix
from ulam.markov.states import States, in_order, plain
from ulam.tables import Table, as_table
from ulam.tables.columns import is_pandas

MAX_STATES = 500

_GAP = -1
_NOT_FLAT = "A sequence must be a flat list of states: text, numbers or tuples."


@dataclass(frozen=True)
class Observed:
    """All sequences end to end as indices, with `_GAP` between them and for a missing entry."""

    codes: Integers
    states: States
    notes: list[str]

    @cached_property
    def steps(self) -> Integers:
        """Each step's place in a flat table of moves, whose first row and column are the gap's."""
        size = len(self.states) + 1
        return self.codes[:-1] * size + self.codes[1:] + (size + 1)

    @cached_property
    def counts(self) -> Floats:
        size = len(self.states) + 1
        return np.bincount(self.steps, minlength=size**2).reshape(size, size)[1:, 1:].astype(float)


def require_few(count: int) -> None:
    if count > MAX_STATES:
        raise InputError(
            f"There are {count:,} different states, and error bars are found for up to "
            f"{MAX_STATES}. Group the values into fewer states, or give the counts of transitions "
            "to MarkovChain(counts, normalize=True)."
        )


def checked_counts(matrix: Matrix, states: States) -> Floats:
    require_few(len(states))
    counts = matrices.as_dense(matrix)
    if (counts % 1).any():
        i, j = np.argwhere(counts % 1)[0]
        raise InputError(
            f"The count in row {states.labels[i]!r}, column {states.labels[j]!r} is "
            f"{counts[i, j]:g}, not a whole number. Probabilities carry no sample size, so give "
            "the numbers of transitions."
        )
    return counts


def from_lists(data: Any, names: Any) -> Observed:
    """One sequence of labels, or several. The letters of a string are a sequence."""
    if not np.iterable(data) or isinstance(data, dict | set) or is_pandas(data, "DataFrame"):
        raise InputError(
            f"The sequence must be a list of states, or a list of such lists, not "
            f"{type(data).__name__}. For a table, name its column with column=."
        )
    if isinstance(data, str) and re.search(r"\.(csv|tsv|txt|dat|xlsx?|ods)$", data):
        raise InputError(f"To read the sequence from {data!r}, name its column with column=.")
    notes = []
    if isinstance(data, str) and re.search(r"[\s,;]", data):
        notes.append("Every character is a state, separators too. For words, split the text.")
    if isinstance(data, np.ndarray) and data.shape[1:] == (1,):
        data = data[:, 0]
    data = data if hasattr(data, "shape") else list(data)
    first = next(iter(data), "")
    is_several = np.iterable(first) and not isinstance(first, str | tuple)
    joined, lengths = _end_to_end(data) if is_several else (data, [len(data)])
    if len(lengths) > 1 and set(lengths) == {len(lengths)}:
        notes.append("Each row is read as a sequence. For a matrix of counts, use counts=.")
    codes, labels = _coded(joined)
    is_known = np.array([not _is_missing(label) for label in labels], bool)
    if not is_known.all():
        codes = np.where(is_known, is_known.cumsum() - 1, _GAP)[codes]
    gaps, seen = int((codes == _GAP).sum()), list(itertools.compress(labels, is_known))
    if is_several:
        codes = np.insert(codes, np.cumsum(lengths), _GAP)
    return _ordered(codes, seen, names, gaps, notes)


def _end_to_end(parts: Any) -> tuple[Any, list[int]]:
    """Several sequences as one, and their lengths."""
    if (
        not all(type(part) is np.ndarray and part.ndim == 1 for part in parts)
        or len({part.dtype for part in parts}) > 1
    ):
        parts = list(map(_entries, parts))
        return list(itertools.chain.from_iterable(parts)), list(map(len, parts))
    return np.concatenate(list(parts)), list(map(len, parts))


def _entries(sequence: Any) -> list[Any]:
    if not np.iterable(sequence):
        raise InputError(_NOT_FLAT)
    return sequence.tolist() if hasattr(sequence, "tolist") else list(sequence)


def _coded(sequence: Any) -> tuple[Integers, list[Any]]:
    if type(sequence) is np.ndarray and sequence.dtype.kind in "iu" and sequence.ndim == 1:
        low, high = int(sequence.min(initial=0)), int(sequence.max(initial=0))
        if high - low < 10**6:  # Counting beats hashing.
            shifted = sequence.astype(np.int64, copy=False) - low
            present = np.bincount(shifted) > 0
            return (np.cumsum(present) - 1)[shifted], (np.flatnonzero(present) + low).tolist()
    entries = _entries(sequence)
    try:
        places = {label: at for at, label in enumerate(dict.fromkeys(entries))}
    except TypeError:
        raise InputError(_NOT_FLAT) from None
    return np.fromiter(map(places.__getitem__, entries), np.int64, len(entries)), plain(places)


def _is_missing(label: Any) -> bool:
    return label is None or type(label).__name__ == "NAType" or label != label or label == ""


def from_table(source: Any, column: str, by: str | None, names: Any) -> Observed:
    """The states in a column, in the order of the rows. `by` names a column of sequences."""
    table: Table = as_table(source)
    found = table.labels(column)
    codes = np.nan_to_num(found.values, nan=_GAP).astype(np.int64)
    missing, breaks = int(found.missing.sum()), np.empty(0, np.int64)
    if by is not None:
        groups = table.labels(by)
        if groups.missing.any():
            place = groups.place(int(groups.missing.argmax()))
            raise InputError(f"{groups.name!r} is empty at {place}. Name each row's sequence.")
        order = np.argsort(groups.values, kind="stable")
        codes, breaks = codes[order], np.flatnonzero(np.diff(groups.values[order]))
    elif len(table.names) == 1 and found.place.numbers is not None:
        # In a single column, a missing entry is an empty line.
        breaks = np.flatnonzero(np.diff(found.place.numbers) > 1)
        missing += len(breaks)
    codes = np.insert(codes, breaks + 1, _GAP)
    return _ordered(codes, list(found.categories), names, missing, list(found.notes))


def _ordered(codes: Integers, seen: list[Any], names: Any, gaps: int, notes: list[str]) -> Observed:
    require_few(len(seen))
    names = sorted(seen, key=_natural) if names is None else in_order(names)
    require_few(len(names))
    states = States(len(names), names)
    if gaps:
        notes.append(f"No transition is counted across a missing entry, of which there are {gaps}.")
    return Observed(np.array([*map(states.index, seen), _GAP])[codes], states, notes)


def _natural(label: Any) -> tuple[float, Sequence[Any]]:
    """Numbers by value, and text so that s2 comes before s10."""
    if isinstance(label, numbers.Real) or re.fullmatch(r"-?\d+(\.\d+)?", str(label)):
        return float(label), ()
    parts = re.split(r"(\d{1,100})", str(label).casefold())
    return math.inf, [int(part) if at % 2 else part for at, part in enumerate(parts)]
