"""The names of a chain's states, and the ways in which a user picks among them."""

import numbers
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ulam.arrays import Flags, Floats
from ulam.errors import InputError, did_you_mean, listed
from ulam.tables import as_column
from ulam.tables.columns import is_pandas

_NAMED = 8
_SUM_TOLERANCE = 1e-6


def some(items: Sequence[object]) -> str:
    """The first few, as in a sentence."""
    rest = [f"{len(items) - _NAMED:,} more"] if len(items) > _NAMED else []
    return listed([*items[:_NAMED], *rest])


def plain(labels: Iterable[Any]) -> list[Any]:
    """Labels as Python's own objects, which print as the user wrote them."""
    return [label.item() if isinstance(label, np.generic) else label for label in labels]


def in_order(labels: Any) -> list[Any]:
    """The names given as `states=`. A set's order would vary from run to run."""
    if not np.iterable(labels) or isinstance(labels, set | frozenset):
        raise InputError(f"states must be a list of names in order, not {labels!r}.")
    return plain(labels)


def is_keyed(values: Any) -> bool:
    """Whether values go by the names of their states, and not by position."""
    is_series = is_pandas(values, "Series") and not is_pandas(values.index, "RangeIndex")
    return is_series or isinstance(values, Mapping)


class States:
    """Without labels, the states are their own indices."""

    def __init__(self, count: int, labels: Iterable[Hashable] | None = None) -> None:
        self.labels: Sequence[Any] = range(count)
        if labels is None:
            return
        self.labels = tuple(in_order(labels))
        if len(self) != count:
            raise InputError(f"There are {count} states but {len(self)} names. Give each one name.")
        if not all(isinstance(label, Hashable) for label in self.labels):
            raise InputError("A state's name must be hashable: text, a number or a tuple.")
        if len(self._positions) < count or len(self._spellings) < count:
            repeated, _ = Counter(map(str, self.labels)).most_common(1)[0]
            raise InputError(f"Two states are named {repeated!r}. Give each its own name.")

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {label: index for index, label in enumerate(self.labels)}

    @cached_property
    def _spellings(self) -> dict[str, int]:
        return {str(label): index for index, label in enumerate(self.labels)}

    def _find(self, label: Any) -> int | None:
        if isinstance(label, np.ndarray) and not label.ndim:
            label = label.item()
        if isinstance(self.labels, range) and isinstance(label, numbers.Integral):
            return int(label) if 0 <= int(label) < len(self) else None
        if not isinstance(label, str | numbers.Number | tuple) and np.iterable(label):
            return None
        # Names from a file or a command line are text, so 3 and "3" find each other.
        found = self._positions.get(label)
        return self._spellings.get(str(label)) if found is None else found

    def index(self, label: Any) -> int:
        if (found := self._find(label)) is None:
            hint = did_you_mean(str(label), map(str, self.labels[:1000]))
            raise InputError(
                f"There is no state {plain([label])[0]!r}. The states are {some(self.labels)}."
                + (hint if isinstance(label, str) else "")
            )
        return found

    def among(self, flags: Flags) -> list[Any]:
        return [self.labels[at] for at in np.flatnonzero(flags).tolist()]

    def _is_one(self, choice: Any) -> bool:
        return isinstance(choice, str) or not np.iterable(choice) or self._find(choice) is not None

    def chosen(self, choice: Any) -> Flags:
        """Flags for one state, a collection of them, or a mask."""
        flags = np.zeros(len(self), bool)
        if self._is_one(choice):
            flags[self.index(choice)] = True
        elif (mask := _as_mask(choice := list(choice), len(self))) is not None:
            flags = mask
        else:
            flags[[self.index(label) for label in choice]] = True
        if not flags.any():
            raise InputError("There are no targets. Name at least one state.")
        return flags

    def law(self, start: Any) -> Floats:
        """Probabilities from a state, a mapping of states to probabilities, or one for each."""
        law = np.zeros(len(self))
        if is_keyed(start):
            given = dict(start.items())
            law[[self.index(s) for s in given]] = as_column("start", list(given.values())).values
        elif self._is_one(start):
            law[self.index(start)] = 1.0
        else:
            law = as_column("start", start).values
        if law.shape != (len(self),):
            raise InputError(
                f"start has shape {law.shape}. Give one state, or {len(self)} probabilities."
            )
        if not (law >= 0).all():
            at = int(np.argmin(law >= 0))
            raise InputError(
                f"start gives {self.labels[at]!r} the probability {law[at]:g}. Use 0 to 1."
            )
        if abs(law.sum() - 1) > _SUM_TOLERANCE:
            raise InputError(f"start sums to {law.sum():.10g}, not 1. Divide it by its sum.")
        return law / law.sum()


def _as_mask(choice: list[Any], count: int) -> Flags | None:
    is_mask = len(choice) == count and all(isinstance(entry, bool | np.bool_) for entry in choice)
    return np.array(choice) if is_mask else None
