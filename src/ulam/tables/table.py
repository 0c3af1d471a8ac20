"""Named columns, converted only when they are asked for."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import replace

from ulam.errors import InputError, did_you_mean, listed
from ulam.tables.cells import quoted
from ulam.tables.columns import Column

NAMES_LISTED = 20
NAME_WITH_UNIT = re.compile(r"(.{1,200}?)\s*+(?:\(.*\)|\[.*\]|/.+)")


class Table(ABC):
    """Columns of data, from `read_table` or `as_table`.

    Attributes
    ----------
    names
        The columns' names, as written in the source.
    notes
        What is worth knowing about how the source was read. Each column repeats them.
    advice
        What to try if a column is not found.
    """

    def __init__(self, names: Iterable[str], notes: Iterable[str] = (), advice: str = "") -> None:
        self.names = tuple(names)
        self.notes = tuple(notes)
        self.advice = advice

    @abstractmethod
    def __len__(self) -> int:
        """The number of rows, complete or not."""

    @abstractmethod
    def _numbers(self, position: int) -> Column: ...

    @abstractmethod
    def _labels(self, position: int) -> Column: ...

    def __repr__(self) -> str:
        return f"<Table of {len(self)} rows: {', '.join(self.names)}>"

    def find(self, name: str, *, ignore_case: bool = False) -> str | None:
        """The column that answers to a name: ``t`` itself, else ``t (s)``, ``t [s]`` or ``t/s``."""

        def normal(text: str) -> str:
            text = unicodedata.normalize("NFKC", text).strip()
            return text.casefold() if ignore_case else text

        wanted = normal(name)
        found = [column for column in self.names if normal(column) == wanted] or [
            column for column in self.names if without_unit(normal(column)) == wanted
        ]
        if len(found) > 1:
            raise InputError(
                f"{name!r} could be the column {listed(map(repr, found), 'or')}. "
                "Write the name in full, or rename one of them."
            )
        return found[0] if found else None

    def column(self, name: str | int) -> Column:
        """The numbers in a column, given its name or position."""
        return self._with_notes(self._numbers(self._position(name)))

    def labels(self, name: str | int) -> Column:
        """A column of group labels, coded 0, 1, ... in order of first appearance."""
        return self._with_notes(self._labels(self._position(name)))

    def _with_notes(self, column: Column) -> Column:
        return replace(column, notes=self.notes + column.notes) if self.notes else column

    def _position(self, name: str | int) -> int:
        if isinstance(name, int):
            return range(len(self.names))[name]
        found = self.find(name) or self.find(name, ignore_case=True)
        if found is not None:
            return self.names.index(found)
        shown = [quoted(column) for column in self.names[:NAMES_LISTED]]
        if len(self.names) > NAMES_LISTED:
            shown.append(f"{len(self.names) - NAMES_LISTED} more")
        suggestion = did_you_mean(name, [*self.names, *map(without_unit, self.names)])
        raise InputError(
            f"There is no column {name!r}. The table has {listed(shown) or 'no columns'}."
            f"{suggestion or self.advice}"
        )


def without_unit(name: str) -> str:
    match = NAME_WITH_UNIT.fullmatch(name)
    return match[1] if match else name
